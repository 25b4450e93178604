//! The few things that can only be learnt from a function's instructions.

use std::ops::Range;

use object::SectionIndex;

use super::Arch;
use super::code::{Code, Routine, Site, sites_within};

/// Why a function cannot be called from a C shim as others are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// It returns from a trap, so it is entered with no register to spare.
    TrapReturn,
    /// It switches stacks, or looks at the stack pointer or return address that it was called with.
    Context,
    /// It reads the stack pointer as GCC's `interrupt` handlers on Cortex-M do, only to align it.
    /// That is harmless if a compiler wrote it.
    Alignment,
}

/// What one instruction does, as far as matters here.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    ReturnsFromTrap,
    TouchesStack(Stack),
    /// Compiled code does this only after it has saved the return address.
    ReadsContext,
    SavesReturnAddress,
    /// Compiled code takes the stack's address only once it has made a frame there.
    ReadsStackPointer,
    MakesFrame,
    /// Compiled code that moves the stack pointer at will, for `alloca`, has done this first.
    SetsFramePointer,
    RoundsDown,
}

/// What an instruction does to the choice of stack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stack {
    /// The stack pointer gets a value from memory or from another register.
    Loaded,
    /// It gets an address that the linker chose.
    Fixed,
    /// It is exchanged with RISC-V's scratch register.
    Swapped,
    /// Cortex-M's MSP or PSP is read.
    Read,
    MainSet,
    ProcessSet,
    /// SPARC's register windows are rearranged.
    Windows,
}

