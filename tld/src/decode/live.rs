//! Events from blocks that are still arriving.

use std::collections::BTreeMap;

use trace_buffer::format::record;

use super::blocks::{Blocks, Measure, measure};
use super::index::Tail;
use super::input::Input;
use super::item::{Item, ItemKind};
use super::tail_calls::TailCalls;
use super::{Event, Trace, word};
use crate::error::Result;

/// While input never pauses, an event waits until another is this much later, or so many are waiting.
const MOST_DELAY_NS: u64 = 200_000_000;
const MOST_WAITING: usize = 1 << 17;

impl Trace {
    /// One with no records, from the start of a file: what views need to show [`Live`] events.
    pub fn described_by(start: Vec<u8>) -> Result<Self> {
        let mut trace = Self::read(Input::from_bytes(start))?;
        trace.warnings.clear();
        Ok(trace)
    }
}

pub struct Live<'t> {
    trace: &'t Trace,
    streams: BTreeMap<u32, Stream>,
    /// By time and stream, as in a file, and then by the order of arrival.
    waiting: BTreeMap<(u64, u32, u64), (Item, Vec<u8>)>,
    arrived: u64,
    /// The latest time of any item: now, and at each of the last ticks.
    latest_ns: [u64; 4],
    tail_calls: TailCalls<'t>,
    records: u64,
}

struct Stream {
    blocks: Blocks,
    /// How many records it has made, up to its latest item.
    made: u64,
}

impl<'t> Live<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self {
            trace,
            streams: BTreeMap::new(),
            waiting: BTreeMap::new(),
            arrived: 0,
            latest_ns: [0; 4],
            tail_calls: TailCalls::new(&trace.schema),
            records: 0,
        }
    }

    /// Starts a block of stream `id`, which made `first` records before it.
    pub fn begin(&mut self, id: u32, first: u64) {
        let stream = self.stream(id);
        stream.made = first;
        let lost = stream.blocks.begin(first);
        self.queue(id, lost, &[]);
    }

    /// The code and length of the item that `bytes` start with, if they hold all of it.
    pub fn measure(&self, bytes: &[u8]) -> Option<(u16, usize)> {
        match measure(self.trace, bytes) {
            Measure::Item { code, length } => Some((code, length)),
            Measure::Needs(_) | Measure::End | Measure::Malformed => None,
        }
    }

    /// Takes the next item of the block, as measured. False if it makes no sense there.
    pub fn read(&mut self, id: u32, code: u16, item: &[u8]) -> bool {
        let trace = self.trace;
        let stream = self.stream(id);
        let Ok(kind) = stream.blocks.read(trace, code, item) else {
            return false;
        };
        let (made, values) = match kind {
            Some(ItemKind::Record { length, .. }) => (1, &item[item.len() - length..]),
            _ if code == record::LOST => (word(item, 1, trace.schema.big_endian), &[][..]),
            _ => (0, &[][..]),
        };
        stream.made = stream.made.saturating_add(made.into());
        self.queue(id, kind, values);
        true
    }

    /// Ends stream `id`, which made `made` records in all.
    pub fn end(&mut self, id: u32, made: u64) {
        let lost = self.stream(id).blocks.end(Some(Tail { made, lost: 0 }));
        self.queue(id, lost, &[]);
    }

    /// How many records stream `id` has made up to its latest item, and the time of that.
    pub fn reached(&self, id: u32) -> (u64, u64) {
        let stream = self.streams.get(&id);
        stream.map_or((0, 0), |it| (it.made, it.blocks.item.time_ns))
    }

    /// Streams arrive in turns. So where there are several, events wait for two or three of these
    /// calls, in case an earlier one is still on its way. Call it only when no input is waiting.
    pub fn tick(&mut self) {
        self.latest_ns.copy_within(..3, 1);
    }

    /// Gives `show` the events that need wait no longer, which are all if `is_over`.
    pub fn release(&mut self, is_over: bool, show: &mut dyn FnMut(&Event<'_>)) {
        let [newest_ns, .., settled_ns] = self.latest_ns;
        let is_alone = is_over || self.trace.schema.rings.cpus == 1;
        let until_ns = if is_alone {
            newest_ns
        } else {
            settled_ns.max(newest_ns.saturating_sub(MOST_DELAY_NS))
        };
        let (trace, records) = (self.trace, &mut self.records);
        let mut show = |item: (&Item, &[u8])| {
            let event = Event::new(trace, item, *records);
            *records += u64::from(event.record().is_some());
            show(&event);
        };
        loop {
            let is_crowded = self.waiting.len() > MOST_WAITING;
            let due = self.waiting.first_entry();
            if self.tail_calls.pop() {
                show(self.tail_calls.item());
            } else if let Some(due) = due.filter(|due| is_crowded || due.key().0 <= until_ns) {
                let (item, values) = due.remove();
                if !self.tail_calls.take(&item, &values) {
                    show((&item, &values));
                }
            // Once nothing has come for a while, the target of a jump will not.
            } else if !((is_over || newest_ns == settled_ns) && self.tail_calls.give_up()) {
                return;
            }
        }
    }

    fn stream(&mut self, id: u32) -> &mut Stream {
        self.streams.entry(id).or_insert_with(|| Stream {
            blocks: Blocks::new(&self.trace.schema, id),
            made: 0,
        })
    }

    fn queue(&mut self, id: u32, kind: Option<ItemKind>, values: &[u8]) {
        let Some(kind) = kind else { return };
        let item = Item {
            kind,
            ..self.stream(id).blocks.item
        };
        self.latest_ns[0] = self.latest_ns[0].max(item.time_ns);
        self.arrived += 1;
        (self.waiting).insert((item.time_ns, id, self.arrived), (item, values.into()));
    }
}
