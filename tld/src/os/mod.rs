//! All that varies with the system. No file outside this folder switches on it.
//!
//! [`Os`] has no default methods, so the compiler lists what a new system lacks.

mod bare;
mod context;
mod counter;
mod detect;
mod kernel;
mod linux;
pub mod memory;
mod port;
mod privilege;
mod rtems;

use std::ops::Deref;

pub use self::kernel::Kernel;
pub use self::port::{Port, Request};
use crate::error::Result;
use crate::program::Program;
use crate::schema::Mode;
use crate::target::System;

/// What tld knows of one kind of system.
pub trait Os {
    /// The flags that generated C needs, after the program's own.
    fn shim_flags(&self) -> &'static [&'static str];
    fn loading(&self) -> Loading;
    /// Whether any code may use the floating-point registers, interrupt handlers included.
    fn saves_floats(&self) -> bool;

    /// The folder in `generators/` of what the system shares with those that have the same runtime.
    fn runtime_folder(&self) -> &'static str;
    fn port(&self, request: &Request<'_>) -> Result<Port>;
    fn default_mode(&self, has_trigger: bool) -> Mode;
    fn ring_sizes(&self, mode: Mode) -> RingSizes;
    /// How many rings the image holds, given `--cpus`. Zero if they are made as they are needed.
    fn ring_count(&self, cpus: Option<u32>, program: &Program) -> u32;
    /// Whether a full ring gives up its oldest block.
    fn overwrites(&self, mode: Mode) -> bool;
    /// The rows of a script's table with keys, unless `--table-rows` is given.
    fn table_rows(&self) -> u32;

    fn scheduler(&self) -> Scheduler;
}

/// How a program comes to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loading {
    /// A loader maps it anywhere beside shared libraries, gives it an environment and runs its
    /// constructors. Every object has unwind tables.
    Process,
    /// The user's linker script places it, and its own start-up code prepares RAM.
    Image,
}

/// What switches between tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    /// A kernel outside the program.
    Outside,
    /// A kernel in the image, whose priorities the port records and whose switches have hooks.
    Known,
    /// Whatever the firmware has, if anything. The board's file says how to tell its tasks apart.
    Firmwares,
}

/// In bytes.
pub struct RingSizes {
    pub default: u64,
    pub largest_block: u64,
}

impl Deref for System {
    type Target = dyn Os;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Linux => &linux::Linux,
            Self::Bare => &bare::Bare,
            Self::Rtems => &rtems::Rtems,
        }
    }
}

impl dyn Os {
    pub fn is_process(&self) -> bool {
        self.loading() == Loading::Process
    }

    /// Whether its compilers know no system, and its programs may have no C library.
    pub fn is_freestanding(&self) -> bool {
        self.shim_flags().contains(&"-ffreestanding")
    }

    /// Whether an exception or a backtrace may have to pass through a shim.
    pub fn unwinds(&self, program: &Program) -> bool {
        self.is_process() || program.has_exceptions()
    }
}
