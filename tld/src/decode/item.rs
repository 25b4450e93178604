//! What the readers of both file formats hand on: events that borrow nothing.

use super::Task;

/// Where a record was made. Other events have only the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub cpu: u16,
    pub irq: bool,
    pub task: u32,
    /// See [`Task::life`].
    pub life: u32,
    pub state: Option<TaskState>,
}

impl Context {
    #[inline]
    pub fn task(&self) -> Task {
        Task {
            id: self.task,
            life: self.life,
        }
    }
}

/// What an RTOS adds to the context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskState {
    pub priority: u32,
    pub real_priority: u32,
    pub state: u32,
}

/// A record's values travel beside it.
#[derive(Clone, Copy, Default)]
pub(super) struct Item {
    pub time_ns: u64,
    pub stream: u32,
    pub context: Context,
    pub kind: ItemKind,
}

#[derive(Clone, Copy, Default)]
pub(super) enum ItemKind {
    Record {
        code: u16,
        tag: u16,
        /// The bytes of its values and text.
        length: usize,
        jump: Jump,
    },
    Lost(u64),
    #[default]
    Pause,
    Reset,
}

/// What a tail call has to do with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Jump {
    None,
    /// An entry that took over the stack frame of the call around it.
    Entered,
    /// An exit at a jump to code that is not recorded. Its result is not known.
    Left,
    /// An exit with that of the function that it jumped to, whose result is of no use to it.
    ResultLost,
}
