//! A script's tables, as open frames in a shared mapping of the trace file. Forked children share them.

use core::slice;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use super::output::{seal, start_frame};
use super::{__tld_begin, process, sys};
use crate::format::{chunk, frame, record};
use crate::ring::{Sample, Word};
use crate::sync::{Acquire, Relaxed, Release};
use crate::table::state::{self, PART_WORDS};

const FRAME_WORDS: usize = chunk::HEADER_WORDS + PART_WORDS;

/// How often a thread tries for the lock at once, and then after a nap: a second or two in all.
const SPINS: u32 = 200;
const NAPS: u32 = 20_000;
const NAP_NS: u64 = 50_000;

const HELD: u32 = 1;
/// Its holder may be a child that was killed, so nobody waits for it any more.
const STUCK: u32 = 2;

/// This lives in memory that forked children share.
struct Shared {
    lock: AtomicU32,
    frames: &'static [Word],
}

static SHARED: AtomicPtr<Shared> = AtomicPtr::new(core::ptr::null_mut());

fn shared() -> Option<&'static Shared> {
    // SAFETY: it is null, or what `create` mapped for good.
    unsafe { SHARED.load(Acquire).as_ref() }
}

/// Makes room for `words` of tables, once. `__tld_begin` calls this.
pub fn create(words: usize) -> Option<()> {
    (words > 0).then_some(())?;
    // Whole pairs of words keep the frames that follow aligned.
    let length = words.div_ceil(PART_WORDS) * chunk::HEADER_WORDS + words.next_multiple_of(2);
    let memory = sys::map_shared(length * 4)?;
    // SAFETY: the mapping is that large, and zeroed.
    let mut frames = unsafe { slice::from_raw_parts(memory.cast::<Word>().as_ptr(), length) };
    for (index, part) in frames.chunks(FRAME_WORDS).enumerate() {
        let position = index * PART_WORDS;
        let bytes = (words - position).min(PART_WORDS) * 4;
        let place = [position * 4, 0, bytes, words * 4];
        let header = part.iter().skip(chunk::POSITION).zip(place);
        header.for_each(|(word, value)| word.set(value as u32));
    }
    reopen(frames);
    if let Some(mapped) = process().output.and_then(|file| file.append_mapped(frames)) {
        // SAFETY: the new mapping is as large, and nothing else has seen the old one.
        unsafe {
            frames = slice::from_raw_parts(mapped.cast().as_ptr(), length);
            sys::unmap(memory, length * 4);
        }
    }
    let shared = sys::map_shared(size_of::<Shared>())?.cast::<Shared>();
    let lock = AtomicU32::new(0);
    // SAFETY: the mapping is large enough, and ours alone.
    unsafe { shared.write(Shared { lock, frames }) };
    SHARED.store(shared.as_ptr(), Release);
    Some(())
}

fn reopen(frames: &[Word]) {
    for part in frames.chunks(FRAME_WORDS) {
        start_frame(part, frame::shape(frame::TABLES, part.len()) | frame::OPEN);
    }
}

impl Shared {
    /// Signals must be blocked. Yielding would not do: the holder may have a lower real-time priority.
    fn lock(&self) -> bool {
        for attempt in 0..SPINS + NAPS {
            match self.lock.compare_exchange(0, HELD, Acquire, Relaxed) {
                Ok(_) => return true,
                Err(STUCK) => return false,
                Err(_) if attempt < SPINS => core::hint::spin_loop(),
                Err(_) => sys::nap(NAP_NS),
            }
        }
        let _ = self.lock.compare_exchange(HELD, STUCK, Relaxed, Relaxed);
        false
    }

    fn reopen_if_sealed(&self) {
        let shape = self.frames.get(frame::SHAPE);
        if shape.is_some_and(|shape| frame::flags(shape.get()) == 0) {
            reopen(self.frames);
        }
    }
}

/// Gives the frames their checksums, until a later destructor or a child changes them.
pub fn finish() {
    if let Some(shared) = shared().filter(|shared| shared.lock()) {
        let parts = shared.frames.chunks(FRAME_WORDS);
        parts.for_each(|part| seal(part, frame::TABLES));
        shared.lock.store(0, Release);
    }
}

/// Blocks signals and takes the lock. Returns the first frame, or null if the clause cannot run.
#[unsafe(no_mangle)]
extern "C" fn __tld_lock_tables(held: &mut core::mem::MaybeUninit<sys::Mask>) -> *const Word {
    __tld_begin();
    let Some(shared) = shared() else {
        return core::ptr::null();
    };
    let mask = sys::Mask::new();
    let is_locked = shared.lock();
    shared.reopen_if_sealed();
    if !is_locked {
        let missed = shared.frames.get(chunk::HEADER_WORDS + state::MISSED);
        missed.map(|count| count.0.fetch_add(1, Relaxed));
        return core::ptr::null();
    }
    held.write(mask);
    shared.frames.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn __tld_unlock_tables(_held: sys::Mask) {
    if let Some(shared) = shared() {
        shared.lock.store(0, Release);
    }
}

/// Reads the time and the CPU, as for a record.
#[unsafe(no_mangle)]
extern "C" fn __tld_read_clock(sample: &mut Sample) {
    __tld_begin();
    let (cpu, _) = process().clock.read(sample);
    sample.context = [(cpu % u32::from(record::IN_INTERRUPT)) << 16, 0, 0, 0, 0];
}

/// Adds the thread, which takes a system call.
#[unsafe(no_mangle)]
extern "C" fn __tld_read_context(sample: &mut Sample) {
    sample.context[1] = sys::thread_id();
}
