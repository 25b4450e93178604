//! Signal handlers, in the kernel's own terms.

use core::arch::naked_asm;

use super::{address, fill, number, plain, process_id, thread_id};

pub type Handler = extern "C" fn(i32, Option<&Information>, Option<&Context>);

#[derive(Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    flags: usize,
    restorer: usize,
    blocked: u64,
}

impl Action {
    pub const DEFAULT: Self = Self {
        handler: 0,
        flags: 0,
        restorer: 0,
        blocked: 0,
    };

    /// It runs once, and on the thread's signal stack if there is one.
    pub fn calling(handler: Handler) -> Self {
        const SIGINFO_RESTORER_ONSTACK_RESETHAND: usize = 0x8C00_0004;
        Self {
            handler: handler as usize,
            flags: SIGINFO_RESTORER_ONSTACK_RESETHAND,
            restorer: restore as *const () as usize,
            blocked: !0,
        }
    }

    /// Gives a signal's action, and then sets the `new` one.
    pub fn swap(signal: usize, new: Option<&Self>) -> Self {
        let new = new.map_or(0, address);
        fill(number::RT_SIGACTION, [signal, new, 0, 8], 2)
    }
}

#[unsafe(naked)]
extern "C" fn restore() {
    naked_asm!("mov rax, {}", "syscall", const number::RT_SIGRETURN)
}

/// The start of `siginfo_t`.
#[repr(C)]
pub struct Information {
    _signal_and_errno: [i32; 2],
    pub code: i32,
    pub address: usize,
}

impl Information {
    /// Whether it is a plain fault, which the instruction raises again. Others were sent.
    pub fn will_recur(&self) -> bool {
        (1..=3).contains(&self.code)
    }
}

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Context {
    _before: [usize; 21],
    pub instruction: usize,
}

impl Context {
    /// Whether the kernel made this frame for an action of [`Action::calling`].
    pub fn returns_through_ours(&self) -> bool {
        let below = core::ptr::with_exposed_provenance::<usize>(address(self) - 8);
        // SAFETY: the kernel puts the handler's return address just below the context.
        unsafe { below.read() == restore as *const () as usize }
    }
}

/// The signal comes once more, from the same sender, when the handler has returned.
pub fn raise_again(signal: usize, information: &Information) {
    let (process, thread) = (process_id() as usize, thread_id() as usize);
    let arguments = [process, thread, signal, address(information)];
    let _ = plain(number::RT_TGSIGQUEUEINFO, arguments);
}
