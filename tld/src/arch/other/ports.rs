//! There is no port, so the firmware masks.

use super::Other;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, Text};

impl Ports for Other {
    fn port(&self) -> Option<CpuPort> {
        None
    }

    fn rtems_bsp_with_timer(&self) -> Option<&'static str> {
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
