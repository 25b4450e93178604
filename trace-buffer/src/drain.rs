//! A ring as checksummed lines of text, which `docs/format.md` specifies.

use core::mem::offset_of;

use crate::checksum::crc32c;
use crate::format::{block, frame};
use crate::ring::{Buffer, Shared};
use crate::sync::split;

/// What every line starts with.
pub const PREFIX: &[u8] = b"#tld:";
/// What follows the Base64 text, before the newline.
pub const SUFFIX: u8 = b';';
/// The words of a line before its data: identity, stream, sequence, and `kind << 16 | offset`.
pub const HEADER_WORDS: usize = 4;
/// The most data words in a line.
pub const DATA_WORDS: usize = 25;

/// For a host that drains a ring itself: the bytes of its shared part, which follows the fast one, and
/// where in that the two words are that [`Buffer::release`] writes.
pub const SHARED_BYTES: usize = size_of::<Shared>();
/// See [`SHARED_BYTES`].
pub const RELEASED_OFFSET: usize = offset_of!(Shared, drained);
#[cfg(not(loom))]
const _: () = assert!(offset_of!(Shared, drained_stream) == RELEASED_OFFSET + 4);

const LINE_WORDS: usize = HEADER_WORDS + DATA_WORDS + 1;
const LINE_BYTES: usize = PREFIX.len() + LINE_WORDS * 4 / 3 * 4 + 2;

/// Some words of a block, or a stream's tail.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    words: [u32; LINE_WORDS],
    length: usize,
}

impl Piece {
    /// One with no words at all.
    pub const EMPTY: Self = Self {
        words: [0; LINE_WORDS],
        length: 0,
    };

    /// The header and the data.
    pub fn words(&self) -> &[u32] {
        self.words.get(..self.length).unwrap_or_default()
    }

    /// The words after the header.
    pub fn data(&self) -> &[u32] {
        self.words().get(HEADER_WORDS..).unwrap_or_default()
    }

    /// Whether `next` is more of the same block, with nothing between.
    pub(crate) fn is_followed_by(&self, next: &Self) -> bool {
        let [identity, stream, sequence, place, ..] = self.words;
        let wanted = [identity, stream, sequence, place + self.data().len() as u32];
        place >> 16 == frame::BLOCK.into() && wanted.iter().zip(next.words).all(|(&a, b)| a == b)
    }

    /// A header with no data yet.
    pub fn new(identity: u32, stream: u32, sequence: u32, kind: u8, offset: usize) -> Self {
        let mut piece = Self::EMPTY;
        piece.extend([
            identity,
            stream,
            sequence,
            u32::from(kind) << 16 | offset as u32,
        ]);
        piece
    }

    /// Adds as many of `words` as there is room for.
    pub fn extend(&mut self, words: impl IntoIterator<Item = u32>) {
        for (place, word) in self.words.iter_mut().skip(self.length).zip(words) {
            *place = word;
            self.length += 1;
        }
    }
}

/// How far one ring has been read. All zeros is the start.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Position {
    stream: u32,
    sequence: u32,
    offset: u32,
    /// The low half of the total in the last tail.
    told: u32,
}

impl Position {
    /// The next piece, or `None` if the reader has caught up.
    pub fn next(&mut self, buffer: &Buffer<'_>) -> Option<Piece> {
        // Read first, so that a tail never counts a record that is still to be sent.
        let totals = buffer.totals();
        let (stream, held) = buffer.contents();
        if stream != self.stream {
            *self = Self {
                stream,
                ..Self::default()
            };
        }
        if self.sequence < held.start {
            self.start_block(held.start);
        }
        while self.sequence < held.end {
            let Some(block) = buffer.find(self.sequence) else {
                self.start_block(self.sequence + 1);
                continue;
            };
            let (committed, closed) = buffer.committed(block);
            let start = (self.offset as usize).max(block::FIRST);
            let end = committed.min(start + DATA_WORDS);
            let mut piece = Piece::new(
                buffer.layout.identity,
                stream,
                self.sequence,
                frame::BLOCK,
                start,
            );
            piece.extend(
                block
                    .0
                    .get(start..end)
                    .unwrap_or_default()
                    .iter()
                    .map(|word| word.get()),
            );
            if !buffer.holds(block, self.sequence) || (closed && start >= end) {
                self.start_block(self.sequence + 1);
            } else if start < end {
                self.offset = end as u32;
                return Some(piece);
            } else if self.sequence + 1 < held.end {
                return None;
            } else {
                break;
            }
        }
        let totals =
            totals.filter(|totals| totals.stream == stream && totals.made as u32 != self.told)?;
        self.told = totals.made as u32;
        let mut piece = Piece::new(
            buffer.layout.identity,
            stream,
            totals.blocks,
            frame::TAIL,
            block::FIRST,
        );
        piece.extend(split(totals.made));
        piece.extend(split(totals.lost));
        Some(piece)
    }

    /// As [`Position::next`], and lets the writer reuse the blocks that have been read.
    pub fn take(&mut self, buffer: &Buffer<'_>) -> Option<Piece> {
        let piece = self.next(buffer);
        buffer.release(self.stream, self.sequence);
        piece
    }

    fn start_block(&mut self, sequence: u32) {
        self.sequence = sequence;
        self.offset = 0;
    }
}

/// The text of a piece, newline included.
pub struct Line {
    text: [u8; LINE_BYTES],
    length: usize,
}

impl Line {
    /// A line with no text.
    pub const EMPTY: Self = Self {
        text: [0; LINE_BYTES],
        length: 0,
    };

    /// Replaces the text with that of `piece`.
    pub fn encode(&mut self, piece: &Piece) {
        const DIGITS: &[u8; 64] =
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
        self.clear();
        PREFIX.iter().for_each(|&byte| self.push(byte));
        let crc = piece
            .words()
            .iter()
            .fold(0, |crc, word| crc32c(crc, &word.to_ne_bytes()));
        let (mut bits, mut count) = (0u32, 0);
        for byte in piece
            .words()
            .iter()
            .chain([&crc])
            .flat_map(|word| word.to_ne_bytes())
        {
            (bits, count) = (bits << 8 | u32::from(byte), count + 8);
            while count >= 6 {
                count -= 6;
                self.push(DIGITS[(bits >> count) as usize % 64]);
            }
        }
        if count > 0 {
            self.push(DIGITS[(bits << (6 - count)) as usize % 64]);
        }
        self.push(SUFFIX);
        self.push(b'\n');
    }

    /// Leaves it with no text.
    pub fn clear(&mut self) {
        self.length = 0;
    }

    /// The line's text.
    pub fn text(&self) -> &[u8] {
        self.text.get(..self.length).unwrap_or_default()
    }

    fn push(&mut self, byte: u8) {
        if let Some(place) = self.text.get_mut(self.length) {
            *place = byte;
            self.length += 1;
        }
    }
}
