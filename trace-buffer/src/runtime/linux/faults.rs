//! Notes where a fault was, just before it kills the program.
//!
//! The handler is there only while the program has none, and steps aside whenever the program sets
//! or asks for one.

use core::sync::atomic::AtomicU64;

use super::sys::{self, Action, Context, Information};
use super::{CONFIG, program, thread};
use crate::sync::Relaxed;

/// `SIGILL`, `SIGBUS`, `SIGFPE` and `SIGSEGV`.
const SIGNALS: [usize; 4] = [4, 7, 8, 11];

/// The words of a `SIGNAL` frame. The first is zero while there has been no fault.
#[repr(transparent)]
pub struct Fault([AtomicU64; 5]);

impl Fault {
    pub fn bytes(&self) -> Option<[[u8; 8]; 5]> {
        let words = self.0.each_ref().map(|word| word.load(Relaxed));
        (words[0] != 0).then(|| words.map(u64::to_le_bytes))
    }
}

pub fn catch_all() {
    SIGNALS
        .into_iter()
        .for_each(|signal| __tld_catch(signal as i32));
}

/// `generators/linux/guards.c.j2` calls this before the program deals with a signal.
#[unsafe(no_mangle)]
extern "C" fn __tld_uncatch(signal: i32) {
    replace(signal, &Action::calling(note), &Action::DEFAULT);
}

/// And this afterwards.
#[unsafe(no_mangle)]
extern "C" fn __tld_catch(signal: i32) {
    replace(signal, &Action::DEFAULT, &Action::calling(note));
}

fn replace(signal: i32, old: &Action, new: &Action) {
    let arena = super::process().and_then(|process| process.arena);
    let is_saved = arena.is_some_and(|arena| arena.segment.is_some());
    let signal = signal as usize;
    let is_wanted = CONFIG.platform.catches_faults && is_saved && SIGNALS.contains(&signal);
    if is_wanted && Action::swap(signal, None).handler == old.handler {
        let found = Action::swap(signal, Some(new));
        // Another thread has come in between.
        if found.handler != old.handler {
            Action::swap(signal, Some(&found));
        }
    }
}

/// It returns to the faulting instruction, which then kills the program as it would have.
extern "C" fn note(signal: i32, information: Option<&Information>, context: Option<&Context>) {
    let arena = super::process().and_then(|process| process.arena);
    let arena = arena.filter(|arena| thread::process_number(arena) == 1);
    if let (Some(arena), Some(information), Some(context)) = (arena, information, context) {
        let in_elf = program::link_address(context.instruction).unwrap_or(0);
        let (code, data) = (information.code as usize, information.address);
        let words = [signal as usize, code, data, context.instruction, in_elf];
        let fault = arena.header().fault.0.iter().zip(words);
        fault.for_each(|(word, value)| word.store(value as u64, Relaxed));
    }
    // The kernel has done this already, unless a library's handler has called us as the one before it.
    if !context.is_some_and(Context::returns_through_ours) {
        Action::swap(signal as usize, Some(&Action::DEFAULT));
    }
    if let Some(information) = information.filter(|information| !information.will_recur()) {
        sys::raise_again(signal as usize, information);
    }
}
