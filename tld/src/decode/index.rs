//! Opens a `.tld` file: finds its schema, checks every frame, and notes where the blocks lie.

use std::collections::BTreeMap;
use std::ops::Range;

use trace_buffer::format::{self, FILE_HEADER_BYTES, FILE_MAGIC, block, frame, tail};

use super::chunks::{self, Pieces, ReadOnly};
use super::frames::{Frame, Scanner};
use super::input::{Input, Window};
use super::{Body, Ending, Signal, Trace, counted, validate};
use crate::error::{Error, Result, Warning};
use crate::schema::Schema;

/// Where the file header has the format's version.
const VERSION_BYTES: Range<usize> = 8..10;

/// The most streams in one trace. Linux needs one for each thread that runs at the same time.
const MAX_STREAMS: usize = 1 << 18;

/// The most images whose schemas are collected while looking for a whole one.
const MAX_IMAGES: usize = 4;

/// The most frames of other streams that a run passes over between two of its blocks.
const MAX_HOPS: u64 = 64;

/// An address's name is cut here, since a record may repeat it many times.
const MAX_NAME_BYTES: usize = 256;

/// How many damaged stretches a warning lists.
const LISTED_STRETCHES: usize = 5;

/// Where the blocks of one stream are.
#[derive(Default)]
pub struct Stream {
    pub id: u32,
    /// In the order of their first sequence numbers. They overlap where a block is there twice.
    pub runs: Vec<Run>,
    pub tail: Option<Tail>,
    /// The place of its latest block among the frames of the file.
    latest_frame: u64,
    /// How many records it made before the earliest of its blocks.
    first: Option<u64>,
}

impl Stream {
    /// Whether its first records are missing.
    pub fn starts_late(&self) -> bool {
        self.first.or(self.tail.map(|tail| tail.made)) > Some(0)
    }
}

/// Blocks with consecutive numbers, each of which is the stream's next in the file and is reached
/// from the one before by the lengths of intact frames. One run can stand for a whole stream.
#[derive(Clone, Copy)]
pub struct Run {
    pub offset: u64,
    pub sequence: u32,
    pub blocks: u32,
}

/// A later tail of a stream compares greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tail {
    pub made: u64,
    pub lost: u64,
}

pub fn open(input: Input) -> Result<Trace> {
    let header = Window::new(&input, 0).get(0, FILE_HEADER_BYTES)?.to_vec();
    let has_magic = header.starts_with(&FILE_MAGIC);
    if let (true, Some(&[low, high])) = (has_magic, header.get(VERSION_BYTES)) {
        validate::version(u16::from_le_bytes([low, high]).into(), input.name())?;
    }
    let schema = find_schema(&input, has_magic)?;

    let mut index = Index::default();
    let expected = format::file_header(schema.big_endian, schema.pointer_size);
    if has_magic && header.get(VERSION_BYTES.end..) == expected.get(VERSION_BYTES.end..) {
        index.checked_to = FILE_HEADER_BYTES as u64;
    }
    let mut scanner = Scanner::new(&input);
    while let Some((offset, found)) = scanner.next_frame()? {
        index.add(offset, &found, &schema);
        if index.streams.len() > MAX_STREAMS {
            let name = input.name();
            return Err(Error::new(format!(
                "`{name}` has more than the limit of {MAX_STREAMS} streams"
            )));
        }
    }
    index.skip_to(input.size());

    let signal = index.signal.whole().and_then(|bytes| Signal::read(&bytes));
    let ending = match index.ending.whole() {
        None => signal.map_or(Ending::Unknown, |signal| {
            Ending::Told(signal.describe(|address| format!("{address:#x} of its ELF")))
        }),
        Some(text) if text.is_empty() => Ending::Normal,
        Some(text) => Ending::Told(String::from_utf8_lossy(&text).into_owned()),
    };
    let tables = index.tables.whole();
    let schema_address = index
        .schema_address
        .whole()
        .and_then(|bytes| bytes.try_into().ok());
    let warnings = index.warnings(input.name(), &ending, tables.is_some());
    let mut streams: Vec<Stream> = index.streams.into_values().collect();
    for stream in &mut streams {
        stream.runs.sort_by_key(|run| run.sequence);
    }
    Ok(Trace {
        ending,
        signal,
        tables,
        read_only: ReadOnly::new(&index.read_only),
        warnings,
        names: index
            .names
            .whole()
            .map(|json| names(&json))
            .unwrap_or_default(),
        schema_address: schema_address.map(u64::from_le_bytes),
        ..Trace::new(input, schema, Body::Streams(streams))
    })
}

