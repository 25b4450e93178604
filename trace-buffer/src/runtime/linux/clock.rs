//! The time stamp counter, set against `CLOCK_MONOTONIC` once. Without a steady one, the kernel's clock.

use core::arch::x86_64::{__cpuid, __cpuid_count, __rdtscp, _mm_lfence};
use core::num::NonZeroU64;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use super::sys::{self, File, MILLISECOND, SECOND};
use crate::ring::Sample;
use crate::sync::{Relaxed, split};

/// Long enough to know the rate to about one part in 10,000.
const CALIBRATION_NS: u64 = MILLISECOND;

/// The counter's rate. Zero if it is not used.
static RATE: AtomicU64 = AtomicU64::new(0);
/// Turns the counter into ticks since `CLOCK_MONOTONIC` began.
static BIAS: AtomicU64 = AtomicU64::new(0);
static HAS_RDPID: AtomicBool = AtomicBool::new(false);
/// How often the program has asked the kernel to make reading the counter fault.
static FORGONE: AtomicI32 = AtomicI32::new(0);

/// `generators/linux/guards.c.j2` calls this with 1 before such a request, and with -1 if that fails.
#[unsafe(no_mangle)]
extern "C" fn __tld_forgo_clock(requests: i32) {
    // Setting up needs the clock.
    super::arena();
    FORGONE.fetch_add(requests, Relaxed);
    crate::runtime::interrupt_fast_paths();
}

/// Whether no record can be made, and perhaps no system call either.
pub fn is_forgone() -> bool {
    FORGONE.load(Relaxed) != 0
}

pub fn calibrate() {
    if !counter_is_steady() {
        return;
    }
    let has_rdpid = __cpuid(0).eax >= 7 && __cpuid_count(7, 0).ecx >> 22 & 1 != 0;
    HAS_RDPID.store(has_rdpid, Relaxed);
    let (first_counter, first_ns) = simultaneous_readings();
    while sys::monotonic_ns() < first_ns + CALIBRATION_NS {}
    let (counter, ns) = simultaneous_readings();
    let scaled = counter.wrapping_sub(first_counter).checked_mul(SECOND);
    if let (Some(scaled), Some(elapsed)) = (scaled, NonZeroU64::new(ns - first_ns)) {
        let rate = scaled / elapsed;
        let ticks = ns / SECOND * rate + ns % SECOND * rate / SECOND;
        BIAS.store(ticks.wrapping_sub(counter), Relaxed);
        RATE.store(rate, Relaxed);
    }
}

/// Whether shims can read the CPU's number apart from the counter, which takes half the time.
pub fn has_rdpid() -> bool {
    HAS_RDPID.load(Relaxed)
}

/// Fills in the time. Returns the CPU and the key.
pub fn read(sample: &mut Sample) -> (u32, usize) {
    let rate = RATE.load(Relaxed);
    sample.flags = Sample::HAS_TICKS;
    if rate == 0 {
        sample.flags |= Sample::ASK_AGAIN;
        (sample.ticks, sample.rate) = (split(sys::monotonic_ns()), split(SECOND));
        sample.counter = sample.ticks[0];
        return (sys::cpu(), 0);
    }
    let (counter, place) = counter();
    let ticks = counter.wrapping_add(BIAS.load(Relaxed));
    (sample.ticks, sample.rate) = (split(ticks), split(rate));
    sample.counter = counter as u32;
    // Linux keeps the CPU's number in the low 12 bits, and its node above them.
    (place & 0xFFF, key(counter, place))
}

/// The counter, if it is used and still has the key of an earlier reading.
pub fn read_again(earlier_key: usize) -> Option<u32> {
    let (counter, place) = (RATE.load(Relaxed) != 0).then(counter)?;
    (key(counter, place) == earlier_key).then_some(counter as u32)
}

/// Lets a short time pass, with no system call unless records need one too.
pub fn pause(nanoseconds: u64) {
    let rate = RATE.load(Relaxed);
    if rate == 0 || is_forgone() {
        return sys::nap(nanoseconds);
    }
    let start = counter().0;
    while counter().0.wrapping_sub(start) < rate * nanoseconds / SECOND {
        core::hint::spin_loop();
    }
}

/// As `generators/linux/port.c.j2` computes it.
fn key(counter: u64, place: u32) -> usize {
    (counter >> 32 | u64::from(place) << 32) as usize
}

fn counter() -> (u64, u32) {
    let mut place = 0;
    // SAFETY: `counter_is_steady` has seen that the CPU has this instruction.
    let counter = unsafe { __rdtscp(&mut place) };
    // A shim's `rdtsc` that follows could else run first, and time would go backwards.
    // SAFETY: every x86-64 has this one.
    unsafe { _mm_lfence() };
    (counter, place)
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
