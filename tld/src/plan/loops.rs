//! Marks the shims whose frames would pile up in a loop of tail calls.

use std::collections::{BTreeSet, HashSet};

use super::traced::{Body, Interception, Traced};
use crate::error::Result;
use crate::program::Program;
use crate::schema::{Probe, ProbeKind};

pub fn mark(functions: &[Traced], probes: &mut [Probe], program: &Program) -> Result<()> {
    // Only a C shim can jump. A script has to be there when the call returns.
    let can_jump = |function: &&Traced| {
        function.interception == Interception::Shim(Body::C)
            && !function.signature.variadic
            && probes[function.probe].kind == ProbeKind::Function
    };
    let functions: Vec<_> = functions.iter().filter(can_jump).collect();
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
    for function in functions {
        probes[function.probe].definition.may_loop = looping.contains(&function.symbol);
    }
    Ok(())
}
