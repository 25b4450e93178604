//! Makes Thumb code.

use std::ops::Range;

use super::thumb_decode::{IF_ZERO, Operation, halfword, is_wide};
use super::{ALWAYS, LR};
use crate::arch::Text;
use crate::arch::patches::{Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps};

const SHORT_REACH: Range<i64> = -2044..2052;
const B_W: u16 = 0x9000;
const BL: u16 = 0xD000;
const BLX: u16 = 0xC000;
const BX_LR: u16 = 0x4770;
const PUSH: u16 = 0xB400;
const POP: u16 = 0xBC00;
/// In a narrow push it stands for lr, and in a pop for the program counter.
const AND_LINK: u16 = 0x100;
/// What a tuned routine may change: r4 to r12, and lr.
const TUNED_REGISTERS: u16 = 0x5FF0;

pub struct Thumb {
    /// It has no Thumb-2, and so no long branch but `bl`.
    pub is_narrow: bool,
    pub is_cortex_m: bool,
}

impl InstructionSet for Thumb {
    fn claims(&self, symbol_value: u64) -> bool {
        symbol_value & 1 == 1
    }

    fn jumps(&self) -> Jumps {
        Jumps {
            alignment: 2,
            long: if self.is_narrow { 6 } else { 4 },
            short: Some((2, SHORT_REACH)),
        }
    }

    fn decode(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        self.decode_all(text)
    }

    fn long_jump(&self, out: &mut Assembler, to: u64) {
        if self.is_narrow {
            put(out, &[PUSH | AND_LINK]);
        }
        branch(out, if self.is_narrow { BL } else { B_W }, to);
    }

    fn short_jump(&self, out: &mut Assembler, to: u64) {
        let distance = out.distance(to, 4, 12);
        put(out, &[0xE000 | (distance >> 1 & 0x7FF) as u16]);
    }

    fn arrive(&self, out: &mut Assembler) {
        if self.is_narrow {
            self.pop_with_link(out, 0);
        }
    }

    fn resume(&self, out: &mut Assembler, to: u64) {
        if !self.is_narrow {
            return branch(out, B_W, to);
        }
        put(out, &[PUSH | 0b11]);
        self.load_address(out, 0, to | 1);
        // str r0, [sp, #4]
        put(out, &[0x9001, POP | AND_LINK | 1]);
    }

    fn fill(&self, out: &mut Assembler, bytes: u64) {
        put(out, &vec![0xDEFE; bytes as usize / 2]);
    }

    fn record(&self, out: &mut Assembler, entry: Event) {
        match call_tuned(out, entry, BL) {
            Some(()) => put(out, &[0xE8BD, TUNED_REGISTERS]),
            None => self.call_general(out, entry, |_| {}),
        }
    }

    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        let operation = self.operation(instruction.address, bytes);
        // An IT block is taken apart, as each of its instructions tests the flags anew.
        match (operation, instruction.condition) {
            (Operation::IfThen(_), _) => {}
            (Operation::Plain | Operation::Padding, condition) => {
                if let Some(condition) = condition {
                    put(out, &[0xBF08 | u16::from(condition) << 4]);
                }
                out.push(bytes);
            }
            (_, None | Some(ALWAYS)) => self.perform(out, operation, instruction, bytes, exit),
            (_, Some(condition)) => {
                let place = out.address();
                put(out, &[0]);
                self.perform(out, operation, instruction, bytes, exit);
                let over = (out.address() - place - 4) as u16 / 2;
                let skip = match (condition, halfword(bytes, 0)) {
                    (IF_ZERO, Some(code)) => {
                        (code ^ 0x800) & 0xFD07 | over << 3 & 0xF8 | over << 4 & 0x200
                    }
                    _ => 0xD000 | u16::from(condition ^ 1) << 8 | over,
                };
                out.overwrite(place, &skip.to_le_bytes());
            }
        }
    }
}

impl Thumb {
    /// What an instruction does once its condition holds.
    fn perform(
        &self,
        out: &mut Assembler,
        operation: Operation,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        let put_one = |out: &mut Assembler, code: [u16; 2]| {
            put(out, &code[..1 + usize::from(is_wide(code[0]))]);
        };
        match (operation, instruction.flow, exit) {
            (_, Flow::Jump(target), _) => {
                if let Some(exit) = exit {
                    self.call_general(out, exit, |out| self.load(out, 1, target as u32));
                }
                self.resume(out, target);
            }
            (Operation::Pop(registers), _, Some(exit)) => {
                self.pop_with_link(out, registers);
                self.leave(out, exit, &BX_LR.to_le_bytes());
            }
            (Operation::PopOnly(into_link), _, Some(exit)) => {
                put(out, &into_link);
                self.leave(out, exit, &BX_LR.to_le_bytes());
            }
            (Operation::Exchange(register), Flow::Indirect, Some(exit)) => {
                // mov r1, register
                self.call_general(out, exit, |out| put(out, &[0x4601 | register << 3]));
                out.push(bytes);
            }
            (_, _, Some(exit)) => self.leave(out, exit, bytes),
            (Operation::Address(register, address), ..) => {
                self.load_address(out, register, address);
            }
            (
                Operation::Literal {
                    address,
                    base,
                    load,
                },
                ..,
            ) => {
                self.load_address(out, base, address);
                put_one(out, load);
            }
            (Operation::FloatLiteral(address, load), ..) => {
                put(out, &[PUSH | 1]);
                self.load_address(out, 0, address);
                put_one(out, load);
                put(out, &[POP | 1]);
            }
            _ => out.push(bytes),
        }
    }

