//! Reading a board's rings while they are being written.
//!
//! A writer changes a block's header before it reuses the block. So what was read of a block is true
//! if its header is the same afterwards as before. Otherwise it is dropped, and the next block that
//! can be read counts it as lost.

#[cfg(test)]
mod tests;

use std::io;

use trace_buffer::drain::{RELEASED_OFFSET, SHARED_BYTES};
use trace_buffer::format::{block, frame, record};
use trace_buffer::ring::Totals;

use crate::capture::blocks::{Part, Piece};
use crate::capture::file::Order;
use crate::capture::gdb::Gdb;
use crate::capture::rings::Layout;
use crate::schema::Mode;

/// A block's header, and the time marker that tells it from the same block of another run.
const START_BYTES: usize = 4 * (block::HEADER_WORDS + record::TIME_WORDS);

/// A target's memory. Aligned words are read and written whole, in the order of their addresses.
pub trait Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()>;
    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()>;
}

impl<S: io::Read + io::Write> Memory for Gdb<S> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()> {
        self.read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.write(address, bytes)
    }
}

pub struct Rings<'a> {
    rings: Vec<Ring<'a>>,
}

struct Ring<'a> {
    layout: &'a Layout<'a>,
    /// The addresses of its state and of its blocks.
    state: u64,
    blocks: u64,
    /// Its state when it was last read to its end.
    caught_up_with: Vec<u8>,
    place: Option<Place>,
}

/// How far a ring has been read.
#[derive(Default)]
struct Place {
    stream: u32,
    sequence: u32,
    /// What has been passed on of that block, from its first byte.
    passed: Vec<u8>,
}

/// What came of reading a block.
enum Outcome {
    Closed,
    Open,
    Overwritten,
}

impl<'a> Rings<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let block_bytes = layout.block_bytes() * layout.schema.rings.blocks as usize;
        let states = layout.rings.clone().step_by(layout.ring_bytes());
        let places = states.zip(layout.blocks.clone().step_by(block_bytes));
        let ring = |(state, blocks)| Ring {
            layout,
            state,
            blocks,
            caught_up_with: Vec::new(),
            place: None,
        };
        Self {
            rings: places.map(ring).collect(),
        }
    }

    /// Whether the firmware has recorded anything since it was last reset.
    pub fn are_in_use(&self) -> bool {
        self.rings.iter().any(|ring| ring.place.is_some())
    }

    /// Gives `take` what is new. True if anything had changed.
    pub fn poll(
        &mut self,
        memory: &mut dyn Memory,
        take: &mut dyn FnMut(Part),
    ) -> io::Result<bool> {
        let mut has_changed = false;
        for index in 0..self.rings.len() {
            let state = self.rings[index].read_state(memory)?;
            if state == self.rings[index].caught_up_with {
                continue;
            }
            has_changed = true;
            if self.rings[index].was_reset(memory, &state)? {
                take(Part::Reset);
                self.rings.iter_mut().for_each(|ring| ring.place = None);
            }
            self.rings[index].catch_up(memory, state, take)?;
        }
        Ok(has_changed)
    }
}

