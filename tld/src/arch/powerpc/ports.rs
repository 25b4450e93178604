//! The port, which is for supervisor mode.

use super::PowerPc;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text, TunedClock};

impl Ports for PowerPc {
    fn port(&self) -> Option<CpuPort> {
        Some(CpuPort {
            masking_suffices: true,
            // The register that has it differs between cores.
            knows_own_number: false,
            has_csrs: true,
            tuned_for: Some(TunedClock::WideCsr),
            core_counter: None,
            has_atomics: false,
            privileged: &[],
            devices: &[],
            ram_reach: 256 << 20,
        })
    }

    fn rtems_timer(&self) -> Option<RtemsTimer> {
        Some(RtemsTimer {
            // Only the QorIQ's rate for the time base has been held against its uptime.
            symbol: "qoriq_mmu_config",
            counts_down: false,
            is_by_hand: false,
        })
    }

    /// To return from a trap after another has come, code has to save `SRR0` and put it back.
    fn habits(&self, sections: &[Text<'_>]) -> Habits {
        const MFSRR0: u32 = 0x7C1A_02A6;
        const MTSRR0: u32 = 0x7C1A_03A6;
        let has = |wanted: u32| {
            let code = sections.iter().filter(|text| text.is_code);
            let mut words = code.flat_map(|text| text.words(u32::from_be_bytes));
            words.any(|(_, word)| word & !(31 << 21) == wanted)
        };
        Habits {
            nests_traps: has(MFSRR0) && has(MTSRR0),
            ..Habits::default()
        }
    }

    fn landing_pads(&self, _: &object::File<'_>) -> Option<LandingPads> {
        None
    }

    fn initial_stack(&self, _: &[u8]) -> Option<u64> {
        None
    }
}
