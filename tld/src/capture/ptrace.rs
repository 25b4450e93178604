//! The system calls that follow another process.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The requests that take no pointer.
pub enum Request {
    TraceMe,
    Seize,
    SetOptions,
    Continue,
    Listen,
    Detach,
}

pub fn ptrace(request: Request, thread: i32, value: i32) -> io::Result<()> {
    let request = match request {
        Request::TraceMe => libc::PTRACE_TRACEME,
        Request::Seize => libc::PTRACE_SEIZE,
        Request::SetOptions => libc::PTRACE_SETOPTIONS,
        Request::Continue => libc::PTRACE_CONT,
        Request::Listen => libc::PTRACE_LISTEN,
        Request::Detach => libc::PTRACE_DETACH,
    };
    // SAFETY: none of these requests reads or writes our memory.
    match unsafe { libc::ptrace(request, thread, 0usize, value as usize) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn wait_for(process: i32, flags: i32) -> io::Result<(i32, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` is a valid place to write to.
    match unsafe { libc::waitpid(process, &mut status, libc::__WALL | flags) } {
        -1 => Err(io::Error::last_os_error()),
        thread => Ok((thread, ExitStatus::from_raw(status))),
    }
}

/// The event and the signal of a process's next stop. `None` if it ends, which stays to be reaped.
pub fn next_stop(process: i32) -> Option<(i32, i32)> {
    let flags = libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT | libc::__WALL;
    // SAFETY: all zeros are a valid `siginfo_t`, which the call fills in as for a child.
    let (code, status) = unsafe {
        let mut found: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, process as libc::id_t, &mut found, flags);
        (found.si_code, found.si_status())
    };
    (code == libc::CLD_TRAPPED).then_some((status >> 8, status & 0xFF))
}
