//! Patches for SPARC V8. The routine that they call is in `generators/sparc/patch.s.j2`.
//!
//! A branch and its delay slot move as one. A trampoline records from a register window of its
//! own, so at an exit it first runs the delay slot, which gives the function's window back.

mod decode;

use self::decode::{ALWAYS, ANNUL, NOP, O7, Transfer, is_atomic, jump_operands, transfer, word_at};
use super::Sparc;
use crate::abi::Source;
use crate::arch::Text;
use crate::arch::patches::{
    Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps, Patches, Patching, Saved,
    Word,
};

const SP: u32 = 14;
/// Where the routine takes the event's number.
const O1: u32 = 9;
/// The routine's frame, which has the saved registers above what the ABI asks for.
const FRAME_BYTES: i32 = 136;
/// Entered here, the routine goes on at `%o7 + 8`. At its start, it returns for the function.
const GOING_ON: u64 = 4;

const ADD: u32 = 0x00;
const OR: u32 = 0x02;
const JMPL: u32 = 0x38;
const SAVE: u32 = 0x3C;
const IMMEDIATE: u32 = 1 << 13;
const BA: u32 = ALWAYS << 25 | 2 << 22;

impl Patches for Sparc {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        Some(Box::new(Self))
    }
}

impl Patching for Sparc {
    fn instruction_sets(&self, _: &object::File<'_>) -> Vec<Box<dyn InstructionSet>> {
        vec![Box::new(Self)]
    }

    fn stack_pointer(&self) -> u16 {
        SP as u16
    }

    fn return_address(&self) -> Source {
        Source::Register(O7 as u16)
    }

    fn saved(&self, register: u16) -> Option<Saved> {
        // %o0 to %o5, %sp and %o7; then %f0 and %f1.
        let word = match register {
            8..=15 => register - 8,
            32..=33 => register - 24,
            _ => return None,
        };
        Some(Saved {
            offset: 4 * i32::from(word),
            bytes: 4,
            is_float: register >= 32,
            as_single: None,
        })
    }

    /// The words are passed to C in registers, after the header.
    fn tunes(&self, words: &[Word], _: bool) -> bool {
        let is_at_hand = |word: &Word| match word.offset {
            None => (8..14).contains(&word.register),
            Some(offset) => u32::from(word.register) == SP && (0..4096).contains(&offset),
        };
        words.len() < 6 && words.iter().all(is_at_hand)
    }

    fn exception_tables(&self, _: &object::File<'_>) -> Vec<(u64, u64)> {
        Vec::new()
    }
}

impl InstructionSet for Sparc {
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
        branch(out, BA | ANNUL, to);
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
        take_window(out);
        match entry.tuned {
            Some(tuned) => with_code(out, entry, |out| call(out, tuned.routine)),
            None => with_number(out, entry, |out| call(out, entry.general + GOING_ON)),
        }
    }

    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        let (word, slot) = (word_at(bytes, 0).unwrap_or(NOP), word_at(bytes, 1));
        let kind = transfer(instruction.address, word);
        match (instruction.flow, exit) {
            (Flow::Jump(target), Some(exit)) if instruction.condition.is_some() => {
                // The branch leads past its delay slot and a jump over the exit.
                branch(out, word, out.address() + 12);
                put(out, slot);
                let over = out.address();
                put(out, [0]);
                jump_out(out, exit, target);
                let mut skip = Assembler::at(over);
                self.long_jump(&mut skip, out.address());
                out.overwrite(over, &skip.bytes);
            }
            (Flow::Jump(target), Some(exit)) => {
                put_unless_nop(out, slot);
                jump_out(out, exit, target);
            }
            (Flow::Jump(target), None) => {
                match kind {
                    Some(Transfer::Call(_)) => call(out, target),
                    _ => branch(out, word, target),
                }
                put(out, slot);
            }
            (Flow::Return, Some(exit)) => {
                put_unless_nop(out, slot);
                return_from(out, exit, word & 0x1FFF);
            }
            (Flow::Indirect, Some(exit)) => {
                put_unless_nop(out, slot);
                take_window(out);
                let operands = jump_operands(word, slot.unwrap_or(NOP)).unwrap_or(0);
                put(
                    out,
                    [
                        operation(ADD, O7, 0, operands),
                        with_constant(ADD, O7, O7, -8),
                    ],
                );
                with_number(out, exit, |out| branch(out, BA, exit.general + GOING_ON));
            }
            // The GR712RC needs it at a multiple of 16. The nops are three, wherever it falls.
            _ if is_atomic(word) => {
                let before = (out.address().wrapping_neg() % 16 / 4) as usize;
                put(
                    out,
                    (0..4).map(|index| if index == before { word } else { NOP }),
                );
            }
            _ => out.push(bytes),
        }
    }
}

