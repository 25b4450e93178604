//! A CPU that has no folder. Generators written in C work on it, and nothing is assumed of its code.

mod ports;

use std::ffi::OsString;
use std::io;

use object::Architecture;

use super::patches::{Patches, Patching};
use super::{
    Aggregates, Arch, Branch, CFlags, Calls, Convention, Debugging, Effect, Encoding, Fault,
    Faults, Halted, Insight, Instructions, Objects, Places, Reference, Registers, Reserving,
    Returned, RustFloats, RustTarget, SavedFrame, Steps, Text, Tools, Unsupported, Values, x86_64,
};
use crate::abi::{Passing, Signature, TypeTable, Value};

#[derive(Clone, Debug)]
pub struct Other(pub Architecture);

impl Arch for Other {
    fn name(&self) -> &'static str {
        "other"
    }

    fn folder(&self) -> &'static str {
        "other"
    }

    fn template_values(&self) -> Vec<(&'static str, u32)> {
        Vec::new()
    }

    fn runs_linux(&self) -> bool {
        false
    }
}

impl Calls for Other {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 16,
            long_double: None,
            passes_vectors: false,
            aggregates: Aggregates::InWords,
            class_result: None,
            constructors_return_this: false,
            dwarf_states_alignment: false,
            callers_see_into_callees: false,
            far_call_flag: None,
            helpers: &[],
            largest_thunk_copy: None,
        }
    }

    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        Passing::new(signature, types)
    }
}

impl Instructions for Other {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 0,
            delay_slot: 0,
            hides_addends: false,
            insight: Insight::None,
        }
    }

    fn classify(&self, _: &Text<'_>, _: &mut [Reference]) {}

    fn effects(&self, _: &Text<'_>) -> Vec<Effect> {
        Vec::new()
    }

    fn branches(&self, _: &Text<'_>) -> Vec<Branch> {
        Vec::new()
    }

    fn uses_wide_vectors(&self, _: &[String], _: &[Text<'_>]) -> bool {
        false
    }

    fn vector_table(&self, _: &[u8]) -> Option<Vec<u64>> {
        None
    }
}

impl Values for Other {
    fn places(&self) -> Option<Places> {
        None
    }

    fn step(&self, _: &[u8], _: u64, _: &mut Steps) -> Option<u64> {
        None
    }

    fn result(&self, _: Returned<'_>, _: &TypeTable) -> Value {
        Value::new()
    }
}

impl Tools for Other {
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
        Err(Unsupported::Cpu)
    }

    fn rust_floats(&self, _: &[OsString]) -> RustFloats {
        RustFloats::Unavailable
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

impl Faults for Other {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: None,
            semihosting_call: None,
            exits_through_device: false,
            process_trap: match self.0 {
                Architecture::I386 if cfg!(target_arch = "x86_64") => Some(x86_64::TRAP),
                _ => None,
            },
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

impl Patches for Other {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        None
    }
}
