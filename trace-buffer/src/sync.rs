//! Shared words. Only loads and stores are used, since some CPUs have nothing more.

pub use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
#[cfg(not(loom))]
pub use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, fence};

#[cfg(loom)]
pub use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, fence};

/// A word with one writer at a time. Fences beside its uses give the order.
#[derive(Default)]
#[repr(transparent)]
pub struct Word(pub AtomicU32);

impl Word {
    /// Loads it.
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Stores it.
    #[inline(always)]
    pub fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }

    /// Adds one. This is a load and a store, so only its writer may call it.
    #[inline(always)]
    pub fn increment(&self) {
        self.set(self.get().wrapping_add(1));
    }
}

/// A 64-bit number as the wire format has it: two words, the low one first.
#[derive(Default)]
#[repr(transparent)]
pub struct DoubleWord([Word; 2]);

impl DoubleWord {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        join(self.0[0].get(), self.0[1].get())
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        let [low, high] = split(value);
        self.0[0].set(low);
        self.0[1].set(high);
    }
}

#[inline(always)]
pub fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
