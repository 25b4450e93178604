//! The flags that make the compiler agree with the program's ABI.

use std::ffi::OsString;

use super::board::Board;
use crate::program::{Arch, Cpu};

pub(super) const ARM_CPU_ARCH: u64 = 6;
pub(super) const ARM_CPU_PROFILE: u64 = 7;
const ARM_FP_ARCH: u64 = 10;
pub(super) const ARM_VFP_ARGS: u64 = 28;
const RISCV_ARCH: u64 = 5;

/// `given` are the user's flags and the compiler flags among the linker's arguments. Where they do not
/// name the CPU, the program's DWARF does, or else its build attributes, or else the board.
pub fn for_program(cpu: &Cpu, board: Option<&Board>, given: Vec<OsString>) -> Vec<OsString> {
    let names_cpu = |flag: &str| flag.starts_with("-mcpu=") || flag.starts_with("-march=");
    let is_given = given.iter().any(|flag| names_cpu(&flag.to_string_lossy()));
    let mut flags = cpu.compiler_flags.clone();
    if is_given {
        flags.retain(|flag| !names_cpu(flag));
    } else if !flags.iter().any(|flag| names_cpu(flag)) {
        let usual = || board.map(|board| board.cflags.clone());
        flags.extend(from_attributes(cpu).or_else(usual).unwrap_or_default());
    }
    // Both the link and `-f` may name a specs file, and GCC refuses to read one twice.
    let mut specs = std::collections::HashSet::new();
    let given = given.into_iter().filter(|flag| {
        let flag = flag.to_string_lossy();
        let file = flag.trim_start_matches('-').strip_prefix("specs=");
        file.is_none_or(|file| specs.insert(file.to_owned()))
    });
    flags.into_iter().map(OsString::from).chain(given).collect()
}

fn from_attributes(cpu: &Cpu) -> Option<Vec<String>> {
    match cpu.arch {
        Arch::Arm if is_cortex_m(cpu) => {
            let arch = match cpu.numbers.get(&ARM_CPU_ARCH)? {
                10 => "armv7-m",
                13 => "armv7e-m",
                16 => "armv8-m.base",
                17 | 21 => "armv8-m.main",
                _ => "armv6s-m",
            };
            let mut flags = vec!["-mthumb".into(), format!("-march={arch}")];
            if cpu.numbers.get(&ARM_VFP_ARGS) == Some(&1) {
                let is_version_5 = cpu
                    .numbers
                    .get(&ARM_FP_ARCH)
                    .is_some_and(|&version| version >= 7);
                let unit = if is_version_5 {
                    "fpv5-sp-d16"
                } else {
                    "fpv4-sp-d16"
                };
                flags.extend(["-mfloat-abi=hard".into(), format!("-mfpu={unit}")]);
            }
            Some(flags)
        }
        Arch::RiscV => {
            let (bits, base) = if cpu.is_64 {
                (64, "lp64")
            } else {
                (32, "ilp32")
            };
            let letters = riscv_extensions(cpu);
            let embedded = if letters.starts_with('e') { "e" } else { "" };
            let float = ["", "f", "d", "q"][(cpu.flags >> 1 & 3) as usize];
            Some(vec![
                format!("-march=rv{bits}{letters}"),
                format!("-mabi={base}{embedded}{float}"),
            ])
        }
        _ => None,
    }
}

pub fn is_cortex_m(cpu: &Cpu) -> bool {
    cpu.arch == Arch::Arm && cpu.numbers.get(&ARM_CPU_PROFILE) == Some(&u64::from(b'M'))
}

/// The single-letter extensions, such as `imac`, in their usual order.
pub(super) fn riscv_extensions(cpu: &Cpu) -> String {
    let Some(arch) = cpu
        .texts
        .get(&RISCV_ARCH)
        .and_then(|arch| arch.get("rv32".len()..))
    else {
        const COMPRESSED: u32 = 1;
        return if cpu.flags & COMPRESSED != 0 {
            "ic"
        } else {
            "i"
        }
        .into();
    };
    let has = |letter: &char| {
        arch.split('_')
            .any(|extension| extension.starts_with(*letter))
    };
    "iemafdc".chars().filter(has).collect()
}
