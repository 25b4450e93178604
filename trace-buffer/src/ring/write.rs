//! The writer's slow path. The caller keeps other writers out, by masking interrupts or otherwise.

use core::ptr::{self, NonNull};
use core::sync::atomic::compiler_fence;

use super::{Block, Buffer, MARKER_WORDS, RESTART_SHIFT, Sample, Word, inline_words};
use crate::format::{block, frame, record};
use crate::sync::{Acquire, Relaxed, Release, fence, split};

/// What happens to blocks beyond the ring's own bookkeeping.
pub trait Store {
    /// Runs a change of block, which must not be left half done.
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
    #[inline(never)]
    pub fn attach(&self, number: u32) {
        let (ring, shared) = (self.ring, &self.ring.shared);
        ring.interrupt_fast_path();
        for word in [
            &shared.identity,
            &shared.restarts,
            &shared.drained,
            &shared.version,
        ] {
            word.set(0);
        }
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
        self.ring.own.was_reset.set(1);
        self.ring.own.pauses.set(0);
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

    #[inline(never)]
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
        ring.own.was_reset.set(0);
        fence(Release);
        ring.shared.stream.set(stream);
    }

    /// Keeps the time right while nothing is recorded, and returns it.
    pub fn tick(&self, sample: &Sample) -> u64 {
        let clock = &self.ring.own.clock;
        clock.advance(self.layout, sample);
        if clock.untold() > u64::from(self.layout.counter_mask / 4) {
            self.ring.interrupt_fast_path();
        }
        clock.ticks()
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
        let ring = self.ring;
        ring.own.clock.advance(self.layout, sample);
        let mut cursor = ring.fast.cursor.load(Relaxed).cast_const();
        let mut block = self.slot(ring.own.slot.get());
        let fresh = cursor.is_null()
            || cursor.wrapping_add(MARKER_WORDS + words) > block.0.as_ptr_range().end;
        if fresh {
            if self.is_full() {
                self.close(store);
                ring.shared
                    .dropped
                    .set(ring.shared.dropped.get().wrapping_add(1));
                return None;
            }
            block = store.uninterrupted(|| self.open(store, block));
            cursor = block.0.as_ptr().wrapping_add(block::HEADER_WORDS);
        }
        let mut pen = Pen(cursor);
        self.mark_time_and_context(&mut pen, sample, fresh);
        let shared = &ring.shared;
        let interrupted = shared.interrupted.get() ^ shared.interrupted_marked.get();
        if ring.own.was_reset.get() | (ring.own.pauses.get() ^ pauses) | interrupted != 0 {
            pen = self.mark_gaps(pen, pauses);
        }
        ring.fast.cursor.store(pen.0.cast_mut(), Release);

        let limit = match sample.flags & Sample::ASK_AGAIN {
            0 => block
                .0
                .as_ptr_range()
                .end
                .wrapping_sub(inline_words(size_of::<usize>()) - 1),
            _ => ptr::null(),
        };
        ring.fast.limit.store(limit.cast_mut(), Relaxed);
        NonNull::new(pen.0.cast_mut())
    }

    #[inline(always)]
    fn mark_time_and_context(&self, pen: &mut Pen, sample: &Sample, fresh: bool) {
        let own = &self.ring.own;
        if own.clock.tell(self.layout, sample.rate) | fresh {
            let ([ticks_low, ticks_high], [rate_low, rate_high]) =
                (split(own.clock.ticks()), sample.rate);
            pen.mark(
                record::TIME.into(),
                [sample.counter, ticks_low, ticks_high, rate_low, rate_high],
            );
        }
        let [first, task, priority, real_priority, state] = sample.context;
        let differs = |index: usize| {
            own.context[index].replace(sample.context[index]) ^ sample.context[index]
        };
        let changed = u32::from(fresh) | differs(0) | differs(1);
        if first as u16 != record::TASK_CONTEXT {
            if changed != 0 {
                pen.mark(first, [task]);
            }
        } else if changed | differs(2) | differs(3) | differs(4) != 0 {
            pen.mark(first, [task, priority, real_priority, state]);
        }
    }

    #[cold]
    #[inline(never)]
    fn mark_gaps(&self, mut pen: Pen, pauses: u32) -> Pen {
        let ring = self.ring;
        if ring.own.was_reset.replace(0) != 0 {
            pen.mark(record::RESET.into(), []);
        }
        if ring.own.pauses.replace(pauses) != pauses {
            pen.mark(record::PAUSE.into(), []);
        }
        let interrupted = ring.shared.interrupted.get();
        let lost = interrupted.wrapping_sub(ring.shared.interrupted_marked.get());
        if lost != 0 {
            self.changing_totals(|| {
                ring.shared.interrupted_marked.set(interrupted);
                pen.mark(record::LOST.into(), [lost]);
                ring.fast.cursor.store(pen.0.cast_mut(), Release);
                ring.fast.count.store(
                    ring.fast.count.load(Relaxed).wrapping_add(lost as usize),
                    Relaxed,
                );
            });
        }
        pen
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
        self.close_block(store, self.slot(self.ring.own.slot.get()));
    }

    #[inline(always)]
    fn close_block(&self, store: &impl Store, block: Block<'_>) {
        let fast = &self.ring.fast;
        self.ring.interrupt_fast_path();
        if let Some(used) = block.words_before(fast.cursor.load(Relaxed)) {
            fence(Release);
            store.close(block, used);
            fast.cursor.store(ptr::null_mut(), Release);
        }
    }

    /// Goes on from the block that was opened `last`.
    #[inline(always)]
    fn open(&self, store: &impl Store, last: Block<'_>) -> Block<'_> {
        self.close_block(store, last);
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

        self.changing_totals(|| {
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
        self.changing_totals(|| self.start_stream(shared.restarts.get() << RESTART_SHIFT | number));
        self.ring.own.pauses.set(pauses);
    }

    /// Gives up a record that its writer will never finish, and counts it.
    pub fn abandon(&self, store: &impl Store) {
        let shared = &self.ring.shared;
        let block = self.slot(self.ring.own.slot.get());
        if let Some(used) = block.words_before(self.ring.fast.cursor.load(Relaxed)) {
            block.0.iter().skip(used).for_each(|word| word.set(0));
        }
        self.close(store);
        shared.version.set(shared.version.get().next_multiple_of(2));
        shared.dropped.set(shared.dropped.get().wrapping_add(1));
    }

    #[inline(always)]
    fn changing_totals(&self, change: impl FnOnce()) {
        let version = &self.ring.shared.version;
        version.increment();
        fence(Release);
        change();
        version.0.store(version.get().wrapping_add(1), Release);
    }
}

/// Where the next marker goes in an open block, which has room for them all.
struct Pen(*const Word);

impl Pen {
    #[inline(always)]
    fn mark<const N: usize>(&mut self, first: u32, rest: [u32; N]) {
        const { assert!(N < record::TIME_WORDS) };
        // SAFETY: `reserve` makes a pen only where `MARKER_WORDS` are free, and writes each marker once.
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
