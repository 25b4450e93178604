//! Puts pieces of blocks together, and notices when the firmware has started over.
//!
//! The same block may come again: a drain is followed by a dump, or by a look at the memory. But a
//! target that was reset also counts from 0 again. Only the contents tell these apart, so each
//! stream's last blocks are kept, as many as a ring could repeat.

use std::collections::BTreeMap;

use trace_buffer::format::{block, frame};
use trace_buffer::ring::Totals;

/// Some of a trace, from a console or from memory.
#[derive(Debug)]
pub enum Part {
    Piece(Piece),
    Tail(Totals),
    /// A whole copy of a script's tables.
    Tables(Vec<u8>),
    /// The firmware has started over, with empty rings.
    Reset,
}

/// A block's bytes from word `offset` on.
#[derive(Debug)]
pub struct Piece {
    pub stream: u32,
    pub sequence: u32,
    pub offset: usize,
    pub bytes: Vec<u8>,
}

impl Piece {
    /// All that is known of a block, given as its frame.
    pub fn of_frame(stream: u32, sequence: u32, frame: &[u8]) -> Self {
        Self {
            stream,
            sequence,
            offset: block::FIRST,
            bytes: frame.get(4 * block::FIRST..).unwrap_or_default().to_owned(),
        }
    }
}

/// What became of a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Fitted,
    /// It follows a gap in its block, and so is of no use.
    Stranded,
    /// It cannot be of the same run as the earlier ones, which have been forgotten.
    NextRun,
}

pub struct Blocks {
    streams: BTreeMap<u32, Stream>,
    /// How many blocks a ring has.
    ring_blocks: u32,
}

#[derive(Default)]
struct Stream {
    /// By sequence number, the bytes from [`block::FIRST`] on.
    blocks: BTreeMap<u32, Vec<u8>>,
    /// Blocks before this one have been retired.
    retired: u32,
    /// The block of the last piece.
    latest: u32,
    /// The block with which the pieces last started over.
    repeating_from: u32,
}

impl Blocks {
    pub fn new(ring_blocks: u32) -> Self {
        Self {
            streams: BTreeMap::new(),
            ring_blocks,
        }
    }

    pub fn add(&mut self, piece: &Piece) -> Fit {
        let (sequence, bytes) = (piece.sequence, &piece.bytes);
        let Some(start) = piece
            .offset
            .checked_sub(block::FIRST)
            .map(|words| 4 * words)
        else {
            return Fit::Stranded;
        };
        let stream = self.streams.entry(piece.stream).or_default();
        let known = stream.blocks.get(&sequence).map_or(&[][..], Vec::as_slice);
        if start > known.len() || piece.offset + bytes.len() / 4 > frame::MAX_WORDS {
            return Fit::Stranded;
        }
        let mut overlap = known[start..].iter().zip(bytes);
        let is_next_run = overlap.any(|(old, new)| old != new) || sequence < stream.retired;
        if start == 0 && sequence <= stream.latest {
            stream.repeating_from = sequence;
        }
        if is_next_run {
            self.start_next_run(piece.stream, sequence, start);
        }

        let stream = self.streams.entry(piece.stream).or_default();
        let known = stream.blocks.entry(sequence).or_default();
        known.extend(bytes.get(known.len() - start..).unwrap_or_default());
        stream.latest = sequence;
        if is_next_run {
            Fit::NextRun
        } else {
            Fit::Fitted
        }
    }

    /// Forgets them all.
    pub fn clear(&mut self) {
        self.streams.clear();
    }

    /// The blocks of `stream` that are kept, from number `first` on.
    pub fn of(&self, stream: u32, first: u32) -> impl Iterator<Item = (u32, &[u8])> {
        let kept = self.streams.get(&stream).into_iter();
        let kept = kept.flat_map(move |stream| stream.blocks.range(first..));
        kept.map(|(&sequence, bytes)| (sequence, &bytes[..]))
    }

    pub fn streams(&self) -> impl Iterator<Item = u32> {
        self.streams.keys().copied()
    }

    /// Takes out the oldest block of `stream`, if its ring can no longer repeat it.
    pub fn retire(&mut self, stream: u32) -> Option<(u32, Vec<u8>)> {
        let stream = self.streams.get_mut(&stream)?;
        stream.retired = (stream.retired).max(stream.latest.saturating_sub(self.ring_blocks));
        let oldest = stream.blocks.first_entry()?;
        (*oldest.key() < stream.retired).then(|| oldest.remove_entry())
    }

    /// Keeps only what the new run has repeated before it differed, at byte `start` of a block.
    fn start_next_run(&mut self, id: u32, sequence: u32, start: usize) {
        let old = self.streams.remove(&id).unwrap_or_default();
        let mut blocks = old.blocks;
        blocks.retain(|number, _| (old.repeating_from.min(sequence)..=sequence).contains(number));
        blocks.entry(sequence).or_default().truncate(start);
        self.clear();
        self.streams.entry(id).or_default().blocks = blocks;
    }
}
