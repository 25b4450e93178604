//! Asks the system for a port.

use crate::config::{Options, ShimLanguage};
use crate::error::{Error, Result};
pub use crate::os::Port;
use crate::os::{Request, Scheduler};
use crate::program::Program;
use crate::schema::Rings;
use crate::target::Target;

impl Port {
    pub fn new(
        target: &Target,
        program: &Program,
        rings: &Rings,
        options: &Options,
        (probes, has_patches, tags_frames): (usize, bool, bool),
    ) -> Result<Self> {
        if options.clock_rate.is_some() && target.system.scheduler() != Scheduler::Firmwares {
            let error = Error::new("this program takes its time from its operating system");
            return Err(error.help("leave `clock-rate` out"));
        }
        let port = target.system.port(&Request {
            target,
            program,
            options,
            rings: rings.cpus,
            probes,
            has_patches,
            tags_frames,
        })?;
        let against_rust = match program.landing_pads() {
            _ if port.may_be_shut_out() => {
                Some("would read memory that unprivileged code may be forbidden")
            }
            Some(pads) if pads.rustc_flag.is_none() => {
                Some("would lack the landing pads that this program needs")
            }
            _ => None,
        };
        match against_rust.filter(|_| options.shim == Some(ShimLanguage::Rust)) {
            Some(why) => Err(Error::new(format!("Rust shims {why}")).help("give --shim c")),
            None => Ok(port),
        }
    }
}
