//! Patches for PowerPC. The routine that they call is in `generators/powerpc/patch.s.j2`.
//!
//! A jump is as long as any instruction, so each patch replaces just one.

mod decode;
mod epilogues;

use std::collections::HashMap;

pub(super) use self::decode::{Destination, Transfer, transfer};
use self::decode::{NOP, TRAP};
use super::PowerPc;
use super::steps::{F1, LR, SP};
use crate::abi::Source;
use crate::arch::Text;
use crate::arch::patches::{
    Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps, Patches, Patching, Saved,
    Word,
};

/// A trampoline's frame, and the places in it of r0, r12 and a tail call's target.
const FRAME_BYTES: i16 = 48;
const SAVED_R0: i16 = 8;
const SAVED_R12: i16 = 12;
const TARGET: i16 = 16;

/// Where the routine takes the event's number.
const R12: u32 = 12;
const R1: u32 = SP as u32;

const ADDI: u32 = 14;
const ADDIS: u32 = 15;
const ORI: u32 = 24;
const LWZ: u32 = 32;
const STW: u32 = 36;
const STWU: u32 = 37;
const B: u32 = 18 << 26;
const BL: u32 = B | 1;
const BLR: u32 = 0x4E80_0020;
const BCTR: u32 = 0x4E80_0420;
const MFLR_R0: u32 = 0x7C08_02A6;
const MTLR_R0: u32 = 0x7C08_03A6;
const MFCTR_R12: u32 = 0x7D89_02A6;

/// The code of one image.
struct Code {
    epilogues: HashMap<u64, Vec<u8>>,
}

impl Patches for PowerPc {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        Some(Box::new(self.clone()))
    }
}

impl Patching for PowerPc {
    fn instruction_sets(&self, image: &object::File<'_>) -> Vec<Box<dyn InstructionSet>> {
        let epilogues = epilogues::find(image);
        vec![Box::new(Code { epilogues })]
    }

    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn return_address(&self) -> Source {
        Source::Register(LR)
    }

    fn saved(&self, register: u16) -> Option<Saved> {
        let float = register
            .checked_sub(F1)
            .filter(|&index| index < 8)
            .map(i32::from);
        let offset = match (register, float) {
            (_, Some(index)) => 64 + 8 * index,
            (3..=11, _) => 4 * (i32::from(register) - 3),
            (SP, _) => 36,
            (LR, _) => 40,
            _ => return None,
        };
        Some(Saved {
            offset,
            bytes: if float.is_some() { 8 } else { 4 },
            is_float: float.is_some(),
            as_single: float.map(|index| 128 + 4 * index),
        })
    }

    /// The words are passed to C in registers, after the code and the stack pointer.
    fn tunes(&self, words: &[Word], _: bool) -> bool {
        let is_at_hand = |word: &Word| match word.offset {
            None => (3..=10).contains(&word.register),
            Some(offset) => (0..4096).contains(&offset),
        };
        words.len() <= 6 && words.iter().all(is_at_hand)
    }

    fn exception_tables(&self, _: &object::File<'_>) -> Vec<(u64, u64)> {
        Vec::new()
    }
}

impl InstructionSet for Code {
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
        self.decode_all(text)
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
        put(out, (0..bytes / 4).map(|_| TRAP));
    }

    fn record(&self, out: &mut Assembler, entry: Event) {
        record(out, entry, &[]);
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
            .map_or(NOP, |&word| u32::from_be_bytes(word));
        let Some(transfer) = transfer(instruction.address, word) else {
            return out.push(bytes);
        };
        // A condition may also count down, and so has no opposite. Its branch leads past a jump.
        let over = transfer.is_conditional.then(|| {
            put(out, [16 << 26 | word & 0x3FF << 16 | 8, NOP]);
            out.address() - 4
        });
        match (instruction.flow, transfer.to) {
            (Flow::Jump(target), _) => {
                if let Some(exit) = exit {
                    record(out, exit, &load(R12, target as u32));
                }
                branch(out, B, target);
            }
            (_, Destination::Count) => {
                if let Some(exit) = exit {
                    record(out, exit, &[MFCTR_R12]);
                }
                put(out, [BCTR]);
            }
            (_, to) => {
                if let Destination::Address(epilogue) = to {
                    out.push(&self.epilogues[&epilogue]);
                }
                if let Some(exit) = exit {
                    record(out, exit, &[]);
                }
                put(out, [BLR]);
            }
        }
        if let Some(over) = over {
            let skip = B | (out.address() - over) as u32;
            out.overwrite(over, &skip.to_be_bytes());
        }
    }
}

/// `target` is the code that leaves a tail call's target in r12.
fn record(out: &mut Assembler, event: Event, target: &[u32]) {
    put(out, [with_offset(STWU, R1, R1, -FRAME_BYTES)]);
    put(out, [with_offset(STW, 0, R1, SAVED_R0), MFLR_R0]);
    put(out, [with_offset(STW, R12, R1, SAVED_R12)]);
    if !target.is_empty() {
        put(out, target.iter().copied());
        put(out, [with_offset(STW, R12, R1, TARGET)]);
    }
    let (number, routine) = match event.tuned {
        Some(tuned) => (event.number & 0xFFFF, tuned.routine),
        None => (event.number, event.general),
    };
    match i16::try_from(number) {
        Ok(small) => put(out, [with_offset(ADDI, R12, 0, small)]),
        Err(_) => put(out, load(R12, number)),
    }
    branch(out, BL, routine);
    put(out, [MTLR_R0, with_offset(LWZ, 0, R1, SAVED_R0)]);
    put(out, [with_offset(ADDI, R1, R1, FRAME_BYTES)]);
}

fn load(register: u32, value: u32) -> [u32; 2] {
    [
        with_offset(ADDIS, register, 0, (value >> 16) as i16),
        with_offset(ORI, register, register, value as i16),
    ]
}

fn with_offset(code: u32, register: u32, base: u32, offset: i16) -> u32 {
    code << 26 | register << 21 | base << 16 | u32::from(offset as u16)
}

fn branch(out: &mut Assembler, operation: u32, to: u64) {
    let distance = out.distance(to, 0, 26);
    put(out, [operation | distance & 0x3FF_FFFC]);
}

fn put(out: &mut Assembler, words: impl IntoIterator<Item = u32>) {
    for word in words {
        out.push(&word.to_be_bytes());
    }
}
