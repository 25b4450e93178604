//! Getting a trace out of a process, a simulator or a board, and into a file.
//!
//! ```text
//! process  -> until                     a Linux program writes its own frames
//! simulate -> qemu, console, session    -> rings, log
//! qemu     -> resets
//! session  -> halted, gdb, memory_at_exit
//! remote   -> gdb                       -> rings
//! memory                                -> rings
//! log      -> lines
//! rings, log -> assemble -> file
//! ```
//!
//! All of them learn about the program from an [`Image`], and end in a [`Output`].

mod assemble;
mod blocks;
mod console;
mod drained;
mod ending;
mod file;
mod gdb;
mod gdb_servers;
mod halted;
mod image;
mod interrupt;
mod lines;
pub mod log;
pub mod memory;
mod memory_at_exit;
mod output;
mod packets;
pub mod process;
mod ptrace;
mod qemu;
pub mod remote;
mod resets;
mod rings;
mod session;
pub mod simulate;
mod standstill;
mod tcp;
mod until;

use std::ffi::OsString;
use std::time::Duration;

pub use ending::Ending;
pub use image::Image;
pub use output::Output;

/// What `tld run` was asked for.
#[derive(Debug)]
pub struct Request {
    /// For the program, or for the simulator.
    pub arguments: Vec<OsString>,
    pub until: Option<String>,
    pub timeout: Option<Duration>,
}
