//! A64 instructions as steps.

use super::patches::{Transfer, relative, transfer};
use crate::arch::{Operand, Operation, Register, SCRATCH, Steps, bits, signed};

pub const FP: Register = 29;
pub const LR: Register = 30;
pub const SP: Register = 31;
pub const V0: Register = 64;

/// `None` where control does not go on, or the instruction is not understood.
pub fn step(word: u32, address: u64, steps: &mut Steps) -> Option<()> {
    match bits(word, 25, 4) {
        8 | 9 => with_immediate(word, address, steps),
        10 | 11 => control(word, address, steps)?,
        4 | 6 | 12 | 14 => memory(word, address, steps)?,
        5 | 13 => with_registers(word, steps),
        7 | 15 => with_floats(word, steps),
        _ => return None,
    }
    Some(())
}

/// Rd, Rn and Rm. Number 31 is the stack pointer in some places, and zero in others.
fn registers(word: u32) -> [Register; 3] {
    [0, 5, 16].map(|low| bits(word, low, 5) as Register)
}

fn or_zero(register: Register) -> Operand {
    match register {
        31 => Operand::Number(0),
        _ => Operand::Register(register),
    }
}

fn or_nowhere(register: Register) -> Register {
    if register == 31 { SCRATCH } else { register }
}

fn is_wide(word: u32) -> bool {
    word >> 31 == 1
}

/// An operation on as many bits as the instruction has.
fn compute(
    word: u32,
    steps: &mut Steps,
    to: Register,
    operation: Operation,
    [left, right]: [Operand; 2],
) {
    if is_wide(word) || operation == Operation::Other {
        return steps.compute(to, operation, left, right);
    }
    steps.compute(SCRATCH, operation, left, right);
    steps.keep(to, SCRATCH, 4);
}

fn with_immediate(word: u32, address: u64, steps: &mut Steps) {
    let [rd, rn, rm] = registers(word);
    let (to, variant) = (or_nowhere(rd), bits(word, 29, 2));
    let all_ones = u64::MAX >> if is_wide(word) { 0 } else { 32 };
    match bits(word, 23, 3) {
        0 | 1 => steps.copy(to, relative(address, word).unwrap_or(0) as i64),
        2 => {
            let amount = i64::from(bits(word, 10, 12) << (12 * bits(word, 22, 1)));
            let amount = if variant >> 1 == 1 { -amount } else { amount };
            let to = if variant & 1 == 1 { to } else { rd };
            compute(word, steps, to, Operation::Add, [rn.into(), amount.into()]);
        }
        4 => {
            let operation = [
                Operation::And,
                Operation::Or,
                Operation::Other,
                Operation::And,
            ];
            let mask = (bit_mask(word) & all_ones) as i64;
            let to = if variant == 3 { to } else { rd };
            compute(
                word,
                steps,
                to,
                operation[variant as usize],
                [or_zero(rn), mask.into()],
            );
        }
        5 => {
            let shift = 16 * bits(word, 21, 2);
            let value = u64::from(bits(word, 5, 16)) << shift;
            match variant {
                0 => steps.copy(to, (!value & all_ones) as i64),
                2 => steps.copy(to, value as i64),
                _ => {
                    steps.compute(to, Operation::And, to, !(0xFFFF_i64 << shift));
                    steps.compute(to, Operation::Or, to, value as i64);
                }
            }
        }
        // bfm
        6 if variant == 1 => steps.compute(to, Operation::Other, or_zero(rn), 0_i64),
        6 => bit_field(word, steps),
        7 => steps.compute(to, Operation::Other, or_zero(rn), or_zero(rm)),
        _ => steps.compute(rd, Operation::Other, rn, 0_i64),
    }
}

/// A logical instruction's immediate: a rotated run of ones, repeated.
fn bit_mask(word: u32) -> u64 {
    let (rotation, ones) = (bits(word, 16, 6), bits(word, 10, 6));
    let size = 1 << (bits(word, 22, 1) << 6 | !ones & 63).max(1).ilog2();
    let run = u64::MAX >> (63 - (ones & (size - 1)));
    let repeated = (0..64)
        .step_by(size as usize)
        .fold(0, |all, at| all | run << at);
    repeated.rotate_right(rotation)
}

