//! Sorts RISC-V instructions by what they do with the program counter.

use super::{Code, GP, RA, SP, T0};
use crate::arch::jump_tables::{self, Action, Machine};
use crate::arch::patches::{Decoded, Flow, Instruction, Role};
use crate::arch::{self, Operand, Register, Step, Steps, Text, Values, bits, signed};

/// Where each part of an offset lies in an instruction, its width, and where it goes.
pub type Scattering = &'static [(u32, u32, u32)];
pub const JAL_OFFSET: Scattering = &[(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)];
pub const BRANCH_OFFSET: Scattering = &[(8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)];
#[rustfmt::skip]
pub const SHORT_JUMP_OFFSET: Scattering =
    &[(3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8), (8, 1, 10), (12, 1, 11)];
const SHORT_BRANCH_OFFSET: Scattering = &[(3, 2, 1), (10, 2, 3), (2, 1, 5), (5, 2, 6), (12, 1, 8)];

pub const AUIPC: u32 = 0x17;
pub const JALR: u32 = 0x67;
pub const JAL: u32 = 0x6F;
const BRANCH: u32 = 0x63;
/// `unimp`, in 32 bits.
pub const TRAP: u32 = 0xC000_1073;

/// What an instruction does, as far as moving it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Plain,
    Padding,
    Landing,
    Fixed,
    /// `auipc`: a register and its new value.
    Address(Register, u64),
    /// Its target, and its 32-bit form with no offset.
    Branch(u64, u32),
    /// `jal`, or a `jalr` with the `auipc` before it that sets the register `through`.
    Jump {
        link: Register,
        target: u64,
        through: Option<Register>,
    },
    Indirect {
        link: Register,
        base: Register,
        offset: i64,
    },
    /// `cm.popret` or `cm.popretz`: the `cm.pop` that is in it, and whether it returns 0.
    PopAndReturn(u16, bool),
    FromTrap,
    Breakpoint,
    Reserve,
    StoreIfReserved,
    Trap,
    Odd,
}

fn gather(word: u32, parts: Scattering) -> i64 {
    let part = |&(low, width, to): &_| bits(word, low, width) << to;
    let width = parts.last().map_or(32, |&(_, width, to)| to + width);
    signed(parts.iter().map(part).sum(), width)
}

fn register(word: u32, low: u32) -> Register {
    bits(word, low, 5) as Register
}

/// What these steps add to the stack pointer. `None` if they set it in another way.
pub fn frame_change(steps: &[Step]) -> Option<i64> {
    let change = |step: &Step| match *step {
        Step::Compute {
            to: SP,
            operation: arch::Operation::Add,
            left: Operand::Register(SP),
            right: Operand::Number(amount),
        } => Some(amount),
        Step::Compute { to: SP, .. } | Step::Load { to: SP, .. } => None,
        _ => Some(0),
    };
    steps.iter().map(change).sum()
}

impl Code {
    fn displace(&self, address: u64, offset: i64) -> u64 {
        address.wrapping_add_signed(offset) & u64::MAX >> (64 - 8 * self.cpu.word_bytes())
    }

    /// With its size. `None` for what is cut short, or is a vendor's own and so may be a branch.
    pub fn operation(&self, address: u64, bytes: &[u8]) -> Option<(Operation, usize)> {
        let half = u16::from_le_bytes(*bytes.first_chunk()?);
        if half & 3 != 3 {
            return Some((self.compressed(address, half), 2));
        }
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        let to = register(word, 7);
        let operation = match word & 0x7F {
            AUIPC if to == 0 => Operation::Landing,
            AUIPC => {
                let upper = self.displace(address, signed(word & !0xFFF, 32));
                match bytes[4..]
                    .first_chunk()
                    .map(|&next| u32::from_le_bytes(next))
                {
                    Some(next) if next & 0x707F == JALR && register(next, 15) == to => {
                        let jump = Operation::Jump {
                            link: register(next, 7),
                            target: self.displace(upper, signed(next >> 20, 12)),
                            through: Some(to),
                        };
                        return Some((jump, 8));
                    }
                    _ => Operation::Address(to, upper),
                }
            }
            JAL => Operation::Jump {
                link: to,
                target: self.displace(address, gather(word, JAL_OFFSET)),
                through: None,
            },
            JALR => Operation::Indirect {
                link: to,
                base: register(word, 15),
                offset: signed(word >> 20, 12),
            },
            BRANCH => {
                let target = self.displace(address, gather(word, BRANCH_OFFSET));
                Operation::Branch(target, word & 0x01FF_F07F)
            }
            0x2F if word >> 27 == 2 => Operation::Reserve,
            0x2F if word >> 27 == 3 => Operation::StoreIfReserved,
            0x0B | 0x2B | 0x5B | 0x7B | 0x6B | 0x1F | 0x3F | 0x5F | 0x7F => return None,
            _ => match word {
                0x13 => Operation::Padding,
                TRAP => Operation::Trap,
                0x0010_0073 => Operation::Breakpoint,
                // `mret` and `sret`; then `uret`, `mnret` and `dret`.
                0x3020_0073 | 0x1020_0073 => Operation::FromTrap,
                0x0020_0073 | 0x7020_0073 | 0x7B20_0073 => Operation::Odd,
                // A handler may ask where an `ecall` was. Semihosting puts these shifts round an `ebreak`.
                0x73 | 0x01F0_1013 | 0x4070_5013 => Operation::Fixed,
                _ => Operation::Plain,
            },
        };
        Some((operation, 4))
    }

