//! Telling from the frame tags that a `longjmp`, an exception or a coroutine has left a call.
//!
//! A new call whose frame lies above an open one's shows that the open one is over, if they share
//! a stack. Tags are too short to prove that, so the whole trace is asked whether such calls return.

use std::collections::{HashMap, HashSet};

use super::{Call, Calls, Ending, Events, Lane, Record, Trace};
use crate::select::Point;

/// How many of the innermost open calls a new one is compared with.
const MAX_COMPARED: usize = 16;

/// How far above counts, in tags: 4 KiB, which has room for the largest thunk's frame.
const MAX_RISE: u16 = 1024;

/// The most frames of abandoned calls that are remembered.
const MAX_REMEMBERED: usize = 1 << 16;

/// All that an exit says of its call: the lane, the probe and the tag.
pub(super) type Frame = (Lane, usize, u16);

/// What only the whole trace can tell.
pub(super) struct Hindsight {
    /// By probe, whether its calls were really over whenever a new call lay above them.
    pub ends_when_passed: Vec<bool>,
    /// Frames that two calls had at once, on different stacks. An exit could be that of either.
    pub shared: HashSet<Frame>,
}

/// The innermost of `open` that lie at or below the frame of `entry`, and those inside them.
#[inline]
pub(super) fn passed<'a, 't, M>(open: &'a [Call<'t, M>], entry: &Record<'_>) -> &'a [Call<'t, M>] {
    let near = &open[open.len().saturating_sub(MAX_COMPARED)..];
    let is_passed =
        |call: &Call<'_, M>| entry.tag.wrapping_sub(call.tag) <= MAX_RISE && call.compares(entry);
    &near[near.iter().position(is_passed).unwrap_or(near.len())..]
}

impl Trace {
    /// The first time, this reads the whole trace.
    pub(super) fn hindsight(&self) -> &Hindsight {
        let hindsight = || self.read_aside(|events| Hindsight::of(self, events));
        self.hindsight.get_or_init(hindsight)
    }
}

impl Hindsight {
    fn of(trace: &Trace, events: &mut Events<'_>) -> Self {
        // A call's mark is whether it has been passed.
        let mut calls: Calls<'_, bool> = Calls::without_hindsight(trace);
        let mut ends = vec![true; trace.schema.probes.len()];
        // For the frame of each abandoned call, whether a later call has had it.
        let mut abandoned: HashMap<Frame, bool> = HashMap::new();
        let mut shared = HashSet::new();
        let mut has_jumps = false;
        while let Ok(Some(event)) = events.next_event() {
            let pairing = calls.pair(&event);
            let Some(record) = event.record() else {
                // After a gap, an exit with no entry proves nothing.
                abandoned = HashMap::new();
                continue;
            };
            for call in pairing.abandoned {
                has_jumps = true;
                if call.tag != 0 && abandoned.len() < MAX_REMEMBERED {
                    let frame = (call.lane(), call.probe_index, call.tag);
                    abandoned.entry(frame).or_default();
                }
            }
            if pairing.entered.is_some() {
                let passed = passed(pairing.around, &record);
                passed.iter().for_each(|call| call.mark.set(true));
            }
            if let Some(call) = pairing.returned.filter(|call| call.mark.get()) {
                ends[call.probe_index] = false;
            }
            let frame = (Lane::of(&event.context), record.probe_index, record.tag);
            match (abandoned.get_mut(&frame), record.point, pairing.returned) {
                (Some(is_reused), Point::Entry, _) => *is_reused = true,
                (Some(true), Point::Return, None) => _ = shared.insert(frame),
                (Some(false), Point::Return, None) => _ = abandoned.remove(&frame),
                _ => {}
            }
        }
        // A crash handler may have a stack of its own, and the calls that it passes never return.
        if !has_jumps && trace.ending != Ending::Normal {
            ends.fill(false);
        }
        Self {
            ends_when_passed: ends,
            shared,
        }
    }
}
