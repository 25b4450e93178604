//! Which Rust target the runtime is compiled for.
//!
//! The runtime passes and computes only integers. So a soft-float build of it serves every float
//! ABI of a CPU, and never touches a register that a task or an interrupt handler may lack.

use std::ffi::OsString;

use super::flags;
use super::{System, Target};
use crate::error::{Error, Result};
use crate::program::{Arch, Cpu};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RustTarget {
    /// Targets whose code the CPU can run, best first.
    pub triples: Vec<&'static str>,
    /// Options for `rustc -C`.
    pub codegen: Vec<String>,
}

impl RustTarget {
    /// `cflags` are those of the shim.
    pub fn of(target: &Target, cflags: &[OsString]) -> Result<Self> {
        let cpu = &target.cpu;
        let mut codegen = Vec::new();
        let triples = match (cpu.arch, target.system) {
            (Arch::X86_64, System::Linux) => vec!["x86_64-unknown-linux-gnu"],
            (Arch::Arm, _) if !cpu.big_endian => arm(cpu),
            (Arch::RiscV, _) if !cpu.big_endian => riscv(cpu),
            (Arch::Sparc, _) => {
                codegen = sparc(cflags)?;
                vec!["sparc-unknown-none-elf"]
            }
            _ => Vec::new(),
        };
        if triples.is_empty() {
            return Err(unsupported(&format!(
                "this CPU (ELF machine {})",
                cpu.machine
            )));
        }
        Ok(Self { triples, codegen })
    }

    /// The target for code that passes floats, if the program has them in registers of their own.
    pub fn with_floats(&self, cpu: &Cpu, cflags: &[OsString]) -> Option<Self> {
        if cpu.arch != Arch::Sparc {
            let (triples, codegen) = (vec![hard_float_triple(cpu)?], self.codegen.clone());
            return Some(Self { triples, codegen });
        }
        let choice = |flag: &OsString| match flag.to_str()? {
            "-mhard-float" | "-mfpu" => Some(true),
            "-msoft-float" | "-mno-fpu" => Some(false),
            _ => None,
        };
        let has_fpu = cflags.iter().rev().find_map(choice).unwrap_or(true);
        has_fpu.then(|| self.clone())
    }
}

/// Whether some Rust target passes floats as the program does.
pub fn can_pass_floats(cpu: &Cpu) -> bool {
    !has_hard_float_abi(cpu) || hard_float_triple(cpu).is_some()
}

fn has_hard_float_abi(cpu: &Cpu) -> bool {
    cpu.is_arm_hard_float() || cpu.arch == Arch::RiscV && cpu.riscv_float_bytes() > 0
}

fn hard_float_triple(cpu: &Cpu) -> Option<&'static str> {
    if !has_hard_float_abi(cpu) {
        return None;
    }
    if cpu.arch == Arch::Arm {
        return match arm(cpu).last()? {
            &"armv7r-none-eabi" => Some("armv7r-none-eabihf"),
            &"armv7a-none-eabi" => Some("armv7a-none-eabihf"),
            triple => Some(*triple).filter(|triple| triple.ends_with("hf")),
        };
    }
    let has = flags::riscv_extensions(cpu);
    match (cpu.is_64, cpu.riscv_float_bytes(), has.as_str()) {
        (false, 4, "imafc" | "imafdc") => Some("riscv32imafc-unknown-none-elf"),
        (true, 8, "imafdc") => Some("riscv64gc-unknown-none-elf"),
        _ => None,
    }
}

fn unsupported(what: &str) -> Error {
    Error::new(format!("the recorder is written in Rust, and cannot be built for {what}")).help(
        "use a generator written in C: on RTEMS, rtems-tld's own trace-buffer generator is found with \
         -P PREFIX/share/rtems/trace-linker",
    )
}

fn arm(cpu: &Cpu) -> Vec<&'static str> {
    match (cpu.arm_profile(), cpu.arm_version().unwrap_or(0)) {
        (Some(b'M'), 10) => vec!["thumbv7m-none-eabi"],
        (Some(b'M'), 13) => vec![
            "thumbv7m-none-eabi",
            "thumbv7em-none-eabi",
            "thumbv7em-none-eabihf",
        ],
        (Some(b'M'), 17 | 21) => vec![
            "thumbv7m-none-eabi",
            "thumbv8m.main-none-eabi",
            "thumbv8m.main-none-eabihf",
        ],
        (Some(b'M'), 16) => vec!["thumbv6m-none-eabi", "thumbv8m.base-none-eabi"],
        (Some(b'M'), _) => vec!["thumbv6m-none-eabi"],
        (Some(b'R'), _) => vec!["armv7r-none-eabi"],
        (Some(b'A'), _) => vec!["armv7a-none-eabi"],
        _ => Vec::new(),
    }
}

fn riscv(cpu: &Cpu) -> Vec<&'static str> {
    let choices: &[(&str, &str)] = match cpu.is_64 {
        true => &[("imac", "riscv64imac-unknown-none-elf")],
        false => &[
            ("imac", "riscv32imac-unknown-none-elf"),
            ("imc", "riscv32imc-unknown-none-elf"),
            ("im", "riscv32im-unknown-none-elf"),
            ("i", "riscv32i-unknown-none-elf"),
            ("emc", "riscv32emc-unknown-none-elf"),
            ("e", "riscv32e-unknown-none-elf"),
        ],
    };
    let has = flags::riscv_extensions(cpu);
    let runs = |(needs, _): &&(&str, &str)| needs.chars().all(|letter| has.contains(letter));
    choices
        .iter()
        .filter(runs)
        .map(|&(_, triple)| triple)
        .collect()
}

fn sparc(cflags: &[OsString]) -> Result<Vec<String>> {
    let has = |flag: &str| cflags.iter().any(|given| given == flag);
    if has("-mflat") {
        return Err(unsupported("-mflat, as Rust uses register windows"));
    }
    // Without `hasleoncasa`, LLVM makes even an atomic load a library call. No `casa` is emitted.
    let mut features = vec!["+soft-float", "+hasleoncasa"];
    // The technical notes that GCC works around for each chip.
    for (flag, notes) in [
        (
            "-mfix-gr712rc",
            &["+fix-tn0009", "+fix-tn0011", "+fix-tn0012"][..],
        ),
        ("-mfix-ut699", &["+fix-tn0009", "+fix-tn0010"]),
        ("-mfix-ut700", &["+fix-tn0009", "+fix-tn0010"]),
    ] {
        features.extend(notes.iter().filter(|_| has(flag)));
    }
    let cpu = if has("-mcpu=cypress") || has("-mcpu=v7") {
        "v7"
    } else {
        "v8"
    };
    Ok(vec![
        format!("target-cpu={cpu}"),
        format!("target-feature={}", features.join(",")),
    ])
}
