//! Which task runs on each CPU, and whether the others are ready or blocked.

use std::collections::BTreeMap;

use super::roles::{Change, Role, Roles, number};
use crate::decode::{Coverage, Event, Record, Task, TaskState, Trace};
use crate::select::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running {
        cpu: u16,
    },
    Ready,
    Blocked,
    /// Ready or blocked: the trace does not say which.
    NotRunning,
}

/// The record that made a task ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wake {
    pub record: u64,
    pub time_ns: u64,
}

/// A time that a task spent in one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub task: Task,
    pub state: State,
    pub from_ns: u64,
    pub to_ns: u64,
    /// What ended its being blocked, if that came just before this time of being ready or running.
    pub wake: Option<Wake>,
    /// Whether it began with a switch to the task, and not where the trace did.
    pub is_switched_in: bool,
    pub priorities: Option<TaskState>,
}

/// What a running task will be once it loses its CPU.
#[derive(Clone, Copy)]
enum Next {
    Becomes(State),
    Gone,
}

struct Standing {
    /// Its end is not yet known.
    span: Span,
    next: Next,
}

pub struct Schedule<'t> {
    trace: &'t Trace,
    roles: Roles,
    coverage: Coverage,
    /// The state of a task that loses its CPU without having blocked.
    preempted: State,
    /// Whether a task is dormant from `create` to `start`.
    has_start: bool,
    tasks: BTreeMap<Task, Standing>,
    running: BTreeMap<u16, Task>,
    /// By id, the latest task that has ended. It may yet run again, to finish dying.
    exited: BTreeMap<u32, Task>,
    /// Since when every record is there, if it is now.
    whole_since_ns: Option<u64>,
    follows_gap: bool,
    has_started: bool,
    now_ns: u64,
    ended: Vec<Span>,
}

impl<'t> Schedule<'t> {
    /// `None` unless the trace has `sched:switch`.
    pub fn new(trace: &'t Trace) -> Option<Self> {
        let roles = Roles::new(trace);
        roles.has_switch().then(|| Self {
            trace,
            coverage: Coverage::new(trace),
            preempted: match roles.has_states() {
                true => State::Ready,
                false => State::NotRunning,
            },
            has_start: roles.has_change(Change::Start),
            roles,
            tasks: BTreeMap::new(),
            running: BTreeMap::new(),
            exited: BTreeMap::new(),
            whole_since_ns: None,
            follows_gap: false,
            has_started: false,
            now_ns: 0,
            ended: Vec::new(),
        })
    }

    /// Takes every event, and returns the spans that it ends.
    pub fn event(&mut self, event: &Event<'_>) -> &[Span] {
        self.ended.clear();
        match (self.coverage.is_whole_at(event), event.record()) {
            (true, Some(record)) => self.record(event, &record),
            _ => self.forget(),
        }
        &self.ended
    }

    /// The spans that the end of the trace ends.
    pub fn finish(&mut self) -> &[Span] {
        self.ended.clear();
        self.forget();
        &self.ended
    }

    /// What a task is doing now, if that is known.
    pub fn of(&self, task: Task) -> Option<&Span> {
        self.tasks.get(&task).map(|standing| &standing.span)
    }

    /// The task on each CPU.
    pub fn running(&self) -> impl Iterator<Item = &Span> {
        self.running.values().filter_map(|&task| self.of(task))
    }

    pub fn running_on(&self, cpu: u16) -> Option<Task> {
        self.running.get(&cpu).copied()
    }

    fn record(&mut self, event: &Event<'_>, record: &Record<'_>) {
        self.now_ns = self.now_ns.max(event.time_ns);
        self.whole_since_ns.get_or_insert(self.now_ns);
        let (trace, context) = (self.trace, event.context);
        let task_in = |place| {
            let id = number(record, place).filter(|_| record.point != Point::Return)?;
            Some(trace.task_at(id as u32, event.time_ns))
        };
        let role = self.roles.of(record.probe_index);
        match role {
            Role::Switch { from, to } => {
                if let Some((from, to)) = task_in(from).zip(task_in(to)) {
                    self.find_running(from, context.cpu);
                    self.switch(to, context.cpu);
                }
            }
            // A kernel may name its next task some time before it switches to it.
            _ if context.irq => self.find_running(context.task(), context.cpu),
            Role::Poll => {
                self.running.entry(context.cpu).or_default();
                let polled = Some(context.task()).filter(|_| record.point != Point::Return);
                self.switch(polled.unwrap_or_default(), context.cpu);
            }
            _ => {
                self.find_running(context.task(), context.cpu);
                self.switch(context.task(), context.cpu);
            }
        }
        if let Role::Task { change, id } = role
            && let Some(task) = task_in(id).filter(|task| task.id != 0)
        {
            self.change(task, change, event.number);
        }
        if let Some(standing) = self.tasks.get_mut(&context.task()) {
            standing.span.priorities = context.state.or(standing.span.priorities);
        }
    }

