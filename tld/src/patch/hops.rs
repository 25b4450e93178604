//! Finds a place for the long jump of each hop: in padding, or in bytes that a window frees.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::flow::Body;
use super::functions::Functions;
use super::windows::{Layout, WayIn, Window, span, unit};
use crate::arch::patches::Jumps;

/// The most instructions that move only to make room for one hop.
const MOST_MOVED: usize = 12;

pub struct Hops<'h, 'a> {
    functions: &'h Functions<'a>,
    layouts: &'h mut BTreeMap<usize, Layout>,
    /// Whether a function's bytes may be changed.
    may_change: &'h dyn Fn(usize) -> bool,
    /// The bytes that never run, and hold no jump yet.
    free: BTreeSet<u64>,
    /// The bytes of the long jumps that have been placed.
    taken: BTreeSet<u64>,
}

/// A window that is made or widened for the sake of a hop.
struct Widening {
    function: usize,
    instructions: Range<usize>,
    place: u64,
    /// Lower is better: the moved instructions cost space, and a new window costs time.
    cost: (bool, usize),
}

impl<'h, 'a> Hops<'h, 'a> {
    pub fn new(
        functions: &'h Functions<'a>,
        layouts: &'h mut BTreeMap<usize, Layout>,
        may_change: &'h dyn Fn(usize) -> bool,
    ) -> Self {
        Self {
            functions,
            layouts,
            may_change,
            free: BTreeSet::new(),
            taken: BTreeSet::new(),
        }
    }

    /// Places all that it can, and gives the function and the first instruction of each other hop.
    pub fn place(mut self) -> Vec<(usize, usize)> {
        let mut waiting = Vec::new();
        for (&function, layout) in self.layouts.iter() {
            let hops = layout
                .windows
                .iter()
                .filter(|window| window.way_in == WayIn::Hop(None));
            waiting.extend(hops.map(|window| (function, window.instructions.start)));
        }
        if !waiting.is_empty() {
            (0..self.functions.all.len()).for_each(|function| self.add_free_bytes(function));
        }
        waiting.retain(|&(function, first)| self.place_one(function, first).is_none());
        waiting
    }

