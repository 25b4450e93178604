//! The trace file that `TLD_OUTPUT` names. Threads and forked children each claim parts of it.

use core::ptr::NonNull;
use core::slice;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use super::sys::{self, File};
use super::{CONFIG, process, program};
use crate::format::{self, chunk, frame, tail};
use crate::ring::Word;
use crate::sync::{Relaxed, Release, split};

const PATH_BYTES: usize = 4096;
/// The most traced images that one process can load or become, each with a file of its own.
const MAX_NAMES: u32 = 1000;
/// Constants beyond this size are not worth copying for the sake of their strings.
const MAX_READ_ONLY_BYTES: usize = 16 << 20;

/// This lives in memory that forked children share.
pub struct Output {
    /// Absolute, and ending in a zero byte.
    path: [u8; PATH_BYTES],
    /// Where the unclaimed part of the file starts.
    end: AtomicUsize,
    /// The mapped tail that counts the records of threads which could not get a ring.
    ringless: *const Word,
    creator: u32,
}

impl Output {
    /// Starts the file, or says on standard error why not.
    pub fn create(name: &[u8]) -> Option<&'static Self> {
        // SAFETY: the mapping is large enough, is never unmapped, and zeros are a valid `Output`.
        let output = unsafe { sys::map_shared(size_of::<Self>())?.cast::<Self>().as_mut() };
        if output.start(name).is_none() {
            for text in [
                b"tld: cannot write the trace to `",
                name,
                b"`; TLD_OUTPUT must name a writable file\n",
            ] {
                sys::complain(text);
            }
            return None;
        }
        Some(output)
    }

    fn start(&mut self, name: &[u8]) -> Option<()> {
        self.creator = sys::process_id();
        let mut length = 0;
        if !name.starts_with(b"/") {
            length = sys::working_directory(&mut self.path)?;
            length = self.extend_path(length, b"/")?;
        }
        length = self.extend_path(length, name)?;
        // The first frame's stream is named after the process, so that `exec` can be told from a new run.
        let ringless_stream = 1 << 31 | program::process_mark();
        let file = self.open_free(length, ringless_stream)?;
        file.truncate()?;
        self.append(
            &file,
            &format::file_header(cfg!(target_endian = "big"), size_of::<usize>() as u8),
        )?;

        let ringless = <[Word; tail::WORDS]>::default();
        start_frame(
            &ringless,
            frame::shape(frame::TAIL, tail::WORDS) | frame::OPEN,
        );
        ringless[tail::STREAM].set(ringless_stream);
        let offset = self.append(&file, bytes(&ringless))?;
        self.ringless = file.map(offset, size_of_val(&ringless))?.cast().as_ptr();
        self.describe_program(&file)?;
        self.append_chunks(&file, frame::SCHEMA, 0, CONFIG.platform.schema())
    }

    /// Opens the first of `NAME`, `NAME.PID`, `NAME.PID-2` and so on that no other image has taken:
    /// a parent, the program that became this one, or a library.
    fn open_free(&mut self, mut length: usize, ringless_stream: u32) -> Option<File> {
        for attempt in 0..MAX_NAMES {
            match attempt {
                0 => {}
                1 => length = self.extend_path_by_number(length, b'.', self.creator)?,
                _ => _ = self.extend_path_by_number(length, b'-', attempt)?,
            }
            let file = File::open(&self.path, File::CREATE)?;
            if file.try_lock() && !is_taken(&file, ringless_stream) {
                return Some(file);
            }
        }
        None
    }

    fn extend_path_by_number(&mut self, length: usize, mark: u8, mut number: u32) -> Option<usize> {
        let mut suffix = [mark; 11];
        let mut start = suffix.len();
        while number > 0 {
            start -= 1;
            *suffix.get_mut(start)? = b'0' + (number % 10) as u8;
            number /= 10;
        }
        self.extend_path(length, suffix.get(start.checked_sub(1)?..)?)
    }

    fn extend_path(&mut self, length: usize, text: &[u8]) -> Option<usize> {
        let end = length + text.len();
        *self.path.get_mut(end)? = 0;
        self.path
            .iter_mut()
            .skip(length)
            .zip(text)
            .for_each(|(place, &byte)| *place = byte);
        Some(end)
    }

    fn describe_program(&self, file: &File) -> Option<()> {
        self.append_chunks(file, frame::SCHEMA, 0, CONFIG.platform.schema())?;
        for constants in CONFIG
            .platform
            .read_only_data()
            .filter(|data| data.len() <= MAX_READ_ONLY_BYTES)
        {
            self.append_chunks(file, frame::READ_ONLY, constants.as_ptr().addr(), constants)?;
        }
        Some(())
    }

    pub fn open(&self) -> Option<File> {
        File::open(&self.path, File::UPDATE)
    }

    /// Adds bytes at the end of the file, and returns their offset.
    pub fn append(&self, file: &File, bytes: &[u8]) -> Option<usize> {
        let offset = self.end.fetch_add(bytes.len(), Relaxed);
        let end = offset + bytes.len();
        if end as u64 > sys::file_size_limit() || file.write_at(bytes, offset).is_none() {
            // Take the claim back if it is still the last, so that the file gets no hole.
            let _ = self.end.compare_exchange(end, offset, Relaxed, Relaxed);
            return None;
        }
        Some(offset)
    }

    /// Adds `words` at the end of the file, and maps them there. Writing them first has claimed
    /// their room on the disk, so that a full disk cannot raise `SIGBUS`.
    pub fn append_mapped(&self, words: &[Word]) -> Option<NonNull<u8>> {
        let file = self.open()?;
        file.map(self.append(&file, bytes(words))?, size_of_val(words))
    }

    pub fn append_chunks(
        &self,
        file: &File,
        kind: u8,
        position: usize,
        whole: &[u8],
    ) -> Option<()> {
        let mut words = [0u32; chunk::HEADER_WORDS + chunk::MAX_BYTES / 4];
        let total = if kind == frame::READ_ONLY {
            0
        } else {
            whole.len() as u32
        };
        let mut rest = whole;
        loop {
            let offset = position + (whole.len() - rest.len());
            let (part, after) = rest
                .split_at_checked(chunk::MAX_BYTES)
                .unwrap_or((rest, &[]));
            // Whole pairs of words keep every frame of the file aligned for 64-bit counters.
            let length = chunk::HEADER_WORDS + part.len().div_ceil(8) * 2;
            let [low, high] = split(offset as u64);
            let header = [
                frame::MAGIC,
                0,
                frame::shape(kind, length),
                CONFIG.layout.identity,
                low,
                high,
                part.len() as u32,
                total,
            ];
            // SAFETY: `Word` is a transparent atomic `u32`, and we hold the only reference.
            let frame = unsafe { slice::from_raw_parts(words.as_mut_ptr().cast::<Word>(), length) };
            let data = part.chunks(4).map(|group| {
                u32::from_ne_bytes(core::array::from_fn(|index| {
                    group.get(index).copied().unwrap_or(0)
                }))
            });
            frame
                .iter()
                .zip(header.into_iter().chain(data).chain([0]))
                .for_each(|(place, word)| place.set(word));
            seal(frame, kind);
            self.append(file, bytes(frame))?;
            if after.is_empty() {
                return Some(());
            }
            rest = after;
        }
    }

    /// Counts a record of a thread that has no ring.
    pub fn count_ringless(&self) {
        for index in [tail::MADE, tail::LOST] {
            // SAFETY: the tail is mapped for good, and these pairs of words are aligned.
            unsafe { &*self.ringless.add(index).cast::<AtomicU64>() }.fetch_add(1, Relaxed);
        }
    }

    /// Marks the file as finished, unless this is a forked child.
    pub fn finish(&self) -> Option<()> {
        (self.creator == sys::process_id()).then_some(())?;
        let file = self.open()?;
        self.describe_program(&file)?;
        self.append_chunks(&file, frame::END, 0, b"")
    }
}

