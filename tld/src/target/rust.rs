//! Which Rust target the runtime is compiled for.
//!
//! The runtime passes and computes only integers. So a soft-float build of it serves every float
//! ABI of a CPU, and never touches a register that a task or an interrupt handler may lack.

use std::ffi::OsString;

use super::Target;
use crate::arch::{Cpu, RustTarget, Unsupported};
use crate::error::{Error, Result};

impl Target {
    /// `cflags` are those of the shim.
    pub fn for_rust(&self, cflags: &[OsString]) -> Result<RustTarget> {
        match self.cpu.runs_linux() == self.system.is_process() {
            true => for_rust(&self.cpu, cflags),
            false => Err(refusal(&self.cpu, Unsupported::Cpu)),
        }
    }
}

/// The same for a CPU's usual system.
pub fn for_rust(cpu: &Cpu, cflags: &[OsString]) -> Result<RustTarget> {
    (cpu.rust_target(cflags)).map_err(|unsupported| refusal(cpu, unsupported))
}

fn refusal(cpu: &Cpu, unsupported: Unsupported) -> Error {
    let what = match unsupported {
        Unsupported::Cpu => &format!("this CPU ({:?})", cpu.architecture),
        Unsupported::Because(what) => what,
    };
    Error::new(format!("the recorder is written in Rust, and cannot be built for {what}")).help(
        "use a generator written in C: on RTEMS, rtems-tld's own trace-buffer generator is found with \
         -P PREFIX/share/rtems/trace-linker",
    )
}
