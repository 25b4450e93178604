//! Compiler flags and the Rust target.

use std::ffi::OsString;

use super::PowerPc;
use crate::arch::{CFlags, Objects, Reserving, RustFloats, RustTarget, Tools, Unsupported};

impl Tools for PowerPc {
    fn c_flags(&self) -> CFlags {
        let is_soft = self.is_hard_float == Some(false);
        CFlags {
            cpu: None,
            float_abi: Vec::from_iter(is_soft.then(|| "-msoft-float".into())),
            clang_triple: Some("powerpc-unknown-eabi"),
            reserves_floats: Reserving::Always { prefix: "fr" },
            no_small_data: Some("-G0"),
            relaxation: None,
        }
    }

    /// Rust has no target for a bare PowerPC. `core` is the same on any system, so this takes one
    /// that the recorder does not mistake for Linux, and that nobody has a hard-float `core` of.
    fn rust_target(&self, _: &[OsString]) -> Result<RustTarget, Unsupported> {
        Ok(RustTarget {
            triples: vec!["powerpc-wrs-vxworks"],
            codegen: vec![
                // Without `msync`, a fence is `lwsync`, on which an e500 traps.
                "target-feature=-hard-float,+msync".into(),
                "relocation-model=static".into(),
            ],
            is_prebuilt: false,
        })
    }

    fn rust_floats(&self, cflags: &[OsString]) -> RustFloats {
        match self.passes_floats_in_registers(cflags.iter().filter_map(|flag| flag.to_str())) {
            Some(true) => RustFloats::WithFlag("-Ctarget-feature=+hard-float,+fpu"),
            Some(false) => RustFloats::AsRecorder,
            None => RustFloats::Unavailable,
        }
    }

    fn objects(&self) -> Objects {
        Objects {
            attributes: Some(".gnu.attributes"),
            unwind_tables: &[],
            float_flags: 0,
            float_abi: None,
        }
    }
}
