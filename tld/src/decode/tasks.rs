//! Whether a trace has tasks, and which change CPU, judged from its first events.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Events, Trace};

const LOOK_AHEAD: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Tasks {
    /// The CPU on which each task but 0 first shows.
    first_cpus: BTreeMap<u32, u16>,
    moving: BTreeSet<u32>,
    longest_name: usize,
}

impl Trace {
    /// Whether a task other than 0 shows early on.
    pub fn has_tasks(&self) -> bool {
        !self.tasks().first_cpus.is_empty()
    }

    /// The most characters in the name of a task that shows early on.
    pub fn longest_task_name(&self) -> usize {
        self.tasks().longest_name
    }

    /// A thread of Linux's may make records before it is named.
    pub fn read_early_names(&self) {
        if self.is_of_process() {
            self.tasks();
        }
    }

    /// Whether `task` shows on more than one CPU early on.
    pub(super) fn task_moves(&self, task: u32) -> bool {
        self.tasks().moving.contains(&task)
    }

    fn tasks(&self) -> &Tasks {
        self.tasks
            .get_or_init(|| self.read_aside(|events| Tasks::of(self, events)))
    }
}

impl Tasks {
    fn of(trace: &Trace, events: &mut Events<'_>) -> Self {
        let contexts = std::iter::from_fn(|| Some(events.next_event().ok()??.context));
        let mut tasks = Self::default();
        for context @ Context { task, cpu, .. } in contexts.take(LOOK_AHEAD) {
            let name = trace.task_name(context.task()).unwrap_or_default();
            tasks.longest_name = tasks.longest_name.max(name.chars().count());
            if task != 0 && *tasks.first_cpus.entry(task).or_insert(cpu) != cpu {
                tasks.moving.insert(task);
            }
        }
        tasks
    }
}
