//! What the recorder can rely on where no operating system stands between it and the CPU.

use std::ops::Range;

use super::Text;

/// How a CPU's templates mask interrupts and write records.
pub trait Ports {
    /// `None` if its folder has no port for this variant, so that the firmware has to mask.
    fn port(&self) -> Option<CpuPort>;
    /// What `rtems-timer.c.j2` reads, if its folder has that.
    fn rtems_timer(&self) -> Option<RtemsTimer>;
    /// What a program with these sections may do that its port has to allow for. It errs on the
    /// side of caution.
    fn habits(&self, sections: &[Text<'_>]) -> Habits;
    /// Where the stack starts, if an image's lowest section tells that.
    fn initial_stack(&self, lowest_section: &[u8]) -> Option<u64>;
    /// How to give code landing pads, if this file's indirect branches need them.
    fn landing_pads(&self, file: &object::File<'_>) -> Option<LandingPads>;
}

/// The hardware behind RTEMS's CPU counter.
#[derive(Clone, Copy, Debug)]
pub struct RtemsTimer {
    /// A BSP has it if the program defines this. Any other is timed by its uptime.
    pub symbol: &'static str,
    pub counts_down: bool,
    /// Whether its folder has `rtems-fast.c.j2`.
    pub is_by_hand: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct LandingPads {
    pub cflag: &'static str,
    /// `None` if rustc cannot make them.
    pub rustc_flag: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// It may run code that cannot mask interrupts.
    pub drops_privilege: bool,
    /// It may forbid such code to touch RAM.
    pub protects_memory: bool,
    /// It may take a trap within a trap, or switch tasks in one, where the CPU keeps no count of that.
    pub nests_traps: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct CpuPort {
    /// Whether a handler that cannot be masked can tell that it may have interrupted a record.
    pub masking_suffices: bool,
    /// Whether a CPU can read its own index among several.
    pub knows_own_number: bool,
    pub has_csrs: bool,
    /// The counter that `fast.c.j2` reads.
    pub tuned_for: Option<TunedClock>,
    /// The best of the counters that `core.c.j2` can read, if there is that template.
    pub core_counter: Option<CoreCounter>,
    /// Whether code that cannot mask interrupts can take a lock.
    pub has_atomics: bool,
    /// The registers that only privileged code may touch.
    pub privileged: &'static [Range<u64>],
    /// Where the architecture puts devices. Empty if it leaves that to the chip.
    pub devices: &'static [Range<u64>],
    /// A stack or heap within this many bytes above a program's data is taken to lie in the same RAM.
    pub ram_reach: u64,
}

/// A counter that is part of the CPU's core.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum CoreCounter {
    /// The timer that a kernel reloads for its tick.
    Tick,
    Cycles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TunedClock {
    /// 32 bits at an address.
    WordInMemory,
    /// More than 32 bits, in one CSR or two.
    WideCsr,
}
