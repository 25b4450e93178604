//! Reads one stream of a file: finds its blocks, in order.

use std::ops::Range;

use trace_buffer::format::{block, frame, record};

use super::blocks::{Blocks, Malformed, Measure, measure};
use super::frames::Frame;
use super::index::{Run, Stream, Tail};
use super::input::Window;
use super::item::{Item, ItemKind};
use super::{Trace, double_word, word};
use crate::error::Result;

const BLOCK_HEADER_BYTES: usize = block::HEADER_WORDS * 4;

/// A place in a stream.
pub struct Cursor<'t> {
    trace: &'t Trace,
    window: Window<'t>,
    /// The runs that have not been started, and what is left of those that have.
    waiting: &'t [Run],
    started: Vec<Run>,
    tail: Option<Tail>,
    /// The offsets of what is left of the current block.
    rest: Range<u64>,
    blocks: Blocks,
}

impl<'t> Cursor<'t> {
    pub fn new(trace: &'t Trace, stream: &'t Stream, read_ahead: usize) -> Self {
        Self {
            trace,
            window: Window::new(&trace.input, read_ahead),
            waiting: &stream.runs,
            started: Vec::new(),
            tail: stream.tail,
            rest: 0..0,
            blocks: Blocks::new(&trace.schema, stream.id),
        }
    }

    #[inline]
    pub fn time_ns(&self) -> u64 {
        self.blocks.item.time_ns
    }

    /// The latest item, and its values.
    #[inline]
    pub(super) fn item(&self) -> (&Item, &[u8]) {
        let values = match self.blocks.item.kind {
            ItemKind::Record { length, .. } => {
                self.window.held(self.rest.start - length as u64, length)
            }
            _ => &[],
        };
        (&self.blocks.item, values)
    }

    /// Moves to the next item. False at the end of the stream.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let kind = match self.measure(self.rest.clone())? {
                Measure::Item { code, length } => {
                    let bytes = self.window.held(self.rest.start, length);
                    match self.blocks.read(self.trace, code, bytes) {
                        Ok(kind) => {
                            self.rest.start += length as u64;
                            kind
                        }
                        Err(Malformed) => self.abandon_block(),
                    }
                }
                Measure::Malformed | Measure::Needs(_) => self.abandon_block(),
                Measure::End => match self.next_block()? {
                    Some(first) => self.blocks.begin(first),
                    None => match self.blocks.end(self.tail.take()) {
                        None => return Ok(false),
                        kind => kind,
                    },
                },
            };
            if let Some(kind) = kind {
                self.blocks.item.kind = kind;
                return Ok(true);
            }
        }
    }

    /// Measures the first item in `rest`, and leaves all of it in the window.
    #[inline(always)]
    fn measure(&mut self, rest: Range<u64>) -> Result<Measure> {
        let room = (rest.end - rest.start) as usize;
        if room == 0 {
            return Ok(Measure::End);
        }
        let mut least = 4;
        loop {
            let bytes = self.window.at_least(rest.start, least)?;
            match measure(self.trace, &bytes[..bytes.len().min(room)]) {
                Measure::Needs(more) if least < more && more <= room => least = more,
                measured => return Ok(measured),
            }
        }
    }

    /// Gives up the rest of the block. The next block or the tail will count what it held.
    #[cold]
    fn abandon_block(&mut self) -> Option<ItemKind> {
        let Range { start, end } = self.rest;
        self.trace.note_malformed(start, end - start);
        self.rest.start = end;
        None
    }

    /// Moves to the next block, and returns how many records were made before it.
    #[inline(never)]
    fn next_block(&mut self) -> Result<Option<u64>> {
        let going_on = self.started.first();
        if let Some(watch) = &self.blocks.watch {
            self.trace
                .note_doubts(match going_on.or(self.waiting.first()) {
                    Some(_) => watch.found(),
                    None => watch.conclude(self.trace.schema.clock.bits),
                });
        }
        let Some(sequence) = going_on.or(self.waiting.first()).map(|run| run.sequence) else {
            self.rest = 0..0;
            return Ok(None);
        };
        let starting = self.waiting.partition_point(|run| run.sequence <= sequence);
        let (starting, waiting) = self.waiting.split_at(starting);
        self.started.extend_from_slice(starting);
        self.waiting = waiting;

        let mut copies = std::mem::take(&mut self.started);
        let is_alone = copies.len() == 1;
        let mut best = None;
        for run in &mut copies {
            let (first, items) = self.find_block(run.offset)?;
            let records = if is_alone {
                (0, 0)
            } else {
                self.weigh(items.clone())?
            };
            run.offset = items.end;
            run.sequence = run.sequence.wrapping_add(1);
            run.blocks -= 1;
            if best.as_ref().is_none_or(|(most, _, _)| records > *most) {
                best = Some((records, first, items));
            }
        }
        copies.retain(|run| run.blocks > 0);
        self.started = copies;

        Ok(best.map(|(_, first, items)| {
            self.rest = items;
            first
        }))
    }

    /// Hops from frame to frame until one is a block of this stream. Returns how many records
    /// were made before it, and where its items are.
    fn find_block(&mut self, mut offset: u64) -> Result<(u64, Range<u64>)> {
        let big_endian = self.trace.schema.big_endian;
        loop {
            let bytes = self.window.get(offset, BLOCK_HEADER_BYTES)?;
            let header =
                Frame::header(bytes).map(|header| (header.kind(), header.claimed_length()));
            let fits = |&(_, length): &(u8, usize)| offset + length as u64 <= self.trace.size();
            let Some((kind, length)) = header.filter(fits) else {
                let name = self.trace.input.name();
                return Err(crate::error::Error::new(format!(
                    "`{name}` changed while it was read"
                ))
                .help("read a copy of it, or wait until its program has ended"));
            };
            let end = offset + length as u64;
            if kind == frame::BLOCK
                && length >= BLOCK_HEADER_BYTES
                && word(bytes, block::STREAM, big_endian) == self.blocks.item.stream
            {
                let first = double_word(bytes, block::FIRST, big_endian);
                return Ok((first, offset + BLOCK_HEADER_BYTES as u64..end));
            }
            offset = end;
        }
    }

    /// How many records and how many markers one copy of a block holds.
    fn weigh(&mut self, mut items: Range<u64>) -> Result<(u32, u32)> {
        let (mut records, mut markers) = (0, 0);
        while let Measure::Item { code, length } = self.measure(items.clone())? {
            records += u32::from(record::is_record(code));
            markers += u32::from(!record::is_record(code));
            items.start += length as u64;
        }
        Ok((records, markers))
    }
}
