//! Sorts Thumb instructions by what they do with the program counter.

use super::thumb::Thumb;
use super::{ALWAYS, LR, PC};
use crate::arch::Text;
use crate::arch::patches::{Decoded, Flow, Instruction, Role, displaced};

/// The conditions of `cbz` and `cbnz`, after the CPU's sixteen.
pub const IF_ZERO: u8 = 16;
/// A branch reaches 2 KiB, so only a longer function needs `bl` to jump within itself.
const NEAR: usize = 2048;

/// What an instruction does, as far as moving it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Plain,
    Padding,
    Landing,
    Fixed,
    /// `it`, with the condition and the mask.
    IfThen(u8),
    Branch(u64, Option<u8>),
    Call(Option<u64>),
    /// `bx` or `mov pc`, with the register.
    Exchange(u16),
    /// A pop of the program counter, and of these registers.
    Pop(u16),
    /// A pop of the program counter alone, and the same pop into lr.
    PopOnly([u16; 2]),
    /// A jump by a table that follows, of halfword offsets that have this many bytes.
    Table(usize),
    /// The same, where the size of the offsets is not told.
    Offsets,
    /// A jump that only a switch makes, to an address that may be in a table that follows.
    Switch,
    /// `adr`: a register and its new value.
    Address(u16, u64),
    /// A load from this address, and the same load from `[base]`.
    Literal {
        address: u64,
        base: u16,
        load: [u16; 2],
    },
    /// The same for a floating-point register, from `[r0]`.
    FloatLiteral(u64, [u16; 2]),
    Trap,
    Odd,
    Unknown,
}

pub fn is_wide(first: u16) -> bool {
    first >= 0xE800
}

pub fn halfword(bytes: &[u8], index: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(2 * index..)?.first_chunk()?))
}

impl Thumb {
    pub fn operation(&self, address: u64, bytes: &[u8]) -> Operation {
        match (halfword(bytes, 0), halfword(bytes, 1)) {
            (Some(first), _) if !is_wide(first) => narrow(address, first),
            (Some(first), Some(second)) => self.wide(address, first, second),
            _ => Operation::Unknown,
        }
    }

    fn wide(&self, address: u64, first: u16, second: u16) -> Operation {
        let (base, target) = (first & 15, second >> 12);
        let literal = |offset: u16, is_up: bool| match is_up {
            true => ((address + 4) & !3) + u64::from(offset),
            false => ((address + 4) & !3).wrapping_sub(offset.into()),
        };
        let is_up = first & 0x80 != 0;
        match first {
            0xF000..=0xF7FF if second & 0x8000 != 0 => control(address, first, second),
            // `sg`
            0xE97F if second == 0xE97F => Operation::Landing,
            0xE8BD if second & 0xC000 == 0x8000 => Operation::Pop(second & 0x7FFF),
            0xF85D if second >> 8 == 0xFB => Operation::PopOnly([first, second ^ 0x1000]),
            0xE8DF if second & 0xFFE0 == 0xF000 => {
                Operation::Table(1 + usize::from(second & 0x10 != 0))
            }
            0xE8D0..=0xE8DE if second & 0xFFE0 == 0xF000 => Operation::Offsets,
            // `rfe`, and any other load of several registers and the program counter.
            _ if first & 0xFE50 == 0xE810 && second & 0x8000 != 0 && base != PC => Operation::Odd,
            // `ldrd`
            0xE95F | 0xE9DF => Operation::Literal {
                address: literal((second & 0xFF) << 2, is_up),
                base: target,
                load: [0xE9D0 | target, second & 0xFF00],
            },
            // Exclusive loads and stores.
            _ if first & 0xFF60 == 0xE840 => Operation::Fixed,
            0xF850..=0xF85E if target == PC && second & 0xFF0 == 0x020 => Operation::Switch,
            _ if first & 0xFF70 == 0xF850 && target == PC => Operation::Odd,
            _ if first & 0xFE1F == 0xF81F && target > 12 => Operation::Fixed,
            _ if first & 0xFE1F == 0xF81F => Operation::Literal {
                address: literal(second & 0xFFF, is_up),
                base: target,
                load: [first & 0xFFF0 | 0x80 | target, target << 12],
            },
            _ if matches!(first & 0xFBFF, 0xF20F | 0xF2AF) => {
                let offset = (first & 0x400) << 1 | (second & 0x7000) >> 4 | second & 0xFF;
                Operation::Address(second >> 8 & 15, literal(offset, !is_up))
            }
            // `bxaut`
            0xFB50..=0xFB5F if second & 0x0FF0 == 0x0F10 => Operation::Odd,
            // `vldr`
            _ if first & 0xFF3F == 0xED1F && second & 0x0E00 == 0x0A00 => Operation::FloatLiteral(
                literal((second & 0xFF) << 2, is_up),
                [first & 0xFFF0 | 0x80, second & 0xFF00],
            ),
            _ if first & 0xEE0F == 0xEC0F => Operation::Fixed,
            // Helium's instructions may be in a predicated block.
            _ if self.is_cortex_m
                && first & 0xEC00 == 0xEC00
                && (first & 0x300 == 0x300 || second & 0xE00 != 0xA00) =>
            {
                Operation::Fixed
            }
            _ => Operation::Plain,
        }
    }

