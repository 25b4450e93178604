//! Copying the lanes to the file, while their writers may be running.
//!
//! In `stream` mode each block is added to the file. Otherwise the file mirrors the rings: each of
//! their blocks has a place in it, which is written again when the block has changed.

use core::cell::Cell;
use core::slice;

use super::super::arena::Arena;
use super::super::lane::Lane;
use super::super::{frames, sys};
use super::output::{Output, Place};
use crate::format::{block, frame};
use crate::ring::{Block, Totals, Word};
use crate::runtime::CONFIG;
use crate::sync::{Acquire, Relaxed, Release, fence};

/// How much is gathered for one write.
const BATCH_WORDS: usize = 4 * frame::MAX_WORDS;

/// A child may be in a namespace of its own, where its id means another thread. So its lane is
/// taken from under a record only when that has stood still for this many sweeps.
const STILL_SWEEPS: u32 = 40;

/// The stream of a ring that has been cleared, and not used since.
const NO_STREAM: u32 = u32::MAX;

/// A lane's stream, its count of blocks and its cursor. It has changed if one of these has.
type Stamp = (u32, u32, usize);

/// What the file has of one lane. All zeros is nothing.
#[derive(Clone, Copy)]
struct Saved {
    stream: u32,
    tail: Place,
    totals: Totals,
    /// As of the last look at its closed blocks, and at all of them.
    closed: Stamp,
    all: Stamp,
    /// For how many sweeps it has been as `all` says.
    still: u32,
}

pub struct Saver {
    pub output: Output,
    arena: Arena,
    appends: bool,
    lanes: &'static [Cell<Saved>],
    /// For each block of each lane.
    places: &'static [Cell<Place>],
    tables: Place,
    table_changes: u32,
    lost: u64,
    batch: &'static [Word],
    batched: usize,
}

/// # Safety
/// All zeros must be a valid `T`.
unsafe fn zeroed<T>(count: usize) -> Option<&'static [T]> {
    let memory = sys::map(count * size_of::<T>())?;
    // SAFETY: the caller's promise, and the mapping is never given up.
    Some(unsafe { slice::from_raw_parts(memory.cast().as_ptr(), count) })
}

impl Saver {
    pub fn new(arena: Arena, output: Output, is_watched: bool) -> Option<Self> {
        let blocks = arena.capacity * CONFIG.layout.blocks as usize;
        // SAFETY: all three are made of numbers.
        let (lanes, places, batch) = unsafe {
            (
                zeroed(arena.capacity)?,
                zeroed(blocks)?,
                zeroed(BATCH_WORDS)?,
            )
        };
        Some(Self {
            output,
            arena,
            appends: CONFIG.platform.streams || is_watched,
            lanes,
            places,
            tables: 0,
            table_changes: 0,
            lost: 0,
            batch,
            batched: 0,
        })
    }

    /// Saves the blocks that cannot wait, or in a sweep everything. Returns how many of the first
    /// there were.
    pub fn save(&mut self, sweeps: bool, is_ending: bool) -> usize {
        if self.output.is_cut() {
            self.start_again();
        }
        let (mut blocks, mut lost) = (0, self.arena.header().laneless.load(Relaxed));
        for (lane, kept) in self.arena.lanes().zip(self.lanes) {
            let mut saved = kept.get();
            // Read first, so that the tail never counts a record that is still to be saved.
            let totals = lane.buffer().totals();
            if sweeps || self.appends {
                blocks += self.save_lane(&lane, &mut saved, sweeps);
            }
            if sweeps {
                lost += self.save_tail(totals, &mut saved, is_ending);
                vacate_if_ended(&lane, &saved);
            }
            kept.set(saved);
        }
        self.flush();
        if sweeps {
            self.save_tables(is_ending);
        }
        if sweeps && (lost != self.lost || is_ending) {
            self.lost = lost;
            self.output.count_lost(lost, is_ending);
        }
        blocks
    }

    /// What the file had is gone, and will count as lost.
    fn start_again(&mut self) {
        self.output.start();
        (self.tables, self.lost) = (0, 0);
        for (lane, saved) in self.arena.lanes().zip(self.lanes) {
            // SAFETY: it is made of numbers.
            saved.set(unsafe { core::mem::zeroed() });
            let places = self.places_of(&lane).iter().zip(lane.used_blocks());
            places.for_each(|(place, _)| place.set(0));
        }
    }

