//! Compiler flags and Rust targets, from the build attributes.

use std::ffi::OsString;

use super::Arm;
use crate::arch::{CFlags, Objects, Reserving, RustFloats, RustTarget, Tools, Unsupported};

impl Tools for Arm {
    fn c_flags(&self) -> CFlags {
        let architecture =
            self.version()
                .filter(|_| self.is_cortex_m())
                .map(|version| match version {
                    10 => "armv7-m",
                    13 => "armv7e-m",
                    16 => "armv8-m.base",
                    17 | 21 => "armv8-m.main",
                    _ => "armv6s-m",
                });
        // A unit whose instructions the program's own must have.
        let least_fpu = match (self.is_cortex_m(), self.fpu()) {
            (true, 7..) => "fpv5-sp-d16",
            (true, _) => "fpv4-sp-d16",
            (false, _) => "vfpv3xd",
        };
        CFlags {
            cpu: architecture.map(|name| vec!["-mthumb".into(), format!("-march={name}")]),
            float_abi: match self.is_hard_float() {
                true => vec!["-mfloat-abi=hard".into(), format!("-mfpu={least_fpu}")],
                false => Vec::new(),
            },
            clang_triple: Some("arm-none-eabi"),
            // GCC ignores the flags, so the shims have a pragma.
            reserves_floats: Reserving::Never,
            no_small_data: None,
            relaxation: None,
        }
    }

    fn rust_target(&self, _: &[OsString]) -> Result<RustTarget, Unsupported> {
        match self.triples() {
            triples @ [_, ..] if !self.big_endian => Ok(RustTarget::prebuilt(triples)),
            _ => Err(Unsupported::Cpu),
        }
    }

    fn rust_floats(&self, _: &[OsString]) -> RustFloats {
        let triple = match self.triples().last().copied() {
            _ if !self.is_hard_float() => return RustFloats::AsRecorder,
            Some("armv7r-none-eabi") => "armv7r-none-eabihf",
            Some("armv7a-none-eabi") => "armv7a-none-eabihf",
            Some(triple) if triple.ends_with("hf") => triple,
            _ => return RustFloats::Unavailable,
        };
        RustFloats::Target(RustTarget::prebuilt(&[triple]))
    }

    fn objects(&self) -> Objects {
        Objects {
            attributes: Some(".ARM.attributes"),
            unwind_tables: &[".ARM.exidx", ".ARM.extab"],
            float_flags: 0,
            float_abi: Some(if self.is_hard_float() { "hard" } else { "soft" }),
        }
    }
}

impl Arm {
    fn triples(&self) -> &'static [&'static str] {
        match (self.profile(), self.version().unwrap_or(0)) {
            (Some(b'M'), 10) => &["thumbv7m-none-eabi"],
            (Some(b'M'), 13) => &[
                "thumbv7m-none-eabi",
                "thumbv7em-none-eabi",
                "thumbv7em-none-eabihf",
            ],
            (Some(b'M'), 17 | 21) => &[
                "thumbv7m-none-eabi",
                "thumbv8m.main-none-eabi",
                "thumbv8m.main-none-eabihf",
            ],
            (Some(b'M'), 16) => &["thumbv6m-none-eabi", "thumbv8m.base-none-eabi"],
            (Some(b'M'), _) => &["thumbv6m-none-eabi"],
            (Some(b'R'), _) => &["armv7r-none-eabi"],
            (Some(b'A'), _) => &["armv7a-none-eabi"],
            _ => &[],
        }
    }
}
