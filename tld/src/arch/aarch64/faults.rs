//! Exceptions that are faults.

use std::io;

use super::AArch64;
use crate::arch::{
    Debugging, Fault, Faults, Halted, ProcessTrap, Registers, SavedFrame, StubLayout,
};

/// Where the stub has the processor's state.
const PSTATE: usize = 33;
const ALL_MASKED: u64 = 0xF << 6;

impl Faults for AArch64 {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: Some(StubLayout {
                pc: 32,
                stack_pointer: 31,
                first_argument: 0,
            }),
            semihosting_call: Some((&[0x00, 0x00, 0x5E, 0xD4], 0)),
            exits_through_device: false,
            process_trap: cfg!(target_arch = "aarch64").then_some(ProcessTrap {
                instruction: &[0x00, 0x00, 0x20, 0xD4],
                advance: 0,
            }),
        }
    }

    fn fault_handler(&self, _: &mut dyn Halted) -> io::Result<Option<u64>> {
        Ok(None)
    }

    fn fault(&self, registers: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>> {
        // An exception masks all others, and `eret` undoes that.
        let state = registers.get(PSTATE);
        if state & ALL_MASKED != ALL_MASKED {
            return Ok(None);
        }
        let mut read = |name| {
            let found = target.register(&format!("{name}_el{}", state >> 2 & 3));
            found.map(Option::unwrap_or_default)
        };
        Ok(exception(read("esr")?, read("far")?, read("elr")?))
    }

    fn saved_fault(&self, frame: SavedFrame<'_>) -> Option<Fault> {
        exception(
            frame("register_syndrome")?,
            frame("register_fault_address")?,
            frame("register_pc")?,
        )
    }
}

fn exception(syndrome: u64, accessed: u64, address: u64) -> Option<Fault> {
    let (name, is_access) = match syndrome >> 26 & 0x3F {
        0x00 if syndrome != 0 => ("illegal instruction", false),
        0x07 => ("floating point while it is disabled", false),
        0x0D => ("a jump to no landing pad", false),
        0x20 | 0x21 => ("instruction access fault", false),
        0x22 => ("misaligned jump", false),
        0x24 | 0x25 if syndrome & 0x3F == 0x21 => ("misaligned access", true),
        0x24 | 0x25 => ("data access fault", true),
        0x26 => ("misaligned stack", false),
        0x2F => ("system error", false),
        0x3C => ("breakpoint", false),
        _ => return None,
    };
    let has_address = is_access && syndrome >> 10 & 1 == 0;
    Some(Fault {
        name,
        cause: has_address.then(|| format!("the address was {accessed:#x}")),
        address: Some(address),
    })
}
