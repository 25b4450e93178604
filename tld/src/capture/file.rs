//! Writing the frames of a trace file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use trace_buffer::format::{FILE_HEADER_BYTES, chunk, file_header, frame};
use trace_buffer::ring::Totals;

use super::{Image, Output, names};
use crate::error::{Result, Warning};
use crate::schema::Schema;

/// How much is gathered for one write.
const BUFFER_BYTES: usize = 64 << 10;

/// The target's byte order.
#[derive(Clone, Copy)]
pub struct Order {
    big_endian: bool,
}

impl Order {
    pub const BOTH: [Self; 2] = [Self { big_endian: false }, Self { big_endian: true }];

    /// The words of a 64-bit number, which are in this order on every target.
    pub fn halves(number: u64) -> [u32; 2] {
        [number as u32, (number >> 32) as u32]
    }

    pub fn of(schema: &Schema) -> Self {
        Self {
            big_endian: schema.big_endian,
        }
    }

    pub fn bytes(self, word: u32) -> [u8; 4] {
        if self.big_endian {
            word.to_be_bytes()
        } else {
            word.to_le_bytes()
        }
    }

    pub fn word(self, bytes: &[u8], index: usize) -> Option<u32> {
        let word = *bytes.get(4 * index..)?.first_chunk()?;
        Some(if self.big_endian {
            u32::from_be_bytes(word)
        } else {
            u32::from_le_bytes(word)
        })
    }

    pub fn words(self, words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|&word| self.bytes(word)).collect()
    }

    /// The 64-bit number in the two words from `index`.
    pub fn pair(self, bytes: &[u8], index: usize) -> Option<u64> {
        Some(u64::from(self.word(bytes, index)?) | u64::from(self.word(bytes, index + 1)?) << 32)
    }

    /// The kind, flags and length of the frame that `bytes` start with, if they do.
    pub fn shape(self, bytes: &[u8]) -> Option<u32> {
        let shape = self.word(bytes, frame::SHAPE)?;
        let fits = (frame::HEADER_WORDS..=frame::MAX_WORDS).contains(&frame::words(shape));
        (self.word(bytes, 0)? == frame::MAGIC && fits).then_some(shape)
    }

    /// Gives a frame its length and checksum.
    fn seal(self, frame: &mut [u8]) {
        let kind = frame::kind(self.word(frame, frame::SHAPE).unwrap_or_default());
        let shape = self.bytes(frame::shape(kind, frame.len() / 4));
        frame[4 * frame::SHAPE..][..4].copy_from_slice(&shape);
        let check = self.bytes(crc32c::crc32c(&frame[4 * frame::SHAPE..]));
        frame[4 * frame::CHECK..][..4].copy_from_slice(&check);
    }
}

/// The frames that every trace of `image` starts with. Unless it is known how far from its link
/// address the program was loaded, its constants are left out.
pub fn description(image: &Image, load_bias: Option<u64>) -> Result<Vec<u8>> {
    let (schema, mut frames) = (image.schema()?, Vec::new());
    put_chunks(&mut frames, schema, frame::SCHEMA, 0, image.schema_text());
    if let Some(load_bias) = load_bias {
        for (address, bytes) in image.read_only() {
            let address = address.wrapping_add(load_bias);
            put_chunks(&mut frames, schema, frame::READ_ONLY, address, bytes);
        }
    }
    Ok(frames)
}

/// A failure to write does not end a run. It is warned of at once, and [`TraceFile::finish`] keeps
/// what was written before it.
pub struct TraceFile<'a> {
    output: Output,
    file: File,
    image: &'a Image,
    load_bias: Option<u64>,
    schema: &'a Schema,
    description: Vec<u8>,
    unwritten: Vec<u8>,
    /// The latest of each stream, which count what a failure has left out.
    tails: BTreeMap<u32, Totals>,
    failure: Option<io::Error>,
}

impl<'a> TraceFile<'a> {
    pub fn start(output: Output, image: &'a Image, load_bias: Option<u64>) -> Result<Self> {
        let mut file = Self::open(output, image, load_bias)?;
        file.start_over()?;
        Ok(file)
    }

