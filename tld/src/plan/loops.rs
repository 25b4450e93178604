//! Marks the shims whose frames would pile up in a loop of tail calls.

use std::collections::{BTreeSet, HashSet};

use super::gap::some_of;
use super::traced::{Body, Interception, Traced};
use crate::error::{Result, Warning};
use crate::program::Program;
use crate::schema::{Probe, ProbeKind};

/// Only a shim in C can jump, so such a function gets no Rust shim. Warns of that, and of the shims
/// that cannot jump all the same.
pub fn mark(
    functions: &mut [Traced],
    probes: &mut [Probe],
    program: &Program,
) -> Result<Vec<Warning>> {
    let keeps_frame = |function: &&mut Traced| {
        matches!(function.interception, Interception::Shim(_))
            && !function.signature.variadic
            && probes[function.probe].kind == ProbeKind::Function
    };
    let functions: Vec<_> = functions.iter_mut().filter(keeps_frame).collect();
    let symbols: HashSet<_> = functions.iter().map(|function| &*function.symbol).collect();
    let mut looping = HashSet::new();
    match program.image_code()? {
        Some(image) => looping.extend(image.looping(&symbols)),
        None => {
            let objects = symbols
                .iter()
                .filter_map(|symbol| program.function(symbol)?.object);
            for object in objects.collect::<BTreeSet<_>>() {
                looping.extend(program.code(object)?.looping(&symbols));
            }
        }
    }
    let (mut in_c, mut piling) = (BTreeSet::new(), BTreeSet::new());
    for function in functions {
        if !looping.contains(&function.symbol) {
            continue;
        }
        if function.interception == Interception::Shim(Body::Rust) {
            function.interception = Interception::Shim(Body::C);
            in_c.insert(function.symbol.clone());
        }
        let is_ours = function.interception != Interception::Shim(Body::Generator);
        probes[function.probe].definition.may_loop = is_ours;
        // A thunk has a frame of its own.
        if !is_ours || function.entry != function.shim {
            piling.insert(function.symbol.clone());
        }
    }
    let mut warnings = Vec::new();
    if !in_c.is_empty() {
        warnings.push(Warning::new(format!(
            "a C shim is used for {}: a Rust shim would take stack in a loop of tail calls",
            some_of(&in_c)
        )));
    }
    if !piling.is_empty() {
        let warning = Warning::new(format!(
            "if the tail calls of {} form a loop, each turn now takes more stack",
            some_of(&piling)
        ));
        warnings.push(warning.help("patches add no frame: link with `--via patch`"));
    }
    Ok(warnings)
}
