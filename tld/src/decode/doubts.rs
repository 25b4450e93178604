//! What a board's stream says or shows of its own reliability.

use trace_buffer::format::{doubt, record};

/// The bits of [`Doubts`] that a reader finds for itself. The rest are a context marker's.
const STOOD_STILL: u16 = 1;
const NEVER_MOVED: u16 = 1 << 1;
const JUMPED: u16 = 1 << 2;
const TOO_COARSE: u16 = 1 << 3;

/// No board makes records faster than this.
const MOST_RECORDS_A_SECOND: u64 = 250_000_000;
/// A clock may count in larger steps than its rate says, so fewer records at one time prove nothing.
const FEWEST_STILL_RECORDS: u64 = 16;

/// Why a trace may mislead.
#[derive(Clone, Copy, Default)]
pub struct Doubts {
    bits: u16,
    /// The clock's tick, if a call was shorter than that.
    pub tick_ns: u64,
}

impl Doubts {
    pub(super) fn union(self, other: Self) -> Self {
        Self {
            bits: self.bits | other.bits,
            tick_ns: self.tick_ns.max(other.tick_ns),
        }
    }

    /// Those that bear on a result with no times in it.
    pub fn without_clock(mut self) -> Self {
        self.bits &= !(STOOD_STILL | NEVER_MOVED | JUMPED | TOO_COARSE);
        self.bits &= !(doubt::CLOCK_RESTARTED | doubt::CLOCK_LACKS_TICKS);
        self
    }

    /// A sentence for each. `tick` is [`Self::tick_ns`] in words.
    pub fn notes(self, has_lost_records: bool, tick: &str) -> Vec<String> {
        let mut bits = self.bits;
        if bits & (STOOD_STILL | NEVER_MOVED | doubt::CLOCK_RESTARTED) != 0 {
            bits &= !TOO_COARSE;
        }
        if !has_lost_records {
            bits &= !doubt::UNPRIVILEGED_LOSS;
        }
        let notes = [
            (
                NEVER_MOVED,
                &*format!(
                    "the clock never moved: it is stopped, or all this took less than its tick of {tick}"
                ),
            ),
            (
                STOOD_STILL,
                "the clock stood still over many records, so durations there are too short",
            ),
            (
                doubt::CLOCK_RESTARTED,
                "the clock was found stopped and was started again, so a duration across that is too short",
            ),
            (
                JUMPED,
                "the clock seems to have been reloaded or set back, so times cannot be trusted; give tld a counter that the firmware leaves alone",
            ),
            (
                doubt::CLOCK_LACKS_TICKS,
                "the clock is the timer of the system tick, such as SysTick, so gaps longer than its period are too short; start it, and call tld_tick() first in its handler",
            ),
            (
                TOO_COARSE,
                &format!(
                    "some calls were shorter than the clock's resolution of {tick}, and show as 0"
                ),
            ),
            (
                doubt::INTERRUPT_UNKNOWN,
                "the CPU cannot always tell whether it is in an interrupt here; give the board `context.interrupt`",
            ),
            (
                doubt::UNPRIVILEGED_LOSS,
                "the program runs unprivileged code, which cannot mask interrupts: records that interrupt its own are lost, as are all its own if it cannot read the clock",
            ),
            (
                doubt::UNPRIVILEGED_UNSEEN,
                "any calls in unprivileged code were neither recorded nor counted, as the MPU may forbid it the ring",
            ),
            (
                doubt::UNMASKED,
                "unprivileged code made records without masking interrupts, so they may be wrong; give the board `context.unprivileged`",
            ),
        ];
        let found = notes.iter().filter(|(bit, _)| bits & bit != 0);
        found.map(|&(_, note)| note.to_owned()).collect()
    }
}

/// Follows the times of one stream's records.
#[derive(Default)]
pub(super) struct Watch {
    found: Doubts,
    /// The ticks, rate and code of the record before, unless something is missing in between.
    last: Option<(u64, u64, u16)>,
    /// How many gaps there have been between records, and how many of the latest took no time.
    gaps: u64,
    still_gaps: u64,
    /// The gaps of more than half a wrap, and the most by which one missed a whole wrap.
    long_gaps: u32,
    furthest_from_wrap: u64,
    /// Which sixteenths of its range the counter was seen in.
    visited: u16,
}

impl Watch {
    pub fn context(&mut self, high_half: u16) {
        self.found.bits |= high_half & doubt::ALL;
    }

    /// Records are missing here.
    pub fn skip(&mut self) {
        self.last = None;
    }

    /// `bits` is the counter's width.
    #[inline]
    pub fn record(&mut self, code: u16, ticks: u64, rate: u64, bits: u8) {
        self.visited |= 1 << (ticks >> bits.saturating_sub(4) & 15);
        let last = self.last.replace((ticks, rate, code));
        let Some((before, _, last_code)) = last.filter(|last| last.1 == rate) else {
            return;
        };
        self.gaps += 1;
        self.still_gaps = if ticks == before {
            self.still_gaps + 1
        } else {
            0
        };
        let wrap = 1u64 << bits;
        match ticks.checked_sub(before) {
            None => self.found.bits |= JUMPED,
            Some(0) => {
                self.found.tick_ns = 1_000_000_000u64.div_ceil(rate);
                if record::is_exit(code) && code == last_code.wrapping_add(1) {
                    self.found.bits |= TOO_COARSE;
                }
                if self.still_gaps >= FEWEST_STILL_RECORDS
                    && self.still_gaps.saturating_mul(rate) > MOST_RECORDS_A_SECOND
                {
                    self.found.bits |= STOOD_STILL;
                }
            }
            Some(gap) if gap > wrap / 2 => {
                self.long_gaps = self.long_gaps.saturating_add(1);
                let missed = wrap.checked_sub(gap).unwrap_or(wrap / 2);
                self.furthest_from_wrap = self.furthest_from_wrap.max(missed);
            }
            Some(_) => {}
        }
    }

    /// What has been found so far.
    pub fn found(&self) -> Doubts {
        self.found
    }

    /// All that was found, once the stream has ended.
    pub fn conclude(&self, bits: u8) -> Doubts {
        let mut found = self.found;
        if self.gaps > 0 && self.still_gaps == self.gaps && found.bits & STOOD_STILL == 0 {
            found.bits |= NEVER_MOVED;
        }
        // A step back looks like a gap of nearly a wrap. Real gaps would seldom all come so near to
        // one, and would take the counter through all of its range.
        let nearness = self.furthest_from_wrap as f64 / (1u64 << bits) as f64 * 2.0;
        let is_unlikely = self.long_gaps > 0 && nearness.powf(self.long_gaps.into()) < 0.01;
        let runs_backwards = u64::from(self.long_gaps) > self.gaps / 2 && nearness < 0.125;
        if is_unlikely && (self.visited.count_ones() <= 8 || runs_backwards) {
            found.bits |= JUMPED;
        }
        found
    }
}
