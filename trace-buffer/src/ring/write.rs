//! The writer's slow path. The caller keeps other writers out, by masking interrupts or otherwise.

use core::ptr::{self, NonNull};

use super::{Block, Buffer, RESTART_SHIFT, Sample, Word, inline_words};
use crate::format::{block, frame, record};
use crate::sync::{Acquire, Relaxed, Release, fence, split};

/// What happens to blocks beyond the ring's own bookkeeping.
pub trait Store {
    /// Runs a change of block, which must not be left half done.
    fn uninterrupted(&self, change: impl FnOnce()) {
        change();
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
    #[inline(never)]
    pub fn reserve(
        &self,
        store: &impl Store,
        sample: &Sample,
        pauses: u32,
        words: usize,
    ) -> Option<NonNull<Word>> {
        let ring = self.ring;
        ring.own.clock.advance(self.layout, sample);
        let cursor = ring.fast.cursor.load(Relaxed).cast_const();
        let end = self.slot(ring.own.slot.get()).0.as_ptr_range().end;
        let fresh =
            cursor.is_null() || cursor.wrapping_add(self.marker_room(sample, pauses) + words) > end;
        if fresh {
            if self.is_full() {
                self.close(store);
                ring.shared
                    .dropped
                    .set(ring.shared.dropped.get().wrapping_add(1));
                return None;
            }
            store.uninterrupted(|| self.open(store));
        }
        self.write_markers(sample, pauses, fresh);

        let end = self.slot(ring.own.slot.get()).0.as_ptr_range().end;
        let limit = match sample.flags & Sample::ASK_AGAIN {
            0 => end.wrapping_sub(inline_words(size_of::<usize>()) - 1),
            _ => ptr::null(),
        };
        ring.fast.limit.store(limit.cast_mut(), Relaxed);
        NonNull::new(ring.fast.cursor.load(Relaxed))
    }

    /// No fewer words than `write_markers` will take in an open block.
    fn marker_room(&self, sample: &Sample, pauses: u32) -> usize {
        let pause = usize::from(self.ring.own.pauses.get() != pauses);
        record::TIME_WORDS + context_words(sample) + record::LOST_WORDS + pause
    }

    fn write_markers(&self, sample: &Sample, pauses: u32, fresh: bool) {
        let ring = self.ring;
        if ring.own.clock.tell(self.layout, sample.rate) | fresh {
            let ([ticks_low, ticks_high], [rate_low, rate_high]) =
                (split(ring.own.clock.ticks()), sample.rate);
            self.append(
                record::TIME.into(),
                &[sample.counter, ticks_low, ticks_high, rate_low, rate_high],
            );
        }
        let mut changed = fresh;
        let context = sample
            .context
            .get(..context_words(sample))
            .unwrap_or_default();
        for (known, &word) in ring.own.context.iter().zip(context) {
            changed |= known.replace(word) != word;
        }
        if let (true, [first, rest @ ..]) = (changed, context) {
            self.append(*first, rest);
        }
        if ring.own.was_reset.replace(0) != 0 {
            self.append(record::RESET.into(), &[]);
        }
        if ring.own.pauses.replace(pauses) != pauses {
            self.append(record::PAUSE.into(), &[]);
        }
        let interrupted = ring.shared.interrupted.get();
        let lost = interrupted.wrapping_sub(ring.shared.interrupted_marked.get());
        if lost != 0 {
            self.changing_totals(|| {
                ring.shared.interrupted_marked.set(interrupted);
                self.append(record::LOST.into(), &[lost]);
                ring.fast.count.store(
                    ring.fast.count.load(Relaxed).wrapping_add(lost as usize),
                    Relaxed,
                );
            });
        }
    }

    #[inline(never)]
    fn append(&self, first: u32, rest: &[u32]) {
        let cursor = self.ring.fast.cursor.load(Relaxed);
        // SAFETY: `reserve` made sure that a block is open, with room for all markers.
        unsafe {
            for (index, &word) in rest.iter().enumerate() {
                (*cursor.add(1 + index)).set(word);
            }
            // A file has no cursor: there, the first word is what commits.
            (*cursor).0.store(first, Release);
            self.ring
                .fast
                .cursor
                .store(cursor.add(1 + rest.len()), Release);
        }
    }

    fn is_full(&self) -> bool {
        let shared = &self.ring.shared;
        let of_this_stream = shared.drained_stream.0.load(Acquire) == shared.stream.get();
        let drained = if of_this_stream {
            shared.drained.0.load(Acquire)
        } else {
            0
        };
        self.layout.overwrite == 0
            && shared.opened.get().wrapping_sub(drained) >= self.layout.blocks
    }

    /// Finishes the open block, if there is one.
    #[inline(never)]
    pub fn close(&self, store: &impl Store) {
        let fast = &self.ring.fast;
        self.ring.interrupt_fast_path();
        let block = self.slot(self.ring.own.slot.get());
        if let Some(used) = block.words_before(fast.cursor.load(Relaxed)) {
            fence(Release);
            store.close(block, used);
            fast.cursor.store(ptr::null_mut(), Release);
        }
    }

    fn open(&self, store: &impl Store) {
        self.close(store);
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

fn context_words(sample: &Sample) -> usize {
    match sample.context[0] as u16 {
        record::TASK_CONTEXT => record::TASK_CONTEXT_WORDS,
        _ => record::CONTEXT_WORDS,
    }
}
