//! Sorts SPARC V8 instructions, each with its delay slot, by where control goes after them.

use super::{IMMEDIATE, JMPL, SAVE, SP};
use crate::arch::jump_tables::{self, Action, Machine};
use crate::arch::patches::{Decoded, Flow, Instruction, Role, displaced};
use crate::arch::sparc::Sparc;
use crate::arch::{Register, Steps, Text, Values, bits, signed};

pub const O7: u32 = 15;
const I7: u32 = 31;
pub const NOP: u32 = 4 << 22;
pub const ANNUL: u32 = 1 << 29;
pub const ALWAYS: u32 = 8;
const NEVER: u32 = 0;
const RESTORE: u32 = 0x3D;

const MACHINE: Machine = Machine {
    pointer_bytes: 4,
    stack_pointer: SP as Register,
    global_pointer: None,
};

/// An instruction that has a delay slot.
#[derive(Clone, Copy)]
pub enum Transfer {
    /// With its condition.
    Branch(u64, u32),
    Call(u64),
    /// `jmpl`, with the register that it links to.
    Indirect(u32),
    FromTrap,
}

pub fn word_at(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(4 * index..)?.first_chunk()?))
}

/// The format and the operation.
fn code(word: u32) -> (u32, u32) {
    match word >> 30 {
        0 => (0, bits(word, 22, 3)),
        format => (format, bits(word, 19, 6)),
    }
}

pub fn transfer(address: u64, word: u32) -> Option<Transfer> {
    let target = |width| displaced(address, word << 2, width) & 0xFFFF_FFFF;
    Some(match code(word) {
        (0, 2 | 6 | 7) => Transfer::Branch(target(24), bits(word, 25, 4)),
        (1, _) => Transfer::Call(target(32)),
        (2, JMPL) => Transfer::Indirect(bits(word, 25, 5)),
        (2, 0x39) => Transfer::FromTrap,
        _ => return None,
    })
}

/// `ldstub`, `swap` and `casa`.
pub fn is_atomic(word: u32) -> bool {
    matches!(code(word), (3, 0x0D | 0x1D | 0x0F | 0x1F | 0x3C))
}

/// Whether an instruction that transfers no control writes this integer register.
fn writes(word: u32, register: u32) -> bool {
    let to = bits(word, 25, 5);
    register != 0
        && match code(word) {
            // `ldd`
            (3, 0x03 | 0x13) => to == register & !1,
            (3, 0x04..=0x07 | 0x14..=0x17 | 0x20..=0x3B) | (2, 0x30..=0x3B) => false,
            (0, 4) | (2 | 3, _) => to == register,
            _ => false,
        }
}

fn reads(word: u32, register: u32) -> bool {
    let is_second = word & IMMEDIATE == 0 && word & 31 == register;
    word >> 30 >= 2 && (bits(word, 14, 5) == register || is_second)
}

/// The operands of a `jmpl`, as they are named once its delay slot has run and a trampoline has
/// taken a window. `None` if they are gone by then.
pub fn jump_operands(jump: u32, slot: u32) -> Option<u32> {
    let renamed = |register: u32| {
        let after = match (code(slot), register) {
            ((2, SAVE), _) => return None,
            (_, ..8) => register,
            ((2, RESTORE), 24..) => register - 16,
            ((2, RESTORE), _) | (_, 16..) => return None,
            _ => register,
        };
        let is_link = register == O7 && bits(jump, 25, 5) == O7;
        (!writes(slot, after) && !is_link).then_some(if after < 8 { after } else { after + 16 })
    };
    let second = match jump & IMMEDIATE {
        0 => renamed(jump & 31)?,
        _ => jump & 0x3FFF,
    };
    Some(renamed(bits(jump, 14, 5))? << 14 | second)
}

pub fn decode(text: &Text<'_>) -> Result<Decoded, u64> {
    let (mut decoded, mut actions) = (Decoded::default(), Vec::new());
    let (mut address, end) = (text.start, text.start + text.bytes.len() as u64);
    while address < end {
        let (instruction, action) = one(address, text.from(address)).ok_or(address)?;
        address = instruction.end();
        decoded.instructions.push(instruction);
        actions.push(action);
    }
    // A trap handler starts with traps off, where a window that overflowed would halt the CPU.
    let from_trap = |(at, word)| matches!(transfer(at, word), Some(Transfer::FromTrap));
    if text.words(u32::from_be_bytes).any(from_trap) {
        decoded.instructions[0].role = Role::Fixed;
    }
    jump_tables::explain(&mut decoded, &actions, &MACHINE);
    Ok(decoded)
}

