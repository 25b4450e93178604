//! Getting a trace out of a process, a simulator or a board, and into a file.
//!
//! ```text
//! process  -> until                         a Linux program, which saves its own frames
//! simulate -> qemu, session, console        firmware under QEMU
//! remote   -> gdb_servers, gdb              a board behind a GDB server
//! memory                                    an image of RAM, or a core file
//! log                                       what a console showed
//! live                                      any of them while it runs
//!
//! memory  -> rings                    -> blocks -> assemble -> file -> output
//! console -> drained (lines, packets) ---^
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
pub mod live;
pub mod log;
pub mod memory;
mod memory_at_exit;
mod names;
mod output;
mod packets;
mod place;
pub mod process;
mod ptrace;
mod qemu;
mod recipient;
pub mod remote;
mod resets;
mod rings;
mod session;
pub mod simulate;
mod standstill;
mod tcp;
mod until;
mod unwind;

use std::ffi::OsString;
use std::time::Duration;

pub use ending::Ending;
pub use image::Image;
pub use output::Output;
pub use recipient::Recipient;

/// What `tld run` was asked for.
#[derive(Debug)]
pub struct Request {
    /// For the program, or for the simulator.
    pub arguments: Vec<OsString>,
    pub until: Option<String>,
    pub timeout: Option<Duration>,
    /// Whether a Linux program's trace is read while it is written.
    pub is_watched: bool,
    /// Whether its standard output is to be our standard error.
    pub prints_to_stderr: bool,
}