    /// Records an exit, and returns by `last`.
    fn leave(&self, out: &mut Assembler, exit: Event, last: &[u8]) {
        let is_plain = last == BX_LR.to_le_bytes();
        if is_plain {
            let here = out.address();
            match out.returns.get(&exit.number) {
                Some(&earlier) if here - earlier <= SHORT_REACH.start.unsigned_abs() => {
                    return self.short_jump(out, earlier);
                }
                _ => out.returns.insert(exit.number, here),
            };
        }
        // A tuned routine returns for the function.
        if !is_plain || call_tuned(out, exit, B_W).is_none() {
            self.call_general(out, exit, |_| {});
            out.push(last);
        }
    }

    /// The routine pops what is pushed here. `load_target` puts a tail call's target in r1.
    fn call_general(
        &self,
        out: &mut Assembler,
        event: Event,
        load_target: impl Fn(&mut Assembler),
    ) {
        put(out, &[PUSH | AND_LINK | 0b11]);
        load_target(out);
        match u16::try_from(event.number) {
            Ok(short) if !self.is_narrow => move_half(out, 0xF240, 0, short),
            _ => self.load(out, 0, event.number),
        }
        match self.is_cortex_m {
            true => branch(out, BL, event.general & !1),
            // It counts from a word's boundary.
            false => branch(out, BLX, event.general + (out.address() & 2)),
        }
    }

    /// Pops `registers`, and then lr.
    fn pop_with_link(&self, out: &mut Assembler, registers: u16) {
        match (self.is_narrow, registers) {
            // ldr lr, [sp], #4
            (false, 0) => put(out, &[0xF85D, 0xEB04]),
            (false, _) => put(out, &[0xE8BD, registers | 1 << LR]),
            (true, _) => {
                if registers != 0 {
                    put(out, &[POP | registers]);
                }
                // ldr r0, [sp, #4]; mov lr, r0; and after the pop, add sp, #4
                put(out, &[PUSH | 1, 0x9801, 0x4686, POP | 1, 0xB001]);
            }
        }
    }

    fn load(&self, out: &mut Assembler, register: u16, value: u32) {
        if !self.is_narrow {
            move_half(out, 0xF240, register, value as u16);
            return move_half(out, 0xF2C0, register, (value >> 16) as u16);
        }
        // A load from the next aligned word, and a branch over that. It always takes ten bytes.
        let is_aligned = out.address() & 2 == 0;
        put(
            out,
            &[0x4800 | register << 8 | u16::from(!is_aligned), 0xE002],
        );
        let (word, gap) = (value.to_le_bytes(), [0; 2]);
        out.push_data(&match is_aligned {
            true => [&word[..], &gap].concat(),
            false => [&gap[..], &word].concat(),
        });
    }

    /// Counts from the program counter, since the program may run anywhere.
    fn load_address(&self, out: &mut Assembler, register: u16, address: u64) {
        let distance = out.distance(address, if self.is_narrow { 14 } else { 12 }, 33);
        self.load(out, register, distance);
        // add register, pc
        put(out, &[0x4478 | (register & 8) << 4 | register & 7]);
    }
}

fn put(out: &mut Assembler, halfwords: &[u16]) {
    for halfword in halfwords {
        out.push(&halfword.to_le_bytes());
    }
}

/// Does nothing unless the event has such a routine, and its constants are near enough.
fn call_tuned(out: &mut Assembler, event: Event, how: u16) -> Option<()> {
    let tuned = event.tuned?;
    let words_back = u8::try_from((((out.address() + 8) & !3) - tuned.constants) / 4).ok()?;
    // ldrd r4, r6, constants
    put(
        out,
        &[
            0xE92D,
            TUNED_REGISTERS,
            0xE95F,
            0x4600 | u16::from(words_back),
        ],
    );
    branch(out, how, tuned.routine & !1);
    Some(())
}

/// `movw` or `movt`.
fn move_half(out: &mut Assembler, opcode: u16, register: u16, value: u16) {
    let first = opcode | value >> 12 | (value & 0x800) >> 1;
    put(
        out,
        &[first, (value & 0x700) << 4 | register << 8 | value & 0xFF],
    );
}

fn branch(out: &mut Assembler, opcode: u16, to: u64) {
    let distance = out.distance(to, 4, 25);
    let sign = distance >> 24 & 1;
    let (j1, j2) = (!distance >> 23 & 1 ^ sign, !distance >> 22 & 1 ^ sign);
    let first = 0xF000 | sign << 10 | distance >> 12 & 0x3FF;
    let second = j1 << 13 | j2 << 11 | distance >> 1 & 0x7FF;
    put(out, &[first as u16, opcode | second as u16]);
}
