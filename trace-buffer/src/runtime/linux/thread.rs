//! Who is writing a record, found without a system call and without thread-local storage.
//!
//! A library's thread-local storage either runs out or is allocated on first use. So shims read the
//! thread's id where the C library keeps it, and look that up in a table.

use core::arch::asm;
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::arena::Arena;
use super::lane::State;
use super::{CONFIG, clock, sys};
use crate::sync::Relaxed;

/// Linux's thread ids have at most this many bits. A process's number takes the next 20.
const ID_BITS: u32 = 22;
const ID_MASK: u64 = (1 << ID_BITS) - 1;
const PROCESS_MASK: u32 = (1 << 20) - 1;
const HINTS: usize = 2048;

/// `struct tld_threads`. A forked child finds it zeroed, and so leaves its parent's lanes alone.
#[repr(C, align(4096))]
struct Threads {
    id_offset: AtomicUsize,
    /// This process's number, above a thread's id.
    process: AtomicUsize,
    has_rdpid: AtomicUsize,
    /// By the low bits of a thread's id: the lane that it last used. It may be another's by now.
    hints: [AtomicPtr<State>; HINTS],
}

#[unsafe(export_name = "__tld_threads")]
static THREADS: Threads = Threads {
    id_offset: AtomicUsize::new(0),
    process: AtomicUsize::new(0),
    has_rdpid: AtomicUsize::new(0),
    hints: [const { AtomicPtr::new(core::ptr::null_mut()) }; _],
};

/// How far from the thread pointer the C library keeps a thread's id. Zero if that is not known.
static ID_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// The threads that this process and its ancestors have seen: the C library's id, the true one, and
/// the process's number.
static SEEN: [AtomicU64; 512] = [const { AtomicU64::new(0) }; _];

/// Makes ready for the first record of the first process.
pub fn set_up(arena: &Arena) -> Option<()> {
    sys::wipe_on_fork((&raw const THREADS).addr(), size_of::<Threads>())?;
    find_id_offset();
    Writer::current(arena, 0);
    Some(())
}

/// An old glibc stores the first thread's id only after the earliest calls.
pub fn find_id_offset() {
    /// Those of musl, of musl before 1.2.1, and of glibc. Each is checked before it is believed.
    const OFFSETS: [usize; 3] = [0x30, 0x38, 0x2D0];
    let id = sys::thread_id();
    let found = OFFSETS.into_iter().find(|&at| thread_word(at) == id);
    ID_OFFSET.store(found.unwrap_or(0), Relaxed);
}

fn thread_word(offset: usize) -> u32 {
    let word;
    // SAFETY: the offsets lie in the C library's description of the thread.
    unsafe {
        asm!("mov {:e}, fs:[{}]", out(reg) word, in(reg) offset, options(nostack, readonly));
    }
    word
}

/// Zero if it is not known.
///
/// # Safety
/// `handle` is a `pthread_t`, which on x86-64 is its thread's pointer.
pub unsafe fn id_of(handle: *const u8) -> u32 {
    match ID_OFFSET.load(Relaxed) {
        0 => 0,
        // SAFETY: the offset lies in the C library's description of the thread.
        offset => unsafe { handle.add(offset).cast::<u32>().read_volatile() },
    }
}

/// This process's number among those that share the arena, from 1.
pub fn process_number(arena: &Arena) -> u32 {
    if THREADS.process.load(Relaxed) == 0 {
        let number = arena.header().processes.fetch_add(1, Relaxed) % PROCESS_MASK + 1;
        let shifted = (number as usize) << ID_BITS;
        let _ = (THREADS.process).compare_exchange(0, shifted, Relaxed, Relaxed);
    }
    (THREADS.process.load(Relaxed) >> ID_BITS) as u32
}

/// The child of a `fork` that the C library did not hear of has its parent's id there.
fn true_id(library_id: u32, process: u32) -> u32 {
    let seen = &SEEN[library_id as usize % SEEN.len()];
    let entry = seen.load(Relaxed);
    let id = if entry & ID_MASK != library_id.into() {
        library_id
    } else if entry >> (2 * ID_BITS) == process.into() {
        return (entry >> ID_BITS & ID_MASK) as u32;
    } else {
        sys::thread_id()
    };
    let above = u64::from(process) << ID_BITS | u64::from(id);
    seen.store(above << ID_BITS | u64::from(library_id), Relaxed);
    id
}

/// A thread that is about to write a record.
pub struct Writer {
    pub process: u32,
    pub thread: u32,
    /// The address of its shim's frame.
    pub stack: usize,
    /// What its shims know it by, as `generators/linux/port.c.j2` computes that. Zero if they
    /// cannot tell it from another thread, and must always ask.
    pub badge: usize,
    hint: &'static AtomicPtr<State>,
}

impl Writer {
    pub fn current(arena: &Arena, stack: usize) -> Self {
        let (process, offset) = (process_number(arena), ID_OFFSET.load(Relaxed));
        let library_id = thread_word(offset);
        let mut badge = library_id as usize + ((process as usize) << ID_BITS);
        let thread = if offset == 0 || CONFIG.platform.clones {
            // A child of `clone` differs from its parent only by its stack.
            let thread = sys::thread_id();
            let is_known = offset != 0 && thread == library_id;
            badge = usize::from(is_known) * (badge + (stack >> 13 << 42));
            thread
        } else {
            true_id(library_id, process)
        };
        let id = if badge == 0 { thread } else { library_id };
        Self {
            process,
            thread,
            stack,
            badge,
            hint: &THREADS.hints[id as usize % HINTS],
        }
    }

    pub fn hint(&self) -> *const State {
        self.hint.load(Relaxed)
    }

    /// Has this thread's shims try `lane` first.
    pub fn set_hint(&self, lane: &State) {
        let has_rdpid = clock::has_rdpid();
        THREADS.has_rdpid.store(has_rdpid.into(), Relaxed);
        THREADS.id_offset.store(ID_OFFSET.load(Relaxed), Relaxed);
        self.hint.store((&raw const *lane).cast_mut(), Relaxed);
    }
}