impl Code<'_> {
    fn effects(&self, routine: &Routine<'_>) -> Vec<Effect> {
        let bytes = self.bytes(routine.section, &routine.range);
        match self.arch {
            Arch::Arm if self.state_at(routine.section, routine.range.start) == b'a' => {
                words(bytes, u32::from_le_bytes)
                    .filter_map(arm_effect)
                    .collect()
            }
            Arch::Arm => (self.thumb(routine.section, &routine.range))
                .filter_map(|(_, first, second)| thumb_effect(first, second))
                .collect(),
            Arch::RiscV => riscv(bytes).filter_map(riscv_effect).collect(),
            Arch::Sparc => words(bytes, u32::from_be_bytes)
                .filter_map(sparc_effect)
                .collect(),
            Arch::X86_64 if bytes.ends_with(&[0x48, 0xCF]) => vec![Effect::ReturnsFromTrap],
            // Instructions of any length cannot be told apart cheaply, but compilers end a naked
            // function with `ud2`.
            Arch::X86_64 if bytes.ends_with(&[0x0F, 0x0B]) => {
                bytes.windows(3).filter_map(x86_effect).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn hazard(&self, routine: &Routine<'_>) -> Option<Hazard> {
        let effects = self.effects(routine);
        let has = |effect| effects.contains(&effect);
        let is_realigned = is_realigned(&effects);
        let touches_stack = effects.iter().any(|effect| match effect {
            Effect::TouchesStack(Stack::Loaded) => !has(Effect::SetsFramePointer) && !is_realigned,
            effect => matches!(effect, Effect::TouchesStack(_)),
        });
        let mut unsaved = effects
            .iter()
            .take_while(|&&effect| effect != Effect::SavesReturnAddress);
        let is_frameless = effects.first() == Some(&Effect::ReadsStackPointer) && !is_realigned;
        if has(Effect::ReturnsFromTrap) {
            Some(Hazard::TrapReturn)
        } else if is_frameless
            || unsaved.any(|&effect| effect == Effect::ReadsContext)
            || touches_stack
        {
            Some(Hazard::Context)
        } else {
            is_realigned.then_some(Hazard::Alignment)
        }
    }

    /// Whether it can leave one stack for another, and so be part of a scheduler.
    pub fn switches_stacks(&self, routine: &Routine<'_>) -> bool {
        let effects = self.effects(routine);
        let has = |effect| effects.contains(&effect);
        let stack = |change| has(Effect::TouchesStack(change));
        stack(Stack::ProcessSet)
            || stack(Stack::Loaded) && !has(Effect::SetsFramePointer) && !is_realigned(&effects)
            // A boot loader or a fault handler takes a new stack too, but never comes back.
            || stack(Stack::MainSet) && (stack(Stack::Read) || has(Effect::ReadsStackPointer))
            || stack(Stack::Swapped) && has(Effect::ReturnsFromTrap)
    }

    /// Whether [`Self::hazard`] can be relied on for hand-written code.
    pub fn understands_assembly(&self) -> bool {
        matches!(self.arch, Arch::Arm | Arch::RiscV | Arch::Sparc)
    }

    /// The branches from `caller` to a routine that the assembler resolved: from where, to where.
    pub fn fixed_branches(&self, caller: &Routine<'_>, sites: &[Site]) -> Vec<(u64, u64)> {
        let Routine { section, range, .. } = caller;
        let bytes = self.bytes(*section, range);
        // The place of each branch, where it leads, and whether it is a call.
        let branches: Vec<(u64, i64, bool)> = match self.arch {
            Arch::X86_64 => (range.start..)
                .zip(0..bytes.len())
                .filter_map(|(at, index)| match bytes[index..] {
                    [0xEB, near, ..] => Some((at, 2 + i64::from(near as i8), false)),
                    [opcode @ (0xE8 | 0xE9), a, b, c, d, ..] => Some((
                        at,
                        5 + i64::from(i32::from_le_bytes([a, b, c, d])),
                        opcode == 0xE8,
                    )),
                    _ => None,
                })
                .collect(),
            Arch::Arm => (self.thumb(*section, range))
                .filter_map(|(at, first, second)| {
                    Some((at, thumb_branch(first, second)?, second & 0x4000 != 0))
                })
                .collect(),
            Arch::Sparc => (range.start..)
                .step_by(4)
                .zip(words(bytes, u32::from_be_bytes))
                .filter(|(_, word)| word >> 30 == 1)
                .map(|(at, word)| (at, i64::from((word << 2) as i32), true))
                .collect(),
            _ => Vec::new(),
        };
        let fixed = branches
            .into_iter()
            .filter(|&(at, ..)| sites_within(sites, *section, &(at..at + 2)).is_empty());
        fixed
            .map(|(at, distance, is_call)| (at, at.wrapping_add_signed(distance), is_call))
            .filter(|(_, target, is_call)| *is_call || !range.contains(target))
            .map(|(at, target, _)| (at, target))
            .filter(|&(_, target)| !self.starting_at(*section, target).is_empty())
            .collect()
    }

    /// Where the code uses a site's value. Thumb keeps addresses in a pool after the code.
    pub fn place_of_use(&self, site: &Site, within: &Range<u64>) -> u64 {
        if self.arch != Arch::Arm || self.state_at(site.section, site.offset) != b'd' {
            return site.offset;
        }
        let loads = self
            .thumb(site.section, within)
            .filter(|&(at, first, second)| {
                let distance = match first {
                    0x4800..=0x4FFF => (first & 0xFF) * 4,
                    0xF8DF => second & 0xFFF,
                    _ => return false,
                };
                ((at + 4) & !3) + u64::from(distance) == site.offset
            });
        loads.last().map_or(site.offset, |(at, ..)| at)
    }

    /// Each Thumb instruction's place and halves. The second half of a short one is zero.
    fn thumb(
        &self,
        section: SectionIndex,
        range: &Range<u64>,
    ) -> impl Iterator<Item = (u64, u16, u16)> {
        let halves = self
            .bytes(section, range)
            .as_chunks()
            .0
            .iter()
            .map(|&half| u16::from_le_bytes(half));
        let mut halves = (range.start..)
            .step_by(2)
            .zip(halves)
            .filter(move |&(at, _)| self.state_at(section, at) == b't');
        std::iter::from_fn(move || {
            let (at, first) = halves.next()?;
            Some((
                at,
                first,
                if first >= 0xE800 { halves.next()?.1 } else { 0 },
            ))
        })
    }
}

/// `mov r0, sp; bic r1, r0, #7; mov sp, r1`
fn is_realigned(effects: &[Effect]) -> bool {
    effects.starts_with(&[
        Effect::ReadsStackPointer,
        Effect::RoundsDown,
        Effect::TouchesStack(Stack::Loaded),
    ])
}

fn words(bytes: &[u8], decode: fn([u8; 4]) -> u32) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(move |&word| decode(word))
}

/// The distance of a `b` or `bl`.
fn thumb_branch(first: u16, second: u16) -> Option<i64> {
    let (first, second) = (i32::from(first), i32::from(second));
    let distance = if first >> 11 == 0b11100 {
        first << 21 >> 20
    } else if first >> 11 == 0b11110 && second & 0x9000 == 0x9000 {
        let high = |bit: i32| !((second >> bit) ^ (first >> 10)) & 1;
        (first << 21 >> 31 << 24)
            | high(13) << 23
            | high(11) << 22
            | (first & 0x3FF) << 12
            | (second & 0x7FF) << 1
    } else {
        return None;
    };
    Some(i64::from(distance) + 4)
}

fn thumb_effect(first: u16, second: u16) -> Option<Effect> {
    const SP: u16 = 13;
    const LR: u16 = 14;
    const MSP: u16 = 8;
    const PSP: u16 = 9;
    let (base, transferred) = (first & 0xF, second >> 12);
    let (is_special, special) = (second & 0xD000 == 0x8000, second & 0xFF);
    Some(match first {
        // add r7, sp, #n; mov r7, sp
        0xAF00..=0xAFFF | 0x466F => Effect::SetsFramePointer,
        0xF10D | 0xF50D | 0xF20D | 0xF60D if second & 0x8F00 == 0x0700 => Effect::SetsFramePointer,
        0xF020 if second == 0x0107 => Effect::RoundsDown,
        // push {..., lr}; str lr, [sp, #-4]!
        0xB500..=0xB5FF => Effect::SavesReturnAddress,
        0xE92D if second & (1 << LR) != 0 => Effect::SavesReturnAddress,
        0xF84D if transferred == LR => Effect::SavesReturnAddress,
        // push; sub sp, #n; vpush
        0xB400..=0xB4FF | 0xE92D | 0xB080..=0xB0FF | 0xF1AD | 0xF5AD | 0xF2AD | 0xF6AD | 0xED2D => {
            Effect::MakesFrame
        }
        // mov sp, rN; mov rN, lr; mov rN, sp
        0x4600..=0x46FF if first & 0x87 == 0x85 => Effect::TouchesStack(Stack::Loaded),
        0x4600..=0x46FF if (first >> 3) & 0xF == LR => Effect::ReadsContext,
        0x4600..=0x46FF if (first >> 3) & 0xF == SP => Effect::ReadsStackPointer,
        // mrs rN, msp or psp; msr msp or psp, rN
        0xF3EF if is_special && matches!(special, MSP | PSP) => Effect::TouchesStack(Stack::Read),
        0xF380..=0xF38F if is_special && special == MSP => Effect::TouchesStack(Stack::MainSet),
        0xF380..=0xF38F if is_special && special == PSP => Effect::TouchesStack(Stack::ProcessSet),
        // ldr sp, =address
        0xF85F | 0xF8DF if transferred == SP => Effect::TouchesStack(Stack::Fixed),
        // tst lr, #n
        0xF01E if second & 0x8F00 == 0x0F00 => Effect::ReadsContext,
        // ldr sp, [rN]; str lr, [rN]; stm rN, {..., lr}
        0xF850..=0xF85F | 0xF8D0..=0xF8DF if transferred == SP => {
            Effect::TouchesStack(Stack::Loaded)
        }
        0xF840..=0xF84F | 0xF8C0..=0xF8CF if transferred == LR && base != SP => {
            Effect::ReadsContext
        }
        0xE880..=0xE88F | 0xE8A0..=0xE8AF if second & (1 << LR) != 0 => Effect::ReadsContext,
        // subs pc, lr, #n
        0xF3DE if second & 0xFF00 == 0x8F00 => Effect::ReturnsFromTrap,
        _ => return None,
    })
}

fn arm_effect(word: u32) -> Option<Effect> {
    let matches = |mask: u32, value: u32| word & mask == value;
    // subs pc, lr, #n; movs pc, lr; ldm sp!, {..., pc}^
    if matches(0xFFFF_FF00, 0xE25E_F000) || word == 0xE1B0_F00E || matches(0xFE50_8000, 0xE850_8000)
    {
        Some(Effect::ReturnsFromTrap)
    } else if matches(0xFFFF_4000, 0xE92D_4000) || word == 0xE52D_E004 {
        Some(Effect::SavesReturnAddress)
    } else if matches(0xFFFF_F000, 0xE28D_B000) {
        Some(Effect::SetsFramePointer)
    // ldr sp, =address
    } else if matches(0xFE5F_F000, 0xE41F_D000) {
        Some(Effect::TouchesStack(Stack::Fixed))
    // ldr sp, [rN]; mov sp, rN
    } else if matches(0xFE50_F000, 0xE410_D000) || matches(0xFFFF_FFF0, 0xE1A0_D000) {
        Some(Effect::TouchesStack(Stack::Loaded))
    // stm rN, {..., lr}; str lr, [rN]
    } else if matches(0xFE10_4000, 0xE800_4000) || matches(0xFE50_F000, 0xE400_E000) {
        Some(Effect::ReadsContext)
    } else {
        None
    }
}

/// Each instruction. The low two bits say whether it has 16 bits or 32.
fn riscv(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let mut halves = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&half| u32::from(u16::from_le_bytes(half)));
    std::iter::from_fn(move || {
        let low = halves.next()?;
        Some(if low & 3 == 3 {
            low | halves.next()? << 16
        } else {
            low
        })
    })
}