    fn compressed(&self, address: u64, half: u16) -> Operation {
        let word = u32::from(half);
        let jump = |link| Operation::Jump {
            link,
            target: self.displace(address, gather(word, SHORT_JUMP_OFFSET)),
            through: None,
        };
        match (half & 3, half >> 13) {
            _ if half == 0 => Operation::Trap,
            _ if half == 1 => Operation::Padding,
            _ if half == 0x9002 => Operation::Breakpoint,
            (1, 1) if !self.cpu.is_64 => jump(RA),
            (1, 5) => jump(0),
            (1, 6 | 7) => {
                let test = (8 + bits(word, 7, 3)) << 15 | bits(word, 13, 1) << 12 | BRANCH;
                Operation::Branch(
                    self.displace(address, gather(word, SHORT_BRANCH_OFFSET)),
                    test,
                )
            }
            (2, 4) if register(word, 2) == 0 => Operation::Indirect {
                link: bits(word, 12, 1) as Register,
                base: register(word, 7),
                offset: 0,
            },
            (2, 5) if self.has_pushes => match half >> 8 {
                0xBC | 0xBE => Operation::PopAndReturn(0xBA00 | half & 0xFF, half & 0x200 == 0),
                // `cm.jt` and `cm.jalt`, which go by a table that a CSR points to.
                0xA0 if half & 0x80 == 0 => Operation::Odd,
                0xA0..=0xA3 => Operation::Indirect {
                    link: RA,
                    base: 0,
                    offset: 0,
                },
                _ => Operation::Plain,
            },
            _ => Operation::Plain,
        }
    }

    pub fn steps(&self, address: u64, operation: Operation, bytes: &[u8]) -> Vec<Step> {
        let mut steps = Steps::default();
        let first = u32::from(u16::from_le_bytes([bytes[0], bytes[1]]));
        match operation {
            Operation::Address(to, value) => steps.copy(to, value as i64),
            Operation::Jump { link: 0, .. } | Operation::Indirect { link: 0, .. } => {}
            Operation::Jump { link, .. } | Operation::Indirect { link, .. } => steps.forget(link),
            Operation::Branch(..) => {}
            // `cm.push` and `cm.pop`, of which only the sign is given.
            _ if self.has_pushes && first & 0xFD03 == 0xB802 => {
                steps.add(SP, SP, if first & 0x200 == 0 { -16 } else { 16 });
            }
            // Zba's shifts that add to a base.
            _ if bytes.len() == 4
                && first & 0x1077 == 0x33
                && first >> 13 & 3 != 0
                && bytes[3] >> 1 == 0x10 =>
            {
                let base = register(u32::from(u16::from_le_bytes([bytes[2], bytes[3]])), 4);
                steps.forget(arch::SCRATCH);
                steps.compute(
                    register(first, 7),
                    arch::Operation::Add,
                    base,
                    arch::SCRATCH,
                );
            }
            _ if self.cpu.step(bytes, address, &mut steps).is_some() => {}
            _ if bytes.len() == 4 => steps.forget(register(first, 7)),
            _ => {}
        }
        steps.0
    }

