//! Walks through the records of one ring, and counts what was lost between them.

use core::ops::Range;

use super::arithmetic::{NS_PER_SECOND, divide, scale};
use super::catalog::{CATALOG, Field, Probe};
use crate::format::{block, name, record};
use crate::ring::{Buffer, Word};
use crate::sync::join;

#[derive(Clone, Copy)]
pub enum Item {
    Record(Record),
    Lost(u64),
    Pause,
    Reset,
}

#[derive(Clone, Copy)]
pub struct Record {
    pub probe: &'static Probe,
    pub is_exit: bool,
    /// An exit at a tail call, which has no values.
    pub is_jump: bool,
    /// The values, and then the captured text.
    pub words: &'static [Word],
}

impl Record {
    pub fn fields(&self) -> &'static [Field] {
        if self.is_jump {
            &[]
        } else if self.is_exit {
            self.probe.ret.get()
        } else {
            self.probe.args.get()
        }
    }

    /// Where the captured text starts.
    pub fn value_words(&self) -> usize {
        self.fields()
            .iter()
            .map(|field| words_for(field.kept.into()))
            .sum()
    }
}

pub fn words_for(bytes: u32) -> usize {
    bytes.div_ceil(4) as usize
}

/// The bytes of text that follow a length word.
pub fn text_bytes(length: u32) -> u32 {
    length & record::TEXT_LENGTH
}

/// The committed words of a ring's blocks, oldest first.
#[derive(Clone)]
pub struct Blocks {
    buffer: Buffer<'static>,
    sequences: Range<u32>,
}

impl Blocks {
    pub fn new(buffer: Buffer<'static>) -> Self {
        let (_, sequences) = buffer.contents();
        Self { buffer, sequences }
    }
}

impl Iterator for Blocks {
    type Item = &'static [Word];

    #[inline(never)]
    fn next(&mut self) -> Option<Self::Item> {
        let buffer = self.buffer;
        self.sequences.find_map(|sequence| {
            let (_, slot) = divide(sequence.into(), buffer.layout.blocks.into());
            let block = buffer.slots().nth(slot as usize)?;
            let words = block.0.get(..buffer.committed(block).0)?;
            (buffer.holds(block, sequence) && words.len() >= block::HEADER_WORDS).then_some(words)
        })
    }
}

#[derive(Clone)]
pub struct Cursor {
    blocks: Blocks,
    /// The records and markers of the current block.
    whole: &'static [Word],
    /// What is left of the current block.
    rest: &'static [Word],
    /// How many of the ring's records have been returned or counted as lost.
    accounted: u64,
    raw: u32,
    ticks: u64,
    rate: u64,
    /// The latest context marker. Its last three words are zero without an operating system.
    pub context: [u32; record::TASK_CONTEXT_WORDS],
    /// What the cursor is at. `None` at the end.
    pub item: Option<Item>,
}

impl Cursor {
    pub fn new(buffer: Buffer<'static>) -> Self {
        let mut cursor = Self {
            blocks: Blocks::new(buffer),
            whole: &[],
            rest: &[],
            accounted: 0,
            raw: 0,
            ticks: 0,
            rate: 0,
            context: [0; record::TASK_CONTEXT_WORDS],
            item: None,
        };
        cursor.advance();
        cursor
    }

    pub fn time_ns(&self) -> u64 {
        scale(self.ticks, NS_PER_SECOND, self.rate.max(1))
    }

    pub fn is_before(&self, other: &Self) -> bool {
        match self.rate == other.rate {
            true => self.ticks < other.ticks,
            false => self.time_ns() < other.time_ns(),
        }
    }

    #[inline(never)]
    pub fn advance(&mut self) {
        self.item = None;
        while self.item.is_none() {
            if !self.rest.is_empty() {
                self.read();
            } else if let Some(block) = self.blocks.next() {
                self.enter(block);
            } else {
                let totals = self.blocks.buffer.totals();
                return self.lose_until(totals.map_or(0, |totals| totals.made));
            }
        }
    }