impl Ring<'_> {
    fn read_state(&self, memory: &mut dyn Memory) -> io::Result<Vec<u8>> {
        let mut state = vec![0; self.layout.ring_bytes()];
        memory.read(
            self.state,
            &mut state[..self.layout.fast_bytes() + SHARED_BYTES],
        )?;
        Ok(state)
    }

    fn totals(&self, state: &[u8]) -> Option<Totals> {
        self.layout.ring(state, &[], 0).totals()
    }

    fn address_of(&self, sequence: u32) -> u64 {
        let slot = sequence % self.layout.schema.rings.blocks;
        self.blocks + u64::from(slot) * self.layout.block_bytes() as u64
    }

    fn read_start(&self, memory: &mut dyn Memory, sequence: u32) -> io::Result<[u8; START_BYTES]> {
        let mut start = [0; START_BYTES];
        memory.read(self.address_of(sequence), &mut start)?;
        Ok(start)
    }

    /// Whether the ring has lost its mark, gone back, or has other contents in the block that was read last.
    fn was_reset(&self, memory: &mut dyn Memory, state: &[u8]) -> io::Result<bool> {
        let Some(place) = &self.place else {
            return Ok(false);
        };
        let Some(totals) = self.totals(state) else {
            // `tld_restart` empties a ring too, but leaves its mark.
            return Ok(self.layout.ring(state, &[], 0).identity() != self.layout.schema.identity);
        };
        let opened = place.sequence + u32::from(!place.passed.is_empty());
        if (totals.stream, totals.blocks) < (place.stream, opened) {
            // The first read may have met `tld_restart` half way.
            let again = self.totals(&self.read_state(memory)?);
            return Ok(
                again.is_some_and(|again| (again.stream, again.blocks) < (place.stream, opened))
            );
        }
        let Some(known) = place.passed.get(..START_BYTES) else {
            return Ok(false);
        };
        let start = self.read_start(memory, place.sequence)?;
        let name = 4 * block::STREAM..4 * block::FIRST;
        Ok(start[name.end..] != known[name.end..]
            && self.read_start(memory, place.sequence)?[name.clone()] == known[name])
    }

    fn catch_up(
        &mut self,
        memory: &mut dyn Memory,
        before: Vec<u8>,
        take: &mut dyn FnMut(Part),
    ) -> io::Result<()> {
        self.caught_up_with.clear();
        let state = self.read_state(memory)?;
        let Some(totals) = self.totals(&state) else {
            self.caught_up_with = state;
            return Ok(());
        };
        // Its words are read one by one, so they add up only if no block was opened meanwhile.
        let after = self.read_state(memory)?;
        let opened = |state: &[u8]| self.totals(state).map(|it| (it.stream, it.blocks));
        let is_settled = opened(&before) == opened(&state) && opened(&state) == opened(&after);

        let place = self
            .place
            .take()
            .filter(|place| place.stream == totals.stream);
        let place = self.place.insert(place.unwrap_or(Place {
            stream: totals.stream,
            ..Place::default()
        }));
        let mut sequence = (place.sequence).max(
            totals
                .blocks
                .saturating_sub(self.layout.schema.rings.blocks),
        );
        let mut end = totals.blocks;
        let mut is_whole = is_settled;
        while sequence < end {
            match self.read_block(memory, sequence, take)? {
                Outcome::Closed => sequence += 1,
                Outcome::Open => break,
                // The oldest block is always the next to go, so a reader that is too slow takes the newest.
                Outcome::Overwritten if sequence + 1 < end => {
                    let now = self.totals(&self.read_state(memory)?);
                    sequence = now
                        .map_or(end, |now| now.blocks.saturating_sub(1))
                        .max(sequence + 1);
                    end = sequence + 1;
                    is_whole = false;
                }
                Outcome::Overwritten => (sequence, is_whole) = (end, false),
            }
        }
        if is_settled {
            take(Part::Tail(totals));
        }
        if is_whole {
            self.caught_up_with = state;
        }
        Ok(())
    }

    fn read_block(
        &mut self,
        memory: &mut dyn Memory,
        sequence: u32,
        take: &mut dyn FnMut(Part),
    ) -> io::Result<Outcome> {
        let (order, address) = (Order::of(self.layout.schema), self.address_of(sequence));
        let start = self.read_start(memory, sequence)?;
        // The cursor says how much of an open block is committed.
        let state = self.read_state(memory)?;
        let mut bytes = start.to_vec();
        bytes.resize(self.layout.block_bytes(), 0);
        let is_open = order.word(&start, frame::SHAPE).map(frame::flags) != Some(0);
        let length = self
            .layout
            .ring(&state, &bytes, address)
            .blocks()
            .next()
            .map(<[u8]>::len);

        let place = self.place.get_or_insert_default();
        let name = order.words(&[place.stream, sequence]);
        let is_named = |start: &[u8]| start[4 * block::STREAM..].starts_with(&name);
        let length = match length {
            _ if !is_named(&start) => return Ok(Outcome::Overwritten),
            Some(length) => length,
            // It was closed between the two reads.
            None => {
                let is_closed =
                    |start: &[u8]| order.word(start, frame::SHAPE).map(frame::flags) == Some(0);
                return match is_open && is_closed(&self.read_start(memory, sequence)?) {
                    true => self.read_block(memory, sequence, take),
                    false => Ok(Outcome::Overwritten),
                };
            }
        };
        let known = if place.sequence == sequence {
            place.passed.len()
        } else {
            0
        };
        let new = &mut bytes[known.min(length)..length];
        memory.read(address + known as u64, new)?;
        if !is_named(&self.read_start(memory, sequence)?) {
            return Ok(Outcome::Overwritten);
        }

        let place = self.place.get_or_insert_default();
        place.sequence = sequence;
        place.passed.truncate(known);
        place.passed.extend(&*new);
        let from = known.max(4 * block::FIRST);
        if from < place.passed.len() {
            take(Part::Piece(Piece {
                stream: place.stream,
                sequence,
                offset: from / 4,
                bytes: place.passed[from..].to_owned(),
            }));
        }
        if is_open {
            return Ok(Outcome::Open);
        }
        if self.layout.schema.rings.mode == Mode::Stream {
            let released = self.state + (self.layout.fast_bytes() + RELEASED_OFFSET) as u64;
            memory.write(released, &order.words(&[sequence + 1, place.stream]))?;
        }
        Ok(Outcome::Closed)
    }
}
