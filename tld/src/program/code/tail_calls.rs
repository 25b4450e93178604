//! Which functions may come back to themselves by tail calls alone.

use std::collections::{HashMap, HashSet};

use object::SectionIndex;

use super::{Code, Routine, Site, sites_within};
use crate::arch::patches::{Flow, InstructionSet, Role};

/// Where a routine starts.
type Place = (SectionIndex, u64);

pub struct TailCalls<'a> {
    code: &'a Code<'a>,
    sites: Vec<Site>,
    sets: Vec<Box<dyn InstructionSet>>,
    /// The routines that each jumps to, or `None` if it may be any.
    targets: HashMap<Place, Option<Vec<Place>>>,
}

impl<'a> TailCalls<'a> {
    pub fn new(code: &'a Code<'a>) -> Self {
        let sets = code
            .cpu
            .patching()
            .map(|patching| patching.instruction_sets(&code.elf));
        Self {
            code,
            sites: code.sites(),
            sets: sets.unwrap_or_default(),
            targets: HashMap::new(),
        }
    }

    pub fn may_loop(&mut self, routine: &Routine<'_>) -> bool {
        let start = (routine.section, routine.range.start);
        let (mut pending, mut seen) = (vec![start], HashSet::new());
        while let Some(place) = pending.pop() {
            if !self.targets.contains_key(&place) {
                self.targets.insert(place, self.jumps_from(place));
            }
            match &self.targets[&place] {
                Some(targets) if !targets.contains(&start) => {
                    pending.extend(targets.iter().filter(|&&next| seen.insert(next)))
                }
                _ => return true,
            }
        }
        false
    }

    fn jumps_from(&self, (section, start): Place) -> Option<Vec<Place>> {
        let Some(Routine { range, .. }) = self.code.containing(section, start) else {
            return Some(Vec::new());
        };
        let text = self.code.text(section, range);
        let value = start | text.mode_at(start, self.code.cpu.encoding());
        let decoded = self
            .sets
            .iter()
            .find(|set| set.claims(value))
            .and_then(|set| set.decode(&text).ok());
        let mut targets = Vec::new();
        for instruction in decoded.iter().flat_map(|decoded| &decoded.instructions) {
            let relocated = sites_within(
                &self.sites,
                section,
                &(instruction.address..instruction.end()),
            );
            let target = match (instruction.flow, relocated.first()) {
                (Flow::Indirect, _) if instruction.role != Role::Fixed => return None,
                (Flow::Jump(_), Some(site)) => self.code.destination(site)?,
                (Flow::Jump(target), None) => (section, target),
                _ => continue,
            };
            if target.0 != section || !range.contains(&target.1) {
                let routine = self.code.containing(target.0, target.1);
                targets.extend(routine.map(|routine| (routine.section, routine.range.start)));
            }
        }
        Some(targets)
    }
}
