//! Thumb's instructions as steps.

use super::steps::{Indexing, PC, SP, float, is_set, multiple, register, shifted};
use crate::arch::{Conditions, Operand, Operation, Register, SCRATCH, Steps, bits};

pub fn step(code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
    let first = u32::from(u16::from_le_bytes(*code.first_chunk()?));
    let pool = (address as i64 + 4) & !3;
    if first < 0xE800 {
        return narrow(first, pool, steps).map(|()| 2);
    }
    let second = u32::from(u16::from_le_bytes(*code.get(2..)?.first_chunk()?));
    wide(first << 16 | second, pool, steps).map(|()| 4)
}

/// `pool` is the address from which literals are counted.
fn narrow(half: u32, pool: i64, steps: &mut Steps) -> Option<()> {
    let [rd, rn, rm, high] = [0, 3, 6, 8].map(|low| bits(half, low, 3) as Register);
    let (byte, small) = (i64::from(half & 0xFF), i64::from(bits(half, 6, 5)));
    let is_load = is_set(half, 11);
    match half >> 8 {
        0x00..=0x17 => {
            let value = shifted(rn, half >> 11, small as u32, steps);
            steps.copy(rd, value);
        }
        0x18 | 0x19 => steps.compute(rd, Operation::Add, rn, rm),
        0x1A | 0x1B => steps.compute(rd, Operation::Subtract, rn, rm),
        0x1C | 0x1D => steps.add(rd, rn, rm.into()),
        0x1E | 0x1F => steps.add(rd, rn, -i64::from(rm)),
        0x20..=0x27 => steps.copy(high, byte),
        0x28..=0x2F => steps.read(high),
        0x30..=0x37 => steps.add(high, high, byte),
        0x38..=0x3F => steps.add(high, high, -byte),
        0x40..=0x43 => match bits(half, 6, 4) {
            0 => steps.compute(rd, Operation::And, rd, rn),
            // tst, cmp and cmn; neg; mvn
            8 | 10 | 11 => steps.compute(SCRATCH, Operation::Other, rd, rn),
            9 => steps.compute(rd, Operation::Subtract, 0_i64, rn),
            15 => steps.compute(rd, Operation::Other, 0_i64, rn),
            // `sbcs r0, r0` makes a mask of the carry, whatever r0 held.
            6 if rd == rn => steps.forget(rd),
            _ => steps.compute(rd, Operation::Other, rd, rn),
        },
        kind @ 0x44..=0x46 => {
            let (to, from) = (rd | (bits(half, 7, 1) << 3) as Register, register(half, 3));
            match kind {
                _ if to == PC => return None,
                0x44 => steps.compute(to, Operation::Add, to, from),
                0x45 => steps.compute(SCRATCH, Operation::Other, to, from),
                _ => steps.copy(to, from),
            }
        }
        0x47 => return steps.leave(is_set(half, 7), register(half, 3), 0_i64),
        0x48..=0x4F => steps.load(high, 4, pool, 4 * byte),
        0x50..=0x5F => {
            let kind = bits(half, 9, 3) as usize;
            steps.compute(SCRATCH, Operation::Add, rn, rm);
            steps.transfer(kind >= 3, rd, [4, 2, 1, 1, 4, 2, 1, 2][kind], SCRATCH, 0);
        }
        0x60..=0x6F => steps.transfer(is_load, rd, 4, rn, 4 * small),
        0x70..=0x7F => steps.transfer(is_load, rd, 1, rn, small),
        0x80..=0x8F => steps.transfer(is_load, rd, 2, rn, 2 * small),
        0x90..=0x9F => steps.transfer(is_load, high, 4, SP, 4 * byte),
        0xA0..=0xA7 => steps.copy(high, pool + 4 * byte),
        0xA8..=0xAF => steps.add(high, SP, 4 * byte),
        0xB0 if is_set(half, 7) => steps.add(SP, SP, -4 * (byte & 0x7F)),
        0xB0 => steps.add(SP, SP, 4 * byte),
        // cbz and cbnz
        0xB1 | 0xB3 | 0xB9 | 0xBB => steps.read(rd),
        0xB2 => steps.keep(rd, rn, if is_set(half, 6) { 1 } else { 2 }),
        // push
        0xB4 | 0xB5 => multiple(0xE92D_0000 | bits(half, 8, 1) << 14 | half & 0xFF, steps)?,
        // pop
        0xBC if steps.1 == Conditions::Hold => multiple(0xE8BD_0000 | half & 0xFF, steps)?,
        // rev
        0xBA => steps.compute(rd, Operation::Other, rn, 0_i64),
        // A hint, but not `it`.
        0xBF if half & 0xF == 0 || steps.1 == Conditions::Either => {}
        0xC0..=0xCF => {
            let writes_back = !is_load || !is_set(half, high.into());
            let fields = u32::from(writes_back) << 21 | u32::from(is_load) << 20;
            multiple(
                0xE880_0000 | fields | u32::from(high) << 16 | half & 0xFF,
                steps,
            )?;
        }
        0xD0..=0xDD => {}
        _ => return None,
    }
    Some(())
}

