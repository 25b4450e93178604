//! Extends a narrow counter to 64 bits, and knows when a reader could not do the same.

use core::cell::Cell;

use super::{Buffer, Layout, Sample};
use crate::format::record;
use crate::sync::{join, split};

#[derive(Default)]
#[repr(C)]
pub(crate) struct Clock {
    pub ticks: Cell<u64>,
    /// Added to a port's own ticks, so that time goes on rising over a reset.
    pub origin: Cell<u64>,
    /// The time and rate at the last record that came through the runtime.
    pub told_ticks: Cell<u64>,
    pub told_rate: Cell<u64>,
    /// The counter, turned to count up, at `ticks` and at `told_ticks`.
    pub counter: Cell<u32>,
    pub told_counter: Cell<u32>,
}

impl Clock {
    pub fn start_at(&self, ticks: u64) {
        self.ticks.set(ticks);
        self.origin.set(ticks);
        self.counter.set(0);
    }

    /// Starts again after a reset, later than any record that the fast path can have written.
    pub fn restart(&self, layout: &Layout) {
        self.start_at(self.ticks.get().wrapping_add(layout.unkeyed_mask.into()));
    }

    #[inline(always)]
    pub fn advance(&self, layout: &Layout, sample: &Sample) {
        let counter = sample.counter ^ layout.counter_flip;
        let elapsed = counter.wrapping_sub(self.counter.replace(counter)) & layout.counter_mask;
        self.ticks.set(match sample.flags & Sample::HAS_TICKS {
            0 => self.ticks.get().wrapping_add(elapsed.into()),
            _ => (self.origin.get()).wrapping_add(join(sample.ticks[0], sample.ticks[1])),
        });
    }

    /// Notes that a record is made now. Returns whether a reader needs a marker to get its time right.
    #[inline(always)]
    pub fn tell(&self, layout: &Layout, [low, high]: [u32; 2]) -> bool {
        let rate = join(low, high);
        let inferred = self.counter.get().wrapping_sub(self.told_counter.get());
        let untold = self.ticks.get().wrapping_sub(self.told_ticks.get());
        let wrong = untold != u64::from(inferred & layout.counter_mask);
        self.told_counter.set(self.counter.get());
        self.told_ticks.set(self.ticks.get());
        (self.told_rate.replace(rate) != rate) | wrong
    }

    /// The words of a time marker for the record that was told last.
    #[inline(always)]
    pub fn told(&self, layout: &Layout) -> [u32; record::TIME_WORDS - 1] {
        let [ticks_low, ticks_high] = split(self.told_ticks.get());
        let [rate_low, rate_high] = split(self.told_rate.get());
        let counter = self.told_counter.get() ^ layout.counter_flip;
        [counter, ticks_low, ticks_high, rate_low, rate_high]
    }
}

impl Buffer<'_> {
    /// Counts the time so far in ticks of a new rate, so that every block can still be read alone.
    /// The caller must be the writer, and have brought the time up to date.
    pub fn change_rate(&self, rate: u64) {
        let clock = &self.ring.own.clock;
        let (before, old_rate) = (clock.ticks.get(), clock.told_rate.replace(rate));
        if before != 0 && old_rate != rate && old_rate != 0 {
            clock.ticks.set(scale(before, rate, old_rate));
            let gained = clock.ticks.get().wrapping_sub(before);
            clock.origin.set(clock.origin.get().wrapping_add(gained));
        }
        // No reader could infer the next time from this, so it gets a marker.
        clock
            .told_ticks
            .set(clock.ticks.get().wrapping_add(1 << 63));
        self.ring.interrupt_fast_path();
    }
}

/// `value * by / over`, rounded up. The runtime has no routine that multiplies or divides.
fn scale(value: u64, by: u64, over: u64) -> u64 {
    // Numbers as wholes and a remainder of `over`.
    let add = |(whole, rest): (u64, u64), (more, more_rest): (u64, u64)| {
        let (whole, rest) = (whole.wrapping_add(more), rest.wrapping_add(more_rest));
        match rest.checked_sub(over) {
            Some(rest) => (whole.wrapping_add(1), rest),
            None => (whole, rest),
        }
    };
    let times = |mut term: (u64, u64), mut factor: u64| {
        let mut sum = (0, 0);
        while factor != 0 {
            if factor & 1 != 0 {
                sum = add(sum, term);
            }
            (term, factor) = (add(term, term), factor >> 1);
        }
        sum
    };
    let (whole, rest) = times(times(add((0, 0), (0, 1)), value), by);
    whole.wrapping_add((rest != 0).into())
}

#[cfg(test)]
#[test]
fn scaling_is_exact() {
    for (value, by, over) in [
        (0, 5, 3),
        (7, 1, 1),
        (u64::MAX >> 16, 32_768, 400_000_000),
        (987_654_321_987, 168_000_000, 32_768),
    ] {
        let exact = (u128::from(value) * u128::from(by)).div_ceil(over.into());
        assert_eq!(u128::from(scale(value, by, over)), exact);
    }
}
