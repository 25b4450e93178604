//! Exceptions in machine mode.

use std::io;

use super::RiscV;
use crate::arch::{Debugging, Fault, Faults, Halted, ProcessTrap, Registers, StubLayout};

const MSTATUS: usize = 0x300;
const MEPC: usize = 0x341;
const MCAUSE: usize = 0x342;

impl Faults for RiscV {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: Some(StubLayout {
                pc: 32,
                stack_pointer: 2,
                first_argument: 10,
            }),
            semihosting_call: Some((&[0x13, 0x10, 0xF0, 0x01, 0x73, 0x00, 0x10, 0x00], 4)),
            exits_through_device: true,
            process_trap: (cfg!(target_arch = "riscv64") && self.is_64).then_some(ProcessTrap {
                instruction: &[0x02, 0x90],
                advance: 0,
            }),
        }
    }

    fn fault_handler(&self, _: &mut dyn Halted) -> io::Result<Option<u64>> {
        Ok(None)
    }

    fn fault(&self, _: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>> {
        // QEMU answers for single registers only once this has been read.
        target.description("target.xml")?;
        let mstatus = register_number(&target.description("riscv-csr.xml")?, "mstatus");
        let Some(first_csr) = mstatus.and_then(|number| number.checked_sub(MSTATUS)) else {
            return Ok(None);
        };
        let mut read = |csr| target.register(first_csr + csr);
        let name = match read(MCAUSE)? {
            1 => "instruction access fault",
            2 => "illegal instruction",
            3 => "breakpoint",
            4 | 6 => "misaligned access",
            5 => "load access fault",
            7 => "store access fault",
            _ => return Ok(None),
        };
        // A trap from machine mode sets MPP to 3 and clears MIE, and `mret` undoes that.
        let in_trap = read(MSTATUS)? & 0x1808 == 0x1800;
        let address = Some(read(MEPC)?).filter(|&address| address != 0);
        Ok(in_trap.then_some(Fault { name, address }))
    }
}

fn register_number(description: &str, name: &str) -> Option<usize> {
    let (_, rest) = description.split_once(&format!("name=\"{name}\""))?;
    let (_, rest) = rest.split('>').next()?.split_once("regnum=\"")?;
    rest.split('"').next()?.parse().ok()
}