    /// The words from the block's latest name marker for `id` on, or none.
    #[inline(never)]
    pub fn introduction(&self, id: u32) -> &'static [Word] {
        let (mut earlier, mut found) = (self.clone(), &[][..]);
        earlier.rest = self.whole;
        while earlier.rest.len() > self.rest.len() {
            if word(earlier.rest, 0) as u16 == record::NAME && word(earlier.rest, 1) == id {
                found = earlier.rest;
            }
            earlier.read();
        }
        found
    }

    fn enter(&mut self, block: &'static [Word]) {
        self.rest = block.get(block::HEADER_WORDS..).unwrap_or_default();
        self.whole = self.rest;
        // Loss before the first block takes that block's time and context.
        if self.rate == 0 {
            self.read();
            self.read();
        }
        self.lose_until(join(
            word(block, block::FIRST),
            word(block, block::FIRST + 1),
        ));
    }

    fn lose_until(&mut self, made: u64) {
        if made > self.accounted {
            self.item = Some(Item::Lost(made - self.accounted));
            self.accounted = made;
        }
    }

    /// Takes one record or marker from the block.
    #[inline(never)]
    fn read(&mut self) {
        let rest = self.rest;
        let length = match self.blocks.buffer.layout.head.code(word(rest, 0)) {
            record::COUNTER => {
                self.count_on(word(rest, 1));
                record::COUNTER_WORDS
            }
            record::TIME => {
                self.raw = word(rest, 1);
                self.ticks = join(word(rest, 2), word(rest, 3));
                self.rate = join(word(rest, 4), word(rest, 5));
                record::TIME_WORDS
            }
            record::CONTEXT => self.read_context(record::CONTEXT_WORDS),
            record::TASK_CONTEXT => self.read_context(record::TASK_CONTEXT_WORDS),
            record::NAME => name::words(word(rest, 0)),
            record::LOST => {
                self.lose_until(self.accounted.wrapping_add(word(rest, 1).into()));
                record::LOST_WORDS
            }
            code @ (record::PAUSE | record::RESET) => {
                self.item = Some(if code == record::PAUSE {
                    Item::Pause
                } else {
                    Item::Reset
                });
                1
            }
            // The next block, or the totals, will count the rest of one that makes no sense.
            code => self.read_record(code).unwrap_or(rest.len()),
        };
        self.rest = rest.get(length..).unwrap_or_default();
    }

    fn read_context(&mut self, length: usize) -> usize {
        let marker = self.rest.get(..length).unwrap_or_default();
        self.context = core::array::from_fn(|index| word(marker, index));
        length
    }

    fn read_record(&mut self, code: u16) -> Option<usize> {
        let (is_jump, head) = (code == record::TAIL_CALL, self.blocks.buffer.layout.head);
        let (index, header) = match is_jump {
            true => (
                word(self.rest, head.words()) as usize,
                head.words() + record::TAIL_CALL_VALUES,
            ),
            false => (
                record::is_record(code).then(|| record::probe(code))?,
                head.words(),
            ),
        };
        let mut record = Record {
            probe: CATALOG.probes.get().get(index)?,
            is_exit: record::is_exit(code),
            is_jump,
            words: self.rest.get(header..)?,
        };
        let mut length = record.value_words();
        for field in record.fields().iter().filter(|field| field.text != 0) {
            length += 1 + words_for(text_bytes(word(record.words, length)).min(field.text.into()));
        }
        record.words = record.words.get(..length)?;

        self.count_on(head.counter(self.raw, word(self.rest, head.words() - 1)));
        self.accounted = self.accounted.wrapping_add(1);
        self.item = Some(Item::Record(record));
        Some(header + length)
    }

    /// Moves the time on to a raw counter.
    fn count_on(&mut self, raw: u32) {
        let layout = self.blocks.buffer.layout;
        let step = (raw ^ layout.counter_flip).wrapping_sub(self.raw ^ layout.counter_flip);
        self.ticks = self.ticks.wrapping_add((step & layout.counter_mask).into());
        self.raw = raw;
    }
}

/// Zero past the end.
pub fn word(words: &[Word], index: usize) -> u32 {
    words.get(index).map_or(0, Word::get)
}
