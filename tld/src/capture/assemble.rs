//! Saves the parts of a trace as they come. Of several runs of the firmware, it keeps the last.

use std::collections::{BTreeMap, BTreeSet};

use trace_buffer::format::frame;
use trace_buffer::ring::Totals;

use super::blocks::{Blocks, Fit, Part, Piece};
use super::file::TraceFile;
use crate::error::{Result, Warning};

pub struct Assembler<'a> {
    file: TraceFile<'a>,
    blocks: Blocks,
    tails: BTreeMap<u32, Totals>,
    /// The streams that have had a piece since their last tail.
    behind: BTreeSet<u32>,
    tables: Vec<u8>,
    /// How many runs of the firmware have been seen, and dropped for a later one.
    earlier_runs: u64,
    /// Pieces that followed a gap in their block.
    pub stranded: u64,
}

/// Warns that the trace may mislead, and gives the same text back for the trace's own note.
pub fn cast_doubt(doubt: String, remedy: &str) -> String {
    Warning::new(&doubt).help(remedy).warn();
    doubt
}

impl<'a> Assembler<'a> {
    pub fn new(file: TraceFile<'a>) -> Self {
        Self {
            blocks: Blocks::new(file.schema().rings.blocks),
            file,
            tails: BTreeMap::new(),
            behind: BTreeSet::new(),
            tables: Vec::new(),
            earlier_runs: 0,
            stranded: 0,
        }
    }

    pub fn take(&mut self, part: Part) -> Result<()> {
        match part {
            Part::Piece(piece) => self.piece(&piece)?,
            Part::Tail(totals) => {
                self.behind.remove(&totals.stream);
                let known = self.tails.entry(totals.stream).or_insert(totals);
                if known.made <= totals.made {
                    *known = totals;
                }
            }
            Part::Tables(bytes) => self.tables = bytes,
            Part::Reset => {
                self.blocks.clear();
                self.start_next_run()?;
            }
        }
        Ok(())
    }

    /// For runs that may have left no piece behind.
    pub fn know_of_earlier_runs(&mut self, runs: u64) {
        self.earlier_runs = self.earlier_runs.max(runs);
    }

    /// Whether every stream has said how many records it made.
    pub fn is_caught_up(&self) -> bool {
        self.behind.is_empty()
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
        self.tails.values().for_each(|tail| self.file.tail(tail));
        for stream in self.blocks.streams() {
            for (sequence, bytes) in self.blocks.of(stream, 0) {
                self.file.frame(frame::BLOCK, &[stream, sequence], bytes);
            }
        }
        self.tails.values().for_each(|tail| self.file.tail(tail));
        if !self.tables.is_empty() {
            self.file.chunks(frame::TABLES, 0, &self.tables);
        }
        self.file.finish(&note)
    }

    fn piece(&mut self, piece: &Piece) -> Result<()> {
        match self.blocks.add(piece) {
            Fit::Stranded => {
                self.stranded += 1;
                return Ok(());
            }
            Fit::NextRun => self.start_next_run()?,
            Fit::Fitted => {}
        }
        self.behind.insert(piece.stream);
        while let Some((sequence, bytes)) = self.blocks.retire(piece.stream) {
            self.file
                .frame(frame::BLOCK, &[piece.stream, sequence], &bytes);
        }
        Ok(())
    }

    fn start_next_run(&mut self) -> Result<()> {
        self.tails.clear();
        self.behind.clear();
        self.earlier_runs += 1;
        self.file.start_over()
    }
}