    /// Takes `task` to have had `cpu` all along, if nothing else is known of that CPU.
    fn find_running(&mut self, task: Task, cpu: u16) {
        if self.running.contains_key(&cpu) {
            return;
        }
        if task.id == 0 || self.tasks.contains_key(&task) {
            self.running.insert(cpu, Task::default());
            return self.switch(task, cpu);
        }
        self.running.insert(cpu, task);
        self.has_started = true;
        let (since_ns, follows_gap) = (self.whole_since_ns, self.follows_gap);
        let standing = self.enter(task, State::Running { cpu });
        standing.span.from_ns = since_ns.unwrap_or(standing.span.from_ns);
        if follows_gap {
            // It may have blocked in the gap.
            standing.next = Next::Becomes(State::NotRunning);
        }
    }

    fn switch(&mut self, to: Task, cpu: u16) {
        if self.running_on(cpu) == Some(to) {
            return;
        }
        if !std::mem::replace(&mut self.has_started, true) && !self.follows_gap {
            // Nothing waits for a CPU before the scheduler has started.
            let all = self.tasks.values_mut();
            all.for_each(|standing| standing.span.from_ns = self.now_ns);
        }
        if let Some(from) = self.running.insert(cpu, to)
            && let Some(standing) = self.tasks.get(&from)
            // It may be on another CPU already.
            && standing.span.state == (State::Running { cpu })
        {
            match standing.next {
                Next::Becomes(state) => _ = self.enter(from, state),
                Next::Gone => _ = self.end_span(from),
            }
        }
        if to.id != 0 {
            let wake = self.of(to).filter(|span| span.state == State::Ready);
            let wake = wake.and_then(|span| span.wake);
            let span = &mut self.enter(to, State::Running { cpu }).span;
            (span.wake, span.is_switched_in) = (wake, true);
        }
    }

    fn change(&mut self, task: Task, change: Change, record: u64) {
        let state = self.of(task).map(|span| span.state);
        match change {
            Change::Exit => _ = self.exited.insert(task.id, task),
            Change::Create => _ = self.exited.remove(&task.id),
            _ => {}
        }
        let next = match change {
            _ if self.has_exited(task) => Next::Gone,
            Change::Create if self.has_start => Next::Becomes(State::Blocked),
            Change::Block if self.preempted == State::Ready => Next::Becomes(State::Blocked),
            _ => Next::Becomes(self.preempted),
        };
        match (state, next) {
            (Some(State::Running { .. }), _) => {
                let standing = self.tasks.get_mut(&task);
                standing
                    .into_iter()
                    .for_each(|standing| standing.next = next);
            }
            (_, Next::Gone) => _ = self.end_span(task),
            (_, Next::Becomes(new)) if state != Some(new) => {
                let time_ns = self.now_ns;
                let wake = (change == Change::Wake).then_some(Wake { record, time_ns });
                self.enter(task, new).span.wake = wake;
            }
            _ => {}
        }
    }

    fn has_exited(&self, task: Task) -> bool {
        self.exited.get(&task.id) == Some(&task)
    }

    fn enter(&mut self, task: Task, state: State) -> &mut Standing {
        let span = Span {
            task,
            state,
            from_ns: self.now_ns,
            to_ns: self.now_ns,
            wake: None,
            is_switched_in: false,
            priorities: self.end_span(task).and_then(|span| span.priorities),
        };
        let next = match self.has_exited(task) {
            true => Next::Gone,
            false => Next::Becomes(self.preempted),
        };
        self.tasks.entry(task).or_insert(Standing { span, next })
    }

    fn end_span(&mut self, task: Task) -> Option<Span> {
        let mut span = self.tasks.remove(&task)?.span;
        span.to_ns = self.now_ns;
        self.ended.push(span);
        Some(span)
    }

    fn forget(&mut self) {
        while let Some(&task) = self.tasks.keys().next() {
            self.end_span(task);
        }
        self.running.clear();
        self.exited.clear();
        (self.whole_since_ns, self.follows_gap) = (None, true);
    }
}
