//! Who holds each lock, and who waits for one.
//!
//! A lock counts as held from the exit of the call that took it to the entry of the one that gives
//! it back. That lies inside the time for which it really is, so two holders never overlap.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::analysis::roles::{Action, Change, Role, Roles, number, place_of, value};
use crate::decode::{Call, Event, Kind, Lane, Pairing, Record, Task, Trace, Value};
use crate::select::Point;

/// The most tasks in a chain of waits.
const MAX_CHAIN: usize = 256;
/// How far out a call on the same lock is looked for.
const MAX_NESTING: usize = 8;

/// What the kernel, or the function, says that a lock is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Mutex,
    BinarySemaphore,
    /// It may let several tasks in.
    Semaphore,
}

/// How a lock has been used so far. Only that tells a semaphore that locks from one that signals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    #[default]
    Unknown,
    /// The task that took it has given it back.
    Locks,
    /// A task has taken it twice over.
    LocksRecursively,
    /// It was given by another than the task that took it, or taken by two at once.
    Signals,
}

/// A task that waits for a lock, and the task that has that.
#[derive(Clone, Debug)]
pub struct Link {
    pub waiter: Task,
    pub wait_record: u64,
    pub since_ns: u64,
    pub lock: u64,
    pub holder: Task,
    /// The entry of the call in which the holder took it.
    pub hold_record: u64,
    /// Whether the waiter waits for a condition, and then needs the lock back.
    pub is_condition: bool,
    pub(super) is_endless: bool,
    pub(super) sort: Sort,
    /// It goes on learning after the link is made.
    pub(super) usage: Rc<Cell<Use>>,
}

struct Hold {
    task: Task,
    record: u64,
    depth: u64,
    sort: Sort,
    usage: Rc<Cell<Use>>,
}

struct Wait {
    lock: u64,
    record: u64,
    since_ns: u64,
    is_endless: bool,
    is_condition: bool,
    /// Whether the task was known to have the lock when it began to wait for the condition.
    was_holder: bool,
}

/// What a record did to a task's waiting.
pub enum Step {
    None,
    Waits(Task),
    /// It has the lock, or nothing says how its wait ended.
    GoesOn(Task),
    /// The call failed, or the task was deleted.
    GivesUp(Task),
}

pub struct Locks<'t> {
    trace: &'t Trace,
    holds: HashMap<u64, Hold>,
    waits: BTreeMap<Task, Wait>,
    /// Of semaphores, and of those mutexes that are recursive.
    usages: HashMap<u64, Rc<Cell<Use>>>,
    /// Whether some task may hold a lock that it took unseen.
    pub follows_gap: bool,
}

