//! The time stamp counter, set against `CLOCK_MONOTONIC` once. Without a steady one, the kernel's clock.

use core::arch::x86_64::{__cpuid, __rdtscp};
use core::num::NonZeroU64;

use super::sys::{self, File};
use crate::ring::Sample;
use crate::sync::split;

const SECOND: u64 = 1_000_000_000;
/// Long enough to know the rate to about one part in 10,000.
const CALIBRATION_NS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Clock {
    /// The counter's rate. Zero if it is not used.
    rate: u64,
    /// Turns the counter into ticks since `CLOCK_MONOTONIC` began.
    bias: u64,
}

impl Clock {
    pub const KERNEL: Self = Self { rate: 0, bias: 0 };

    pub fn calibrate() -> Self {
        if !counter_is_steady() {
            return Self::KERNEL;
        }
        let (first_counter, first_ns) = simultaneous_readings();
        while sys::monotonic_ns() < first_ns + CALIBRATION_NS {}
        let (counter, ns) = simultaneous_readings();
        let scaled = counter.wrapping_sub(first_counter).checked_mul(SECOND);
        match (scaled, NonZeroU64::new(ns - first_ns)) {
            (Some(scaled), Some(elapsed)) => {
                let rate = scaled / elapsed;
                let ticks = ns / SECOND * rate + ns % SECOND * rate / SECOND;
                Self {
                    rate,
                    bias: ticks.wrapping_sub(counter),
                }
            }
            _ => Self::KERNEL,
        }
    }

    /// Fills in the time. Returns the CPU and the key.
    pub fn read(&self, sample: &mut Sample) -> (u32, usize) {
        sample.flags = Sample::HAS_TICKS;
        if self.rate == 0 {
            sample.flags |= Sample::ASK_AGAIN;
            (sample.ticks, sample.rate) = (split(sys::monotonic_ns()), split(SECOND));
            sample.counter = sample.ticks[0];
            return (sys::cpu(), 0);
        }
        let (counter, place) = counter();
        (sample.ticks, sample.rate) = (split(counter.wrapping_add(self.bias)), split(self.rate));
        sample.counter = counter as u32;
        // Linux keeps the CPU's number in the low 12 bits, and its node above them.
        (place & 0xFFF, key(counter, place))
    }

    /// The counter, if it is used and still has the key of an earlier reading.
    pub fn read_again(&self, earlier_key: usize) -> Option<u32> {
        let (counter, place) = (self.rate != 0).then(counter)?;
        (key(counter, place) == earlier_key).then_some(counter as u32)
    }
}

/// As `generators/ports/linux.c.j2` computes it.
fn key(counter: u64, place: u32) -> usize {
    (counter >> 32 | u64::from(place) << 32) as usize
}

fn counter() -> (u64, u32) {
    let mut place = 0;
    // SAFETY: `counter_is_steady` has seen that the CPU has this instruction.
    (unsafe { __rdtscp(&mut place) }, place)
}

/// The counter and the kernel's clock, from the attempt in which they were read closest together.
fn simultaneous_readings() -> (u64, u64) {
    let attempts = (0..16).map(|_| {
        let (before, ns, after) = (counter().0, sys::monotonic_ns(), counter().0);
        let spread = after.wrapping_sub(before);
        (spread, before.wrapping_add(spread / 2), ns)
    });
    attempts
        .min()
        .map_or((0, 0), |(_, counter, ns)| (counter, ns))
}

fn counter_is_steady() -> bool {
    let has_bit =
        |leaf: u32, bit: u32| __cpuid(0x8000_0000).eax >= leaf && __cpuid(leaf).edx >> bit & 1 != 0;
    let (has_rdtscp, is_invariant) = (has_bit(0x8000_0001, 27), || has_bit(0x8000_0007, 8));
    // The kernel withdraws a counter that drifts or differs between CPUs.
    let mut text = [0; 128];
    let list = File::open(
        b"/sys/devices/system/clocksource/clocksource0/available_clocksource\0",
        File::READ,
    );
    match list.and_then(|list| list.read(&mut text)) {
        Some(names) => {
            has_rdtscp
                && names
                    .split(u8::is_ascii_whitespace)
                    .any(|name| name == b"tsc")
        }
        None => has_rdtscp && is_invariant(),
    }
}
