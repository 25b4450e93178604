//! Where a trace has every record of every stream.

use std::collections::BTreeSet;

use super::{Body, Ending, Event, Trace};

/// Follows the gaps. What one task does can undo what is known of another, so whoever keeps state
/// across tasks must forget it wherever any stream is missing.
pub struct Coverage {
    /// The streams that are in a gap.
    silent: BTreeSet<u32>,
}

impl Coverage {
    pub fn new(trace: &Trace) -> Self {
        let late = trace.streams().iter().filter(|stream| stream.starts_late());
        Self {
            silent: late.map(|stream| stream.id).collect(),
        }
    }

    /// Takes every event. True if it is a record, and no stream is in a gap.
    #[inline]
    pub fn is_whole_at(&mut self, event: &Event<'_>) -> bool {
        match event.record() {
            Some(_) => self.silent.remove(&event.stream),
            None => self.silent.insert(event.stream),
        };
        self.silent.is_empty()
    }
}

impl Trace {
    /// Whether records may be missing at the end of a stream, with no loss to say so.
    pub fn is_cut(&self) -> bool {
        let lacks_tail = self.streams().iter().any(|stream| stream.tail.is_none());
        self.ending == Ending::Unknown && lacks_tail
    }

    /// Whether one task's records may end while another's go on, with no loss to say so.
    pub fn is_cut_unevenly(&self) -> bool {
        self.is_cut() && self.schema.rings.cpus != 1
    }

    /// Whether it is of a Linux program, and not of a board.
    pub fn is_of_process(&self) -> bool {
        self.schema.rings.cpus == 0 && !self.is_rtems_format()
    }

    fn streams(&self) -> &[super::Stream] {
        match &self.body {
            Body::Streams(streams) => streams,
            Body::Rtems(_) => &[],
        }
    }
}
