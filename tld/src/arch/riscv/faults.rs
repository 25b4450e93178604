//! Exceptions in machine mode.

use std::io;

use super::RiscV;
use crate::arch::{
    Debugging, Fault, Faults, Halted, ProcessTrap, Registers, SavedFrame, StubLayout,
};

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

    fn saved_fault(&self, _: SavedFrame<'_>) -> Option<Fault> {
        None
    }

    fn fault_handler(&self, _: &mut dyn Halted) -> io::Result<Option<u64>> {
        Ok(None)
    }

    fn fault(&self, _: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>> {
        let mut read = |name| target.register(name).map(Option::unwrap_or_default);
        let (name, is_access) = match read("mcause")? {
            1 => ("instruction access fault", false),
            2 => ("illegal instruction", false),
            3 => ("breakpoint", false),
            4 | 6 => ("misaligned access", true),
            5 => ("load access fault", true),
            7 => ("store access fault", true),
            _ => return Ok(None),
        };
        // A trap from machine mode sets MPP to 3 and clears MIE, and `mret` undoes that.
        let in_trap = read("mstatus")? & 0x1808 == 0x1800;
        // A core that does not keep the address leaves a zero.
        let accessed = Some(read("mtval")?).filter(|&address| is_access && address != 0);
        Ok(in_trap.then_some(Fault {
            name,
            cause: accessed.map(|address| format!("the address was {address:#x}")),
            address: Some(read("mepc")?).filter(|&address| address != 0),
        }))
    }
}