    pub fn decode_all(&self, text: &Text<'_>) -> Result<Decoded, u64> {
        let (mut address, end) = (text.start, text.start + text.bytes.len() as u64);
        let (mut operations, mut actions) = (Vec::new(), Vec::new());
        while address < end {
            if text.state_at(address) == Some(b'd') {
                address += 1;
                continue;
            }
            let bytes = text.from(address);
            let (operation, size) = self.operation(address, bytes).ok_or(address)?;
            operations.push((address, size, operation));
            actions.push(Action {
                steps: self.steps(address, operation, &bytes[..size]),
                ..Action::default()
            });
            address += size as u64;
        }
        let habits = Habits::of(&actions);
        let mut decoded = Decoded {
            is_fragment: self.epilogues.contains_key(&text.start),
            ..Decoded::default()
        };
        // The instructions since an `lr`, which must stay as they are for its `sc` to succeed.
        let mut reserved_for = None;
        for (&(address, size, operation), action) in operations.iter().zip(&mut actions) {
            let mut instruction = Instruction::new(address, size, self.kind(operation, &habits));
            match operation {
                Operation::Branch(..) => instruction.condition = Some(0),
                Operation::Reserve => reserved_for = Some(0),
                Operation::Breakpoint if instruction.end() == end => instruction.flow = Flow::Trap,
                // Linkers fill gaps with zeros.
                Operation::Trap
                    if size == 2
                        && !decoded
                            .instructions
                            .last()
                            .is_some_and(Instruction::goes_on) =>
                {
                    instruction.role = Role::Padding;
                }
                Operation::Indirect {
                    link: 0, base: T0, ..
                } => {
                    decoded.is_fragment |= habits.alternate_link == AlternateLink::Given;
                }
                _ => {}
            }
            if let (
                Operation::Indirect {
                    base, offset: 0, ..
                },
                Flow::Indirect,
            ) = (operation, instruction.flow)
            {
                action.jumps_by = Some(base);
            }
            if let Some(count) = reserved_for {
                instruction.role = Role::Fixed;
                reserved_for =
                    (operation != Operation::StoreIfReserved && count < 16).then_some(count + 1);
            }
            decoded.instructions.push(instruction);
        }
        let machine = Machine {
            pointer_bytes: self.cpu.word_bytes() as u8,
            stack_pointer: SP,
            global_pointer: self.global_pointer.map(|value| (GP, value)),
        };
        jump_tables::explain(&mut decoded, &actions, &machine);
        Ok(decoded)
    }

    fn kind(&self, operation: Operation, habits: &Habits) -> (Flow, Role) {
        let flow = match operation {
            Operation::Padding => return (Flow::Next, Role::Padding),
            Operation::Landing => return (Flow::Next, Role::Landing),
            Operation::Fixed
            | Operation::Breakpoint
            | Operation::Reserve
            | Operation::StoreIfReserved => {
                return (Flow::Next, Role::Fixed);
            }
            Operation::Plain | Operation::Address(..) => Flow::Next,
            Operation::Branch(target, _) => Flow::Jump(target),
            Operation::Jump {
                link: 0, target, ..
            } => {
                let epilogue = self.epilogues.get(&target);
                epilogue.map_or(Flow::Jump(target), |epilogue| epilogue.flow)
            }
            // A shared prologue, which calls nothing. So no unwinder meets its return address.
            Operation::Jump {
                link: T0, target, ..
            } if self.functions.contains(&target) => Flow::Next,
            Operation::Jump { target, .. } => Flow::Call(Some(target)),
            Operation::Indirect {
                link: 0,
                base,
                offset,
            } => match (base, offset) {
                (RA, 0) => Flow::Return,
                (T0, 0) if habits.alternate_link != AlternateLink::Other => Flow::Return,
                (RA | SP, _) => Flow::Odd,
                _ => Flow::Indirect,
            },
            Operation::Indirect { .. } => Flow::Call(None),
            Operation::PopAndReturn(..) => Flow::Return,
            Operation::FromTrap if habits.keeps_its_stack => Flow::Return,
            Operation::FromTrap | Operation::Odd => Flow::Odd,
            Operation::Trap => Flow::Trap,
        };
        (flow, Role::Plain)
    }
}

/// What all of a function shows about its ways out.
struct Habits {
    alternate_link: AlternateLink,
    /// It starts with a frame on the stack that it was given, and takes no other, as a compiled
    /// interrupt handler does.
    keeps_its_stack: bool,
}

/// What t0 holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AlternateLink {
    /// What the caller put there.
    Given,
    ReturnAddress,
    Other,
}

impl Habits {
    fn of(actions: &[Action]) -> Self {
        let steps = actions.iter().flat_map(|action| &action.steps);
        let links = steps.map(|step| match *step {
            Step::Compute {
                to: T0,
                operation: arch::Operation::Add,
                left: Operand::Register(RA),
                right: Operand::Number(0),
            } => AlternateLink::ReturnAddress,
            Step::Compute { to: T0, .. } | Step::Load { to: T0, .. } => AlternateLink::Other,
            _ => AlternateLink::Given,
        });
        let mut changes = actions.iter().map(|action| frame_change(&action.steps));
        Self {
            alternate_link: links.max().unwrap_or(AlternateLink::Given),
            keeps_its_stack: matches!(changes.next(), Some(Some(..0)))
                && changes.all(|change| change.is_some()),
        }
    }
}
