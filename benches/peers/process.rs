//! What a whole process costs.

use std::process::{Command, Stdio};
use std::time::Instant;

const REPEATS: usize = 5;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    /// User and system time, with that of its children.
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// The least of each figure over several runs, with the output thrown away.
pub fn measure(command: &mut Command) -> Cost {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let least = |one: Cost, other: Cost| Cost {
        wall_seconds: one.wall_seconds.min(other.wall_seconds),
        cpu_seconds: one.cpu_seconds.min(other.cpu_seconds),
        peak_mib: one.peak_mib.min(other.peak_mib),
    };
    (0..REPEATS).map(|_| once(command)).reduce(least).unwrap()
}

pub fn once(command: &mut Command) -> Cost {
    let start = Instant::now();
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
    let child = command
        .spawn()
        .unwrap_or_else(|reason| panic!("cannot start {command:?}: {reason}"));
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        wall_seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
    }
}
