//! PowerPC's instructions as steps.
//!
//! A floating-point register holds a `float` as a `double`. Here its four low bytes stand for that
//! `float`, as `stfs` would store it.

use super::patches::{Destination, transfer};
use crate::arch::{Operand, Operation, Register, SCRATCH, Steps, bits, signed};

pub const SP: Register = 1;
const F0: Register = 32;
pub const F1: Register = F0 + 1;
pub const LR: Register = 65;
pub const CTR: Register = 66;
/// Stands for every other special register. Nothing writes it, so nothing is known of it.
const OTHER_SPECIAL: Register = 67;

/// `None` where control does not go on, or the instruction is not understood.
pub fn step(word: u32, address: u64, steps: &mut Steps) -> Option<()> {
    if let Some(transfer) = transfer(address, word) {
        return match transfer.to {
            _ if transfer.is_conditional && !transfer.links => Some(()),
            Destination::Address(next) if transfer.links && next == address + 4 => {
                steps.copy(LR, next as i64);
                Some(())
            }
            Destination::Address(_) if transfer.links => steps.call(),
            Destination::Link if transfer.links => steps.leave(true, LR, 0_i64),
            Destination::Count => steps.leave(transfer.links, CTR, 0_i64),
            _ => None,
        };
    }
    let [rt, ra, _] = registers(word);
    let (small, low) = (signed(word, 16), i64::from(word & 0xFFFF));
    match word >> 26 {
        // twi, cmpli and cmpi
        3 | 10 | 11 => steps.read(ra),
        7 | 8 => steps.compute(rt, Operation::Other, ra, 0_i64),
        12 | 13 => steps.add(rt, ra, small),
        14 | 15 => {
            let amount = small << (16 * (word >> 26 & 1));
            match ra {
                0 => steps.copy(rt, amount),
                _ => steps.add(rt, ra, amount),
            }
        }
        // On the condition register, and isync.
        19 => {}
        20 | 23 | 26 | 27 => steps.compute(ra, Operation::Other, rt, 0_i64),
        21 => rotate(word, steps),
        // nop
        24 if rt == ra && low == 0 => {}
        24 => steps.compute(ra, Operation::Or, rt, low),
        25 => steps.compute(ra, Operation::Or, rt, low << 16),
        28 => steps.compute(ra, Operation::And, rt, low),
        29 => steps.compute(ra, Operation::And, rt, low << 16),
        31 => extended(word, steps)?,
        // lmw and stmw
        code @ (46 | 47) => {
            for (index, register) in (0..).zip(rt..32) {
                steps.transfer(code == 46, register, 4, base(ra), small + 4 * index);
            }
        }
        code @ 32..=55 => memory(code, rt, (base(ra), small), ra, steps),
        59 | 63 => float(word, steps),
        _ => return None,
    }
    Some(())
}

/// RT or RS, RA and RB.
fn registers(word: u32) -> [Register; 3] {
    [21, 16, 11].map(|low| bits(word, low, 5) as Register)
}

fn base(register: Register) -> Operand {
    match register {
        0 => Operand::Number(0),
        _ => Operand::Register(register),
    }
}

/// A load or store with the primary `code` of its form with an offset. An odd one updates `ra`.
fn memory(
    code: u32,
    rt: Register,
    (base, offset): (Operand, i64),
    ra: Register,
    steps: &mut Steps,
) {
    let (is_load, bytes, register) = match code & !1 {
        32 | 36 => (code < 36, 4, rt),
        34 | 38 => (code < 36, 1, rt),
        40 | 42 | 44 => (code < 44, 2, rt),
        48 | 52 => (code < 52, 4, F0 + rt),
        _ => (code < 52, 8, F0 + rt),
    };
    steps.transfer(is_load, register, bytes, base, offset);
    if code & 1 == 1 {
        steps.add(ra, base, offset);
    }
}

