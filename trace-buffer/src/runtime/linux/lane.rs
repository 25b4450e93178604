//! A ring with a lock, which is held for one record. It stays with one thread while it can.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::slice;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, compiler_fence};

use super::thread::Writer;
use super::{CONFIG, frames};
use crate::drain::Position;
use crate::format::{block, frame, tail};
use crate::ring::{Block, Buffer, Ram, Ring, Store, Word};
use crate::sync::{Acquire, Relaxed, Release, SeqCst};

/// The frames of a signal handler, or of another thread, lie at least this far from a shim's.
const SIGNAL_FRAME_BYTES: usize = 512;
/// The holder of a lane whose thread ended in the middle of a record.
const ENDED: usize = 1;

/// All zeros is a lane that has not been used. Its start is `struct tld_lane`.
#[repr(C, align(128))]
pub struct State {
    pub ring: Ring,
    /// While a record is in progress, its shim's stack address.
    holder: AtomicUsize,
    /// The [`Writer::badge`] of the thread that may write here without asking.
    badge: AtomicUsize,
    process: AtomicU32,
    /// Zero once the thread has ended.
    thread: AtomicU32,
    /// How many records in a row have found it held by their own thread.
    bypassed: AtomicU32,
    /// How many of its blocks have ever been used.
    touched: AtomicU32,
    /// Which thread was last named here, and in which block.
    pub introduced: AtomicU64,
    is_attached: AtomicBool,
    /// The ring is changing its block, and was as `before` until then.
    is_changing: AtomicBool,
    before: UnsafeCell<MaybeUninit<Ring>>,
    /// For a core file.
    tail: [Word; tail::WORDS],
    pub position: UnsafeCell<Position>,
}

/// A lane with its blocks. The collector takes no address from memory that the program can write.
#[derive(Clone, Copy)]
pub struct Lane {
    pub state: &'static State,
    pub words: *const Word,
    pub number: u32,
    /// Whether a collector saves the blocks. If not, they are kept fit for a core file.
    pub is_collected: bool,
}

