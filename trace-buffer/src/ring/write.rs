//! The writer's slow path. The caller keeps other writers out, by masking interrupts or otherwise.

use core::ptr::{self, NonNull};
use core::sync::atomic::compiler_fence;

use super::markers::Pen;
use super::{
    Block, Buffer, Layout, MARKER_WORDS, RESTART_SHIFT, Ring, Sample, WAS_RESET, Word, inline_words,
};
use crate::format::{block, frame, record};
use crate::sync::{Acquire, Relaxed, Release, SeqCst, fence, split};

/// What happens to blocks beyond the ring's own bookkeeping.
pub trait Store {
    /// Runs a change of block, which must not be left half done.
    #[inline(always)]
    fn uninterrupted<T>(&self, change: impl FnOnce() -> T) -> T {
        change()
    }

    /// Marks a block as finished, after `used` words.
    fn close(&self, block: Block<'_>, used: usize) {
        block
            .word(frame::SHAPE)
            .set(frame::shape(frame::BLOCK, used));
    }

    /// All blocks are closed, and are about to be reused from the first.
    fn lap(&self, _cleared: bool) {}

    /// A block is about to take records.
    fn prepare(&self, _block: Block<'_>) {}
}

/// Blocks that stay in memory until someone fetches them.
pub struct Ram;

impl Store for Ram {}

impl Buffer<'_> {
    /// Makes the ring ready to be stream `number`, whatever its memory holds.
    #[inline(always)]
    pub fn attach(&self, number: u32) {
        let (ring, shared) = (self.ring, &self.ring.shared);
        ring.interrupt_fast_path();
        shared.identity.set(0);
        shared.restarts.set(0);
        shared.drained.set(0);
        shared.version.set(0);
        shared.wants_block.set(0);
        ring.fast.cursor.store(ptr::null_mut(), Relaxed);
        ring.own.clock.start_at(0);
        ring.own.pauses.set(0);
        self.start_stream(number);
        shared.identity.0.store(self.layout.identity, Release);
    }

    /// As [`Buffer::attach`], but if the memory holds a sound ring of this image, as no-init RAM
    /// does after a warm reset, the records stay.
    pub fn recover(&self, number: u32) {
        if !self.survived(number) {
            return self.attach(number);
        }
        self.close(&Ram);
        self.ring.own.clock.restart(self.layout);
        self.ring.own.pauses.set(WAS_RESET);
        self.ring.interrupt_fast_path();
    }

    fn survived(&self, number: u32) -> bool {
        let (shared, slot) = (&self.ring.shared, self.ring.own.slot.get());
        if shared.identity.get() != self.layout.identity
            || shared.stream.get() % (1 << RESTART_SHIFT) != number
            || !shared.version.get().is_multiple_of(2)
            || self.ring.is_cleared()
            || slot >= self.layout.blocks
        {
            return false;
        }
        let (block, cursor) = (self.slot(slot), self.ring.fast.cursor.load(Relaxed));
        self.holds(block, shared.opened.get().wrapping_sub(1))
            && (cursor.is_null() || block.words_before(cursor).is_some())
    }

    #[inline(always)]
    fn start_stream(&self, stream: u32) {
        let ring = self.ring;
        ring.shared.opened.set(0);
        ring.shared.first.set(0);
        ring.shared.dropped.set(0);
        ring.shared
            .interrupted_marked
            .set(ring.shared.interrupted.get());
        ring.fast.count.store(0, Relaxed);
        ring.own.slot.set(self.layout.blocks - 1);
        fence(Release);
        ring.shared.stream.set(stream);
    }

