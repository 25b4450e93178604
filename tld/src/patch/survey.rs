//! What can be patched in an image.

use std::collections::BTreeMap;

use super::functions::{Functions, target};
use super::image::{Image, Section};
use super::placement::{Fallback, Placement};
use super::{Doubt, Reach};
use crate::arch::Cpu;
use crate::arch::patches::Flow;
use crate::error::Result;
use crate::program::Transfer;

/// An image, with its functions decoded.
pub struct Survey<'a> {
    pub(super) image: Image<'a>,
    pub(super) functions: Functions<'a>,
}

impl<'a> Survey<'a> {
    /// `None` if there are no patches for the CPU.
    pub fn new(bytes: &'a [u8], cpu: &'a Cpu) -> Result<Option<Self>> {
        let Some(patching) = cpu.patching() else {
            return Ok(None);
        };
        let image = Image::read(bytes, cpu)?;
        let functions = Functions::read(&image, &*patching);
        Ok(Some(Self { image, functions }))
    }

    /// How much can be patched of the function that each symbol's value stands for, if all are.
    pub fn reach(&self, symbol_values: &[u64]) -> Vec<Reach> {
        let found: Vec<_> = symbol_values
            .iter()
            .map(|&value| self.function(value))
            .collect();
        let wanted = found.iter().flatten().map(|&index| (index, true)).collect();
        let placement = self.rehearse(&wanted, Fallback::EntryOnly);
        let reach = |found| match (found, &placement) {
            (Ok(index), Some((placement, _))) => placement.reach[&index].clone(),
            (Ok(_), None) => Reach::Nothing(Doubt::NotAFunction),
            (Err(doubt), _) => Reach::Nothing(doubt),
        };
        found.into_iter().map(reach).collect()
    }

    /// Whether every way out of the function is one that a patch can follow.
    pub fn finds_exits(&self, symbol_value: u64) -> bool {
        let body = |index: usize| self.functions.all[index].body.as_ref();
        let found = self.function(symbol_value);
        found.is_ok_and(|index| body(index).is_ok_and(|body| body.exits.is_ok()))
    }

    pub fn transfers(&self) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for (index, function) in self.functions.all.iter().enumerate() {
            let Ok(body) = &function.body else { continue };
            let mut next_join = body.instructions.last().map_or(0, |last| last.end());
            for (at, (instruction, facts)) in
                body.instructions.iter().zip(&body.facts).enumerate().rev()
            {
                let is_call = matches!(instruction.flow, Flow::Call(_));
                let leaves = |&to: &u64| is_call || self.functions.containing(to) != Some(index);
                let is_exit = || body.exits.as_ref().is_ok_and(|exits| exits.contains(&at));
                let through_pointer =
                    (instruction.flow == Flow::Indirect && is_exit()).then_some(None);
                let to = target(instruction)
                    .filter(leaves)
                    .map(Some)
                    .or(through_pointer);
                transfers.extend(to.map(|to| Transfer {
                    from: function.symbol_value,
                    to,
                    returns_to: is_call.then(|| instruction.end()),
                    next_join,
                }));
                if facts.is_pinned || facts.is_jumped_to {
                    next_join = instruction.address;
                }
            }
        }
        transfers
    }

    pub(super) fn function(&self, symbol_value: u64) -> Result<usize, Doubt> {
        self.functions.at(self.image.cpu.code_address(symbol_value))
    }

    /// Places patches as if there were room for the trampolines, whose address it also gives.
    pub(super) fn rehearse(
        &self,
        wanted: &BTreeMap<usize, bool>,
        fallback: Fallback,
    ) -> Option<(Placement, u64)> {
        let home = self.likely_home()?;
        let pool = [home.address, home.range().end];
        let placement =
            Placement::new(&self.image, &self.functions, wanted, (home, pool), fallback);
        Some((placement, pool[1].next_multiple_of(16)))
    }

    /// Where a linker script would put one more `.text`.
    fn likely_home(&self) -> Option<&Section<'a>> {
        let code = self.image.sections.iter().filter(|section| section.is_code);
        code.max_by_key(|section| (section.name == ".text", section.bytes.len()))
    }
}
