//! What the ports of each CPU can do.

use crate::arch::Cpu;

#[derive(Clone, Copy, Debug)]
pub struct CpuPort {
    /// Whether a handler that cannot be masked can tell that it may have interrupted a record.
    pub masking_suffices: bool,
    /// Whether a CPU can read its own index among several.
    pub knows_own_number: bool,
    pub has_csrs: bool,
    /// The counter that `fast.c.j2` reads.
    pub tuned_for: Option<TunedClock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TunedClock {
    /// 32 bits at an address.
    WordInMemory,
    /// More than 32 bits, in two CSRs.
    PairOfCsrs,
}

impl Cpu {
    pub(super) fn port(&self) -> Option<CpuPort> {
        let (masking_suffices, knows_own_number, has_csrs, tuned_for) = match self.name() {
            "cortex-m" => (true, false, false, Some(TunedClock::WordInMemory)),
            "riscv32" => (true, true, true, Some(TunedClock::PairOfCsrs)),
            "riscv64" => (true, true, true, None),
            "sparc" => (false, true, false, None),
            _ => return None,
        };
        Some(CpuPort {
            masking_suffices,
            knows_own_number,
            has_csrs,
            tuned_for,
        })
    }

    pub(super) fn rtems_bsp_with_timer(&self) -> Option<&'static str> {
        (self.name() == "sparc").then_some("LEON3_Cpu_Index")
    }
}
