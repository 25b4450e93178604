//! x86-64, which runs Linux programs.

mod calls;
mod instructions;
mod patches;
mod ports;
mod steps;
mod values;

use std::ffi::OsString;
use std::io;

use super::{
    Arch, CFlags, Debugging, Fault, Faults, Halted, Objects, ProcessTrap, Registers, Reserving,
    RustFloats, RustTarget, SavedFrame, Tools, Unsupported,
};

#[derive(Clone, Debug)]
pub struct X86_64;

/// `int3`, which leaves the program counter after it.
pub(super) const TRAP: ProcessTrap = ProcessTrap {
    instruction: &[0xCC],
    advance: 1,
};

impl Arch for X86_64 {
    fn name(&self) -> &'static str {
        "x86-64"
    }

    fn folder(&self) -> &'static str {
        "x86-64"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        Vec::new()
    }

    fn runs_linux(&self) -> bool {
        true
    }
}

impl Tools for X86_64 {
    fn c_flags(&self) -> CFlags {
        CFlags {
            cpu: None,
            float_abi: Vec::new(),
            clang_triple: None,
            reserves_floats: Reserving::Never,
            no_small_data: None,
            relaxation: None,
        }
    }

    fn rust_target(&self, _: &[OsString]) -> Result<RustTarget, Unsupported> {
        Ok(RustTarget::prebuilt(&["x86_64-unknown-linux-gnu"]))
    }

    fn rust_floats(&self, _: &[OsString]) -> RustFloats {
        RustFloats::AsRecorder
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

impl Faults for X86_64 {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: None,
            semihosting_call: None,
            exits_through_device: false,
            process_trap: cfg!(target_arch = "x86_64").then_some(TRAP),
        }
    }

    fn saved_fault(&self, _: SavedFrame<'_>) -> Option<Fault> {
        None
    }

    fn fault_handler(&self, _: &mut dyn Halted) -> io::Result<Option<u64>> {
        Ok(None)
    }

    fn fault(&self, _: &Registers, _: &mut dyn Halted) -> io::Result<Option<Fault>> {
        Ok(None)
    }
}
