//! Cycles of tasks, each of which waits for a lock that the next one holds.

use std::collections::BTreeMap;

use super::locks::{Link, Locks, Sort, Step, Use};
use super::{Doubt, MAX_FINDINGS};
use crate::analysis::schedule::{Schedule, State};
use crate::decode::{Event, Task};

#[derive(Debug)]
pub struct Deadlock {
    /// The first is the wait that closed it.
    pub cycle: Vec<Link>,
    pub outcome: Outcome,
    /// How often these locks made a cycle.
    pub count: u64,
    /// Whether the trace had every record from the start up to here.
    is_seen_from_start: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It stands for as long as the trace shows.
    Stands,
    /// This task's call failed, as when the kernel sees the cycle, or the task was deleted.
    Broken { task: Task, record: u64 },
}

impl Deadlock {
    pub fn record(&self) -> u64 {
        self.cycle[0].wait_record
    }

    fn is_all(&self, holds: impl Fn(&Link) -> bool) -> bool {
        self.cycle.iter().all(holds)
    }
}

#[derive(Default)]
pub(super) struct Deadlocks {
    /// By the task that closed each. A task is in one at most.
    standing: BTreeMap<Task, Deadlock>,
    closers: BTreeMap<Task, Task>,
    /// By their locks, the first of each.
    found: BTreeMap<(Vec<u64>, Option<Doubt>), Deadlock>,
}

impl Deadlocks {
    pub fn step(&mut self, step: &Step, locks: &Locks<'_>, event: &Event<'_>) {
        match *step {
            Step::None => {}
            Step::Waits(task) => {
                let Some(last) = locks.chain(task).position(|link| link.holder == task) else {
                    return;
                };
                let cycle: Vec<_> = locks.chain(task).take(last + 1).collect();
                // To wait for a semaphore that one took last time is how signals are received.
                if last == 0 && cycle[0].sort != Sort::Mutex {
                    return;
                }
                self.closers
                    .extend(cycle.iter().map(|link| (link.waiter, task)));
                let deadlock = Deadlock {
                    cycle,
                    outcome: Outcome::Stands,
                    count: 1,
                    is_seen_from_start: !locks.follows_gap,
                };
                self.standing.insert(task, deadlock);
            }
            // So it was none: the lock is recursive, or was released unseen.
            Step::GoesOn(task) => _ = self.remove(task),
            Step::GivesUp(task) => {
                // A mutex that refuses its own holder is doing its job.
                if let Some(mut deadlock) = self.remove(task).filter(|it| it.cycle.len() > 1) {
                    let record = event.number;
                    deadlock.outcome = Outcome::Broken { task, record };
                    self.keep(deadlock, None);
                }
            }
        }
    }

    /// Judges the cycles that stand at a gap, or at the end of a trace that lacks nothing there.
    pub fn stop(&mut self, schedule: Option<&Schedule<'_>>, is_end: bool) {
        self.closers.clear();
        for deadlock in std::mem::take(&mut self.standing).into_values() {
            let first = &deadlock.cycle[0];
            let is_alone = deadlock.cycle.len() == 1;
            let is_stuck = match schedule {
                _ if !is_alone && deadlock.is_all(|link| link.sort != Sort::Semaphore) => true,
                // The last call may be about to succeed: the mutex is recursive, or the count is 2.
                Some(schedule) => deadlock.is_all(|link| {
                    (schedule.of(link.waiter)).is_some_and(|span| span.state == State::Blocked)
                }),
                None => is_end && !(is_alone && first.usage.get() == Use::LocksRecursively),
            };
            if is_stuck {
                let has_owners = deadlock.is_all(|link| link.sort == Sort::Mutex);
                // Any task may give a semaphore, and could have done so next.
                self.keep(deadlock, (!has_owners && !is_end).then_some(Doubt::Gap));
            }
        }
    }

    pub fn found(self) -> impl Iterator<Item = (Deadlock, Option<Doubt>)> {
        self.found.into_iter().filter_map(|((_, doubt), deadlock)| {
            let is_known = deadlock.is_seen_from_start
                || deadlock.is_all(|link| match link.sort {
                    Sort::Mutex => true,
                    Sort::BinarySemaphore => link.usage.get() == Use::Locks,
                    Sort::Semaphore => false,
                });
            let doubt = doubt.or((!is_known).then_some(Doubt::Gap));
            (deadlock.is_all(|link| link.usage.get() != Use::Signals)).then_some((deadlock, doubt))
        })
    }

    fn remove(&mut self, member: Task) -> Option<Deadlock> {
        let deadlock = self.standing.remove(self.closers.get(&member)?)?;
        for link in &deadlock.cycle {
            self.closers.remove(&link.waiter);
        }
        Some(deadlock)
    }

    fn keep(&mut self, deadlock: Deadlock, doubt: Option<Doubt>) {
        let timeout = (!deadlock.is_all(|link| link.is_endless)).then_some(Doubt::Timeout);
        let mut locks: Vec<_> = deadlock.cycle.iter().map(|link| link.lock).collect();
        locks.sort_unstable();
        let key = (locks, timeout.or(doubt));
        // Suspicions must leave room for findings.
        let room = MAX_FINDINGS * (1 + usize::from(key.1.is_none()));
        if let Some(first) = self.found.get_mut(&key) {
            first.count += 1;
        } else if self.found.len() < room {
            self.found.insert(key, deadlock);
        }
    }
}
