//! x86-64's instructions as steps.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind,
};

use crate::arch::{Operand, Operation, Register, SCRATCH, Steps};

pub const RAX: Register = 0;
pub const RDX: Register = 1;
pub const RSP: Register = 7;
pub const XMM0: Register = 17;
const ST0: Register = 33;

pub fn step(code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
    let instruction = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
    match instruction.flow_control() {
        FlowControl::Next | FlowControl::ConditionalBranch => {}
        FlowControl::Call | FlowControl::IndirectCall => return steps.call(),
        _ => return None,
    }
    if followed(&instruction, steps).is_none() {
        steps.0.clear();
        other(&instruction, steps)?;
    }
    Some(instruction.len() as u64)
}

/// The DWARF number of the whole register.
fn number(register: iced_x86::Register) -> Option<Register> {
    const FIRST_EIGHT: [Register; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
    let whole = register.full_register();
    match whole.number() {
        index if whole.is_gpr() => Some(*FIRST_EIGHT.get(index).unwrap_or(&(index as Register))),
        index @ ..16 if whole.is_zmm() => Some(XMM0 + index as Register),
        _ => None,
    }
}

/// An operand that is a constant or the low end of a register.
fn operand(instruction: &Instruction, index: u32) -> Option<Operand> {
    use iced_x86::Register::{AH, BH, CH, DH};
    match (instruction.op_kind(index), instruction.op_register(index)) {
        (OpKind::Register, AH | BH | CH | DH) => None,
        (OpKind::Register, register) => number(register).map(Operand::Register),
        _ => Some(Operand::Number(
            instruction.try_immediate(index).ok()? as i64
        )),
    }
}

/// The base and offset of a memory operand that has no more than those.
fn address(instruction: &Instruction) -> Option<(Register, i64)> {
    let none = iced_x86::Register::None;
    let is_plain = instruction.memory_index() == none && instruction.segment_prefix() == none;
    let base = number(instruction.memory_base()).filter(|_| is_plain)?;
    Some((base, instruction.memory_displacement64() as i64))
}

/// The instructions through which a value can be followed.
fn followed(instruction: &Instruction, steps: &mut Steps) -> Option<()> {
    use Mnemonic::*;
    let in_memory = instruction.memory_size().size() as u8;
    let width = |index| instruction.op_register(index).size() as u8;
    let to = || match operand(instruction, 0)? {
        Operand::Register(register) => Some(register),
        Operand::Number(_) => None,
    };
    let mut arithmetic = |operation| {
        let right = operand(instruction, 1).filter(|right| matches!(right, Operand::Number(_)));
        steps.keep(SCRATCH, to()?, width(0));
        steps.compute(SCRATCH, operation, SCRATCH, right?);
        steps.keep(to()?, SCRATCH, width(0));
        Some(())
    };
    let widest = match instruction.mnemonic() {
        Add => return arithmetic(Operation::Add),
        Sub => return arithmetic(Operation::Subtract),
        And => return arithmetic(Operation::And),
        Shr | Sar => return arithmetic(Operation::ShiftRight),
        Lea => {
            let (base, offset) = address(instruction)?;
            steps.add(SCRATCH, base, offset);
            steps.keep(to()?, SCRATCH, width(0));
            return Some(());
        }
        Push => {
            let from = operand(instruction, 0).unwrap_or_else(|| {
                steps.forget(SCRATCH);
                SCRATCH.into()
            });
            steps.store(from, 8, RSP, -8);
            steps.add(RSP, RSP, -8);
            return Some(());
        }
        // A `long double` is copied through the top of the x87 stack.
        kind @ (Fld | Fstp) if in_memory == 10 => {
            let (base, offset) = address(instruction)?;
            steps.transfer(kind == Fld, ST0, 10, base, offset);
            if kind == Fstp {
                steps.forget(ST0);
            }
            return Some(());
        }
        Movss | Vmovss | Movd | Vmovd => 4,
        Movsd | Vmovsd | Movq | Vmovq | Movlps | Movlpd | Vmovlps | Vmovlpd => 8,
        Mov | Movzx | Movsx | Movsxd | Movaps | Vmovaps | Movapd | Vmovapd | Movups | Vmovups
        | Movupd | Vmovupd | Movdqa | Vmovdqa | Movdqu | Vmovdqu => 16,
        _ => return Option::None,
    };
    let is_masked = instruction.op_mask() != iced_x86::Register::None;
    if instruction.op_count() != 2 || is_masked || in_memory > 16 {
        return Option::None;
    }
    match (instruction.op0_kind(), instruction.op1_kind()) {
        (OpKind::Memory, _) => {
            let (base, offset) = address(instruction)?;
            steps.store(operand(instruction, 1)?, in_memory, base, offset);
        }
        (_, OpKind::Memory) => {
            let (base, offset) = address(instruction)?;
            steps.load(to()?, in_memory, base, offset);
        }
        (_, OpKind::Register) => steps.keep(to()?, operand(instruction, 1)?, widest.min(width(1))),
        _ => steps.keep(to()?, operand(instruction, 1)?, width(0)),
    }
    Some(())
}

/// Any other instruction spoils what it writes.
fn other(instruction: &Instruction, steps: &mut Steps) -> Option<()> {
    if instruction.is_string_instruction() {
        return None;
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let only_reads = |access| {
        use OpAccess::{CondRead, NoMemAccess, Read};
        matches!(access, Read | CondRead | NoMemAccess)
    };
    let registers = (info.used_registers().iter())
        .filter_map(|used| Some((number(used.register())?, used.access())));
    // `sbb eax, eax` and `cvtsi2sd` count as reads of what they replace, so those are left out.
    let is_real_read = |register: Register, access| match access {
        OpAccess::Read => true,
        OpAccess::ReadWrite => instruction.mnemonic() != Mnemonic::Sbb && register < XMM0,
        _ => false,
    };
    for (register, _) in registers.clone().filter(|&(at, how)| is_real_read(at, how)) {
        steps.read(register);
    }
    let writes_memory = (info.used_memory().iter()).any(|used| !only_reads(used.access()));
    if let Some((base, offset)) = address(instruction).filter(|_| writes_memory) {
        steps.forget(SCRATCH);
        let bytes = instruction.memory_size().size().min(64) as u8;
        steps.store(SCRATCH, bytes, base, offset);
    }
    for (register, _) in registers.filter(|&(_, access)| !only_reads(access)) {
        steps.forget(register);
    }
    if instruction.fpu_stack_increment_info().writes_top() {
        steps.forget(ST0);
    }
    Some(())
}