    pub fn decode_all(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        let mut decoded = Decoded::default();
        let (mut address, end) = (text.start, text.start + text.bytes.len() as u64);
        // The CPU's own form of an IT block's state: a condition, and a mask that shifts into it.
        let mut if_then = 0_u8;
        while address < end {
            match text.state_at(address) {
                Some(b't') => {}
                Some(b'd') => {
                    address += 2;
                    continue;
                }
                _ => return Err(address),
            }
            let bytes = text.from(address);
            let operation = self.operation(address, bytes);
            let size = 2 + 2 * usize::from(halfword(bytes, 0).is_some_and(is_wide));
            let kind = (self.kind(operation, text, &decoded.instructions)).ok_or(address)?;
            let mut instruction = Instruction::new(address, size, kind);
            if if_then & 15 != 0 {
                instruction.is_bound = true;
                instruction.condition = Some(if_then >> 4);
                if_then = if_then & 0xE0 | if_then << 1 & 0x1F;
            }
            match operation {
                Operation::IfThen(state) => if_then = state,
                Operation::Branch(_, Some(condition)) => instruction.condition = Some(condition),
                _ => {}
            }
            if let Operation::Address(_, address) = operation {
                decoded.mentions.push(address & !1);
            }
            if instruction.flow == Flow::Indirect
                || (self.is_narrow && matches!(instruction.flow, Flow::Call(_)))
            {
                self.note_cases(operation, &instruction, text, &mut decoded);
            }
            if self.is_narrow {
                guard_new_stack(bytes, text, &mut decoded.instructions);
            }
            decoded.instructions.push(instruction);
            address = instruction.end();
        }
        Ok(decoded)
    }

    fn kind(
        &self,
        operation: Operation,
        text: &Text<'_>,
        before: &[Instruction],
    ) -> Option<(Flow, Role)> {
        let pops = |register: u16| {
            let mut recent = before.iter().rev().take(3);
            recent.any(|earlier| {
                let first = halfword(text.from(earlier.address), 0).unwrap_or(0);
                first & 0xFF00 == 0xBC00 && (first & 0xFF) >> register == 1
            })
        };
        // A function's address has its Thumb bit already, so only a label's needs `orr`.
        let is_label = |register: u16| {
            before.iter().rev().take(3).any(|earlier| {
                let [first, second] = [0, 1].map(|half| halfword(text.from(earlier.address), half));
                first.is_some_and(|first| first >> 4 == 0xF04) && second == Some(register << 8 | 1)
            })
        };
        let is_far_jump = |target: u64| {
            let offset = target.wrapping_sub(text.start) as usize;
            self.is_narrow && text.bytes.len() > NEAR && (1..text.bytes.len()).contains(&offset)
        };
        Some(match operation {
            Operation::Padding => (Flow::Next, Role::Padding),
            Operation::Landing => (Flow::Next, Role::Landing),
            Operation::Fixed => (Flow::Next, Role::Fixed),
            Operation::Branch(target, _) => (Flow::Jump(target), Role::Plain),
            Operation::Call(Some(target)) if is_far_jump(target) => {
                (Flow::Jump(target), Role::Fixed)
            }
            Operation::Call(target) => (Flow::Call(target), Role::Fixed),
            Operation::Exchange(LR) | Operation::Pop(_) | Operation::PopOnly(_) => {
                (Flow::Return, Role::Plain)
            }
            // Without Thumb-2 the return address cannot be popped into lr.
            Operation::Exchange(register) if self.is_narrow && pops(register) => {
                (Flow::Return, Role::Plain)
            }
            Operation::Exchange(register) if is_label(register) => (Flow::Indirect, Role::Fixed),
            Operation::Exchange(_) => (Flow::Indirect, Role::Plain),
            Operation::Table(_) | Operation::Offsets | Operation::Switch => {
                (Flow::Indirect, Role::Fixed)
            }
            Operation::Trap => (Flow::Trap, Role::Fixed),
            Operation::Odd => (Flow::Odd, Role::Fixed),
            Operation::Unknown => return None,
            Operation::Plain
            | Operation::IfThen(_)
            | Operation::Address(..)
            | Operation::Literal { .. }
            | Operation::FloatLiteral(..) => (Flow::Next, Role::Plain),
        })
    }

