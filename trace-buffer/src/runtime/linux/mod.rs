//! The runtime on Linux: a ring for each thread, in a shared mapping of the trace file.
//!
//! Signals cannot be masked cheaply, so a handler that interrupts a record gets a ring of its own.

mod checksum;
mod clock;
mod lane;
mod output;
mod program;
mod sys;
mod tables;

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize, compiler_fence};

use self::checksum::Checksum;
use self::clock::Clock;
use self::lane::{Lane, Lanes};
use self::output::Output;
pub use self::program::Config;
pub use self::sys::Mask;
#[cfg(tld_shell)]
pub use self::{program::variable, sys::complain};
use super::CONFIG;
use crate::drain::Position;
use crate::format::record;
use crate::ring::{Buffer, Sample, Word};
use crate::sync::{Acquire, Relaxed, Release, SeqCst};

/// How many records of one thread can be in progress at once. It is a power of two.
const DEPTHS: usize = 4;
/// A signal handler's frames lie at least this far below those that it interrupts.
const SIGNAL_FRAME_BYTES: usize = 512;
/// A thread that could not get a ring tries again after this many records.
const RETRY_RECORDS: u32 = 10_000;

/// What is set up once, before the first record.
struct Process {
    clock: Clock,
    checksum: Checksum,
    output: Option<&'static Output>,
    lanes: Option<&'static Lanes>,
    /// The next stream's number, shared with forked children.
    streams: Option<&'static AtomicU32>,
}

impl Process {
    fn next_stream(&self) -> u32 {
        self.streams
            .map_or(0, |streams| streams.fetch_add(1, Relaxed))
    }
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
        clock: Clock::KERNEL,
        checksum: Checksum::PORTABLE,
        output: None,
        lanes: None,
        streams: None,
    }),
};

/// Only for callers that [`__tld_begin`] has returned to, or that it calls.
fn process() -> &'static Process {
    // SAFETY: no reference is held across the writes in `__tld_begin`.
    unsafe { &*ONCE.process.get() }
}

/// Sets the process up. A constructor calls this, unless a record comes first.
#[unsafe(no_mangle)]
extern "C" fn __tld_begin() {
    if ONCE.state.load(Acquire) == READY {
        return;
    }
    let _mask = Mask::new();
    if ONCE
        .state
        .compare_exchange(0, STARTING, Acquire, Acquire)
        .is_ok()
    {
        let process = ONCE.process.get();
        // SAFETY: we won the exchange. The mappings are large enough, zeroed and never unmapped.
        unsafe {
            (*process).clock = Clock::calibrate();
            (*process).checksum = Checksum::detect();
            (*process).lanes =
                sys::map_private(size_of::<Lanes>()).map(|memory| memory.cast().as_ref());
            (*process).streams =
                sys::map_shared(size_of::<AtomicU32>()).map(|memory| memory.cast().as_ref());
            (*process).output = program::variable(b"TLD_OUTPUT=").and_then(Output::create);
        }
        tables::create(CONFIG.platform.table_words);
        ONCE.state.store(READY, Release);
    }
    while ONCE.state.load(Acquire) != READY {
        sys::yield_now();
    }
}

/// Finishes the trace file. A destructor calls this.
#[unsafe(no_mangle)]
extern "C" fn __tld_end(thread: &Thread) {
    __tld_begin();
    let Some(output) = process().output else {
        return;
    };
    let _mask = Mask::new();
    let id = sys::thread_id();
    // Threads that still run keep their open blocks, as does a record that `exit` has interrupted.
    let is_ours = |lane: &Lane| lane.thread() == id && thread.busy.load(Relaxed) == 0;
    lanes()
        .filter(|lane| is_ours(lane) || lane.take_over(id))
        .for_each(Lane::finish);
    tables::finish();
    output.finish();
}

fn lanes() -> impl Iterator<Item = &'static Lane> {
    let lanes = if ONCE.state.load(Acquire) == READY {
        process().lanes
    } else {
        None
    };
    lanes.into_iter().flat_map(Lanes::iter)
}

