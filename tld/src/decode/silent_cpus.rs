//! The CPUs whose records are missing for the moment.
//!
//! A task may move to one of them, return, make the same call again and come back. Its next exit
//! then looks like that of the first call.

use std::collections::{BTreeMap, BTreeSet};

use super::{Body, Context, Event, Trace};

pub(super) struct SilentCpus<'t> {
    trace: &'t Trace,
    /// The streams that are in a lost stretch.
    streams: BTreeSet<u32>,
    /// The task of each CPU's latest record.
    running: BTreeMap<u16, u32>,
}

impl<'t> SilentCpus<'t> {
    /// `None` unless the trace is of a board with several CPUs.
    pub fn new(trace: &'t Trace) -> Option<Self> {
        let Body::Streams(streams) = &trace.body else {
            return None;
        };
        let late = streams.iter().filter(|stream| stream.starts_late());
        (trace.schema.rings.cpus > 1).then(|| Self {
            trace,
            streams: late.map(|stream| stream.id).collect(),
            running: BTreeMap::new(),
        })
    }

    pub fn lose(&mut self, stream: u32) {
        self.streams.insert(stream);
    }

    /// Takes a record. True if it is the first of its stream after a lost stretch.
    pub fn resumes(&mut self, event: &Event<'_>) -> bool {
        self.streams.remove(&event.stream)
    }

    /// Takes a record. True if its task may have run unseen since its last one.
    pub fn was_away(&mut self, event: &Event<'_>) -> bool {
        let Context { cpu, task, irq, .. } = event.context;
        if irq {
            return false;
        }
        let kept_its_cpu = self.running.insert(cpu, task) == Some(task);
        task != 0 && !self.streams.is_empty() && (!kept_its_cpu || self.trace.task_moves(task))
    }
}
