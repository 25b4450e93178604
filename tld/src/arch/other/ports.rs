//! There is no port, so the firmware masks.

use super::Other;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text};

impl Ports for Other {
    fn port(&self) -> Option<CpuPort> {
        None
    }

    fn rtems_timer(&self) -> Option<RtemsTimer> {
        None
    }

    fn habits(&self, _: &[Text<'_>]) -> Habits {
        Habits::default()
    }

    fn landing_pads(&self, _: &object::File<'_>) -> Option<LandingPads> {
        None
    }

    fn initial_stack(&self, _: &[u8]) -> Option<u64> {
        None
    }
}
