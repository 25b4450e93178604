//! Telling that firmware has come to its end, though it has not ended the simulator.
//!
//! A fault handler or `_exit` often ends in a loop, where the run would last for ever. But under a
//! kernel, `_exit` may end only one task. So what counts is where the CPU is at each poll afterwards.

use std::ops::Range;

use crate::arch::Registers;

/// How many polls it takes if nothing changes at all, and otherwise.
const POLLS_IF_FROZEN: u32 = 2;
const POLLS_IF_BUSY: u32 = 30;

/// How far below its caller's stack pointer `_exit` may rest in another function. Another task's
/// stack cannot be that near, since this one had room to save its context.
const CALLEE_STACK_BYTES: u64 = 256;

/// Counts the polls in a row that have found the firmware at an end, and in what state.
pub struct Standstill<State> {
    state: Option<State>,
    polls: u32,
    unchanged_polls: u32,
}

impl<State: PartialEq> Standstill<State> {
    pub fn new() -> Self {
        Self {
            state: None,
            polls: 0,
            unchanged_polls: 0,
        }
    }

    pub fn observe(&mut self, state: State) {
        let is_unchanged = self.state.as_ref() == Some(&state);
        self.unchanged_polls = if is_unchanged {
            self.unchanged_polls + 1
        } else {
            0
        };
        self.polls += u32::from(self.state.replace(state).is_some());
    }

    /// Whether it is frozen, or has stayed long while it did something, such as blink a light.
    pub fn has_stayed(&self) -> bool {
        self.unchanged_polls >= POLLS_IF_FROZEN || self.polls >= POLLS_IF_BUSY
    }

    fn has_long_been_frozen(&self) -> bool {
        self.unchanged_polls >= POLLS_IF_BUSY
    }
}

/// A call of `_exit`, which may have ended the firmware.
pub struct ExitCall {
    pub code: u8,
    /// The stub's name for the CPU that made it.
    pub thread: String,
    /// Whether the last poll found that CPU doing something else.
    pub is_left: bool,
    /// If so, a CPU that stays in the handler has exited, and the fault has been dealt with.
    pub is_by_fault_handler: bool,
    function: Range<u64>,
    stack_pointer: u64,
    /// What showed of the rest of the system at the last poll.
    elsewhere: Option<Elsewhere>,
    /// The state is the CPU's registers and the firmware's variables.
    standstill: Standstill<(Registers, Vec<u8>)>,
}

/// What changes only while something else than the caller of `_exit` is alive.
#[derive(PartialEq)]
pub struct Elsewhere {
    pub printed_bytes: u64,
    pub other_cpus: Vec<Registers>,
}

impl ExitCall {
    /// `registers` are those at the start of `function`.
    pub fn new(thread: &str, function: Range<u64>, registers: &Registers) -> Self {
        Self {
            code: registers.argument(0) as u8,
            thread: thread.to_owned(),
            is_left: false,
            is_by_fault_handler: false,
            function,
            stack_pointer: registers.stack_pointer(),
            elsewhere: None,
            standstill: Standstill::new(),
        }
    }

    /// Whether `registers`, at the start of the function, are of this call's loop and not of a new call.
    pub fn loops_to(&self, registers: &Registers) -> bool {
        !self.is_left && registers.stack_pointer() == self.stack_pointer
    }

    /// Takes the registers of its CPU at a poll. True if they may be those of this call.
    pub fn may_go_on_in(&mut self, registers: &Registers) -> bool {
        let depth = self.stack_pointer.wrapping_sub(registers.stack_pointer());
        self.is_left = !self.is_in_function(registers) && depth > CALLEE_STACK_BYTES;
        if self.is_left {
            self.standstill = Standstill::new();
        }
        !self.is_left
    }

    /// Takes the rest of such a poll. True if the whole firmware has ended.
    pub fn has_ended(&mut self, registers: Registers, variables: Vec<u8>, now: Elsewhere) -> bool {
        if self.elsewhere.as_ref() != Some(&now) {
            (self.elsewhere, self.standstill) = (Some(now), Standstill::new());
        }
        let is_in_function = self.is_in_function(&registers);
        self.standstill.observe((registers, variables));
        if is_in_function {
            return self.standstill.has_stayed();
        }
        // What it has called may be the rest of the system, so only being frozen there counts.
        self.standstill.polls = 0;
        self.standstill.has_long_been_frozen()
    }

    fn is_in_function(&self, registers: &Registers) -> bool {
        registers.pc().is_some_and(|pc| self.function.contains(&pc))
    }
}
