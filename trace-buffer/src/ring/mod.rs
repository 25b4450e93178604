//! A ring of fixed-size blocks with one writer.
//!
//! A shim writes a record by itself while the cursor is below the limit and the port's key is the
//! ring's. The key covers all that a record does not repeat: the context and the clock's high
//! bits. Anything else, such as a full block or a change of task, takes the slow path. On Linux that
//! is [`Buffer::reserve`]. On a board it runs with interrupts masked, so it is `steps.h`, which is
//! compiled with the link's constants, and comes here only for what is rare.

mod clock;
mod markers;
mod read;
#[cfg(test)]
mod tests;
mod write;

use core::cell::Cell;
use core::ptr;

pub use self::read::{Block, Totals};
pub use self::write::{Ram, Store};
use crate::format::{block, record};
pub use crate::sync::Word;
use crate::sync::{AtomicPtr, AtomicUsize, DoubleWord, Relaxed, Release, fence};

/// How many words a port's key may have.
pub const KEY_WORDS: usize = 5;

/// The longest record that a shim may write without asking, on a target with such pointers.
pub const fn inline_words(pointer_size: usize) -> usize {
    2 * pointer_size
}

/// The size of a [`Ring`] on a target with such pointers.
pub const fn ring_bytes(pointer_size: usize) -> usize {
    if pointer_size == 4 { 160 } else { 192 }
}

/// The most words of markers that can come before a record.
pub const MARKER_WORDS: usize =
    record::TIME_WORDS + record::TASK_CONTEXT_WORDS + record::LOST_WORDS + 2;

/// The longest record that blocks of this size can hold.
pub const fn longest_record(block_words: usize) -> usize {
    block_words - block::HEADER_WORDS - MARKER_WORDS
}

/// What the link decided about every ring.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layout {
    /// The identity of the traced image. It is never zero.
    pub identity: u32,
    /// Blocks in a ring.
    pub blocks: u32,
    /// Words in a block.
    pub block_words: u32,
    /// Not zero if a full ring gives up its oldest block.
    pub overwrite: u32,
    /// The bits of the raw counter that count.
    pub counter_mask: u32,
    /// All ones if the counter counts down.
    pub counter_flip: u32,
    /// The low bits of the counter, which can change while the key stays the same.
    pub unkeyed_mask: u32,
    /// How records start.
    pub head: record::Head,
}

/// What a port reads before a record. Its 64-bit numbers are pairs of words, the low one first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Sample {
    /// The whole time, if `flags` has [`Sample::HAS_TICKS`]. Otherwise the ring extends the counter.
    pub ticks: [u32; 2],
    /// Ticks a second.
    pub rate: [u32; 2],
    /// The raw counter.
    pub counter: u32,
    /// [`Sample::HAS_TICKS`] and [`Sample::ASK_AGAIN`].
    pub flags: u32,
    /// A context marker, whole.
    pub context: [u32; record::TASK_CONTEXT_WORDS],
}

impl Sample {
    /// The port knows the whole time.
    pub const HAS_TICKS: u32 = 1;
    /// The next record must not take the fast path.
    pub const ASK_AGAIN: u32 = 2;
}

/// The state of one ring. All zeros is a ring that has not been used.
#[derive(Default)]
#[repr(C, align(32))]
pub struct Ring {
    /// The part that shims know as `struct tld_ring`.
    pub fast: Fast,
    pub(crate) shared: Shared,
    pub(crate) own: Own,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Ring>() == ring_bytes(size_of::<usize>()));

/// What the fast path reads and writes.
#[derive(Default)]
#[repr(C)]
pub struct Fast {
    /// Where the next record goes. Moving it commits a record. Null while no block is open.
    pub cursor: AtomicPtr<Word>,
    /// Records made since the last block was opened.
    pub count: AtomicUsize,
    /// A record of [`inline_words`] fits at any cursor below this. Null sends shims to the runtime.
    pub limit: AtomicPtr<Word>,
    /// The port's key, as it was on the slow path. The port keeps it.
    pub key: [Cell<usize>; KEY_WORDS],
}