    /// Takes over what a Linux program has written to `output`, and seals its open frames.
    pub fn adopt(output: Output, image: &'a Image) -> Result<Self> {
        let mut file = Self::open(output, image, None)?;
        let (written, order) = (&mut file.file, Order::of(file.schema));
        let mut seal = || {
            // SAFETY: the descriptor is open, and `flock` touches no memory.
            let is_free =
                unsafe { libc::flock(written.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0;
            // A forked child that lives on holds the lock, and still needs its frames open.
            if is_free {
                seal_open_frames(written, order)?;
            }
            written.seek(SeekFrom::End(0))
        };
        if seal().map_err(|reason| file.output.failed(reason))? < FILE_HEADER_BYTES as u64 {
            file.start_over()?;
        }
        Ok(file)
    }

    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// Forgets all frames so far.
    pub fn start_over(&mut self) -> Result<()> {
        let header = file_header(self.schema.big_endian, self.schema.pointer_size);
        self.unwritten.clear();
        self.tails.clear();
        self.failure = None;
        let mut start = || {
            self.file.rewind()?;
            self.file.set_len(0)?;
            self.file.write_all(&header)?;
            self.file.write_all(&self.description)
        };
        start().map_err(|reason| self.output.failed(reason))
    }

    /// Adds a frame that has `words` after the common header, and then `bytes`.
    pub fn frame(&mut self, kind: u8, words: &[u32], bytes: &[u8]) {
        put_frame(&mut self.unwritten, self.schema, kind, words, bytes);
        if self.unwritten.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn tail(&mut self, tail: &Totals) {
        self.tails.insert(tail.stream, *tail);
        put_tail(&mut self.unwritten, self.schema, tail);
    }

    /// Adds `bytes` as chunks of `kind`, from `position` on.
    pub fn chunks(&mut self, kind: u8, position: u64, bytes: &[u8]) {
        put_chunks(&mut self.unwritten, self.schema, kind, position, bytes);
    }

    pub fn flush(&mut self) {
        if self.failure.is_none()
            && let Err(reason) = self.file.write_all(&self.unwritten)
        {
            Warning::new(format!("no more of the trace can be saved: {reason}")).warn();
            self.failure = Some(reason);
        }
        self.unwritten.clear();
    }

    /// Ends the file with `note`, and puts it in place.
    pub fn finish(mut self, note: &str) -> Result<()> {
        self.flush();
        if let Some(names) = names::find(self.output.temporary_path(), self.image, self.load_bias) {
            self.chunks(frame::NAMES, 0, &names);
        }
        self.unwritten.extend(&self.description);
        self.chunks(frame::END, 0, note.as_bytes());
        self.flush();
        let Some(reason) = self.failure.take() else {
            return self.output.keep();
        };
        let ended = self.end_early(&format!("the rest could not be saved: {reason}"), note);
        let error = self.output.failed(reason);
        Err(
            match ended.ok().and_then(|()| self.output.keep_part().ok()) {
                Some(path) => error.note(format!("what fitted is in `{}`", path.display())),
                None => error,
            },
        )
    }

    fn open(output: Output, image: &'a Image, load_bias: Option<u64>) -> Result<Self> {
        Ok(Self {
            file: output.file()?,
            output,
            image,
            load_bias,
            schema: image.schema()?,
            description: description(image, load_bias)?,
            unwritten: Vec::new(),
            tails: BTreeMap::new(),
            failure: None,
        })
    }

    /// Writes the tails and the end over the last frames, as the file cannot grow.
    fn end_early(&mut self, why: &str, note: &str) -> io::Result<()> {
        let mut ending = Vec::new();
        for tail in self.tails.values() {
            put_tail(&mut ending, self.schema, tail);
        }
        let note = [note, why].join(if note.is_empty() { "" } else { "; " });
        put_chunks(&mut ending, self.schema, frame::END, 0, note.as_bytes());

        let room = self.file.metadata()?.len();
        let (mut end, mut header) = (FILE_HEADER_BYTES as u64, [0; 4 * frame::HEADER_WORDS]);
        while self.file.read_exact_at(&mut header, end).is_ok() {
            let shape = Order::of(self.schema).shape(&header);
            let next = end + 4 * shape.map_or(1, frame::words) as u64;
            if next + ending.len() as u64 > room {
                break;
            }
            end = next;
        }
        if end < (FILE_HEADER_BYTES + self.description.len()) as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file.write_all_at(&ending, end)?;
        self.file.set_len(end + ending.len() as u64)
    }
}

fn put_frame(out: &mut Vec<u8>, schema: &Schema, kind: u8, words: &[u32], bytes: &[u8]) {
    let (order, start) = (Order::of(schema), out.len());
    let header = [frame::MAGIC, 0, frame::shape(kind, 0), schema.identity];
    out.extend(
        header
            .iter()
            .chain(words)
            .flat_map(|&word| order.bytes(word)),
    );
    out.extend_from_slice(bytes);
    out.resize(out.len().next_multiple_of(4), 0);
    order.seal(&mut out[start..]);
}

fn put_tail(out: &mut Vec<u8>, schema: &Schema, tail: &Totals) {
    let counts = [tail.made, tail.lost].map(Order::halves);
    let words = [&[tail.stream, tail.blocks], counts.as_flattened()].concat();
    put_frame(out, schema, frame::TAIL, &words, &[]);
}

fn put_chunks(out: &mut Vec<u8>, schema: &Schema, kind: u8, position: u64, bytes: &[u8]) {
    let total = if kind == frame::READ_ONLY {
        0
    } else {
        bytes.len()
    };
    // No bytes at all still make one chunk.
    for start in (0..bytes.len().max(1)).step_by(chunk::MAX_BYTES) {
        let piece = &bytes[start..bytes.len().min(start + chunk::MAX_BYTES)];
        let [low, high] = Order::halves(position.wrapping_add(start as u64));
        let words = [low, high, piece.len() as u32, total as u32];
        put_frame(out, schema, kind, &words, piece);
    }
}

/// Works through a window, as the file may be far larger than memory.
fn seal_open_frames(file: &File, order: Order) -> io::Result<()> {
    const WINDOW_BYTES: u64 = 16 * 4 * frame::MAX_WORDS as u64;
    let (mut start, end) = (FILE_HEADER_BYTES as u64, file.metadata()?.len());
    let mut window = Vec::new();
    while start < end {
        window.resize((end - start).min(WINDOW_BYTES) as usize, 0);
        file.read_exact_at(&mut window, start)?;
        let is_last = start + WINDOW_BYTES >= end;
        let limit = window.len() - if is_last { 0 } else { 4 * frame::MAX_WORDS };
        let mut at = 0;
        while at < limit {
            let shape = order
                .shape(&window[at..])
                .unwrap_or(frame::shape(frame::UNUSED, 1));
            let length = 4 * frame::words(shape);
            if frame::flags(shape) == frame::OPEN
                && frame::kind(shape) != frame::UNUSED
                && let Some(frame) = window.get_mut(at..at + length)
            {
                order.seal(frame);
                file.write_all_at(&frame[..4 * frame::HEADER_WORDS], start + at as u64)?;
            }
            at += length;
        }
        start += at as u64;
    }
    Ok(())
}
