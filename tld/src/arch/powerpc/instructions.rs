//! Reads PowerPC code.

use object::elf;

use super::PowerPc;
use super::patches::{Destination, Transfer, transfer};
use super::steps::{self, LR, SP};
use crate::arch::{
    Branch, Effect, Encoding, Insight, Instructions, Operand, Reference, Register, SCRATCH,
    SiteKind, Stack, Step, Steps, Text,
};

/// Epilogues work out the caller's stack pointer in this.
const R11: Register = 11;

impl Instructions for PowerPc {
    fn encoding(&self) -> Encoding {
        Encoding {
            mode_bits: 0,
            delay_slot: 0,
            hides_addends: false,
            insight: Insight::HandWrittenCode,
        }
    }

    fn classify(&self, text: &Text<'_>, references: &mut [Reference]) {
        for reference in references {
            let links = text
                .from(reference.offset)
                .get(3)
                .is_some_and(|last| last & 1 == 1);
            reference.kind = match reference.r_type {
                elf::R_PPC_REL24
                | elf::R_PPC_PLTREL24
                | elf::R_PPC_LOCAL24PC
                | elf::R_PPC_ADDR24 => {
                    if links {
                        SiteKind::Call
                    } else {
                        SiteKind::Jump
                    }
                }
                elf::R_PPC_REL14 | elf::R_PPC_REL14_BRTAKEN | elf::R_PPC_REL14_BRNTAKEN => {
                    SiteKind::ShortJump
                }
                _ => SiteKind::Address,
            };
            // That addend says where the caller keeps its table of addresses.
            if reference.r_type == elf::R_PPC_PLTREL24 {
                reference.addend = 0;
            }
        }
    }

    fn effects(&self, text: &Text<'_>) -> Vec<Effect> {
        let (mut effects, mut link) = (Vec::new(), None);
        for (address, word) in text.words(u32::from_be_bytes) {
            if transfer(address, word).is_some_and(|found| found.to == Destination::Interrupted) {
                effects.push(Effect::ReturnsFromTrap);
            }
            let mut steps = Steps::default();
            steps::step(word, address, &mut steps);
            effects.extend(
                steps
                    .0
                    .into_iter()
                    .filter_map(|step| effect(step, &mut link)),
            );
        }
        effects
    }

    fn branches(&self, text: &Text<'_>) -> Vec<Branch> {
        let branch = |(at, word)| match transfer(at, word)? {
            Transfer {
                to: Destination::Address(target),
                links,
                ..
            } => Some(Branch {
                place: at..at + 4,
                target,
                is_call: links,
            }),
            _ => None,
        };
        text.words(u32::from_be_bytes).filter_map(branch).collect()
    }

    fn uses_wide_vectors(&self, _: &[String], _: &[Text<'_>]) -> bool {
        false
    }

    fn vector_table(&self, _: &[u8]) -> Option<Vec<u64>> {
        None
    }
}

/// `link` is the register that has a copy of the return address.
fn effect(step: Step, link: &mut Option<Register>) -> Option<Effect> {
    const STACK: Operand = Operand::Register(SP);
    if let Step::Compute { to, .. } | Step::Load { to, .. } = step {
        link.take_if(|link| *link == to);
    }
    Some(match step {
        Step::Compute { to, left, .. } => match (to, left) {
            (SP, Operand::Register(SP | R11 | SCRATCH)) => return None,
            (SP, Operand::Number(_)) => Effect::TouchesStack(Stack::Fixed),
            (SP, _) => Effect::TouchesStack(Stack::Loaded),
            (30 | 31, STACK) => Effect::SetsFramePointer,
            (..32, Operand::Register(LR)) => {
                *link = Some(to);
                return None;
            }
            _ => return None,
        },
        Step::Load { to: SP, base, .. } if base != STACK => Effect::TouchesStack(Stack::Loaded),
        Step::Store {
            from: Operand::Register(from),
            base,
            ..
        } => match base {
            STACK if Some(from) == *link => Effect::SavesReturnAddress,
            // A large frame is made with an indexed store.
            STACK | Operand::Register(SCRATCH) => return None,
            _ if from == SP || Some(from) == *link => Effect::ReadsContext,
            _ => return None,
        },
        _ => return None,
    })
}