/// Every ring, and how far it has been drained.
pub fn buffers() -> impl Iterator<Item = (Buffer<'static>, *mut Position)> {
    lanes().map(|lane| (lane.buffer(), lane.position.get()))
}

pub fn try_lock(lock: &AtomicU8) -> bool {
    lock.swap(1, Acquire) == 0
}

/// A thread's own variables: `struct tld_thread`.
#[repr(C)]
struct Thread {
    /// While a record is in progress, its shim's stack address with its depth in the low bits.
    busy: AtomicUsize,
    /// The lane for each depth. Shims use the first.
    lanes: [Cell<Option<&'static Lane>>; DEPTHS],
    retry_in: Cell<u32>,
}

impl Thread {
    fn lane(&self, depth: usize) -> Option<&'static Lane> {
        self.lanes.get(depth)?.get().filter(|lane| lane.is_usable())
    }

    #[cold]
    fn acquire_lane(&self, depth: usize) -> Option<&'static Lane> {
        if let Some(left) = self.retry_in.get().checked_sub(1) {
            self.retry_in.set(left);
            return None;
        }
        __tld_begin();
        let _mask = Mask::new();
        let lane = process().lanes.and_then(Lanes::acquire);
        self.lanes.get(depth)?.set(lane);
        self.retry_in
            .set(if lane.is_some() { 0 } else { RETRY_RECORDS });
        lane
    }

    /// Whether the record marked `busy` was left for good, by a `siglongjmp` out of a handler.
    fn was_abandoned(busy: usize, stack: usize) -> bool {
        stack + SIGNAL_FRAME_BYTES > busy && !sys::on_alternate_stack()
    }
}

/// Where a record goes: `struct tld_grant`.
#[repr(C)]
struct Grant {
    lane: Option<&'static Lane>,
    /// What `Thread::busy` was before this record, and is to be after it.
    outer: usize,
    counter: u32,
}

/// Makes room for a record of `words` that starts with `code`, for a shim whose stack is at `stack`.
/// Null means that it is not to be written.
#[unsafe(no_mangle)]
extern "C" fn __tld_reserve(
    thread: &Thread,
    grant: &mut Grant,
    stack: usize,
    code: u32,
    words: usize,
) -> *mut Word {
    if grant.outer != 0 && Thread::was_abandoned(grant.outer, stack) {
        let _mask = Mask::new();
        for lane in (0..=grant.outer % DEPTHS).filter_map(|depth| thread.lane(depth)) {
            lane.buffer().abandon(lane);
        }
        grant.outer = 0;
        thread.busy.store(0, Relaxed);
    }
    let depth = if grant.outer == 0 {
        0
    } else {
        grant.outer % DEPTHS + 1
    };
    if depth < DEPTHS {
        thread.busy.store((stack & !(DEPTHS - 1)) | depth, Relaxed);
        compiler_fence(SeqCst);
    }
    if !super::admit(record::is_exit(code as u16)) {
        return core::ptr::null_mut();
    }
    grant.lane = thread
        .lane(depth)
        .or_else(|| (depth < DEPTHS).then(|| thread.acquire_lane(depth))?);
    let Some(lane) = grant.lane else {
        process().output.map(Output::count_ringless);
        return core::ptr::null_mut();
    };

    let mut sample = Sample::default();
    let (cpu, key) = process().clock.read(&mut sample);
    sample.context[0] = u32::from(record::CONTEXT) | (cpu % u32::from(record::IN_INTERRUPT)) << 16;
    sample.context[1] = lane.thread();
    grant.counter = sample.counter;
    let buffer = lane.buffer();
    buffer.ring.fast.key[0].set(key);
    let place = super::reserve(&buffer, lane, &sample, words);
    lane.update_tail();
    // Making room may have written to the file, which is no part of the call that begins here.
    if !record::is_exit(code as u16) {
        grant.counter = process().clock.read_again(key).unwrap_or(sample.counter);
    }
    place
}
