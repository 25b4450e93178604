//! Compiler flags and Rust targets, from the build attributes.

use std::ffi::OsString;

use super::RiscV;
use crate::arch::{CFlags, Objects, Reserving, RustFloats, RustTarget, Tools, Unsupported};

impl Tools for RiscV {
    fn c_flags(&self) -> CFlags {
        let (bits, base, clang_triple) = match self.is_64 {
            true => (64, "lp64", "riscv64-unknown-elf"),
            false => (32, "ilp32", "riscv32-unknown-elf"),
        };
        let letters = &self.extensions;
        let embedded = if letters.starts_with('e') { "e" } else { "" };
        let float = ["", "f", "d", "q"][self.float_abi()];
        CFlags {
            cpu: Some(vec![
                format!("-march=rv{bits}{letters}"),
                format!("-mabi={base}{embedded}{float}"),
            ]),
            float_abi: Vec::new(),
            clang_triple: Some(clang_triple),
            reserves_floats: Reserving::Always { prefix: "f" },
            no_small_data: None,
            relaxation: Some((object::elf::R_RISCV_RELAX, "-mno-relax")),
        }
    }

    fn rust_target(&self, _: &[OsString]) -> Result<RustTarget, Unsupported> {
        let choices: &[(&str, &str)] = match self.is_64 {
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
        let has = |letter| self.extensions.contains(letter);
        let runs = choices.iter().filter(|(needs, _)| needs.chars().all(has));
        let triples: Vec<_> = runs.map(|&(_, triple)| triple).collect();
        if triples.is_empty() || self.big_endian {
            return Err(Unsupported::Cpu);
        }
        Ok(RustTarget {
            is_prebuilt: !has('e'),
            ..RustTarget::prebuilt(&triples)
        })
    }

    fn rust_floats(&self, _: &[OsString]) -> RustFloats {
        let triple = match (self.is_64, self.float_bytes(), self.extensions.as_str()) {
            (_, 0, _) => return RustFloats::AsRecorder,
            (false, 4, "imafc" | "imafdc") => "riscv32imafc-unknown-none-elf",
            (true, 8, "imafdc") => "riscv64gc-unknown-none-elf",
            _ => return RustFloats::Unavailable,
        };
        RustFloats::Target(RustTarget::prebuilt(&[triple]))
    }

    fn objects(&self) -> Objects {
        Objects {
            attributes: Some(".riscv.attributes"),
            unwind_tables: &[],
            float_flags: 0b110,
            float_abi: None,
        }
    }
}
