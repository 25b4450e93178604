//! Reads SPARC V8 code.

use object::elf;

use super::Sparc;
use crate::arch::{
    Branch, Effect, Encoding, Insight, Instructions, Reference, SiteKind, Stack, Text,
};

impl Instructions for Sparc {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 0,
            delay_slot: 4,
            hides_addends: false,
            insight: Insight::HandWrittenCode,
        }
    }

    fn classify(&self, _: &Text<'_>, references: &mut [Reference]) {
        for reference in references {
            reference.kind = match reference.r_type {
                elf::R_SPARC_WDISP30 | elf::R_SPARC_WPLT30 => SiteKind::Call,
                elf::R_SPARC_WDISP22 => SiteKind::Jump,
                _ => SiteKind::Address,
            };
        }
    }

    fn effects(&self, text: &Text<'_>) -> Vec<Effect> {
        text.words(u32::from_be_bytes)
            .filter_map(|(_, word)| effect(word))
            .collect()
    }

    fn branches(&self, text: &Text<'_>) -> Vec<Branch> {
        let calls = text
            .words(u32::from_be_bytes)
            .filter(|(_, word)| word >> 30 == 1);
        let branch = |(at, word): (u64, u32)| Branch {
            place: at..at + 4,
            target: at.wrapping_add_signed(((word << 2) as i32).into()),
            is_call: true,
        };
        calls.map(branch).collect()
    }

    fn uses_wide_vectors(&self, _: &[String], _: &[Text<'_>]) -> bool {
        false
    }

    fn vector_table(&self, _: &[u8]) -> Option<Vec<u64>> {
        None
    }
}

fn effect(word: u32) -> Option<Effect> {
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
