//! How much of the CPU each task and interrupt had, and how long the tasks waited for it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::roles::{Role, Roles};
use super::schedule::{Schedule, Span, State};
use crate::decode::{Calls, Event, Task, Trace};

/// What a row is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum User {
    Task(Task),
    /// The handler's probe.
    Interrupt(usize),
    /// What runs or sleeps between the polls of async tasks.
    Executor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub running_ns: u64,
    pub ready_ns: u64,
    pub blocked_ns: u64,
    /// How often it was given a CPU.
    pub switches: u64,
    /// The longest time from being woken to running, and the record that woke it then.
    pub worst_latency: Option<(u64, u64)>,
    /// Its own, as last seen.
    pub priority: Option<u32>,
    /// The part of `running_ns` that belongs to interrupts.
    interrupted_ns: u64,
}

pub struct Usage<'t> {
    roles: Roles,
    schedule: Schedule<'t>,
    calls: Calls<'t>,
    /// For each CPU that is in a handler, its probe and the time up to which it is billed.
    handlers: BTreeMap<u16, (usize, u64)>,
    totals: Totals,
    has_switched: bool,
    has_polls: bool,
    /// For each CPU that is between polls, the time up to which that is billed.
    between_polls: BTreeMap<u16, u64>,
}

struct Totals {
    window: RangeInclusive<u64>,
    rows: BTreeMap<User, Times>,
}

impl<'t> Usage<'t> {
    /// `None` unless the trace has `sched:switch`.
    pub fn new(trace: &'t Trace, window: RangeInclusive<u64>) -> Option<Self> {
        let roles = Roles::new(trace);
        Some(Self {
            schedule: Schedule::new(trace)?,
            has_polls: roles.has(|role| role == Role::Poll),
            roles,
            calls: Calls::new(trace),
            handlers: BTreeMap::new(),
            totals: Totals {
                window,
                rows: BTreeMap::new(),
            },
            has_switched: false,
            between_polls: BTreeMap::new(),
        })
    }

    pub fn event(&mut self, event: &Event<'_>) {
        let (cpu, irq) = (event.context.cpu, event.context.irq);
        let interrupted = self.schedule.running_on(cpu).filter(|task| task.id != 0);
        for span in self.schedule.event(event) {
            self.totals.add(span);
        }
        let pairing = self.calls.pair(event);
        let (handler, between) = (self.handlers.remove(&cpu), self.between_polls.remove(&cpu));
        let Some(record) = event
            .record()
            .filter(|_| self.schedule.running_on(cpu).is_some())
        else {
            return self.handlers.clear();
        };
        if let Some(since_ns) = between {
            let ns = self.totals.clip(since_ns, event.time_ns);
            add(&mut self.totals.row(User::Executor).running_ns, ns);
        }
        if self.has_polls && self.schedule.running_on(cpu) == Some(Task::default()) {
            self.between_polls.insert(cpu, event.time_ns);
        }
        let role = self.roles.of(record.probe_index);
        self.has_switched |= matches!(role, Role::Switch { .. } | Role::Poll);
        if !irq {
            return;
        }
        if let Some((probe, since_ns)) = handler.filter(|_| interrupted.is_some() || self.has_polls)
        {
            let ns = self.totals.clip(since_ns, event.time_ns);
            add(&mut self.totals.row(User::Interrupt(probe)).running_ns, ns);
            let user = interrupted.map_or(User::Executor, User::Task);
            add(&mut self.totals.row(user).interrupted_ns, ns);
        }
        // One handler may interrupt another.
        let open = || pairing.around.iter().chain(pairing.entered);
        let innermost = open().rfind(|call| {
            matches!(
                self.roles.of(call.probe_index),
                Role::Interrupt | Role::Poll
            )
        });
        if let Some(call) = innermost.or(open().next()) {
            self.handlers.insert(cpu, (call.probe_index, event.time_ns));
            if call.number == event.number && self.totals.window.contains(&event.time_ns) {
                self.totals.row(User::Interrupt(call.probe_index)).switches += 1;
            }
        }
    }

    /// Whether a task that is ready can be told from one that is blocked.
    pub fn has_states(&self) -> bool {
        self.roles.has_states()
    }

    pub fn has_polls(&self) -> bool {
        self.has_polls
    }

    /// Whether any `sched:switch` has gone by.
    pub fn has_switched(&self) -> bool {
        self.has_switched
    }

    /// The rows, the busiest first. A task that is interrupted counts as ready.
    pub fn finish(&mut self) -> Vec<(User, Times)> {
        for span in self.schedule.finish() {
            self.totals.add(span);
        }
        let mut rows: Vec<_> = std::mem::take(&mut self.totals.rows).into_iter().collect();
        rows.retain(|(_, times)| *times != Times::default());
        for (_, times) in &mut rows {
            times.running_ns = times.running_ns.saturating_sub(times.interrupted_ns);
            add(&mut times.ready_ns, times.interrupted_ns);
        }
        rows.sort_by_key(|&(user, times)| (std::cmp::Reverse(times.running_ns), user));
        rows
    }
}

impl Totals {
    fn add(&mut self, span: &Span) {
        if span.to_ns < *self.window.start() || span.from_ns > *self.window.end() {
            return;
        }
        let ns = self.clip(span.from_ns, span.to_ns);
        let begins_inside = self.window.contains(&span.from_ns);
        let row = self.row(User::Task(span.task));
        row.priority = (span.priorities.map(|task| task.real_priority)).or(row.priority);
        match span.state {
            State::Running { .. } => add(&mut row.running_ns, ns),
            State::Ready => add(&mut row.ready_ns, ns),
            State::Blocked => add(&mut row.blocked_ns, ns),
            State::NotRunning => {}
        }
        if span.is_switched_in && begins_inside {
            row.switches += 1;
            if let Some(wake) = span.wake {
                let latency_ns = span.from_ns.saturating_sub(wake.time_ns);
                if row
                    .worst_latency
                    .is_none_or(|(worst_ns, _)| latency_ns > worst_ns)
                {
                    row.worst_latency = Some((latency_ns, wake.record));
                }
            }
        }
    }

    fn clip(&self, from_ns: u64, to_ns: u64) -> u64 {
        (to_ns.min(*self.window.end())).saturating_sub(from_ns.max(*self.window.start()))
    }

    fn row(&mut self, user: User) -> &mut Times {
        self.rows.entry(user).or_default()
    }
}

fn add(sum: &mut u64, ns: u64) {
    *sum = sum.saturating_add(ns);
}
