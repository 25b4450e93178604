//! Markers, which say what the records after them do not repeat.

use core::cell::Cell;
use core::sync::atomic::compiler_fence;

use super::{Ring, WAS_RESET, Word};
use crate::format::record;
use crate::sync::{Relaxed, Release};

/// Where the next marker goes in an open block, which has room for them all.
pub(super) struct Pen(pub *const Word);

impl Pen {
    #[inline(always)]
    pub fn mark<const N: usize>(&mut self, first: u32, rest: [u32; N]) {
        const { assert!(N < record::TIME_WORDS) };
        // SAFETY: the writer marks only where `MARKER_WORDS` are free, and writes each marker once.
        unsafe {
            // Spelt out, since a loop would be kept as one, with the words on the stack.
            let put = |index: usize| {
                rest.get(index)
                    .map(|&word| (*self.0.add(1 + index)).set(word))
            };
            let _ = (put(0), put(1), put(2), put(3), put(4));
            // A file has no cursor: there, the first word is what commits.
            compiler_fence(Release);
            (*self.0).set(first);
            self.0 = self.0.add(1 + N);
        }
    }
}

/// The context marker of the last record that came through the runtime.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Context([Cell<u32>; record::TASK_CONTEXT_WORDS]);

impl Context {
    /// Notes the context of a record that is made now. Returns whether it has changed.
    #[inline(always)]
    pub fn tell(&self, context: &[u32; record::TASK_CONTEXT_WORDS]) -> bool {
        let differs = |index: usize| self.0[index].replace(context[index]) ^ context[index];
        let mut changed = differs(0) | differs(1);
        if context[0] as u16 == record::TASK_CONTEXT {
            changed |= differs(2) | differs(3) | differs(4);
        }
        changed != 0
    }

    #[inline(always)]
    pub(super) fn mark(&self, pen: &mut Pen) {
        let [first, task, priority, real_priority, state] = &self.0;
        match first.get() as u16 {
            record::TASK_CONTEXT => pen.mark(
                first.get(),
                [task.get(), priority.get(), real_priority.get(), state.get()],
            ),
            _ => pen.mark(first.get(), [task.get()]),
        }
    }
}

impl Ring {
    /// Whether records have interrupted the writer since it last marked that.
    #[inline(always)]
    pub(super) fn has_unmarked_loss(&self) -> bool {
        self.shared.interrupted.get() != self.shared.interrupted_marked.get()
    }

    /// Whether [`Ring::mark_gaps`] has anything to mark.
    #[inline(always)]
    pub(super) fn has_gaps(&self, pauses: u32) -> bool {
        (self.own.pauses.get() != pauses) | self.has_unmarked_loss()
    }

    /// Marks a reset, a pause and lost records, if there has been any since the last record.
    #[cold]
    #[inline(never)]
    pub(super) fn mark_gaps(&self, mut pen: Pen, pauses: u32) -> Pen {
        let Self { fast, shared, own } = self;
        if own.pauses.get() == WAS_RESET {
            own.pauses.set(0);
            pen.mark(record::RESET.into(), []);
        }
        if own.pauses.replace(pauses) != pauses {
            pen.mark(record::PAUSE.into(), []);
        }
        let interrupted = shared.interrupted.get();
        let lost = interrupted.wrapping_sub(shared.interrupted_marked.get());
        if lost != 0 {
            self.changing_totals(|| {
                shared.interrupted_marked.set(interrupted);
                pen.mark(record::LOST.into(), [lost]);
                fast.cursor.store(pen.0.cast_mut(), Release);
                let count = fast.count.load(Relaxed).wrapping_add(lost as usize);
                fast.count.store(count, Relaxed);
            });
        }
        pen
    }
}
