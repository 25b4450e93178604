//! Sorts A64 instructions by where control goes after them.

use crate::arch::aarch64::instructions::instructions;
use crate::arch::aarch64::steps::{self, LR, SP};
use crate::arch::jump_tables::{self, Action, Machine};
use crate::arch::patches::{Decoded, Flow, Instruction, Role, displaced};
use crate::arch::{Register, Steps, Text, bits, signed};

pub const NOP: u32 = 0xD503_201F;

const MACHINE: Machine = Machine {
    pointer_bytes: 8,
    stack_pointer: SP,
    global_pointer: None,
};

#[derive(Clone, Copy)]
pub enum Transfer {
    Jump(u64),
    Conditional(u64),
    Call(u64),
    Indirect {
        by: Register,
        links: bool,
        /// It is hinted as a return.
        returns: bool,
        /// The address in the register is signed.
        authenticates: bool,
    },
    FromTrap,
}

pub fn transfer(address: u64, word: u32) -> Option<Transfer> {
    let target = |low, width: u32| displaced(address, word >> low << 2, width + 2);
    Some(match word >> 24 {
        0x14..=0x17 => Transfer::Jump(target(0, 26)),
        0x94..=0x97 => Transfer::Call(target(0, 26)),
        0x54 if word & 0xE == 0xE => Transfer::Jump(target(5, 19)),
        0x54 | 0x34 | 0x35 | 0xB4 | 0xB5 => Transfer::Conditional(target(5, 19)),
        0x36 | 0x37 | 0xB6 | 0xB7 => Transfer::Conditional(target(5, 14)),
        0xD6 | 0xD7 if bits(word, 21, 3) > 2 => Transfer::FromTrap,
        0xD6 | 0xD7 => {
            let (kind, authenticates) = (bits(word, 21, 3), bits(word, 11, 1) == 1);
            Transfer::Indirect {
                by: match kind == 2 && authenticates {
                    true => LR,
                    false => bits(word, 5, 5) as Register,
                },
                links: kind == 1,
                returns: kind == 2,
                authenticates,
            }
        }
        _ => return None,
    })
}

pub fn is_adr(word: u32) -> bool {
    word & 0x9F00_0000 == 0x1000_0000
}

pub fn is_adrp(word: u32) -> bool {
    word & 0x9F00_0000 == 0x9000_0000
}