/// Records a tail call. The routine makes the jump, which no register is free for here.
fn jump_out(out: &mut Assembler, exit: Event, target: u64) {
    take_window(out);
    put(out, load(O7, (target as u32).wrapping_sub(8)));
    with_number(out, exit, |out| branch(out, BA, exit.general + GOING_ON));
}

/// Records a return to `offset` bytes after the call: 12 skips the `unimp` that asks for a struct.
fn return_from(out: &mut Assembler, exit: Event, offset: u32) {
    take_window(out);
    match (offset, exit.tuned) {
        (8, Some(tuned)) => with_code(out, exit, |out| branch(out, BA, tuned.routine)),
        (8, None) => with_number(out, exit, |out| branch(out, BA, exit.general)),
        _ => {
            with_number(out, exit, |out| call(out, exit.general + GOING_ON));
            put(out, [with_constant(JMPL, 0, O7, offset as i32), NOP]);
        }
    }
}

fn take_window(out: &mut Assembler) {
    put(out, [with_constant(SAVE, SP, SP, -FRAME_BYTES)]);
}

/// Loads the event's number around `transfer`, with the second half in its delay slot.
fn with_number(out: &mut Assembler, event: Event, transfer: impl Fn(&mut Assembler)) {
    let [upper, lower] = load(O1, event.number);
    put(out, [upper]);
    transfer(out);
    put(out, [lower]);
}

/// A tuned routine needs only the record's code, which fits in the upper bits that `sethi` loads.
fn with_code(out: &mut Assembler, event: Event, transfer: impl Fn(&mut Assembler)) {
    transfer(out);
    put(out, [load(O1, (event.number & 0xFFFF) << 10)[0]]);
}

fn load(register: u32, value: u32) -> [u32; 2] {
    let lower = with_constant(OR, register, register, value as i32 & 0x3FF);
    [NOP | register << 25 | value >> 10, lower]
}

fn operation(code: u32, to: u32, left: u32, right: u32) -> u32 {
    2 << 30 | to << 25 | code << 19 | left << 14 | right
}

fn with_constant(code: u32, to: u32, left: u32, constant: i32) -> u32 {
    operation(code, to, left, IMMEDIATE | constant as u32 & 0x1FFF)
}

/// A branch with the condition and the annul bit of `model`.
fn branch(out: &mut Assembler, model: u32, to: u64) {
    let distance = out.distance(to, 0, 24);
    put(out, [model & !0x3F_FFFF | distance >> 2 & 0x3F_FFFF]);
}

fn call(out: &mut Assembler, to: u64) {
    put(out, [1 << 30 | to.wrapping_sub(out.address()) as u32 >> 2]);
}

fn put_unless_nop(out: &mut Assembler, slot: Option<u32>) {
    put(out, slot.filter(|&slot| slot != NOP));
}

fn put(out: &mut Assembler, words: impl IntoIterator<Item = u32>) {
    for word in words {
        out.push(&word.to_be_bytes());
    }
}
