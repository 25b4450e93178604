//! Where calls nest.

use super::{Context, Task, Trace};

/// A line of execution in which calls nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// What a CPU runs where there are no tasks.
    Cpu(u16),
    /// A task, on whichever CPU.
    Task(Task),
    /// A CPU's interrupts.
    Interrupts(u16),
}

impl Lane {
    pub(super) const FIRST: Self = Self::Cpu(0);
    pub(super) const LAST: Self = Self::Interrupts(u16::MAX);

    #[inline]
    pub fn of(context: &Context) -> Self {
        if context.irq {
            Self::Interrupts(context.cpu)
        } else {
            Self::running(context.task(), context.cpu)
        }
    }

    #[inline]
    pub(super) fn running(task: Task, cpu: u16) -> Self {
        match task.id {
            0 => Self::Cpu(cpu),
            _ => Self::Task(task),
        }
    }
}

impl Trace {
    /// What the views call `lane`. Task 0 is shown as its CPU, unless there are other tasks.
    pub fn lane_name(&self, lane: Lane) -> String {
        match lane {
            Lane::Task(task) => match self.task_name(task) {
                Some(name) => name.to_string(),
                None => format!("task {:08x}", task.id),
            },
            Lane::Interrupts(cpu) => format!("cpu {cpu} interrupts"),
            Lane::Cpu(cpu) if !self.has_tasks() => format!("cpu {cpu}"),
            Lane::Cpu(cpu) if self.schema.rings.cpus > 1 => format!("task 00000000 on cpu {cpu}"),
            Lane::Cpu(_) => "task 00000000".into(),
        }
    }
}