/// Names only add to what is shown, so any that make no sense are left out.
fn names(json: &[u8]) -> BTreeMap<u64, String> {
    let written: BTreeMap<String, String> = serde_json::from_slice(json).unwrap_or_default();
    let named = written.into_iter().filter_map(|(address, mut name)| {
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        Some((u64::from_str_radix(&address, 16).ok()?, name))
    });
    named.collect()
}

/// The first schema of which every chunk has an intact copy.
fn find_schema(input: &Input, has_magic: bool) -> Result<Schema> {
    let name = input.name();
    // For each image: its chunks, and how many bytes they must hold before the next try.
    let mut images: BTreeMap<u32, (Pieces, usize)> = BTreeMap::new();
    let mut has_frames = false;
    let mut scanner = Scanner::new(input);
    while let Some((_, found)) = scanner.next_frame()? {
        has_frames = true;
        let wanted = found.kind() == frame::SCHEMA
            && (images.len() < MAX_IMAGES || images.contains_key(&found.identity()));
        let Some(chunk) = found.chunk().filter(|_| wanted) else {
            continue;
        };
        if chunk.total as usize > chunks::MAX_BYTES {
            return Err(Error::new(format!(
                "`{name}` claims a schema of {} bytes, and the limit is {}",
                chunk.total,
                chunks::MAX_BYTES
            )));
        }
        let (pieces, next_try) = images.entry(found.identity()).or_default();
        pieces.add(&chunk);
        if pieces.held() >= (*next_try).max(chunk.total as usize) {
            match pieces.whole() {
                Some(json) => return validate::schema(&json, name),
                // Only overlapping chunks get here. Trying after each would take quadratic time.
                None => *next_try = 2 * pieces.held() + 1,
            }
        }
    }
    if let Some(json) = images.values().find_map(|(pieces, _)| pieces.whole()) {
        return validate::schema(&json, name);
    }
    let remedy = "a trace comes from `tld run`, `tld dump`, `rtrace save` or TLD_OUTPUT";
    Err(if input.size() == 0 {
        Error::new(format!("`{name}` is empty")).help(remedy)
    } else if has_magic {
        Error::new(format!(
            "`{name}` is cut or damaged, and has no whole schema"
        ))
        .note("without one its records cannot be read")
        .help("save or copy the trace again")
    } else if has_frames {
        Error::new(format!("`{name}` holds records, but no whole schema"))
            .help("if it is an image of memory, use `tld dump ELF --memory FILE -o TRACE`")
    } else {
        Error::new(format!("`{name}` is not a trace")).help(remedy)
    })
}

#[derive(Default)]
struct Index {
    streams: BTreeMap<u32, Stream>,
    read_only: Pieces,
    tables: Pieces,
    ending: Pieces,
    signal: Pieces,
    names: Pieces,
    schema_address: Pieces,
    /// Counts frames. Damage adds [`MAX_HOPS`], so that no run leads across it.
    frames: u64,
    checked_to: u64,
    skipped: Vec<Range<u64>>,
    skipped_stretches: u64,
    skipped_bytes: u64,
    foreign_frames: u64,
}

impl Index {
    fn add(&mut self, offset: u64, found: &Frame<'_>, schema: &Schema) {
        self.skip_to(offset);
        self.frames += 1;
        let end = offset + found.bytes.len() as u64;
        if found.identity() != schema.identity || found.big_endian != schema.big_endian {
            self.foreign_frames += u64::from(found.kind() != frame::UNUSED);
            self.frames += MAX_HOPS;
        } else if self.take(offset, found).is_none() {
            self.skip_to(end);
        }
        self.checked_to = end;
    }

