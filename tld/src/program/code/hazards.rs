//! The few things that can only be learnt from a function's instructions.

use super::{Code, Routine, Site, sites_within};
use crate::arch::{Effect, Stack};

/// Why a function cannot be called from a C shim as others are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// It returns from a trap, so it is entered with no register to spare.
    TrapReturn,
    /// It switches stacks, or looks at the stack pointer or return address that it was called with.
    Context,
    /// It reads the stack pointer as GCC's `interrupt` handlers may, only to align it.
    /// That is harmless if a compiler wrote it.
    Alignment,
}

impl Code<'_> {
    fn effects(&self, routine: &Routine<'_>) -> Vec<Effect> {
        self.cpu
            .effects(&self.text(routine.section, &routine.range))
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

    /// The branches from `caller` to a routine that the assembler resolved: from where, to where.
    pub fn fixed_branches(&self, caller: &Routine<'_>, sites: &[Site]) -> Vec<(u64, u64)> {
        let Routine { section, range, .. } = caller;
        let branches = self.cpu.branches(&self.text(*section, range)).into_iter();
        branches
            .filter(|branch| branch.is_call || !range.contains(&branch.target))
            .filter(|branch| sites_within(sites, *section, &branch.place).is_empty())
            .map(|branch| (branch.place.start, branch.target))
            .filter(|&(_, target)| !self.starting_at(*section, target).is_empty())
            .collect()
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
