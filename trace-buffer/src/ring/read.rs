//! Reading a ring while its writer may be running. Nothing here waits for the writer.

use core::ops::Range;

use super::{Buffer, Word};
use crate::format::{block, frame};
use crate::sync::{Acquire, Relaxed, Release, fence};

/// The memory of one block.
#[derive(Clone, Copy)]
pub struct Block<'a>(pub &'a [Word]);

impl<'a> Block<'a> {
    /// A word of the header.
    #[inline(always)]
    pub(crate) fn word(self, index: usize) -> &'a Word {
        debug_assert!(index < block::HEADER_WORDS);
        // SAFETY: `Buffer::new` promises that every block is longer than its header.
        unsafe { self.0.get_unchecked(index) }
    }

    /// How many of the block's words lie before `cursor`, if that is a place for a record in it.
    pub(super) fn words_before(self, cursor: *const Word) -> Option<usize> {
        let bytes = cursor.addr().wrapping_sub(self.0.as_ptr().addr());
        let words = bytes / size_of::<Word>();
        (bytes.is_multiple_of(size_of::<Word>())
            && (block::HEADER_WORDS..=self.0.len()).contains(&words))
        .then_some(words)
    }
}

/// What a stream has made so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// The stream's number.
    pub stream: u32,
    /// Blocks opened.
    pub blocks: u32,
    /// Records made, kept or lost.
    pub made: u64,
    /// Records lost after the last block.
    pub lost: u64,
}

impl<'a> Buffer<'a> {
    /// The stream's number and the sequence numbers of the blocks that the ring holds.
    pub fn contents(&self) -> (u32, Range<u32>) {
        let shared = &self.ring.shared;
        let used = shared.identity.0.load(Acquire) == self.layout.identity;
        let stream = shared.stream.0.load(Acquire);
        let opened = if used && !self.ring.is_cleared() {
            shared.opened.0.load(Acquire)
        } else {
            0
        };
        (stream, opened.saturating_sub(self.layout.blocks)..opened)
    }

    /// Whether `block` is number `sequence` of the current stream. Ask again after reading from it.
    pub fn holds(&self, block: Block<'_>, sequence: u32) -> bool {
        fence(Acquire);
        // The shape comes first: a writer sets it before and after it changes the sequence number.
        frame::kind(block.word(frame::SHAPE).0.load(Acquire)) == frame::BLOCK
            && block.word(block::SEQUENCE).get() == sequence
            && block.word(block::STREAM).get() == self.ring.shared.stream.get()
            && block.word(frame::IDENTITY).get() == self.layout.identity
    }

    /// The block with a sequence number from [`Buffer::contents`], unless it has been overwritten.
    pub fn find(&self, sequence: u32) -> Option<Block<'a>> {
        self.slots().find(|&block| self.holds(block, sequence))
    }

    /// How many of a block's words are committed, and whether it is closed.
    pub fn committed(&self, block: Block<'_>) -> (usize, bool) {
        let cursor = self.ring.fast.cursor.load(Acquire);
        let shape = block.word(frame::SHAPE).0.load(Acquire);
        match frame::flags(shape) {
            0 => (frame::words(shape).min(block.0.len()), true),
            _ => (block.words_before(cursor).unwrap_or(0), false),
        }
    }

    /// The stream's totals, unless the writer is changing them just now.
    pub fn totals(&self) -> Option<Totals> {
        let shared = &self.ring.shared;
        let version = shared.version.0.load(Acquire);
        let (stream, Range { end: blocks, .. }) = self.contents();
        let unmarked = shared
            .interrupted
            .get()
            .wrapping_sub(shared.interrupted_marked.get());
        let lost = shared.dropped.get().wrapping_add(unmarked.into());
        let counted = shared
            .first
            .get()
            .wrapping_add(self.ring.fast.count.load(Relaxed) as u64);
        fence(Acquire);
        let totals = Totals {
            stream,
            blocks,
            made: counted.wrapping_add(lost),
            lost,
        };
        (blocks != 0 && version.is_multiple_of(2) && shared.version.get() == version)
            .then_some(totals)
    }

    /// Lets the writer reuse the blocks of `stream` before number `sequence`.
    pub fn release(&self, stream: u32, sequence: u32) {
        self.ring.shared.drained.0.store(sequence, Release);
        self.ring.shared.drained_stream.0.store(stream, Release);
    }
}
