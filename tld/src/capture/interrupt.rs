//! Signals that ask tld to stop, and children that must not outlive it.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering};

const SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// A bit for each signal that was ignored when tld started, and whose action tld then changes.
static IGNORED: AtomicU32 = AtomicU32::new(0);

/// Runs before `main`, because Rust's start-up code changes the action of `SIGPIPE`.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_IGNORED: extern "C" fn() = {
    extern "C" fn note_ignored() {
        for signal in SIGNALS.into_iter().chain([libc::SIGPIPE]) {
            let is_ignored = action_of(signal).sa_sigaction == libc::SIG_IGN;
            IGNORED.fetch_or(u32::from(is_ignored) << signal, Ordering::Relaxed);
        }
    }
    note_ignored
};

static CAUGHT: AtomicI32 = AtomicI32::new(0);
static WAS_TYPED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_caught(signal: i32, about: &libc::siginfo_t, _: *mut libc::c_void) {
    let was_typed = (signal, about.si_code) == (libc::SIGINT, libc::SI_KERNEL);
    WAS_TYPED.store(was_typed, Ordering::Relaxed);
    CAUGHT.store(signal, Ordering::Relaxed);
}

/// From now on, Ctrl-C and its like only show in [`caught`].
pub fn catch() {
    catch_with(libc::SA_RESTART);
}

/// As [`catch`], and the signal also ends a read that is waiting.
pub fn catch_in_reads() {
    catch_with(0);
}

fn catch_with(flags: i32) {
    for signal in SIGNALS {
        let mut action = action_of(signal);
        // `nohup` has asked for this one to be ignored.
        if signal != libc::SIGHUP || action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = note_caught as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | flags;
            // SAFETY: the handler is of the kind that the flag says, and only stores to atomics.
            unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
        }
    }
}

pub fn caught() -> Option<i32> {
    Some(CAUGHT.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
}

/// Whether what was caught is a terminal's Ctrl-C, and so has reached `process` too.
pub fn was_typed_at(process: u32) -> bool {
    // SAFETY: these only ask for numbers.
    WAS_TYPED.load(Ordering::Relaxed) && unsafe { libc::getpgid(process as i32) == libc::getpgrp() }
}

fn action_of(signal: i32) -> libc::sigaction {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Has the child ignore the signals that it would if it had been started without tld.
pub fn pass_on_ignored(command: &mut Command) {
    let ignored = IGNORED.load(Ordering::Relaxed);
    let ignore = move || {
        for signal in (1..32).filter(|signal| ignored >> signal & 1 != 0) {
            // SAFETY: no handler is involved.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: `ignore` makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(ignore) };
}

/// Has the kernel kill the child when the thread that starts it ends, even by SIGKILL.
pub fn tie_to_us(command: &mut Command) {
    let parent = std::process::id();
    let tie = move || {
        // SAFETY: this sets a flag of the calling process.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        }
        match std::os::unix::process::parent_id() == parent {
            true => Ok(()),
            false => Err(std::io::ErrorKind::BrokenPipe.into()),
        }
    };
    // SAFETY: `tie` makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(tie) };
}
