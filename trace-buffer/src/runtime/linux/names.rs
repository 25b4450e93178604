//! The names that threads have been given. To ask the kernel would be a system call, so guards tell them.

use core::sync::atomic::AtomicU32;

use super::lane::Lane;
use super::thread::{self, Writer};
use super::{CONFIG, arena};
use crate::format::{name, record};
use crate::ring::{Word, longest_record};
use crate::sync::{Acquire, Relaxed, Release, SeqCst, fence};

/// Linux keeps 15 bytes and a zero.
const TEXT_WORDS: usize = 4;
const MARKER_WORDS: usize = 2 + TEXT_WORDS;
/// How many places in a row a thread may have.
const TRIES: usize = 8;

struct Named {
    thread: AtomicU32,
    text: [AtomicU32; TEXT_WORDS],
}

static NAMED: [Named; 1024] = [const {
    Named {
        thread: AtomicU32::new(0),
        text: [const { AtomicU32::new(0) }; _],
    }
}; _];
static RENAMES: AtomicU32 = AtomicU32::new(0);

fn places(thread: u32) -> impl Iterator<Item = &'static Named> {
    (0..TRIES).map(move |step| &NAMED[(thread as usize + step) % NAMED.len()])
}

fn find(thread: u32) -> Option<&'static Named> {
    places(thread).find(|named| named.thread.load(Acquire) == thread)
}

/// The id of a `pthread_t`, or for null the caller's. Zero if it is not known.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_thread_id(handle: *const u8) -> u32 {
    match arena() {
        Some(arena) if handle.is_null() => Writer::current(arena, 0).thread,
        // SAFETY: the program is about to give the same handle to the C library.
        Some(_) => unsafe { thread::id_of(handle) },
        None => 0,
    }
}

/// Notes a name that the kernel has accepted.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_name_thread(thread: u32, text: *const u8) {
    let Some(arena) = arena().filter(|_| thread != 0) else {
        return;
    };
    let claim = |named: &&Named| {
        let before = named.thread.compare_exchange(0, thread, Relaxed, Relaxed);
        before.is_ok() || before == Err(thread)
    };
    // The threads that came first are the likeliest to be still there.
    let Some(named) = places(thread).find(claim).or(places(thread).last()) else {
        return;
    };
    // SAFETY: the kernel has read as much.
    let bytes = (0..4 * TEXT_WORDS - 1).map(|index| unsafe { *text.add(index) });
    let mut bytes = bytes.take_while(|&byte| byte != 0);
    for word in &named.text {
        let four = core::array::from_fn(|_| bytes.next().unwrap_or(0));
        word.store(u32::from_ne_bytes(four), Relaxed);
    }
    named.thread.store(thread, Release);
    RENAMES.fetch_add(1, Release);
    fence(SeqCst);
    let own = arena.lanes().filter(|lane| lane.thread() == thread);
    own.for_each(|lane| lane.state.ring.interrupt_fast_path());
}

/// For a script. The text's last byte is always zero. Null if there is none.
#[unsafe(no_mangle)]
extern "C" fn __tld_thread_name(thread: u32) -> *const u8 {
    find(thread).map_or(core::ptr::null(), |named| named.text.as_ptr().cast())
}

/// A thread's name, on its way into a block.
pub struct Introduction {
    thread: u32,
    named: &'static Named,
    renames: u32,
}

impl Introduction {
    /// `None` if the thread has no name, or a record of `words` leaves no room for one.
    pub fn new(thread: u32, words: usize) -> Option<Self> {
        let renames = RENAMES.load(Acquire);
        let fits = words + MARKER_WORDS <= longest_record(CONFIG.layout.block_words as usize);
        (renames != 0 && fits).then_some(())?;
        let named = find(thread)?;
        Some(Self {
            thread,
            named,
            renames,
        })
    }

    pub fn words(&self) -> usize {
        MARKER_WORDS
    }

    /// Writes it at the cursor unless the block has it, and returns the cursor.
    ///
    /// # Safety
    /// The lane is held, and `cursor` has room for [`Self::words`].
    pub unsafe fn write(&self, lane: &Lane, cursor: *mut Word) -> *mut Word {
        let (stream, blocks) = lane.buffer().contents();
        let block = blocks
            .end
            .wrapping_add(stream << 4)
            .wrapping_add(self.renames << 16);
        let tag = u64::from(block) << 32 | u64::from(self.thread);
        if lane.state.introduced.swap(tag, Relaxed) == tag {
            return cursor;
        }
        // SAFETY: the caller's promise.
        let [first, id, text @ ..] = unsafe { &*cursor.cast::<[Word; MARKER_WORDS]>() };
        id.set(self.thread);
        (text.iter().zip(&self.named.text)).for_each(|(to, from)| to.set(from.load(Relaxed)));
        let shape = name::TASK << name::KIND_SHIFT | (4 * TEXT_WORDS as u32) << name::LENGTH_SHIFT;
        // In a core file the first word is what commits.
        first.0.store(u32::from(record::NAME) | shape, Release);
        let after = cursor.wrapping_add(MARKER_WORDS);
        lane.state.ring.fast.cursor.store(after, Release);
        after
    }
}
