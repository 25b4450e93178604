//! Writing a trace file, so that an earlier one stays until the new one is whole.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;
use trace_buffer::format::{FILE_HEADER_BYTES, chunk, file_header, frame};

use super::Image;
use crate::error::{Error, Result};
use crate::schema::Schema;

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

/// A temporary file that becomes `path` at the end.
pub struct Output {
    path: PathBuf,
    /// `path` is a device or a pipe, which must be written to and not replaced.
    special: bool,
    temporary: NamedTempFile,
}

impl Output {
    /// Fails now, before a long run, if `path` cannot be written or is one of `inputs`.
    pub fn create<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let cannot_write = |reason| Error::io("write", path, reason);
        let existing = fs::metadata(path).ok();
        if let Some(existing) = &existing {
            let same = |input: fs::Metadata| {
                (input.dev(), input.ino()) == (existing.dev(), existing.ino())
            };
            if existing.is_dir()
                || inputs
                    .into_iter()
                    .any(|input| fs::metadata(input).is_ok_and(same))
            {
                let what = if existing.is_dir() {
                    "a folder"
                } else {
                    "an input"
                };
                return Err(Error::new(format!("`{}` is {what}", path.display()))
                    .help("give `-o` a file name of its own, such as trace.tld"));
            }
        }
        let special = existing.is_some_and(|existing| !existing.is_file());
        // Write through a symbolic link, and stay right if the program changes its folder.
        let path = fs::canonicalize(path)
            .or_else(|_| path::absolute(path))
            .map_err(cannot_write)?;
        let folder = match path.parent() {
            Some(folder) if !special => folder.to_owned(),
            _ => std::env::temp_dir(),
        };
        fs::metadata(&folder).map_err(cannot_write)?;
        let temporary = tempfile::Builder::new()
            .prefix(".tld-")
            .suffix(".part")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .map_err(cannot_write)?;
        Ok(Self {
            path,
            special,
            temporary,
        })
    }

    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Keeps the file for the Linux image of `identity`, though its traced libraries start first.
    pub fn reserve(&self, identity: u32) -> Result<()> {
        let file = self.temporary.as_file();
        file.write_all_at(&identity.to_ne_bytes(), 0)
            .map_err(|reason| self.failed(reason))
    }

    /// Whether a Linux process is still writing the trace, or one beside it.
    pub fn is_in_use(&self) -> bool {
        // The writers' mappings hold the lock, and a forked child inherits those.
        let is_locked = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let mut all = self.others().chain([self.temporary_path().to_owned()]);
        all.any(|path| File::open(path).is_ok_and(|file| is_locked(&file)))
    }

    /// Traced libraries, and programs that the first one started, have added to the name.
    fn others(&self) -> impl Iterator<Item = PathBuf> {
        let temporary = self.temporary_path();
        let beside = temporary
            .parent()
            .and_then(|folder| fs::read_dir(folder).ok());
        let paths = beside
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        paths.filter(move |other| other.with_extension("") == temporary)
    }

    /// Gives the names that they now have.
    pub fn keep_others(&self) -> Result<Vec<PathBuf>> {
        let mut names = Vec::new();
        for other in self.others() {
            let mut name = self.path.clone().into_os_string();
            name.extend([".".as_ref(), other.extension().unwrap_or_default()]);
            let kept = if self.special {
                fs::remove_file(&other)
            } else {
                fs::rename(&other, &name)
            };
            kept.map_err(|reason| Error::io("write", name.as_ref(), reason))?;
            names.extend((!self.special).then(|| name.into()));
        }
        names.sort();
        Ok(names)
    }

    fn failed(&self, reason: io::Error) -> Error {
        Error::io("write", &self.path, reason)
    }

    pub fn keep(self) -> Result<()> {
        let Self {
            path,
            special,
            mut temporary,
        } = self;
        let result = if special {
            let mut copy = || {
                temporary.rewind()?;
                io::copy(&mut temporary, &mut File::create(&path)?).map(drop)
            };
            copy()
        } else {
            temporary
                .persist(&path)
                .map(drop)
                .map_err(|failure| failure.error)
        };
        result.map_err(|reason| Error::io("write", &path, reason))
    }
}

pub struct TraceFile<'a> {
    output: Output,
    writer: BufWriter<File>,
    image: &'a Image,
    schema: &'a Schema,
    /// How far from its link address the program was loaded. Unless that is known, its constants
    /// are left out.
    load_bias: Option<u64>,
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
        let (written, order) = (file.writer.get_mut(), Order::of(file.schema));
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
        let emptied = self
            .writer
            .rewind()
            .and_then(|()| self.writer.get_ref().set_len(0));
        emptied.map_err(|reason| self.output.failed(reason))?;
        self.write(&file_header(
            self.schema.big_endian,
            self.schema.pointer_size,
        ))?;
        self.describe()
    }

    /// Adds a frame that has `words` after the common header, and then `bytes`.
    pub fn frame(&mut self, kind: u8, words: &[u32], bytes: &[u8]) -> Result<()> {
        let order = Order::of(self.schema);
        let header = [frame::MAGIC, 0, frame::shape(kind, 0), self.schema.identity];
        let mut frame: Vec<u8> = header
            .iter()
            .chain(words)
            .flat_map(|&word| order.bytes(word))
            .collect();
        frame.extend_from_slice(bytes);
        frame.resize(frame.len().next_multiple_of(4), 0);
        order.seal(&mut frame);
        self.write(&frame)
    }

    /// Adds `bytes` as chunks of `kind`, from `position` on.
    pub fn chunks(&mut self, kind: u8, position: u64, bytes: &[u8]) -> Result<()> {
        let total = if kind == frame::READ_ONLY {
            0
        } else {
            bytes.len()
        };
        // Nothing at all is still one chunk.
        for start in (0..bytes.len().max(1)).step_by(chunk::MAX_BYTES) {
            let piece = &bytes[start..bytes.len().min(start + chunk::MAX_BYTES)];
            let [low, high] = Order::halves(position.wrapping_add(start as u64));
            self.frame(kind, &[low, high, piece.len() as u32, total as u32], piece)?;
        }
        Ok(())
    }

    /// Ends the file with `note`, and puts it in place.
    pub fn finish(mut self, note: &str) -> Result<()> {
        self.describe()?;
        self.chunks(frame::END, 0, note.as_bytes())?;
        self.writer
            .flush()
            .map_err(|reason| self.output.failed(reason))?;
        self.output.keep()
    }

    fn open(output: Output, image: &'a Image, load_bias: Option<u64>) -> Result<Self> {
        let file = output
            .temporary
            .as_file()
            .try_clone()
            .map_err(|reason| output.failed(reason))?;
        let (writer, schema) = (BufWriter::new(file), image.schema()?);
        Ok(Self {
            output,
            writer,
            image,
            schema,
            load_bias,
        })
    }

    fn describe(&mut self) -> Result<()> {
        self.chunks(frame::SCHEMA, 0, self.image.schema_text())?;
        if let Some(load_bias) = self.load_bias {
            for (address, bytes) in self.image.read_only() {
                self.chunks(frame::READ_ONLY, address.wrapping_add(load_bias), bytes)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer
            .write_all(bytes)
            .map_err(|reason| self.output.failed(reason))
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
