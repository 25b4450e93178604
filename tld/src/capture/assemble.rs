//! Puts pieces of blocks together, and keeps two runs of the firmware from passing as one.
//!
//! The same block may come again: a drain is followed by a dump, or by a look at the memory. But a
//! target that was reset also counts from 0 again. Only the contents tell these apart, so each
//! stream's last blocks wait here, as many as a ring could repeat.

use std::collections::BTreeMap;

use trace_buffer::format::{block, frame};
use trace_buffer::ring::Totals;

use super::file::{Order, TraceFile};
use crate::error::{Result, Warning};

pub struct Assembler<'a> {
    file: TraceFile<'a>,
    streams: BTreeMap<u32, Stream>,
    tables: Vec<u8>,
    /// How many runs of the firmware have been seen, and dropped for a later one.
    earlier_runs: u64,
}

#[derive(Default)]
struct Stream {
    /// By sequence number, the bytes from [`block::FIRST`] on.
    blocks: BTreeMap<u32, Vec<u8>>,
    /// Blocks before this one are in the file.
    written: u32,
    /// The block of the last piece.
    latest: u32,
    /// The block with which the pieces last started over.
    repeating_from: u32,
    tail: Option<Totals>,
    /// Whether a tail came after the last piece.
    caught_up: bool,
}

/// Warns, and gives the same for the trace to say.
pub fn cast_doubt(doubt: String, remedy: &str) -> String {
    Warning::new(&doubt).help(remedy).warn();
    doubt
}

impl<'a> Assembler<'a> {
    pub fn new(file: TraceFile<'a>) -> Self {
        Self {
            file,
            streams: BTreeMap::new(),
            tables: Vec::new(),
            earlier_runs: 0,
        }
    }

    pub fn file(&self) -> &TraceFile<'a> {
        &self.file
    }

    /// Takes a block's bytes from word `offset` on. False if they follow a gap, and so are of no use.
    pub fn piece(&mut self, id: u32, sequence: u32, offset: usize, bytes: &[u8]) -> Result<bool> {
        let Some(start) = offset.checked_sub(block::FIRST).map(|words| 4 * words) else {
            return Ok(false);
        };
        let stream = self.streams.entry(id).or_default();
        let known = stream.blocks.get(&sequence).map_or(&[][..], Vec::as_slice);
        if start > known.len() || offset + bytes.len() / 4 > frame::MAX_WORDS {
            return Ok(false);
        }
        let contradicts = known[start..]
            .iter()
            .zip(bytes)
            .any(|(old, new)| old != new);
        if start == 0 && sequence <= stream.latest {
            stream.repeating_from = sequence;
        }
        if contradicts || sequence < stream.written {
            self.start_next_run(id, sequence, start)?;
        }

        let stream = self.streams.entry(id).or_default();
        let known = stream.blocks.entry(sequence).or_default();
        known.extend(bytes.get(known.len() - start..).unwrap_or_default());
        (stream.latest, stream.caught_up) = (sequence, false);
        self.write_blocks(id, sequence.saturating_sub(self.file.schema().rings.blocks))?;
        Ok(true)
    }

    pub fn tail(&mut self, totals: Totals) {
        let stream = self.streams.entry(totals.stream).or_default();
        stream.caught_up = true;
        if stream.tail.is_none_or(|known| known.made <= totals.made) {
            stream.tail = Some(totals);
        }
    }

    pub fn tables(&mut self, bytes: &[u8]) {
        self.tables = bytes.to_owned();
    }

    /// For runs that may have left no piece behind.
    pub fn know_of_earlier_runs(&mut self, runs: u64) {
        self.earlier_runs = self.earlier_runs.max(runs);
    }

    /// Whether every stream has said how many records it made.
    pub fn is_caught_up(&self) -> bool {
        self.streams.values().all(|stream| stream.caught_up)
    }

    pub fn finish(mut self, note: &str) -> Result<()> {
        let mut note = note.to_owned();
        if self.earlier_runs > 0 {
            let starts = self.earlier_runs + 1;
            let doubt =
                format!("the firmware started {starts} times, and the trace is of its last run");
            let remedy =
                "link with `--noinit SECTION`, or give `tld dump --log` the log of one run";
            note += if note.is_empty() { "" } else { "; " };
            note += &cast_doubt(doubt, remedy);
        }
        // Before the blocks too, so that neither damage nor a cut takes away the count of the lost.
        self.write_tails()?;
        for (&id, stream) in &self.streams {
            for (&sequence, bytes) in &stream.blocks {
                self.file.frame(frame::BLOCK, &[id, sequence], bytes)?;
            }
        }
        self.write_tails()?;
        if !self.tables.is_empty() {
            self.file.chunks(frame::TABLES, 0, &self.tables)?;
        }
        self.file.finish(&note)
    }

    fn write_tails(&mut self) -> Result<()> {
        for tail in self.streams.values().filter_map(|stream| stream.tail) {
            let counts = [tail.made, tail.lost].map(Order::halves);
            let words = [&[tail.stream, tail.blocks], counts.as_flattened()].concat();
            self.file.frame(frame::TAIL, &words, &[])?;
        }
        Ok(())
    }

    /// Keeps only what the new run has repeated before it differed, at byte `start` of a block.
    fn start_next_run(&mut self, id: u32, sequence: u32, start: usize) -> Result<()> {
        let old = self.streams.remove(&id).unwrap_or_default();
        let mut blocks = old.blocks;
        blocks.retain(|number, _| (old.repeating_from.min(sequence)..=sequence).contains(number));
        blocks.entry(sequence).or_default().truncate(start);
        self.streams = BTreeMap::from([(
            id,
            Stream {
                blocks,
                ..Stream::default()
            },
        )]);
        self.earlier_runs += 1;
        self.file.start_over()
    }

    fn write_blocks(&mut self, id: u32, before: u32) -> Result<()> {
        let stream = self.streams.entry(id).or_default();
        stream.written = stream.written.max(before);
        while let Some(oldest) = stream
            .blocks
            .first_entry()
            .filter(|oldest| *oldest.key() < before)
        {
            let (sequence, bytes) = oldest.remove_entry();
            self.file.frame(frame::BLOCK, &[id, sequence], &bytes)?;
        }
        Ok(())
    }
}
