//! What a whole process costs.

use std::process::{Command, Stdio};
use std::time::Instant;

const REPEATS: usize = 5;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    /// User and system time, with that of its children and of the collector that it leaves.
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
    // SAFETY: it touches no memory.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
    let start = Instant::now();
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
    let child = command
        .spawn()
        .unwrap_or_else(|reason| panic!("cannot start {command:?}: {reason}"));
    let (status, usage) = reap(child.id() as i32).unwrap();
    assert_eq!(status, 0, "{command:?} failed");
    let orphans = std::iter::from_fn(|| reap(-1)).map(|(_, usage)| cpu_seconds(&usage));
    Cost {
        cpu_seconds: cpu_seconds(&usage) + orphans.sum::<f64>(),
        wall_seconds: start.elapsed().as_secs_f64(),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
    }
}

fn reap(process: i32) -> Option<(i32, libc::rusage)> {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(process, &mut status, 0, &mut usage) > 0).then_some((status, usage))
    }
}

fn cpu_seconds(usage: &libc::rusage) -> f64 {
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}
