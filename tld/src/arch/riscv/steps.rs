//! RISC-V's instructions as steps.

use crate::arch::{Conditions, Operand, Operation, Register, SCRATCH, Steps, bits, signed};

const RA: Register = 1;
pub const SP: Register = 2;
const T0: Register = 5;
const F0: Register = 32;
pub const FA0: Register = F0 + 10;

pub fn step(code: &[u8], address: u64, is_64: bool, steps: &mut Steps) -> Option<u64> {
    let half = u16::from_le_bytes(*code.first_chunk()?);
    match half & 3 {
        3 => full(u32::from_le_bytes(*code.first_chunk()?), address, steps).map(|()| 4),
        _ => compressed(half.into(), is_64, steps).map(|()| 2),
    }
}

fn source(register: Register) -> Operand {
    match register {
        0 => Operand::Number(0),
        _ => Operand::Register(register),
    }
}

fn destination(register: Register) -> Register {
    if register == 0 { SCRATCH } else { register }
}

fn full(word: u32, address: u64, steps: &mut Steps) -> Option<()> {
    let [rd, rs1, rs2] = [7, 15, 20].map(|low| bits(word, low, 5) as Register);
    let (to, left, right) = (destination(rd), source(rs1), source(rs2));
    let (kind, variant) = (bits(word, 12, 3), word >> 25);
    let immediate = signed(word >> 20, 12);
    let store_offset = signed(variant << 5 | u32::from(rd), 12);
    let bytes = 1 << (kind & 3);
    match (word & 0x7F, kind) {
        (0x03, _) => steps.load(to, bytes, left, immediate),
        (0x07, 1..=3) => steps.load(F0 + rd, bytes, left, immediate),
        (0x23, _) => steps.store(right, bytes, left, store_offset),
        (0x27, 1..=3) => steps.store(F0 + rs2, bytes, left, store_offset),
        (0x13, 0) => steps.add(to, left, immediate),
        (0x13, 7) => steps.compute(to, Operation::And, left, immediate),
        (0x13, 1) if word >> 26 == 0 => {
            steps.compute(to, Operation::ShiftLeft, left, immediate & 63)
        }
        (0x13, 5) if word >> 26 & !0x10 == 0 => {
            steps.compute(to, Operation::ShiftRight, left, immediate & 63)
        }
        // addiw and slliw; srliw and sraiw
        (0x1B, 0 | 1) if kind == 0 || variant == 0 => {
            let operation = [Operation::Add, Operation::ShiftLeft][kind as usize];
            steps.compute(SCRATCH, operation, left, immediate);
            steps.keep(to, SCRATCH, 4);
        }
        (0x1B, 5) if variant & !0x20 == 0 => {
            steps.keep(SCRATCH, left, 4);
            steps.compute(to, Operation::ShiftRight, SCRATCH, immediate & 31);
        }
        (0x13 | 0x1B, _) => steps.compute(to, Operation::Other, left, 0_i64),
        (0x33 | 0x3B, _) => {
            let operation = match (word & 0x7F, kind, variant) {
                (0x33, 0, 0) => Operation::Add,
                (0x33, 0, 0x20) => Operation::Subtract,
                (0x33, 6, 0) => Operation::Or,
                (0x33, 7, 0) => Operation::And,
                _ => Operation::Other,
            };
            steps.compute(to, operation, left, right);
        }
        (0x37, _) => steps.copy(to, signed(word & !0xFFF, 32)),
        (0x17, _) => steps.add(to, address as i64, signed(word & !0xFFF, 32)),
        (0x53, _) => float(variant, kind, [rd, rs1, rs2], steps),
        (0x43 | 0x47 | 0x4B | 0x4F, _) => {
            steps.compute(F0 + rd, Operation::Other, F0 + rs1, F0 + rs2)
        }
        (0x63, _) => steps.compute(SCRATCH, Operation::Other, left, right),
        // The routines of `-msave-restore` make a frame, of this size at most.
        (0x67 | 0x6F, _) if rd == T0 && steps.1 == Conditions::Hold => {
            steps.add(SP, SP, -112);
            return None;
        }
        (0x67, _) => return steps.leave(rd == RA, left, immediate),
        (0x6F, _) if rd == RA => return steps.call(),
        _ => return None,
    }
    Some(())
}

