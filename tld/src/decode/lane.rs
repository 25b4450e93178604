//! Where calls nest.

use std::fmt;

use super::Context;

/// A line of execution in which calls nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// What a CPU runs where there are no tasks.
    Cpu(u16),
    /// A task, on whichever CPU.
    Task(u32),
    /// A CPU's interrupts.
    Interrupts(u16),
}

impl Lane {
    #[inline]
    pub fn of(context: &Context) -> Self {
        if context.irq {
            Self::Interrupts(context.cpu)
        } else {
            Self::running(context.task, context.cpu)
        }
    }

    #[inline]
    pub(super) fn running(task: u32, cpu: u16) -> Self {
        match task {
            0 => Self::Cpu(cpu),
            _ => Self::Task(task),
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(cpu) => write!(formatter, "cpu {cpu}"),
            Self::Task(task) => write!(formatter, "task {task:08x}"),
            Self::Interrupts(cpu) => write!(formatter, "cpu {cpu} interrupts"),
        }
    }
}
