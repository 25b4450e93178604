//! Keeps shims out of the floating-point registers, through which compilers like to move 64-bit
//! integers. An interrupt handler or a task may not have saved them, or may have the unit off.

use crate::arch::Reserving;
use crate::plan::Plan;
use crate::target::Target;
use crate::target::toolchain::Tool;

/// The flags for the shims.
pub fn flags(plan: &Plan, target: &Target, compiler: &Tool) -> Vec<String> {
    if target.system.saves_floats() {
        return Vec::new();
    }
    let reserved = |prefix| {
        (0..32)
            .map(|number| format!("-ffixed-{prefix}{number}"))
            .collect()
    };
    match target.cpu.c_flags().reserves_floats {
        _ if compiler.is_clang() => vec!["-mno-implicit-float".into()],
        Reserving::Always { prefix } => reserved(prefix),
        Reserving::WithoutFloats if !plan.passes_floats() => reserved("f"),
        Reserving::WithoutFloats | Reserving::Never => Vec::new(),
    }
}
