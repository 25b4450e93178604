//! An async executor knows no running task. A task is what runs inside a `sched:poll`.

use std::collections::BTreeMap;

use super::{Event, EventKind, Trace};
use crate::schema::{POLL_SUFFIX, Probe};
use crate::select::Point;

pub(super) struct Polls {
    /// By CPU, the task that is being polled.
    running: BTreeMap<u16, u32>,
}

/// The task that a probe polls, as a path within its crate. That is empty if the link could not tell.
fn polled_task(probe: &Probe) -> Option<&str> {
    let path = probe.name.strip_suffix(POLL_SUFFIX)?;
    Some(path.split_once("::").map_or("", |(_, rest)| rest))
}

impl Polls {
    pub fn new(trace: &Trace) -> Option<Self> {
        let has_any = trace
            .schema
            .probes
            .iter()
            .any(|it| polled_task(it).is_some());
        has_any.then(|| Self {
            running: BTreeMap::new(),
        })
    }

    /// Gives a record with no task that of its poll. A poll in an interrupt stays an interrupt.
    #[inline(never)]
    pub fn attribute(&mut self, trace: &Trace, event: &mut Event<'_>) {
        let context = &mut event.context;
        let EventKind::Record(record) = event.kind else {
            self.running.remove(&context.cpu);
            return;
        };
        if context.task != 0 {
            return;
        }
        let Some(name) = polled_task(record.probe).filter(|_| !context.irq) else {
            context.task = self.running.get(&context.cpu).copied().unwrap_or(0);
            return;
        };
        if record.point == Point::Return {
            context.task = self.running.remove(&context.cpu).unwrap_or(0);
            return;
        }
        // The argument is the task's address, which tells apart those of one pool.
        let has_address = record.probe.args.first().is_some_and(|it| it.words() > 0);
        context.task = match has_address {
            true => record.word(0),
            false => record.probe_index as u32 + 1,
        };
        self.running.insert(context.cpu, context.task);
        trace.roster.name_task(context.task, name, event.time_ns);
    }
}