/// `sbfm` and `ubfm`, which shift, extend and extract.
fn bit_field(word: u32, steps: &mut Steps) {
    let [rd, rn, _] = registers(word);
    let (to, from) = (or_nowhere(rd), or_zero(rn));
    let (lowest, highest) = (bits(word, 16, 6), bits(word, 10, 6));
    if lowest == highest + 1 {
        let width = if is_wide(word) { 64 } else { 32 };
        let amount = width - i64::from(lowest);
        compute(word, steps, to, Operation::ShiftLeft, [from, amount.into()]);
    } else if lowest <= highest && highest % 8 == 7 {
        match highest {
            63 => steps.copy(SCRATCH, from),
            _ => steps.keep(SCRATCH, from, highest as u8 / 8 + 1),
        }
        steps.compute(to, Operation::ShiftRight, SCRATCH, i64::from(lowest));
    } else {
        steps.compute(to, Operation::Other, from, 0_i64);
    }
}

fn with_registers(word: u32, steps: &mut Steps) {
    let [rd, rn, rm] = registers(word);
    let (to, left, mut right) = (or_nowhere(rd), or_zero(rn), or_zero(rm));
    let (variant, is_extended) = (bits(word, 29, 2), bits(word, 21, 1) == 1);
    let sum = [Operation::Add, Operation::Subtract][variant as usize >> 1];
    let operation = match bits(word, 24, 5) {
        0x0A if !is_extended && variant != 2 => {
            [Operation::And, Operation::Or][usize::from(variant == 1)]
        }
        0x0B if is_extended => {
            // Only `uxtx` without a shift leaves the register as it is.
            if bits(word, 10, 6) != 0o30 {
                steps.compute(SCRATCH, Operation::Other, right, 0_i64);
                right = SCRATCH.into();
            }
            let to = if variant & 1 == 1 { to } else { rd };
            return compute(word, steps, to, sum, [rn.into(), right]);
        }
        0x0B => sum,
        // ccmp and ccmn
        0x1A if bits(word, 21, 3) == 2 => {
            return steps.compute(SCRATCH, Operation::Other, left, 0_i64);
        }
        // One source, as in `clz` and `rev`.
        0x1A if bits(word, 21, 3) == 6 && variant >> 1 == 1 => {
            return steps.compute(to, Operation::Other, left, 0_i64);
        }
        // The addend of `madd` and its like.
        0x1B if bits(word, 10, 5) != 31 => {
            steps.read(bits(word, 10, 5) as Register);
            Operation::Other
        }
        _ => Operation::Other,
    };
    let amount = i64::from(bits(word, 10, 6));
    if operation != Operation::Other && amount != 0 {
        let shift = [Operation::ShiftLeft, Operation::Other][usize::from(bits(word, 22, 2) != 0)];
        steps.compute(SCRATCH, shift, right, amount);
        right = SCRATCH.into();
    }
    match (operation, left) {
        (Operation::Or, Operand::Number(0)) => {
            compute(word, steps, to, Operation::Add, [right, left])
        }
        _ => compute(word, steps, to, operation, [left, right]),
    }
}

fn with_floats(word: u32, steps: &mut Steps) {
    let [rd, rn, rm] = registers(word);
    let bytes = [4, 8, 16, 2][bits(word, 22, 2) as usize];
    let is_scalar = word & 0x5F00_0000 == 0x1E00_0000;
    match bits(word, 16, 3) {
        // Between integers and floats. With the fixed-point forms, bit 21 is clear.
        kind if is_scalar && (bits(word, 21, 1) == 0 || bits(word, 10, 6) == 0) => match kind {
            6 if bytes <= 8 && bits(word, 19, 2) == 0 => steps.keep(or_nowhere(rd), V0 + rn, bytes),
            7 if bytes <= 8 => steps.keep(V0 + rd, or_zero(rn), bytes),
            2 | 3 | 7 => steps.compute(V0 + rd, Operation::Other, or_zero(rn), 0_i64),
            _ => steps.compute(or_nowhere(rd), Operation::Other, V0 + rn, 0_i64),
        },
        // fmov, and the other operations on one float
        _ if is_scalar && bits(word, 10, 11) == 0x10 => steps.keep(V0 + rd, V0 + rn, bytes),
        _ if is_scalar && bits(word, 10, 5) == 0x10 => {
            steps.compute(V0 + rd, Operation::Other, V0 + rn, 0_i64)
        }
        // fcmp and fccmp
        _ if is_scalar && (bits(word, 10, 4) == 8 || bits(word, 10, 2) == 1) => steps.read(V0 + rn),
        // Those on two floats, and on three.
        _ if is_scalar && bits(word, 11, 1) == 1 || word & 0x5F00_0000 == 0x1F00_0000 => {
            steps.compute(V0 + rd, Operation::Other, V0 + rn, V0 + rm)
        }
        // mov between vectors
        _ if word & 0xBFE0_FC00 == 0x0EA0_1C00 && rn == rm => {
            steps.keep(V0 + rd, V0 + rn, 8 << bits(word, 30, 1))
        }
        // smov and umov
        _ if word & 0xBFE0_EC00 == 0x0E00_2C00 => {
            steps.compute(or_nowhere(rd), Operation::Other, V0 + rn, 0_i64)
        }
        _ => steps.forget(V0 + rd),
    }
}

