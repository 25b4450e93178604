//! ARM's 32-bit instructions as steps, and what Thumb shares with them.

use crate::arch::{Conditions, Operand, Operation, Register, SCRATCH, Steps, TARGET, bits};

pub(super) const SP: Register = 13;
pub(super) const PC: Register = 15;
pub const S0: Register = 64;

pub(super) fn register(word: u32, low: u32) -> Register {
    bits(word, low, 4) as Register
}

pub(super) fn is_set(word: u32, bit: u32) -> bool {
    bits(word, bit, 1) == 1
}

pub fn step(code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
    const ALWAYS: u32 = 14;
    let word = u32::from_le_bytes(*code.first_chunk()?);
    let [rn, rd, rm] = [16, 12, 0].map(|low| register(word, low));
    let base = match rn {
        PC => Operand::Number(address as i64 + 8),
        _ => rn.into(),
    };
    let is_load = is_set(word, 20);
    let indexing = |amount: Operand| Indexing {
        base,
        amount,
        is_up: is_set(word, 23),
        is_before: is_set(word, 24),
        writes_back: is_set(word, 21) || !is_set(word, 24),
    };
    let condition = match word >> 28 {
        ..ALWAYS if steps.1 == Conditions::Hold => ALWAYS,
        condition => condition,
    };
    match (condition, bits(word, 24, 4)) {
        (..ALWAYS, 0xA) => {}
        (ALWAYS, 0xB) | (15, 0xA | 0xB) => return steps.call(),
        (ALWAYS, 0x1) if word & 0x0FFF_FFD0 == 0x012F_FF10 => {
            return steps.leave(is_set(word, 5), rm, 0_i64);
        }
        // ldr pc, =address
        (ALWAYS, 0x5) if word & 0x00FF_F000 == 0x009F_F000 => {
            steps.load(TARGET, 4, base, bits(word, 0, 12).into());
            return None;
        }
        (..ALWAYS | 15, _) => return None,
        (_, 0x8 | 0x9) if !is_set(word, 22) => multiple(word, steps)?,
        (_, 0xC..=0xE) => float(word, steps)?,
        _ if rd == PC => return None,
        (_, 0x0) if word & 0xF0 == 0x90 => {
            steps.compute(rn, Operation::Other, rm, register(word, 8));
            if is_set(word, 23) {
                steps.forget(rd);
            }
        }
        (_, 0x0 | 0x1) if word & 0x90 == 0x90 => {
            let amount = match is_set(word, 22) {
                true => i64::from(bits(word, 8, 4) << 4 | bits(word, 0, 4)).into(),
                false => rm.into(),
            };
            let (is_load, registers, bytes) = match (is_load, bits(word, 5, 2)) {
                (_, 0) => return None,
                (_, 1) | (true, 3) => (is_load, &[rd][..], 2),
                (true, _) => (true, &[rd][..], 1),
                (false, kind) => (kind == 2, &[rd, rd + 1][..], 4),
            };
            indexing(amount).transfer(is_load, registers, bytes, steps);
        }
        (_, 0x0..=0x3) => data(word, base, steps)?,
        (_, 0x4..=0x7) if !is_set(word, 25) || !is_set(word, 4) => {
            let amount = match is_set(word, 25) {
                true => shifted(rm, bits(word, 5, 2), bits(word, 7, 5), steps),
                false => i64::from(bits(word, 0, 12)).into(),
            };
            let bytes = if is_set(word, 22) { 1 } else { 4 };
            indexing(amount).transfer(is_load, &[rd], bytes, steps);
        }
        // sxtb, sxth, uxtb and uxth
        (_, 0x6) if word & 0x00AF_0FF0 == 0x00AF_0070 => {
            steps.keep(rd, rm, 1 + u8::from(is_set(word, 20)))
        }
        _ => return None,
    }
    Some(4)
}

fn data(word: u32, left: Operand, steps: &mut Steps) -> Option<()> {
    let (to, kind) = (register(word, 12), bits(word, 21, 4));
    let right = match (is_set(word, 25), is_set(word, 4)) {
        (true, _) => i64::from(bits(word, 0, 8).rotate_right(2 * bits(word, 8, 4)) as i32).into(),
        (false, false) => shifted(register(word, 0), bits(word, 5, 2), bits(word, 7, 5), steps),
        (false, true) => shifted(register(word, 0), 3, 1, steps),
    };
    match (kind, right) {
        (8..=11, _) if is_set(word, 20) => steps.compute(SCRATCH, Operation::Other, left, right),
        // movw and movt
        (8, Operand::Number(_)) => {
            steps.copy(to, i64::from(bits(word, 16, 4) << 12 | bits(word, 0, 12)))
        }
        (10, Operand::Number(_)) => {
            steps.set_high_half(to, bits(word, 16, 4) << 12 | bits(word, 0, 12))
        }
        (8..=11, _) => return None,
        (0, _) => steps.compute(to, Operation::And, left, right),
        (2, _) => steps.compute(to, Operation::Subtract, left, right),
        (4, _) => steps.compute(to, Operation::Add, left, right),
        (13, _) => steps.copy(to, right),
        (14, Operand::Number(mask)) => steps.compute(to, Operation::And, left, !mask),
        (15, _) => steps.compute(to, Operation::Other, 0_i64, right),
        _ => steps.compute(to, Operation::Other, left, right),
    }
    Some(())
}

