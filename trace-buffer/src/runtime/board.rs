//! The runtime on bare metal and RTEMS: a ring for each CPU, in memory that the generated file defines.

use core::sync::atomic::AtomicU8;

use super::CONFIG;
use crate::drain::Position;
use crate::format::record;
use crate::mirror::{BOARD_CONFIG, POSITION};
use crate::ring::{Buffer, Ram, Ring, Word};
use crate::sync::Relaxed;

/// The board's part of `struct tld_config`.
#[repr(C)]
pub struct Config {
    cpus: usize,
    rings: *const Ring,
    blocks: *const Word,
    positions: *mut Position,
}

const _: () = assert!(BOARD_CONFIG.is_of::<Config>() && POSITION.is_of::<Position>());

unsafe extern "C" {
    safe fn __tld_mask() -> usize;
    fn __tld_unmask(state: usize);
}

/// Keeps interrupts masked while it lives.
pub struct Mask(usize);

impl Mask {
    pub fn new() -> Self {
        Self(__tld_mask())
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        // SAFETY: the state is what the port gave.
        unsafe { __tld_unmask(self.0) };
    }
}

pub fn try_lock(lock: &AtomicU8) -> bool {
    let _mask = Mask::new();
    let free = lock.load(Relaxed) == 0;
    lock.store(1, Relaxed);
    free
}

/// Every ring, and how far it has been drained.
pub fn buffers() -> impl Iterator<Item = (Buffer<'static>, *mut Position)> {
    // SAFETY: each CPU is in range.
    (0..CONFIG.platform.cpus)
        .map(|cpu| unsafe { (buffer(cpu), CONFIG.platform.positions.add(cpu)) })
}

/// # Safety
/// `cpu` must be below the number of rings.
#[inline(always)]
unsafe fn buffer(cpu: usize) -> Buffer<'static> {
    let (config, layout) = (&CONFIG.platform, &CONFIG.layout);
    let words = (layout.blocks * layout.block_words) as usize;
    // SAFETY: the generated file defines a ring and its blocks for each CPU, and writers attach first.
    unsafe {
        Buffer::new(
            &*config.rings.add(cpu),
            layout,
            config.blocks.add(cpu * words),
        )
    }
}

/// Makes ring `cpu` ready after a reset.
///
/// # Safety
/// The caller must be that ring's writer, with interrupts masked.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_attach(cpu: usize) {
    // SAFETY: the caller's promise.
    unsafe { buffer(cpu) }.attach(cpu as u32);
}

/// # Safety
/// As [`__tld_attach`], whose place this takes for a ring in no-init RAM.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_recover(cpu: usize) {
    // SAFETY: the caller's promise.
    unsafe { buffer(cpu) }.recover(cpu as u32);
}

/// What becomes of a record that has found its ring unsettled.
#[repr(u32)]
enum Verdict {
    /// It is not to be made.
    Refused,
    /// The ring is settled, so it can start again.
    Settled,
    /// It has been admitted, and is to be written before interrupts are unmasked.
    Admitted,
}

/// Looks at what has unsettled ring `cpu`, for a record that starts with `code`.
///
/// # Safety
/// The caller must be that ring's writer, with interrupts masked.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_settle(cpu: usize, code: u32) -> Verdict {
    // SAFETY: the caller's promise.
    let buffer = unsafe { buffer(cpu) };
    if !super::admit(record::is_exit(code as u16)) {
        return Verdict::Refused;
    }
    let pauses = super::pauses();
    buffer.follow_clearing(&Ram, pauses);
    let is_steady = || super::is_steady(&buffer) && super::pauses() == pauses;
    match buffer.settle(pauses, is_steady) {
        true => Verdict::Settled,
        false => Verdict::Admitted,
    }
}

/// # Safety
/// As [`__tld_settle`], whose place this takes in a program that never switches recording off.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_settle_always(cpu: usize, _: u32) -> Verdict {
    // SAFETY: the caller's promise.
    match unsafe { buffer(cpu) }.settle(0, || true) {
        true => Verdict::Settled,
        false => Verdict::Admitted,
    }
}

/// # Safety
/// As [`__tld_settle`]. A block must be open, with room for the markers.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_mark_gaps(cpu: usize) {
    // SAFETY: the caller's promise.
    unsafe { buffer(cpu) }.mark_gaps(super::pauses());
}

/// # Safety
/// As [`__tld_settle`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_change_rate(cpu: usize, rate: u64) {
    // SAFETY: the caller's promise.
    unsafe { buffer(cpu) }.change_rate(rate);
}

/// Counts a record that has interrupted the writer of `ring`.
#[unsafe(no_mangle)]
extern "C" fn __tld_count_interrupted(ring: &Ring) {
    if super::api::__tld_is_recording() {
        ring.count_interrupted();
    }
}
