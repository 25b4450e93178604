//! What a reader must know about a trace, whichever view it asked for.

use super::filter::Filter;
use super::line::{Line, printable};
use crate::decode::{Call, Calls, Ending, Event, EventKind, Lane, Trace, counted};

/// The most open calls that are listed, the innermost: of the task that ran last, and of another.
const LISTED_CALLS: usize = 16;
const LISTED_CALLS_ELSEWHERE: usize = 4;
const LISTED_TASKS: usize = 16;

/// A gap that the clock could not measure shows as anything up to its limit, so a trace is warned
/// of unless all its gaps are within this fraction of the limit.
const SAFE_GAP_DIVISOR: u64 = 100;

/// What bears on a view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Everything, with the calls that were left open.
    Listing,
    /// Open calls are only counted.
    Summary,
    /// Only damage, the clock and how the run ended: a query says itself what its figures lack.
    Answer,
    /// The same, for a query that reads no time: nothing about the clock.
    UntimedAnswer,
}

impl Detail {
    fn is_answer(self) -> bool {
        matches!(self, Self::Answer | Self::UntimedAnswer)
    }
}

/// Gathers the notes while the events go by.
pub struct Notes<'t> {
    trace: &'t Trace,
    filter: Option<&'t Filter>,
    detail: Detail,
    /// Only where the run did not end well, since pairing takes time.
    calls: Option<Calls<'t>>,
    /// What each note starts with.
    heading: String,
    lost: u64,
    /// The record that follows the first pause.
    first_pause: Option<u64>,
    resets: u64,
    latest_reset: u64,
    latest_ns: Option<u64>,
    longest_gap_ns: u64,
}

impl<'t> Notes<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self {
            trace,
            filter: None,
            detail: Detail::Listing,
            calls: (trace.ending != Ending::Normal).then(|| Calls::new(trace)),
            heading: "note:".into(),
            lost: 0,
            first_pause: None,
            resets: 0,
            latest_reset: 0,
            latest_ns: None,
            longest_gap_ns: 0,
        }
    }

    /// For where several traces are read: each note says which it is about.
    pub fn naming(trace: &'t Trace) -> Self {
        Self {
            heading: format!("note: `{}`:", printable(trace.file_name())),
            ..Self::new(trace)
        }
    }

    /// Leaves out what does not bear on a view.
    pub fn narrowed(self, filter: &'t Filter, detail: Detail) -> Self {
        Self {
            filter: Some(filter),
            detail,
            calls: self.calls.filter(|_| !detail.is_answer()),
            ..self
        }
    }

    #[inline]
    pub fn event(&mut self, event: &Event<'_>) {
        match event.kind {
            EventKind::Lost(count) => self.lost = self.lost.saturating_add(count),
            EventKind::Reset => (self.resets, self.latest_reset) = (self.resets + 1, event.number),
            EventKind::Pause => _ = self.first_pause.get_or_insert(event.number),
            EventKind::Record(_) => {}
        }
        let before_ns = self.latest_ns.replace(event.time_ns);
        let gap_ns = before_ns.map_or(0, |before_ns| event.time_ns.saturating_sub(before_ns));
        self.longest_gap_ns = self.longest_gap_ns.max(gap_ns);
        if let Some(calls) = &mut self.calls {
            calls.pair(event);
        }
    }

    /// One more note, as a line.
    pub fn line(&self, note: &str) -> String {
        format!("{} {note}\n", self.heading)
    }

    /// The text for standard error. Totals and open calls are known only if every event was read.
    pub fn text(&self, read_all: bool) -> String {
        let mut notes = self.trace.warnings();
        if !self.detail.is_answer() {
            notes.extend(self.gaps(read_all));
        }
        if let Ending::Told(how) = &self.trace.ending {
            notes.push(format!("{} {}", self.heading, printable(how.trim_end())));
        }
        if let (Some(calls), true) = (&self.calls, read_all) {
            notes.extend(self.open_calls(calls, "still open"));
        }
        let (doubts, limit_ns) = match self.detail {
            Detail::UntimedAnswer => (self.trace.doubts().without_clock(), None),
            _ => (self.trace.doubts(), self.trace.schema.clock.longest_gap_ns),
        };
        let doubts = doubts.notes(self.lost > 0, &duration(doubts.tick_ns));
        notes.extend(
            doubts
                .iter()
                .map(|doubt| format!("{} {doubt}", self.heading)),
        );
        if let Some(limit_ns) = limit_ns.filter(|ns| self.longest_gap_ns > ns / SAFE_GAP_DIVISOR) {
            notes.push(format!(
                "{} the longest gap between records that this clock can measure is {}; \
                 call tld_tick() more often than that to measure any",
                self.heading,
                duration(limit_ns)
            ));
        }
        notes.into_iter().map(|note| note + "\n").collect()
    }

    fn gaps(&self, read_all: bool) -> Vec<String> {
        let (note, mut notes) = (&self.heading, Vec::new());
        if self.lost > 0 && read_all {
            let lost = counted(self.lost, "record");
            notes.push(format!("{note} {lost} lost in all"));
        }
        // In RTEMS's format a pause stands for damage, which has its warning.
        if let Some(record) = self.first_pause.filter(|_| !self.trace.is_rtems_format()) {
            notes.push(format!(
                "{note} recording was paused, first before record {record}; calls in a pause are not counted"
            ));
        }
        if self.resets > 0 {
            notes.push(format!(
                "{note} {} of the target, the latest before record {}; how long a reset took is not known",
                counted(self.resets, "reset"),
                self.latest_reset
            ));
            notes.extend(self.open_calls(&self.before_latest_reset(), "open at that reset"));
        }
        notes
    }

    /// Reads the trace again, so that one without a reset need not be paired at all.
    fn before_latest_reset(&self) -> Calls<'t> {
        let (mut calls, mut resets) = (Calls::new(self.trace), 0);
        self.trace.read_aside(|events| {
            while let Ok(Some(event)) = events.next_event() {
                resets += u64::from(matches!(event.kind, EventKind::Reset));
                if resets == self.resets {
                    break;
                }
                calls.pair(&event);
            }
        });
        calls
    }

    fn open_calls(&self, calls: &Calls<'_>, when: &str) -> Vec<String> {
        let note = &self.heading;
        let is_taken = |call: &&Call<'_>| self.filter.is_none_or(|filter| filter.takes_open(call));
        let lanes = calls.open().map(|(lane, open)| {
            let innermost_first = open.iter().rev().filter(is_taken);
            (lane, innermost_first.collect::<Vec<_>>())
        });
        let lanes: Vec<(Lane, _)> = lanes.filter(|(_, open)| !open.is_empty()).collect();
        if self.detail != Detail::Listing && !lanes.is_empty() {
            let count: usize = lanes.iter().map(|(_, open)| open.len()).sum();
            let calls = counted(count as u64, "call");
            return vec![format!("{note} {calls} {when}, which `tld report` lists")];
        }
        let (mut notes, mut unlisted) = (Vec::new(), 0);
        for (index, (lane, open)) in lanes.iter().enumerate() {
            let most = match *lane == calls.latest_lane() {
                true => LISTED_CALLS,
                false if index < LISTED_TASKS => LISTED_CALLS_ELSEWHERE,
                false => {
                    unlisted += 1;
                    continue;
                }
            };
            let lane = self.trace.lane_name(*lane);
            notes.push(format!(
                "{note} calls {when} in {lane}, the innermost first:"
            ));
            notes.extend(open.iter().take(most).map(|call| describe_call(call)));
            notes
                .extend((open.len() > most).then(|| format!("    and {} more", open.len() - most)));
        }
        if unlisted > 0 {
            let tasks = counted(unlisted, "other task");
            notes.push(format!("{note} calls {when} in {tasks}; --task lists them"));
        }
        notes
    }
}