    fn note_cases(
        &self,
        operation: Operation,
        instruction: &Instruction,
        text: &Text<'_>,
        decoded: &mut Decoded,
    ) {
        let jump = instruction.address;
        let (start, table) = data_after(text, instruction.end());
        let takes_address = |earlier: &Instruction| {
            let operation = self.operation(earlier.address, text.from(earlier.address));
            matches!(operation, Operation::Address(_, address) if address == start)
        };
        let is_addressed = decoded.instructions.iter().rev().take(4).any(takes_address);
        let mut add = |base: u64, width: usize, is_signed: bool| {
            // Whole words are aligned and count bytes. Anything less counts halfwords.
            let (skipped, scale) = if width == 4 { (start & 2, 1) } else { (0, 2) };
            let entries = table.get(skipped as usize..).unwrap_or_default();
            for entry in entries.chunks_exact(width) {
                let number = entry
                    .iter()
                    .rfold(0, |high, &low| high << 8 | u32::from(low));
                let bits = if is_signed {
                    8 * width as u32 + scale - 1
                } else {
                    32
                };
                let target = displaced(base, number * scale, bits) & 0xFFFF_FFFE;
                decoded.cases.push((jump, target));
            }
        };
        match operation {
            Operation::Table(width) => add(jump + 4, width, false),
            Operation::Offsets => (1..=2).for_each(|width| add(jump + 4, width, false)),
            Operation::Switch => add(0, 4, false),
            Operation::Exchange(..LR) if is_addressed => add(start, 4, true),
            // GCC's helpers for a switch return to a case, by the table after the call.
            Operation::Call(_) => {
                for (width, is_signed) in [(1, false), (1, true), (2, false), (2, true)] {
                    add(jump + 4, width, is_signed);
                }
                add(start + (start & 2), 4, true);
            }
            _ => {}
        }
    }
}

/// GCC may store in room from `alloca` before it moves the stack pointer there, where a long jump
/// would push. So if `next` moves it, nothing may move since the pointer was read.
fn guard_new_stack(next: &[u8], text: &Text<'_>, before: &mut [Instruction]) {
    const SET_SP: u16 = 0x4685;
    const SET_FROM_FRAME: u16 = 0x46BD;
    const READ_SP: u16 = 0x4668;
    if halfword(next, 0).is_some_and(|code| code & 0xFF87 == SET_SP && code != SET_FROM_FRAME) {
        let code = |earlier: &Instruction| halfword(text.from(earlier.address), 0).unwrap_or(0);
        let read = before
            .iter()
            .rposition(|earlier| code(earlier) & 0xFF78 == READ_SP);
        let since = before.iter_mut().skip(read.unwrap_or(usize::MAX));
        for earlier in since.filter(|earlier| earlier.flow == Flow::Next) {
            earlier.role = Role::Fixed;
        }
    }
}

