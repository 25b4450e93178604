//! SPARC V8's instructions as steps.

use crate::arch::{Conditions, Operand, Operation, Register, SCRATCH, Steps, TARGET, bits, signed};

const OUT: Register = 8;
const LOCAL: Register = 16;
const IN: Register = 24;
pub const F0: Register = 32;

pub fn step(code: &[u8], steps: &mut Steps) -> Option<u64> {
    let word = u32::from_be_bytes(*code.first_chunk()?);
    let is_call = word >> 30 == 1 || word & 0xFFF8_0000 == 0x9FC0_0000;
    // jmpl
    if word & 0xC1F8_0000 == 0x81C0_0000 {
        let (base, offset) = operands(word);
        steps.compute(TARGET, Operation::Add, base, offset);
    }
    if is_call {
        plain(u32::from_be_bytes(*code.get(4..)?.first_chunk()?), steps)?;
        return steps.call();
    }
    if word >> 30 == 0 && matches!(bits(word, 22, 3), 2 | 6) {
        const ALWAYS: u32 = 8;
        let annuls_delay_slot = bits(word, 29, 1) == 1;
        return (bits(word, 25, 4) != ALWAYS).then_some(if annuls_delay_slot { 8 } else { 4 });
    }
    plain(word, steps).map(|()| 4)
}

fn operands(word: u32) -> (Operand, Operand) {
    let source = |number: u32| match number {
        0 => Operand::Number(0),
        _ => Operand::Register(number as Register),
    };
    let right = match bits(word, 13, 1) {
        1 => Operand::Number(signed(word, 13)),
        _ => source(bits(word, 0, 5)),
    };
    (source(bits(word, 14, 5)), right)
}

/// An instruction that transfers no control.
fn plain(word: u32, steps: &mut Steps) -> Option<()> {
    let register = bits(word, 25, 5) as Register;
    let to = if register == 0 { SCRATCH } else { register };
    let (left, right) = operands(word);
    let operation = match (word >> 30, bits(word, 19, 6)) {
        // sethi
        (0, 0x20..=0x27) => {
            steps.copy(to, signed(word << 10, 32));
            return Some(());
        }
        (2, 0x00 | 0x10) => Operation::Add,
        (2, 0x01 | 0x11) => Operation::And,
        (2, 0x02 | 0x12) => Operation::Or,
        (2, 0x04 | 0x14) => Operation::Subtract,
        (2, 0x25) => Operation::ShiftLeft,
        (2, 0x26 | 0x27) => Operation::ShiftRight,
        (2, 0x00..=0x24) => Operation::Other,
        // A floating-point operation, which may write a pair.
        (2, 0x34) => {
            steps.read(F0 + bits(word, 0, 5) as Register);
            steps.forget(F0 + register);
            steps.forget(F0 + (register | 1));
            return Some(());
        }
        // restore
        (2, 0x3D) if steps.1 == Conditions::Hold => {
            steps.compute(SCRATCH, Operation::Add, left, right);
            (0..8).for_each(|index| steps.copy(OUT + index, IN + index));
            steps.copy(to, SCRATCH);
            return Some(());
        }
        // save
        (2, 0x3C) => {
            steps.compute(SCRATCH, Operation::Add, left, right);
            for index in 0..8 {
                steps.copy(IN + index, OUT + index);
                steps.forget(LOCAL + index);
                if OUT + index != to {
                    steps.forget(OUT + index);
                }
            }
            steps.copy(to, SCRATCH);
            return Some(());
        }
        (3, kind) => {
            steps.compute(SCRATCH, Operation::Add, left, right);
            return transfer(kind, register, steps);
        }
        _ => return None,
    };
    steps.compute(to, operation, left, right);
    Some(())
}

/// A load or store at the address in the scratch register.
fn transfer(kind: u32, register: Register, steps: &mut Steps) -> Option<()> {
    let (first, bytes, count) = match kind {
        0x00 | 0x04 => (register, 4, 1),
        0x01 | 0x05 | 0x09 => (register, 1, 1),
        0x02 | 0x06 | 0x0A => (register, 2, 1),
        0x03 | 0x07 => (register, 4, 2),
        0x20 | 0x24 => (F0 + register, 4, 1),
        0x23 | 0x27 => (F0 + register, 4, 2),
        _ => return None,
    };
    for index in 0..count {
        let offset = 4 * i64::from(index);
        match (kind & 4 == 0, first + index) {
            (false, 0) => steps.store(0_i64, bytes, SCRATCH, offset),
            (is_load, register) => steps.transfer(is_load, register, bytes, SCRATCH, offset),
        }
    }
    Some(())
}
