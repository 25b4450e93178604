//! A kernel with fixed priorities on one CPU, which runs scripts and records what it does.

use trace_buffer::format::name;

use super::recording::{
    ACQUIRE, BLOCK, EXIT, FOREVER, RELEASE, Recording, SWITCH, TICK, WAIT, WAKE,
};
use crate::decode::TaskState;

/// Locks below this are recursive mutexes that lend priorities. The next ten are binary
/// semaphores that start full, then ten that start empty, and then those that count to 2.
pub const FULL: u32 = 10;
pub const EMPTY: u32 = 20;
pub const POOL: u32 = 30;
pub const IDLE: u32 = 99;
/// How long the handler takes that ends a sleep.
pub const TICK_NS: u64 = 100;

/// Times are in microseconds.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Work(u64),
    Sleep(u64),
    Take(u32),
    /// With this timeout. If it fails, the script goes on after its next `Give` of the lock.
    TakeWithin(u32, u64),
    Give(u32),
    /// Waits for a condition until this timeout, without the mutex.
    Wait(u32, u64),
}

#[derive(Default)]
struct Process {
    priority: u32,
    /// What is left of it, the next step last.
    script: Vec<Op>,
    wakes_ns: Option<u64>,
    wants: Option<u32>,
    /// The call that it is in, and whether that has succeeded.
    call: Option<(usize, u32, bool)>,
    holds: Vec<u32>,
    is_gone: bool,
}

struct Model {
    tasks: Vec<Process>,
    counts: [u32; 40],
    out: Recording,
}

/// Runs scripts with these priorities, as the tasks from 1 on, until none can go on.
pub fn run(scripts: &[(u32, &[Op])]) -> Recording {
    let process = |&(priority, script): &(u32, &[Op])| Process {
        priority,
        script: script.iter().rev().copied().collect(),
        ..Process::default()
    };
    let mut model = Model {
        tasks: scripts.iter().map(process).collect(),
        counts: std::array::from_fn(|lock| [1, 1, 0, 2][lock / 10]),
        out: Recording::default(),
    };
    let kinds = [
        name::MUTEX,
        name::BINARY_SEMAPHORE,
        name::BINARY_SEMAPHORE,
        name::SEMAPHORE,
    ];
    model.out.kinds = (0..40)
        .map(|lock| (0x100 + lock, kinds[lock as usize / 10]))
        .collect();
    (1..=scripts.len()).for_each(|id| _ = model.out.entry(WAKE, &[id as i64]));
    while model.step() {}
    model.out
}

fn handle(lock: u32) -> i64 {
    (0x100 + lock).into()
}

impl Model {
    fn priority(&self, task: usize, depth: usize) -> u32 {
        let lends = |other: &usize| {
            (self.tasks[*other].wants)
                .is_some_and(|lock| lock < FULL && self.tasks[task].holds.contains(&lock))
        };
        let lenders = (0..self.tasks.len()).filter(lends).filter(|_| depth < 8);
        lenders
            .map(|other| self.priority(other, depth + 1))
            .fold(self.tasks[task].priority, u32::max)
    }

    fn most_urgent(&self, among: impl Fn(&Process) -> bool) -> Option<usize> {
        let all = (0..self.tasks.len()).filter(|&task| among(&self.tasks[task]));
        all.max_by_key(|&task| {
            (
                self.priority(task, 0),
                task as u32 + 1 == self.out.context.task,
            )
        })
    }

    fn step(&mut self) -> bool {
        let next =
            self.most_urgent(|it| !it.is_gone && it.wakes_ns.is_none() && it.wants.is_none());
        let (from, to) = (
            self.out.context.task,
            next.map_or(IDLE, |task| task as u32 + 1),
        );
        if from != to {
            // As on a real kernel, priorities are told only here.
            self.out.context.task = to;
            self.out.context.state = Some(TaskState {
                priority: next.map_or(0, |task| self.priority(task, 0)),
                real_priority: next.map_or(0, |task| self.tasks[task].priority),
                state: 0,
            });
            self.out.entry(SWITCH, &[from.into(), to.into()]);
        }
        let alarm_ns = self.tasks.iter().filter_map(|task| task.wakes_ns).min();
        match (next, alarm_ns) {
            (Some(task), _) if alarm_ns.is_none_or(|ns| ns > self.out.now_ns) => {
                self.run(task, alarm_ns)
            }
            (_, Some(alarm_ns)) => self.tick(alarm_ns),
            _ => return false,
        }
        true
    }

