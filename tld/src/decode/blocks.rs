//! The words of a stream's blocks to items, wherever the blocks come from.

use std::collections::HashMap;

use trace_buffer::format::{doubt, name, record};

use super::doubts::Watch;
use super::index::Tail;
use super::item::{Context, Item, ItemKind, Jump, TaskState};
use super::roster::Introduction;
use super::{Trace, double_word, word};
use crate::schema::{ProbeKind, Schema};

const NS_PER_SECOND: u64 = 1_000_000_000;

/// What the bytes at some place in a block start with.
pub(super) enum Measure {
    Item {
        code: u16,
        length: usize,
    },
    /// It takes at least this many bytes to tell.
    Needs(usize),
    End,
    Malformed,
}

#[inline(always)]
pub(super) fn measure(trace: &Trace, bytes: &[u8]) -> Measure {
    let big_endian = trace.schema.big_endian;
    if bytes.len() < 4 {
        return Measure::Needs(4);
    }
    let first = word(bytes, 0, big_endian);
    let head = trace.schema.clock.head();
    let code = head.code(first);
    let (words, texts) = match code {
        record::END if first == 0 => return Measure::End,
        record::TIME => (record::TIME_WORDS, &[][..]),
        record::CONTEXT => (record::CONTEXT_WORDS, &[][..]),
        record::TASK_CONTEXT => (record::TASK_CONTEXT_WORDS, &[][..]),
        record::LOST => (record::LOST_WORDS, &[][..]),
        record::COUNTER => (record::COUNTER_WORDS, &[][..]),
        record::NAME => (name::words(first), &[][..]),
        record::PAUSE | record::RESET => (1, &[][..]),
        record::TAIL_CALL => (head.words() + record::TAIL_CALL_VALUES, &[][..]),
        _ => match trace.layouts.of(code) {
            Some(layout) => (head.words() + layout.words, &layout.texts[..]),
            None => return Measure::Malformed,
        },
    };
    let mut length = words * 4;
    for &most in texts {
        if length + 4 > bytes.len() {
            return Measure::Needs(length + 4);
        }
        let captured = word(bytes, length / 4, big_endian);
        let captured = captured & record::TEXT_LENGTH;
        if captured > most {
            return Measure::Malformed;
        }
        length += 4 + (captured as usize).next_multiple_of(4);
    }
    match length > bytes.len() {
        true => Measure::Needs(length),
        false => Measure::Item { code, length },
    }
}

/// An item that makes no sense where it stands. The rest of its block cannot be trusted.
pub(super) struct Malformed;

/// What one stream's blocks have said so far.
pub(super) struct Blocks {
    /// The time and context of the latest item.
    pub item: Item,
    /// How many of the stream's records have been returned or counted as lost.
    accounted: u64,
    /// Loss that waits for a time, as nothing came before it.
    lost_at_start: u64,
    has_time: bool,
    clock: Option<Clock>,
    has_context: bool,
    /// Names that hold from the next record on.
    introduced: Vec<Introduction>,
    /// Each task's priorities, where name markers tell them and context markers do not.
    states: HashMap<u32, TaskState>,
    /// Only on a board. Linux has a sound clock, and knows the context.
    pub watch: Option<Watch>,
}

impl Blocks {
    pub fn new(schema: &Schema, stream: u32) -> Self {
        let mut item = Item {
            stream,
            ..Item::default()
        };
        if schema.rings.cpus > 0 {
            item.context.cpu = stream as u16;
        }
        Self {
            item,
            accounted: 0,
            lost_at_start: 0,
            has_time: false,
            clock: None,
            has_context: false,
            introduced: Vec::new(),
            states: HashMap::new(),
            watch: (schema.rings.cpus > 0).then(Watch::default),
        }
    }

    /// Starts a block before which the stream made `first` records. Returns the loss before it.
    pub fn begin(&mut self, first: u64) -> Option<ItemKind> {
        (self.clock, self.has_context) = (None, false);
        let lost = first.saturating_sub(std::mem::replace(&mut self.accounted, first));
        if let Some(watch) = self.watch.as_mut().filter(|_| lost > 0) {
            watch.skip();
        }
        if self.has_time {
            return loss(lost);
        }
        self.lost_at_start = self.lost_at_start.saturating_add(lost);
        None
    }

