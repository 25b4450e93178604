//! Signals that ask tld to stop, and children that must not outlive it.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

const SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// A bit for each signal that tld was started ignoring, and has since taken over.
static IGNORED: AtomicU32 = AtomicU32::new(0);

/// Before `main`, by when Rust has changed the action of `SIGPIPE`.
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

static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let caught = Arc::default();
    for signal in SIGNALS {
        // `nohup` has asked for this one to be ignored.
        if signal != libc::SIGHUP || action_of(signal).sa_sigaction != libc::SIG_IGN {
            signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal as usize)
                .expect("these signals can be caught");
        }
    }
    caught
});

/// From now on, Ctrl-C and its like only show in [`caught`].
pub fn catch() {
    LazyLock::force(&CAUGHT);
}

/// As [`catch`], and the signal also ends a read that is waiting.
pub fn catch_in_reads() {
    catch();
    for signal in SIGNALS {
        let mut action = action_of(signal);
        action.sa_flags &= !libc::SA_RESTART;
        // SAFETY: it is the action that the signal has, but for one flag.
        unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
    }
}

pub fn caught() -> Option<i32> {
    Some(CAUGHT.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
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