    fn tick(&mut self, alarm_ns: u64) {
        (self.out.now_ns, self.out.context.irq) = (self.out.now_ns.max(alarm_ns), true);
        self.out.entry(TICK, &[]);
        for task in 0..self.tasks.len() {
            if self.tasks[task].wakes_ns == Some(alarm_ns) {
                self.wake(task);
            }
        }
        self.out.now_ns += TICK_NS;
        self.out.exit(TICK, &[]).context.irq = false;
    }

    fn wake(&mut self, task: usize) {
        (self.tasks[task].wakes_ns, self.tasks[task].wants) = (None, None);
        self.out.entry(WAKE, &[task as i64 + 1]);
    }

    fn block(&mut self, task: usize, wants: Option<u32>, timeout_us: Option<u64>) {
        self.tasks[task].wants = wants;
        self.tasks[task].wakes_ns = timeout_us.map(|us| self.out.now_ns + 1000 * us);
        self.out.entry(BLOCK, &[task as i64 + 1]);
    }

    fn run(&mut self, task: usize, alarm_ns: Option<u64>) {
        let this = &mut self.tasks[task];
        match this.call.take() {
            Some((WAIT, lock, false)) => return self.take(task, WAIT, lock, None),
            Some((WAIT, ..)) => {
                self.out.exit(WAIT, &[]);
                return;
            }
            Some((_, lock, has_it)) => {
                while !has_it
                    && this
                        .script
                        .pop()
                        .is_some_and(|op| !matches!(op, Op::Give(it) if it == lock))
                {
                }
                self.out.exit(ACQUIRE, &[has_it.into()]);
                return;
            }
            None => {}
        }
        match this.script.pop() {
            None => {
                this.is_gone = true;
                self.out.entry(EXIT, &[task as i64 + 1]);
            }
            Some(Op::Work(us)) => {
                let done_us =
                    alarm_ns.map_or(us, |ns| us.min((ns - self.out.now_ns).div_ceil(1000)));
                this.script
                    .extend((done_us < us).then(|| Op::Work(us - done_us)));
                self.out.now_ns += 1000 * done_us;
            }
            Some(Op::Sleep(us)) => self.block(task, None, Some(us)),
            Some(Op::Take(lock)) => {
                self.out.entry(ACQUIRE, &[handle(lock), FOREVER]);
                self.take(task, ACQUIRE, lock, None);
            }
            Some(Op::TakeWithin(lock, us)) => {
                self.out.entry(ACQUIRE, &[handle(lock), us as i64]);
                self.take(task, ACQUIRE, lock, Some(us));
            }
            Some(Op::Give(lock)) => {
                self.out.entry(RELEASE, &[handle(lock)]);
                self.give(task, lock);
                self.out.exit(RELEASE, &[]);
            }
            Some(Op::Wait(lock, us)) => {
                this.call = Some((WAIT, lock, false));
                self.out.entry(WAIT, &[handle(lock)]);
                self.give(task, lock);
                self.block(task, None, Some(us));
            }
        }
    }

    fn take(&mut self, task: usize, probe: usize, lock: u32, timeout_us: Option<u64>) {
        let (this, count) = (&mut self.tasks[task], &mut self.counts[lock as usize]);
        let has_it = *count > 0 || lock < FULL && this.holds.contains(&lock);
        this.call = Some((probe, lock, has_it));
        if has_it {
            *count = count.saturating_sub(1);
            this.holds.push(lock);
        } else if timeout_us != Some(0) {
            self.block(task, Some(lock), timeout_us);
        }
    }

    fn give(&mut self, task: usize, lock: u32) {
        let holds = &mut self.tasks[task].holds;
        if let Some(place) = holds.iter().position(|&held| held == lock) {
            holds.remove(place);
        }
        if lock < FULL && holds.contains(&lock) {
            return;
        }
        let Some(heir) = self.most_urgent(|other| other.wants == Some(lock)) else {
            let count = &mut self.counts[lock as usize];
            return *count = (*count + 1).min(1 + u32::from(lock >= POOL));
        };
        self.tasks[heir].holds.push(lock);
        self.tasks[heir]
            .call
            .iter_mut()
            .for_each(|call| call.2 = true);
        self.wake(heir);
    }
}
