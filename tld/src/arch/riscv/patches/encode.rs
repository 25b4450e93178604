//! Makes RISC-V code. No register is taken for free: a trampoline saves the two that it uses.

use super::decode::{
    AUIPC, BRANCH_OFFSET, JAL, JAL_OFFSET, JALR, Operation, SHORT_JUMP_OFFSET, Scattering, TRAP,
};
use super::{A0, Code, RA, SP, T0, T1};
use crate::arch::patches::{Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps};
use crate::arch::{Register, Text, bits};

const LOAD: u32 = 0x03;
const ADDI: u32 = 0x13;
const ADDIW: u32 = 0x1B;
const STORE: u32 = 0x23;
const LUI: u32 = 0x37;
/// The bytes of stack that the routines of `patch.c.j2` are given.
const TUNED_FRAME: u32 = 48;
const SHORT_FRAME_CHANGE: Scattering = &[(6, 1, 4), (2, 1, 5), (5, 1, 6), (3, 2, 7), (12, 1, 9)];

impl InstructionSet for Code {
    fn claims(&self, symbol_value: u64) -> bool {
        symbol_value.is_multiple_of(2)
    }

    fn jumps(&self) -> Jumps {
        let is_compressed = self.cpu.is_compressed();
        Jumps {
            alignment: if is_compressed { 2 } else { 4 },
            long: 4,
            short: is_compressed.then_some((2, -2048..2048)),
        }
    }

    fn decode(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        self.decode_all(text)
    }

    fn long_jump(&self, out: &mut Assembler, to: u64) {
        self.jump(out, 0, None, to);
    }

    fn short_jump(&self, out: &mut Assembler, to: u64) {
        let distance = out.distance(to, 0, 12);
        put_half(out, 0xA001 | scatter(distance, SHORT_JUMP_OFFSET));
    }

    fn arrive(&self, _: &mut Assembler) {}

    fn resume(&self, out: &mut Assembler, to: u64) {
        self.long_jump(out, to);
    }

    fn fill(&self, out: &mut Assembler, bytes: u64) {
        match self.cpu.is_compressed() {
            true => out.push(&vec![0; bytes as usize]),
            false => out.push(&TRAP.to_le_bytes().repeat(bytes as usize / 4)),
        }
    }

    fn record(&self, out: &mut Assembler, entry: Event) {
        let Some(tuned) = entry.tuned else {
            return self.call_general(out, Some(entry), |_| {});
        };
        self.move_stack(out, TUNED_FRAME.wrapping_neg());
        self.access_frame(out, STORE, T0, T0);
        self.call_tuned(out, entry, T0, tuned.routine);
        self.access_frame(out, LOAD, T0, T0);
        self.move_stack(out, TUNED_FRAME);
    }

    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        let operation = self.operation(instruction.address, bytes);
        match (
            operation.map_or(Operation::Plain, |found| found.0),
            instruction.flow,
        ) {
            (Operation::Address(register, value), _) => {
                self.relative(out, register, value, |low| {
                    immediate(ADDI, register, register, low)
                });
            }
            (Operation::Branch(_, test), Flow::Jump(target)) => {
                // The opposite branch, over a jump that reaches further.
                let place = out.address();
                put(out, 0);
                self.jump_out(out, exit, None, target);
                let over = scatter((out.address() - place) as u32, BRANCH_OFFSET);
                out.overwrite(place, &(test ^ 1 << 12 | over).to_le_bytes());
            }
            (
                Operation::Jump {
                    link: 0,
                    target,
                    through,
                },
                flow,
            ) => {
                out.push(
                    self.epilogues
                        .get(&target)
                        .map_or(&[], |epilogue| &epilogue.body),
                );
                match flow {
                    Flow::Jump(target) => self.jump_out(out, exit, through, target),
                    _ => self.return_from(out, exit),
                }
            }
            (Operation::Jump { link, target, .. }, _) => self.jump(out, link, Some(link), target),
            (Operation::PopAndReturn(pop, returns_zero), _) => {
                if returns_zero {
                    put(out, immediate(ADDI, A0, 0, 0));
                }
                put_half(out, pop.into());
                self.return_from(out, exit);
            }
            (Operation::Indirect { base, offset, .. }, Flow::Indirect) => {
                self.call_general(out, exit, |out| {
                    put(out, immediate(ADDI, T1, base, offset as u32));
                    self.access_frame(out, STORE, T1, 0);
                });
                out.push(bytes);
            }
            (Operation::Indirect { base: RA, .. }, Flow::Return) => self.return_from(out, exit),
            _ => {
                self.call_general(out, exit, |_| {});
                out.push(bytes);
            }
        }
    }
}

impl Code {
    fn return_from(&self, out: &mut Assembler, exit: Option<Event>) {
        if let Some((exit, tuned)) = exit.and_then(|exit| Some((exit, exit.tuned?))) {
            // The routine frees the frame, and returns for the function.
            self.move_stack(out, TUNED_FRAME.wrapping_neg());
            return self.call_tuned(out, exit, 0, tuned.routine);
        }
        self.call_general(out, exit, |_| {});
        put(out, immediate(JALR, 0, RA, 0));
    }

