//! 32-bit ARM: the M, R and A profiles.

mod calls;
mod faults;
mod instructions;
mod patches;
mod ports;
mod steps;
mod thumb_steps;
mod tools;
mod values;

use object::{Object, elf};

use super::Arch;
use super::attributes::{Attributes, Dialect};

const TAG_CPU_ARCH: u64 = 6;
const TAG_CPU_ARCH_PROFILE: u64 = 7;
const TAG_FP_ARCH: u64 = 10;
const TAG_ABI_FP_NUMBER_MODEL: u64 = 23;
const TAG_ABI_VFP_ARGS: u64 = 28;
const TAG_COMPATIBILITY: u64 = 32;

const AEABI: Dialect = Dialect {
    section: elf::SHT_ARM_ATTRIBUTES,
    vendor: b"aeabi",
    values: |tag| match tag {
        4 | 5 => (false, true),
        TAG_COMPATIBILITY => (true, true),
        ..TAG_COMPATIBILITY => (true, false),
        _ => (tag % 2 == 0, tag % 2 == 1),
    },
};

#[derive(Clone, Debug)]
pub struct Arm {
    attributes: Attributes,
    big_endian: bool,
}

impl Arch for Arm {
    fn name(&self) -> &'static str {
        if self.is_cortex_m() {
            "cortex-m"
        } else {
            "arm"
        }
    }

    fn folder(&self) -> &'static str {
        "arm"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        vec![
            ("thumb", self.is_cortex_m().into()),
            ("thumb1", self.is_thumb1().into()),
            ("float_registers", self.scratch_doubles()),
        ]
    }

    fn runs_linux(&self) -> bool {
        false
    }
}

impl Arm {
    /// `objects` are those that `file` was linked from.
    pub(super) fn of<'a>(
        file: &object::File<'_>,
        objects: impl Iterator<Item = object::File<'a>>,
    ) -> Self {
        let read = |file: &object::File<'_>| Self {
            attributes: Attributes::of(file, &AEABI),
            big_endian: !file.is_little_endian(),
        };
        let own = read(file);
        // lld gives an image the attributes of its first object. Assembly does not state its ABI.
        if own.number(TAG_ABI_FP_NUMBER_MODEL).is_some() {
            return own;
        }
        let others = objects.map(|object| read(&object));
        others.fold(own, |most, other| {
            if other.needs() > most.needs() {
                other
            } else {
                most
            }
        })
    }

    /// Orders files by how much they ask of the CPU and of their callers.
    fn needs(&self) -> impl Ord + use<> {
        (
            self.is_hard_float(),
            self.scratch_doubles(),
            self.profile().is_some(),
            !self.is_thumb1(),
        )
    }

    fn number(&self, tag: u64) -> Option<u64> {
        self.attributes.numbers.get(&tag).copied()
    }

    fn version(&self) -> Option<u64> {
        self.number(TAG_CPU_ARCH)
    }

    /// `A`, `R` or `M`.
    fn profile(&self) -> Option<u8> {
        self.number(TAG_CPU_ARCH_PROFILE)?.try_into().ok()
    }

    fn fpu(&self) -> u64 {
        self.number(TAG_FP_ARCH).unwrap_or(0)
    }

    pub fn is_cortex_m(&self) -> bool {
        self.profile() == Some(b'M')
    }

    /// Whether it is a Cortex-M without Thumb-2: ARMv6-M, ARMv6S-M or ARMv8-M Baseline.
    pub fn is_thumb1(&self) -> bool {
        matches!(self.version(), Some(11 | 12 | 16))
    }

    /// Whether it passes floats in registers of their own.
    pub fn is_hard_float(&self) -> bool {
        self.number(TAG_ABI_VFP_ARGS) == Some(1)
    }

    /// How many `d` registers a call may change.
    pub fn scratch_doubles(&self) -> u32 {
        match self.fpu() {
            0 => 0,
            // VFPv3, VFPv4 and ARMv8 with all 32.
            3 | 5 | 7 => 24,
            _ => 8,
        }
    }
}
