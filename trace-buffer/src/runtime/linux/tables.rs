//! A script's tables. They lie in the arena, and forked children share them.

use core::mem::MaybeUninit;
use core::slice;
use core::sync::atomic::AtomicU32;

use super::sys::{self, BlockedSignals};
use super::thread::Writer;
use super::{CONFIG, arena, clock};
use crate::format::record;
use crate::ring::{Sample, Word};
use crate::sync::{Acquire, Relaxed, Release};
use crate::table::state;

/// How often a thread tries for the lock at once, and then after a nap: a second or two in all.
const SPINS: u32 = 200;
const NAPS: u32 = 20_000;
const NAP_NS: u64 = 50_000;

/// Its holder may be a child that was killed, so nobody waits for it any more.
const STUCK: u32 = u32::MAX;

/// The words follow this.
#[repr(C)]
pub struct Tables {
    /// The thread that holds it.
    lock: AtomicU32,
    /// Changes whenever the words may have.
    pub changes: AtomicU32,
}

impl Tables {
    /// The room that they take. Zero without a script.
    pub fn bytes() -> usize {
        match CONFIG.platform.table_words {
            0 => 0,
            words => size_of::<Self>() + words * 4,
        }
    }

    pub fn words(&'static self) -> &'static [Word] {
        let first = (&raw const *self).wrapping_add(1).cast();
        // SAFETY: the arena has room for them.
        unsafe { slice::from_raw_parts(first, CONFIG.platform.table_words) }
    }

    /// Yielding would not do: the holder may have a lower real-time priority.
    fn lock(&self, thread: u32) -> bool {
        let mut holder = 0;
        for attempt in 0..SPINS + NAPS {
            match self.lock.compare_exchange(0, thread, Acquire, Relaxed) {
                Ok(_) => return true,
                Err(STUCK) => return false,
                Err(own) if own == thread && !blocks_signals() => return false,
                Err(other) => holder = other,
            }
            match attempt {
                ..SPINS => core::hint::spin_loop(),
                _ if blocks_signals() => sys::nap(NAP_NS),
                _ => clock::pause(NAP_NS),
            }
        }
        let _ = self.lock.compare_exchange(holder, STUCK, Relaxed, Relaxed);
        false
    }
}

/// A program that may forbid system calls gets none. There a signal handler that interrupts a clause
/// finds the lock held by its own thread, and its event is counted as missed.
fn blocks_signals() -> bool {
    !CONFIG.platform.may_confine
}

/// Takes the lock. Returns the words, or null if the clause cannot run.
#[unsafe(no_mangle)]
extern "C" fn __tld_lock_tables(held: &mut MaybeUninit<BlockedSignals>) -> *const Word {
    let Some((arena, tables)) = arena().and_then(|arena| Some((arena, arena.tables()?))) else {
        return core::ptr::null();
    };
    let blocked = blocks_signals().then(BlockedSignals::new);
    if clock::is_forgone() || !tables.lock(Writer::current(arena, 0).thread) {
        let missed = tables.words().get(state::MISSED);
        missed.map(|count| count.0.fetch_add(1, Relaxed));
        tables.changes.fetch_add(1, Release);
        return core::ptr::null();
    }
    blocked.map(|blocked| held.write(blocked));
    tables.words().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn __tld_unlock_tables(held: MaybeUninit<BlockedSignals>) {
    if let Some(tables) = arena().and_then(|arena| arena.tables()) {
        tables.changes.fetch_add(1, Release);
        tables.lock.store(0, Release);
    }
    if blocks_signals() {
        // SAFETY: `__tld_lock_tables` has written it.
        drop(unsafe { held.assume_init() });
    }
}

/// Reads the time and the CPU, as for a record.
#[unsafe(no_mangle)]
extern "C" fn __tld_read_clock(sample: &mut Sample) {
    arena();
    if clock::is_forgone() {
        // The event will be missed, so any time will do.
        *sample = Sample {
            rate: [1, 0],
            ..Sample::default()
        };
        return;
    }
    let (cpu, _) = clock::read(sample);
    sample.context = [(cpu % u32::from(record::IN_INTERRUPT)) << 16, 0, 0, 0, 0];
}

/// Adds the thread.
#[unsafe(no_mangle)]
extern "C" fn __tld_read_context(sample: &mut Sample) {
    sample.context[1] = arena().map_or(0, |arena| Writer::current(arena, 0).thread);
}
