//! Reads one stream: its blocks in order, the items in them, and what was lost between them.

use std::ops::Range;

use trace_buffer::format::{block, frame, record};

use super::events::{Context, Item, ItemKind, TaskState};
use super::frames::Frame;
use super::index::{Run, Stream, Tail};
use super::input::Window;
use super::{Trace, double_word, word};
use crate::error::Result;

const BLOCK_HEADER_BYTES: usize = block::HEADER_WORDS * 4;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// A place in a stream.
pub struct Cursor<'t> {
    trace: &'t Trace,
    window: Window<'t>,
    stream: u32,
    /// The runs that have not been started, and what is left of those that have.
    waiting: &'t [Run],
    started: Vec<Run>,
    tail: Option<Tail>,
    /// The offsets of what is left of the current block.
    rest: Range<u64>,
    /// How many of the stream's records have been returned or counted as lost.
    accounted: u64,
    /// Loss that waits for a time, as nothing came before it.
    lost_at_start: u64,
    has_time: bool,
    clock: Option<Clock>,
    has_context: bool,
    /// The latest item.
    pub item: Item,
}

#[derive(Clone, Copy)]
struct Clock {
    raw: u32,
    ticks: u64,
    rate: u64,
}

impl Clock {
    #[inline]
    fn nanoseconds(&self) -> u64 {
        if self.rate == NS_PER_SECOND {
            return self.ticks;
        }
        let (seconds, ticks) = (self.ticks / self.rate, self.ticks % self.rate);
        let fraction = match ticks.checked_mul(NS_PER_SECOND) {
            Some(product) => product / self.rate,
            None => (u128::from(ticks) * u128::from(NS_PER_SECOND) / u128::from(self.rate)) as u64,
        };
        seconds
            .saturating_mul(NS_PER_SECOND)
            .saturating_add(fraction)
    }
}

/// What the words at some offset of a block are.
enum Measure {
    Item { code: u16, length: usize },
    End,
    Malformed,
}

impl<'t> Cursor<'t> {
    pub fn new(trace: &'t Trace, stream: &'t Stream, read_ahead: usize) -> Self {
        let mut item = Item {
            stream: stream.id,
            ..Item::default()
        };
        if trace.schema.rings.cpus > 0 {
            item.context.cpu = stream.id as u16;
        }
        Self {
            trace,
            window: Window::new(&trace.input, read_ahead),
            stream: stream.id,
            waiting: &stream.runs,
            started: Vec::new(),
            tail: stream.tail,
            rest: 0..0,
            accounted: 0,
            lost_at_start: 0,
            has_time: false,
            clock: None,
            has_context: false,
            item,
        }
    }

    /// The values of the latest item, which is a record.
    #[inline]
    pub fn values(&self, length: usize) -> &[u8] {
        self.window.held(self.rest.start - length as u64, length)
    }

