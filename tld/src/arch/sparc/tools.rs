//! Compiler flags and the Rust target.

use std::ffi::OsString;

use super::Sparc;
use crate::arch::{CFlags, Objects, Reserving, RustFloats, RustTarget, Tools, Unsupported};

impl Tools for Sparc {
    fn c_flags(&self) -> CFlags {
        CFlags {
            cpu: None,
            float_abi: Vec::new(),
            clang_triple: Some("sparc-unknown-elf"),
            reserves_floats: Reserving::WithoutFloats,
            no_small_data: None,
            relaxation: None,
        }
    }

    fn rust_target(&self, cflags: &[OsString]) -> Result<RustTarget, Unsupported> {
        let has = |flag: &str| cflags.iter().any(|given| given == flag);
        if has("-mflat") {
            return Err(Unsupported::Because(
                "-mflat, as Rust uses register windows",
            ));
        }
        // Without `hasleoncasa`, LLVM makes even an atomic load a library call. No `casa` is emitted.
        let mut features = vec!["+soft-float", "+hasleoncasa"];
        // The technical notes that GCC works around for each chip.
        for (flag, notes) in [
            (
                "-mfix-gr712rc",
                &["+fix-tn0009", "+fix-tn0011", "+fix-tn0012"][..],
            ),
            (
                "-mfix-ut699",
                &["+fix-tn0009", "+fix-tn0010", "+insertnopload"],
            ),
            ("-mfix-ut700", &["+fix-tn0009", "+fix-tn0010"]),
        ] {
            features.extend(notes.iter().filter(|_| has(flag)));
        }
        let cpu = if has("-mcpu=cypress") || has("-mcpu=v7") {
            "v7"
        } else {
            "v8"
        };
        let mut codegen = vec![
            format!("target-cpu={cpu}"),
            format!("target-feature={}", features.join(",")),
        ];
        if has("-mfix-ut699") {
            // The `nop` after a load in a delay slot would not be what runs next.
            codegen.push("llvm-args=-disable-sparc-delay-filler".into());
        }
        Ok(RustTarget {
            triples: vec!["sparc-unknown-none-elf"],
            codegen,
            is_prebuilt: false,
        })
    }

    fn rust_floats(&self, cflags: &[OsString]) -> RustFloats {
        let has_fpu = |flag: &OsString| match flag.to_str()? {
            "-mhard-float" | "-mfpu" => Some(true),
            "-msoft-float" | "-mno-fpu" => Some(false),
            _ => None,
        };
        match cflags.iter().rev().find_map(has_fpu) {
            Some(false) => RustFloats::AsRecorder,
            _ => RustFloats::WithFlag("-Ctarget-feature=-soft-float"),
        }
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