fn float(variant: u32, kind: u32, [rd, rs1, rs2]: [Register; 3], steps: &mut Steps) {
    let bytes = [4, 8, 2, 16][variant as usize & 3];
    match (variant >> 2, kind) {
        // fmv between floats, to an integer and from one
        (0x04, 0) if rs1 == rs2 => steps.keep(F0 + rd, F0 + rs1, bytes),
        (0x1C, 0) if rs2 == 0 => steps.keep(destination(rd), F0 + rs1, bytes),
        (0x1E, 0) if rs2 == 0 => steps.keep(F0 + rd, source(rs1), bytes),
        (0x14 | 0x18 | 0x1C, _) => {
            steps.compute(destination(rd), Operation::Other, F0 + rs1, 0_i64)
        }
        (0x00..=0x05, _) => steps.compute(F0 + rd, Operation::Other, F0 + rs1, F0 + rs2),
        _ => steps.forget(F0 + rd),
    }
}

fn compressed(half: u32, is_64: bool, steps: &mut Steps) -> Option<()> {
    // An immediate's bits are scattered: each part is where it lies, its width and where it goes.
    let gather = |parts: &[(u32, u32, u32)]| -> u32 {
        let part = |&(low, width, to): &_| bits(half, low, width) << to;
        parts.iter().map(part).sum()
    };
    let [rd, rs2] = [7, 2].map(|low| bits(half, low, 5) as Register);
    let [high, low] = [7, 2].map(|low| 8 + bits(half, low, 3) as Register);
    let small = signed(gather(&[(2, 5, 0), (12, 1, 5)]), 6);
    let (to, kind) = (destination(rd), half >> 13);
    // The width of a load or store, and the first register of its kind.
    let (bytes, file) = match kind & 3 {
        1 => (8, F0),
        2 => (4, 0),
        _ if is_64 => (8, 0),
        _ => (4, F0),
    };
    match (half & 3, kind) {
        (0, 0) if half != 0 => {
            let amount = gather(&[(6, 1, 2), (5, 1, 3), (11, 2, 4), (7, 4, 6)]);
            steps.add(low, SP, amount.into());
        }
        (0, 1..=3 | 5..=7) => {
            let offset = match bytes {
                4 => gather(&[(6, 1, 2), (10, 3, 3), (5, 1, 6)]),
                _ => gather(&[(10, 3, 3), (5, 2, 6)]),
            };
            steps.transfer(kind < 4, file + low, bytes, high, offset.into());
        }
        (1, 0) => steps.add(to, source(rd), small),
        (1, 1) if is_64 => {
            steps.add(SCRATCH, rd, small);
            steps.keep(to, SCRATCH, 4);
        }
        (1, 1) => return steps.call(),
        (1, 2) => steps.copy(to, small),
        (1, 3) if rd == SP => {
            let amount = gather(&[(6, 1, 4), (2, 1, 5), (5, 1, 6), (3, 2, 7), (12, 1, 9)]);
            steps.add(SP, SP, signed(amount, 10));
        }
        (1, 3) => steps.copy(to, small << 12),
        (1, 4) => match bits(half, 10, 2) {
            0 | 1 => steps.compute(high, Operation::ShiftRight, high, small & 63),
            2 => steps.compute(high, Operation::And, high, small),
            // Zcb has instructions of one operand here.
            _ if half & 0x1060 == 0x1060 => steps.compute(high, Operation::Other, high, 0_i64),
            _ => steps.compute(high, Operation::Other, high, low),
        },
        (1, 6 | 7) => steps.read(high),
        (2, 0) => steps.compute(to, Operation::ShiftLeft, rd, small & 63),
        (2, 1..=3) => {
            let offset = match bytes {
                4 => gather(&[(4, 3, 2), (12, 1, 5), (2, 2, 6)]),
                _ => gather(&[(5, 2, 3), (12, 1, 5), (2, 3, 6)]),
            };
            steps.load(file + rd, bytes, SP, offset.into());
        }
        (2, 4) => match (bits(half, 12, 1), rs2) {
            (links, 0) => return steps.leave(links == 1, source(rd), 0_i64),
            (0, _) => steps.copy(to, rs2),
            _ => steps.compute(to, Operation::Add, rd, rs2),
        },
        // Zcmp pushes with the code of `c.fsdsp`, which therefore ends the run.
        (2, 5) if bits(half, 11, 2) == 3 => return None,
        (2, 5..=7) => {
            let offset = match bytes {
                4 => gather(&[(9, 4, 2), (7, 2, 6)]),
                _ => gather(&[(10, 3, 3), (7, 3, 6)]),
            };
            steps.store(source(file + rs2), bytes, SP, offset.into());
        }
        _ => return None,
    }
    Some(())
}
