//! Choosing the trace file. Each traced image has one of its own.

use super::super::sys::{self, File, MILLISECOND, Segment};
use super::Request;
use super::output::{self, Output};
use crate::format::{FILE_HEADER_BYTES, tail};
use crate::runtime::CONFIG;

/// The most traced images that one process can load or become.
const MAX_NAMES: u32 = 100_000;
/// How many milliseconds the collector of an earlier run is given to finish.
const MAX_WAITS: u32 = 5000;
/// The same for anyone else who has the file.
const BRIEF_WAITS: u32 = 100;

/// Opens the first of `NAME`, `NAME.PID`, `NAME.PID-2` and so on that no other image has taken:
/// a parent, the program that became this one, or a library.
pub fn open(request: &Request, segment: Segment) -> Option<Output> {
    // The first frame's stream is named after the process, so that `exec` can be told from a new run.
    let first_stream = 1 << 31 | request.mark;
    let mut path = Path([0; _]);
    let mut length = path.put(0, request.name)?;
    for attempt in 0..MAX_NAMES {
        match attempt {
            0 => {}
            1 => length = path.put_number(length, b'.', request.process)?,
            _ => _ = path.put_number(length, b'-', attempt)?,
        }
        let file = File::open(&path.0, File::CREATE)?;
        if !lock(&file) {
            continue;
        }
        let mut start = [0; FILE_HEADER_BYTES + (tail::STREAM + 1) * 4];
        let start = file.read_start(&mut start).unwrap_or_default();
        let last = start.last_chunk().map(|&word| u32::from_ne_bytes(word));
        // `tld run` reserves the file for one image, by writing only that one's identity.
        let is_reserved = start.len() == 4;
        let is_free = match is_reserved {
            true => last == Some(CONFIG.layout.identity),
            false => last != Some(first_stream),
        };
        if is_free {
            return Output::new(file, segment, first_stream, is_reserved);
        }
    }
    None
}

/// Takes the file's lock, if that is free or its collector has only to finish.
fn lock(file: &File) -> bool {
    for waits in 0..MAX_WAITS {
        // A collector's two locks do not go at once, and `tld run` takes this one to test it.
        let is_finishing = match output::collected_segment(file) {
            Some(other) => other.users() == 1,
            None => waits < BRIEF_WAITS,
        };
        if file.try_lock() {
            return true;
        }
        if !is_finishing {
            break;
        }
        sys::nap(MILLISECOND);
    }
    false
}

struct Path([u8; 4096]);

impl Path {
    /// Ends the path with `text` after `length` bytes, and returns the new length.
    fn put(&mut self, length: usize, text: &[u8]) -> Option<usize> {
        let end = length + text.len();
        *self.0.get_mut(end)? = 0;
        let places = self.0.iter_mut().skip(length);
        places.zip(text).for_each(|(place, &byte)| *place = byte);
        Some(end)
    }

    fn put_number(&mut self, length: usize, mark: u8, mut number: u32) -> Option<usize> {
        let mut suffix = [mark; 11];
        let mut start = suffix.len();
        while number > 0 {
            start -= 1;
            *suffix.get_mut(start)? = b'0' + (number % 10) as u8;
            number /= 10;
        }
        self.put(length, suffix.get(start.checked_sub(1)?..)?)
    }
}