    /// `None` if the frame is too short for its kind.
    fn take(&mut self, offset: u64, found: &Frame<'_>) -> Option<()> {
        match found.kind() {
            frame::BLOCK if found.words() >= block::HEADER_WORDS => self.add_block(offset, found),
            frame::TAIL if found.words() >= tail::WORDS => {
                let stream = self.stream(found.word(tail::STREAM));
                stream.tail = stream.tail.max(Some(Tail {
                    made: found.double_word(tail::MADE),
                    lost: found.double_word(tail::LOST),
                }));
            }
            frame::BLOCK | frame::TAIL => return None,
            frame::READ_ONLY => self.read_only.add(&found.chunk()?),
            frame::TABLES => self.tables.add(&found.chunk()?),
            frame::NAMES => self.names.add(&found.chunk()?),
            frame::SCHEMA_ADDRESS => self.schema_address.add(&found.chunk()?),
            frame::SIGNAL => self.signal.add(&found.chunk()?),
            frame::END => self.ending.add(&found.chunk()?),
            _ => {}
        }
        Some(())
    }

    fn add_block(&mut self, offset: u64, found: &Frame<'_>) {
        let place = self.frames;
        let sequence = found.word(block::SEQUENCE);
        let stream = self.stream(found.word(block::STREAM));
        let near = place - stream.latest_frame <= MAX_HOPS;
        stream.latest_frame = place;
        let first = found.double_word(block::FIRST);
        stream.first = Some(stream.first.unwrap_or(first).min(first));
        match stream.runs.last_mut() {
            Some(run) if near && run.sequence.checked_add(run.blocks) == Some(sequence) => {
                run.blocks += 1;
            }
            _ => stream.runs.push(Run {
                offset,
                sequence,
                blocks: 1,
            }),
        }
    }

    fn stream(&mut self, id: u32) -> &mut Stream {
        self.streams.entry(id).or_insert_with(|| Stream {
            id,
            ..Stream::default()
        })
    }

    fn skip_to(&mut self, offset: u64) {
        if offset > self.checked_to {
            self.frames += MAX_HOPS;
            self.skipped_stretches += 1;
            self.skipped_bytes += offset - self.checked_to;
            if self.skipped.len() < LISTED_STRETCHES {
                self.skipped.push(self.checked_to..offset);
            }
        }
    }

    fn warnings(&self, name: &str, ending: &Ending, has_tables: bool) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if self.skipped_stretches > 0 {
            let listed = self.skipped.iter();
            let mut places: Vec<String> = listed
                .map(|range| format!("{} to {}", range.start, range.end - 1))
                .collect();
            if self.skipped_stretches > LISTED_STRETCHES as u64 {
                places.push("...".into());
            }
            warnings.push(
                Warning::new(format!(
                    "`{name}` is damaged: skipped {} in {}",
                    counted(self.skipped_bytes, "byte"),
                    counted(self.skipped_stretches, "place")
                ))
                .note(format!("bytes {}", places.join(", ")))
                .note(
                    "records there count as lost, where a later block or tail gives their number",
                ),
            );
        }
        if self.foreign_frames > 0 {
            let frames = counted(self.foreign_frames, "frame");
            warnings.push(Warning::new(format!(
                "skipped {frames} in `{name}` that another program wrote"
            )));
        }
        if !has_tables && !self.tables.is_empty() {
            warnings.push(Warning::new(format!(
                "skipped the script's tables in `{name}`, as a part of them is missing"
            )));
        }
        if *ending == Ending::Unknown {
            warnings.push(
                Warning::new(format!(
                    "`{name}` has no end: it was cut, or its writer was killed or still runs"
                ))
                .note("records after the last one shown may be missing, uncounted"),
            );
        }
        warnings
    }
}
