//! All the memory that records go to. It is mapped once, since later the program may forbid that.
//!
//! It holds a script's tables, a header, the lanes and their blocks, in that order.

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::faults::Fault;
use super::lane::{Lane, State};
use super::sys::{self, Limit, PAGE, Segment, Sharing};
use super::tables::Tables;
use super::thread::Writer;
use super::{CONFIG, clock};
use crate::sync::{Acquire, Relaxed};

/// The address space that the blocks take, unless that would give too few or too many lanes.
const USUAL_BYTES: usize = 64 << 20;
const USUAL_LANES: Range<usize> = 16..1024;
/// The same where all of it would be resident.
const LOCKED_BYTES: usize = 16 << 20;
/// A thread and its signal handler.
const FEWEST_LANES: usize = 2;

/// After this many records that found their thread's lane held, that is taken to be for good.
const MAX_BYPASSES: u32 = 4096;

/// A thread waits for the collector in steps, and gives up after two seconds with no progress.
const STEP_NS: u64 = 50_000;
const STEPS: u32 = 40_000;

#[repr(C, align(128))]
pub struct Header {
    /// How many lanes have been handed out.
    used: AtomicU32,
    /// Where the search goes on for a lane to take from another thread.
    turn: AtomicU32,
    pub processes: AtomicU32,
    /// Records that found no lane, or no clock.
    pub laneless: AtomicU64,
    /// Changes whenever the collector has saved blocks.
    pub progress: AtomicU32,
    /// One more than `progress` was when waiting for the collector was last found to be in vain.
    stalled: AtomicU32,
    /// Whether the collector has started, and whether it could not have the file.
    pub has_collector: AtomicBool,
    pub is_refused: AtomicBool,
    /// Whether `tld run` waits for the collector, so that the program need not.
    pub is_awaited: AtomicBool,
    /// The program is exiting, and the collector has since made the file whole.
    pub is_exiting: AtomicBool,
    pub is_whole: AtomicBool,
    pub fault: Fault,
}

impl Header {
    /// Nobody is to wait for the collector until it makes progress.
    pub fn stop_waiting(&self) {
        let progress = self.progress.load(Relaxed);
        self.stalled.store(progress.wrapping_add(1), Relaxed);
    }

    /// Tries `attempt` until it succeeds or the collector stalls. It spins: to sleep is a system call.
    pub fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let (mut seen, mut steps) = (0, 0);
        loop {
            let progress = self.progress.load(Acquire);
            let result = attempt();
            if result.is_some() || self.stalled.load(Relaxed) == progress.wrapping_add(1) {
                return result;
            }
            steps = if progress == seen { steps + 1 } else { 0 };
            seen = progress;
            if steps == STEPS {
                self.stop_waiting();
            }
            clock::pause(STEP_NS);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Arena {
    start: NonNull<u8>,
    pub capacity: usize,
    /// The shared memory that it is, if there is a collector.
    pub segment: Option<Segment>,
}

fn ring_bytes() -> usize {
    CONFIG.layout.blocks as usize * CONFIG.layout.block_words as usize * 4
}

fn header_offset() -> usize {
    Tables::bytes().next_multiple_of(PAGE)
}

fn blocks_offset(capacity: usize) -> usize {
    let states = size_of::<Header>() + capacity * size_of::<State>();
    header_offset() + states.next_multiple_of(PAGE)
}

fn size(capacity: usize) -> usize {
    (blocks_offset(capacity) + capacity * ring_bytes()).next_multiple_of(PAGE)
}

/// The numbers of lanes to try, the best first.
fn capacities() -> impl Iterator<Item = usize> {
    let lanes_in = |bytes: usize| bytes.checked_div(ring_bytes()).unwrap_or(0);
    let mut allowed = sys::limit(Limit::AddressSpace) / 16;
    if CONFIG.platform.locks_memory {
        allowed = (allowed.min(sys::limit(Limit::LockedMemory) / 4)).min(LOCKED_BYTES);
    }
    let usual = lanes_in(USUAL_BYTES).clamp(USUAL_LANES.start, USUAL_LANES.end);
    let best = usual.min(lanes_in(allowed)).max(FEWEST_LANES);
    let halves = core::iter::successors(Some(best), |&last| (last > 1).then_some(last / 2));
    let platform = &CONFIG.platform;
    halves.filter(|&lanes| platform.arena.is_none() || size(lanes) <= platform.arena_bytes)
}

impl Arena {
    /// An arena that a collector and forked children share.
    pub fn shared() -> Option<Self> {
        capacities().find_map(|capacity| {
            // SAFETY: a library's pages for the arena are that large, and serve nothing else.
            let (segment, start) =
                unsafe { Segment::create(CONFIG.platform.arena, size(capacity)) }?;
            Some(Self {
                start,
                capacity,
                segment: Some(segment),
            })
        })
    }

    /// An arena of which a forked child shares only the tables, and finds the rest unused.
    pub fn private() -> Option<Self> {
        let (start, capacity) = capacities().find_map(|capacity| {
            // SAFETY: as for a shared one.
            let start =
                unsafe { sys::map_at(CONFIG.platform.arena, size(capacity), Sharing::Private) };
            start.zip(Some(capacity))
        })?;
        let tables = header_offset();
        if tables > 0 {
            // SAFETY: these pages have just been mapped.
            unsafe { sys::map_at(Some(start), tables, Sharing::WithChildren) }?;
        }
        sys::wipe_on_fork(start.addr().get() + tables, size(capacity) - tables)?;
        Some(Self {
            start,
            capacity,
            segment: None,
        })
    }

    /// Gives up a shared arena that nothing has used. A library's pages are mapped anew instead.
    pub fn discard(self) {
        if CONFIG.platform.arena.is_none() {
            // SAFETY: nothing has used it.
            unsafe { Segment::detach(self.start) };
        }
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + size(self.capacity)
    }

    pub fn tables(&self) -> Option<&'static Tables> {
        // SAFETY: they come first, and zeros are valid ones.
        (Tables::bytes() > 0).then(|| unsafe { self.start.cast().as_ref() })
    }

    pub fn header(&self) -> &'static Header {
        // SAFETY: it lies there, and zeros are a valid one.
        unsafe { self.start.add(header_offset()).cast().as_ref() }
    }

