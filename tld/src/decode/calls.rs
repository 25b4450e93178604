//! Pairs entries with exits, for every view and for queries.
//!
//! A call gets a duration only if its own exit was seen. Wherever the exit could belong to another
//! call, as after a loss, the call is abandoned instead.

mod billing;

use std::cell::Cell;
use std::mem;

use trace_buffer::format::record;

use self::billing::Cpus;
use super::jumps::Hindsight;
use super::other_lanes::{Exposure, OtherLanes};
use super::silent_cpus::SilentCpus;
use super::{Context, Event, EventKind, Jump, Lane, Record, Trace, jumps};
use crate::schema::{Probe, ProbeKind};
use crate::select::Point;

/// The most open calls in one lane. Beyond it they are all abandoned.
const MAX_DEPTH: usize = 1 << 16;

/// The most calls that one `longjmp` or exception is taken to unwind.
const MAX_UNWOUND: usize = 4096;

/// A call whose entry was seen.
pub struct Call<'t, M = ()> {
    trace: &'t Trace,
    pub probe_index: usize,
    /// The number, time and context of its entry.
    pub number: u64,
    pub time_ns: u64,
    pub context: Context,
    /// How many open calls of its lane are around it.
    pub depth: usize,
    /// Its time outside traced calls and traced interrupts, while no other task is known to have run.
    pub self_ns: u64,
    /// Whatever a view wants to find again when the call ends.
    pub mark: Cell<M>,
    pub(super) tag: u16,
    jump: Jump,
    values: Vec<u8>,
}

impl<M> Call<'_, M> {
    /// Its entry, with the arguments.
    pub fn entry(&self) -> Record<'_> {
        Record::new(
            self.trace,
            record::entry(self.probe_index),
            self.tag,
            self.jump,
            &self.values,
        )
    }

    pub fn lane(&self) -> Lane {
        Lane::of(&self.context)
    }

    /// Whether its tag and that of `entry` say which of their frames is the higher.
    #[inline]
    pub(super) fn compares(&self, entry: &Record<'_>) -> bool {
        let is_patched = |probe: &Probe| probe.definition.patched;
        entry.tag != 0
            && entry.jump != Jump::Entered
            && is_patched(&self.trace.schema.probes[self.probe_index]) == is_patched(entry.probe)
    }
}

/// What an event did to the open calls.
pub struct Pairing<'a, 't, M = ()> {
    /// Calls that are now known to have no exit in the trace, the innermost first in each lane.
    pub abandoned: &'a [Call<'t, M>],
    /// The call that this exit ends. There is none if its entry was not seen.
    pub returned: Option<&'a Call<'t, M>>,
    /// The call that this entry begins.
    pub entered: Option<&'a Call<'t, M>>,
    /// The open calls of its lane that are around this record, the outermost first.
    pub around: &'a [Call<'t, M>],
}

#[derive(Default)]
struct Stack<'t, M> {
    calls: Vec<Call<'t, M>>,
    stream: u32,
    /// Where it ran last.
    cpu: u16,
    billed_to_ns: u64,
    is_interrupted: bool,
    is_switched_out: bool,
}

/// The open calls of a trace. Give it every event, whatever is filtered afterwards.
pub struct Calls<'t, M = ()> {
    trace: &'t Trace,
    /// The lane of the latest record, kept out of the map because the next is likely to share it.
    lane: Lane,
    stack: Stack<'t, M>,
    /// Only lanes with open calls, so that tasks which have ended cost nothing.
    others: OtherLanes<Stack<'t, M>>,
    cpus: Cpus,
    silent_cpus: Option<SilentCpus<'t>>,
    may_look_ahead: bool,
    /// There from the first jump on, since it takes a reading of the whole trace.
    hindsight: Option<&'t Hindsight>,
    abandoned: Vec<Call<'t, M>>,
    returned: Option<Call<'t, M>>,
    spare_values: Vec<Vec<u8>>,
}

impl<'t> Calls<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self::with_marks(trace)
    }
}

impl<'t, M: Default> Calls<'t, M> {
    pub fn with_marks(trace: &'t Trace) -> Self {
        Self {
            may_look_ahead: true,
            ..Self::without_hindsight(trace)
        }
    }

    pub(super) fn without_hindsight(trace: &'t Trace) -> Self {
        Self {
            trace,
            may_look_ahead: false,
            hindsight: None,
            lane: Lane::Cpu(0),
            stack: Stack::default(),
            others: OtherLanes::default(),
            cpus: Cpus::default(),
            silent_cpus: SilentCpus::new(trace),
            abandoned: Vec::new(),
            returned: None,
            spare_values: Vec::new(),
        }
    }

    pub fn pair(&mut self, event: &Event<'_>) -> Pairing<'_, 't, M> {
        self.abandoned.clear();
        self.spare_values
            .extend(self.returned.take().map(|call| call.values));
        let (around, entered) = match event.kind {
            EventKind::Record(record) => {
                let depth = self.record(event, &record);
                self.stack.calls.split_at(depth)
            }
            EventKind::Lost(_) | EventKind::Pause | EventKind::Reset => {
                if let (Some(silent_cpus), EventKind::Lost(_)) = (&mut self.silent_cpus, event.kind)
                {
                    silent_cpus.lose(event.stream);
                }
                self.break_off(event);
                Default::default()
            }
        };
        Pairing {
            abandoned: &self.abandoned,
            returned: self.returned.as_ref(),
            entered: entered.first(),
            around,
        }
    }

