//! A ring that belongs to one thread at a time, with its blocks mapped from the trace file.

use core::cell::{Cell, UnsafeCell};
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use super::output::{self, seal, start_frame};
use super::{CONFIG, process, sys};
use crate::drain::Position;
use crate::format::{block, frame, tail};
use crate::ring::{Block, Buffer, Ring, Store, Word};
use crate::sync::{Acquire, Relaxed, Release, split};

/// How many lanes a new thread looks at for one whose thread has ended.
const REUSE_ATTEMPTS: usize = 8;

/// A forked child finds its parent's lanes zeroed, and so makes its own.
#[repr(C)]
pub struct Lane {
    /// First, since shims take a lane's address for its ring's.
    ring: Ring,
    /// The blocks, followed by the tail.
    words: *const Word,
    next: *const Lane,
    thread: AtomicU32,
    /// How many blocks have been closed since the ring was last copied to the file.
    unsaved: Cell<usize>,
    pub position: UnsafeCell<Position>,
}

/// The lanes of this process. Like them, it is zeroed in a forked child.
pub struct Lanes {
    first: AtomicPtr<Lane>,
    /// Where the last search for a free lane ended.
    searched: AtomicPtr<Lane>,
}

impl Lanes {
    pub fn iter(&self) -> impl Iterator<Item = &'static Lane> + use<> {
        following(self.first.load(Acquire))
    }

    /// A lane for the calling thread.
    pub fn acquire(&self) -> Option<&'static Lane> {
        let thread = sys::thread_id();
        for lane in following(self.searched.load(Acquire))
            .chain(self.iter())
            .take(REUSE_ATTEMPTS)
        {
            self.searched.store(lane.next.cast_mut(), Release);
            if lane.take_over(thread) {
                return Some(lane);
            }
        }
        let lane = Lane::create(thread)?.as_ptr();
        let mut first = self.first.load(Relaxed);
        loop {
            // SAFETY: nobody else can reach the lane until the exchange succeeds.
            unsafe { (*lane).next = first };
            match self.first.compare_exchange(first, lane, Release, Relaxed) {
                // SAFETY: lanes are never unmapped.
                Ok(_) => return Some(unsafe { &*lane }),
                Err(newer) => first = newer,
            }
        }
    }
}

fn following(lane: *const Lane) -> impl Iterator<Item = &'static Lane> {
    // SAFETY: the pointers are null or lanes, which are never unmapped.
    core::iter::successors(unsafe { lane.as_ref() }, |lane| unsafe {
        lane.next.as_ref()
    })
}

fn block_words() -> usize {
    CONFIG.layout.blocks as usize * CONFIG.layout.block_words as usize
}

impl Lane {
    fn create(thread: u32) -> Option<NonNull<Self>> {
        let size = (block_words() + tail::WORDS) * 4;
        let memory = sys::map_private(size)?;
        let mut lane = sys::map_private(size_of::<Self>())?.cast::<Self>();
        // SAFETY: the mapping is large enough and ours alone, and zeros are a valid `Lane`.
        let this = unsafe { lane.as_mut() };
        this.words = memory.cast().as_ptr();
        this.thread = AtomicU32::new(thread);
        this.buffer().attach(process().next_stream());
        this.empty_blocks();
        start_frame(
            this.tail(),
            frame::shape(frame::TAIL, tail::WORDS) | frame::OPEN,
        );
        this.update_tail();
        let Some(output) = process().output else {
            return Some(lane);
        };

        // SAFETY: that is the size of the first mapping, and nothing uses it after the copy.
        let mapped = unsafe {
            let mapped = output.append_mapped(slice::from_raw_parts(this.words, size / 4));
            sys::unmap(memory, size);
            mapped
        };
        match mapped {
            Some(mapped) => this.words = mapped.cast().as_ptr(),
            // SAFETY: nobody has seen the lane.
            None => unsafe { sys::unmap(lane.cast(), size_of::<Self>()) },
        }
        mapped.and(Some(lane))
    }

