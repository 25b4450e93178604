//! Patches for x86-64. The routine that they call is in `generators/x86-64/patch.s.j2`.
//!
//! The red zone below the stack pointer may be in use, so a record steps over it first.

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};

use super::X86_64;
use crate::abi::Source;
use crate::arch::Text;
use crate::arch::patches::{
    Assembler, Decoded, Event, Flow, Instruction, InstructionSet, Jumps, Patches, Patching, Role,
    Saved, Table, Word,
};

const CALL: u8 = 0xE8;
const JUMP: u8 = 0xE9;
const INT3: u8 = 0xCC;
/// `lea -128(%rsp), %rsp`, which the routine undoes.
const OVER_RED_ZONE: [u8; 5] = [0x48, 0x8D, 0x64, 0x24, 0x80];
/// How far before an indirect jump the making of its target is looked for.
const RECENT: usize = 12;

impl Patches for X86_64 {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        Some(Box::new(Self))
    }
}

impl Patching for X86_64 {
    fn instruction_sets(&self, _: &object::File<'_>) -> Vec<Box<dyn InstructionSet>> {
        vec![Box::new(Self)]
    }

    fn stack_pointer(&self) -> u16 {
        7
    }

    fn return_address(&self) -> Source {
        Source::Memory {
            base: self.stack_pointer(),
            offset: 0,
        }
    }

    fn saved(&self, register: u16) -> Option<Saved> {
        let (offset, bytes) = match i32::from(register) {
            number @ 0..=15 => (8 * number, 8),
            number @ 17..=32 => (128 + 16 * (number - 17), 16),
            _ => return None,
        };
        Some(Saved {
            offset,
            bytes,
            is_float: bytes == 16,
            as_single: None,
        })
    }

    fn tunes(&self, _: &[Word], _: bool) -> bool {
        false
    }

    fn exception_tables(&self, _: &object::File<'_>) -> Vec<(u64, u64)> {
        Vec::new()
    }
}

impl InstructionSet for X86_64 {
    fn claims(&self, _: u64) -> bool {
        true
    }

    fn jumps(&self) -> Jumps {
        Jumps {
            alignment: 1,
            long: 5,
            short: Some((2, -126..130)),
        }
    }

    fn decode(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        let decoder = Decoder::with_ip(64, text.bytes, text.start, DecoderOptions::NONE);
        let all: Vec<_> = decoder.into_iter().collect();
        let mut decoded = Decoded::default();
        let mut by_offsets = Vec::new();
        for (index, found) in all.iter().enumerate() {
            let (flow, mut role) = kind(found).ok_or(found.ip())?;
            if found.is_ip_rel_memory_operand() {
                let address = found.ip_rel_memory_address();
                match found.mnemonic() {
                    Mnemonic::Lea => decoded.mentions.push(address),
                    _ if !text.from(address).is_empty() => return Err(address),
                    _ => {}
                }
            }
            if flow == Flow::Indirect {
                let maker = maker_of_target(found, &all[index.saturating_sub(RECENT)..index]);
                // Its target is not where it was once a record has moved the stack pointer.
                if found.memory_base() == Register::RSP {
                    role = Role::Fixed;
                }
                if maker.is_some_and(adds_registers) {
                    role = Role::Fixed;
                    by_offsets.push(found.ip());
                }
                let indexed = maker.filter(|maker| maker.memory_index_scale() == 8);
                decoded.tables.extend(indexed.map(|maker| Table {
                    jump: found.ip(),
                    address: maker.memory_displacement64(),
                    base: None,
                }));
            }
            let mut instruction = Instruction::new(found.ip(), found.len(), (flow, role));
            if matches!(flow, Flow::Jump(_)) && !found.is_jmp_short_or_near() {
                // The CPU's own numbers start at `o`, and iced's at "none".
                instruction.condition = Some((found.condition_code() as u8).wrapping_sub(1));
            }
            decoded.instructions.push(instruction);
        }
        // The table's address may have been taken long before the jump.
        for jump in by_offsets {
            decoded
                .tables
                .extend(decoded.mentions.iter().map(|&address| Table {
                    jump,
                    address,
                    base: Some(address),
                }));
        }
        Ok(decoded)
    }

    fn long_jump(&self, out: &mut Assembler, to: u64) {
        relative(out, &[JUMP], to);
    }

    fn short_jump(&self, out: &mut Assembler, to: u64) {
        let distance = out.distance(to, 2, 8);
        out.push(&[0xEB, distance as u8]);
    }

    fn arrive(&self, _: &mut Assembler) {}

    fn resume(&self, out: &mut Assembler, to: u64) {
        relative(out, &[JUMP], to);
    }

    fn fill(&self, out: &mut Assembler, bytes: u64) {
        out.push(&vec![INT3; bytes as usize]);
    }

    fn record(&self, out: &mut Assembler, entry: Event) {
        out.push(&OVER_RED_ZONE);
        // push %rax, in place of a target
        out.push(&[0x50]);
        call(out, entry);
    }

