//! The port, which is for supervisor mode.

use super::Sparc;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text, TunedClock};

impl Ports for Sparc {
    fn port(&self) -> Option<CpuPort> {
        Some(CpuPort {
            // Level 15 cannot be masked, and nothing tells its handler what it has interrupted.
            masking_suffices: false,
            knows_own_number: true,
            has_csrs: false,
            tuned_for: Some(TunedClock::WordInMemory),
            core_counter: None,
            has_atomics: false,
            privileged: &[],
            devices: &[],
            ram_reach: 256 << 20,
        })
    }

    fn rtems_timer(&self) -> Option<RtemsTimer> {
        Some(RtemsTimer {
            // Every BSP for LEON3 and its successors has this, with or without a clock driver.
            symbol: "LEON3_Cpu_Index",
            counts_down: true,
            is_by_hand: true,
        })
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