/// `rlwinm`, which shifts, masks and extracts. Its bits count from the highest.
fn rotate(word: u32, steps: &mut Steps) {
    let [rs, ra, _] = registers(word);
    let (amount, first, last) = (bits(word, 11, 5), bits(word, 6, 5), bits(word, 1, 5));
    let mask = i64::from(u32::MAX >> first & u32::MAX << (31 - last));
    if amount == 0 && first <= last {
        steps.compute(ra, Operation::And, rs, mask);
    } else if first == 0 && last == 31 - amount {
        steps.compute(ra, Operation::ShiftLeft, rs, i64::from(amount));
    } else if last == 31 && first + amount >= 32 {
        steps.compute(SCRATCH, Operation::ShiftRight, rs, i64::from(32 - amount));
        steps.compute(ra, Operation::And, SCRATCH, mask);
    } else {
        steps.compute(ra, Operation::Other, rs, 0_i64);
    }
}

fn extended(word: u32, steps: &mut Steps) -> Option<()> {
    let [rt, ra, rb] = registers(word);
    let special = match (ra, rb) {
        (8, 0) => Some(LR),
        (9, 0) => Some(CTR),
        _ => None,
    };
    match bits(word, 1, 10) {
        444 if rt == rb => steps.copy(ra, rt),
        444 => steps.compute(ra, Operation::Or, rt, rb),
        28 => steps.compute(ra, Operation::And, rt, rb),
        266 => steps.compute(rt, Operation::Add, ra, rb),
        40 => steps.compute(rt, Operation::Subtract, rb, ra),
        954 => steps.keep(ra, rt, 1),
        922 => steps.keep(ra, rt, 2),
        824 => steps.compute(ra, Operation::ShiftRight, rt, i64::from(rb)),
        26 => steps.compute(ra, Operation::Other, rt, 0_i64),
        24 | 60 | 124 | 284 | 316 | 412 | 476 | 536 | 792 => {
            steps.compute(ra, Operation::Other, rt, rb)
        }
        // cmp, tw and cmpl
        0 | 4 | 32 => steps.compute(SCRATCH, Operation::Other, ra, rb),
        // mfspr and mtspr
        339 => steps.copy(rt, special.unwrap_or(OTHER_SPECIAL)),
        467 => steps.copy(special.unwrap_or(SCRATCH), rt),
        // mfcr, mfmsr and mftb; wrtee, mtcrf and mtmsr
        19 | 83 | 371 => steps.forget(rt),
        131 | 144 | 146 => steps.read(rt),
        // Barriers, wrteei and the cache.
        54 | 86 | 163 | 246 | 278 | 598 | 854 | 982 => {}
        // isel
        code if code & 31 == 15 => steps.compute(rt, Operation::Other, base(ra), rb),
        // The indexed loads and stores come in the order of the others.
        code if code & 31 == 23 && matches!(code >> 5, 0..=13 | 16..=23) => {
            steps.compute(SCRATCH, Operation::Add, base(ra), rb);
            memory(32 + (code >> 5), rt, (SCRATCH.into(), 0), ra, steps);
        }
        // Arithmetic, whose highest bit asks for overflow.
        code => match code & 0x1FF {
            104 | 200 | 202 | 232 | 234 => steps.compute(rt, Operation::Other, ra, 0_i64),
            8 | 10 | 11 | 40 | 75 | 136 | 138 | 235 | 266 | 459 | 491 => {
                steps.compute(rt, Operation::Other, ra, rb)
            }
            _ => return None,
        },
    }
    Some(())
}

fn float(word: u32, steps: &mut Steps) {
    let [to, a, b] = registers(word).map(|register| F0 + register);
    let c = F0 + bits(word, 6, 5) as Register;
    match (bits(word, 1, 5), bits(word, 1, 10)) {
        // fdiv, fsub and fadd; then those that multiply or select; then the roots and estimates
        (18 | 20 | 21, _) => steps.compute(to, Operation::Other, a, b),
        (23 | 25 | 28.., _) => steps.compute(to, Operation::Other, a, c),
        (22 | 24 | 26, _) | (_, 12 | 14 | 15 | 40 | 136 | 264) => {
            steps.compute(to, Operation::Other, b, 0_i64)
        }
        (_, 72) => steps.copy(to, b),
        (_, 0 | 32) => steps.compute(SCRATCH, Operation::Other, a, b),
        _ => steps.forget(to),
    }
}