/// What a drainer or a debugger reads. It is all words, so that its layout is the same everywhere.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Shared {
    pub identity: Word,
    pub stream: Word,
    /// How often the ring was cleared. Until the writer has started that stream, the ring is empty.
    pub restarts: Word,
    /// Blocks opened in this stream.
    pub opened: Word,
    /// Blocks that the drainer is done with, if `drained_stream` is this stream.
    pub drained: Word,
    pub drained_stream: Word,
    /// Odd while the totals are changing.
    pub version: Word,
    /// Records made before the last block.
    pub first: DoubleWord,
    /// Records lost to a full ring since the last block.
    pub dropped: DoubleWord,
    /// Records lost because they interrupted the writer, and how many of those have a marker.
    pub interrupted: Word,
    pub interrupted_marked: Word,
    /// While this equals `opened`, the drainer wants the next record in a new block.
    pub wants_block: Word,
}

/// What only the writer uses.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Own {
    pub clock: clock::Clock,
    /// The index of the block that was opened last.
    pub slot: Cell<u32>,
    /// The value of `Control::pauses` at the last record, or [`WAS_RESET`].
    pub pauses: Cell<u32>,
    /// The image's identity, until anyone gives the runtime something to look at.
    pub settled: Word,
    pub context: markers::Context,
}

/// Stands for no pauses since a reset, which is still to be marked.
const WAS_RESET: u32 = u32::MAX;

/// A stream's number is its ring's, with the restarts above this bit.
pub(crate) const RESTART_SHIFT: u32 = 20;

impl Ring {
    /// Sends the next record through the runtime. Any CPU may call this.
    pub fn interrupt_fast_path(&self) {
        // A writer sets the limit and then looks at this, so one of the two stores holds.
        self.own.settled.set(0);
        fence(Release);
        self.shut_fast_path();
    }

    fn shut_fast_path(&self) {
        self.fast.limit.store(ptr::null_mut(), Relaxed);
    }

    /// Forgets all records. Any CPU may call this; the writer starts a new stream when it next records.
    pub fn clear(&self) {
        self.shared.restarts.increment();
        self.interrupt_fast_path();
    }

    /// Has the next record open a block. Any CPU may call this.
    pub fn ask_for_block(&self) {
        self.shared.wants_block.set(self.shared.opened.get());
        self.interrupt_fast_path();
    }

    /// Counts a record that cannot be written, because it has interrupted the writer.
    pub fn count_interrupted(&self) {
        self.shared.interrupted.increment();
        self.interrupt_fast_path();
    }

    /// Runs a change of the totals, which readers must not see half done.
    #[inline(always)]
    fn changing_totals(&self, change: impl FnOnce()) {
        let version = &self.shared.version;
        version.increment();
        fence(Release);
        change();
        version.0.store(version.get().wrapping_add(1), Release);
    }

    pub(crate) fn is_cleared(&self) -> bool {
        is_cleared(self.shared.stream.get(), self.shared.restarts.get())
    }
}

pub(crate) fn is_cleared(stream: u32, restarts: u32) -> bool {
    (stream ^ restarts << RESTART_SHIFT) >> RESTART_SHIFT != 0
}

/// A ring together with its blocks.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    /// The ring's state.
    pub ring: &'a Ring,
    /// The shape of its blocks.
    pub layout: &'a Layout,
    words: *const Word,
}

impl<'a> Buffer<'a> {
    /// Joins a ring to its blocks.
    ///
    /// # Safety
    /// `words` must point to `layout.blocks` blocks that live for `'a`, each with room for a header,
    /// all markers and an inline record. The ring must be zeros, or have been used with just these
    /// blocks, or be attached or recovered before anything is written.
    pub unsafe fn new(ring: &'a Ring, layout: &'a Layout, words: *const Word) -> Self {
        Self {
            ring,
            layout,
            words,
        }
    }

    /// The block at index `slot`, which must be below `layout.blocks`.
    fn slot(&self, slot: u32) -> Block<'a> {
        let length = self.layout.block_words as usize;
        // SAFETY: `new` promises this many blocks, and callers keep `slot` in range.
        Block(unsafe {
            core::slice::from_raw_parts(self.words.add(slot as usize * length), length)
        })
    }

    /// Every block, in the order of memory.
    pub fn slots(self) -> impl Iterator<Item = Block<'a>> {
        (0..self.layout.blocks).map(move |slot| self.slot(slot))
    }
}
