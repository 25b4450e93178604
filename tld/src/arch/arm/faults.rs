//! Faults of the M profile. Those of the A and R profiles are not looked for.

use std::io;

use super::Arm;
use crate::arch::{Debugging, Fault, Faults, Halted, Registers, SavedFrame, StubLayout};

/// The registers of the system control block.
const VECTOR_TABLE: u64 = 0xE000_ED08;
const FAULT_STATUS: u64 = 0xE000_ED28;
const HARD_FAULT_STATUS: u64 = 0xE000_ED2C;
const PROTECTED_ADDRESS: u64 = 0xE000_ED34;
const BUS_ADDRESS: u64 = 0xE000_ED38;

/// The bits of the two status registers, with the hard fault's above bit 31.
const CAUSES: [(u32, &str); 20] = [
    (0, "the memory may not be executed"),
    (1, "the MPU forbids the access"),
    (3, "the MPU forbids reading the exception's frame"),
    (4, "the MPU forbids writing the exception's frame"),
    (5, "the MPU forbids saving the FPU's registers"),
    (8, "bus error on fetching an instruction"),
    (9, "precise bus error"),
    (10, "imprecise bus error, from some earlier store"),
    (11, "bus error on reading the exception's frame"),
    (12, "bus error on writing the exception's frame"),
    (13, "bus error on saving the FPU's registers"),
    (16, "undefined instruction"),
    (17, "a jump to an address without the Thumb bit"),
    (18, "a bad return from an exception"),
    (19, "the FPU or coprocessor is off"),
    (20, "stack overflow"),
    (24, "misaligned access"),
    (25, "division by zero"),
    (32 + 1, "bus error on reading the vector table"),
    (32 + 31, "a breakpoint, with no debugger"),
];
/// The bits that say that an address is known, and the register that has it.
const ADDRESSES: [(u32, u64); 2] = [(7, PROTECTED_ADDRESS), (15, BUS_ADDRESS)];
/// After one of these, the stack has no frame to read.
const FRAME_FAULTS: u64 = 1 << 3 | 1 << 4 | 1 << 11 | 1 << 12 | 1 << 20;
const NOT_THUMB: u64 = 1 << 17;

/// How many calls deep in its handler a CPU may be.
const DEEPEST: usize = 32;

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

    fn saved_fault(&self, _: SavedFrame<'_>) -> Option<Fault> {
        None
    }

    fn fault_handler(&self, target: &mut dyn Halted) -> io::Result<Option<u64>> {
        // The stub knows the profile even of an image that has lost its attributes.
        if target.register("xpsr")?.is_none() {
            return Ok(None);
        }
        let table = target.word(VECTOR_TABLE).unwrap_or(0);
        Ok(target.word(table + 3 * 4).map(|handler| handler & !1))
    }

    fn fault(&self, registers: &Registers, target: &mut dyn Halted) -> io::Result<Option<Fault>> {
        let name = match target.register("xpsr")?.map(|xpsr| xpsr & 0x1FF) {
            Some(3) => "hard fault",
            Some(4) => "memory management fault",
            Some(5) => "bus fault",
            Some(6) => "usage fault",
            _ => return Ok(None),
        };
        let [low, high] = [FAULT_STATUS, HARD_FAULT_STATUS].map(|at| target.word(at).unwrap_or(0));
        let status = high << 32 | low;
        Ok(Some(Fault {
            name,
            cause: cause(status, target),
            address: interrupted(registers, status, target)?,
        }))
    }
}

fn cause(status: u64, target: &mut dyn Halted) -> Option<String> {
    let causes = CAUSES.iter().filter(|(bit, _)| status >> bit & 1 != 0);
    let mut parts: Vec<String> = causes.map(|&(_, text)| text.into()).collect();
    let addresses = ADDRESSES.iter().filter(|(bit, _)| status >> bit & 1 != 0);
    let addresses = addresses.filter_map(|&(_, register)| target.word(register));
    parts.extend(addresses.map(|address| format!("the address was {address:#x}")));
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The address that the CPU pushed as it took the exception.
fn interrupted(now: &Registers, status: u64, target: &mut dyn Halted) -> io::Result<Option<u64>> {
    const TO_PROCESS_STACK: u64 = 1 << 2;
    const TO_THREAD: u64 = 1 << 3;
    const MRS_R0_PSP: [u8; 4] = [0xEF, 0xF3, 0x09, 0x80];
    let entry = on_entry(now, target).filter(|_| status & FRAME_FAULTS == 0);
    let Some((main_stack, way_back)) = entry else {
        return Ok(None);
    };
    let frame = match (way_back & TO_PROCESS_STACK, target.register("psp")?) {
        (0, _) => Some(main_stack),
        // QEMU shows this register only from version 8 on.
        (_, None) => target.result_of(&MRS_R0_PSP)?,
        (_, known) => known,
    };
    let [address, xpsr] = [6, 7].map(|index| target.word(frame? + 4 * index));
    // Assembly that has no unwind table may have pushed more. This shows that it is the frame.
    let is_frame = |xpsr: u64| {
        (xpsr >> 20 & 0x1F == 0x10) == (status & NOT_THUMB == 0)
            && (xpsr & 0x1FF == 0) == (way_back & TO_THREAD != 0)
    };
    Ok(address.filter(|address| address & 1 == 0 && xpsr.is_some_and(is_frame)))
}

/// The stack pointer and the link register with which the handler began.
fn on_entry(now: &Registers, target: &mut dyn Halted) -> Option<(u64, u64)> {
    const EXCEPTION_RETURNS: u64 = 0xFFFF_FF00;
    let mut registers: [u64; 16] = std::array::from_fn(|index| now.get(index));
    let mut address = registers[15];
    for _ in 0..DEEPEST {
        let stack = target.unwind(address, &mut registers);
        if registers[14] >= EXCEPTION_RETURNS {
            return Some((stack.unwrap_or(registers[13]), registers[14]));
        }
        (registers[13], address) = (stack?, (registers[14] & !1).wrapping_sub(1));
    }
    None
}