/// A register after a shift by a constant.
pub(super) fn shifted(register: Register, kind: u32, amount: u32, steps: &mut Steps) -> Operand {
    let operation = match (kind, amount) {
        (0, 0) => return register.into(),
        (0, _) => Operation::ShiftLeft,
        (1 | 2, 1..) => Operation::ShiftRight,
        _ => Operation::Other,
    };
    steps.compute(SCRATCH, operation, register, i64::from(amount));
    SCRATCH.into()
}

/// How a load or store finds its address.
pub(super) struct Indexing {
    pub base: Operand,
    pub amount: Operand,
    pub is_up: bool,
    /// The amount is added before the transfer.
    pub is_before: bool,
    pub writes_back: bool,
}

impl Indexing {
    pub fn transfer(&self, is_load: bool, registers: &[Register], bytes: u8, steps: &mut Steps) {
        let operation = match self.is_up {
            true => Operation::Add,
            false => Operation::Subtract,
        };
        // A load may replace its base, so the address is set aside.
        match self.is_before {
            true => steps.compute(SCRATCH, operation, self.base, self.amount),
            false if self.amount == SCRATCH.into() => steps.forget(SCRATCH),
            false => steps.copy(SCRATCH, self.base),
        }
        for (&register, offset) in registers.iter().zip((0..).step_by(4)) {
            steps.transfer(is_load, register, bytes, SCRATCH, offset);
        }
        match self.base {
            Operand::Register(base) if self.writes_back && self.is_before => {
                steps.copy(base, SCRATCH)
            }
            Operand::Register(base) if self.writes_back => {
                steps.compute(base, operation, base, self.amount)
            }
            _ => {}
        }
    }
}

/// `ldm` or `stm`, which Thumb-2 encodes in the same way.
pub(super) fn multiple(word: u32, steps: &mut Steps) -> Option<()> {
    let list: Vec<Register> = (0..16).filter(|&at| is_set(word, at.into())).collect();
    block(word, &list, steps);
    (!is_set(word, PC.into())).then_some(())
}

/// Transfers registers from or to consecutive words.
fn block(word: u32, list: &[Register], steps: &mut Steps) {
    let (base, length) = (register(word, 16), 4 * list.len() as i64);
    let (start, change) = match (is_set(word, 23), is_set(word, 24)) {
        (true, is_before) => (4 * i64::from(is_before), length),
        (false, is_before) => (4 * i64::from(!is_before) - length, -length),
    };
    steps.add(SCRATCH, base, start);
    if is_set(word, 21) {
        steps.add(base, base, change);
    }
    for (&register, offset) in list.iter().zip((0..).step_by(4)) {
        steps.transfer(is_set(word, 20), register, 4, SCRATCH, offset);
    }
}

/// A floating-point instruction, which Thumb-2 encodes in the same way.
pub(super) fn float(word: u32, steps: &mut Steps) -> Option<()> {
    if bits(word, 9, 3) != 5 {
        return None;
    }
    let (is_double, is_load) = (is_set(word, 8), is_set(word, 20));
    let single = |low, odd| S0 + (bits(word, low, 4) << 1 | bits(word, odd, 1)) as Register;
    let double = |low, high| S0 + (bits(word, low, 4) << 1 | bits(word, high, 1) << 5) as Register;
    let [d, n, m] = [(12, 22), (16, 7), (0, 5)].map(|(low, extra)| match is_double {
        true => double(low, extra),
        false => single(low, extra),
    });
    let halves = 0..=Register::from(is_double);
    let (rn, rt) = (register(word, 16), register(word, 12));
    let mut exchange = |core, float| match is_load {
        true => steps.copy(core, float),
        false => steps.copy(float, core),
    };
    match bits(word, 24, 4) {
        // vmov with two core registers
        0xC if bits(word, 21, 3) == 2 => {
            exchange(rt, m);
            exchange(rn, m + 1);
        }
        // vldr and vstr
        0xD if !is_set(word, 21) => {
            let offset = 4 * i64::from(bits(word, 0, 8)) * if is_set(word, 23) { 1 } else { -1 };
            for half in halves {
                steps.transfer(is_load, d + half, 4, rn, offset + 4 * i64::from(half));
            }
        }
        0xC | 0xD if is_set(word, 23) != is_set(word, 24) => {
            let count = bits(word, 0, 8) as Register;
            block(word, &Vec::from_iter(d..d + count), steps);
        }
        // vmov with one core register, and between floats
        0xE if word & 0x00E0_017F == 0x10 => exchange(rt, n),
        0xE if word & 0x00BF_00D0 == 0x00B0_0040 => {
            halves.for_each(|half| steps.copy(d + half, m + half))
        }
        // A conversion writes a register of the other width, so both readings are forgotten.
        0xE if !is_set(word, 4) => {
            if word & 0x00B0_0000 != 0x00B0_0000 {
                halves
                    .for_each(|half| steps.compute(SCRATCH, Operation::Other, n + half, m + half));
                steps.forget(d);
                steps.forget(d + Register::from(is_double));
            } else {
                for written in [single(12, 22), double(12, 22), double(12, 22) + 1] {
                    steps.forget(written);
                }
            }
        }
        _ => return None,
    }
    Some(())
}
