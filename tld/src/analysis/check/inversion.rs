//! Urgent tasks that wait for a lock while its holder is kept from the CPU by a less urgent one.

use std::collections::BTreeMap;

use super::MAX_FINDINGS;
use super::locks::{Link, Locks, Sort, Step, Use};
use crate::analysis::schedule::{Schedule, Span, State};
use crate::decode::{Event, Task, Trace};

#[derive(Debug)]
pub struct Inversion {
    /// From the urgent task to the holder that was ready to run.
    pub chain: Vec<Link>,
    pub waiter_priority: u32,
    pub holder_priority: u32,
    /// The longest first.
    pub runners: Vec<Runner>,
    /// The whole wait, as far as the trace shows it.
    pub waited_ns: u64,
    /// How often this task was held up at this lock. The rest is of the worst time.
    pub count: u64,
}

/// A task that ran in place of the holder.
#[derive(Debug)]
pub struct Runner {
    pub task: Task,
    pub priority: u32,
    pub ran_ns: u64,
    /// Where it began to.
    pub record: u64,
    /// Whether the scheduler picked it over the holder, and it was not just yet to be preempted.
    was_picked: bool,
}

impl Inversion {
    pub fn holder(&self) -> Task {
        self.chain[self.chain.len() - 1].holder
    }

    /// The part of the wait that the runners took.
    pub fn inverted_ns(&self) -> u64 {
        let times = self.runners.iter().map(|runner| runner.ran_ns);
        times.fold(0, u64::saturating_add)
    }
}

/// An inversion that is going on. A task's priority is known only from its own records, so one
/// that the holder has inherited shows only when it runs again.
struct Episode {
    inversion: Inversion,
    /// Those that have run since the holder was last seen.
    unconfirmed: Vec<Runner>,
    /// Those that are running now.
    running: Vec<Task>,
}

pub(super) struct Inversions {
    higher_is_urgent: bool,
    has_one_cpu: bool,
    now_ns: u64,
    /// By the waiter and the holder.
    episodes: BTreeMap<(Task, Task), Episode>,
    /// By the waiter's id and the lock.
    found: BTreeMap<(u32, u64), Inversion>,
}

impl Inversions {
    pub fn new(trace: &Trace) -> Self {
        let kernel = trace.schema.kernel.as_ref();
        Self {
            higher_is_urgent: kernel.is_some_and(|kernel| kernel.higher_is_urgent),
            has_one_cpu: trace.schema.rings.cpus == 1,
            now_ns: 0,
            episodes: BTreeMap::new(),
            found: BTreeMap::new(),
        }
    }

    /// Takes a record, once `locks` and `schedule` have.
    pub fn record(
        &mut self,
        event: &Event<'_>,
        step: &Step,
        locks: &Locks<'_>,
        schedule: &Schedule<'_>,
    ) {
        let elapsed_ns = event.time_ns.saturating_sub(self.now_ns);
        self.now_ns = self.now_ns.max(event.time_ns);
        let (task, higher_is_urgent) = (event.context.task(), self.higher_is_urgent);
        for (&(waiter, holder), episode) in &mut self.episodes {
            episode.bill(elapsed_ns);
            match event.context.state {
                Some(state) if task == holder => episode.confirm(state.priority, higher_is_urgent),
                Some(state) if task == waiter => {
                    let known = &mut episode.inversion.waiter_priority;
                    if outranks(*known, state.real_priority, higher_is_urgent) {
                        *known = state.real_priority;
                    }
                }
                _ => {}
            }
        }
        if let Step::GoesOn(waiter) | Step::GivesUp(waiter) = *step {
            let ended: Vec<_> = self
                .episodes
                .extract_if(.., |key, _| key.0 == waiter)
                .collect();
            ended
                .into_iter()
                .for_each(|(_, episode)| self.conclude(episode));
        }
        for waiter in locks.waiters() {
            self.look_at(waiter, event, locks, schedule);
        }
    }

    /// Ends the episodes, at a gap or at the end of the trace.
    pub fn stop(&mut self) {
        for episode in std::mem::take(&mut self.episodes).into_values() {
            self.conclude(episode);
        }
    }

    pub fn found(self) -> impl Iterator<Item = Inversion> {
        let is_lock = |link: &Link| link.sort == Sort::Mutex || link.usage.get() == Use::Locks;
        (self.found.into_values()).filter(move |inversion| inversion.chain.iter().all(is_lock))
    }