/// The address and bytes of the data that starts at `address`, or after one `nop` there.
fn data_after<'a>(text: &Text<'a>, address: u64) -> (u64, &'a [u8]) {
    let is_data = |place: u64| text.state_at(place) == Some(b'd');
    let is_nop = matches!(halfword(text.from(address), 0), Some(0xBF00 | 0x46C0));
    let start = address + 2 * u64::from(is_nop && !is_data(address));
    let bytes = text.from(start);
    let length = (start..)
        .take(bytes.len())
        .take_while(|&place| is_data(place));
    (start, &bytes[..length.count()])
}

fn narrow(address: u64, code: u16) -> Operation {
    let literal = ((address + 4) & !3) + u64::from(code & 0xFF) * 4;
    let low = code >> 8 & 7;
    let (source, destination) = (code >> 3 & 15, code >> 4 & 8 | code & 7);
    let branch = |bits: u32| displaced(address + 4, u32::from(code) << 1, bits);
    match code {
        0x0000 | 0x46C0 | 0xBF00 => Operation::Padding,
        0x46F7 => Operation::Exchange(LR),
        0x4400..=0x44FF if destination == PC => Operation::Offsets,
        0x4600..=0x46FF if destination == PC => Operation::Switch,
        0x4400..=0x46FF if source == PC => Operation::Fixed,
        0x4700..=0x477F if source == PC => Operation::Odd,
        0x4700..=0x477F => Operation::Exchange(source),
        0x4780..=0x47FF => Operation::Call(None),
        0x4800..=0x4FFF => Operation::Literal {
            address: literal,
            base: low,
            load: [0x6800 | low << 3 | low, 0],
        },
        0xA000..=0xA7FF => Operation::Address(low, literal),
        _ if code & 0xF500 == 0xB100 => {
            let offset = (code & 0x200) >> 3 | (code & 0xF8) >> 2;
            Operation::Branch(address + 4 + u64::from(offset), Some(IF_ZERO))
        }
        0xBD00..=0xBDFF => Operation::Pop(code & 0xFF),
        // `bkpt` and `svc`, whose handlers look at where they are.
        0xBE00..=0xBEFF | 0xDF00..=0xDFFF => Operation::Fixed,
        0xBF00..=0xBFFF if code & 15 != 0 => Operation::IfThen(code as u8),
        0xDE00..=0xDEFF => Operation::Trap,
        0xD000..=0xDDFF => Operation::Branch(branch(9), Some((code >> 8 & 15) as u8)),
        0xE000..=0xE7FF => Operation::Branch(branch(12), None),
        _ => Operation::Plain,
    }
}

/// The wide branches, and what shares their encoding.
fn control(address: u64, first: u16, second: u16) -> Operation {
    let (high, low) = (u32::from(first), u32::from(second));
    let (sign, j1, j2) = (high >> 10 & 1, low >> 13 & 1, low >> 11 & 1);
    let (i1, i2) = (j1 ^ sign ^ 1, j2 ^ sign ^ 1);
    let far = sign << 24 | i1 << 23 | i2 << 22 | (high & 0x3FF) << 12 | (low & 0x7FF) << 1;
    let near = sign << 20 | j2 << 19 | j1 << 18 | (high & 0x3F) << 12 | (low & 0x7FF) << 1;
    let condition = (first >> 6 & 15) as u8;
    match (second & 0x5000, first, second) {
        (0x5000, ..) => Operation::Call(Some(displaced(address + 4, far, 25))),
        // Armv8.1-M's loops.
        (0x4000, ..) if second & 1 != 0 => Operation::Unknown,
        (0x4000, ..) => Operation::Call(Some(displaced((address + 4) & !3, far, 25))),
        (0x1000, ..) => Operation::Branch(displaced(address + 4, far, 25), None),
        _ if condition < ALWAYS => {
            Operation::Branch(displaced(address + 4, near, 21), Some(condition))
        }
        (_, 0xF3AF, 0x8000) => Operation::Padding,
        // `pacbti` and `bti`
        (_, 0xF3AF, 0x800D | 0x800F) => Operation::Landing,
        // `bxj` and `subs pc, lr`
        (_, 0xF3C0..=0xF3DF, _) => Operation::Odd,
        (_, 0xF7F0..=0xF7FF, 0xA000..=0xAFFF) => Operation::Trap,
        // `hvc` and `smc`
        (_, 0xF7E0..=0xF7FF, _) => Operation::Fixed,
        _ => Operation::Plain,
    }
}
