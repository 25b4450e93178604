//! Waiting for the process that saves a Linux program's trace. `docs/format.md` describes its locks.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::thread;
use std::time::{Duration, Instant};

/// Its lock starts above this offset, and one byte further on each time that it has saved all.
const LOCK_BASE: i64 = 1 << 62;
const POLL: Duration = Duration::from_millis(2);
/// A collector that makes no progress for this long has been stopped.
const PATIENCE: Duration = Duration::from_secs(5);

/// Returns once `file` has all that was recorded before the call.
pub fn catch_up(file: &File) {
    let sweeps = || {
        let found = control(file, libc::F_OFD_GETLK, LOCK_BASE)?;
        let is_held = found.l_type != libc::F_UNLCK as libc::c_short;
        (is_held && found.l_start > LOCK_BASE).then_some(found.l_start)
    };
    let (start, Some(first)) = (Instant::now(), sweeps()) else {
        return;
    };
    // The sweep that is under way may have passed a record already.
    while sweeps().is_some_and(|now| now < first + 2) && start.elapsed() < PATIENCE {
        thread::sleep(POLL);
    }
}

/// Has the collector save what there is, and end. The program may run on.
pub fn recall(file: &File) {
    control(file, libc::F_OFD_SETLK, 0);
    catch_up(file);
}

/// Asks about or takes a lock: on the first byte, or on all from `start` on.
fn control(file: &File, command: libc::c_int, start: i64) -> Option<libc::flock> {
    let mut lock = libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: start,
        l_len: (start == 0).into(),
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and both commands take that structure.
    (unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } == 0).then_some(lock)
}
