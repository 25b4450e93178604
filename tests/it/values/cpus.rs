//! The CPUs and ABIs that the generated functions run on.

use crate::support::{Program, Target, Variant};

pub struct Cpu {
    pub variant: Variant,
    pub clang: &'static str,
    /// Where Rust has a `core` for it.
    pub rust: Option<&'static str>,
}

const fn usual(target: Target, clang: &'static str, rust: Option<&'static str>) -> Cpu {
    cpu(Variant::with(target, ""), clang, rust)
}

const fn cpu(variant: Variant, clang: &'static str, rust: Option<&'static str>) -> Cpu {
    Cpu {
        variant,
        clang,
        rust,
    }
}

pub const USUAL: [Cpu; 6] = [
    usual(Target::Linux, "", Some("x86_64-unknown-linux-gnu")),
    usual(
        Target::Leon3,
        "--target=sparc-none-elf -mcpu=leon3 -fintegrated-as",
        None,
    ),
    usual(
        Target::Mps2,
        "--target=thumbv7m-none-eabi -fshort-enums",
        Some("thumbv7m-none-eabi"),
    ),
    usual(
        Target::Riscv,
        "--target=riscv32-none-elf -march=rv32imac",
        Some("riscv32imac-unknown-none-elf"),
    ),
    usual(
        Target::PowerPc,
        "--target=powerpc-linux-gnu -mcpu=e500mc -mlong-double-64 -fno-pic",
        None,
    ),
    usual(
        Target::AArch64,
        "--target=aarch64-none-elf -mstrict-align",
        Some("aarch64-unknown-none"),
    ),
];

pub const OTHERS: [Cpu; 6] = [
    cpu(
        Variant::CORTEX_M4,
        "--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -fshort-enums",
        Some("thumbv7em-none-eabihf"),
    ),
    cpu(
        Variant::CORTEX_M0,
        "--target=thumbv6m-none-eabi -fshort-enums",
        Some("thumbv6m-none-eabi"),
    ),
    cpu(
        Variant::with(Target::Riscv, "-march=rv32imafc -mabi=ilp32f"),
        "--target=riscv32 -march=rv32imafc -mabi=ilp32f",
        None,
    ),
    cpu(
        Variant::RV64,
        "--target=riscv64 -march=rv64imafdc -mabi=lp64d -mcmodel=medany",
        None,
    ),
    cpu(
        Variant::CORTEX_A9,
        "--target=armv7a-none-eabihf -fshort-enums",
        None,
    ),
    cpu(
        Variant::E500_SOFT_FLOAT,
        "--target=powerpc-none-eabi -msoft-float -mlong-double-64",
        None,
    ),
];

impl Cpu {
    /// A program with its start-up code and `main`.
    pub fn program(&self) -> Program {
        // The board's interrupt entry saves only 32 bits of each register.
        let has_timer = !(self.variant.is_cortex_a() || self.variant.flags.contains("rv64"));
        let flags = Vec::from_iter((!has_timer).then_some("-DNO_TIMER"));
        self.variant
            .program()
            .cflags(&flags)
            .source("values/main.c")
    }
}
