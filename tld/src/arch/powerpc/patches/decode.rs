//! Sorts PowerPC instructions by where control goes after them.

use super::Code;
use crate::arch::jump_tables::{self, Action, Machine};
use crate::arch::patches::{Decoded, Flow, Instruction, Role, displaced};
use crate::arch::powerpc::steps::{self, CTR, SP};
use crate::arch::{Register, Steps, Text, bits};

pub const NOP: u32 = 0x6000_0000;
pub const TRAP: u32 = 0x7FE0_0008;
/// The bits of a branch that say to ignore both the condition and the count.
const ALWAYS: u32 = 0x14 << 21;

const MACHINE: Machine = Machine {
    pointer_bytes: 4,
    stack_pointer: SP,
    global_pointer: None,
};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Destination,
    pub links: bool,
    pub is_conditional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Address(u64),
    Link,
    Count,
    /// Where a trap came from.
    Interrupted,
}

pub fn transfer(address: u64, word: u32) -> Option<Transfer> {
    let origin = if word & 2 == 0 { address } else { 0 };
    let target = |width| Destination::Address(displaced(origin, word & !3, width) & 0xFFFF_FFFF);
    let has_condition = word & ALWAYS != ALWAYS;
    let (to, is_conditional) = match (word >> 26, bits(word, 1, 10)) {
        (18, _) => (target(26), false),
        (16, _) => (target(16), has_condition),
        (19, 16) => (Destination::Link, has_condition),
        (19, 528) => (Destination::Count, has_condition),
        // rfmci, rfdi, rfi, rfci and rfgi
        (19, 38 | 39 | 50 | 51 | 102) => (Destination::Interrupted, false),
        _ => return None,
    };
    Some(Transfer {
        to,
        links: word & 1 == 1,
        is_conditional,
    })
}

impl Code {
    pub(super) fn decode_all(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        let end = text.start + text.bytes.len() as u64;
        if !text.bytes.len().is_multiple_of(4) {
            return Err(end & !3);
        }
        let (mut decoded, mut actions) = (Decoded::default(), Vec::new());
        let mut words = text.words(u32::from_be_bytes);
        while let Some((address, word)) = words.next() {
            let mut instruction = one(address, word);
            if instruction.size == 8 {
                words.next().ok_or(address)?;
            }
            if let Flow::Jump(target) = instruction.flow
                && !(text.start..end).contains(&target)
                && self.epilogues.contains_key(&target)
            {
                instruction.flow = Flow::Return;
            }
            let mut steps = Steps::default();
            if steps::step(word, address, &mut steps).is_none() && instruction.flow == Flow::Next {
                // What is not understood may write either of its first two registers.
                let written = [21, 16].map(|low| bits(word, low, 5) as Register);
                let others = written.into_iter().filter(|&register| register != SP);
                others.for_each(|register| steps.forget(register));
            }
            actions.push(Action {
                steps: steps.0,
                jumps_by: (instruction.flow == Flow::Indirect).then_some(CTR),
                ..Action::default()
            });
            decoded.instructions.push(instruction);
        }
        decoded.is_fragment = self.epilogues.contains_key(&text.start);
        jump_tables::explain(&mut decoded, &actions, &MACHINE);
        Ok(decoded)
    }
}

fn one(address: u64, word: u32) -> Instruction {
    let Some(transfer) = transfer(address, word) else {
        let class = match word {
            NOP => (Flow::Next, Role::Padding),
            0 => (Flow::Trap, Role::Padding),
            TRAP => (Flow::Trap, Role::Plain),
            _ => (Flow::Next, Role::Plain),
        };
        return Instruction::new(address, 4, class);
    };
    let flow = match (transfer.to, transfer.links) {
        // Position-independent code learns its address in this way, and may keep a word there.
        (Destination::Address(next), true)
            if next == address + 4
                || next == address + 8 && word >> 26 == 16 && !transfer.is_conditional =>
        {
            return Instruction::new(
                address,
                (next - address) as usize,
                (Flow::Next, Role::Fixed),
            );
        }
        (Destination::Interrupted, _) => {
            return Instruction::new(address, 4, (Flow::Odd, Role::Fixed));
        }
        (Destination::Address(target), true) => Flow::Call(Some(target)),
        (_, true) => Flow::Call(None),
        (Destination::Address(target), false) => Flow::Jump(target),
        (Destination::Link, false) => Flow::Return,
        (Destination::Count, false) => Flow::Indirect,
    };
    Instruction {
        condition: transfer.is_conditional.then_some(0),
        ..Instruction::new(address, 4, (flow, Role::Plain))
    }
}