impl<'t> Locks<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self {
            trace,
            holds: HashMap::new(),
            waits: BTreeMap::new(),
            usages: HashMap::new(),
            follows_gap: false,
        }
    }

    pub fn forget(&mut self) {
        (self.holds, self.waits, self.follows_gap) = (HashMap::new(), BTreeMap::new(), true);
    }

    pub fn waiters(&self) -> impl Iterator<Item = Task> {
        self.waits.keys().copied()
    }

    /// What `task` waits for, what the holder of that waits for, and so on.
    pub fn chain(&self, task: Task) -> impl Iterator<Item = Link> {
        std::iter::successors(self.link(task), |link| self.link(link.holder)).take(MAX_CHAIN)
    }

    fn link(&self, waiter: Task) -> Option<Link> {
        let wait = self.waits.get(&waiter)?;
        let hold = self.holds.get(&wait.lock)?;
        (hold.usage.get() != Use::Signals).then(|| Link {
            waiter,
            wait_record: wait.record,
            since_ns: wait.since_ns,
            lock: wait.lock,
            holder: hold.task,
            hold_record: hold.record,
            is_condition: wait.is_condition,
            is_endless: wait.is_endless,
            sort: hold.sort,
            usage: Rc::clone(&hold.usage),
        })
    }

    pub fn record(&mut self, roles: &Roles, event: &Event<'_>, pairing: &Pairing<'_, '_>) -> Step {
        let mut step = Step::None;
        for call in pairing.abandoned {
            if self.end_wait(call).is_some() {
                step = Step::GoesOn(call.context.task());
            }
        }
        let Some(record) = event.record() else {
            return step;
        };
        let entry = match (record.point, pairing.returned) {
            (Point::Return, Some(call)) => call.entry(),
            (Point::Return, None) => return step,
            _ => record,
        };
        match roles.of(record.probe_index) {
            Role::Lock { action, lock } => {
                // One function may do its work through another.
                let is_on = |call: &Call<'_>, handle| {
                    matches!(roles.of(call.probe_index), Role::Lock { lock, .. }
                        if number(&call.entry(), lock) == Some(handle))
                };
                let mut outwards = pairing.around.iter().rev().take(MAX_NESTING);
                let lock =
                    number(&entry, lock).filter(|&lock| !outwards.any(|call| is_on(call, lock)));
                let sorted = lock.and_then(|lock| Some((lock, self.sort(lock, &entry, event)?)));
                let own = sorted.and_then(|lock| match pairing.returned {
                    Some(call) => self.returned(action, lock, call, &record),
                    None => self.entered(action, lock, event, &record),
                });
                own.unwrap_or(step)
            }
            Role::Task {
                change: Change::Exit,
                id,
            } => match number(&entry, id) {
                Some(id) => {
                    let task = self.trace.task_at(id as u32, event.time_ns);
                    self.waits
                        .remove(&task)
                        .map_or(step, |_| Step::GivesUp(task))
                }
                None => step,
            },
            _ => step,
        }
    }

    /// `None` for what is no lock at all.
    fn sort(&self, lock: u64, entry: &Record<'_>, event: &Event<'_>) -> Option<Sort> {
        if entry
            .probe
            .alias
            .as_ref()
            .is_some_and(|alias| alias.locking.mutex)
        {
            return Some(Sort::Mutex);
        }
        match self
            .trace
            .object(lock, event.time_ns)
            .map(|object| object.kind)
        {
            Some(Kind::Queue) => None,
            Some(Kind::Mutex) => Some(Sort::Mutex),
            Some(Kind::BinarySemaphore) => Some(Sort::BinarySemaphore),
            _ => Some(Sort::Semaphore),
        }
    }

    fn entered(
        &mut self,
        action: Action,
        (lock, sort): (u64, Sort),
        event: &Event<'_>,
        entry: &Record<'_>,
    ) -> Option<Step> {
        let lane = Lane::of(&event.context);
        let was_holder = (self.holds.get(&lock)).is_some_and(|hold| lane == Lane::Task(hold.task));
        match action {
            Action::Try => return None,
            Action::Acquire => {}
            Action::Wait => _ = self.holds.remove(&lock),
            Action::Release => {
                self.release(lock, sort, lane);
                return None;
            }
            Action::Destroy => {
                self.holds.remove(&lock);
                self.usages.remove(&lock);
                return None;
            }
        }
        let Lane::Task(task) = lane else {
            return None;
        };
        if self.waits.contains_key(&task) {
            // The outer call's time limit is the one that counts.
            return None;
        }
        let is_condition = action == Action::Wait;
        let wait = Wait {
            lock,
            record: event.number,
            since_ns: event.time_ns,
            // Even after a timeout, such a wait returns only once it has the lock back.
            is_endless: is_condition || is_endless(entry),
            is_condition,
            was_holder,
        };
        self.waits.insert(task, wait);
        Some(Step::Waits(task))
    }

    fn returned(
        &mut self,
        action: Action,
        (lock, sort): (u64, Sort),
        call: &Call<'_>,
        exit: &Record<'_>,
    ) -> Option<Step> {
        if matches!(action, Action::Release | Action::Destroy) {
            return None;
        }
        let wait = self.end_wait(call);
        let has_succeeded = match exit.probe.ret {
            Some(_) => value(exit, 0).map(|result| {
                let success = exit
                    .probe
                    .alias
                    .as_ref()
                    .and_then(|alias| alias.locking.success);
                equals(&result, success.unwrap_or(0))
            }),
            None => Some(true),
        };
        let has_it_back = (wait.as_ref()).is_some_and(|wait| wait.is_condition && wait.was_holder);
        if has_succeeded == Some(true) || has_it_back {
            self.take(lock, sort, call);
        }
        let task = call.context.task();
        wait.map(|wait| match has_succeeded {
            Some(false) if !wait.is_condition => Step::GivesUp(task),
            _ => Step::GoesOn(task),
        })
    }

    fn end_wait(&mut self, call: &Call<'_>) -> Option<Wait> {
        let task = call.context.task();
        let is_its_own = self.waits.get(&task)?.record == call.number;
        is_its_own.then(|| self.waits.remove(&task))?
    }

    fn take(&mut self, lock: u64, sort: Sort, call: &Call<'_>) {
        let task = match call.lane() {
            Lane::Task(task) => task,
            Lane::Interrupts(_) => return self.learn_signal(lock, sort),
            Lane::Cpu(_) => return,
        };
        match self.holds.get_mut(&lock) {
            Some(hold) if hold.task == task => {
                hold.depth += 1;
                hold.usage.update(|known| match sort {
                    Sort::BinarySemaphore => Use::Signals,
                    Sort::Semaphore => known,
                    Sort::Mutex => Use::LocksRecursively,
                });
                self.usages.insert(lock, Rc::clone(&hold.usage));
                return;
            }
            // A mutex was released where nothing records it, as by a shared library.
            Some(_) => self.learn_signal(lock, sort),
            None => {}
        }
        let usage = match sort {
            Sort::Mutex => self.usages.get(&lock).cloned().unwrap_or_default(),
            _ => Rc::clone(self.usages.entry(lock).or_default()),
        };
        let hold = Hold {
            task,
            record: call.number,
            depth: 1,
            sort,
            usage,
        };
        self.holds.insert(lock, hold);
    }

    fn release(&mut self, lock: u64, sort: Sort, lane: Lane) {
        match self.holds.get_mut(&lock) {
            Some(hold) if lane == Lane::Task(hold.task) => {
                hold.usage.update(|known| known.max(Use::Locks));
                hold.depth -= 1;
                if hold.depth > 0 {
                    return;
                }
            }
            // A semaphore's first give, or one whose take lies before the trace.
            None if !matches!(lane, Lane::Interrupts(_)) => {}
            _ => self.learn_signal(lock, sort),
        }
        self.holds.remove(&lock);
    }

    fn learn_signal(&mut self, lock: u64, sort: Sort) {
        if sort != Sort::Mutex {
            self.usages.entry(lock).or_default().set(Use::Signals);
        }
    }
}

/// Whether the call that `entry` begins has no time limit.
fn is_endless(entry: &Record<'_>) -> bool {
    let Some(alias) = &entry.probe.alias else {
        return false;
    };
    let holds = |(name, forever): &(String, i64)| {
        let argument = place_of(entry.probe, name).and_then(|place| value(entry, place));
        argument.is_some_and(|argument| equals(&argument, *forever))
    };
    match &alias.locking.forever[..] {
        // Any other parameter could be a timeout.
        [] => entry.probe.args.len() == 1,
        conditions => conditions.iter().all(holds),
    }
}

/// Compares as many bits as the value has, so that -1 is all ones in any type.
fn equals(value: &Value<'_>, number: i64) -> bool {
    (value.bits() as u64 ^ number as u64) << (64 - 8 * value.ty.size) == 0
}
