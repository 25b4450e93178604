//! The tracks that show what ran on each CPU, the state of each task, and the heap in use.

use super::packets::{Packets, Track};
use super::proto::{self, TrackEvent};
use crate::analysis::heap::{Effect, Heap};
use crate::analysis::roles::{Change, Role, Roles};
use crate::analysis::schedule::{Schedule, Span, State};
use crate::decode::{Context, Coverage, Event, Lane, Pairing, Trace};
use crate::export::filter::Filter;

pub struct KernelTracks<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    roles: Roles,
    schedule: Option<Schedule<'a>>,
    /// Only if its frees are recorded too.
    heap: Option<Heap>,
    coverage: Coverage,
    follows_gap: bool,
}

impl<'a> KernelTracks<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter) -> Self {
        let roles = Roles::new(trace);
        let is_switch = |index| matches!(roles.of(index), Role::Switch { .. } | Role::Poll);
        let mut probes = 0..trace.schema.probes.len();
        let takes_switches = probes.any(|index| is_switch(index) && filter.takes_probe(index));
        Self {
            trace,
            filter,
            schedule: Schedule::new(trace).filter(|_| takes_switches),
            heap: roles.has_heap().then(Heap::default),
            roles,
            coverage: Coverage::new(trace),
            follows_gap: false,
        }
    }

    /// The arrow that starts at this event, if it wakes a task.
    pub fn arrow_from(&self, event: &Event<'_>) -> Option<u64> {
        let role = self.roles.of(event.record()?.probe_index);
        let wakes = matches!(
            role,
            Role::Task {
                change: Change::Wake,
                ..
            }
        );
        (wakes && self.schedule.is_some()).then(|| arrow(event.number))
    }

    pub fn event<M>(
        &mut self,
        event: &Event<'_>,
        pairing: &Pairing<'_, '_, M>,
        packets: &mut Packets<'_>,
    ) {
        for span in self.schedule.iter_mut().flat_map(|it| it.event(event)) {
            draw(span, self.trace, self.filter, packets);
        }
        let Some(heap) = &mut self.heap else {
            return;
        };
        if !self.coverage.is_whole_at(event) {
            (*heap, self.follows_gap) = (Heap::default(), true);
            return;
        }
        let before = heap.bytes();
        let has_changed =
            heap.record(&self.roles, event, pairing) != Effect::default() || heap.bytes() != before;
        if has_changed && self.filter.takes_call(event) {
            let sample = TrackEvent {
                kind: proto::COUNTER.into(),
                counter_value: Some(heap.bytes().try_into().unwrap_or(i64::MAX)),
                track_uuid: packets.track(match self.follows_gap {
                    true => Track::HeapSinceGap,
                    false => Track::Heap,
                }),
                ..TrackEvent::default()
            };
            packets.event(event.time_ns, sample);
        }
    }

    pub fn finish(&mut self, packets: &mut Packets<'_>) {
        for span in self.schedule.iter_mut().flat_map(Schedule::finish) {
            draw(span, self.trace, self.filter, packets);
        }
    }
}

/// Perfetto sorts events by time, so a slice can be written once its end is known.
fn draw(span: &Span, trace: &Trace, filter: &Filter, packets: &mut Packets<'_>) {
    let (state, cpu) = match span.state {
        State::Running { cpu } => ("running", Some(cpu)),
        State::Ready => ("ready", None),
        State::Blocked => ("blocked", None),
        State::NotRunning => ("not running", None),
    };
    let context = Context {
        task: span.task.id,
        life: span.task.life,
        cpu: cpu.unwrap_or_default(),
        ..Context::default()
    };
    let Some((from_ns, to_ns)) = filter.clip(&context, span.from_ns, span.to_ns) else {
        return;
    };
    let mut slice = |track, name: String, arrow: Option<u64>| {
        let track_uuid = packets.track(track);
        let of_kind = |kind: u8| TrackEvent {
            kind: kind.into(),
            track_uuid,
            ..TrackEvent::default()
        };
        let begin = TrackEvent {
            name: Some(name),
            category: Some("sched".into()),
            terminating_flow_ids: arrow.into_iter().collect(),
            ..of_kind(proto::SLICE_BEGIN)
        };
        packets.event(from_ns, begin);
        packets.event(to_ns, of_kind(proto::SLICE_END));
    };
    let wake = span.wake.filter(|_| cpu.is_some());
    slice(
        Track::State(span.task),
        state.into(),
        wake.map(|wake| arrow(wake.record)),
    );
    if let Some(cpu) = cpu {
        slice(
            Track::Cpu(cpu),
            trace.lane_name(Lane::Task(span.task)),
            None,
        );
    }
}

/// Perfetto takes no arrow with the number 0.
fn arrow(wake_record: u64) -> u64 {
    wake_record + 1
}