    /// Makes room for a record of `words` at the cursor, and writes the markers that it needs. The
    /// caller then writes it and commits it as the fast path does. `None` means that it is counted
    /// as lost. `pauses` is how often recording has been switched back on.
    ///
    /// `words` must not be above [`longest_record`](super::longest_record).
    #[inline(always)]
    pub fn reserve(
        &self,
        store: &impl Store,
        sample: &Sample,
        pauses: u32,
        words: usize,
    ) -> Option<NonNull<Word>> {
        let Ring { fast, shared, own } = self.ring;
        own.clock.advance(self.layout, sample);
        let needs_time = own.clock.tell(self.layout, sample.rate);
        let needs_context = own.context.tell(&sample.context);
        let mut pen = Pen(fast.cursor.load(Relaxed));
        let end = self.current().0.as_ptr_range().end;
        if pen.0.is_null()
            || pen.0.wrapping_add(MARKER_WORDS + words) > end
            || shared.wants_block.get() == shared.opened.get()
        {
            pen = Pen(self.next_block(store)?.as_ptr());
        } else {
            if needs_time {
                self.mark_time(&mut pen);
            }
            if needs_context {
                own.context.mark(&mut pen);
            }
            self.open_fast_path(end);
        }
        if sample.flags & Sample::ASK_AGAIN != 0 {
            self.ring.interrupt_fast_path();
        }
        if self.ring.has_gaps(pauses) {
            pen = self.ring.mark_gaps(pen, pauses);
        }
        fast.cursor.store(pen.0.cast_mut(), Release);
        NonNull::new(pen.0.cast_mut())
    }

    /// Does what others have asked of a board's writer, and says whether the ring is now settled. If
    /// not, the next record needs [`Buffer::mark_gaps`] just before it. `is_steady` says whether
    /// records need no admitting.
    #[inline(always)]
    pub fn settle(&self, pauses: u32, is_steady: impl FnOnce() -> bool) -> bool {
        let Ring { fast, shared, own } = self.ring;
        let wants_block = || {
            shared.wants_block.get() == shared.opened.get() && !fast.cursor.load(Relaxed).is_null()
        };
        if wants_block() {
            self.close(&Ram);
        }
        own.settled.set(self.layout.identity);
        // Either this sees what another CPU or an NMI has done, or that unsettles the ring again.
        fence(SeqCst);
        let is_settled = is_steady() && !self.ring.has_gaps(pauses) && !wants_block();
        if !is_settled {
            self.ring.interrupt_fast_path();
        }
        is_settled
    }

    /// Marks a reset, a pause and lost records at the cursor, where the writer has made room.
    pub fn mark_gaps(&self, pauses: u32) {
        let cursor = &self.ring.fast.cursor;
        let pen = self.ring.mark_gaps(Pen(cursor.load(Relaxed)), pauses);
        cursor.store(pen.0.cast_mut(), Release);
    }

    /// Opens a block with the time and context last told. A full ring counts a lost record instead.
    #[inline(always)]
    fn next_block(&self, store: &impl Store) -> Option<NonNull<Word>> {
        Self::next_block_of(self.ring, self.layout, self.words, store)
    }

    /// Taken apart, a buffer is passed in registers.
    #[inline(never)]
    fn next_block_of(
        ring: &Ring,
        layout: &Layout,
        words: *const Word,
        store: &impl Store,
    ) -> Option<NonNull<Word>> {
        let buffer = Buffer {
            ring,
            layout,
            words,
        };
        if buffer.is_full() {
            buffer.close_block(store);
            let dropped = &ring.shared.dropped;
            dropped.set(dropped.get().wrapping_add(1));
            return None;
        }
        let Block(block) = store.uninterrupted(
            #[inline(always)]
            || buffer.open(store),
        );
        let mut pen = Pen(block.as_ptr().wrapping_add(block::HEADER_WORDS));
        buffer.mark_time(&mut pen);
        ring.own.context.mark(&mut pen);
        ring.fast.cursor.store(pen.0.cast_mut(), Release);
        buffer.open_fast_path(block.as_ptr_range().end);
        NonNull::new(pen.0.cast_mut())
    }

    /// Lets shims write by themselves in the block that ends at `end`, unless a marker is owed.
    #[inline(always)]
    fn open_fast_path(&self, end: *const Word) {
        let limit = end.wrapping_sub(inline_words(size_of::<usize>()) - 1);
        self.ring.fast.limit.store(limit.cast_mut(), Relaxed);
        // Either this sees an NMI's loss, or the NMI nulls the limit that was just set.
        compiler_fence(SeqCst);
        if self.ring.has_unmarked_loss() {
            self.ring.interrupt_fast_path();
        }
    }

    #[inline(always)]
    fn mark_time(&self, pen: &mut Pen) {
        pen.mark(record::TIME.into(), self.ring.own.clock.told(self.layout));
    }