fn control(word: u32, address: u64, steps: &mut Steps) -> Option<()> {
    let [rt, ..] = registers(word);
    match transfer(address, word) {
        // cbz, tbz and their opposites
        Some(Transfer::Conditional(_)) if bits(word, 25, 6) >> 1 == 0x0D => steps.read(rt),
        Some(Transfer::Conditional(_)) => {}
        Some(Transfer::Call(_)) => return steps.call(),
        Some(Transfer::Indirect { by, links, .. }) => return steps.leave(links, by, 0_i64),
        // mrs; then msr, hints and barriers
        None if word >> 21 == 0x6A9 => steps.forget(or_nowhere(rt)),
        None if word >> 21 == 0x6A8 => steps.compute(SCRATCH, Operation::Other, or_zero(rt), 0_i64),
        _ => return None,
    }
    Some(())
}

fn memory(word: u32, address: u64, steps: &mut Steps) -> Option<()> {
    let [rt, rn, rm] = registers(word);
    let (size, is_float, kind) = (word >> 30, bits(word, 26, 1) == 1, bits(word, 22, 2));
    let (is_pair, is_literal) = (bits(word, 27, 3) == 5, bits(word, 27, 3) == 3);
    let (is_load, scale) = match (bits(word, 27, 3), is_float) {
        // A prefetch.
        (3 | 7, false) if size == 3 && (is_literal || kind == 2) => return Some(()),
        (3, _) if bits(word, 24, 1) == 0 => (true, 2 + if is_float { size } else { size & 1 }),
        (5, true) => (kind & 1 == 1, 2 + size),
        (5, false) => (kind & 1 == 1, 2 + (size >> 1)),
        (7, true) => (kind & 1 == 1, size | (kind & 2) << 1),
        (7, false) => (kind != 0, size),
        _ => return None,
    };
    // Whether the base moves, and if so whether it does that first.
    let indexing = |mode| (mode & 1 == 1).then_some(mode == 3);
    let (mut base, offset, moves_first) = if is_literal {
        (Operand::Number(relative(address, word)? as i64), 0, None)
    } else if is_pair {
        (
            rn.into(),
            signed(word >> 15, 7) << scale,
            indexing(bits(word, 23, 2)),
        )
    } else if bits(word, 24, 1) == 1 {
        (rn.into(), i64::from(bits(word, 10, 12)) << scale, None)
    } else if bits(word, 21, 1) == 0 {
        (
            rn.into(),
            signed(word >> 12, 9),
            indexing(bits(word, 10, 2)),
        )
    } else if bits(word, 10, 2) == 2 {
        let shift = [Operation::Other, Operation::ShiftLeft][usize::from(bits(word, 13, 2) == 3)];
        steps.compute(
            SCRATCH,
            shift,
            or_zero(rm),
            i64::from(scale * bits(word, 12, 1)),
        );
        steps.compute(SCRATCH, Operation::Add, rn, SCRATCH);
        (SCRATCH.into(), 0, None)
    } else {
        return None;
    };
    if moves_first == Some(true) {
        steps.add(rn, rn, offset);
    }
    if is_pair && is_load && !is_float && rt == rn {
        steps.copy(SCRATCH, rn);
        base = SCRATCH.into();
    }
    let (bytes, first) = (1_u8 << scale, moves_first.map_or(offset, |_| 0));
    let both = [rt, bits(word, 10, 5) as Register];
    for (index, &register) in (0..).zip(&both[..1 + usize::from(is_pair)]) {
        let offset = first + index * i64::from(bytes);
        match (is_float, is_load) {
            (true, _) => steps.transfer(is_load, V0 + register, bytes, base, offset),
            (false, true) => steps.load(or_nowhere(register), bytes, base, offset),
            (false, false) => steps.store(or_zero(register), bytes, base, offset),
        }
    }
    if moves_first == Some(false) {
        steps.add(rn, rn, offset);
    }
    Some(())
}
