//! 32-bit PowerPC, big-endian and with the System V ABI or the embedded one. VLE is another CPU.

mod calls;
mod faults;
mod instructions;
mod patches;
mod ports;
mod steps;
mod tools;
mod values;

use object::{Object, ObjectSection, SectionFlags, elf};

use super::Arch;
use super::attributes::{Attributes, Dialect};

const TAG_FLOATS: u64 = 4;
const TAG_STRUCT_RESULTS: u64 = 12;
const TAG_COMPATIBILITY: u64 = 32;
const SECTION_HAS_VLE: u64 = 0x1000_0000;

const GNU: Dialect = Dialect {
    section: elf::SHT_GNU_ATTRIBUTES,
    vendor: b"gnu",
    values: |tag| (tag % 2 == 0, tag % 2 == 1 || tag == TAG_COMPATIBILITY),
};

/// GCC states these only of a program that has a use for them, and clang never does.
#[derive(Clone, Debug)]
pub struct PowerPc {
    /// Whether floats are passed in registers of their own.
    is_hard_float: Option<bool>,
    /// Whether a struct of up to eight bytes is returned in r3 and r4.
    returns_small_structs: Option<bool>,
}

impl Arch for PowerPc {
    fn name(&self) -> &'static str {
        "powerpc"
    }

    fn folder(&self) -> &'static str {
        "powerpc"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        vec![("is_hard_float", (self.is_hard_float == Some(true)).into())]
    }

    fn runs_linux(&self) -> bool {
        false
    }
}

impl PowerPc {
    /// `None` for a variant that this folder does not cover.
    pub(super) fn of(file: &object::File<'_>) -> Option<Self> {
        let has_vle = file.sections().any(|section| {
            matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.0 & SECTION_HAS_VLE != 0)
        });
        let attributes = Attributes::of(file, &GNU);
        let choice = |tag| match attributes.numbers.get(&tag)? & 3 {
            1 => Some(true),
            2 => Some(false),
            _ => None,
        };
        (!has_vle && !file.is_little_endian()).then(|| Self {
            is_hard_float: choice(TAG_FLOATS),
            returns_small_structs: choice(TAG_STRUCT_RESULTS),
        })
    }

    /// By the last of these compiler flags that says, or else by the attributes.
    fn passes_floats_in_registers<'a>(
        &self,
        flags: impl DoubleEndedIterator<Item = &'a str>,
    ) -> Option<bool> {
        last_choice(flags, ["-mhard-float", "-msoft-float"]).or(self.is_hard_float)
    }
}

fn last_choice<'a>(
    mut flags: impl DoubleEndedIterator<Item = &'a str>,
    [yes, no]: [&str; 2],
) -> Option<bool> {
    let last = flags.rfind(|&flag| flag == yes || flag == no);
    last.map(|flag| flag == yes)
}
