//! Counts and times for each function.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::View;
use super::filter::Filter;
use super::histogram::Histogram;
use super::line::Line;
use super::notes::unrecorded_switches;
use crate::decode::{Call, CallSite, Calls, Event, Lane, Trace};
use crate::select::Point;

/// How far up a call looks for an outer call of the same function.
const MAX_RECURSION_STRIDE: usize = 256;

pub struct Stats<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    by_task: bool,
    by_caller: bool,
    /// A call's mark is the time of the calls of its own function inside it.
    calls: Calls<'a, u64>,
    /// By probe, lane and call site.
    tallies: BTreeMap<Key, Tally>,
}

type Key = (usize, Option<Lane>, Option<u32>);

#[derive(Default)]
struct Tally {
    entries: u64,
    durations: Histogram,
    sum_ns: u128,
    total_ns: u64,
    self_ns: u64,
    min_ns: Option<u64>,
    /// The duration and entry record of the first of the slowest calls.
    slowest: Option<(u64, u64)>,
}

/// What a row is about. It means the same in another trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub title: String,
    pub provider: String,
    pub name: String,
    /// It tells overloads apart.
    pub symbol: Option<String>,
    pub file: Option<String>,
    pub clone: Option<String>,
    pub also: Vec<String>,
    /// The lane, and its name.
    pub lane: Option<(Lane, String)>,
    pub task_name: Option<Rc<str>>,
    /// Where it was called: as text, and as JSON.
    pub caller: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// Entries, or hits of a static probe.
    pub calls: u64,
    /// Those of them that have no duration.
    pub untimed: u64,
    pub times: Option<Times>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// Time inside the function, where a recursive call counts once.
    pub total_ns: u64,
    pub self_ns: u64,
    pub min_ns: u64,
    pub mean_ns: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    pub slowest_record: u64,
}

impl<'a> Stats<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter, by_task: bool) -> Self {
        Self {
            trace,
            filter,
            by_task,
            by_caller: false,
            calls: Calls::with_marks(trace),
            tallies: BTreeMap::new(),
        }
    }

    /// Gives each call site rows of its own.
    pub fn by_caller(self, by_caller: bool) -> Self {
        Self { by_caller, ..self }
    }

    pub fn figures(&self) -> Vec<(Subject, Figures)> {
        let files = self.trace.schema.distinguishing_files();
        let row = |(&(probe_index, lane, site), tally): (&Key, &Tally)| {
            let site = site.and_then(|id| self.trace.call_site(id));
            let as_json = || Line::make(|line| _ = line.json_caller(site));
            let probe = &self.trace.schema.probes[probe_index];
            let subject = Subject {
                title: self.trace.titles[probe_index].clone(),
                provider: probe.provider.clone(),
                name: probe.name.clone(),
                symbol: probe.symbol.clone(),
                file: files[probe_index].map(String::from),
                clone: probe.definition.clone.clone(),
                also: probe.definition.also.clone(),
                lane: lane.map(|lane| (lane, self.trace.lane_name(lane))),
                task_name: match lane {
                    Some(Lane::Task(task)) => self.trace.task_name(task),
                    _ => None,
                },
                caller: self
                    .by_caller
                    .then(|| (CallSite::describe(site), as_json())),
            };
            let figures = Figures {
                calls: tally.entries,
                untimed: tally.entries - tally.durations.count(),
                times: tally.times(),
            };
            (subject, figures)
        };
        self.tallies.iter().map(row).collect()
    }
}

impl View for Stats<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let pairing = self.calls.pair(event);
        for call in pairing.abandoned {
            tell_outer_call(pairing.around, call, call.mark.get());
        }
        let Some(record) = event.record() else {
            return Ok(());
        };
        let entry = || pairing.returned.map_or(record, Call::entry);
        let key = (
            record.probe_index,
            self.by_task.then(|| Lane::of(&event.context)),
            self.by_caller.then(|| Some(entry().caller()?.id)).flatten(),
        );
        if record.point != Point::Return && self.filter.takes_call(event) {
            self.tallies.entry(key).or_default().entries += 1;
        }
        if let Some(call) = pairing.returned
            && self.filter.takes_probe(call.probe_index)
            && self.filter.holds(call, event)
        {
            let duration_ns = event.time_ns.saturating_sub(call.time_ns);
            self.tallies.entry(key).or_default().add(call, duration_ns);
            tell_outer_call(pairing.around, call, duration_ns);
        }
        Ok(())
    }

    fn caveat(&self) -> Option<String> {
        unrecorded_switches(self.trace, &self.calls)
    }
}

/// Tells the nearest outer call of the same function that `counted_ns` is in the total already.
fn tell_outer_call(around: &[Call<'_, u64>], call: &Call<'_, u64>, counted_ns: u64) {
    let mut outwards = around.iter().rev().take(MAX_RECURSION_STRIDE);
    if let Some(outer) = outwards.find(|outer| outer.probe_index == call.probe_index) {
        outer.mark.set(outer.mark.get().saturating_add(counted_ns));
    }
}

impl Tally {
    fn add(&mut self, call: &Call<'_, u64>, duration_ns: u64) {
        self.durations.add(duration_ns);
        self.sum_ns += u128::from(duration_ns);
        self.total_ns = self
            .total_ns
            .saturating_add(duration_ns.saturating_sub(call.mark.get()));
        self.self_ns = self.self_ns.saturating_add(call.self_ns);
        self.min_ns = Some(self.min_ns.unwrap_or(u64::MAX).min(duration_ns));
        if self.slowest.is_none_or(|(max_ns, _)| duration_ns > max_ns) {
            self.slowest = Some((duration_ns, call.number));
        }
    }

    fn times(&self) -> Option<Times> {
        let (max_ns, slowest_record) = self.slowest?;
        let count = u128::from(self.durations.count());
        Some(Times {
            total_ns: self.total_ns,
            self_ns: self.self_ns,
            min_ns: self.min_ns?,
            mean_ns: ((self.sum_ns + count / 2) / count) as u64,
            median_ns: self.durations.percentile(50)?,
            p99_ns: self.durations.percentile(99)?,
            max_ns,
            slowest_record,
        })
    }
}