impl Lane {
    pub fn buffer(&self) -> Buffer<'static> {
        // SAFETY: the arena has these blocks for good, and `take` attaches the ring.
        unsafe { Buffer::new(&self.state.ring, &CONFIG.layout, self.words) }
    }

    pub fn process(&self) -> u32 {
        self.state.process.load(Relaxed)
    }

    pub fn thread(&self) -> u32 {
        self.state.thread.load(Relaxed)
    }

    pub fn belongs_to(&self, writer: &Writer) -> bool {
        (self.process(), self.thread()) == (writer.process, writer.thread)
    }

    pub fn is_held(&self) -> bool {
        self.state.holder.load(Relaxed) > ENDED
    }

    /// Locks the lane and makes it `writer`'s, unless it is held or has not so many `spare` blocks.
    pub fn take(&self, writer: &Writer, spare: u32) -> bool {
        let state = self.state;
        let holder = state.holder.load(Acquire);
        // Only a `siglongjmp` out of a handler brings a thread back to where it holds a lane.
        let was_left =
            holder.abs_diff(writer.stack) < SIGNAL_FRAME_BYTES && self.belongs_to(writer);
        let lock = || (state.holder).compare_exchange(holder, writer.stack, Acquire, Relaxed);
        if holder > ENDED && !was_left || lock().is_err() {
            return false;
        }
        if !state.is_attached.load(Relaxed) {
            self.buffer().attach(self.number);
            state.is_attached.store(true, Release);
        } else if holder != 0 {
            self.repair();
        }
        if state.ring.is_cleared() {
            self.buffer().close(self);
        }
        if !self.has_spare(spare) {
            self.release();
            return false;
        }
        state.badge.store(writer.badge, Relaxed);
        state.process.store(writer.process, Relaxed);
        state.thread.store(writer.thread, Relaxed);
        state.bypassed.store(0, Relaxed);
        true
    }

    pub fn release(&self) {
        self.state.holder.store(0, Release);
    }

    /// Counts a record that its own thread wrote elsewhere, and returns how many there have been.
    pub fn count_bypass(&self) -> u32 {
        self.state.bypassed.fetch_add(1, Relaxed)
    }

    /// Gives up the record that the last holder never finished.
    #[cold]
    fn repair(&self) {
        let state = self.state;
        if state.is_changing.load(Relaxed) {
            let ring = (&raw const state.ring).cast_mut();
            // SAFETY: we hold the lane, the copy is whole, and all of a ring can be written.
            unsafe { ring.copy_from_nonoverlapping(state.before.get().cast(), 1) };
            state.is_changing.store(false, Relaxed);
        }
        self.buffer().abandon(self);
    }

    /// Whether the blocks that would be opened next have been saved.
    pub fn has_spare(&self, blocks: u32) -> bool {
        let (buffer, touched) = (self.buffer(), self.state.touched.load(Relaxed));
        let opened = buffer.contents().1.end;
        let slots =
            (0..blocks).filter_map(|ahead| (opened + ahead).checked_rem(CONFIG.layout.blocks));
        slots
            .filter(|&slot| slot < touched)
            .map(|slot| self.block(slot))
            .all(|block| self.is_saved(block, buffer.committed(block).0))
    }

    /// `slot` must be one of the ring's.
    fn block(&self, slot: u32) -> Block<'static> {
        let length = CONFIG.layout.block_words as usize;
        // SAFETY: the arena has the lane's blocks for good.
        Block(unsafe { slice::from_raw_parts(self.words.add(slot as usize * length), length) })
    }

    pub fn used_blocks(&self) -> impl Iterator<Item = Block<'static>> + use<> {
        let touched = self.state.touched.load(Acquire);
        self.buffer().slots().take(touched as usize)
    }

    /// Whether the first `words` of a block hold nothing that the collector has yet to save.
    pub fn is_saved(&self, block: Block<'_>, words: usize) -> bool {
        words <= block::HEADER_WORDS
            || block.word(frame::CHECK).0.load(Acquire) == Self::saved_mark(block, words)
    }

    /// Notes in a block, where its checksum would be, that `copy` has its first `words`.
    pub fn mark_saved(&self, block: Block<'_>, copy: Block<'_>, words: usize) {
        let mark = Self::saved_mark(copy, words);
        block.word(frame::CHECK).0.store(mark, Release);
    }

    /// The block may have been opened anew meanwhile, so the mark also says which one it is for.
    fn saved_mark(block: Block<'_>, words: usize) -> u32 {
        let stream = block.word(block::STREAM).get().rotate_right(4);
        (block.word(block::SEQUENCE).get() << 16 ^ stream & 0xFFFF_0000) | words as u32
    }

    /// Offers the lane to other threads, as its own has ended. If that is a mistake, and the lane
    /// is not held, no harm is done: its thread takes it back, or takes another.
    pub fn vacate(&self, ended_thread: u32) {
        let state = self.state;
        let holder = state.holder.load(Acquire);
        let vacated = (state.thread).compare_exchange(ended_thread, 0, Relaxed, Relaxed);
        if vacated.is_ok() {
            state.badge.store(0, Relaxed);
        }
        if vacated.is_ok() && holder != 0 {
            let _ = (state.holder).compare_exchange(holder, ENDED, Relaxed, Relaxed);
        }
    }

    /// Keeps a core file's count of lost records right.
    pub fn update_tail(&self) {
        if !self.is_collected {
            let totals = self.buffer().totals().unwrap_or_default();
            frames::write_tail(&self.state.tail, &totals);
        }
    }
}

impl Store for Lane {
    /// Blocking signals would take a system call, so a change that is left half done is undone.
    fn uninterrupted<T>(&self, change: impl FnOnce() -> T) -> T {
        let (state, before) = (self.state, self.state.before.get().cast::<Ring>());
        // SAFETY: only the lane's holder touches the copy.
        unsafe { before.copy_from_nonoverlapping(&state.ring, 1) };
        state.is_changing.store(true, Release);
        compiler_fence(SeqCst);
        let result = change();
        state.is_changing.store(false, Release);
        result
    }

    fn close(&self, block: Block<'_>, used: usize) {
        match block.0.get(..used) {
            Some(frame) if !self.is_collected => frames::seal(frame, frame::BLOCK),
            _ => Ram.close(block, used),
        }
    }

    fn lap(&self, cleared: bool) {
        if cleared && !self.is_collected {
            let blocks = self.used_blocks();
            blocks.for_each(|block| frames::start(block.0, frame::UNUSED, 0));
        }
    }

    /// A core file's reader has no cursor, and stops at the first zero word.
    fn prepare(&self, block: Block<'_>) {
        let offset = block.0.as_ptr().addr() - self.words.addr();
        let slot = offset.checked_div(size_of_val(block.0)).unwrap_or(0);
        self.state.touched.fetch_max(slot as u32 + 1, Release);
        frames::zero(block.0.get(block::HEADER_WORDS..).unwrap_or_default());
    }
}
