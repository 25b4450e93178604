//! Faults of the M profile. Those of the A and R profiles are not looked for.

use std::io;

use super::Arm;
use crate::arch::{Debugging, Fault, Faults, Halted, Registers, StubLayout};

impl Faults for Arm {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: Some(StubLayout {
                pc: 15,
                stack_pointer: 13,
                first_argument: 0,
            }),
            semihosting_call: Some((&[0xAB, 0xBE], 0)),
            exits_through_device: false,
            process_trap: None,
        }
    }

    fn fault_handler(&self, target: &mut dyn Halted) -> io::Result<Option<u64>> {
        const VECTOR_TABLE: u64 = 0xE000_ED08;
        if !is_m_profile(target)? {
            return Ok(None);
        }
        let table = target.word(VECTOR_TABLE).unwrap_or(0);
        Ok(target.word(table + 3 * 4).map(|handler| handler & !1))
    }

    fn fault(&self, registers: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>> {
        const RETURN_TO_MAIN_STACK: [u64; 4] = [0xFFFF_FFF1, 0xFFFF_FFF9, 0xFFFF_FFE1, 0xFFFF_FFE9];
        let name = match registers.values.last().map_or(0, |xpsr| xpsr & 0x1FF) {
            _ if !is_m_profile(target)? => return Ok(None),
            3 => "hard fault",
            4 => "memory management fault",
            5 => "bus fault",
            6 => "usage fault",
            _ => return Ok(None),
        };
        // The CPU pushed the address. Only on entry is it sure to be where the stack pointer says.
        let on_entry = registers.pc() == self.fault_handler(target)?
            && RETURN_TO_MAIN_STACK.contains(&registers.get(14));
        let address = on_entry
            .then(|| target.word(registers.get(13) + 6 * 4))
            .flatten();
        Ok(Some(Fault { name, address }))
    }
}

/// The stub knows this even of an image that has lost its attributes.
fn is_m_profile(target: &mut dyn Halted) -> io::Result<bool> {
    Ok(target.description("target.xml")?.contains("m-profile"))
}
