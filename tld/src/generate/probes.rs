//! The functions that record static probes: what `probe.c.j2` is told.

use serde::Serialize;
use trace_buffer::control::setting;
use trace_buffer::format::record;

use super::c_types::spelling;
use super::record::Record;
use super::script::{self, Hooks};
use crate::abi::passing::has_floats;
use crate::plan::Plan;
use crate::select::Point;

#[derive(Serialize)]
pub struct Function {
    /// The function's name in C.
    shim: String,
    full_name: String,
    /// Whether a kernel's hook calls it, and not the program.
    hook: bool,
    probe: usize,
    parameters: Vec<String>,
    gate_starts_open: bool,
    is_trigger: bool,
    entry: Record,
    script: Option<Hooks>,
    pub has_floats: bool,
}

/// What a recorder is called in C, which cannot spell the symbol that sites call.
pub fn recorder_name(index: usize) -> String {
    format!("__tld_recorder{index}")
}

pub fn functions(plan: &Plan) -> Vec<Function> {
    let starts_armed = plan.starts_armed();
    let scripted = script::hooks(plan);
    let recorders = plan.recorders.iter().enumerate();
    let functions = recorders.map(|(number, recorder)| {
        let (index, probe) = (recorder.probe, &plan.schema.probes[recorder.probe]);
        let arguments: Vec<_> = (0..probe.args.len())
            .map(|number| format!("a{number}"))
            .collect();
        let parameters = probe.args.iter().zip(&arguments);
        Function {
            shim: recorder_name(number),
            full_name: probe.full_name(Point::Static),
            hook: recorder.symbol.is_none(),
            probe: index,
            parameters: parameters
                .map(|(field, name)| {
                    format!("{} {name}", spelling(&plan.types, field.ty)).replace("* ", "*")
                })
                .collect(),
            gate_starts_open: plan.gate_starts_open(index, starts_armed),
            is_trigger: plan.settings[index] & (setting::TRIGGER | setting::STOP_TRIGGER) != 0,
            entry: Record::new(plan, record::entry(index), &probe.args, &arguments),
            script: scripted.get(&index).cloned(),
            has_floats: (probe.args.iter()).any(|field| has_floats(&plan.types, field.ty)),
        }
    });
    functions.collect()
}
