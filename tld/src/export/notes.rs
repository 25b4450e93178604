//! What a reader must know about a trace, whichever view it asked for.

use super::line::{Line, printable};
use crate::decode::{Call, Calls, Ending, Event, EventKind, Trace, counted};

/// The most open calls that are listed for one task: the innermost.
const LISTED_CALLS: usize = 64;
/// Once the list of all tasks' calls is this long, the rest are only counted.
const LISTED_BYTES: usize = 4 << 20;

/// Gathers the notes while the events go by.
pub struct Notes<'t> {
    trace: &'t Trace,
    /// Only where the run did not end well, since pairing takes time.
    calls: Option<Calls<'t>>,
    /// What each note starts with.
    heading: String,
    lost: u64,
    /// The record that follows the first pause.
    first_pause: Option<u64>,
    resets: u64,
    latest_reset: u64,
}

impl<'t> Notes<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self {
            trace,
            calls: (trace.ending != Ending::Normal).then(|| Calls::new(trace)),
            heading: "note:".into(),
            lost: 0,
            first_pause: None,
            resets: 0,
            latest_reset: 0,
        }
    }

    /// For where several traces are read: each note says which it is about.
    pub fn naming(trace: &'t Trace) -> Self {
        Self {
            heading: format!("note: `{}`:", printable(trace.file_name())),
            ..Self::new(trace)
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
        if let Some(calls) = &mut self.calls {
            calls.pair(event);
        }
    }

    /// The line that explains an empty view of a trace that is not empty.
    pub fn nothing_taken(&self) -> String {
        format!("{} no record passes the filters\n", self.heading)
    }

    /// The text for standard error. Totals and open calls are known only if every event was read.
    pub fn text(&self, read_all: bool) -> String {
        let mut notes = self.trace.warnings();
        let note = &self.heading;
        if self.lost > 0 && read_all {
            notes.push(format!(
                "{note} {} lost in all",
                counted(self.lost, "record")
            ));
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
        if let Ending::Told(how) = &self.trace.ending {
            notes.push(format!("{note} {}", printable(how.trim_end())));
        }
        if let (Some(calls), true) = (&self.calls, read_all) {
            notes.extend(self.open_calls(calls, "still open"));
        }
        notes.into_iter().map(|note| note + "\n").collect()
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
        let (mut notes, mut bytes) = (Vec::new(), 0);
        for (lane, open) in calls.open() {
            let (note, lane) = (&self.heading, self.trace.lane_name(lane));
            notes.push(format!(
                "{note} calls {when} in {lane}, the innermost first:"
            ));
            let mut rest = open.iter().rev();
            while bytes < LISTED_BYTES
                && open.len() - rest.len() < LISTED_CALLS
                && let Some(call) = rest.next()
            {
                let line = describe_call(call);
                bytes += line.len();
                notes.push(line);
            }
            if rest.len() > 0 {
                notes.push(format!("    and {} more", rest.len()));
            }
        }
        notes
    }
}

/// The line on how long a gap the trace's clock can measure, if it has a limit.
pub fn clock_limit(trace: &Trace) -> Option<String> {
    Some(format!(
        "note: the longest gap between records that this clock can measure is {}; \
         call tld_tick() more often than that to measure any\n",
        duration(trace.schema.clock.longest_gap_ns?)
    ))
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