    /// False for a lane that a forked child has inherited a pointer to.
    pub fn is_usable(&self) -> bool {
        !self.words.is_null()
    }

    pub fn thread(&self) -> u32 {
        self.thread.load(Relaxed)
    }

    /// Makes the lane `thread`'s, if its own thread has ended.
    pub fn take_over(&self, thread: u32) -> bool {
        let owner = self.thread();
        owner != thread
            && !sys::thread_exists(owner)
            && self
                .thread
                .compare_exchange(owner, thread, Acquire, Relaxed)
                .is_ok()
    }

    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: `create` mapped the blocks for good, and attached the ring.
        unsafe { Buffer::new(&self.ring, &CONFIG.layout, self.words) }
    }

    fn tail(&self) -> &[Word] {
        // SAFETY: the tail follows the blocks.
        unsafe { slice::from_raw_parts(self.words.add(block_words()), tail::WORDS) }
    }

    /// Keeps the file's count of lost records right, in case the program is killed next.
    pub fn update_tail(&self) {
        let totals = self.buffer().totals().unwrap_or_default();
        let stream = self.buffer().contents().0;
        let ([made_low, made_high], [lost_low, lost_high]) =
            (split(totals.made), split(totals.lost));
        let shape = frame::shape(frame::TAIL, tail::WORDS) | frame::OPEN;
        let words = [
            shape,
            CONFIG.layout.identity,
            stream,
            totals.blocks,
            made_low,
            made_high,
            lost_low,
            lost_high,
        ];
        self.tail()
            .iter()
            .skip(frame::SHAPE)
            .zip(words)
            .for_each(|(place, word)| place.0.store(word, Release));
    }

    /// Gives every frame its checksum. The lane can still be used afterwards.
    pub fn finish(&self) {
        if self.ring.is_cleared() && !CONFIG.platform.streams() {
            self.empty_blocks();
        }
        self.buffer().close(self);
        self.update_tail();
        seal(self.tail(), frame::TAIL);
    }

    fn empty_blocks(&self) {
        self.buffer()
            .slots()
            .for_each(|block| start_frame(block.0, frame::shape(frame::UNUSED, block.0.len())));
    }
}

impl Store for Lane {
    fn uninterrupted<T>(&self, change: impl FnOnce() -> T) -> T {
        // A handler that left by `siglongjmp` would leave the change half done.
        let _mask = sys::Mask::new();
        change()
    }

    /// The block keeps its full length, since the next frame of the file follows it.
    fn close(&self, block: Block<'_>, _: usize) {
        seal(block.0, frame::BLOCK);
        self.unsaved.set(self.unsaved.get() + 1);
    }

    fn lap(&self, cleared: bool) {
        let unsaved = self.unsaved.replace(0).min(CONFIG.layout.blocks as usize)
            * CONFIG.layout.block_words as usize;
        if let Some(output) = process().output.filter(|_| CONFIG.platform.streams()) {
            // SAFETY: a lap starts at the first block.
            let words = unsafe { slice::from_raw_parts(self.words, unsaved) };
            // If this fails the blocks are overwritten, which the next block's header counts.
            output
                .open()
                .and_then(|file| output.append(&file, output::bytes(words)));
        }
        if cleared {
            self.empty_blocks();
        }
    }

    /// A reader of the file has no cursor, and stops at the first zero word.
    fn prepare(&self, block: Block<'_>) {
        let records = block.0.get(block::HEADER_WORDS..).unwrap_or_default();
        // SAFETY: the block is aligned to, and a multiple of, eight bytes, and is this thread's to write.
        (0..records.len() / 2).for_each(|pair| unsafe {
            ptr::write_volatile(records.as_ptr().cast::<u64>().cast_mut().add(pair), 0)
        });
    }
}