    /// Gives the routine the record's code in t1.
    fn call_tuned(&self, out: &mut Assembler, event: Event, link: Register, routine: u64) {
        self.access_frame(out, STORE, T1, T1);
        match event.number & 0xFFFF {
            code @ ..2048 => put(out, immediate(ADDI, T1, 0, code)),
            code => self.load(out, T1, code),
        }
        self.jump(out, link, None, routine);
    }

    /// A jump, which is recorded as a tail call if it is an `exit`.
    fn jump_out(
        &self,
        out: &mut Assembler,
        exit: Option<Event>,
        through: Option<Register>,
        to: u64,
    ) {
        self.call_general(out, exit, |out| {
            self.load(out, T1, to as u32);
            self.access_frame(out, STORE, T1, 0);
        });
        self.jump(out, 0, through, to);
    }

    /// Records `event`, if there is one. `store_target` puts a tail call's target in the frame.
    fn call_general(
        &self,
        out: &mut Assembler,
        event: Option<Event>,
        store_target: impl Fn(&mut Assembler),
    ) {
        let Some(event) = event else { return };
        let frame = self.cpu.frame_bytes();
        self.move_stack(out, frame.wrapping_neg());
        self.access_frame(out, STORE, T0, T0);
        self.access_frame(out, STORE, T1, T1);
        store_target(out);
        self.load(out, T1, event.number);
        // The pool may be longer than `jal` reaches.
        let is_near = event.general.abs_diff(out.address()) < 1 << 20;
        self.jump(out, T0, (!is_near).then_some(T0), event.general);
        self.access_frame(out, LOAD, T0, T0);
        self.move_stack(out, frame);
    }

    fn move_stack(&self, out: &mut Assembler, amount: u32) {
        match self.cpu.is_compressed() {
            true => put_half(out, 0x6101 | scatter(amount, SHORT_FRAME_CHANGE)),
            false => put(out, immediate(ADDI, SP, SP, amount)),
        }
    }

    /// Loads or stores `register`, at the place of `slot`, which is among the first in the frame.
    fn access_frame(&self, out: &mut Assembler, how: u32, register: Register, slot: Register) {
        let offset = self.cpu.frame_offset(slot).unwrap_or(0);
        let (width, number) = (2 + u32::from(self.cpu.is_64), u32::from(register));
        match (self.cpu.is_compressed(), how) {
            (true, LOAD) => put_half(out, width << 13 | number << 7 | offset << 2 | 2),
            (true, _) => put_half(out, (4 + width) << 13 | offset << 7 | number << 2 | 2),
            (false, LOAD) => put(out, immediate(LOAD, register, SP, offset) | width << 12),
            (false, _) => put(
                out,
                immediate(STORE, offset as Register, SP, number) | width << 12,
            ),
        }
    }

    /// RV64 has a 32-bit argument with its sign extended.
    fn load(&self, out: &mut Assembler, register: Register, value: u32) {
        let add = if self.cpu.is_64 { ADDIW } else { ADDI };
        put(out, upper(LUI, register, value));
        put(out, immediate(add, register, register, value));
    }

    /// With a register to go `through`, it reaches 2 GiB and not 1 MiB.
    fn jump(&self, out: &mut Assembler, link: Register, through: Option<Register>, to: u64) {
        match through {
            Some(base) => self.relative(out, base, to, |low| immediate(JALR, link, base, low)),
            None => {
                let distance = out.distance(to, 0, 21);
                put(
                    out,
                    JAL | u32::from(link) << 7 | scatter(distance, JAL_OFFSET),
                );
            }
        }
    }

    /// An `auipc`, and the instruction that takes the low bits of the distance.
    fn relative(&self, out: &mut Assembler, base: Register, to: u64, second: impl Fn(u32) -> u32) {
        // The upper bits are rounded. RV32's addresses wrap, so all of them are in reach.
        let width = if self.cpu.is_64 { 32 } else { 34 };
        let distance = out
            .distance(to.wrapping_add(0x800), 0, width)
            .wrapping_sub(0x800);
        put(out, upper(AUIPC, base, distance));
        put(out, second(distance));
    }
}

fn scatter(value: u32, parts: Scattering) -> u32 {
    let part = |&(low, width, from): &_| bits(value, from, width) << low;
    parts.iter().map(part).sum()
}

/// It has the bits of `value` that the low twelve, with their sign, leave over.
fn upper(opcode: u32, to: Register, value: u32) -> u32 {
    opcode | u32::from(to) << 7 | value.wrapping_add(0x800) & !0xFFF
}

fn immediate(opcode: u32, to: Register, from: Register, value: u32) -> u32 {
    opcode | u32::from(to) << 7 | u32::from(from) << 15 | value << 20
}

fn put(out: &mut Assembler, word: u32) {
    out.push(&word.to_le_bytes());
}

fn put_half(out: &mut Assembler, half: u32) {
    out.push(&(half as u16).to_le_bytes());
}
