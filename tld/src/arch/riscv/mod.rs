//! RISC-V, with 32 or 64 bits.

mod calls;
mod faults;
mod instructions;
mod patches;
mod ports;
mod steps;
mod tools;
mod values;

use object::{Object, elf};

use super::Arch;
use super::attributes::{Attributes, Dialect};

const TAG_ARCH: u64 = 5;
const FLAG_COMPRESSED: u32 = 1;
const FLAG_EMBEDDED: u32 = 8;

const RISCV: Dialect = Dialect {
    section: elf::SHT_RISCV_ATTRIBUTES,
    vendor: b"riscv",
    values: |tag| (tag % 2 == 0, tag % 2 == 1),
};

#[derive(Clone, Debug)]
pub struct RiscV {
    is_64: bool,
    big_endian: bool,
    /// `e_flags`.
    flags: u32,
    /// The single-letter extensions, such as `imac`, in their usual order.
    extensions: String,
}

impl Arch for RiscV {
    fn name(&self) -> &'static str {
        if self.is_64 { "riscv64" } else { "riscv32" }
    }

    fn folder(&self) -> &'static str {
        "riscv"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        vec![
            ("float_bytes", self.float_bytes()),
            ("float_register_bytes", self.float_register_bytes()),
            ("argument_registers", self.argument_registers()),
        ]
    }

    fn runs_linux(&self) -> bool {
        false
    }
}

impl RiscV {
    pub(super) fn of(file: &object::File<'_>, flags: u32) -> Self {
        let attributes = Attributes::of(file, &RISCV);
        let named = attributes
            .texts
            .get(&TAG_ARCH)
            .and_then(|name| name.get("rv32".len()..));
        let named = named.unwrap_or(if flags & FLAG_COMPRESSED == 0 {
            "i"
        } else {
            "i_c"
        });
        let has = |letter: &char| {
            named
                .split('_')
                .any(|extension| extension.starts_with(*letter))
        };
        Self {
            is_64: file.is_64(),
            big_endian: !file.is_little_endian(),
            flags,
            extensions: "iemafdc".chars().filter(has).collect(),
        }
    }

    pub fn word_bytes(&self) -> u32 {
        if self.is_64 { 8 } else { 4 }
    }

    /// 0 for soft floats, and then single, double and quad precision.
    fn float_abi(&self) -> usize {
        self.flags as usize >> 1 & 3
    }

    /// The size of the largest float that is passed in a floating-point register.
    pub fn float_bytes(&self) -> u32 {
        [0, 4, 8, 16][self.float_abi()]
    }

    pub fn argument_registers(&self) -> u32 {
        if self.flags & FLAG_EMBEDDED == 0 {
            8
        } else {
            6
        }
    }
}
