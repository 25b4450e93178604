//! Traps that are faults.

use std::io;

use super::Sparc;
use crate::arch::{Debugging, Fault, Faults, Halted, Registers, SavedFrame, StubLayout};

impl Faults for Sparc {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: Some(StubLayout {
                pc: 68,
                stack_pointer: 14,
                first_argument: 8,
            }),
            semihosting_call: None,
            exits_through_device: false,
            process_trap: None,
        }
    }

    fn fault_handler(&self, _: &mut dyn Halted) -> io::Result<Option<u64>> {
        Ok(None)
    }

    fn fault(&self, registers: &Registers, _: &mut dyn Halted) -> io::Result<Option<Fault>> {
        let (psr, tbr) = (registers.get(65), registers.get(67));
        // A trap disables further ones.
        Ok(trap(tbr >> 4, registers.get(17)).filter(|_| psr & 0x20 == 0))
    }

    fn saved_fault(&self, frame: SavedFrame<'_>) -> Option<Fault> {
        trap(frame("trap")?, frame("pc")?)
    }
}

fn trap(number: u64, address: u64) -> Option<Fault> {
    let name = match number & 0xFF {
        0x01 | 0x21 => "instruction access fault",
        0x02 => "illegal instruction",
        0x03 => "privileged instruction",
        0x04 => "floating point while it is disabled",
        0x07 => "misaligned access",
        0x08 => "floating-point exception",
        0x09 | 0x29 | 0x2B => "data access fault",
        0x0A => "tag overflow",
        0x2A | 0x82 => "division by zero",
        0x85 => "software trap 5",
        _ => return None,
    };
    let (cause, address) = (None, Some(address));
    Some(Fault {
        name,
        cause,
        address,
    })
}