    fn body(&self, function: usize) -> Option<&'h Body> {
        let body = self.functions.all[function].body.as_ref().ok();
        body.filter(|body| !body.encloses && (self.may_change)(function))
    }

    fn jumps(&self, function: usize) -> Jumps {
        self.functions.sets[self.functions.all[function].set].jumps()
    }

    fn add_free_bytes(&mut self, function: usize) {
        let Some(body) = self.body(function) else {
            return;
        };
        for (instruction, _) in body
            .instructions
            .iter()
            .zip(&body.facts)
            .filter(|each| each.1.is_dead)
        {
            self.free.extend(instruction.address..instruction.end());
        }
        let jumps = self.jumps(function);
        for window in self
            .layouts
            .get(&function)
            .iter()
            .flat_map(|layout| &layout.windows)
        {
            self.free.extend(span(body, &window.instructions));
            for byte in head(body, window, &jumps) {
                self.free.remove(&byte);
            }
        }
    }

    fn place_one(&mut self, function: usize, first: usize) -> Option<()> {
        let jumps = self.jumps(function);
        let body = self.functions.all[function].body.as_ref().ok()?;
        let (site, (_, reach)) = (body.instructions[first].address, jumps.short.as_ref()?);
        let reach = site.saturating_add_signed(reach.start)..site.saturating_add_signed(reach.end);
        let is_alike =
            |other: &usize| self.functions.all[*other].set == self.functions.all[function].set;
        let nearby: BTreeSet<_> = self
            .functions
            .within(reach.clone())
            .filter(is_alike)
            .collect();

        let is_free = |byte: u64| self.free.contains(&byte);
        let mut starts = self.free.range(reach.clone()).copied();
        let place = match starts.find(|&start| self.fits(start, &jumps, is_free, &nearby)) {
            Some(place) => place,
            None => {
                let own = self.widening(function, &reach, &nearby);
                let best = own.filter(|own| !own.cost.0).or_else(|| {
                    let all = nearby
                        .iter()
                        .filter_map(|&other| self.widening(other, &reach, &nearby));
                    all.min_by_key(|widening| (widening.cost, widening.place.abs_diff(site)))
                })?;
                self.widen(&best);
                best.place
            }
        };
        for byte in place..place + jumps.long {
            self.free.remove(&byte);
            self.taken.insert(byte);
        }
        let mut windows = self.layouts.get_mut(&function)?.windows.iter_mut();
        windows
            .find(|window| window.instructions.start == first)?
            .way_in = WayIn::Hop(Some(place));
        Some(())
    }

    /// The place must be in or after one of `alike`, so that tools decode it as they do the hop.
    fn fits(
        &self,
        start: u64,
        jumps: &Jumps,
        is_free: impl Fn(u64) -> bool,
        alike: &BTreeSet<usize>,
    ) -> bool {
        start.is_multiple_of(jumps.alignment)
            && (start..start + jumps.long).all(is_free)
            && self
                .functions
                .before(start)
                .is_some_and(|owner| alike.contains(&owner))
    }

    /// The cheapest way in which a function can make room within `reach`.
    fn widening(
        &self,
        function: usize,
        reach: &Range<u64>,
        alike: &BTreeSet<usize>,
    ) -> Option<Widening> {
        let (body, jumps, none) = (
            self.body(function)?,
            self.jumps(function),
            Layout::default(),
        );
        let layout = self.layouts.get(&function).unwrap_or(&none);
        let window_with = |index: usize| {
            let after =
                (layout.windows).partition_point(|window| window.instructions.start <= index);
            layout.windows[..after]
                .last()
                .filter(|window| window.instructions.contains(&index))
        };
        let position = |address: u64| {
            body.instructions
                .partition_point(|each| each.address < address)
        };
        let mut best: Option<Widening> = None;
        for first in position(reach.start.saturating_sub(jumps.long))..position(reach.end) {
            let starts_inside =
                window_with(first).is_some_and(|window| window.instructions.start != first);
            if starts_inside || body.instructions[first].is_bound || body.facts[first].is_dead {
                continue;
            }
            let (mut range, mut added, mut has_window) = (first..first, 0, false);
            while added <= MOST_MOVED && (range.is_empty() || layout.can_join(body, range.end)) {
                range.end = match window_with(range.end) {
                    Some(window) if window.way_in != WayIn::Long => break,
                    Some(window) => {
                        has_window = true;
                        window.instructions.end
                    }
                    None => {
                        added += 1;
                        unit(body, range.end).end
                    }
                };
                let bytes = span(body, &range);
                let dead = bytes.start + jumps.long..bytes.end;
                let is_free = |byte: u64| match byte < bytes.end {
                    true => dead.contains(&byte) && !self.taken.contains(&byte),
                    false => self.free.contains(&byte),
                };
                let mut places = (dead.start..=dead.end).filter(|place| reach.contains(place));
                if let Some(place) = places.find(|&place| self.fits(place, &jumps, is_free, alike))
                    && range
                        .clone()
                        .all(|index| body.instructions[index].can_move())
                {
                    let cost = (!has_window, added);
                    if best.as_ref().is_none_or(|best| cost < best.cost) {
                        best = Some(Widening {
                            function,
                            instructions: range,
                            place,
                            cost,
                        });
                    }
                    break;
                }
            }
        }
        best
    }

    fn widen(&mut self, widening: &Widening) {
        let (function, range) = (widening.function, &widening.instructions);
        let (Some(body), jumps) = (self.body(function), self.jumps(function)) else {
            return;
        };
        let window = Window {
            instructions: range.clone(),
            way_in: WayIn::Long,
        };
        let freed = span(body, range).filter(|byte| !self.taken.contains(byte));
        self.free.extend(freed);
        for byte in head(body, &window, &jumps) {
            self.free.remove(&byte);
        }
        let windows = &mut self.layouts.entry(function).or_default().windows;
        windows.retain(|other| !range.contains(&other.instructions.start));
        windows.push(window);
        windows.sort_by_key(|window| window.instructions.start);
    }
}

/// The bytes of the jump that replaces a window.
pub fn head(body: &Body, window: &Window, jumps: &Jumps) -> Range<u64> {
    let start = body.instructions[window.instructions.start].address;
    let size = match window.way_in {
        WayIn::Long => jumps.long,
        WayIn::Hop(_) => jumps.short.as_ref().map_or(0, |short| short.0),
        WayIn::Redirected => 0,
    };
    start..start + size
}
