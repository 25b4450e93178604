//! Calls that take longer than the user allows.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bug, Report};
use crate::analysis::roles::{Change, Role, Roles, number};
use crate::decode::{Call, Event, Lane, Pairing, Trace};
use crate::schema::{Probe, ProbeKind, providers};
use crate::select::Pattern;

/// `PATTERN<TIME`
#[derive(Clone, Debug)]
pub struct Limit {
    pub pattern: Pattern,
    pub most_ns: u64,
}

impl Limit {
    /// By probe, whether its calls have durations and are held to this limit.
    pub fn probes(&self, trace: &Trace) -> Vec<bool> {
        let all = &trace.schema.probes;
        let parts = self.pattern.among(providers(all));
        let is_held = |probe: &Probe| probe.kind == ProbeKind::Function && probe.matches(&parts);
        all.iter().map(is_held).collect()
    }
}

/// The slowest call of a function that broke its limit.
#[derive(Debug)]
pub struct Overrun {
    pub probe_index: usize,
    pub most_ns: u64,
    pub lane: Lane,
    /// The id of its call site.
    pub caller: Option<u32>,
    pub record: u64,
    pub duration_ns: u64,
    /// `None` if the call had not returned when the trace ended.
    pub self_ns: Option<u64>,
    /// How many calls broke the limit, and how many were held to it.
    pub count: u64,
    pub calls: u64,
}

pub(super) struct Limits<'t> {
    trace: &'t Trace,
    /// For each limit, the probes that it holds.
    probes: Vec<Vec<bool>>,
    /// By probe, the strictest limit.
    most_ns: Vec<Option<u64>>,
    calls: Vec<u64>,
    overruns: BTreeMap<usize, Overrun>,
    untimed: u64,
    /// The entries of the open calls that have a limit, in tasks that are still there.
    open: BTreeSet<(Lane, u64)>,
    now_ns: u64,
}

impl<'t> Limits<'t> {
    pub fn new(trace: &'t Trace, limits: &[Limit]) -> Self {
        let probes: Vec<_> = limits.iter().map(|limit| limit.probes(trace)).collect();
        let strictest = |index: usize| {
            let holding = limits.iter().zip(&probes).filter(|(_, held)| held[index]);
            holding.map(|(limit, _)| limit.most_ns).min()
        };
        let count = trace.schema.probes.len();
        Self {
            trace,
            most_ns: (0..count).map(strictest).collect(),
            probes,
            calls: vec![0; count],
            overruns: BTreeMap::new(),
            untimed: 0,
            open: BTreeSet::new(),
            now_ns: 0,
        }
    }

    pub fn event(&mut self, roles: &Roles, event: &Event<'_>, pairing: &Pairing<'_, '_>) {
        if self.probes.is_empty() {
            return;
        }
        self.now_ns = event.time_ns;
        for call in pairing.abandoned {
            self.untimed += u64::from(self.open.remove(&(call.lane(), call.number)));
        }
        if let Some(call) = pairing
            .entered
            .filter(|call| self.most_ns[call.probe_index].is_some())
        {
            self.open.insert((call.lane(), call.number));
        }
        if let Some(call) = pairing.returned {
            self.open.remove(&(call.lane(), call.number));
            self.calls[call.probe_index] += 1;
            self.judge(call, Some(call.self_ns));
        }
        if let Some(record) = event.record()
            && let Role::Task {
                change: Change::Exit,
                id,
            } = roles.of(record.probe_index)
            && let Some(id) = number(&record, id)
        {
            let lane = Lane::Task(self.trace.task_at(id as u32, event.time_ns));
            let cut_short = self.open.extract_if((lane, 0)..=(lane, u64::MAX), |_| true);
            self.untimed += cut_short.count() as u64;
        }
    }

    /// `is_end` says that the calls which are still open really had not returned.
    pub fn finish<'a>(
        mut self,
        open: impl Iterator<Item = &'a Call<'a>>,
        is_end: bool,
        report: &mut Report,
    ) {
        for call in open {
            if self.open.contains(&(call.lane(), call.number)) {
                match is_end && self.judge(call, None) {
                    true => self.calls[call.probe_index] += 1,
                    false => self.untimed += 1,
                }
            }
        }
        let is_idle = |held: &[bool]| {
            !held
                .iter()
                .zip(&self.calls)
                .any(|(&is, &calls)| is && calls > 0)
        };
        report.idle_limits = (0..self.probes.len())
            .filter(|&index| is_idle(&self.probes[index]))
            .collect();
        report.untimed_calls = self.untimed;
        for (probe_index, overrun) in self.overruns {
            let calls = self.calls[probe_index];
            report.add(Bug::Limit(Overrun { calls, ..overrun }), None);
        }
    }

    /// Returns whether the call has broken a limit by now.
    fn judge(&mut self, call: &Call<'_>, self_ns: Option<u64>) -> bool {
        let duration_ns = self.now_ns.saturating_sub(call.time_ns);
        let Some(most_ns) = self.most_ns[call.probe_index].filter(|&most| duration_ns > most)
        else {
            return false;
        };
        let this = || Overrun {
            probe_index: call.probe_index,
            most_ns,
            lane: call.lane(),
            caller: call.entry().caller().map(|site| site.id),
            record: call.number,
            duration_ns,
            self_ns,
            count: 0,
            calls: 0,
        };
        let worst = self.overruns.entry(call.probe_index).or_insert_with(this);
        let count = worst.count + 1;
        if duration_ns > worst.duration_ns {
            *worst = this();
        }
        worst.count = count;
        true
    }
}
