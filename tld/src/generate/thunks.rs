//! The assembly file that holds the thunks.

use minijinja::context;
use minijinja::value::Serde;
use object::Object;

use super::templates::render;
use crate::error::Result;
use crate::plan::Plan;
use crate::program::{Arch, Program};
use crate::target::{System, Target};

pub fn thunks(plan: &Plan, program: &Program, target: &Target) -> Result<String> {
    let cpu = &target.cpu;
    let has_exceptions =
        program.defines("_Unwind_RaiseException") || program.defines("__gnu_Unwind_RaiseException");
    let context = context! {
        thunks => Serde(&plan.thunks),
        arch => match cpu.arch {
            Arch::Arm => "arm",
            Arch::RiscV => "riscv",
            Arch::Sparc => "sparc",
            _ => "x86-64",
        },
        // ARM has tables of its own, which would bring the unwinder into a program that has none.
        loaded_unwind_tables => target.system == System::Linux || has_exceptions && cpu.arch != Arch::Arm,
        // GNU ld warns if only some objects have this note, and bare-metal compilers leave it out.
        stack_note => target.system == System::Linux || program.objects().first().is_some_and(|first| {
            first.parse().is_ok_and(|elf| elf.section_by_name(".note.GNU-stack").is_some())
        }),
        exception_tables => has_exceptions,
        thumb => cpu.is_cortex_m(),
        thumb1 => cpu.is_thumb1(),
        float_registers => cpu.arm_scratch_doubles(),
        word => cpu.pointer_size(),
        float_bytes => cpu.riscv_float_bytes(),
        argument_registers => cpu.riscv_argument_registers(),
    };
    render("thunks.s.j2", context)
}
