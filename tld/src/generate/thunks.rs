//! The assembly file that holds the thunks.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Value, context};
use object::Object;

use super::templates::render;
use crate::error::Result;
use crate::plan::Plan;
use crate::program::Program;
use crate::target::Target;

pub fn thunks(plan: &Plan, program: &Program, target: &Target) -> Result<String> {
    let context = context! { thunks => Serde(&plan.thunks), ..assembly_context(program, target) };
    render("thunks.s.j2", context)
}

/// What every assembly file is told.
pub(super) fn assembly_context(program: &Program, target: &Target) -> Value {
    let cpu = &target.cpu;
    let (is_process, has_exceptions) = (target.system.is_process(), program.has_exceptions());
    context! {
        arch => cpu.folder(),
        // A CPU's own tables would bring the unwinder into a program that has none.
        loaded_unwind_tables => is_process || has_exceptions && cpu.objects().unwind_tables.is_empty(),
        // GNU ld warns if only some objects have this note, and bare-metal compilers leave it out.
        stack_note => is_process || program.objects().first().is_some_and(|first| {
            first.parse().is_ok_and(|elf| elf.section_by_name(".note.GNU-stack").is_some())
        }),
        landing_pads => program.landing_pads().is_some(),
        exception_tables => has_exceptions,
        word => cpu.pointer_size(),
        ..Value::from(BTreeMap::from_iter(cpu.template_values()))
    }
}
