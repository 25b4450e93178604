//! Makes ARM code.

use super::ALWAYS;
use super::a32_decode::{self, Operation, register};
use crate::arch::Text;
use crate::arch::patches::{Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps};

const B: u32 = 0xEA00_0000;
const BL: u32 = 0xEB00_0000;
const BX_LR: u32 = 0xE12F_FF1E;
const PUSH: u32 = 0xE92D_0000;
const POP: u32 = 0xE8BD_0000;

pub struct A32;

impl InstructionSet for A32 {
    fn claims(&self, symbol_value: u64) -> bool {
        symbol_value & 1 == 0
    }

    fn jumps(&self) -> Jumps {
        Jumps {
            alignment: 4,
            long: 4,
            short: None,
        }
    }

    fn decode(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        a32_decode::decode(text)
    }

    fn long_jump(&self, out: &mut Assembler, to: u64) {
        branch(out, B, to);
    }

    fn short_jump(&self, out: &mut Assembler, to: u64) {
        branch(out, B, to);
    }

    fn arrive(&self, _: &mut Assembler) {}

    fn resume(&self, out: &mut Assembler, to: u64) {
        branch(out, B, to);
    }

    fn fill(&self, out: &mut Assembler, bytes: u64) {
        (0..bytes / 4).for_each(|_| put(out, 0xE7FF_DEFE));
    }

    fn record(&self, out: &mut Assembler, entry: Event) {
        call(out, entry, |_| {});
    }

    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        let code = u32::from_le_bytes(*bytes.first_chunk().unwrap_or(&[0; 4]));
        let operation = a32_decode::operation(instruction.address, code);
        let depends_on_place =
            matches!(operation, Operation::ReadsPc(_)) || matches!(instruction.flow, Flow::Jump(_));
        if exit.is_none() && !depends_on_place {
            return put(out, code);
        }
        let place = out.address();
        if instruction.condition.is_some() {
            put(out, 0);
        }
        perform(out, operation, instruction, always(code), exit);
        if let Some(condition) = instruction.condition {
            let over = (out.address() - place - 8) as u32 / 4;
            let skip = u32::from(condition ^ 1) << 28 | B & 0x0FFF_FFFF | over;
            out.overwrite(place, &skip.to_le_bytes());
        }
    }
}

/// What an instruction does once its condition holds.
fn perform(
    out: &mut Assembler,
    operation: Operation,
    instruction: &Instruction,
    code: u32,
    exit: Option<Event>,
) {
    let record = |out: &mut Assembler, load_target: &dyn Fn(&mut Assembler)| {
        exit.inspect(|&exit| call(out, exit, load_target));
    };
    match (operation, instruction.flow) {
        (_, Flow::Jump(target)) => {
            record(out, &|out| load(out, 1, target as u32));
            branch(out, B, target);
        }
        (Operation::Pop(into_link), _) => {
            put(out, always(into_link));
            record(out, &|_| {});
            put(out, BX_LR);
        }
        (Operation::ReadsPc(bit), _) => {
            // A load of a pair also has the register after the one that it names.
            let named = [0, 8, 12].map(|bit| register(code, bit) & !1);
            let is_free = |spare: &u16| !named.contains(spare) && *spare != register(code, 16);
            let spare = u32::from([0, 2, 4, 6, 8].into_iter().find(is_free).unwrap_or(8));
            put(out, PUSH | 1 << spare);
            let distance = out.distance(instruction.address + 8, 20, 33);
            load(out, spare, distance);
            // add spare, pc, spare
            put(out, 0xE08F_0000 | spare << 12 | spare);
            put(out, code & !(15 << bit) | spare << bit);
            put(out, POP | 1 << spare);
        }
        _ => {
            // mov r1, register
            record(out, &|out| put(out, 0xE1A0_1000 | code & 15));
            put(out, code);
        }
    }
}

/// The routine pops r0, r1 and lr. `load_target` puts a tail call's target in r1.
fn call(out: &mut Assembler, event: Event, load_target: impl Fn(&mut Assembler)) {
    put(out, PUSH | 0x4003);
    load_target(out);
    // mov r0, and orr r0, a byte at a time
    put(out, 0xE3A0_0000 | event.number & 0xFF);
    for (shift, rotation) in [(8, 12), (16, 8), (24, 4)] {
        if event.number >> shift & 0xFF != 0 {
            put(
                out,
                0xE380_0000 | rotation << 8 | event.number >> shift & 0xFF,
            );
        }
    }
    branch(out, BL, event.general);
}

/// A load from the next word but one, and a branch over that.
fn load(out: &mut Assembler, register: u32, value: u32) {
    put(out, 0xE59F_0000 | register << 12);
    put(out, B);
    out.push_data(&value.to_le_bytes());
}

fn always(code: u32) -> u32 {
    code & 0x0FFF_FFFF | u32::from(ALWAYS) << 28
}

fn put(out: &mut Assembler, code: u32) {
    out.push(&code.to_le_bytes());
}

fn branch(out: &mut Assembler, opcode: u32, to: u64) {
    let distance = out.distance(to, 8, 26);
    put(out, opcode | distance >> 2 & 0x00FF_FFFF);
}
