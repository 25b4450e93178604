//! Exceptions that are faults, on Book E cores and on classic ones.

use std::io;

use super::PowerPc;
use crate::arch::{Debugging, Fault, Faults, Halted, Registers, SavedFrame, StubLayout};

const MSR_EE: u64 = 0x8000;

/// Why a program exception came: its bit in a Book E core's `ESR`, and in a classic one's `SRR1`.
const PROGRAM: [(u64, u64, &str); 3] = [
    (0x0800_0000, 0x8_0000, "illegal instruction"),
    (0x0400_0000, 0x4_0000, "privileged instruction"),
    (0x0200_0000, 0x2_0000, "trap"),
];

impl Faults for PowerPc {
    fn debugging(&self) -> Debugging {
        Debugging {
            stub: Some(StubLayout {
                pc: 32,
                stack_pointer: 1,
                first_argument: 3,
            }),
            semihosting_call: None,
            exits_through_device: false,
            process_trap: None,
        }
    }

    fn fault_handler(&self, target: &mut dyn Halted) -> io::Result<Option<u64>> {
        // Until it has been asked for names, QEMU puts the floats before the program counter.
        target.register("pc").map(|_| None)
    }

    /// BSPs number their vectors in different ways, so none is given a name.
    fn saved_fault(&self, frame: SavedFrame<'_>) -> Option<Fault> {
        let number = frame("_EXC_number")?;
        Some(Fault {
            name: "exception",
            cause: Some(format!("RTEMS's vector {number:#x}")),
            address: frame("EXC_SRR0"),
        })
    }

    /// No register says which exception is being handled, but those that are faults leave traces.
    fn fault(&self, _: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>> {
        if target.register("msr")?.is_none_or(|msr| msr & MSR_EE != 0) {
            return Ok(None);
        }
        let syndrome = target.register("esr")?;
        let mut read = |name| target.register(name).map(Option::unwrap_or_default);
        let (address, saved) = (read("srr0")?, read("srr1")?);
        let accessed = read(if syndrome.is_some() { "dear" } else { "dar" })?;
        let program = PROGRAM.iter().find(|&&(book_e, classic, _)| {
            syndrome.map_or(saved & classic, |syndrome| syndrome & book_e) != 0
        });
        let (name, cause) = match program {
            Some(&(.., name)) => (name, None),
            None if accessed != 0 => (
                "data access fault",
                Some(format!("the address was {accessed:#x}")),
            ),
            None if address != 0 && target.word(address).is_none() => {
                ("instruction access fault", None)
            }
            None => return Ok(None),
        };
        Ok(Some(Fault {
            name,
            cause,
            address: Some(address),
        }))
    }
}