fn describe_call(call: &Call<'_>) -> String {
    let entry = call.entry();
    Line::make(|line| {
        line.put("    ")
            .name(entry.title())
            .readable_arguments(&entry);
        line.put(", record ").integer(call.number);
    })
}

/// What a view of self times must add if it does not know when tasks switched.
pub fn unrecorded_switches<M: Default>(trace: &Trace, calls: &Calls<'_, M>) -> Option<String> {
    let remedy = match trace.is_of_process() {
        true => "",
        false => "; link with --trace sched:switch",
    };
    calls.lacks_switches().then(|| {
        format!("task switches are not recorded, so self time can include waiting{remedy}")
    })
}

/// Words for an event that is not a record.
pub fn describe_gap(event: &Event<'_>) -> String {
    match event.kind {
        EventKind::Lost(count) => format!("{} lost", counted(count, "record")),
        EventKind::Reset => "the target was reset".into(),
        EventKind::Pause | EventKind::Record(_) => "a pause in the recording".into(),
    }
}

/// A duration in the largest unit that it fills, with three decimals: `1.500 ms`.
pub fn duration(ns: u64) -> String {
    Line::make(|line| _ = line.duration(ns)).trim().into()
}

impl Line {
    /// A duration in ten columns, unless it is 1000 seconds or more.
    pub fn duration(&mut self, ns: u64) -> &mut Self {
        let (thousandth, unit) = match ns {
            ..1_000 => return self.padded::<7>(ns, b' ').put(" ns"),
            1_000..1_000_000 => (1, " us"),
            1_000_000..1_000_000_000 => (1_000, " ms"),
            _ => (1_000_000, " s "),
        };
        let thousandths = ns / thousandth;
        self.padded::<3>(thousandths / 1000, b' ').put(".");
        self.padded::<3>(thousandths % 1000, b'0').put(unit)
    }
}