    /// The calls that are open now, by lane and the outermost first.
    pub fn open(&self) -> impl Iterator<Item = (Lane, &[Call<'t, M>])> {
        let before = self.others.iter().take_while(|(lane, _)| *lane < self.lane);
        let after = self.others.iter().skip_while(|(lane, _)| *lane < self.lane);
        before
            .chain([(self.lane, &self.stack)])
            .chain(after)
            .map(|(lane, stack)| (lane, &stack.calls[..]))
            .filter(|(_, calls)| !calls.is_empty())
    }

    /// The lane of the latest record.
    pub fn latest_lane(&self) -> Lane {
        self.lane
    }

    /// Returns how many open calls are around the record.
    fn record(&mut self, event: &Event<'_>, record: &Record<'_>) -> usize {
        self.move_to(Lane::of(&event.context));
        if let Some(silent_cpus) = &mut self.silent_cpus {
            match (silent_cpus.resumes(event), silent_cpus.was_away(event)) {
                (true, _) => self.break_off(event),
                (_, true) => self.unwind_to(0),
                _ => {}
            }
        }
        self.bill_before(event, record);
        self.stack.stream = event.stream;
        let depth = match (record.probe.kind, record.point) {
            (ProbeKind::Function, Point::Entry) => self.enter(event, record),
            (ProbeKind::Function, _) => self.leave(record),
            _ => self.stack.calls.len(),
        };
        self.bill_after(event, record);
        depth
    }

    #[inline]
    fn move_to(&mut self, lane: Lane) {
        if lane != self.lane {
            let next = self.others.remove(lane);
            if self.stack.calls.is_empty() {
                self.stack = next.unwrap_or_else(|| mem::take(&mut self.stack));
            } else {
                let exposure = self.exposure();
                let left = mem::replace(&mut self.stack, next.unwrap_or_default());
                self.others.insert(self.lane, exposure, left);
            }
            self.lane = lane;
        }
    }

    fn enter(&mut self, event: &Event<'_>, record: &Record<'_>) -> usize {
        if self.stack.calls.len() == MAX_DEPTH {
            self.unwind_to(0);
        }
        if !jumps::passed(&self.stack.calls, record).is_empty() {
            self.follow_jump(record);
        }
        let mut values = self.spare_values.pop().unwrap_or_default();
        values.clear();
        values.extend_from_slice(record.bytes);
        let depth = self.stack.calls.len();
        self.stack.calls.push(Call {
            trace: self.trace,
            probe_index: record.probe_index,
            number: event.number,
            time_ns: event.time_ns,
            context: event.context,
            depth,
            self_ns: 0,
            mark: Cell::default(),
            tag: record.tag,
            jump: record.jump,
            values,
        });
        depth
    }

    /// Abandons the calls that a new one shows to be over, or to be on another stack.
    #[cold]
    fn follow_jump(&mut self, entry: &Record<'_>) {
        self.look_ahead();
        // Two live calls on one stack cannot have one frame.
        let passed = jumps::passed(&self.stack.calls, entry);
        let has_the_frame = |call: &&Call<'_, M>| call.tag == entry.tag && call.compares(entry);
        let further_out = self.stack.calls.iter().rev().take(MAX_UNWOUND);
        let mut same_function = further_out.filter(|call| call.probe_index == entry.probe_index);
        let displaced = passed.iter().find(has_the_frame);
        if let Some(call) = displaced.or_else(|| same_function.find(has_the_frame)) {
            self.unwind_to(call.depth);
        }
        let is_over = |call: &&Call<'_, M>| {
            (self.hindsight).is_some_and(|known| known.ends_when_passed[call.probe_index])
        };
        let passed = jumps::passed(&self.stack.calls, entry);
        if let Some(call) = passed.iter().rev().take_while(is_over).last() {
            self.unwind_to(call.depth);
        }
    }

    fn look_ahead(&mut self) {
        self.hindsight = self.may_look_ahead.then(|| self.trace.hindsight());
    }

    fn leave(&mut self, record: &Record<'_>) -> usize {
        let is_its_entry =
            |call: &Call<'_, M>| call.probe_index == record.probe_index && call.tag == record.tag;
        let mut innermost = self.stack.calls.iter().rev().take(MAX_UNWOUND);
        if let Some(&Call { depth, .. }) = innermost.find(|call| is_its_entry(call)) {
            if depth + 1 < self.stack.calls.len() {
                self.look_ahead();
            }
            let frame = (self.lane, record.probe_index, record.tag);
            if (self.hindsight).is_some_and(|known| known.shared.contains(&frame)) {
                self.unwind_to(depth);
            } else {
                self.unwind_to(depth + 1);
                self.returned = self.stack.calls.pop();
            }
        }
        self.stack.calls.len()
    }

    #[inline]
    fn unwind_to(&mut self, depth: usize) {
        if depth < self.stack.calls.len() {
            self.abandoned.extend(self.stack.calls.drain(depth..).rev());
        }
    }

    /// Abandons every call whose exit could be among records that are missing here.
    fn break_off(&mut self, event: &Event<'_>) {
        let is_reset = matches!(event.kind, EventKind::Reset);
        if is_reset || self.exposure().is_none_or(|stream| stream == event.stream) {
            self.unwind_to(0);
        }
        let lanes = match is_reset {
            true => self.others.iter().map(|(lane, _)| lane).collect(),
            false => self.others.exposed_to(event.stream),
        };
        for stack in lanes
            .into_iter()
            .filter_map(|lane| self.others.remove(lane))
        {
            self.abandoned.extend(stack.calls.into_iter().rev());
        }
    }

    /// The streams whose gaps affect the current lane. On a board a task may move to any CPU.
    fn exposure(&self) -> Exposure {
        let may_move = self.trace.schema.rings.cpus > 0 && matches!(self.lane, Lane::Task(_));
        (!may_move).then_some(self.stack.stream)
    }
}
