//! Patches for A64. The routine that they call is in `generators/aarch64/patch.s.j2`.
//!
//! A jump is as long as any instruction, so each patch replaces just one.

mod decode;

use self::decode::{NOP, is_adr, is_adrp};
pub(super) use self::decode::{Transfer, relative, transfer};
use super::AArch64;
use super::steps::{LR, SP, V0};
use crate::abi::Source;
use crate::arch::patches::{
    Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps, Patches, Patching, Saved,
    Word,
};
use crate::arch::{Text, bits};

/// Where the routine takes the event's number.
const X16: u32 = 16;
const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;
/// `stp x16, x30, [sp, #-32]!`
const MAKE_FRAME: u32 = 0xA9BE_7BF0;
/// `ldp x16, x30, [sp], #32`
const DROP_FRAME: u32 = 0xA8C2_7BF0;
/// `str x0, [sp, #16]`, where the routine takes a tail call's target.
const STORE_TARGET: u32 = 0xF900_0BE0;

impl Patches for AArch64 {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        Some(Box::new(Self))
    }
}

impl Patching for AArch64 {
    fn instruction_sets(&self, _: &object::File<'_>) -> Vec<Box<dyn InstructionSet>> {
        vec![Box::new(Self)]
    }

    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn return_address(&self) -> Source {
        Source::Register(LR)
    }

    fn saved(&self, register: u16) -> Option<Saved> {
        let (offset, bytes) = match register {
            0..=15 => (8 * register, 8),
            SP => (160, 8),
            LR => (168, 8),
            _ if (V0..V0 + 8).contains(&register) => (176 + 16 * (register - V0), 16),
            _ => return None,
        };
        Some(Saved {
            offset: offset.into(),
            bytes,
            is_float: register >= V0,
            as_single: None,
        })
    }

    /// The words are passed to C in registers, after the code and the stack pointer.
    fn tunes(&self, words: &[Word], _: bool) -> bool {
        let is_at_hand = |word: &Word| match word.offset {
            None => word.register < 16,
            Some(offset) => (0..4096).contains(&offset),
        };
        words.len() <= 6 && words.iter().all(is_at_hand)
    }

    fn exception_tables(&self, _: &object::File<'_>) -> Vec<(u64, u64)> {
        Vec::new()
    }
}

impl InstructionSet for AArch64 {
    fn claims(&self, symbol_value: u64) -> bool {
        symbol_value.is_multiple_of(4)
    }

    fn jumps(&self) -> Jumps {
        Jumps {
            alignment: 4,
            long: 4,
            short: None,
        }
    }

    fn decode(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        decode::decode(text)
    }

    fn long_jump(&self, out: &mut Assembler, to: u64) {
        branch(out, B, to);
    }

    fn short_jump(&self, out: &mut Assembler, to: u64) {
        self.long_jump(out, to);
    }

    fn arrive(&self, _: &mut Assembler) {}

    fn resume(&self, out: &mut Assembler, to: u64) {
        self.long_jump(out, to);
    }

    fn fill(&self, out: &mut Assembler, bytes: u64) {
        out.push(&vec![0; bytes as usize]);
    }

    fn record(&self, out: &mut Assembler, entry: Event) {
        record(out, entry, |_| {});
    }

    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        let word = bytes
            .first_chunk()
            .map_or(NOP, |&word| u32::from_le_bytes(word));
        match (instruction.flow, exit) {
            (Flow::Jump(target), _) => {
                let over = instruction.condition.map(|_| out.address());
                put(out, over.map(|_| NOP));
                if let Some(exit) = exit {
                    record(out, exit, |out| {
                        load_address(out, X16, target);
                        put(out, [STORE_TARGET | X16]);
                    });
                }
                branch(out, B, target);
                if let Some(over) = over {
                    let skip = opposite(word, out.address() - over);
                    out.overwrite(over, &skip.to_le_bytes());
                }
            }
            (flow, Some(exit)) => {
                let by = (flow == Flow::Indirect).then_some(bits(word, 5, 5));
                record(out, exit, |out| put(out, by.map(|by| STORE_TARGET | by)));
                put(out, [word]);
            }
            _ => copy(out, word, instruction.address),
        }
    }
}

/// `store_target` may use x16.
fn record(out: &mut Assembler, event: Event, store_target: impl Fn(&mut Assembler)) {
    const MOVZ: u32 = 0x5280_0000;
    const MOVK_HIGH: u32 = 0x72A0_0000;
    put(out, [MAKE_FRAME]);
    store_target(out);
    put(out, [MOVZ | (event.number & 0xFFFF) << 5 | X16]);
    let routine = event.tuned.map(|tuned| tuned.routine).unwrap_or_else(|| {
        put(out, [MOVK_HIGH | event.number >> 16 << 5 | X16]);
        event.general
    });
    branch(out, BL, routine);
    put(out, [DROP_FRAME]);
}

/// An instruction that was at `address`, and transfers no control.
fn copy(out: &mut Assembler, word: u32, address: u64) {
    let register = word & 31;
    match relative(address, word) {
        Some(_) if register == 31 => put(out, [NOP]),
        Some(page) if is_adrp(word) => load_page(out, register, page),
        Some(target) => {
            load_address(out, register, target);
            // ldr of 32 bits, of 64, and ldrsw
            let loads = [0xB940_0000, 0xF940_0000, 0xB980_0000, NOP];
            let load = loads[word as usize >> 30] | register << 5 | register;
            put(out, (!is_adr(word)).then_some(load));
        }
        // On a Cortex-A53, a multiplication of 64 bits must not follow a load (erratum 835769).
        None if word >> 24 == 0x9B => put(out, [NOP, word]),
        None => put(out, [word]),
    }
}

fn load_page(out: &mut Assembler, register: u32, address: u64) {
    let pages = (address >> 12).wrapping_sub(out.address() >> 12) as i64;
    out.falls_short |= !(-1 << 20..1 << 20).contains(&pages);
    let (low, high) = (pages as u32 & 3, bits(pages as u32, 2, 19));
    put(out, [0x9000_0000 | low << 29 | high << 5 | register]);
}

fn load_address(out: &mut Assembler, register: u32, address: u64) {
    const ADD: u32 = 0x9100_0000;
    load_page(out, register, address);
    put(
        out,
        [ADD | (address as u32 & 0xFFF) << 10 | register << 5 | register],
    );
}

/// The branch that is taken where `word` is not, and leads `distance` bytes on.
fn opposite(word: u32, distance: u64) -> u32 {
    let (sense, width) = match bits(word, 25, 6) {
        0x2A => (1, 19),
        0x1A => (1 << 24, 19),
        _ => (1 << 24, 14),
    };
    (word ^ sense) & !(((1 << width) - 1) << 5) | (distance as u32) << 3
}

fn branch(out: &mut Assembler, operation: u32, to: u64) {
    let distance = out.distance(to, 0, 28);
    put(out, [operation | bits(distance, 2, 26)]);
}

fn put(out: &mut Assembler, words: impl IntoIterator<Item = u32>) {
    for word in words {
        out.push(&word.to_le_bytes());
    }
}
