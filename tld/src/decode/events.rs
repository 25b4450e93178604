//! Merges the streams of a trace by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::record::Record;
use super::{Body, Trace, stock, stream};
use crate::error::Result;

/// The memory that the streams share for reading ahead, and the least and most that one gets.
const READ_AHEAD_BYTES: usize = 8 << 20;
const LEAST_READ_AHEAD: usize = 128;
const MOST_READ_AHEAD: usize = 64 << 10;

/// Something that happened. It borrows the reader's buffer until the next one is asked for.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub time_ns: u64,
    /// A record's place in the trace, from 0. Any other event has that of the next record.
    pub number: u64,
    pub stream: u32,
    pub context: Context,
    pub kind: EventKind<'a>,
}

#[derive(Clone, Copy)]
pub enum EventKind<'a> {
    Record(Record<'a>),
    /// This many records of the stream are missing. The time is that of the last thing known before.
    Lost(u64),
    /// Recording was off here, so calls began and ended unseen.
    Pause,
    /// The target was reset, and the time that took is not known.
    Reset,
}

impl<'a> Event<'a> {
    pub fn record(&self) -> Option<Record<'a>> {
        match self.kind {
            EventKind::Record(record) => Some(record),
            _ => None,
        }
    }
}

/// Where a record was made. Other events have only the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub cpu: u16,
    pub irq: bool,
    pub task: u32,
    pub state: Option<TaskState>,
}

/// What an RTOS adds to the context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskState {
    pub priority: u32,
    pub real_priority: u32,
    pub state: u32,
}

/// An event that waits for its turn, and borrows nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Item {
    pub time_ns: u64,
    pub stream: u32,
    pub context: Context,
    pub kind: ItemKind,
}

#[derive(Clone, Copy, Default)]
pub(super) enum ItemKind {
    Record {
        code: u16,
        tag: u16,
        /// The bytes of its values and text.
        length: usize,
    },
    Lost(u64),
    #[default]
    Pause,
    Reset,
}

/// The events of a trace: `while let Some(event) = events.next_event()? { ... }`.
pub struct Events<'t> {
    trace: &'t Trace,
    source: Source<'t>,
    records: u64,
    bytes_read: u64,
}

enum Source<'t> {
    Merge(Merge<'t>),
    Stock(stock::Cursor<'t>),
}

impl<'t> Events<'t> {
    pub(super) fn new(trace: &'t Trace) -> Self {
        let source = match &trace.body {
            Body::Stock(offset) => Source::Stock(stock::Cursor::new(trace, *offset)),
            Body::Streams(streams) => {
                let share = READ_AHEAD_BYTES / streams.len().max(1);
                let share = share.clamp(LEAST_READ_AHEAD, MOST_READ_AHEAD);
                let cursor = |stream| stream::Cursor::new(trace, stream, share);
                Source::Merge(Merge {
                    cursors: streams.iter().map(cursor).collect(),
                    waiting: BinaryHeap::new(),
                    current: None,
                    has_started: false,
                })
            }
        };
        Self {
            trace,
            source,
            records: 0,
            bytes_read: 0,
        }
    }

    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>> {
        let next = match &mut self.source {
            Source::Merge(merge) => merge.next_item()?,
            Source::Stock(cursor) => cursor.next_item()?,
        };
        let Some((item, values)) = next else {
            return Ok(None);
        };
        let number = self.records;
        let mut context = Context {
            cpu: item.context.cpu,
            ..Context::default()
        };
        let kind = match item.kind {
            ItemKind::Record { code, tag, length } => {
                self.records += 1;
                self.bytes_read += 8 + length as u64;
                context = item.context;
                EventKind::Record(Record::new(self.trace, code, tag, values))
            }
            ItemKind::Lost(count) => EventKind::Lost(count),
            ItemKind::Pause => EventKind::Pause,
            ItemKind::Reset => EventKind::Reset,
        };
        Ok(Some(Event {
            time_ns: item.time_ns,
            number,
            stream: item.stream,
            context,
            kind,
        }))
    }

    /// How many records there have been so far.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Roughly how much of the file they took.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }
}

struct Merge<'t> {
    cursors: Vec<stream::Cursor<'t>>,
    /// The time and index of each cursor that has an item, except the current one.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    current: Option<usize>,
    has_started: bool,
}

impl Merge<'_> {
    #[inline]
    fn next_item(&mut self) -> Result<Option<(&Item, &[u8])>> {
        if !self.has_started {
            self.start()?;
        }
        self.current = match self.current {
            Some(index) if self.cursors[index].advance()? => {
                let mut first = Reverse((self.cursors[index].item.time_ns, index));
                if let Some(mut rival) = self.waiting.peek_mut()
                    && *rival > first
                {
                    std::mem::swap(&mut *rival, &mut first);
                }
                Some(first.0.1)
            }
            _ => self.waiting.pop().map(|Reverse((_, index))| index),
        };
        Ok(self.current.map(|index| {
            let cursor = &self.cursors[index];
            match cursor.item.kind {
                ItemKind::Record { length, .. } => (&cursor.item, cursor.values(length)),
                _ => (&cursor.item, &[][..]),
            }
        }))
    }

    #[cold]
    fn start(&mut self) -> Result<()> {
        self.has_started = true;
        for (index, cursor) in self.cursors.iter_mut().enumerate() {
            if cursor.advance()? {
                self.waiting.push(Reverse((cursor.item.time_ns, index)));
            }
        }
        Ok(())
    }
}