fn wide(word: u32, pool: i64, steps: &mut Steps) -> Option<()> {
    let [rn, rt, rd, rm] = [16, 12, 8, 0].map(|low| register(word, low));
    let base = if rn == PC { pool.into() } else { rn.into() };
    let is_load = is_set(word, 20);
    let twelve = bits(word, 26, 1) << 11 | bits(word, 12, 3) << 8 | bits(word, 0, 8);
    match word >> 24 {
        0xE8 | 0xE9 if !is_set(word, 22) && is_set(word, 23) != is_set(word, 24) => {
            multiple(word, steps)?
        }
        // ldrd and strd
        0xE8 | 0xE9 if is_set(word, 22) && (is_set(word, 24) || is_set(word, 21)) => Indexing {
            base,
            amount: (4 * i64::from(bits(word, 0, 8))).into(),
            is_up: is_set(word, 23),
            is_before: is_set(word, 24),
            writes_back: is_set(word, 21),
        }
        .transfer(is_load, &[rt, rd], 4, steps),
        0xEA | 0xEB => {
            let amount = bits(word, 12, 3) << 2 | bits(word, 6, 2);
            let right = shifted(rm, bits(word, 4, 2), amount, steps);
            data(word, right, steps);
        }
        0xEC..=0xEE => float(word, steps)?,
        0xF0..=0xF7 if word & 0xC000 == 0xC000 => return steps.call(),
        // A conditional branch.
        0xF0..=0xF7 if word & 0xD000 == 0x8000 && bits(word, 23, 3) != 7 => {}
        0xF0..=0xF7 if is_set(word, 15) => return None,
        0xF0 | 0xF1 | 0xF4 | 0xF5 => data(word, expanded(twelve).into(), steps),
        0xF2 | 0xF3 | 0xF6 | 0xF7 => match bits(word, 20, 5) {
            0x00 => steps.add(rd, base, twelve.into()),
            0x0A => steps.add(rd, base, -i64::from(twelve)),
            0x04 => steps.copy(rd, i64::from(u32::from(rn) << 12 | twelve)),
            0x0C => steps.set_high_half(rd, u32::from(rn) << 12 | twelve),
            // `bfc` of the low bits aligns an address.
            0x16 if rn == PC && word & 0x70C0 == 0 => {
                steps.compute(rd, Operation::And, rd, -2_i64 << bits(word, 0, 5))
            }
            _ => steps.compute(rd, Operation::Other, base, 0_i64),
        },
        0xF8 | 0xF9 if rt != PC && (is_load || !is_set(word, 24)) => {
            let mut indexing = Indexing {
                base,
                amount: i64::from(bits(word, 0, 12)).into(),
                is_up: true,
                is_before: true,
                writes_back: false,
            };
            if is_set(word, 23) || rn == PC {
                indexing.is_up = is_set(word, 23);
            } else if is_set(word, 11) {
                indexing.amount = i64::from(bits(word, 0, 8)).into();
                [indexing.writes_back, indexing.is_up, indexing.is_before] =
                    [8, 9, 10].map(|bit| is_set(word, bit));
            } else {
                indexing.amount = shifted(rm, 0, bits(word, 4, 2), steps);
            }
            indexing.transfer(is_load, &[rt], 1 << bits(word, 21, 2), steps);
        }
        // sxth, uxth, sxtb and uxtb
        0xFA if word & 0x00AF_F0F0 == 0x000F_F080 => {
            steps.keep(rd, rm, if is_set(word, 22) { 1 } else { 2 })
        }
        0xFA | 0xFB => {
            let is_long = word >> 23 == 0x1F7;
            if word >> 24 == 0xFB && !is_long && rt != PC {
                steps.read(rt);
            }
            steps.compute(rd, Operation::Other, base, rm);
            if is_long && rt != PC {
                steps.forget(rt);
            }
        }
        _ => return None,
    }
    Some(())
}

/// Naming the program counter turns an instruction into a comparison or a move.
fn data(word: u32, right: Operand, steps: &mut Steps) {
    let (to, left) = (register(word, 8), register(word, 16));
    match (bits(word, 21, 4), right) {
        _ if to == PC => steps.compute(SCRATCH, Operation::Other, left, right),
        (0, _) => steps.compute(to, Operation::And, left, right),
        (1, Operand::Number(mask)) => steps.compute(to, Operation::And, left, !mask),
        (2, _) if left == PC => steps.copy(to, right),
        (8, _) => steps.compute(to, Operation::Add, left, right),
        (13, _) => steps.compute(to, Operation::Subtract, left, right),
        _ => steps.compute(to, Operation::Other, left, right),
    }
}

/// The constant that twelve bits stand for.
fn expanded(twelve: u32) -> i64 {
    let byte = twelve & 0xFF;
    let value = match twelve >> 8 {
        0 => byte,
        1 => byte * 0x0001_0001,
        2 => byte * 0x0100_0100,
        3 => byte * 0x0101_0101,
        _ => (byte | 0x80).rotate_right(twelve >> 7),
    };
    i64::from(value as i32)
}