    /// The block that was opened last.
    #[inline(always)]
    fn current(&self) -> Block<'_> {
        self.slot(self.ring.own.slot.get())
    }

    fn is_full(&self) -> bool {
        if self.layout.overwrite != 0 {
            return false;
        }
        let shared = &self.ring.shared;
        let of_this_stream = shared.drained_stream.0.load(Acquire) == shared.stream.get();
        let drained = if of_this_stream {
            shared.drained.0.load(Acquire)
        } else {
            0
        };
        shared.opened.get().wrapping_sub(drained) >= self.layout.blocks
    }

    /// Finishes the open block, if there is one.
    #[inline(never)]
    pub fn close(&self, store: &impl Store) {
        self.close_block(store);
    }

    #[inline(always)]
    fn close_block(&self, store: &impl Store) {
        let (fast, block) = (&self.ring.fast, self.current());
        self.ring.shut_fast_path();
        if let Some(used) = block.words_before(fast.cursor.load(Relaxed)) {
            fence(Release);
            store.close(block, used);
            fast.cursor.store(ptr::null_mut(), Release);
        }
    }

    #[inline(always)]
    fn open(&self, store: &impl Store) -> Block<'_> {
        self.close_block(store);
        let (ring, shared) = (self.ring, &self.ring.shared);
        let (sequence, mut slot) = (shared.opened.get(), ring.own.slot.get() + 1);
        if slot == self.layout.blocks {
            slot = 0;
            if sequence != 0 {
                store.lap(false);
            }
        }
        let block = self.slot(slot);
        let words = self.layout.block_words as usize;
        let first = shared.first.get().wrapping_add(shared.dropped.get());
        let first = first.wrapping_add(ring.fast.count.load(Relaxed) as u64);
        let [first_low, first_high] = split(first);

        // A reader learns from these two words that the old records are gone, before they are.
        block
            .word(frame::SHAPE)
            .set(frame::shape(frame::UNUSED, words));
        block.word(block::SEQUENCE).set(sequence);
        fence(Release);
        store.prepare(block);
        block.word(0).set(frame::MAGIC);
        block.word(frame::CHECK).set(0);
        block.word(frame::IDENTITY).set(self.layout.identity);
        block.word(block::STREAM).set(shared.stream.get());
        block.word(block::FIRST).set(first_low);
        block.word(block::FIRST + 1).set(first_high);
        block
            .word(frame::SHAPE)
            .0
            .store(frame::shape(frame::BLOCK, words) | frame::OPEN, Release);

        self.ring.changing_totals(|| {
            ring.own.slot.set(slot);
            ring.fast.cursor.store(
                block
                    .0
                    .as_ptr()
                    .wrapping_add(block::HEADER_WORDS)
                    .cast_mut(),
                Release,
            );
            ring.fast.count.store(0, Relaxed);
            shared.first.set(first);
            shared.dropped.set(0);
            shared.opened.0.store(sequence.wrapping_add(1), Release);
        });
        block
    }

    /// Starts a new stream if the ring has been cleared. Call it before [`Buffer::reserve`].
    pub fn follow_clearing(&self, store: &impl Store, pauses: u32) {
        if self.ring.is_cleared() {
            store.uninterrupted(|| self.restart(store, pauses));
        }
    }

    #[cold]
    fn restart(&self, store: &impl Store, pauses: u32) {
        self.close(store);
        store.lap(true);
        let shared = &self.ring.shared;
        let number = shared.stream.get() % (1 << RESTART_SHIFT);
        self.ring
            .changing_totals(|| self.start_stream(shared.restarts.get() << RESTART_SHIFT | number));
        self.ring.own.pauses.set(pauses);
    }

    /// Gives up a record that its writer will never finish, and counts it.
    pub fn abandon(&self, store: &impl Store) {
        let shared = &self.ring.shared;
        let block = self.current();
        if let Some(used) = block.words_before(self.ring.fast.cursor.load(Relaxed)) {
            block.0.iter().skip(used).for_each(|word| word.set(0));
        }
        self.close(store);
        shared.version.set(shared.version.get().next_multiple_of(2));
        shared.dropped.set(shared.dropped.get().wrapping_add(1));
    }
}