    fn places_of(&self, lane: &Lane) -> &'static [Cell<Place>] {
        let first = lane.number as usize * CONFIG.layout.blocks as usize;
        self.places.get(first..).unwrap_or_default()
    }

    /// Returns how many closed blocks it added to the file.
    fn save_lane(&mut self, lane: &Lane, saved: &mut Saved, sweeps: bool) -> usize {
        let (ring, (stream, held)) = (&lane.state.ring, lane.buffer().contents());
        let stream = if ring.is_cleared() { NO_STREAM } else { stream };
        let stamp = (stream, held.end, ring.fast.cursor.load(Acquire).addr());
        let last = if sweeps {
            &mut saved.all
        } else {
            &mut saved.closed
        };
        if core::mem::replace(last, stamp) == stamp {
            saved.still += u32::from(sweeps);
            return 0;
        }
        saved.still = 0;
        if saved.tail == 0 || saved.stream != stream {
            self.begin_stream(lane, saved, stream);
        }
        // The oldest first, as a reader likes them.
        let oldest = held.end.checked_rem(CONFIG.layout.blocks).unwrap_or(0) as usize;
        let blocks = || lane.used_blocks().zip(self.places_of(lane));
        let in_order = blocks().skip(oldest).chain(blocks().take(oldest));
        let mut count = 0;
        for (block, place) in in_order {
            let (words, is_closed) = lane.buffer().committed(block);
            let is_missing = !self.appends && place.get() == 0;
            // One that was opened just now waits for the next look, and so stays in order.
            let is_new = block.word(block::STREAM).get() == stream
                && block.word(block::SEQUENCE).get() >= held.end;
            if is_new || !(is_closed || sweeps) || lane.is_saved(block, words) && !is_missing {
                continue;
            }
            let Some(copy) = self.copy(lane, block) else {
                continue;
            };
            // Without a tail, nothing would say where the stream's records stop.
            if saved.tail == 0 {
                continue;
            }
            if self.appends {
                frames::seal(copy, frame::BLOCK);
                self.batched += copy.len();
                count += usize::from(is_closed);
            } else if block.word(block::STREAM).get() == stream {
                self.mirror(copy.len(), frame::BLOCK, place);
            }
            // Otherwise the same records would be saved again with the next.
            if !is_closed && CONFIG.platform.streams {
                ring.ask_for_block();
            }
        }
        count
    }

    /// Gives the lane's stream a tail. A mirror forgets the stream before it.
    fn begin_stream(&mut self, lane: &Lane, saved: &mut Saved, stream: u32) {
        saved.stream = stream;
        if self.appends && stream == NO_STREAM && saved.tail != 0 {
            return;
        }
        if self.appends {
            saved.tail = 0;
        }
        let places = self.places_of(lane).iter().zip(lane.used_blocks());
        for (place, _) in places.filter(|(place, _)| place.get() != 0) {
            self.mirror(0, frame::UNUSED, place);
        }
        saved.totals = Totals {
            stream,
            ..Totals::default()
        };
        self.output.put_tail(&saved.totals, &mut saved.tail, false);
    }

    /// Copies a block's records to the end of the batch, unless it is overwritten meanwhile.
    fn copy(&mut self, lane: &Lane, block: Block<'_>) -> Option<&'static [Word]> {
        if self.batched + block.0.len() > BATCH_WORDS {
            self.flush();
        }
        let name = || {
            fence(Acquire);
            let kind = frame::kind(block.word(frame::SHAPE).0.load(Acquire));
            let word = |index| block.word(index).get();
            (kind == frame::BLOCK).then(|| (word(block::STREAM), word(block::SEQUENCE)))
        };
        let before = name()?;
        let words = lane.buffer().committed(block).0;
        let copy = self.batch.get(self.batched..)?.get(..words)?;
        // SAFETY: the block has that many words.
        unsafe { frames::copy(copy, block.0.as_ptr().cast(), words * 4) };
        (words > block::HEADER_WORDS && name()? == before).then_some(())?;
        lane.mark_saved(block, Block(copy), words);
        Some(copy)
    }

    /// Writes the first `words` of the batch as a frame that is as long as any block can get.
    fn mirror(&mut self, words: usize, kind: u8, place: &Cell<Place>) -> Option<()> {
        let frame = self.batch.get(..CONFIG.layout.block_words as usize)?;
        frames::zero(frame.get(words..)?);
        frames::start(frame, kind, 0);
        frames::seal(frame, kind);
        let mut offset = place.get();
        self.output.put(frames::bytes(frame), &mut offset)?;
        place.set(offset);
        self.arena.header().progress.fetch_add(1, Release);
        Some(())
    }

    fn flush(&mut self) {
        if let Some(frames @ [_, ..]) = self.batch.get(..core::mem::take(&mut self.batched)) {
            self.output.append(frames);
            self.arena.header().progress.fetch_add(1, Release);
        }
    }

    /// Returns how many records are left uncounted, because there is no room for the tail.
    fn save_tail(&mut self, totals: Option<Totals>, saved: &mut Saved, is_ending: bool) -> u64 {
        let totals = totals.filter(|totals| totals.stream == saved.stream);
        let totals = totals.unwrap_or(saved.totals);
        if saved.tail == 0 {
            return totals.made;
        }
        if totals != saved.totals || is_ending {
            saved.totals = totals;
            self.output.put_tail(&totals, &mut saved.tail, is_ending);
        }
        0
    }

    fn save_tables(&mut self, is_ending: bool) {
        let Some(tables) = self.arena.tables() else {
            return;
        };
        let changes = tables.changes.load(Acquire);
        if self.tables == 0 || changes != self.table_changes || is_ending {
            self.table_changes = changes;
            let bytes = frames::bytes(tables.words());
            self.output
                .put_chunks(frame::TABLES, bytes, &mut self.tables);
        }
    }
}

fn vacate_if_ended(lane: &Lane, saved: &Saved) {
    let thread = lane.thread();
    let is_safe = !lane.is_held() || lane.process() == 1 || saved.still >= STILL_SWEEPS;
    if thread != 0 && saved.still > 0 && is_safe && !sys::thread_exists(thread) {
        lane.vacate(thread);
    }
}
