//! Asks the system for a port.

use crate::config::Options;
use crate::error::Result;
pub use crate::os::Port;
use crate::os::Request;
use crate::program::Program;
use crate::schema::Rings;
use crate::target::Target;

impl Port {
    pub fn new(
        target: &Target,
        program: &Program,
        rings: &Rings,
        options: &Options,
        probes: usize,
    ) -> Result<Self> {
        target.system.port(&Request {
            target,
            program,
            options,
            rings: rings.cpus,
            probes,
        })
    }
}
