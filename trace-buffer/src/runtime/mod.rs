//! The symbols that generated shims and `tld.h` call. The other side is in `generators/`.
//!
//! Nothing here may panic or divide: on a board, either would need code that we must not bring.

mod api;
#[cfg(not(target_os = "linux"))]
mod board;
mod drain;
#[cfg(target_os = "linux")]
mod linux;
mod memory;
#[cfg(tld_script)]
mod script;
#[cfg(tld_shell)]
mod shell;

use core::slice;
use core::sync::atomic::{AtomicU8, fence};

#[cfg(not(target_os = "linux"))]
use self::board as platform;
#[cfg(target_os = "linux")]
use self::linux as platform;
use crate::control::{Control, Phase, State};
use crate::ring::{Buffer, Layout, Sample};
use crate::sync::SeqCst;

/// What the link decided: `struct tld_config`.
#[repr(C)]
struct Config {
    layout: Layout,
    starts_armed: u32,
    stop_after: u32,
    probes: u32,
    settings: *const u8,
    changes: *const AtomicU8,
    gates: *const AtomicU8,
    platform: platform::Config,
}

const _: () = {
    let common = crate::mirror::COMMON_CONFIG.on(size_of::<usize>());
    assert!(core::mem::offset_of!(Config, platform) == common);
    assert!(crate::mirror::SAMPLE.is_of::<Sample>());
};

unsafe extern "C" {
    #[link_name = "__tld_config"]
    safe static CONFIG: Config;
}

static STATE: State = State::new();

#[inline(always)]
fn control() -> Control<'static> {
    let probes = CONFIG.probes as usize;
    // SAFETY: the generated file defines all three arrays with an element for each probe.
    unsafe {
        Control {
            state: &STATE,
            starts_armed: CONFIG.starts_armed != 0,
            linked: slice::from_raw_parts(CONFIG.settings, probes),
            changes: slice::from_raw_parts(CONFIG.changes, probes),
            gates: slice::from_raw_parts(CONFIG.gates, probes),
        }
    }
}

/// Changes what is recorded, with interrupts masked, and has every ring take note.
#[inline(always)]
fn switch<T>(change: impl FnOnce(&Control<'_>) -> T) -> T {
    let mask = platform::Mask::new();
    let result = change(&control());
    interrupt_fast_paths();
    drop(mask);
    result
}

#[inline(never)]
fn interrupt_fast_paths() {
    fence(SeqCst);
    platform::buffers().for_each(|(buffer, _)| buffer.ring.interrupt_fast_path());
}

/// Whether a record that has come to the slow path is to be made.
#[inline(always)]
fn admit(is_exit: bool) -> bool {
    let control = control();
    let admitted = control.admit(is_exit);
    if admitted && control.phase() != Phase::Running {
        interrupt_fast_paths();
    }
    admitted
}

/// How many pauses lie before a record that has been admitted.
#[inline(always)]
fn pauses() -> u32 {
    let control = control();
    // The record that a stop trigger counts last still belongs before the pause.
    let is_last = control.phase() == Phase::Stopped;
    control.pauses().saturating_sub(is_last.into())
}

/// Whether records can go to this ring without being admitted.
#[inline(always)]
fn is_steady(buffer: &Buffer<'_>) -> bool {
    let control = control();
    control.phase() == Phase::Running && !control.is_counting_down() && !buffer.ring.is_cleared()
}

/// Makes room for an admitted record. Null means that it is counted as lost.
#[cfg(target_os = "linux")]
#[inline(always)]
fn reserve(
    buffer: &Buffer<'_>,
    store: &impl crate::ring::Store,
    sample: &Sample,
    words: usize,
) -> *mut crate::ring::Word {
    let pauses = pauses();
    buffer.follow_clearing(store, pauses);
    let place = buffer.reserve(store, sample, pauses, words);
    // Either we see another CPU's stop here, or it sees the limit that was just set.
    fence(SeqCst);
    if !is_steady(buffer) {
        buffer.ring.interrupt_fast_path();
    }
    place.map_or(core::ptr::null_mut(), |place| place.as_ptr())
}

/// Called on entry by the shim of a trigger or stop trigger. Returns whether to record the call.
#[unsafe(no_mangle)]
extern "C" fn __tld_hit(probe: usize) -> bool {
    let control = control();
    let settings = control.settings(probe);
    if control.phase() == Phase::Running && settings & crate::control::setting::STOP_TRIGGER == 0 {
        return control.hit(probe, 0);
    }
    switch(|control| control.hit(probe, CONFIG.stop_after))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        // Defined nowhere: a runtime that can panic does not link.
        safe fn __tld_runtime_must_not_panic() -> !;
    }
    __tld_runtime_must_not_panic()
}
