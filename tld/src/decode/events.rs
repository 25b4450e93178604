//! Merges the streams of a trace by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::item::{Context, Item, ItemKind};
use super::polls::Polls;
use super::record::Record;
use super::tail_calls::TailCalls;
use super::{Body, Trace, rtems_format, stream};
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
    #[inline]
    pub(super) fn new(trace: &'a Trace, (item, values): (&Item, &'a [u8]), number: u64) -> Self {
        let mut context = Context {
            cpu: item.context.cpu,
            ..Context::default()
        };
        let kind = match item.kind {
            ItemKind::Record {
                code, tag, jump, ..
            } => {
                context = item.context;
                trace.roster.now_ns.set(item.time_ns);
                context.life = trace.task_at(context.task, item.time_ns).life;
                EventKind::Record(Record::new(trace, code, tag, jump, values))
            }
            ItemKind::Lost(count) => EventKind::Lost(count),
            ItemKind::Pause => EventKind::Pause,
            ItemKind::Reset => EventKind::Reset,
        };
        Self {
            time_ns: item.time_ns,
            number,
            stream: item.stream,
            context,
            kind,
        }
    }

    pub fn record(&self) -> Option<Record<'a>> {
        match self.kind {
            EventKind::Record(record) => Some(record),
            _ => None,
        }
    }
}

/// The events of a trace: `while let Some(event) = events.next_event()? { ... }`.
pub struct Events<'t> {
    trace: &'t Trace,
    source: Source<'t>,
    tail_calls: TailCalls<'t>,
    polls: Option<Polls>,
    records: u64,
    bytes_read: u64,
}

enum Source<'t> {
    Merge(Merge<'t>),
    Rtems(rtems_format::Cursor<'t>),
}

impl Source<'_> {
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        match self {
            Self::Merge(merge) => merge.advance(),
            Self::Rtems(cursor) => cursor.advance(),
        }
    }

    #[inline]
    fn item(&self) -> (&Item, &[u8]) {
        match self {
            Self::Merge(merge) => merge.cursors[merge.current.unwrap_or_default()].item(),
            Self::Rtems(cursor) => cursor.item(),
        }
    }
}

impl<'t> Events<'t> {
    pub(super) fn new(trace: &'t Trace) -> Self {
        let source = match &trace.body {
            Body::Rtems(offset) => Source::Rtems(rtems_format::Cursor::new(trace, *offset)),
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
            tail_calls: TailCalls::new(&trace.schema),
            polls: Polls::new(trace),
            records: 0,
            bytes_read: 0,
        }
    }

    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>> {
        let is_held = loop {
            if self.tail_calls.pop() {
                break true;
            }
            if self.source.advance()? {
                let (item, values) = self.source.item();
                if !self.tail_calls.take(item, values) {
                    break false;
                }
            } else if !self.tail_calls.give_up() {
                return Ok(None);
            }
        };
        let (item, values) = match is_held {
            true => self.tail_calls.item(),
            false => self.source.item(),
        };
        let mut event = Event::new(self.trace, (item, values), self.records);
        if let Some(polls) = &mut self.polls {
            polls.attribute(self.trace, &mut event);
        }
        if event.record().is_some() {
            self.records += 1;
            self.bytes_read += 8 + values.len() as u64;
        }
        Ok(Some(event))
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
    fn advance(&mut self) -> Result<bool> {
        if !self.has_started {
            self.start()?;
        }
        self.current = match self.current {
            Some(index) if self.cursors[index].advance()? => {
                let mut first = Reverse((self.cursors[index].time_ns(), index));
                if let Some(mut rival) = self.waiting.peek_mut()
                    && *rival > first
                {
                    std::mem::swap(&mut *rival, &mut first);
                }
                Some(first.0.1)
            }
            _ => self.waiting.pop().map(|Reverse((_, index))| index),
        };
        Ok(self.current.is_some())
    }

    #[cold]
    fn start(&mut self) -> Result<()> {
        self.has_started = true;
        for (index, cursor) in self.cursors.iter_mut().enumerate() {
            if cursor.advance()? {
                self.waiting.push(Reverse((cursor.time_ns(), index)));
            }
        }
        Ok(())
    }
}