    /// Moves `item` on. False at the end of the stream.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let kind = match self.measure(self.rest.clone())? {
                Measure::Item { code, length } => self.read(code, length),
                Measure::Malformed => self.abandon_block(),
                Measure::End => match self.next_block()? {
                    Some(lost) if self.has_time => loss(lost),
                    Some(lost) => {
                        self.lost_at_start = self.lost_at_start.saturating_add(lost);
                        None
                    }
                    None => match self.final_loss() {
                        None => return Ok(false),
                        kind => kind,
                    },
                },
            };
            if let Some(kind) = kind {
                self.item.kind = kind;
                return Ok(true);
            }
        }
    }

    /// Finds the length of the first item in `rest`, and leaves all of it in the window.
    #[inline(always)]
    fn measure(&mut self, rest: Range<u64>) -> Result<Measure> {
        let big_endian = self.trace.schema.big_endian;
        let room = (rest.end - rest.start) as usize;
        if room == 0 {
            return Ok(Measure::End);
        }
        let first = word(self.window.get(rest.start, 4)?, 0, big_endian);
        let code = first as u16;
        let (words, texts) = match code {
            record::END if first == 0 => return Ok(Measure::End),
            record::TIME => (record::TIME_WORDS, &[][..]),
            record::CONTEXT => (record::CONTEXT_WORDS, &[][..]),
            record::TASK_CONTEXT => (record::TASK_CONTEXT_WORDS, &[][..]),
            record::LOST => (record::LOST_WORDS, &[][..]),
            record::PAUSE | record::RESET => (1, &[][..]),
            _ => match self.trace.layouts.of(code) {
                Some(layout) => (record::HEADER_WORDS + layout.words, &layout.texts[..]),
                None => return Ok(Measure::Malformed),
            },
        };
        let mut length = words * 4;
        for &most in texts {
            if length + 4 > room {
                return Ok(Measure::Malformed);
            }
            let bytes = self.window.get(rest.start, length + 4)?;
            let captured = word(bytes, length / 4, big_endian);
            let captured = captured & !(record::TEXT_CUT | record::TEXT_NULL);
            if captured > most {
                return Ok(Measure::Malformed);
            }
            length += 4 + (captured as usize).next_multiple_of(4);
        }
        if length > room {
            return Ok(Measure::Malformed);
        }
        self.window.get(rest.start, length)?;
        Ok(Measure::Item { code, length })
    }

    /// Takes the item that was just measured. Not every marker is an event.
    #[inline]
    fn read(&mut self, code: u16, length: usize) -> Option<ItemKind> {
        let schema = &self.trace.schema;
        let bytes = self.window.held(self.rest.start, length);
        let word = |index| word(bytes, index, schema.big_endian);
        let high_half = (word(0) >> 16) as u16;
        let kind = match (code, &mut self.clock) {
            (record::TIME, _) => {
                let clock = Clock {
                    raw: word(1),
                    ticks: double_word(bytes, 2, schema.big_endian),
                    rate: double_word(bytes, 4, schema.big_endian),
                };
                if clock.rate == 0 {
                    return self.abandon_block();
                }
                self.item.time_ns = clock.nanoseconds();
                self.clock = Some(clock);
                self.has_time = true;
                loss(std::mem::take(&mut self.lost_at_start))
            }
            (record::CONTEXT | record::TASK_CONTEXT, _) => {
                self.has_context = true;
                self.item.context = Context {
                    cpu: high_half & !record::IN_INTERRUPT,
                    irq: high_half & record::IN_INTERRUPT != 0,
                    task: word(1),
                    state: (code == record::TASK_CONTEXT).then(|| TaskState {
                        priority: word(2),
                        real_priority: word(3),
                        state: word(4),
                    }),
                };
                None
            }
            (record::LOST, _) => {
                self.accounted = self.accounted.saturating_add(word(1).into());
                loss(word(1).into())
            }
            (record::PAUSE, _) => Some(ItemKind::Pause),
            (record::RESET, _) => Some(ItemKind::Reset),
            (_, Some(clock)) if self.has_context => {
                let raw = word(1);
                let step = if schema.clock.counts_down {
                    clock.raw.wrapping_sub(raw)
                } else {
                    raw.wrapping_sub(clock.raw)
                };
                let step = step & u32::MAX >> (32 - schema.clock.bits);
                clock.raw = raw;
                clock.ticks = clock.ticks.saturating_add(step.into());
                self.item.time_ns = clock.nanoseconds();
                self.accounted = self.accounted.saturating_add(1);
                Some(ItemKind::Record {
                    code,
                    tag: high_half,
                    length: length - record::HEADER_WORDS * 4,
                })
            }
            _ => return self.abandon_block(),
        };
        self.rest.start += length as u64;
        kind
    }

    /// Gives up the rest of the block. The next block or the tail will count what it held.
    #[cold]
    fn abandon_block(&mut self) -> Option<ItemKind> {
        let Range { start, end } = self.rest;
        self.trace.note_malformed(start, end - start);
        self.rest.start = end;
        None
    }

    /// Moves to the next block, and returns how many records were lost before it.
    #[inline(never)]
    fn next_block(&mut self) -> Result<Option<u64>> {
        let going_on = self.started.first();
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
            (self.clock, self.has_context) = (None, false);
            first.saturating_sub(std::mem::replace(&mut self.accounted, first))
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
                && word(bytes, block::STREAM, big_endian) == self.stream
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
            records += u32::from(code >= record::FIRST_PROBE);
            markers += u32::from(code < record::FIRST_PROBE);
            items.start += length as u64;
        }
        Ok((records, markers))
    }

    /// What the tail says was lost after the last block that is there.
    fn final_loss(&mut self) -> Option<ItemKind> {
        let unaccounted = |tail: Tail| tail.lost.max(tail.made.saturating_sub(self.accounted));
        let lost = self.tail.take().map_or(0, unaccounted);
        loss(lost.saturating_add(std::mem::take(&mut self.lost_at_start)))
    }
}

fn loss(count: u64) -> Option<ItemKind> {
    (count > 0).then_some(ItemKind::Lost(count))
}
