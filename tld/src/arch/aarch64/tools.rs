//! Compiler flags and Rust targets.

use std::ffi::OsString;

use super::AArch64;
use crate::arch::{CFlags, Objects, Reserving, RustFloats, RustTarget, Tools, Unsupported};

impl Tools for AArch64 {
    fn c_flags(&self) -> CFlags {
        CFlags {
            cpu: None,
            float_abi: Vec::new(),
            clang_triple: Some("aarch64-none-elf"),
            // The shims have a pragma.
            reserves_floats: Reserving::Never,
            no_small_data: None,
            relaxation: None,
        }
    }

    fn rust_target(&self, cflags: &[OsString]) -> Result<RustTarget, Unsupported> {
        Ok(target("aarch64-unknown-none-softfloat", cflags))
    }

    fn rust_floats(&self, cflags: &[OsString]) -> RustFloats {
        RustFloats::Target(target("aarch64-unknown-none", cflags))
    }

    fn objects(&self) -> Objects {
        Objects {
            attributes: None,
            unwind_tables: &[],
            float_flags: 0,
            float_abi: None,
        }
    }
}

fn target(triple: &'static str, cflags: &[OsString]) -> RustTarget {
    let mut flags = cflags.iter().rev().filter_map(|flag| flag.to_str());
    let protection = flags.find_map(|flag| flag.strip_prefix("-mbranch-protection="));
    let has_landing_pads =
        protection.is_some_and(|kinds| kinds == "standard" || kinds.contains("bti"));
    let mut target = RustTarget::prebuilt(&[triple]);
    let pads = has_landing_pads.then(|| "-Zbranch-protection=bti".into());
    target.codegen.extend(pads);
    target
}
