//! Chooses the instructions that make way for a jump, and so move to a trampoline.

use std::collections::BTreeSet;
use std::ops::Range;

use super::flow::Body;
use crate::arch::patches::{Flow, Jumps};

/// Neighbouring instructions that move together. Control comes in only at the first.
#[derive(Clone, Debug)]
pub struct Window {
    /// Indices into the function's instructions.
    pub instructions: Range<usize>,
    pub way_in: WayIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WayIn {
    Long,
    /// A short jump to a long one, whose place is found later.
    Hop(Option<u64>),
    /// Only jumps lead to it, and all of them have moved.
    Redirected,
}

/// The windows of one function.
#[derive(Clone, Default)]
pub struct Layout {
    /// In order.
    pub windows: Vec<Window>,
    /// The instructions whose jumps have all moved, and lead straight to their copies.
    pub redirected: BTreeSet<usize>,
}

impl Layout {
    /// Covers the entry and `exits`. An error is the instruction for which there is no room.
    pub fn new(body: &Body, exits: &[usize], jumps: &Jumps) -> Result<Self, usize> {
        let mut layout = Self::default();
        // A loop that goes back to the entry is no new call.
        layout.redirected.insert(body.entry);
        loop {
            let Err(stuck) = layout.cover(body, exits, jumps) else {
                return Ok(layout);
            };
            // A label bounds the room. Once the jumps to it have moved, it can move as well.
            let run = layout.run_around(body, stuck);
            let is_label = |index: &usize| {
                let facts = body.facts.get(*index).copied().unwrap_or_default();
                facts.is_jumped_to && !facts.is_pinned && !layout.redirected.contains(index)
            };
            let label = [run.start, run.end].into_iter().find(is_label);
            let label = label.filter(|_| body.instructions[stuck].can_move());
            layout.redirected.insert(label.ok_or(stuck)?);
        }
    }

    fn cover(&mut self, body: &Body, exits: &[usize], jumps: &Jumps) -> Result<(), usize> {
        let mut needed: BTreeSet<_> = exits.iter().chain(&self.redirected).copied().collect();
        for (index, instruction) in body.instructions.iter().enumerate() {
            if let Flow::Jump(target) = instruction.flow
                && body
                    .index_of(target)
                    .is_some_and(|target| self.redirected.contains(&target))
            {
                needed.insert(index);
            }
        }
        self.windows.clear();
        for index in needed {
            let previous = self
                .windows
                .last()
                .map(|window| window.instructions.clone());
            if previous
                .as_ref()
                .is_some_and(|previous| previous.contains(&index))
            {
                continue;
            }
            let (run, mut range) = (self.run_around(body, index), unit(body, index));
            if !range
                .clone()
                .all(|index| body.instructions[index].can_move())
            {
                return Err(index);
            }
            loop {
                let joined = previous
                    .as_ref()
                    .filter(|previous| previous.end == range.start);
                if let Some(previous) = joined.filter(|_| range.start > run.start) {
                    range.start = previous.start;
                    self.windows.pop();
                }
                if room(body, &range) >= jumps.long || range == run {
                    break;
                } else if range.start > run.start {
                    range.start = unit(body, range.start - 1).start;
                } else {
                    range.end = unit(body, range.end).end;
                }
            }
            let is_redirected = range.start != body.entry
                && self.redirected.contains(&range.start)
                && !body.is_fallen_into(range.start);
            let way_in = match (room(body, &range), &jumps.short) {
                _ if is_redirected => WayIn::Redirected,
                (room, _) if room >= jumps.long => WayIn::Long,
                (room, Some((short, _))) if room >= *short => WayIn::Hop(None),
                _ => return Err(index),
            };
            self.windows.push(Window {
                instructions: range,
                way_in,
            });
        }
        Ok(())
    }

    /// The longest window that could hold this instruction.
    pub fn run_around(&self, body: &Body, index: usize) -> Range<usize> {
        let mut run = unit(body, index);
        while self.can_join(body, run.start) {
            run.start = unit(body, run.start - 1).start;
        }
        while self.can_join(body, run.end) {
            run.end = unit(body, run.end).end;
        }
        run
    }

    /// Whether an instruction can be in one window with the one before it.
    pub fn can_join(&self, body: &Body, index: usize) -> bool {
        if !body.is_fallen_into(index) || index == body.entry {
            return false;
        }
        let facts = body.facts[index];
        let mut both = unit(body, index - 1).start..unit(body, index).end;
        !facts.is_pinned
            && (!facts.is_jumped_to || self.redirected.contains(&index))
            && both.all(|index| body.instructions[index].can_move())
    }
}

/// The instructions that cannot be parted from this one.
pub fn unit(body: &Body, index: usize) -> Range<usize> {
    let is_bound = |index: usize| {
        body.instructions
            .get(index)
            .is_some_and(|each| each.is_bound)
    };
    let start = (0..=index).rfind(|&start| !is_bound(start)).unwrap_or(0);
    let end = (index + 1..)
        .find(|&end| !is_bound(end))
        .unwrap_or(index + 1);
    start..end
}

/// The addresses of these instructions.
pub fn span(body: &Body, range: &Range<usize>) -> Range<u64> {
    body.instructions[range.start].address..body.instructions[range.end - 1].end()
}

/// The bytes of these instructions, and of the dead padding after them.
fn room(body: &Body, range: &Range<usize>) -> u64 {
    let padding = body.facts[range.end..]
        .iter()
        .take_while(|facts| facts.is_dead);
    let all = span(body, &(range.start..range.end + padding.count()));
    all.end - all.start
}