/// Whether this process has written the file already, or `tld run` has reserved it for another
/// image by writing only that one's identity.
fn is_taken(file: &File, ringless_stream: u32) -> bool {
    let mut start = [0; format::FILE_HEADER_BYTES + (tail::STREAM + 1) * 4];
    let start = file.read(&mut start).unwrap_or_default();
    let last = start.last_chunk().map(|&word| u32::from_ne_bytes(word));
    match start.len() {
        4 => last != Some(CONFIG.layout.identity),
        _ => last == Some(ringless_stream),
    }
}

/// Writes the header that all frames share.
pub fn start_frame(frame: &[Word], shape: u32) {
    let header = [frame::MAGIC, 0, shape, CONFIG.layout.identity];
    frame
        .iter()
        .zip(header)
        .for_each(|(place, word)| place.set(word));
}

/// Gives a frame its checksum. Its shape changes last, so it is valid at every moment.
pub fn seal(frame: &[Word], kind: u8) {
    if let [_, check, shape, rest @ ..] = frame {
        let sealed = frame::shape(kind, frame.len());
        let crc = crate::checksum::crc32c(0, &sealed.to_ne_bytes());
        check.set(process().checksum.append(crc, bytes(rest)));
        shape.0.store(sealed, Release);
    }
}

/// Only for words that no other thread is writing.
pub fn bytes(words: &[Word]) -> &[u8] {
    // SAFETY: a word is four plain bytes.
    unsafe { slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}
