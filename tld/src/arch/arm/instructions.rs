//! Reads Thumb and ARM code.

use object::elf;

use super::Arm;
use crate::arch::{
    Branch, Effect, Encoding, Insight, Instructions, Reference, SiteKind, Stack, Text,
};

impl Instructions for Arm {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 1,
            delay_slot: 0,
            hides_addends: true,
            insight: Insight::HandWrittenCode,
        }
    }

    fn classify(&self, text: &Text<'_>, references: &mut [Reference]) {
        for reference in references {
            reference.kind = match reference.r_type {
                elf::R_ARM_THM_PC22 | elf::R_ARM_CALL | elf::R_ARM_PC24 | elf::R_ARM_PLT32 => {
                    SiteKind::Call
                }
                elf::R_ARM_THM_JUMP24 | elf::R_ARM_THM_JUMP19 | elf::R_ARM_JUMP24 => SiteKind::Jump,
                elf::R_ARM_THM_PC11 | elf::R_ARM_THM_PC9 => SiteKind::ShortJump,
                _ => SiteKind::Address,
            };
            if let Some(&word) = text.from(reference.offset).first_chunk()
                && reference.r_type == elf::R_ARM_ABS32
                && !self.big_endian
            {
                reference.addend = i32::from_le_bytes(word).into();
            }
        }
    }

    fn effects(&self, text: &Text<'_>) -> Vec<Effect> {
        if text.state_at(text.start) == Some(b'a') {
            let words = text.words(u32::from_le_bytes);
            let words = words.filter(|&(at, _)| text.state_at(at) == Some(b'a'));
            return words.filter_map(|(_, word)| arm_effect(word)).collect();
        }
        thumb(text)
            .filter_map(|(_, first, second)| thumb_effect(first, second))
            .collect()
    }

    fn branches(&self, text: &Text<'_>) -> Vec<Branch> {
        let branch = |(at, first, second): (u64, u16, u16)| {
            Some(Branch {
                place: at..at + 2,
                target: at.wrapping_add_signed(thumb_branch(first, second)?),
                is_call: second & 0x4000 != 0,
            })
        };
        thumb(text).filter_map(branch).collect()
    }

    fn uses_wide_vectors(&self, _: &[String], _: &[Text<'_>]) -> bool {
        false
    }

    fn vector_table(&self, lowest_section: &[u8]) -> Option<Vec<u64>> {
        // After the stack pointer come reset, NMI and the four faults.
        let words = lowest_section.as_chunks().0.iter().skip(1).take(6);
        let words = words.map(|&word| u64::from(u32::from_le_bytes(word)));
        // Every handler's address has the Thumb bit. After one that has not, the table has ended.
        let handlers = words.take_while(|&word| word & 1 == 1 || word == 0);
        self.is_cortex_m()
            .then(|| handlers.filter(|&word| word != 0).collect())
    }
}

/// Each Thumb instruction's place and halves. The second half of a short one is zero.
fn thumb(text: &Text<'_>) -> impl Iterator<Item = (u64, u16, u16)> {
    let halves = text
        .bytes
        .as_chunks()
        .0
        .iter()
        .map(|&half| u16::from_le_bytes(half));
    let mut halves = ((text.start..).step_by(2).zip(halves))
        .filter(|&(at, _)| text.state_at(at).is_none_or(|state| state == b't'));
    std::iter::from_fn(move || {
        let (at, first) = halves.next()?;
        let second = if first >= 0xE800 { halves.next()?.1 } else { 0 };
        Some((at, first, second))
    })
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
        // bxns, which leaves the secure state
        0x4704..=0x477C if first & 0x87 == 0x04 => Effect::ReturnsFromTrap,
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
    // add fp, sp, #n; mov fp, sp
    } else if matches(0xFFFF_F000, 0xE28D_B000) || word == 0xE1A0_B00D {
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