    fn relocate(
        &self,
        out: &mut Assembler,
        instruction: &Instruction,
        bytes: &[u8],
        exit: Option<Event>,
    ) {
        match (instruction.flow, instruction.condition, exit) {
            (Flow::Jump(target), Some(condition), None) => {
                relative(out, &[0x0F, 0x80 | condition], target);
            }
            (Flow::Jump(target), condition, _) => {
                if let Some(condition) = condition {
                    // Over five instructions of five bytes each.
                    out.push(&[0x70 | condition ^ 1, 25]);
                }
                if let Some(exit) = exit {
                    out.push(&OVER_RED_ZONE);
                    push(out, target as u32);
                    call(out, exit);
                }
                relative(out, &[JUMP], target);
            }
            (flow, _, exit) => {
                match (flow, exit) {
                    (Flow::Indirect, Some(exit)) => {
                        out.push(&OVER_RED_ZONE);
                        push_target(out, instruction.address, bytes);
                        call(out, exit);
                    }
                    (_, Some(exit)) => self.record(out, exit),
                    (_, None) => {}
                }
                copy(out, instruction.address, bytes);
            }
        }
    }
}

fn kind(found: &iced_x86::Instruction) -> Option<(Flow, Role)> {
    let target = found.near_branch_target();
    Some(match (found.flow_control(), found.mnemonic()) {
        (_, Mnemonic::INVALID) => return None,
        (_, Mnemonic::Nop | Mnemonic::Int3) => (Flow::Next, Role::Padding),
        (_, Mnemonic::Endbr64) => (Flow::Next, Role::Landing),
        (_, Mnemonic::Hlt) | (FlowControl::Exception, _) => (Flow::Trap, Role::Fixed),
        (FlowControl::Next, _) => (Flow::Next, Role::Plain),
        _ if found.is_jmp_short_or_near() || found.is_jcc_short_or_near() => {
            (Flow::Jump(target), Role::Plain)
        }
        // `loop`, `jrcxz` and `xbegin`
        (FlowControl::ConditionalBranch, _) | (_, Mnemonic::Xbegin) => {
            (Flow::Jump(target), Role::Fixed)
        }
        _ if found.is_jmp_near_indirect() => (Flow::Indirect, Role::Plain),
        _ if found.is_call_near() => (Flow::Call(Some(target)), Role::Fixed),
        (FlowControl::Call | FlowControl::IndirectCall, _) => (Flow::Call(None), Role::Fixed),
        (FlowControl::Interrupt | FlowControl::XbeginXabortXend, _) => (Flow::Next, Role::Fixed),
        _ if found.code() == Code::Retnq => (Flow::Return, Role::Plain),
        _ => (Flow::Odd, Role::Fixed),
    })
}

/// The instruction that loads or computes where `jump` leads, which may be itself.
fn maker_of_target<'a>(
    jump: &'a iced_x86::Instruction,
    before: &'a [iced_x86::Instruction],
) -> Option<&'a iced_x86::Instruction> {
    if jump.op0_kind() != OpKind::Register {
        return Some(jump);
    }
    let mut factory = InstructionInfoFactory::new();
    before.iter().rev().find(|earlier| {
        factory.info(earlier).used_registers().iter().any(|used| {
            used.register().full_register() == jump.op0_register()
                && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
        })
    })
}

fn adds_registers(maker: &iced_x86::Instruction) -> bool {
    match maker.mnemonic() {
        Mnemonic::Add => true,
        Mnemonic::Lea => maker.memory_index() != Register::None,
        _ => false,
    }
}

/// Copies an instruction, and keeps what it reaches from the instruction pointer.
fn copy(out: &mut Assembler, address: u64, bytes: &[u8]) {
    let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    let found = decoder.decode();
    let mut moved = bytes.to_vec();
    if found.is_ip_rel_memory_operand() {
        let field = decoder.get_constant_offsets(&found).displacement_offset();
        let distance = out.distance(found.ip_rel_memory_address(), bytes.len() as u64, 32);
        moved[field..field + 4].copy_from_slice(&distance.to_le_bytes());
    }
    out.push(&moved);
}

/// Pushes where an indirect jump leads, less the address at which the image was loaded.
fn push_target(out: &mut Assembler, address: u64, jump: &[u8]) {
    // A push differs from the jump in its ModRM byte only, which follows the first 0xFF.
    let mut pushing = jump.to_vec();
    let opcode = jump.iter().position(|&byte| byte == 0xFF).unwrap_or(0);
    pushing[opcode + 1] |= 0x10;
    // `notrack` and `bnd` mean nothing to a push.
    for prefix in pushing[..opcode].iter_mut().filter(|byte| **byte == 0xF2) {
        *prefix = 0x3E;
    }
    copy(out, address, &pushing);
    // push %rax; push %rcx; lea to address 0, %rax
    relative(out, &[0x50, 0x51, 0x48, 0x8D, 0x05], 0);
    // A subtraction would change the flags.
    // not %rax; mov 16(%rsp), %rcx; lea 1(%rax, %rcx), %rax; mov %rax, 16(%rsp); pop both
    out.push(&[0x48, 0xF7, 0xD0, 0x48, 0x8B, 0x4C, 0x24, 0x10]);
    out.push(&[
        0x48, 0x8D, 0x44, 0x08, 0x01, 0x48, 0x89, 0x44, 0x24, 0x10, 0x59, 0x58,
    ]);
}

/// The routine pops the number, and the target that was pushed before it.
fn call(out: &mut Assembler, event: Event) {
    push(out, event.number);
    relative(out, &[CALL], event.general);
}

fn push(out: &mut Assembler, number: u32) {
    out.push(&[0x68]);
    out.push(&number.to_le_bytes());
}

fn relative(out: &mut Assembler, opcode: &[u8], to: u64) {
    out.push(opcode);
    let distance = out.distance(to, 4, 32);
    out.push(&distance.to_le_bytes());
}
