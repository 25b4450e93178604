//! The collector: a process that saves the arena to the trace file, until nobody else has the arena.
//!
//! It is a copy of the program that keeps nothing of it but the recorder's own image. So whatever
//! happens to the file happens to the collector, and whatever kills the program leaves it running.

mod name;
mod output;
mod saver;

use core::ops::Range;

use self::output::Output;
use self::saver::Saver;
use super::arena::Arena;
use super::program::{self, Environment};
use super::sys::{self, File, MILLISECOND, PAGE, Segment};
use crate::format::frame;
use crate::sync::{Acquire, Relaxed, Release};

const STACK_BYTES: usize = 128 << 10;

/// How often all is saved, and not only the blocks that are full.
const SWEEP_NS: u64 = 50 * MILLISECOND;
/// It sleeps for an eighth of the time that the program has been quiet, within these bounds.
const SLEEP_NS: Range<u64> = MILLISECOND / 2..20 * MILLISECOND;

const NOT_BY_EXIT: &[u8] = b"the program was killed, crashed, or called `_exit` or `exec`";

/// What the program asks for.
struct Request {
    name: &'static [u8],
    process: u32,
    /// See [`program::process_mark`].
    mark: u32,
    /// Whether someone reads the file as it grows.
    is_watched: bool,
}

/// Starts a collector if `TLD_OUTPUT` asks for one, or says on standard error why it cannot.
/// Signals must be blocked, and stay so in the collector.
pub fn start(environment: &Environment) -> Option<Arena> {
    let request = Request {
        name: environment.get(b"TLD_OUTPUT=")?,
        process: sys::process_id(),
        mark: program::process_mark(),
        is_watched: environment.get(b"TLD_WATCHED=").is_some(),
    };
    let Some(arena) = Arena::shared() else {
        complain(&request, b"there is no System V shared memory for it");
        return None;
    };
    if spawn(&arena, &request).is_none() {
        arena.discard();
        return None;
    }
    Some(arena)
}

fn complain(request: &Request, reason: &[u8]) {
    let start = b"tld: cannot write the trace to `";
    for text in [start, request.name, b"`; ", reason, b"\n"] {
        sys::complain(text);
    }
}

/// A go-between opens the file and forks the collector, which is an orphan once that has ended.
/// A program that would adopt it gets it at once, as a child that `wait` does not see.
fn spawn(arena: &Arena, request: &Request) -> Option<()> {
    let (header, segment, stack) = (arena.header(), arena.segment?, sys::map(STACK_BYTES)?);
    let stack_range = stack.addr().get()..stack.addr().get() + STACK_BYTES;
    let as_sibling = sys::adopts_orphans();
    let go_between = || {
        let Some(output) = name::open(request, segment) else {
            header.is_refused.store(true, Relaxed);
            return;
        };
        header.is_awaited.store(output.was_reserved, Relaxed);
        output.file.close_all_others();
        sys::become_daemon(b"tld-collector\0");
        match sys::fork(as_sibling) {
            Some(false) => header.has_collector.store(true, Release),
            Some(true) => {
                let (arena, is_watched) = (*arena, request.is_watched);
                let mut first_process = None;
                // Valgrind needs the libraries that it has loaded, and may not know `pidfd_open`.
                if !sys::is_under_valgrind() {
                    first_process = File::of_process(request.process);
                    // SAFETY: from here on, only these and the image are used.
                    unsafe { keep_only([arena.addresses(), stack_range.clone()]) };
                }
                collect(arena, segment, output, is_watched, first_process);
                sys::exit()
            }
            None => {}
        }
    };
    // SAFETY: the stack is new, and nothing uses it once the go-between has ended.
    unsafe {
        sys::run_apart(stack.add(STACK_BYTES).as_ptr(), go_between);
        sys::unmap(stack_range.clone());
    }
    if header.has_collector.load(Acquire) {
        return Some(());
    }
    let reason: &[u8] = match header.is_refused.load(Relaxed) {
        true => b"TLD_OUTPUT must name a writable file",
        false => b"no process can be started to save it",
    };
    complain(request, reason);
    None
}

/// Lets go of the program's memory, and of the arenas of its other traced images.
///
/// # Safety
/// Nothing else may be used afterwards, but the image and new mappings.
#[inline(never)]
unsafe fn keep_only([arena, stack]: [Range<usize>; 2]) {
    const END: usize = (1 << 47) - PAGE;
    let Some(image) = program::image() else {
        return;
    };
    let (kept, mut done) = ([image, arena, stack, END..END + 1], 0);
    let next = |done| {
        let later = kept.iter().filter(move |range| range.end > done);
        later.min_by_key(|range| range.start)
    };
    while let Some(range) = next(done) {
        // SAFETY: the caller's promise.
        unsafe { sys::unmap(done..range.start / PAGE * PAGE) };
        done = range.end.next_multiple_of(PAGE);
    }
}

#[inline(never)]
fn collect(
    arena: Arena,
    segment: Segment,
    output: Output,
    is_watched: bool,
    mut first_process: Option<File>,
) -> Option<()> {
    sys::try_to_raise_priority();
    let header = arena.header();
    let mut saver = Saver::new(arena, output, is_watched)?;
    let (mut swept, mut busy) = (sys::monotonic_ns(), sys::monotonic_ns());
    loop {
        let now = sys::monotonic_ns();
        let is_last = segment.users() <= 1 || saver.output.is_recalled();
        let is_exiting = header.is_exiting.load(Acquire);
        let is_ending = is_last || is_exiting && !saver.output.has_end;
        let sweeps = is_ending || now - swept >= SWEEP_NS;
        let blocks = saver.save(sweeps, is_ending);
        if is_ending && !saver.output.has_end {
            match header.fault.bytes() {
                _ if is_exiting => saver.output.end(frame::END, b""),
                Some(fault) => saver.output.end(frame::SIGNAL, fault.as_flattened()),
                None => saver.output.end(frame::END, NOT_BY_EXIT),
            };
            header.is_whole.store(true, Release);
        }
        if is_last {
            header.stop_waiting();
            return Some(());
        }
        if sweeps {
            saver.output.count_sweep();
            swept = now;
        }
        if blocks > 0 {
            busy = now;
        }
        // A round that was long has left the program time to fill more.
        if sys::monotonic_ns() - now < SLEEP_NS.start {
            let time = ((now - busy) / 8).clamp(SLEEP_NS.start, SLEEP_NS.end);
            match &first_process {
                Some(process) if process.wait(time) => first_process = None,
                Some(_) => {}
                None => sys::nap(time),
            }
        }
    }
}
