//! Telling from the frame tags that a `longjmp` or an exception has left a call.
//!
//! A new call whose frame lies above an open one's shows that the open one is over, if they share
//! a stack. Tags are too short to prove that, so the whole trace is asked whether such calls return.

use super::{Call, Calls, Ending, Events, Trace};

/// How many of the innermost open calls a new one is compared with.
const MAX_COMPARED: usize = 16;

/// How far above counts, in tags: 4 KiB, which has room for the largest thunk's frame.
const MAX_RISE: u16 = 1024;

/// By probe, whether its calls were really over whenever a new call lay above them.
pub(super) struct Hindsight(Vec<bool>);

/// The innermost of `open` that lie at or below the frame `tag`, and those inside them.
#[inline]
pub(super) fn passed<'a, 't, M>(open: &'a [Call<'t, M>], tag: u16) -> &'a [Call<'t, M>] {
    let near = &open[open.len().saturating_sub(MAX_COMPARED)..];
    let is_passed = |call: &Call<'_, M>| tag != 0 && tag.wrapping_sub(call.tag) <= MAX_RISE;
    &near[near.iter().position(is_passed).unwrap_or(near.len())..]
}

impl Trace {
    /// Whether a call of `probe_index` is over once it is [`passed`]. The first time, this reads
    /// the whole trace.
    pub(super) fn ends_when_passed(&self, probe_index: usize) -> bool {
        let hindsight = || self.read_aside(|events| Hindsight::of(self, events));
        self.hindsight.get_or_init(hindsight).0[probe_index]
    }
}

impl Hindsight {
    fn of(trace: &Trace, events: &mut Events<'_>) -> Self {
        // A call's mark is whether it has been passed.
        let mut calls: Calls<'_, bool> = Calls::without_hindsight(trace);
        let mut ends = vec![true; trace.schema.probes.len()];
        let mut has_jumps = false;
        while let Ok(Some(event)) = events.next_event() {
            let pairing = calls.pair(&event);
            has_jumps |= event.record().is_some() && !pairing.abandoned.is_empty();
            if let Some(call) = pairing.entered {
                let passed = passed(pairing.around, call.tag);
                passed.iter().for_each(|call| call.mark.set(true));
            }
            if let Some(call) = pairing.returned.filter(|call| call.mark.get()) {
                ends[call.probe_index] = false;
            }
        }
        // A crash handler may have a stack of its own, and the calls that it passes never return.
        if !has_jumps && trace.ending != Ending::Normal {
            ends.fill(false);
        }
        Self(ends)
    }
}
