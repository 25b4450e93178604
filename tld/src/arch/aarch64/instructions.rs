//! Reads A64 code.

use object::elf;

use super::AArch64;
use super::patches::{Transfer, transfer};
use super::steps::{self, FP, LR, SP};
use crate::arch::{
    Branch, Effect, Encoding, Insight, Instructions, Operand, Reference, SCRATCH, SiteKind, Stack,
    Step, Steps, Text,
};

const MSR_SP_EL0: u32 = 0xD518_4100;
const MSR_SPSEL: u32 = 0xD500_40BF;

impl Instructions for AArch64 {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 0,
            delay_slot: 0,
            hides_addends: false,
            insight: Insight::HandWrittenCode,
        }
    }

    fn classify(&self, _: &Text<'_>, references: &mut [Reference]) {
        for reference in references {
            reference.kind = match reference.r_type {
                elf::R_AARCH64_CALL26 => SiteKind::Call,
                elf::R_AARCH64_JUMP26 => SiteKind::Jump,
                elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_TSTBR14 => SiteKind::ShortJump,
                _ => SiteKind::Address,
            };
        }
    }

    fn effects(&self, text: &Text<'_>) -> Vec<Effect> {
        let mut effects = Vec::new();
        for (address, word) in instructions(text) {
            if matches!(transfer(address, word), Some(Transfer::FromTrap)) {
                effects.push(Effect::ReturnsFromTrap);
            } else if word & !31 == MSR_SP_EL0 || word & !0x100 == MSR_SPSEL {
                effects.push(Effect::TouchesStack(Stack::ProcessSet));
            }
            let mut steps = Steps::default();
            steps::step(word, address, &mut steps);
            effects.extend(steps.0.into_iter().filter_map(effect));
        }
        effects
    }

    fn branches(&self, text: &Text<'_>) -> Vec<Branch> {
        let branch = |(at, word)| {
            let (target, is_call) = match transfer(at, word)? {
                Transfer::Call(target) => (target, true),
                Transfer::Jump(target) | Transfer::Conditional(target) => (target, false),
                _ => return None,
            };
            Some(Branch {
                place: at..at + 4,
                target,
                is_call,
            })
        };
        instructions(text).filter_map(branch).collect()
    }

    fn uses_wide_vectors(&self, _: &[String], _: &[Text<'_>]) -> bool {
        false
    }

    fn vector_table(&self, _: &[u8]) -> Option<Vec<u64>> {
        None
    }
}

/// Each word that is not marked as data, and its place.
pub(super) fn instructions<'a>(text: &'a Text<'_>) -> impl Iterator<Item = (u64, u32)> + 'a {
    let words = text.words(u32::from_le_bytes);
    words.filter(|&(at, _)| text.state_at(at) != Some(b'd'))
}

fn effect(step: Step) -> Option<Effect> {
    const STACK: Operand = Operand::Register(SP);
    Some(match step {
        Step::Compute { to, left, .. } => match (to, left) {
            (SP, STACK) => Effect::MakesFrame,
            (SP, _) => Effect::TouchesStack(Stack::Loaded),
            (FP, STACK) => Effect::SetsFramePointer,
            (SCRATCH, _) => return None,
            (_, STACK) => Effect::ReadsStackPointer,
            _ => return None,
        },
        Step::Store {
            from: Operand::Register(LR),
            base,
            ..
        } => match base {
            STACK => Effect::SavesReturnAddress,
            _ => Effect::ReadsContext,
        },
        _ => return None,
    })
}