/// The address that an `adr` or `adrp` makes, or from which a literal is loaded.
pub fn relative(address: u64, word: u32) -> Option<u64> {
    let distance = signed(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
    match word & 0x3B00_0000 {
        _ if is_adr(word) => Some(address.wrapping_add_signed(distance)),
        _ if is_adrp(word) => Some((address & !0xFFF).wrapping_add_signed(distance << 12)),
        0x1800_0000 => Some(address.wrapping_add_signed(distance & !3)),
        _ => None,
    }
}

pub fn decode(text: &Text<'_>) -> Result<Decoded, u64> {
    if !text.bytes.len().is_multiple_of(4) {
        return Err(text.start + (text.bytes.len() as u64 & !3));
    }
    let words: Vec<_> = instructions(text).collect();
    let (mut decoded, mut actions) = (Decoded::default(), Vec::new());
    for &(address, word) in &words {
        let kind = transfer(address, word);
        let class = kind.map_or_else(|| plain(word, address == text.start), leaving);
        let mut instruction = Instruction::new(address, 4, class);
        instruction.condition = matches!(kind, Some(Transfer::Conditional(_))).then_some(0);
        let mut steps = Steps::default();
        if steps::step(word, address, &mut steps).is_none() && class.0 == Flow::Next {
            // What is not understood may load its first register.
            steps.0.clear();
            steps.forget(bits(word, 0, 5).min(30) as Register);
        }
        actions.push(Action {
            steps: steps.0,
            jumps_by: (class.0 == Flow::Indirect).then_some(bits(word, 5, 5) as Register),
            ..Action::default()
        });
        decoded.instructions.push(instruction);
    }
    jump_tables::explain(&mut decoded, &actions, &MACHINE);
    let labels = words.iter().filter(|&&(_, word)| is_adr(word));
    (decoded.mentions).extend(labels.filter_map(|&(address, word)| relative(address, word)));
    add_switches(&mut decoded, &words);
    Ok(decoded)
}

/// A switch jumps to a label of its function plus an entry of a table. Nothing shows where a table of
/// bytes ends, so every instruction that starts a block is taken for a case.
fn add_switches(decoded: &mut Decoded, words: &[(u64, u32)]) {
    let all = &mut decoded.instructions;
    for index in 0..all.len() {
        let label = (all[index].flow == Flow::Indirect).then(|| switch_label(&words[..=index]));
        let is_own = |label: &u64| all.iter().any(|each| each.address == *label);
        let Some(label) = label.flatten().filter(is_own) else {
            continue;
        };
        all[index].role = Role::Fixed;
        let pairs = all.array_windows();
        let starts = pairs.filter_map(|[before, next]| {
            let is_start = before.flow != Flow::Next || before.role == Role::Padding;
            (is_start && next.role != Role::Padding).then_some(next.address)
        });
        let jump = all[index].address;
        (decoded.cases).extend(starts.chain([label]).map(|case| (jump, case)));
    }
}

/// The label of an `adr` and an `add` that make the target of the last of `words`.
fn switch_label(words: &[(u64, u32)]) -> Option<u64> {
    let (&(_, jump), before) = words.split_last()?;
    let mut block = (before.iter().rev()).take_while(|&&(at, word)| transfer(at, word).is_none());
    let sets = |word: u32, user: u32| bits(word, 0, 5) == bits(user, 5, 5);
    let &(_, sum) = block.find(|&&(_, word)| word >> 24 == 0x8B && sets(word, jump))?;
    let &(address, word) = block.find(|&&(_, word)| is_adr(word) && sets(word, sum))?;
    relative(address, word)
}

fn leaving(transfer: Transfer) -> (Flow, Role) {
    match transfer {
        Transfer::Jump(target) | Transfer::Conditional(target) => (Flow::Jump(target), Role::Plain),
        Transfer::Call(target) => (Flow::Call(Some(target)), Role::Plain),
        Transfer::Indirect { links: true, .. } => (Flow::Call(None), Role::Plain),
        Transfer::Indirect { by: LR, .. } => (Flow::Return, Role::Plain),
        Transfer::Indirect {
            returns: false,
            authenticates: false,
            ..
        } => (Flow::Indirect, Role::Plain),
        Transfer::Indirect { .. } | Transfer::FromTrap => (Flow::Odd, Role::Fixed),
    }
}

fn plain(word: u32, is_first: bool) -> (Flow, Role) {
    const BTI: u32 = 0xD503_241F;
    const PACIASP: u32 = 0xD503_233F;
    const BRK: u32 = 0xD420_0000;
    match word {
        NOP => (Flow::Next, Role::Padding),
        0 => (Flow::Trap, Role::Padding),
        // udf
        1..=0xFFFF => (Flow::Trap, Role::Plain),
        _ if word & 0xFFE0_001F == BRK => (Flow::Trap, Role::Plain),
        // An indirect call may also land on the instruction that signs its return address.
        _ if word & !0xC0 == BTI || word & !0x40 == PACIASP && is_first => {
            (Flow::Next, Role::Landing)
        }
        // A copy needs an integer register of its own to reach a literal.
        _ if word & 0x3B00_0000 == 0x1800_0000
            && (bits(word, 26, 1) == 1 || word >> 30 == 3 || word & 31 == 31) =>
        {
            (Flow::Next, Role::Fixed)
        }
        // A debugger knows a semihosting call by its address.
        _ if word >> 24 == 0xD4 && word & 3 == 0 => (Flow::Next, Role::Fixed),
        _ => (Flow::Next, Role::Plain),
    }
}
