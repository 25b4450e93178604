//! The runtime on Linux: rings in shared memory, which a process outside the program saves.
//!
//! Once it is set up, the program's threads hold no descriptor and make no system call to record.
//!
//! ```text
//! arena      the memory, and which lane a thread gets     collector   the process that saves it
//! lane       a ring and its lock                          thread      who is writing
//! tables     a script's tables                            text        strings that may not be there
//! faults     where the program crashed                    names       what threads are called
//! ```

mod arena;
mod clock;
mod collector;
mod faults;
mod frames;
mod lane;
mod names;
mod program;
mod sys;
mod tables;
mod text;
mod thread;

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicU8, AtomicU64};

use self::arena::Arena;
use self::lane::State;
use self::names::Introduction;
pub use self::program::Config;
pub use self::program::Environment;
#[cfg(tld_shell)]
pub use self::sys::complain;
use self::thread::Writer;
use super::CONFIG;
use crate::drain::Position;
use crate::format::record;
use crate::ring::{Buffer, Sample, Word};
use crate::sync::{Acquire, Relaxed, Release};

/// What is set up once, before the first record.
struct Process {
    arena: Option<Arena>,
    constants: &'static [u8],
}

struct Once {
    state: AtomicU8,
    process: UnsafeCell<Process>,
}

// SAFETY: `process` is written only by the thread that moved `state` to `STARTING`, before `READY`.
unsafe impl Sync for Once {}

const STARTING: u8 = 1;
const READY: u8 = 2;

static ONCE: Once = Once {
    state: AtomicU8::new(0),
    process: UnsafeCell::new(Process {
        arena: None,
        constants: &[],
    }),
};

/// Records that came before it could be told where they are to go.
static TOO_EARLY: AtomicU64 = AtomicU64::new(0);

fn process() -> Option<&'static Process> {
    // SAFETY: nothing writes it any more.
    (ONCE.state.load(Acquire) == READY).then(|| unsafe { &*ONCE.process.get() })
}

/// Sets the process up if this is its first record, and it can be.
fn arena() -> Option<&'static Arena> {
    if process().is_none() {
        set_up(&Environment::find()?);
    }
    process()?.arena.as_ref()
}

fn constants() -> &'static [u8] {
    process().map_or(&[], |process| process.constants)
}

#[cold]
fn set_up(environment: &Environment) {
    let _blocked = sys::BlockedSignals::new();
    let state = &ONCE.state;
    if state
        .compare_exchange(0, STARTING, Acquire, Acquire)
        .is_ok()
    {
        clock::calibrate();
        frames::detect_instructions();
        let arena = collector::start(environment).or_else(Arena::private);
        let arena = arena.filter(|arena| thread::set_up(arena).is_some());
        if let Some(arena) = arena {
            let laneless = &arena.header().laneless;
            laneless.store(TOO_EARLY.load(Relaxed), Relaxed);
        }
        let constants = CONFIG.platform.constants();
        // SAFETY: we won the exchange.
        unsafe { ONCE.process.get().write(Process { arena, constants }) };
        state.store(READY, Release);
    }
    while process().is_none() {
        sys::nap(sys::MILLISECOND / 10);
    }
}

/// A constructor calls this.
#[unsafe(no_mangle)]
extern "C" fn __tld_begin() {
    set_up(&Environment::find().unwrap_or(Environment::Initial(&[])));
    thread::find_id_offset();
    faults::catch_all();
}

/// A destructor calls this. It returns once the trace file is whole.
#[unsafe(no_mangle)]
extern "C" fn __tld_end() {
    let is_first = |arena: &&Arena| thread::process_number(arena) == 1;
    let arena = arena().filter(|arena| arena.segment.is_some());
    if let Some(header) = arena.filter(is_first).map(Arena::header) {
        header.is_exiting.store(true, Release);
        if !header.is_awaited.load(Relaxed) {
            header.wait_for(|| header.is_whole.load(Acquire).then_some(()));
        }
    }
}

/// Every ring of this process, and how far it has been drained.
pub fn buffers() -> impl Iterator<Item = (Buffer<'static>, *mut Position)> {
    let arena = process().and_then(|process| process.arena);
    let own = arena.as_ref().map(thread::process_number);
    let lanes = arena.into_iter().flat_map(|arena| arena.lanes());
    lanes
        .filter(move |lane| Some(lane.process()) == own)
        .map(|lane| (lane.buffer(), lane.state.position.get()))
}

pub fn try_lock(lock: &AtomicU8) -> bool {
    lock.swap(1, Acquire) == 0
}

/// Nothing is masked: to the switches, a signal handler is like another thread.
pub struct Mask;

impl Mask {
    pub fn new() -> Self {
        Self
    }
}

impl Drop for Mask {
    fn drop(&mut self) {}
}

/// Where a record goes: `struct tld_grant`.
#[repr(C)]
struct Grant {
    lane: &'static State,
    counter: u32,
}

/// Locks a lane and makes room in it for a record of `words` that starts with `code`, for a shim
/// whose stack is at `stack`. Null means that it is not to be written, and that nothing is locked.
#[unsafe(no_mangle)]
extern "C" fn __tld_reserve(
    grant: &mut core::mem::MaybeUninit<Grant>,
    stack: usize,
    code: u32,
    words: usize,
) -> *mut Word {
    let is_exit = record::is_exit(code as u16);
    if !super::admit(is_exit) {
        return core::ptr::null_mut();
    }
    let Some(arena) = arena() else {
        TOO_EARLY.fetch_add(1, Relaxed);
        return core::ptr::null_mut();
    };
    let writer = (!clock::is_forgone()).then(|| Writer::current(arena, stack));
    let take = |writer| {
        arena
            .take_lane(&writer, arena.spare_blocks(is_exit))
            .zip(Some(writer))
    };
    let Some((lane, writer)) = writer.and_then(take) else {
        arena.header().laneless.fetch_add(1, Relaxed);
        return core::ptr::null_mut();
    };

    let mut sample = Sample::default();
    let (cpu, key) = clock::read(&mut sample);
    sample.context[0] = u32::from(record::CONTEXT) | (cpu % u32::from(record::IN_INTERRUPT)) << 16;
    sample.context[1] = writer.thread;
    let buffer = lane.buffer();
    buffer.ring.fast.key[0].set(key);
    let name = Introduction::new(writer.thread, words);
    let room = words + name.as_ref().map_or(0, Introduction::words);
    let mut place = super::reserve(&buffer, &lane, &sample, room);
    if let Some(name) = name.filter(|_| !place.is_null()) {
        // SAFETY: room has just been made for it.
        place = unsafe { name.write(&lane, place) };
    }
    lane.update_tail();
    if is_exit && !lane.has_spare(arena.spare_blocks(false)) {
        buffer.ring.interrupt_fast_path();
    }
    if place.is_null() {
        lane.release();
    }
    // Making room is no part of the call that begins here.
    let later = (!is_exit).then(|| clock::read_again(key)).flatten();
    grant.write(Grant {
        lane: lane.state,
        counter: later.unwrap_or(sample.counter),
    });
    place
}
