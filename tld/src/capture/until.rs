//! Ending a Linux process at a function, with a breakpoint.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use super::Image;
use super::ptrace::{Request, ptrace, wait_for};
use crate::arch::ProcessTrap;
use crate::error::{Error, Result};

pub struct Tracee {
    process: i32,
    /// Where the program counter stands after one of our breakpoints.
    stops: Vec<u64>,
    /// The threads that have stopped before.
    known: HashSet<i32>,
}

impl Tracee {
    pub fn start(command: &mut Command, image: &Image, symbol: &str) -> Result<Self> {
        let addresses = image.require_code(symbol)?;
        let ProcessTrap {
            instruction,
            advance,
        } = (image.cpu().debugging().process_trap).ok_or_else(|| {
            Error::new("`--until` cannot stop a process on this CPU")
                .help("link with a stop trigger at that function")
        })?;
        // SAFETY: one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| ptrace(Request::TraceMe, 0, 0)) };
        let mut start = || {
            let process = command.spawn()?.id() as i32;
            wait_for(process, 0)?;
            let options =
                libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEEXEC;
            ptrace(Request::SetOptions, process, options)?;
            let auxiliary = fs::read(format!("/proc/{process}/auxv"))?;
            let bias = image.load_bias(&auxiliary).unwrap_or(0);
            let memory = File::options()
                .write(true)
                .open(format!("/proc/{process}/mem"))?;
            for address in &addresses {
                memory.write_all_at(instruction, address.wrapping_add(bias))?;
            }
            ptrace(Request::Continue, process, 0)?;
            let stops = addresses
                .iter()
                .map(|address| address.wrapping_add(bias) + advance);
            Ok(Self {
                process,
                stops: stops.collect(),
                known: HashSet::from([process]),
            })
        };
        start().map_err(|reason| Error::io("set a breakpoint in", &image.path, reason))
    }

    pub fn process(&self) -> u32 {
        self.process as u32
    }

    /// How the process ended, or `None` if it reached the breakpoint and was ended there.
    pub fn wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let mut reached = false;
        loop {
            let (thread, status) = wait_for(-1, 0)?;
            if self.serve(thread, status) {
                reached = true;
                kill(self.process);
            } else if thread == self.process && status.stopped_signal().is_none() {
                return Ok((!reached).then_some(status));
            }
        }
    }

    /// Keeps going the children that outlive the process. True if one reached the breakpoint.
    pub fn serve_children(&mut self) -> bool {
        while let Ok((thread @ 1.., status)) = wait_for(-1, libc::WNOHANG) {
            if self.serve(thread, status) {
                return true;
            }
        }
        false
    }

    /// Resumes a thread that has stopped. True if it is at the breakpoint, where it is ended.
    fn serve(&mut self, thread: i32, status: ExitStatus) -> bool {
        let Some(mut signal) = status.stopped_signal() else {
            self.known.remove(&thread);
            return false;
        };
        let is_event = status.into_raw() >> 16 != 0;
        // A new thread starts with a SIGSTOP that is meant for us.
        if self.known.insert(thread) || is_event {
            signal = 0;
        } else if signal == libc::SIGTRAP && self.is_at_breakpoint(thread) {
            kill(thread);
            return true;
        }
        // This fails only if the thread has just been killed, which the next wait tells.
        let _ = ptrace(Request::Continue, thread, signal);
        false
    }

    fn is_at_breakpoint(&self, thread: i32) -> bool {
        // This file ends with the program counter, on every CPU.
        let state = fs::read_to_string(format!("/proc/{thread}/syscall")).unwrap_or_default();
        let at = |address| state.trim_end().ends_with(&format!(" {address:#x}"));
        self.stops.iter().any(at)
    }
}

fn kill(thread: i32) {
    // SAFETY: `kill` touches no memory of ours.
    unsafe { libc::kill(thread, libc::SIGKILL) };
}
