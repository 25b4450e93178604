//! The port, which is for EL1, EL2 and EL3.

use super::AArch64;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text, TunedClock};

impl Ports for AArch64 {
    fn port(&self) -> Option<CpuPort> {
        Some(CpuPort {
            masking_suffices: true,
            knows_own_number: true,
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
            // Of the clock driver for the generic timer.
            symbol: "arm_generic_timer_get_config",
            counts_down: false,
            is_by_hand: false,
        })
    }

    /// A handler is known by having all four kinds of exception masked. That misleads if other code
    /// masks them too, or if a handler saves its way back in order to unmask.
    fn habits(&self, sections: &[Text<'_>]) -> Habits {
        const MRS_ELR: u32 = 0xD538_4020;
        const MSR_ELR: u32 = 0xD518_4020;
        const ANY_LEVEL_AND_REGISTER: u32 = 0x7_001F;
        const MASK_DEBUG: u32 = 0xD503_48DF;
        let has = |wanted: u32, ignored: u32| {
            let code = sections.iter().filter(|text| text.is_code);
            let mut words = code.flat_map(|text| text.words(u32::from_le_bytes));
            words.any(|(_, word)| word & !ignored == wanted)
        };
        let uses = |operation| has(operation, ANY_LEVEL_AND_REGISTER);
        Habits {
            nests_traps: uses(MRS_ELR) && uses(MSR_ELR) || has(MASK_DEBUG, 0x700),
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
