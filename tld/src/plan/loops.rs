//! Marks the shims whose frames would pile up in a loop of tail calls.

use std::collections::{BTreeSet, HashSet};

use super::gap::some_of;
use super::traced::{Body, Interception, Traced};
use crate::error::{Result, Warning};
use crate::program::Program;
use crate::schema::{Probe, ProbeKind};

/// Gives a warning if some of those shims cannot be made to jump.
pub fn mark(
    functions: &[Traced],
    probes: &mut [Probe],
    program: &Program,
) -> Result<Option<Warning>> {
    let keeps_frame = |function: &&Traced| {
        matches!(function.interception, Interception::Shim(_))
            && !function.signature.variadic
            && probes[function.probe].kind == ProbeKind::Function
    };
    let functions: Vec<_> = functions.iter().filter(keeps_frame).collect();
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
    let mut piling = BTreeSet::new();
    for function in functions {
        let may_loop = looping.contains(&function.symbol);
        // Only a C shim can jump. A script has to be there when the call returns.
        let can_jump =
            function.interception == Interception::Shim(Body::C) && function.entry == function.shim;
        probes[function.probe].definition.may_loop =
            may_loop && function.interception == Interception::Shim(Body::C);
        piling.extend((may_loop && !can_jump).then(|| function.symbol.clone()));
    }
    let warning = Warning::new(format!(
        "if the tail calls of {} form a loop, each turn now takes more stack",
        some_of(&piling)
    ));
    let warning = warning.help("patches add no frame: link with `--via patch`");
    Ok((!piling.is_empty()).then_some(warning))
}
