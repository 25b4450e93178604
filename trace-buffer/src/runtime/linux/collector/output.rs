//! The trace file, as the collector writes it. `docs/format.md` says what its locks mean.

use super::super::frames::{self, bytes};
use super::super::sys::{File, Segment};
use crate::format::{self, FILE_HEADER_BYTES, FILE_MAGIC, chunk, frame, tail};
use crate::ring::{Totals, Word};
use crate::runtime::CONFIG;
use crate::sync::split;

/// Constants beyond this size are not worth copying for the sake of their strings.
const MAX_CONSTANT_BYTES: usize = 16 << 20;

/// The collector's lock starts here, plus its segment's number above the count of its sweeps.
const LOCK_BASE: u64 = 1 << 62;
const SEGMENT_SHIFT: u32 = 31;

/// The offset of a frame that is written again and again. Zero until the file has it.
pub type Place = usize;

pub struct Output {
    pub file: File,
    /// Whether `tld run` had reserved the file.
    pub was_reserved: bool,
    pub has_end: bool,
    size: usize,
    lock_start: u64,
    /// The stream of the first frame, a tail that counts the records which no other tail does.
    first_stream: u32,
}

/// The arena of the collector that is writing `file`.
pub fn collected_segment(file: &File) -> Option<Segment> {
    let above = file.find_lock(LOCK_BASE, 0)?.checked_sub(LOCK_BASE)?;
    Some(Segment((above >> SEGMENT_SHIFT) as u32))
}

impl Output {
    pub fn new(
        file: File,
        segment: Segment,
        first_stream: u32,
        was_reserved: bool,
    ) -> Option<Self> {
        let mut output = Self {
            file,
            was_reserved,
            has_end: false,
            size: 0,
            lock_start: LOCK_BASE + (u64::from(segment.0) << SEGMENT_SHIFT),
            first_stream,
        };
        output.count_sweep();
        output.start()?;
        Some(output)
    }

    /// Empties the file, and describes the program in it.
    pub fn start(&mut self) -> Option<()> {
        self.file.truncate(0)?;
        (self.size, self.has_end) = (0, false);
        self.put(
            &format::file_header(false, size_of::<usize>() as u8),
            &mut 0,
        )?;
        self.put_uncounted(0, &mut 0, false)?;
        self.describe_program()
    }

    /// Whether someone has emptied or shortened it.
    pub fn is_cut(&self) -> bool {
        let mut start = [0; FILE_MAGIC.len()];
        self.file.size().is_some_and(|size| size < self.size)
            || self
                .file
                .read_start(&mut start)
                .is_some_and(|start| start != FILE_MAGIC)
    }

    /// Whether `tld run` wants the file as it is.
    pub fn is_recalled(&self) -> bool {
        self.was_reserved && self.file.find_lock(0, 1).is_some()
    }

    /// Tells readers that all was saved once more.
    pub fn count_sweep(&mut self) {
        self.lock_start += 1;
        self.file.lock_from(self.lock_start);
    }

    fn describe_program(&mut self) -> Option<()> {
        let platform = &CONFIG.platform;
        self.put_chunks(frame::SCHEMA, platform.schema(), &mut 0)?;
        let address = platform.schema().as_ptr().addr() as u64;
        self.put_chunks(frame::SCHEMA_ADDRESS, &address.to_le_bytes(), &mut 0)?;
        let constants = platform.constants();
        if platform.shows_constants && (1..=MAX_CONSTANT_BYTES).contains(&constants.len()) {
            // The schema lies among them, and is often most of them.
            let before = (address as usize).wrapping_sub(constants.as_ptr().addr());
            let after = before.wrapping_add(platform.schema().len());
            for part in [constants.get(..before)?, constants.get(after..)?] {
                self.put_chunks(frame::READ_ONLY, part, &mut 0)?;
            }
        }
        Some(())
    }

    /// Marks the file as finished. What is recorded later is still added.
    pub fn end(&mut self, kind: u8, note: &[u8]) -> Option<()> {
        self.has_end = true;
        self.describe_program()?;
        self.put_chunks(kind, note, &mut 0)
    }

    /// Writes `bytes` at their place, which is at the end if they have none yet.
    pub fn put(&mut self, bytes: &[u8], place: &mut Place) -> Option<()> {
        if *place != 0 {
            return (self.file.write_at(bytes, *place) == bytes.len()).then_some(());
        }
        if self.file.write_at(bytes, self.size) < bytes.len() {
            self.file.truncate(self.size);
            return None;
        }
        *place = self.size;
        self.size += bytes.len();
        Some(())
    }

    /// Adds frames at the end, as many as there is room for.
    pub fn append(&mut self, mut frames: &[Word]) {
        if self.put(bytes(frames), &mut 0).is_some() {
            return;
        }
        while let Some(shape) = frames.get(frame::SHAPE)
            && let Some((first, rest)) = frames.split_at_checked(frame::words(shape.get()))
            && self.put(bytes(first), &mut 0).is_some()
        {
            frames = rest;
        }
    }

    /// A tail stays open until the program ends, so that a reader never finds half of a checksum.
    pub fn put_tail(&mut self, totals: &Totals, place: &mut Place, is_ending: bool) -> Option<()> {
        let frame = <[Word; tail::WORDS]>::default();
        frames::write_tail(&frame, totals);
        if is_ending {
            frames::seal(&frame, frame::TAIL);
        }
        self.put(bytes(&frame), place)
    }

    /// Counts the lost records that have no tail of their own.
    pub fn count_lost(&mut self, lost: u64, is_ending: bool) {
        self.put_uncounted(lost, &mut { FILE_HEADER_BYTES }, is_ending);
    }

    fn put_uncounted(&mut self, lost: u64, place: &mut Place, is_ending: bool) -> Option<()> {
        let totals = Totals {
            stream: self.first_stream,
            blocks: 0,
            made: lost,
            lost,
        };
        self.put_tail(&totals, place, is_ending)
    }

    /// Writes `whole` as chunks, one after another.
    pub fn put_chunks(&mut self, kind: u8, whole: &[u8], place: &mut Place) -> Option<()> {
        let words = [const { Word(core::sync::atomic::AtomicU32::new(0)) };
            chunk::HEADER_WORDS + chunk::MAX_BYTES / 4];
        let (position, total) = match kind {
            frame::READ_ONLY => (whole.as_ptr().addr(), 0),
            _ => (0, whole.len() as u32),
        };
        let (first, mut next) = (if *place == 0 { self.size } else { *place }, *place);
        // Nothing at all is still one chunk.
        for index in 0..whole.len().div_ceil(chunk::MAX_BYTES).max(1) {
            let offset = index * chunk::MAX_BYTES;
            let length = (whole.len() - offset).min(chunk::MAX_BYTES);
            let frame = words.get(..chunk::HEADER_WORDS + length.div_ceil(4))?;
            let [low, high] = split((position + offset) as u64);
            frames::zero(frame);
            frames::start(frame, kind, 0);
            frames::store(
                frame.get(chunk::POSITION..)?,
                &[low, high, length as u32, total],
            );
            let data = frame.get(chunk::HEADER_WORDS..)?;
            // SAFETY: those bytes are a part of `whole`.
            unsafe { frames::copy(data, whole.as_ptr().add(offset), length) };
            frames::seal(frame, kind);
            self.put(bytes(frame), &mut { next })?;
            if next != 0 {
                next += size_of_val(frame);
            }
        }
        *place = first;
        Some(())
    }
}
