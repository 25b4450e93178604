//! The filters that depend on the calls around a record: `--depth`, `--within` and `--min-duration`.

use super::filter::Filter;
use crate::decode::{Calls, Event, Trace};
use crate::error::Result;

/// Judges each event before the views see it.
pub struct Nesting<'a> {
    filter: &'a Filter,
    calls: Calls<'a, Mark>,
    /// The calls that last long enough, if that was asked for.
    long_calls: Option<EntrySet>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    /// 1 for the outermost call that counts, and 0 for one that is not within a chosen function.
    level: usize,
    is_taken: bool,
}

impl<'a> Nesting<'a> {
    /// `None` unless the filter has such a condition. For a least duration it reads the trace.
    pub fn new(trace: &'a Trace, filter: &'a Filter) -> Result<Option<Self>> {
        if filter.within.is_none() && filter.depth.is_none() && filter.min_duration_ns.is_none() {
            return Ok(None);
        }
        let least_ns = filter.min_duration_ns;
        Ok(Some(Self {
            filter,
            calls: Calls::with_marks(trace),
            long_calls: least_ns.map(|ns| long_calls(trace, ns)).transpose()?,
        }))
    }

    pub fn judge(&mut self, event: &Event<'_>) {
        let pairing = self.calls.pair(event);
        let Some(record) = event.record() else {
            return;
        };
        let outer = pairing.around.last().map(|call| call.mark.get());
        let within = self.filter.within.as_ref();
        let level = match outer.map_or(0, |outer| outer.level) {
            0 => within.is_none_or(|roots| roots[record.probe_index]).into(),
            outer => outer + 1,
        };
        let is_placed = (1..=self.filter.depth.unwrap_or(usize::MAX)).contains(&level);
        let is_taken = match (pairing.entered, pairing.returned, &self.long_calls) {
            (_, Some(call), _) => call.mark.get().is_taken,
            (_, _, None) => is_placed,
            (Some(call), _, Some(long)) => is_placed && long.contains(call.number),
            // What has no duration of its own goes with the call around it.
            _ => is_placed && outer.is_some_and(|outer| outer.is_taken),
        };
        if let Some(call) = pairing.entered {
            call.mark.set(Mark { level, is_taken });
        }
        self.filter.is_well_nested.set(is_taken);
    }
}

/// A call with no exit counts for as long as it was open.
fn long_calls(trace: &Trace, least_ns: u64) -> Result<EntrySet> {
    trace.read_aside(|events| {
        let (mut calls, mut long, mut now_ns) = (Calls::new(trace), EntrySet::default(), 0);
        let mut note = |number: u64, began_ns: u64, now_ns: u64| {
            if now_ns.saturating_sub(began_ns) >= least_ns {
                long.insert(number);
            }
        };
        while let Some(event) = events.next_event()? {
            now_ns = event.time_ns;
            let pairing = calls.pair(&event);
            for call in pairing.abandoned.iter().chain(pairing.returned) {
                note(call.number, call.time_ns, now_ns);
            }
        }
        for call in calls.open().flat_map(|(_, open)| open) {
            note(call.number, call.time_ns, now_ns);
        }
        Ok(long)
    })
}

/// Numbers of records, a bit each.
#[derive(Default)]
struct EntrySet(Vec<u64>);

impl EntrySet {
    fn insert(&mut self, number: u64) {
        let index = (number / 64) as usize;
        self.0.resize(self.0.len().max(index + 1), 0);
        self.0[index] |= 1 << (number % 64);
    }

    fn contains(&self, number: u64) -> bool {
        let word = self.0.get((number / 64) as usize);
        word.is_some_and(|word| word >> (number % 64) & 1 != 0)
    }
}
