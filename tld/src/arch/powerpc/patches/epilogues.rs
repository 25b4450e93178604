//! Epilogues that functions share, such as `_restgpr_29_x` under GCC's `-Os`.
//!
//! A function jumps to one with its frame still there, which is a return and no tail call. So a
//! trampoline runs a copy of it, and records the exit after that.

use std::collections::HashMap;

use object::{Object, ObjectKind, ObjectSection, SectionKind};

use crate::arch::bits;

/// `mr r1, r11; blr`
const ENDING: [u8; 8] = [0x7D, 0x61, 0x5B, 0x78, 0x4E, 0x80, 0x00, 0x20];

/// For each place from which code only restores registers by r11, drops the frame and returns: that
/// code without its `blr`.
pub fn find(image: &object::File<'_>) -> HashMap<u64, Vec<u8>> {
    let mut found = HashMap::new();
    let is_linked = image.kind() != ObjectKind::Relocatable;
    let sections = image.sections();
    for section in sections.filter(|section| is_linked && section.kind() == SectionKind::Text) {
        let bytes = section.data().unwrap_or_default();
        for ending in memchr::memmem::find_iter(bytes, &ENDING).filter(|at| at % 4 == 0) {
            let before = bytes[..ending].as_chunks().0.iter().rev();
            let count = before
                .take_while(|&&word| restores(u32::from_be_bytes(word)))
                .count();
            for start in (ending - 4 * count..ending).step_by(4) {
                found.insert(
                    section.address() + start as u64,
                    bytes[start..ending + 4].to_vec(),
                );
            }
        }
    }
    found
}

fn restores(word: u32) -> bool {
    const MTLR_R0: u32 = 0x7C08_03A6;
    // lwz, lmw and lfd
    word == MTLR_R0 || matches!(word >> 26, 32 | 46 | 50) && bits(word, 16, 5) == 11
}
