//! Patches for Thumb and ARM code. The routines that they call are in `generators/arm/patch.s.j2`.

mod a32;
mod a32_decode;
mod thumb;
mod thumb_decode;

use object::{Object, ObjectSection};

use self::a32::A32;
use self::thumb::Thumb;
use super::Arm;
use crate::abi::Source;
use crate::arch::patches::{InstructionSet, Patches, Patching, Saved, Word, displaced};

const SP: u16 = 13;
const LR: u16 = 14;
const PC: u16 = 15;
/// The condition that always holds.
const ALWAYS: u8 = 14;

impl Patches for Arm {
    fn patching(&self) -> Option<Box<dyn Patching>> {
        (!self.big_endian).then(|| Box::new(self.clone()) as _)
    }
}

impl Arm {
    /// Whether it is an ARMv6T2, or at least an ARMv7.
    fn has_thumb2(&self) -> bool {
        matches!(self.version(), Some(8 | 10..)) && !self.is_thumb1()
    }
}

impl Patching for Arm {
    fn instruction_sets(&self, _: &object::File<'_>) -> Vec<Box<dyn InstructionSet>> {
        let thumb = Thumb {
            is_narrow: self.is_thumb1(),
            is_cortex_m: self.is_cortex_m(),
        };
        match (self.is_cortex_m(), self.has_thumb2()) {
            (true, _) => vec![Box::new(thumb)],
            (false, true) => vec![Box::new(thumb), Box::new(A32)],
            (false, false) => vec![Box::new(A32)],
        }
    }

    fn stack_pointer(&self) -> u16 {
        SP
    }

    fn return_address(&self) -> Source {
        Source::Register(LR)
    }

    fn saved(&self, register: u16) -> Option<Saved> {
        // From the lowest address: d0 to d7; r8 to r12, sp and the flags; r2 to r7; the return
        // address; and what the trampoline pushed: r0, r1 and lr.
        let (word, bytes) = match i32::from(register) {
            number @ 8..=13 => (number - 8, 4),
            number @ 2..=7 => (number + 5, 4),
            number @ 0..=1 => (number + 14, 4),
            14 => (16, 4),
            number @ 64..=79 if self.fpu() != 0 => (number - 64 - 16, 4),
            number @ 256..=263 if self.fpu() != 0 => (2 * (number - 256) - 16, 8),
            _ => return None,
        };
        Some(Saved {
            offset: 4 * word,
            bytes,
            is_float: word < 0,
            as_single: None,
        })
    }

    fn tunes(&self, words: &[Word], is_by_hand: bool) -> bool {
        let is_at_hand = |word: &Word| match word.offset {
            None => word.register < 4,
            Some(offset) => word.register == SP && (0..256).contains(&offset),
        };
        is_by_hand && self.is_cortex_m() && self.has_thumb2() && words.iter().all(is_at_hand)
    }

    fn exception_tables(&self, image: &object::File<'_>) -> Vec<(u64, u64)> {
        const CANNOT_UNWIND: u32 = 1;
        const COMPACT: u32 = 1 << 31;
        let word = |address: u64| {
            let mut sections = image.sections().filter(|section| {
                // Debug sections have addresses too.
                !matches!(section.name(), Ok(name) if name.starts_with(".debug"))
            });
            let bytes = sections.find_map(|section| section.data_range(address, 4).ok()?)?;
            Some(u32::from_le_bytes(*bytes.first_chunk()?))
        };
        let is_index = |section: &object::Section<'_, '_>| matches!(section.flags(), object::SectionFlags::Elf { sh_type, .. } if sh_type == object::elf::SHT_ARM_EXIDX);
        let mut tables = Vec::new();
        for index in image.sections().filter(is_index) {
            let (words, _) = index.data().unwrap_or_default().as_chunks::<4>();
            for (place, pair) in (index.address()..).step_by(8).zip(words.chunks_exact(2)) {
                let [function, entry] = [pair[0], pair[1]].map(u32::from_le_bytes);
                if entry == CANNOT_UNWIND || entry & COMPACT != 0 {
                    continue;
                }
                // The personality routine comes first, then a count of words that unwind the frame.
                let entry = displaced(place + 4, entry, 31);
                if let (Some(..COMPACT), Some(unwinding)) = (word(entry), word(entry + 4)) {
                    let table = entry + 8 + 4 * u64::from(unwinding >> 24);
                    tables.push((displaced(place, function, 31) & !1, table));
                }
            }
        }
        tables
    }
}