    /// Takes the `bytes` of an item that has been measured. Not every marker is an event.
    #[inline]
    pub fn read(
        &mut self,
        trace: &Trace,
        code: u16,
        bytes: &[u8],
    ) -> Result<Option<ItemKind>, Malformed> {
        let schema = &trace.schema;
        let word = |index| word(bytes, index, schema.big_endian);
        let head = schema.clock.head();
        let returns = |probe: u32| {
            let probe = schema.probes.get(probe as usize);
            probe.is_some_and(|probe| probe.kind == ProbeKind::Function)
        };
        if let (Some(watch), record::PAUSE | record::RESET) = (&mut self.watch, code) {
            watch.skip();
        }
        Ok(match (code, &mut self.clock) {
            (record::TIME, _) => {
                let clock = Clock {
                    raw: word(1),
                    ticks: double_word(bytes, 2, schema.big_endian),
                    rate: double_word(bytes, 4, schema.big_endian),
                };
                if clock.rate == 0 {
                    return Err(Malformed);
                }
                self.item.time_ns = clock.nanoseconds();
                self.clock = Some(clock);
                self.has_time = true;
                loss(std::mem::take(&mut self.lost_at_start))
            }
            (record::CONTEXT | record::TASK_CONTEXT, _) => {
                self.has_context = true;
                let mut high_half = (word(0) >> 16) as u16;
                if let Some(watch) = &mut self.watch {
                    watch.context(high_half);
                    high_half &= !doubt::ALL;
                }
                self.item.context = Context {
                    cpu: high_half & !record::IN_INTERRUPT,
                    irq: high_half & record::IN_INTERRUPT != 0,
                    task: word(1),
                    life: 0,
                    state: match code {
                        record::TASK_CONTEXT => Some(TaskState {
                            priority: word(2),
                            real_priority: word(3),
                            state: word(4),
                        }),
                        _ => self.states.get(&word(1)).copied(),
                    },
                };
                None
            }
            (record::NAME, _) => {
                self.introduce(Introduction::read(bytes, schema.big_endian));
                None
            }
            (record::LOST, _) => {
                self.accounted = self.accounted.saturating_add(word(1).into());
                loss(word(1).into())
            }
            (record::PAUSE, _) => Some(ItemKind::Pause),
            (record::RESET, _) => Some(ItemKind::Reset),
            (record::COUNTER, Some(clock)) => {
                clock.count_on(schema, word(1));
                None
            }
            (record::TAIL_CALL, _) if !returns(word(head.words())) => {
                return Err(Malformed);
            }
            (_, Some(clock)) if self.has_context => {
                clock.count_on(schema, head.counter(clock.raw, word(head.words() - 1)));
                self.item.time_ns = clock.nanoseconds();
                if let Some(watch) = &mut self.watch {
                    watch.record(code, clock.ticks, clock.rate, schema.clock.bits);
                }
                self.accounted = self.accounted.saturating_add(1);
                if !self.introduced.is_empty() {
                    let time_ns = self.item.time_ns;
                    (self.introduced.drain(..)).for_each(|told| trace.roster.note(told, time_ns));
                }
                Some(ItemKind::Record {
                    code,
                    tag: head.tag(word(0)),
                    length: bytes.len() - head.words() * 4,
                    jump: Jump::None,
                })
            }
            _ => return Err(Malformed),
        })
    }

    #[cold]
    fn introduce(&mut self, told: Introduction) {
        if let Some(state) = told.state {
            self.states.insert(told.id, state);
            if told.id == self.item.context.task {
                self.item.context.state = Some(state);
            }
        }
        self.introduced.push(told);
    }

    /// What was lost after the last block that is there, as the stream's tail tells.
    pub fn end(&mut self, tail: Option<Tail>) -> Option<ItemKind> {
        let unaccounted = |tail: Tail| tail.lost.max(tail.made.saturating_sub(self.accounted));
        let lost = tail.map_or(0, unaccounted);
        self.accounted = self.accounted.saturating_add(lost);
        loss(lost.saturating_add(std::mem::take(&mut self.lost_at_start)))
    }
}

fn loss(count: u64) -> Option<ItemKind> {
    (count > 0).then_some(ItemKind::Lost(count))
}

#[derive(Clone, Copy)]
struct Clock {
    raw: u32,
    ticks: u64,
    rate: u64,
}

impl Clock {
    /// Moves on to a raw counter.
    #[inline]
    fn count_on(&mut self, schema: &Schema, raw: u32) {
        let step = match schema.clock.counts_down {
            true => self.raw.wrapping_sub(raw),
            false => raw.wrapping_sub(self.raw),
        };
        let step = step & u32::MAX >> (32 - schema.clock.bits);
        self.raw = raw;
        self.ticks = self.ticks.saturating_add(step.into());
    }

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
