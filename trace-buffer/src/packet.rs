//! The drain's pieces as compact binary packets, which `docs/format.md` specifies.
//!
//! Each word is sent as its difference from an earlier one. That needs no knowledge of the records,
//! so the target carries no table of them.

use crate::checksum::crc32c;
use crate::drain::{HEADER_WORDS, Piece};

/// What every packet starts with. No text in UTF-8 or Latin-1 has these two bytes in a row.
pub const START: [u8; 2] = [0xF8, 0x81];
/// What every packet ends with.
pub const END: u8 = 0xF9;
/// Says that the next byte has had [`ESCAPE_BIT`] flipped.
pub const ESCAPE: u8 = 0xFA;
/// See [`ESCAPE`].
pub const ESCAPE_BIT: u8 = 0x40;
/// Set in a byte whose other bits are a whole difference, at the distance of the word before.
pub const SHORT: u8 = 0x80;
/// A word can refer to one that lies fewer than this many words back.
pub const DISTANCES: usize = 32;
/// The most words in a packet, its header included.
pub const MAX_WORDS: usize = 256;

/// Whether a packet never holds this byte as it is: it frames packets, or a console's driver, flow
/// control or a telnet server would act on it.
pub const fn is_reserved(byte: u8) -> bool {
    matches!(
        byte,
        0 | b'\t' | b'\n' | b'\r' | 0x11 | 0x13 | 0xF8 | END | ESCAPE | 0xFF
    )
}

/// How many bytes of difference follow a byte that lacks [`SHORT`].
pub const fn difference_bytes(first: u8) -> usize {
    4 >> (first as usize / DISTANCES)
}

/// The most bytes of one step: a packet's checksum and end, the next one's start, and a word.
const STEP_BYTES: usize = 2 * 4 + 1 + START.len() + 2 * 5;

/// Turns pieces into packets, a word at a time. Pieces that follow each other share a packet.
pub struct Encoder {
    piece: Piece,
    /// How many of the piece's words have been sent.
    taken: usize,
    /// The words of the open packet, and how many it has. Zero if none is open.
    history: [u32; DISTANCES],
    words: usize,
    distance: usize,
    crc: u32,
    bytes: [u8; STEP_BYTES],
    length: usize,
}

impl Encoder {
    /// One that has sent nothing.
    pub const NEW: Self = Self {
        piece: Piece::EMPTY,
        taken: 0,
        history: [0; DISTANCES],
        words: 0,
        distance: 0,
        crc: 0,
        bytes: [0; STEP_BYTES],
        length: 0,
    };

    /// The bytes of the last [`Encoder::step`].
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }

    /// Makes the next few bytes, which are none once `next_piece` has run dry and the packet is closed.
    pub fn step(&mut self, next_piece: impl FnOnce() -> Option<Piece>) {
        self.length = 0;
        if self.taken == self.piece.words().len() {
            let next = next_piece().unwrap_or(Piece::EMPTY);
            if self.piece.is_followed_by(&next) && self.words + next.data().len() <= MAX_WORDS {
                self.taken = HEADER_WORDS;
            } else {
                self.close();
                self.taken = 0;
            }
            self.piece = next;
        }
        if let Some(&word) = self.piece.words().get(self.taken) {
            if self.words == 0 {
                START.into_iter().for_each(|byte| self.push(byte));
                (self.distance, self.crc) = (0, 0);
            }
            self.put_word(word);
            self.taken += 1;
        }
    }

    fn close(&mut self) {
        if self.words != 0 {
            self.put_number(self.crc, 4);
            self.push(END);
            self.words = 0;
        }
    }

    fn put_word(&mut self, word: u32) {
        let mut least = self.difference(word, self.distance);
        if least < SHORT.into() {
            self.put_number(u32::from(SHORT) | least, 1);
        } else {
            for distance in 0..DISTANCES.min(self.words + 1) {
                let difference = self.difference(word, distance);
                if difference < least {
                    (least, self.distance) = (difference, distance);
                }
            }
            let size = [0xFFFF, 0xFF, 0].map(|most| usize::from(least <= most));
            let first = (size.iter().sum::<usize>() * DISTANCES + self.distance) as u8;
            self.put_number(first.into(), 1);
            self.put_number(least, difference_bytes(first));
        }
        self.history[self.words % DISTANCES] = word;
        self.words += 1;
    }

    /// With the sign in the lowest bit. Distance 0 stands for a word of zero.
    fn difference(&self, word: u32, distance: usize) -> u32 {
        let earlier = match distance {
            0 => 0,
            _ => self.history[self.words.wrapping_sub(distance) % DISTANCES],
        };
        let difference = word.wrapping_sub(earlier) as i32;
        (difference << 1 ^ difference >> 31) as u32
    }

    /// The low `bytes` of `number`, the lowest first.
    #[inline(never)]
    fn put_number(&mut self, number: u32, bytes: usize) {
        for mut byte in number.to_le_bytes().into_iter().take(bytes) {
            self.crc = crc32c(self.crc, &[byte]);
            if is_reserved(byte) {
                self.push(ESCAPE);
                byte ^= ESCAPE_BIT;
            }
            self.push(byte);
        }
    }

    fn push(&mut self, byte: u8) {
        if let Some(place) = self.bytes.get_mut(self.length) {
            *place = byte;
            self.length += 1;
        }
    }
}