    fn states(&self) -> *const State {
        (&raw const *self.header()).wrapping_add(1).cast()
    }

    fn lane(&self, number: usize) -> Option<Lane> {
        let blocks = blocks_offset(self.capacity) + number.wrapping_mul(ring_bytes());
        // SAFETY: the arena has that many lanes and rings, and zeros are valid ones.
        (number < self.capacity).then(|| unsafe {
            Lane {
                state: &*self.states().add(number),
                words: self.start.add(blocks).cast().as_ptr(),
                number: number as u32,
                is_collected: self.segment.is_some(),
            }
        })
    }

    /// The lanes that have been handed out.
    pub fn lanes(&self) -> impl Iterator<Item = Lane> + Clone + use<> {
        let (arena, used) = (*self, self.header().used.load(Acquire));
        (0..used as usize).map_while(move |number| arena.lane(number))
    }

    /// How many blocks a lane must have to spare for a record. An exit may use one that an entry
    /// would leave, so that a wait for the collector comes before a call and does not lengthen it.
    pub fn spare_blocks(&self, is_exit: bool) -> u32 {
        match self.segment.is_some() && CONFIG.platform.streams {
            true => 2 - u32::from(is_exit),
            false => 0,
        }
    }

    /// Locks a lane for one record.
    pub fn take_lane(&self, writer: &Writer, spare: u32) -> Option<Lane> {
        let offset = writer.hint().addr().wrapping_sub(self.states().addr());
        let usual = self.lane(offset / size_of::<State>());
        let usual = usual.filter(|lane| lane.belongs_to(writer));
        if usual.is_some_and(|lane| lane.take(writer, spare)) {
            return usual;
        }
        // A signal handler leaves its thread with the lane that it had.
        let is_nested =
            usual.is_some_and(|lane| lane.is_held() && lane.count_bypass() < MAX_BYPASSES);
        let found = self.header().wait_for(|| self.search(writer, spare));
        // With the collector gone, the oldest records give way, as the next block's header says.
        let lane = found.or_else(|| self.search(writer, 0))?;
        if !is_nested {
            writer.set_hint(lane.state);
        }
        Some(lane)
    }

    /// Prefers the lane whose records would be missed least by anyone else.
    fn search(&self, writer: &Writer, spare: u32) -> Option<Lane> {
        let take = |lane: &Lane| lane.take(writer, spare);
        let first = |is_wanted: &dyn Fn(&Lane) -> bool| self.lanes().filter(is_wanted).find(take);
        let header = self.header();
        let fresh = || {
            let grow = |used: u32| ((used as usize) < self.capacity).then_some(used + 1);
            let number = header.used.try_update(Relaxed, Relaxed, grow).ok()?;
            self.lane(number as usize).filter(take)
        };
        let anyones = || {
            let turn = header.turn.load(Relaxed) as usize;
            let lane = self.lanes().skip(turn).chain(self.lanes()).find(take)?;
            header.turn.store(lane.number + 1, Relaxed);
            Some(lane)
        };
        first(&|lane| lane.belongs_to(writer))
            .or_else(|| first(&|lane| lane.thread() == 0 && lane.process() == writer.process))
            .or_else(fresh)
            .or_else(|| first(&|lane| lane.thread() == 0))
            .or_else(anyones)
    }
}
