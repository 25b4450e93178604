//! Whether a trace has tasks, and which change CPU, judged from its first events.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Events, Trace};

const LOOK_AHEAD: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Tasks {
    /// The CPU on which each task but 0 first shows.
    first_cpus: BTreeMap<u32, u16>,
    moving: BTreeSet<u32>,
}

impl Trace {
    /// Whether a task other than 0 shows early on.
    pub fn has_tasks(&self) -> bool {
        !self.tasks().first_cpus.is_empty()
    }

    /// Whether `task` shows on more than one CPU early on.
    pub(super) fn task_moves(&self, task: u32) -> bool {
        self.tasks().moving.contains(&task)
    }

    fn tasks(&self) -> &Tasks {
        self.tasks.get_or_init(|| self.read_aside(Tasks::of))
    }
}

impl Tasks {
    fn of(events: &mut Events<'_>) -> Self {
        let contexts = std::iter::from_fn(|| Some(events.next_event().ok()??.context));
        let mut tasks = Self::default();
        for Context { task, cpu, .. } in contexts.take(LOOK_AHEAD) {
            if task != 0 && *tasks.first_cpus.entry(task).or_insert(cpu) != cpu {
                tasks.moving.insert(task);
            }
        }
        tasks
    }
}