fn one(address: u64, bytes: &[u8]) -> Option<(Instruction, Action)> {
    let word = word_at(bytes, 0)?;
    let Some(kind) = transfer(address, word) else {
        let instruction = Instruction::new(address, 4, plain(word, &bytes[4..])?);
        return Some((instruction, action(word)));
    };
    if let Transfer::Branch(target, ALWAYS) = kind
        && word & ANNUL != 0
    {
        let jump = Instruction::new(address, 4, (Flow::Jump(target), Role::Plain));
        return Some((jump, Action::default()));
    }
    let slot = word_at(bytes, 1)?;
    let mut action = action(slot);
    let mut instruction = match (transfer(address + 4, slot), kind) {
        (Some(Transfer::FromTrap), _) => Instruction::new(address, 8, (Flow::Odd, Role::Fixed)),
        (Some(_), _) => return None,
        (None, _) => {
            plain(slot, &[])?;
            Instruction::new(address, 8, delayed(address, kind, word, slot))
        }
    };
    match (kind, instruction.flow) {
        (Transfer::Branch(_, condition), Flow::Jump(_)) if condition != ALWAYS => {
            instruction.condition = Some(condition as u8);
            action.only_if_taken = word & ANNUL != 0;
        }
        // A callee that returns a struct comes back after the `unimp`.
        (_, Flow::Call(_)) if word_at(bytes, 2).is_some_and(|next| code(next) == (0, 0)) => {
            instruction.size = 12;
        }
        // With an offset, the register has only the upper bits of an address.
        (_, Flow::Indirect) if word & 0x1FFF == 0 => {
            action.jumps_by = Some(bits(word, 14, 5) as Register)
        }
        _ => {}
    }
    Some((instruction, action))
}

/// `rest` is the function's code after it. `None` for what V8 does not have.
fn plain(word: u32, rest: &[u8]) -> Option<(Flow, Role)> {
    let ends_function = || rest.chunks(4).all(|next| word_at(next, 0) == Some(NOP));
    Some(match code(word) {
        _ if word == NOP => (Flow::Next, Role::Padding),
        (0, 0) => (Flow::Trap, Role::Plain),
        (0, 1 | 3 | 5) => return None,
        (2, 0x3A) if bits(word, 25, 4) == ALWAYS && ends_function() => (Flow::Trap, Role::Plain),
        // V9's `rd %pc`
        (2, 0x28) if bits(word, 14, 5) == 5 => (Flow::Next, Role::Fixed),
        _ => (Flow::Next, Role::Plain),
    })
}

fn delayed(address: u64, kind: Transfer, word: u32, slot: u32) -> (Flow, Role) {
    const ODD: (Flow, Role) = (Flow::Odd, Role::Fixed);
    let restores = code(slot) == (2, RESTORE);
    // A call whose delay slot drops the new return address is a jump.
    let drops_link = restores || writes(slot, O7);
    let keeps_caller = !writes(slot, O7) && code(slot) != (2, SAVE);
    let base = bits(word, 14, 5);
    let is_return = word & IMMEDIATE != 0 && matches!(signed(word, 13), 8 | 12);
    match kind {
        Transfer::Branch(_, NEVER) => (Flow::Next, Role::Fixed),
        Transfer::Branch(target, _) => (Flow::Jump(target), Role::Plain),
        // Position-independent code learns its address in this way.
        Transfer::Call(target) if target == address + 8 && !drops_link => (Flow::Next, Role::Fixed),
        Transfer::Call(target) if !drops_link => (Flow::Call(Some(target)), Role::Plain),
        Transfer::Indirect(O7) if !drops_link => (Flow::Call(None), Role::Plain),
        Transfer::Call(_) | Transfer::Indirect(O7) if reads(slot, O7) => ODD,
        Transfer::Call(target) => (Flow::Jump(target), Role::Plain),
        Transfer::Indirect(0) if is_return && matches!(base, O7 | I7) => {
            match keeps_caller && restores == (base == I7) {
                true => (Flow::Return, Role::Plain),
                false => ODD,
            }
        }
        Transfer::Indirect(0 | O7) if jump_operands(word, slot).is_some() => {
            (Flow::Indirect, Role::Plain)
        }
        Transfer::Indirect(0) if !drops_link => (Flow::Indirect, Role::Fixed),
        Transfer::Indirect(_) | Transfer::FromTrap => ODD,
    }
}

fn action(word: u32) -> Action {
    let (mut steps, stack) = (Steps::default(), SP as Register);
    match code(word) {
        // Whatever its operands are, it makes a frame.
        (2, SAVE) => steps.add(stack, stack, -1),
        (2, RESTORE) => steps.forget(stack),
        _ if Sparc.step(&word.to_be_bytes(), 0, &mut steps).is_some() => {}
        _ if writes(word, bits(word, 25, 5)) => steps.forget(bits(word, 25, 5) as Register),
        _ => {}
    }
    Action {
        steps: steps.0,
        ..Action::default()
    }
}