fn riscv_effect(word: u32) -> Option<Effect> {
    const RA: u32 = 1;
    const SP: u32 = 2;
    const GP: u32 = 3;
    const S0: u32 = 8;
    let (destination, base, stored) = ((word >> 7) & 31, (word >> 15) & 31, (word >> 20) & 31);
    Some(match word & 0x7F {
        // mret, sret, uret
        _ if matches!(word, 0x3020_0073 | 0x1020_0073 | 0x0020_0073) => Effect::ReturnsFromTrap,
        // c.addi4spn s0, sp, n; c.mv sp, rN
        _ if word & 0xFFFF_E01F == 0 && word != 0 => Effect::SetsFramePointer,
        _ if word & 0xFFFF_FF83 == 0x8102 && word & 0x7C != 0 => {
            Effect::TouchesStack(Stack::Loaded)
        }
        // addi s0, sp, n; addi sp, rN, n
        0x13 if destination == S0 && base == SP => Effect::SetsFramePointer,
        0x13 if destination == SP && matches!(base, 0 | GP) => Effect::TouchesStack(Stack::Fixed),
        0x13 if destination == SP && base != SP => Effect::TouchesStack(Stack::Loaded),
        // A load into sp, or a swap with a CSR.
        0x03 if destination == SP => Effect::TouchesStack(Stack::Loaded),
        0x73 if destination == SP => Effect::TouchesStack(Stack::Swapped),
        // c.lwsp sp
        _ if word & 0xFFFF_EF83 == 0x4102 => Effect::TouchesStack(Stack::Loaded),
        0x23 if stored == RA && base != SP => Effect::ReadsContext,
        0x23 if stored == RA => Effect::SavesReturnAddress,
        // c.swsp ra; c.sdsp ra
        _ if word & 0xFFFF_C07F == 0xC006 => Effect::SavesReturnAddress,
        _ => return None,
    })
}

