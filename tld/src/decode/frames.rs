//! Finds the frames in any bytes: a trace file, whole or damaged, or an image of memory.

use trace_buffer::format::{chunk, frame};

use super::input::{Input, Window};
use super::{double_word, word};
use crate::error::Result;

const HEADER_BYTES: usize = frame::HEADER_WORDS * 4;
const MAX_BYTES: usize = frame::MAX_WORDS * 4;

/// A frame whose checksum holds, or which is of a sort that has none.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// The whole frame, header included.
    pub bytes: &'a [u8],
    pub big_endian: bool,
}

/// A run of bytes out of something larger.
pub struct Chunk<'a> {
    pub position: u64,
    pub total: u32,
    pub bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The frame at the start of `bytes`, in either byte order.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = Self::header(bytes)?;
        let found = Self {
            bytes: bytes.get(..header.claimed_length())?,
            ..header
        };
        let intact = if found.is_open() || found.kind() == frame::UNUSED {
            !found.swallows_another()
        } else {
            found.word(frame::CHECK) == crc32c::crc32c(&found.bytes[frame::SHAPE * 4..])
        };
        intact.then_some(found)
    }

    /// Only the header at the start of `bytes`, if it could be one.
    pub(super) fn header(bytes: &'a [u8]) -> Option<Self> {
        let bytes = bytes.get(..HEADER_BYTES)?;
        let big_endian = word(bytes, 0, true) == frame::MAGIC;
        let header = Self { bytes, big_endian };
        let plausible = header.word(0) == frame::MAGIC
            && matches!(frame::flags(header.word(frame::SHAPE)), 0 | frame::OPEN)
            && (HEADER_BYTES..=MAX_BYTES).contains(&header.claimed_length());
        plausible.then_some(header)
    }

    pub(super) fn claimed_length(&self) -> usize {
        frame::words(self.word(frame::SHAPE)) * 4
    }

    /// With no checksum, a damaged length shows only by the frames that it would hide.
    fn swallows_another(&self) -> bool {
        let body = &self.bytes[HEADER_BYTES..];
        magics(body)
            .filter_map(|start| Self::header(&body[start..]))
            .any(|inner| inner.identity() == self.identity())
    }

    pub fn kind(&self) -> u8 {
        frame::kind(self.word(frame::SHAPE))
    }

    /// Whether it was still being written, and so has no checksum.
    pub fn is_open(&self) -> bool {
        frame::flags(self.word(frame::SHAPE)) == frame::OPEN
    }

    pub fn identity(&self) -> u32 {
        self.word(frame::IDENTITY)
    }

    /// Its length in words, header included.
    pub fn words(&self) -> usize {
        self.bytes.len() / 4
    }

    /// The word at `index`, which must be less than [`Self::words`].
    pub fn word(&self, index: usize) -> u32 {
        word(self.bytes, index, self.big_endian)
    }

    /// The 64-bit number in the two words from `index`.
    pub fn double_word(&self, index: usize) -> u64 {
        double_word(self.bytes, index, self.big_endian)
    }

    /// Its contents read as a chunk, if they are a whole one.
    pub fn chunk(&self) -> Option<Chunk<'a>> {
        let padded = self.bytes.get(chunk::HEADER_WORDS * 4..)?;
        Some(Chunk {
            position: self.double_word(chunk::POSITION),
            total: self.word(chunk::TOTAL),
            bytes: padded.get(..self.word(chunk::LENGTH) as usize)?,
        })
    }
}

/// The offsets in `bytes` of a frame's first word, in either byte order.
pub(super) fn magics(bytes: &[u8]) -> impl Iterator<Item = usize> {
    const BIG: [u8; 4] = frame::MAGIC.to_be_bytes();
    const LITTLE: [u8; 4] = frame::MAGIC.to_le_bytes();
    memchr::memchr_iter(BIG[0], bytes).flat_map(|at| {
        let little = at
            .checked_sub(3)
            .filter(|&at| bytes[at..].starts_with(&LITTLE));
        little
            .into_iter()
            .chain(bytes[at..].starts_with(&BIG).then_some(at))
    })
}

/// Walks the frames of an input in the order of their offsets, passing over everything else.
pub struct Scanner<'a> {
    window: Window<'a>,
    offset: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self {
            window: Window::new(input, 4 * MAX_BYTES),
            offset: 0,
        }
    }

    /// The next frame, and its offset.
    pub fn next_frame(&mut self) -> Result<Option<(u64, Frame<'_>)>> {
        loop {
            let offset = self.offset;
            let bytes = self.window.get(offset, MAX_BYTES)?;
            if bytes.len() < HEADER_BYTES {
                return Ok(None);
            }
            if let Some(found) = Frame::parse(bytes) {
                let (length, big_endian) = (found.bytes.len(), found.big_endian);
                self.offset += length as u64;
                let bytes = self.window.held(offset, length);
                return Ok(Some((offset, Frame { bytes, big_endian })));
            }
            // The last three bytes may begin a first word that ends beyond them.
            let next = magics(&bytes[1..]).next().map(|at| at + 1);
            self.offset += next.unwrap_or(bytes.len() - 3) as u64;
        }
    }
}
