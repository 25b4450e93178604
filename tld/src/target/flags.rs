//! The flags that make the compiler agree with the program's ABI.

use std::ffi::OsString;

use super::toolchain::Tool;
use super::{System, Target};
use crate::program::{Arch, Cpu};

const ARM_FP_ARCH: u64 = 10;
const RISCV_ARCH: u64 = 5;

/// `given` are the user's flags and the compiler flags among the linker's arguments. Where they do not
/// name the CPU, the program's DWARF does, or else its build attributes, or else the board.
pub fn for_program(target: &Target, compiler: &Tool, given: Vec<OsString>) -> Vec<OsString> {
    let (cpu, board) = (&target.cpu, target.board.as_ref());
    let names_cpu = |flag: &str| flag.starts_with("-mcpu=") || flag.starts_with("-march=");
    let is_given = given.iter().any(|flag| names_cpu(&flag.to_string_lossy()));
    let mut flags = cpu.compiler_flags.clone();
    if is_given {
        flags.retain(|flag| !names_cpu(flag));
    } else if !flags.iter().any(|flag| names_cpu(flag)) {
        let usual = || board.map(|board| board.cflags.clone());
        flags.extend(from_attributes(cpu).or_else(usual).unwrap_or_default());
    }
    let has = |flags: &[String], start: &str| {
        let others = given.iter().chain(&compiler.arguments);
        let mut all =
            (flags.iter().map(String::as_str)).chain(others.filter_map(|flag| flag.to_str()));
        all.any(|flag| flag.starts_with(start))
    };
    if cpu.is_arm_hard_float() && !has(&flags, "-mfloat-abi=") {
        flags.push("-mfloat-abi=hard".into());
        if !has(&flags, "-mfpu=") {
            flags.push(format!("-mfpu={}", least_arm_fpu(cpu)));
        }
    }
    if compiler.is_clang()
        && target.system == System::Bare
        && !has(&flags, "--target=")
        && !has(&flags, "-target")
    {
        flags.extend(clang_triple(cpu).map(|triple| format!("--target={triple}")));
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

/// A unit whose instructions the program's own must have.
fn least_arm_fpu(cpu: &Cpu) -> &'static str {
    match (cpu.is_cortex_m(), cpu.numbers.get(&ARM_FP_ARCH)) {
        (true, Some(7..)) => "fpv5-sp-d16",
        (true, _) => "fpv4-sp-d16",
        (false, _) => "vfpv3xd",
    }
}

/// Without this, clang compiles for the host.
fn clang_triple(cpu: &Cpu) -> Option<&'static str> {
    match (cpu.arch, cpu.is_64) {
        (Arch::Arm, _) => Some("arm-none-eabi"),
        (Arch::RiscV, false) => Some("riscv32-unknown-elf"),
        (Arch::RiscV, true) => Some("riscv64-unknown-elf"),
        (Arch::Sparc, _) => Some("sparc-unknown-elf"),
        _ => None,
    }
}

fn from_attributes(cpu: &Cpu) -> Option<Vec<String>> {
    match cpu.arch {
        Arch::Arm if cpu.is_cortex_m() => {
            let arch = match cpu.arm_version()? {
                10 => "armv7-m",
                13 => "armv7e-m",
                16 => "armv8-m.base",
                17 | 21 => "armv8-m.main",
                _ => "armv6s-m",
            };
            Some(vec!["-mthumb".into(), format!("-march={arch}")])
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
