//! Names bugs: deadlocks, priority inversions, leaks, and calls over a limit.
//!
//! Each check forgets what it knows wherever a record may be missing. What looks like a bug, but
//! could be undone by what the trace lacks, is a suspicion and no finding.

mod deadlock;
mod inversion;
mod leak;
mod limit;
mod locks;

pub use self::deadlock::{Deadlock, Outcome};
pub use self::inversion::Inversion;
pub use self::leak::Leak;
pub use self::limit::{Limit, Overrun};
pub use self::locks::Link;

use self::deadlock::Deadlocks;
use self::inversion::Inversions;
use self::leak::Leaks;
use self::limit::Limits;
use self::locks::Locks;
use super::roles::{Action, Roles};
use super::schedule::Schedule;
use crate::decode::{Calls, Coverage, Event, EventKind, Trace};

/// The most different findings of one kind that are kept.
pub const MAX_FINDINGS: usize = 1000;

#[derive(Debug)]
pub enum Bug {
    Deadlock(Deadlock),
    Inversion(Inversion),
    Leak(Leak),
    Limit(Overrun),
}

impl Bug {
    /// The record to look at.
    pub fn record(&self) -> u64 {
        match self {
            Self::Deadlock(deadlock) => deadlock.record(),
            Self::Inversion(inversion) => inversion.chain[0].wait_record,
            Self::Leak(leak) => leak.record,
            Self::Limit(overrun) => overrun.record,
        }
    }
}

/// Why something that looks like a bug is not called one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The records that are missing could undo it.
    Gap,
    /// One of the waits has a time limit.
    Timeout,
}

#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Bug>,
    pub suspicions: Vec<(Bug, Doubt)>,
    /// The limits that no call with a duration was held to.
    pub idle_limits: Vec<usize>,
    /// How many calls under a limit have no duration.
    pub untimed_calls: u64,
    /// The records that the checks of locks and the heap passed over, as others were missing then.
    pub skipped_records: u64,
    pub has_priorities: bool,
    /// Whether records from before the first are missing.
    pub lacks_start: bool,
}

impl Report {
    fn add(&mut self, bug: Bug, doubt: Option<Doubt>) {
        match doubt {
            None => self.findings.push(bug),
            Some(doubt) => self.suspicions.push((bug, doubt)),
        }
    }
}

/// Which of the probes that the checks need a trace has.
#[derive(Clone, Copy)]
pub struct Probes {
    pub locks: bool,
    pub schedule: bool,
    pub heap: bool,
    pub callers: bool,
}

impl Probes {
    pub fn of(trace: &Trace) -> Self {
        let roles = Roles::new(trace);
        let mut probes = trace.schema.probes.iter().enumerate();
        Self {
            locks: roles.has_action(Action::Acquire) && roles.has_action(Action::Release),
            schedule: roles.has_states(),
            heap: roles.has_heap(),
            callers: probes
                .any(|(index, probe)| roles.of(index).allocates() && probe.extras.has_caller),
        }
    }
}

pub struct Check<'t> {
    trace: &'t Trace,
    probes: Probes,
    roles: Roles,
    calls: Calls<'t>,
    coverage: Coverage,
    /// Whether the latest event was a record with none missing beside it.
    is_whole: bool,
    report: Report,
    schedule: Option<Schedule<'t>>,
    locks: Locks<'t>,
    deadlocks: Deadlocks,
    inversions: Inversions,
    leaks: Leaks,
    limits: Limits<'t>,
}

impl<'t> Check<'t> {
    pub fn new(trace: &'t Trace, limits: &[Limit]) -> Self {
        let probes = Probes::of(trace);
        Self {
            trace,
            probes,
            roles: Roles::new(trace),
            calls: Calls::new(trace),
            coverage: Coverage::new(trace),
            is_whole: true,
            report: Report::default(),
            schedule: Schedule::new(trace).filter(|_| probes.schedule && probes.locks),
            locks: Locks::new(trace),
            deadlocks: Deadlocks::default(),
            inversions: Inversions::new(trace),
            leaks: Leaks::new(trace),
            limits: Limits::new(trace, limits),
        }
    }

    pub fn event(&mut self, event: &Event<'_>) {
        self.report.lacks_start |= event.number == 0 && matches!(event.kind, EventKind::Lost(_));
        let pairing = self.calls.pair(event);
        self.limits.event(&self.roles, event, &pairing);
        let is_whole = self.coverage.is_whole_at(event);
        if std::mem::replace(&mut self.is_whole, is_whole) && !is_whole {
            self.deadlocks.stop(self.schedule.as_ref(), false);
            self.inversions.stop();
            self.leaks.stop(false);
            self.locks.forget();
        }
        if let Some(schedule) = &mut self.schedule {
            schedule.event(event);
        }
        if !is_whole {
            self.report.skipped_records += u64::from(event.record().is_some());
            if matches!(event.kind, EventKind::Reset) {
                self.locks = Locks::new(self.trace);
            }
            return self.leaks.skip(event);
        }
        self.report.has_priorities |= event.context.state.is_some();
        if self.probes.locks {
            let step = self.locks.record(&self.roles, event, &pairing);
            self.deadlocks.step(&step, &self.locks, event);
            if let Some(schedule) = &self.schedule {
                self.inversions.record(event, &step, &self.locks, schedule);
            }
        }
        if self.probes.heap && self.probes.callers {
            self.leaks.record(&self.roles, event, &pairing);
        }
    }

    pub fn finish(mut self) -> Report {
        let is_end = self.is_whole && !self.trace.is_cut();
        self.deadlocks.stop(self.schedule.as_ref(), is_end);
        self.inversions.stop();
        self.leaks.stop(is_end);
        let mut report = self.report;
        // A task whose records end early seems to hold for ever what it held then.
        let cut = self.trace.is_cut_unevenly().then_some(Doubt::Gap);
        for (deadlock, doubt) in self.deadlocks.found() {
            report.add(Bug::Deadlock(deadlock), doubt.or(cut));
        }
        for inversion in self.inversions.found() {
            report.add(Bug::Inversion(inversion), cut);
        }
        for (leak, doubt) in self.leaks.found() {
            report.add(Bug::Leak(leak), doubt);
        }
        let open = self.calls.open().flat_map(|(_, calls)| calls);
        self.limits.finish(open, is_end, &mut report);
        report.findings.sort_by_key(Bug::record);
        report.suspicions.sort_by_key(|(bug, _)| bug.record());
        report
    }
}
