//! Sorts ARM instructions by what they do with the program counter.

use super::{ALWAYS, LR, PC, SP};
use crate::arch::Text;
use crate::arch::patches::{Decoded, Flow, Instruction, Role, displaced};

/// `mov lr, pc`, by which ARMv4 makes a call of the jump after it.
const LINK: u32 = 0x01A0_E00F;
const FP: u16 = 11;

/// What an instruction does, as far as moving it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// It needs nothing done to it, if it can move at all.
    Other(Flow, Role),
    /// `bx`, with the register.
    Exchange(u16),
    /// A return by a load, and the same load into lr.
    Pop(u32),
    /// It reads the program counter, which is named at this bit.
    ReadsPc(u32),
    /// A jump by a table of addresses that follows.
    Addresses,
    /// A jump into a row of branches that follows.
    Branches,
}

const PLAIN: Operation = Operation::Other(Flow::Next, Role::Plain);
const FIXED: Operation = Operation::Other(Flow::Next, Role::Fixed);
const ODD: Operation = Operation::Other(Flow::Odd, Role::Fixed);
const SWITCH: Operation = Operation::Other(Flow::Indirect, Role::Fixed);

pub fn register(code: u32, bit: u32) -> u16 {
    (code >> bit & 15) as u16
}

pub fn operation(address: u64, code: u32) -> Operation {
    let [base, target, source] = [16, 12, 0].map(|bit| register(code, bit));
    let branch = displaced(address + 8, code << 2, 26);
    let is_load = code & 1 << 20 != 0;
    let call = |target| Operation::Other(Flow::Call(target), Role::Fixed);
    // The moved instruction has a register pushed around it.
    let reads_pc = |bit| match [base, target].contains(&SP) {
        true => FIXED,
        false => Operation::ReadsPc(bit),
    };
    if code >> 28 == 15 {
        return match code >> 25 & 7 {
            0b101 => call(Some(branch + u64::from(code >> 23 & 2))),
            // `rfe`
            0b100 if is_load => ODD,
            0b010 | 0b011 | 0b110 if base == PC => FIXED,
            _ => PLAIN,
        };
    }
    let rest = code & 0x0FFF_FFFF;
    match (rest >> 25, rest) {
        (_, 0 | 0x01A0_0000 | 0x0320_F000) => Operation::Other(Flow::Next, Role::Padding),
        (_, 0x012F_FF1F) => ODD,
        (_, 0x012F_FF10..=0x012F_FF1E) => Operation::Exchange(source),
        (_, 0x012F_FF30..=0x012F_FF3F) => call(None),
        (_, 0x01A0_F00E) => Operation::Exchange(LR),
        (_, 0x049D_F004) => Operation::Pop(code ^ 1 << 12),
        (_, 0x079F_F100..=0x079F_F10E) => Operation::Addresses,
        (_, 0x008F_F100..=0x008F_F10E) => Operation::Branches,
        (_, LINK) => FIXED,
        // `eret` and `bxj`
        (_, 0x0160_006E | 0x012F_FF20..=0x012F_FF2F) => ODD,
        // Multiplications, and exclusive loads and stores.
        (0, _) if code & 0xF0 == 0x90 && code & 1 << 24 != 0 => FIXED,
        (0, _) if code & 0xF0 == 0x90 => PLAIN,
        // Loads and stores of halfwords and pairs.
        (0, _) if code & 0x90 == 0x90 && base == PC => reads_pc(16),
        (0, _) if code & 0x90 == 0x90 => PLAIN,
        // `bkpt`, `hvc` and `smc`
        (0, _) if code & 0x0190_00F0 == 0x0100_0070 => FIXED,
        (0 | 1, _) if code & 0x0190_0000 == 0x0100_0000 => PLAIN,
        (0 | 1, _) if target == PC && is_load => ODD,
        (0 | 1, _) if target == PC => SWITCH,
        (0, _) if source == PC && base == PC => FIXED,
        (0, _) if source == PC => reads_pc(0),
        (0, _) if base == PC && source == SP => FIXED,
        (0 | 1, _) if base == PC => reads_pc(16),
        (0b011, _) if rest & 0x0FF0_00F0 == 0x07F0_00F0 => {
            Operation::Other(Flow::Trap, Role::Fixed)
        }
        (0b011, _) if code & 0x10 != 0 => PLAIN,
        (0b011, _) if target == PC && is_load => SWITCH,
        (0b010 | 0b011, _) if target == PC => {
            if is_load {
                ODD
            } else {
                FIXED
            }
        }
        (0b010 | 0b011, _) if base == PC => reads_pc(16),
        (0b100, _) if code & 1 << PC == 0 => PLAIN,
        (0b100, _) if !is_load => FIXED,
        (0b100, _) if code & (1 << 22 | 1 << LR) == 0 && matches!(base, SP | FP) => {
            Operation::Pop(code ^ (1 << PC | 1 << LR))
        }
        (0b100, _) => ODD,
        (0b101, _) if code & 1 << 24 != 0 => call(Some(branch)),
        (0b101, _) => Operation::Other(Flow::Jump(branch), Role::Plain),
        (0b110, _) if base == PC => Operation::ReadsPc(16),
        // `svc`
        (0b111, _) if code & 1 << 24 != 0 => FIXED,
        _ => PLAIN,
    }
}

pub fn decode(text: &Text<'_>) -> Result<Decoded, u64> {
    let mut decoded = Decoded::default();
    let mut previous = 0;
    for (address, code) in text.words(u32::from_le_bytes) {
        match text.state_at(address) {
            Some(b'a') if address % 4 == 0 => {}
            Some(b'd') => continue,
            _ => return Err(address),
        }
        let operation = operation(address, code);
        let mut kind = match operation {
            Operation::Other(flow, role) => (flow, role),
            Operation::Exchange(LR) | Operation::Pop(_) => (Flow::Return, Role::Plain),
            Operation::Exchange(_) => (Flow::Indirect, Role::Plain),
            Operation::ReadsPc(_) => (Flow::Next, Role::Plain),
            Operation::Addresses | Operation::Branches => (Flow::Indirect, Role::Fixed),
        };
        if previous & 0x0FFF_FFFF == LINK && kind.0 != Flow::Next {
            kind = (Flow::Call(None), Role::Fixed);
        }
        let table = Text {
            start: address + 8,
            bytes: text.from(address + 8),
            ..*text
        };
        let entries = table.words(u32::from_le_bytes);
        match operation {
            Operation::Addresses => {
                let entries = entries.take_while(|entry| text.state_at(entry.0) == Some(b'd'));
                decoded
                    .cases
                    .extend(entries.map(|(_, case)| (address, case.into())));
            }
            // The last case may follow the row with no branch of its own.
            Operation::Branches => {
                let count = entries.take_while(|entry| entry.1 >> 24 == 0xEA).count() as u64;
                decoded
                    .cases
                    .extend((0..=count).map(|case| (address, table.start + 4 * case)));
            }
            _ => {}
        }
        let mut instruction = Instruction::new(address, 4, kind);
        instruction.condition = Some((code >> 28) as u8).filter(|&condition| condition < ALWAYS);
        decoded.instructions.push(instruction);
        previous = code;
    }
    Ok(decoded)
}
