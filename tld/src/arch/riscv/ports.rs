//! The port, which is for machine mode.

use super::RiscV;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text, TunedClock};

impl Ports for RiscV {
    fn port(&self) -> Option<CpuPort> {
        Some(CpuPort {
            masking_suffices: true,
            knows_own_number: true,
            has_csrs: true,
            tuned_for: (!self.is_64).then_some(TunedClock::WideCsr),
            core_counter: None,
            has_atomics: false,
            privileged: &[],
            devices: &[],
            ram_reach: 256 << 20,
        })
    }

    fn rtems_timer(&self) -> Option<RtemsTimer> {
        None
    }

    /// To return from a trap after another has come, code has to put back both `mepc` and `mstatus`.
    fn habits(&self, sections: &[Text<'_>]) -> Habits {
        const MSTATUS: u32 = 0x300;
        const MEPC: u32 = 0x341;
        const CSRRW: u32 = 1;
        const CSRRS: u32 = 2;
        let has = |operations: &[u32], csr: u32| {
            let code = sections.iter().filter(|text| text.is_code);
            let mut words = code.flat_map(|text| text.bytes.array_windows().step_by(2));
            words.any(|&word| {
                let word = u32::from_le_bytes(word);
                let (is_system, source) = (word & 0x7F == 0x73, word >> 15 & 31);
                is_system
                    && word >> 20 == csr
                    && source != 0
                    && operations.contains(&(word >> 12 & 7))
            })
        };
        Habits {
            nests_traps: has(&[CSRRW], MEPC) && has(&[CSRRW, CSRRS], MSTATUS),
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
