//! Decides how much of each function can be patched, and where.

use std::collections::BTreeMap;

use super::functions::Functions;
use super::hops::Hops;
use super::image::{Image, Section};
use super::windows::Layout;
use super::{Doubt, Reach};
use crate::arch::patches::{Assembler, Flow};

pub struct Placement {
    /// By function. One that is not traced may have windows too, as room for its neighbours' hops.
    pub layouts: BTreeMap<usize, Layout>,
    /// For each function that was asked for.
    pub reach: BTreeMap<usize, Reach>,
}

/// What to do with a function whose exits are wanted and cannot be had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    EntryOnly,
    Nothing,
}

impl Placement {
    /// `wanted` says of each function whether its exits are. The trampolines are at the addresses
    /// from `pool[0]` to `pool[1]`, in the section `home`.
    pub fn new(
        image: &Image<'_>,
        functions: &Functions<'_>,
        wanted: &BTreeMap<usize, bool>,
        (home, pool): (&Section<'_>, [u64; 2]),
        fallback: Fallback,
    ) -> Self {
        let obstacle = |index: usize| {
            let function = &functions.all[index];
            let mut ends = function
                .parts
                .iter()
                .flat_map(|part| [part.start, part.end - 1]);
            ends.find_map(|address| {
                if image.section_at(address)?.load_offset != home.load_offset {
                    return Some(Doubt::RunsFromRam);
                }
                let mut jumps = Assembler::at(address & !3);
                for end in pool {
                    functions.sets[function.set].long_jump(&mut jumps, end & !3);
                }
                jumps.falls_short.then_some(Doubt::OutOfReach)
            })
            .or_else(|| jumps_too_far(image, functions, index, pool).then_some(Doubt::OutOfReach))
        };
        let mut reach = BTreeMap::new();
        for (&index, &wants_exits) in wanted {
            let found = match (&functions.all[index].body, obstacle(index)) {
                (Err(doubt), _) => Reach::Nothing(doubt.clone()),
                (_, Some(doubt)) => Reach::Nothing(doubt),
                (Ok(body), None) => match &body.exits {
                    Err(doubt) if wants_exits => fallback.without_exits(doubt.clone()),
                    _ => Reach::Whole,
                },
            };
            reach.insert(index, found);
        }
        let mut placement = Self {
            layouts: BTreeMap::new(),
            reach,
        };
        // An untraced function may run before the recorder's section can, unless it lies in it.
        let may_change = |index: usize| {
            let is_at_home = home.range().contains(&functions.all[index].parts[0].start);
            (is_at_home || wanted.contains_key(&index)) && obstacle(index).is_none()
        };
        loop {
            let mut failures = placement.lay_out(functions, wanted);
            if failures.is_empty() {
                failures = Hops::new(functions, &mut placement.layouts, &may_change).place();
            }
            if failures.is_empty() {
                return placement;
            }
            failures.dedup_by_key(|failure| failure.0);
            for (index, instruction) in failures {
                let function = &functions.all[index];
                let Ok(body) = &function.body else { continue };
                let address = body.instructions[instruction].address;
                let part = function.parts.iter().find(|part| part.contains(&address));
                let doubt = Doubt::NoRoom(part.map_or(0, |part| address - part.start));
                let lowered = match placement.has_exits(index, wanted) {
                    true => fallback.without_exits(doubt),
                    false => Reach::Nothing(doubt),
                };
                placement.reach.insert(index, lowered);
            }
        }
    }

    pub fn has_exits(&self, function: usize, wanted: &BTreeMap<usize, bool>) -> bool {
        wanted[&function] && self.reach[&function] == Reach::Whole
    }

    /// Gives each function and instruction for which there is no room.
    fn lay_out(
        &mut self,
        functions: &Functions<'_>,
        wanted: &BTreeMap<usize, bool>,
    ) -> Vec<(usize, usize)> {
        let (mut layouts, mut failures) = (BTreeMap::new(), Vec::new());
        for (&index, reach) in &self.reach {
            let function = &functions.all[index];
            let (Ok(body), Reach::Whole | Reach::Entry(_)) = (&function.body, reach) else {
                continue;
            };
            let exits = body
                .exits
                .as_deref()
                .ok()
                .filter(|_| self.has_exits(index, wanted));
            let jumps = functions.sets[function.set].jumps();
            match Layout::new(body, exits.unwrap_or_default(), &jumps) {
                // A second window could lie in the function that it encloses.
                Ok(layout) if body.encloses && layout.windows.len() > 1 => {
                    failures.push((index, body.entry));
                }
                Ok(layout) => drop(layouts.insert(index, layout)),
                Err(instruction) => failures.push((index, instruction)),
            }
        }
        self.layouts = layouts;
        failures
    }
}

/// Whether a jump out of the function would fall short from a trampoline.
fn jumps_too_far(
    image: &Image<'_>,
    functions: &Functions<'_>,
    index: usize,
    pool: [u64; 2],
) -> bool {
    let function = &functions.all[index];
    let is_outside = |target| !function.parts.iter().any(|part| part.contains(&target));
    let all = function.body.iter().flat_map(|body| &body.instructions);
    let mut jumps =
        all.filter(|each| matches!(each.flow, Flow::Jump(target) if is_outside(target)));
    jumps.any(|jump| {
        let bytes = image.text(&(jump.address..jump.end())).bytes;
        pool.into_iter().any(|end| {
            let mut trial = Assembler::at(end & !3);
            functions.sets[function.set].relocate(&mut trial, jump, bytes, None);
            trial.falls_short
        })
    })
}

impl Fallback {
    fn without_exits(self, doubt: Doubt) -> Reach {
        match self {
            Self::EntryOnly => Reach::Entry(doubt),
            Self::Nothing => Reach::Nothing(doubt),
        }
    }
}
