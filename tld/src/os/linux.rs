//! A Linux process.

use serde::Serialize;

use super::counter::Counter;
use super::{Loading, Os, Port, Request, RingSizes, Scheduler, port};
use crate::error::Result;
use crate::program::Program;
use crate::schema::Mode;

/// The shared routine is nearly as fast, so beyond this many probes the quicker link wins.
const MANY_PROBES: usize = 500;

pub struct Linux;

/// What `generators/linux/` is told.
#[derive(Clone, Debug, Serialize)]
pub struct Details {
    /// Whether a shim may be called before there is thread-local storage.
    awaits_tls: bool,
    /// Whether the image may be a library, which `dlclose` unmaps.
    may_unload: bool,
    /// Whether a child of `clone` may run on its parent's thread-local storage.
    clones: bool,
    /// Whether all that the program maps may become resident.
    locks_memory: bool,
    /// Whether it has the means to forbid itself system calls.
    may_confine: bool,
}

impl Details {
    fn new(program: &Program) -> Self {
        let calls = |names: &[&str]| names.iter().any(|name| program.references(name));
        let may_unload = !program.is_executable();
        Self {
            awaits_tls: program.is_static(),
            may_unload,
            clones: calls(&["clone"]),
            locks_memory: calls(&["mlockall"]),
            may_confine: may_unload
                || calls(&["prctl", "syscall"])
                || program.references_any("seccomp"),
        }
    }
}

impl Os for Linux {
    fn shim_flags(&self) -> &'static [&'static str] {
        &["-fPIC"]
    }

    fn loading(&self) -> Loading {
        Loading::Process
    }

    fn saves_floats(&self) -> bool {
        true
    }

    fn runtime_folder(&self) -> &'static str {
        "linux"
    }

    fn port(&self, request: &Request<'_>) -> Result<Port> {
        Ok(Port {
            system: request.target.system,
            inlines: request.wants_speed(request.probes <= MANY_PROBES),
            many_cpus: false,
            counter: Counter::new(64, false, None),
            details: port::Details::Linux(Details::new(request.program)),
        })
    }

    fn default_mode(&self, _: bool) -> Mode {
        Mode::Stream
    }

    fn ring_sizes(&self, mode: Mode) -> RingSizes {
        RingSizes {
            // In a stream, a thread whose ring is full takes another.
            default: if mode == Mode::Stream {
                256 << 10
            } else {
                1 << 20
            },
            largest_block: 4096,
        }
    }

    fn ring_count(&self, _: Option<u32>, _: &Program) -> u32 {
        0
    }

    /// Where there is no file to stream to, the newest records are the ones for a core dump.
    fn overwrites(&self, mode: Mode) -> bool {
        mode != Mode::Stop
    }

    fn table_rows(&self) -> u32 {
        4096
    }

    fn scheduler(&self) -> Scheduler {
        Scheduler::Outside
    }
}
