//! Decodes the patched image again, and holds it against the image as it was.

use std::collections::{BTreeMap, BTreeSet};

use super::flow::Body;
use super::functions::{Functions, target};
use super::image::Image;
use super::trampolines::Changes;
use super::windows::{Layout, WayIn, span};
use crate::arch::Text;
use crate::arch::patches::{Flow, Instruction};

pub struct Check<'a> {
    pub before: &'a Image<'a>,
    pub after: &'a Image<'a>,
    pub functions: &'a Functions<'a>,
    pub layouts: &'a BTreeMap<usize, Layout>,
    pub changes: &'a Changes,
}

/// A function, and what is wrong with it.
type Fault = (usize, &'static str);

impl Check<'_> {
    pub fn run(&self) -> Result<(), Fault> {
        let mut changed = BTreeSet::new();
        for edit in &self.changes.edits {
            changed.extend(edit.start..edit.address());
        }
        // Of the changed bytes, only the first of a window may still be jumped to.
        let mut gone = changed.clone();
        for (index, body, layout) in self.patched() {
            for window in layout
                .windows
                .iter()
                .filter(|window| window.way_in != WayIn::Redirected)
            {
                gone.remove(&span(body, &window.instructions).start);
            }
            self.check_jumps(index, body, layout)
                .map_err(|why| (index, why))?;
        }
        for (index, function) in self.functions.all.iter().enumerate() {
            let Ok(body) = &function.body else { continue };
            let windows = self
                .layouts
                .get(&index)
                .map_or(&[][..], |layout| &layout.windows);
            let moved: BTreeSet<_> = windows
                .iter()
                .flat_map(|window| window.instructions.clone())
                .collect();
            for (number, (instruction, facts)) in
                body.instructions.iter().zip(&body.facts).enumerate()
            {
                // An enclosed function answers for its own instructions.
                if self.functions.before(instruction.address) != Some(index) {
                    continue;
                }
                let stays = !moved.contains(&number) && !facts.is_dead;
                if stays
                    && changed
                        .range(instruction.address..instruction.end())
                        .next()
                        .is_some()
                {
                    return Err((index, "an instruction was overwritten"));
                }
                let leads_astray =
                    stays && target(instruction).is_some_and(|to| gone.contains(&to));
                if leads_astray || (facts.is_pinned && gone.contains(&instruction.address)) {
                    return Err((index, "a jump leads into a patch"));
                }
            }
        }
        for (index, ..) in self.patched() {
            let trampolines = self
                .trampolines(index)
                .ok_or((index, "a trampoline does not decode"))?;
            let own = &self.changes.trampolines[&index];
            let starts: BTreeSet<_> = trampolines.iter().map(|each| each.address).collect();
            let is_astray =
                |to: u64| gone.contains(&to) || (own.contains(&to) && !starts.contains(&to));
            if trampolines.iter().filter_map(target).any(is_astray) {
                return Err((index, "a trampoline leads astray"));
            }
            if trampolines.last().is_some_and(Instruction::goes_on) {
                return Err((index, "a trampoline runs on"));
            }
        }
        Ok(())
    }

    fn patched(&self) -> impl Iterator<Item = (usize, &Body, &Layout)> {
        let layouts = self.layouts.iter();
        layouts.filter_map(|(&index, layout)| {
            Some((index, self.functions.all[index].body.as_ref().ok()?, layout))
        })
    }

    /// Each window must now lead to one of the function's trampolines.
    fn check_jumps(&self, index: usize, body: &Body, layout: &Layout) -> Result<(), &'static str> {
        let set = &self.functions.sets[self.functions.all[index].set];
        let jumps = set.jumps();
        let destination = |from: u64, size: u64| {
            let decoded = set.decode(&self.after.text(&(from..from + size))).ok()?;
            let last = decoded.instructions.last()?;
            target(last).filter(|_| last.condition.is_none() && last.flow != Flow::Next)
        };
        for window in &layout.windows {
            let start = span(body, &window.instructions).start;
            let long = match (window.way_in, &jumps.short) {
                (WayIn::Redirected, _) => continue,
                (WayIn::Hop(_), Some((size, _))) => destination(start, *size),
                _ => Some(start),
            };
            let trampoline = long.and_then(|long| destination(long, jumps.long));
            if !trampoline.is_some_and(|to| self.changes.trampolines[&index].contains(&to)) {
                return Err("a patch does not lead to its trampoline");
            }
        }
        Ok(())
    }

    fn trampolines(&self, index: usize) -> Option<Vec<Instruction>> {
        let (function, range) = (
            &self.functions.all[index],
            &self.changes.trampolines[&index],
        );
        let start = function.parts[0].start;
        let code = self
            .before
            .text(&function.parts[0])
            .state_at(start)
            .unwrap_or(0);
        let data = &self.changes.pool.data;
        let first = data.partition_point(|constants| constants.start < range.start);
        let own = data[first..]
            .iter()
            .take_while(|constants| constants.start < range.end);
        let marks = own.flat_map(|constants| [(constants.start, b'd'), (constants.end, code)]);
        let mapping: Vec<_> = std::iter::once((range.start, code)).chain(marks).collect();
        let text = Text {
            mapping: &mapping,
            ..self.after.text(range)
        };
        let decoded = self.functions.sets[function.set].decode(&text);
        decoded.ok().map(|decoded| decoded.instructions)
    }
}
