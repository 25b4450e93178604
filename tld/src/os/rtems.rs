//! RTEMS. Its rings lie in the image, as they do on bare metal.

use serde::Serialize;

use super::bare::Bare;
use super::counter::Counter;
use super::port::{self, Exclusion, FastPath, Writing};
use super::{Loading, Os, Port, Request, RingSizes, Scheduler};
use crate::arch::RtemsTimer;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::schema::Mode;

pub struct Rtems;

/// What `generators/rtems/` is told.
#[derive(Clone, Debug, Serialize)]
pub struct Details {
    #[serde(flatten)]
    pub(super) writing: Writing,
    clock: Clock,
}

/// Where the time comes from. Each has a template of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Clock {
    /// The timer behind the CPU counter, set against the uptime.
    Timer,
    Uptime,
    /// The CPU counter alone, as there is no clock driver.
    Counter,
}

/// The port reads the scheduler's structures as they have been since RTEMS 5.
pub(super) fn check_version(program: &Program) -> Result<()> {
    // Every BSP called this until RTEMS 5 made it static.
    if !program.defines("rtems_initialize_data_structures") {
        return Ok(());
    }
    let error =
        Error::new("this program is for RTEMS 4, and tld's recorder needs RTEMS 5 or later");
    Err(error.help(
        "use the recorder that rtems-tld installed, with -P PREFIX/share/rtems/trace-linker \
         and `generator = trace-buffer-generator` in the tracer; or `generator = printk-generator`",
    ))
}

impl Os for Rtems {
    fn shim_flags(&self) -> &'static [&'static str] {
        &[]
    }

    fn loading(&self) -> Loading {
        Loading::Image
    }

    fn saves_floats(&self) -> bool {
        false
    }

    fn runtime_folder(&self) -> &'static str {
        Bare.runtime_folder()
    }

    fn port(&self, request: &Request<'_>) -> Result<Port> {
        let program = request.program;
        let is_present = |timer: &RtemsTimer| program.defines(timer.symbol);
        let timer = request.target.cpu.rtems_timer().filter(is_present);
        // Such a counter calls nothing that could be traced, so only the slow path needs a guard.
        let has_timer = timer.is_some();
        let (clock, width, fast_path) = match program.defines("_Timecounter_Install") {
            true if timer.is_some_and(|timer| timer.is_by_hand) => {
                (Clock::Timer, 64, FastPath::ByHand)
            }
            true if has_timer => (Clock::Timer, 64, FastPath::OneRing),
            true => (Clock::Uptime, 64, FastPath::OneRing),
            false => (Clock::Counter, 32, FastPath::OneRing),
        };
        let writing = Writing {
            exclusion: if has_timer {
                Exclusion::Mask
            } else {
                Exclusion::Flag
            },
            fast_path,
            unprivileged: None,
            calls_out: true,
            switches: true,
        };
        let many_cpus = request.rings > 1 || program.defines("_SMP_Processor_maximum");
        let counts_down = clock == Clock::Timer && timer.is_some_and(|timer| timer.counts_down);
        let counter = Counter::new(width, counts_down, None);
        let details = |writing| port::Details::Rtems(Details { writing, clock });
        Ok(request.port_on_board(writing, many_cpus, counter, details))
    }

    fn default_mode(&self, has_trigger: bool) -> Mode {
        Bare.default_mode(has_trigger)
    }

    fn ring_sizes(&self, mode: Mode) -> RingSizes {
        Bare.ring_sizes(mode)
    }

    fn ring_count(&self, cpus: Option<u32>, program: &Program) -> u32 {
        let configured = || program.constant("_SMP_Processor_configured_maximum");
        cpus.or_else(configured).unwrap_or(1).max(1)
    }

    fn overwrites(&self, mode: Mode) -> bool {
        Bare.overwrites(mode)
    }

    fn table_rows(&self) -> u32 {
        Bare.table_rows()
    }

    fn scheduler(&self) -> Scheduler {
        Scheduler::Known
    }
}
