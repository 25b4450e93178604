//! Random access to a file's bytes in bounded memory.
//!
//! The file is read, not mapped: a mapping would count against the reader's memory, and would kill
//! it if the file were cut meanwhile.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::frames::magics;
use crate::error::{Error, Result};

/// The most that is taken from a pipe or a device, which may never end: in all, and with no frame.
const MAX_PIPED_MIB: u64 = 4096;
const MAX_PIPED_MIB_WITHOUT_FRAMES: u64 = 64;

pub struct Input {
    name: String,
    size: u64,
    source: Source,
}

enum Source {
    File(File),
    Memory(Vec<u8>),
}

impl Input {
    /// Opens a file, or standard input for `-`. A pipe is first copied to a temporary file, since
    /// it is read more than once.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut file = match path == Path::new("-") {
                true => io::stdin().as_fd().try_clone_to_owned()?.into(),
                false => File::open(path)?,
            };
            super::collector::catch_up(&file);
            if !file.metadata()?.is_file() {
                file = copy_of(file)?;
            }
            Ok(Self {
                name: path.display().to_string(),
                size: file.metadata()?.len(),
                source: Source::File(file),
            })
        };
        open().map_err(|reason: io::Error| match reason.kind() {
            io::ErrorKind::FileTooLarge => Error::io("read", path, reason)
                .help("check that it is a trace, and save it to a file first"),
            _ => Error::io("read", path, reason),
        })
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self {
            name: "trace.tld".into(),
            size: bytes.len() as u64,
            source: Source::Memory(bytes),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        match &self.source {
            Source::File(file) => file
                .read_exact_at(buffer, offset)
                .map_err(|reason| Error::io("read", Path::new(&self.name), reason)),
            Source::Memory(bytes) => {
                buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
                Ok(())
            }
        }
    }
}

fn copy_of(mut pipe: File) -> io::Result<File> {
    let too_large = |what| Err(io::Error::new(io::ErrorKind::FileTooLarge, what));
    let (mut copy, mut part, mut latest_with_frames) = (tempfile::tempfile()?, Vec::new(), 0);
    for mebibytes in 1.. {
        part.clear();
        if (&mut pipe).take(1 << 20).read_to_end(&mut part)? == 0 {
            break;
        }
        if magics(&part).next().is_some() {
            latest_with_frames = mebibytes;
        }
        if mebibytes - latest_with_frames > MAX_PIPED_MIB_WITHOUT_FRAMES {
            let most = MAX_PIPED_MIB_WITHOUT_FRAMES;
            return too_large(format!(
                "it goes on past the limit of {most} MiB with no trace in it"
            ));
        }
        if mebibytes > MAX_PIPED_MIB {
            return too_large(format!("it goes on past the limit of {MAX_PIPED_MIB} MiB"));
        }
        copy.write_all(&part)?;
    }
    Ok(copy)
}

/// A stretch of an [`Input`] that is held in memory.
pub struct Window<'a> {
    input: &'a Input,
    read_ahead: usize,
    start: u64,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    pub fn new(input: &'a Input, read_ahead: usize) -> Self {
        Self {
            input,
            read_ahead,
            start: 0,
            bytes: Vec::new(),
        }
    }

    /// The `length` bytes at `offset`, or as many of them as the file has.
    #[inline]
    pub fn get(&mut self, offset: u64, length: usize) -> Result<&[u8]> {
        let offset = offset.min(self.input.size);
        let length = (length as u64).min(self.input.size - offset) as usize;
        if offset < self.start || offset + length as u64 > self.start + self.bytes.len() as u64 {
            self.move_to(offset, length)?;
        }
        Ok(self.held(offset, length))
    }

    /// As [`Self::get`], with whatever else is held after them.
    #[inline]
    pub fn at_least(&mut self, offset: u64, length: usize) -> Result<&[u8]> {
        self.get(offset, length)?;
        Ok(&self.bytes[(offset.min(self.input.size) - self.start) as usize..])
    }

    /// Bytes that the last call of [`Self::get`] covered.
    #[inline]
    pub fn held(&self, offset: u64, length: usize) -> &[u8] {
        &self.bytes[(offset - self.start) as usize..][..length]
    }

    #[cold]
    fn move_to(&mut self, offset: u64, length: usize) -> Result<()> {
        let length = (length.max(self.read_ahead) as u64).min(self.input.size - offset) as usize;
        self.bytes.resize(length, 0);
        self.bytes.shrink_to(self.read_ahead);
        self.start = offset;
        let filled = self.input.fill(&mut self.bytes, offset);
        filled.inspect_err(|_| self.bytes.clear())
    }
}
