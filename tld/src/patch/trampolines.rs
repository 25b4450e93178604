//! Makes the trampolines, and the jumps to them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::flow::Body;
use super::functions::Functions;
use super::hops::head;
use super::image::Image;
use super::windows::{Layout, WayIn, span};
use crate::arch::patches::{Assembler, Event, Flow, InstructionSet, Tuned};

/// What a traced function's trampolines record.
#[derive(Clone, Copy)]
pub struct Events {
    pub entry: Option<Event>,
    /// For a return, and for a tail call.
    pub exits: Option<(Event, Event)>,
    /// What [`Tuned::constants`] is to point to.
    pub constants: [u32; 2],
}

impl Events {
    /// Puts the constants into the pool, if a routine needs them.
    fn with_constants(mut self, pool: &mut Assembler, big_endian: bool) -> Self {
        let returning = self.exits.as_mut().map(|(returning, _)| returning);
        let all = [self.entry.as_mut(), returning].into_iter().flatten();
        let tuned: Vec<&mut Tuned> = all.filter_map(|event| event.tuned.as_mut()).collect();
        if !tuned.is_empty() {
            pool.align(4);
            tuned
                .into_iter()
                .for_each(|tuned| tuned.constants = pool.address());
            let encode = if big_endian {
                u32::to_be_bytes
            } else {
                u32::to_le_bytes
            };
            pool.push_data(self.constants.map(encode).as_flattened());
        }
        self
    }
}

/// All that changes in an image.
pub struct Changes {
    pub pool: Assembler,
    /// What overwrites the program's code, in order: a later one may overwrite an earlier.
    pub edits: Vec<Assembler>,
    /// Where each function's trampolines are in the pool.
    pub trampolines: BTreeMap<usize, Range<u64>>,
    /// What stands in the pool for each instruction that has moved, and its old address.
    pub moved: Vec<(Range<u64>, u64)>,
}

impl Changes {
    pub fn new(
        image: &Image<'_>,
        functions: &Functions<'_>,
        layouts: &BTreeMap<usize, Layout>,
        events: &BTreeMap<usize, Events>,
        pool: u64,
    ) -> Self {
        let (mut pool, mut trampolines) = (Assembler::at(pool), BTreeMap::new());
        let (mut fills, mut jumps, mut moved) = (Vec::new(), Vec::new(), Vec::new());
        for (&index, layout) in layouts {
            let function = &functions.all[index];
            let (Ok(body), set) = (&function.body, &*functions.sets[function.set]) else {
                continue;
            };
            let events = events.get(&index);
            let events =
                events.map(|events| events.with_constants(&mut pool, image.cpu.big_endian));
            pool.align(set.jumps().alignment);
            let start = pool.address();
            let mut maker = Maker {
                image,
                set,
                body,
                layout,
                events,
                copies: BTreeMap::new(),
            };
            // The first time shows where the copies of instructions are, which jumps may lead to.
            maker.trampolines(&mut Assembler::at(start), &mut Vec::new());
            let starts = maker.trampolines(&mut pool, &mut moved);
            trampolines.insert(index, start..pool.address());
            maker.jumps(&starts, &mut fills, &mut jumps);
        }
        for jump in &jumps {
            fills.extend(fill_padding(functions, jump));
        }
        fills.append(&mut jumps);
        Self {
            pool,
            edits: fills,
            trampolines,
            moved,
        }
    }
}

struct Maker<'a> {
    image: &'a Image<'a>,
    set: &'a dyn InstructionSet,
    body: &'a Body,
    layout: &'a Layout,
    events: Option<Events>,
    /// Where each redirected instruction is now, by its old address.
    copies: BTreeMap<u64, u64>,
}

impl Maker<'_> {
    /// Gives the start of each window's trampoline.
    fn trampolines(&mut self, out: &mut Assembler, moved: &mut Vec<(Range<u64>, u64)>) -> Vec<u64> {
        let (body, set, mut starts) = (self.body, self.set, Vec::new());
        for window in &self.layout.windows {
            starts.push(out.address());
            if window.way_in != WayIn::Redirected {
                set.arrive(out);
            }
            for index in window.instructions.clone() {
                let mut instruction = body.instructions[index];
                let events = self.events.filter(|_| index == body.entry);
                if let Some(entry) = events.and_then(|events| events.entry) {
                    set.record(out, entry);
                }
                if self.layout.redirected.contains(&index) {
                    self.copies.insert(instruction.address, out.address());
                }
                if let Flow::Jump(target) = &mut instruction.flow {
                    *target = self.copies.get(target).copied().unwrap_or(*target);
                }
                let bytes = self
                    .image
                    .text(&(instruction.address..instruction.end()))
                    .bytes;
                let start = out.address();
                set.relocate(out, &instruction, bytes, self.exit_event(index));
                moved.push((start..out.address(), instruction.address));
            }
            let last = &body.instructions[window.instructions.end - 1];
            if last.goes_on() {
                set.resume(out, last.end());
            }
        }
        starts
    }

    fn exit_event(&self, index: usize) -> Option<Event> {
        let (returning, jumping) = self.events?.exits?;
        self.body.exits.as_ref().ok()?.binary_search(&index).ok()?;
        Some(match self.body.instructions[index].flow {
            Flow::Return => returning,
            _ => jumping,
        })
    }

    fn jumps(&self, trampolines: &[u64], fills: &mut Vec<Assembler>, jumps: &mut Vec<Assembler>) {
        for (window, &trampoline) in self.layout.windows.iter().zip(trampolines) {
            fills.push(fill(self.set, span(self.body, &window.instructions)));
            let mut jump = Assembler::at(head(self.body, window, &self.set.jumps()).start);
            match window.way_in {
                WayIn::Long => self.set.long_jump(&mut jump, trampoline),
                WayIn::Hop(Some(place)) => {
                    self.set.short_jump(&mut jump, place);
                    let mut long = Assembler::at(place);
                    self.set.long_jump(&mut long, trampoline);
                    jumps.push(long);
                }
                WayIn::Hop(None) | WayIn::Redirected => continue,
            }
            jumps.push(jump);
        }
    }
}

/// Replaces the padding that a jump overwrites, so that no part of a long `nop` is left.
fn fill_padding(functions: &Functions<'_>, jump: &Assembler) -> Option<Assembler> {
    let function = &functions.all[functions.before(jump.start)?];
    let instructions = &function.body.as_ref().ok()?.instructions;
    let position = |address: u64| instructions.partition_point(|each| each.end() <= address);
    let [first, last] =
        [jump.start, jump.address() - 1].map(|byte| instructions.get(position(byte)));
    Some(fill(
        &*functions.sets[function.set],
        first?.address..last?.end(),
    ))
}

fn fill(set: &dyn InstructionSet, range: Range<u64>) -> Assembler {
    let mut filling = Assembler::at(range.start);
    set.fill(&mut filling, range.end - range.start);
    filling
}
