//! All that varies with the CPU. No file outside this folder names one.
//!
//! [`Arch`] is made of parts. Each part is a trait with a file here, and has a file of the same
//! name in each CPU's folder. None has a default method, so the compiler lists what a new CPU lacks.

mod attributes;
mod calls;
mod faults;
mod instructions;
mod jump_tables;
pub mod patches;
mod ports;
mod steps;
mod tools;
mod values;

mod aarch64;
mod arm;
mod other;
mod powerpc;
mod riscv;
mod sparc;
mod x86_64;

use std::ops::Deref;

use object::{Architecture, FileFlags, Object};

pub use self::calls::*;
pub use self::faults::*;
pub use self::instructions::*;
pub use self::ports::*;
pub use self::steps::*;
pub use self::tools::*;
pub use self::values::*;

/// What tld knows of one kind of CPU.
pub trait Arch: Calls + Faults + Instructions + Ports + Tools + Values + patches::Patches {
    /// What a board's file calls it.
    fn name(&self) -> &'static str;
    /// Its folder in `generators/`.
    fn folder(&self) -> &'static str;
    /// What the templates there are told of this variant of the CPU.
    fn template_values(&self) -> Vec<(&'static str, u32)>;
    /// Whether its programs are Linux processes, unless they hold RTEMS.
    fn runs_linux(&self) -> bool;
}

/// What [`Arch::name`] can be for a board.
pub const BOARD_CPUS: &[&str] = &[
    "aarch64", "arm", "cortex-m", "powerpc", "riscv32", "riscv64", "sparc",
];

/// The CPU that a file is for. It dereferences to its [`Arch`].
#[derive(Clone, Debug)]
pub struct Cpu {
    family: Family,
    pub architecture: Architecture,
    pub is_64: bool,
    pub big_endian: bool,
    /// `e_flags`.
    pub flags: u32,
}

#[derive(Clone, Debug)]
enum Family {
    AArch64(aarch64::AArch64),
    Arm(arm::Arm),
    PowerPc(powerpc::PowerPc),
    RiscV(riscv::RiscV),
    Sparc(sparc::Sparc),
    X86_64(x86_64::X86_64),
    Other(other::Other),
}

impl Cpu {
    /// Fills `place` with the low bytes of `number`, in this CPU's order.
    pub fn put_number(&self, place: &mut [u8], number: u64) {
        place.copy_from_slice(&number.to_le_bytes()[..place.len()]);
        if self.big_endian {
            place.reverse();
        }
    }

    pub fn of(file: &object::File<'_>) -> Self {
        Self::of_link(file, std::iter::empty())
    }

    /// `objects` are those that `file` was linked from. They are read only if it says too little.
    pub fn of_link<'a>(
        file: &object::File<'_>,
        objects: impl Iterator<Item = object::File<'a>>,
    ) -> Self {
        let flags = match file.flags() {
            FileFlags::Elf { e_flags, .. } => e_flags.0,
            _ => 0,
        };
        let architecture = file.architecture();
        let family = match architecture {
            Architecture::Aarch64 if file.is_little_endian() => Family::AArch64(aarch64::AArch64),
            Architecture::PowerPc if let Some(cpu) = powerpc::PowerPc::of(file) => {
                Family::PowerPc(cpu)
            }
            Architecture::Arm => Family::Arm(arm::Arm::of(file, objects)),
            Architecture::Riscv32 | Architecture::Riscv64 => {
                Family::RiscV(riscv::RiscV::of(file, flags))
            }
            Architecture::Sparc | Architecture::Sparc32Plus => Family::Sparc(sparc::Sparc),
            Architecture::X86_64 => Family::X86_64(x86_64::X86_64),
            other => Family::Other(other::Other(other)),
        };
        Self {
            family,
            architecture,
            is_64: file.is_64(),
            big_endian: !file.is_little_endian(),
            flags,
        }
    }

    pub fn pointer_size(&self) -> u32 {
        if self.is_64 { 8 } else { 4 }
    }

    /// Where the code starts that a symbol's value or a function pointer stands for.
    pub fn code_address(&self, value: u64) -> u64 {
        value & !self.encoding().mode_bits
    }
}

impl Deref for Cpu {
    type Target = dyn Arch;

    fn deref(&self) -> &Self::Target {
        match &self.family {
            Family::AArch64(cpu) => cpu,
            Family::Arm(cpu) => cpu,
            Family::PowerPc(cpu) => cpu,
            Family::RiscV(cpu) => cpu,
            Family::Sparc(cpu) => cpu,
            Family::X86_64(cpu) => cpu,
            Family::Other(cpu) => cpu,
        }
    }
}

/// Whether rustc links for this bare-metal `target_arch` through a C compiler, and not with lld.
pub fn rustc_links_with_gcc(target_arch: &str) -> bool {
    target_arch == "sparc"
}
