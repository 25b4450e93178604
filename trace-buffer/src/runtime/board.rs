//! The runtime on bare metal and RTEMS: a ring for each CPU, in memory that the generated file defines.

use core::ptr::NonNull;
use core::sync::atomic::AtomicU8;

use super::CONFIG;
use crate::drain::Position;
use crate::format::record;
use crate::mirror::{BOARD_CONFIG, POSITION};
use crate::ring::{Buffer, Ram, Ring, Sample, Word};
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

/// Makes room for a record of `words` that starts with `code`. Null means that it is not to be written.
///
/// # Safety
/// The caller must be the writer of ring `cpu`, with interrupts masked, and the record must fit a block.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_reserve(
    cpu: usize,
    sample: &Sample,
    code: u32,
    words: usize,
) -> *mut Word {
    // SAFETY: the caller's promise.
    let buffer = unsafe { buffer(cpu) };
    if !super::admit(record::is_exit(code as u16)) {
        return core::ptr::null_mut();
    }
    super::reserve(&buffer, &Ram, sample, words)
}

/// # Safety
/// As [`__tld_reserve`], whose place this takes in a program that never switches recording off.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_reserve_always(
    cpu: usize,
    sample: &Sample,
    _: u32,
    words: usize,
) -> Option<NonNull<Word>> {
    // SAFETY: the caller's promise.
    unsafe { buffer(cpu) }.reserve(&Ram, sample, 0, words)
}

/// Opens the next block of the only ring, for a short record at `counter`. Null means that it is lost.
///
/// # Safety
/// The caller must be the writer, with interrupts masked, and have found a limit and its own key.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_turn(counter: u32) -> Option<NonNull<Word>> {
    // SAFETY: there is always a first ring.
    unsafe { buffer(0) }.turn(counter)
}

/// # Safety
/// The caller must be the writer of ring `cpu`, with interrupts masked.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_advance(cpu: usize, sample: &Sample) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { buffer(cpu) }.tick(sample)
}

/// # Safety
/// As [`__tld_advance`].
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