    fn look_at(
        &mut self,
        waiter: Task,
        event: &Event<'_>,
        locks: &Locks<'_>,
        schedule: &Schedule<'_>,
    ) -> Option<()> {
        let is_in = |task, state| schedule.of(task).filter(|span| span.state == state);
        let is_held_up =
            |link: &Link| !link.is_condition && is_in(link.waiter, State::Blocked).is_some();
        let chain = || locks.chain(waiter).take_while(is_held_up);
        // A holder that is blocked or running is kept waiting by nobody.
        let holder = is_in(chain().last()?.holder, State::Ready)?;
        let waiter_priority = schedule.of(waiter)?.priorities?.real_priority;
        let holder_priority = holder.priorities?.priority;
        let higher_is_urgent = self.higher_is_urgent;
        let between = |span: &Span| {
            let priority = span.priorities?.priority;
            let is_between = outranks(waiter_priority, priority, higher_is_urgent)
                && outranks(priority, holder_priority, higher_is_urgent);
            is_between.then_some(Runner {
                task: span.task,
                priority,
                ran_ns: 0,
                record: event.number,
                was_picked: span.is_switched_in && span.from_ns > holder.from_ns
                    || span.is_switched_in
                        && holder.wake.is_none()
                        && span.from_ns == holder.from_ns,
            })
        };
        for runner in schedule.running().filter_map(between) {
            let episode = self
                .episodes
                .entry((waiter, holder.task))
                .or_insert_with(|| Episode {
                    inversion: Inversion {
                        chain: chain().collect(),
                        waiter_priority,
                        holder_priority,
                        runners: Vec::new(),
                        waited_ns: 0,
                        count: 1,
                    },
                    unconfirmed: Vec::new(),
                    running: Vec::new(),
                });
            episode.running.push(runner.task);
            merge(&mut episode.unconfirmed, runner);
        }
        Some(())
    }

    fn conclude(&mut self, episode: Episode) {
        let Episode {
            mut inversion,
            unconfirmed,
            ..
        } = episode;
        // With one CPU, a holder that had inherited a priority would have been picked itself.
        for runner in unconfirmed {
            if runner.was_picked && self.has_one_cpu {
                merge(&mut inversion.runners, runner);
            }
        }
        let waiter_priority = inversion.waiter_priority;
        inversion.runners.retain(|runner| {
            runner.ran_ns > 0 && outranks(waiter_priority, runner.priority, self.higher_is_urgent)
        });
        if inversion.runners.is_empty() {
            return;
        }
        (inversion.runners).sort_by_key(|runner| std::cmp::Reverse(runner.ran_ns));
        let first = &inversion.chain[0];
        inversion.waited_ns = self.now_ns.saturating_sub(first.since_ns);
        let key = (first.waiter.id, first.lock);
        if let Some(worst) = self.found.get_mut(&key) {
            let count = worst.count + 1;
            if inversion.inverted_ns() > worst.inverted_ns() {
                *worst = inversion;
            }
            worst.count = count;
        } else if self.found.len() < MAX_FINDINGS {
            self.found.insert(key, inversion);
        }
    }
}

impl Episode {
    fn bill(&mut self, elapsed_ns: u64) {
        for task in self.running.drain(..) {
            let own = self
                .unconfirmed
                .iter_mut()
                .filter(|runner| runner.task == task);
            own.for_each(|runner| runner.ran_ns = runner.ran_ns.saturating_add(elapsed_ns));
        }
    }

    /// Keeps the runners that did outrank the holder, now that its priority is known.
    fn confirm(&mut self, holder_priority: u32, higher_is_urgent: bool) {
        for runner in self.unconfirmed.drain(..) {
            if outranks(runner.priority, holder_priority, higher_is_urgent) {
                merge(&mut self.inversion.runners, runner);
            }
        }
    }
}

fn merge(runners: &mut Vec<Runner>, new: Runner) {
    match runners.iter_mut().find(|runner| runner.task == new.task) {
        Some(known) => {
            known.ran_ns = known.ran_ns.saturating_add(new.ran_ns);
            known.was_picked |= new.was_picked;
        }
        None => runners.push(new),
    }
}

fn outranks(one: u32, other: u32, higher_is_urgent: bool) -> bool {
    if higher_is_urgent {
        one > other
    } else {
        one < other
    }
}
