//! Taking a trace from the text that the firmware printed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use trace_buffer::drain::HEADER_WORDS;
use trace_buffer::format::frame;
use trace_buffer::ring::Totals;

use super::assemble::Assembler;
use super::file::{Order, TraceFile};
use super::lines::Lines;
use super::{Ending, Image, Output, interrupt};
use crate::error::{Error, Result, Warning};

pub fn dump(image: &Image, path: &Path, output: Output) -> Result<()> {
    let cannot_read = |reason| Error::io("read", path, reason);
    let mut source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(cannot_read)?),
    };
    // A Linux program may have been loaded anywhere, and its lines do not say where.
    let mut log = Log::new(TraceFile::start(output, image, image.fixed_load_bias())?);
    let (mut buffer, mut other) = (vec![0; 1 << 16], Vec::new());
    interrupt::catch_in_reads();
    let stopped = loop {
        if let Some(signal) = interrupt::caught() {
            break Some(Ending::Interrupted(signal));
        }
        match source.read(&mut buffer) {
            Ok(0) => break None,
            Ok(length) => log.feed(&buffer[..length], &mut other)?,
            Err(reason) if reason.kind() == io::ErrorKind::Interrupted => {}
            Err(reason) => return Err(cannot_read(reason)),
        }
        other.clear();
    };
    // A serial port or a pipe has no other end than Ctrl-C. A file does.
    if let Some(ending) = stopped.as_ref().filter(|_| path.is_file()) {
        return Err(Error::new(ending.to_string()));
    }
    log.lines.release(&mut other);

    let name = format!("`{}`", path.display());
    match (log.used, log.foreign) {
        (0, Some(identity)) => return Err(image.mismatch(&name, Some(identity))),
        (0, None) => {
            return Err(Error::new(format!("{name} holds no whole line of a trace"))
                .note("such lines start with `#tld:`")
                .help("have the firmware print what `tld_drain` or `tld_dump` gives it"));
        }
        (_, Some(_)) => Warning::new(format!(
            "{name} also has lines of another image, which were left out"
        ))
        .warn(),
        _ => {}
    }
    let assembler = log.finish();
    let note = if assembler.is_caught_up() {
        "the trace was taken from a log"
    } else {
        "the log ends before the last records"
    };
    assembler.finish(note)
}

/// Turns console text into frames.
pub struct Log<'a> {
    pub lines: Lines,
    assembler: Assembler<'a>,
    /// The start of a script's tables.
    tables: Vec<u8>,
    /// Lines that went into the trace.
    used: u64,
    /// Good lines of a block whose earlier line is missing.
    stranded: u64,
    /// The identity of another image that has lines here.
    foreign: Option<u32>,
}

impl<'a> Log<'a> {
    pub fn new(file: TraceFile<'a>) -> Self {
        Self {
            lines: Lines::default(),
            assembler: Assembler::new(file),
            tables: Vec::new(),
            used: 0,
            stranded: 0,
            foreign: None,
        }
    }

    /// Adds whatever is not part of the trace to `other`.
    pub fn feed(&mut self, text: &[u8], other: &mut Vec<u8>) -> Result<()> {
        for &byte in text {
            if let Some(line) = self.lines.feed(byte, other) {
                self.take(&line)?;
            }
        }
        Ok(())
    }

    pub fn has_lines(&self) -> bool {
        self.used > 0
    }

    pub fn finish(self) -> Assembler<'a> {
        let (damaged, stranded) = (self.lines.damaged, self.stranded);
        if self.has_lines() && damaged + stranded > 0 {
            Warning::new(format!("lines of the trace were skipped: {damaged} damaged, and {stranded} that follow a gap in their block"))
                .note("their records count as lost")
                .warn();
        }
        self.assembler
    }

    /// Adds `bytes` at word `position` of tables that have `words` in all, unless that leaves a gap.
    fn take_tables(&mut self, words: u32, position: u32, bytes: &[u8]) -> bool {
        if position == 0 {
            self.tables.clear();
        }
        if self.tables.len() != position as usize * 4 {
            return false;
        }
        self.tables.extend(bytes);
        if self.tables.len() == words as usize * 4 {
            self.assembler.tables(&self.tables);
        }
        true
    }

    fn take(&mut self, line: &[u8]) -> Result<()> {
        let schema = self.assembler.file().schema();
        let word = |index| Order::of(schema).word(line, index);
        let pair = |index| Some(u64::from(word(index)?) | u64::from(word(index + 1)?) << 32);
        let (Some(identity), Some(stream), Some(sequence), Some(place)) =
            (word(0), word(1), word(2), word(3))
        else {
            return Ok(());
        };
        if identity != schema.identity {
            self.foreign = Some(identity);
            return Ok(());
        }
        let used = match (
            (place >> 16) as u8,
            pair(HEADER_WORDS),
            pair(HEADER_WORDS + 2),
        ) {
            (frame::BLOCK, ..) => self.assembler.piece(
                stream,
                sequence,
                place as u16 as usize,
                &line[4 * HEADER_WORDS..],
            )?,
            (frame::TAIL, Some(made), Some(lost)) => {
                self.assembler.tail(Totals {
                    stream,
                    blocks: sequence,
                    made,
                    lost,
                });
                true
            }
            (frame::TABLES, ..) => self.take_tables(stream, sequence, &line[4 * HEADER_WORDS..]),
            _ => return Ok(()),
        };
        *(if used {
            &mut self.used
        } else {
            &mut self.stranded
        }) += 1;
        Ok(())
    }
}