fn sparc_effect(word: u32) -> Option<Effect> {
    const SP: u32 = 14;
    const O7: u32 = 15;
    const FP: u32 = 30;
    let (register, base) = ((word >> 25) & 31, (word >> 14) & 31);
    Some(match (word >> 30, (word >> 19) & 0x3F) {
        (2, 0x39) => Effect::ReturnsFromTrap,
        // A write to %wim.
        (2, 0x32) => Effect::TouchesStack(Stack::Windows),
        (2, 0x3C) => Effect::SavesReturnAddress,
        // ld and ldd; st and std.
        (3, 0x00 | 0x03) if matches!(register, SP | FP) && !matches!(base, SP | FP) => {
            Effect::TouchesStack(Stack::Loaded)
        }
        (3, 0x04) if register == O7 && base != SP => Effect::ReadsContext,
        (3, 0x07) if register == SP => Effect::ReadsContext,
        _ => return None,
    })
}

/// A `mov` between %rsp and memory or another register.
fn x86_effect(bytes: &[u8]) -> Option<Effect> {
    let &[0x48 | 0x49, 0x89 | 0x8B, operands] = bytes else {
        return None;
    };
    let with_memory = operands >> 6 != 3 && (operands >> 3) & 7 == 4;
    (with_memory || bytes[..2] == [0x48, 0x89] && operands & 0xC7 == 0xC4)
        .then_some(Effect::TouchesStack(Stack::Loaded))
}
