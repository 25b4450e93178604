//! Where a trace is saved, so that an earlier one stays until the new one is whole.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, IsTerminal, Seek};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// A temporary file that becomes `path` at the end.
pub struct Output {
    path: PathBuf,
    /// `path` is a device, a pipe or one of our descriptors, so it is written to and not replaced.
    special: bool,
    /// Opening a descriptor's file anew would lose its position, and whatever is in it.
    descriptor: Option<File>,
    temporary: NamedTempFile,
}

impl Output {
    /// Fails now, before a long run, if `path` cannot be written or is one of `inputs`. If it is
    /// standard output, or `-`, whatever else would be printed there goes to standard error.
    pub fn create<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let output = Self::for_text(path, inputs)?;
        if output.descriptor.as_ref().is_some_and(File::is_terminal) {
            return Err(
                Error::new("the output is binary, and would go to a terminal")
                    .help("redirect it, or give `-o` a file name"),
            );
        }
        Ok(output)
    }

    /// As [`Self::create`], for what a terminal may be shown.
    pub fn for_text<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let path = match path == Path::new("-") {
            true => Path::new("/dev/stdout"),
            false => path,
        };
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
        let descriptor = descriptor_behind(path).map(take_descriptor);
        let descriptor = descriptor.transpose().map_err(cannot_write)?;
        let special = descriptor.is_some() || existing.is_some_and(|existing| !existing.is_file());
        // Write through a symbolic link, and stay right if the program changes its folder.
        let path = match fs::canonicalize(path) {
            Ok(resolved) if !special => resolved,
            _ => path::absolute(path).map_err(cannot_write)?,
        };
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
            descriptor,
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

    /// Another handle on the temporary file.
    pub(super) fn file(&self) -> Result<File> {
        let file = self.temporary.as_file().try_clone();
        file.map_err(|reason| self.failed(reason))
    }

    pub(super) fn failed(&self, reason: io::Error) -> Error {
        Error::io("write", &self.path, reason)
    }

    /// Keeps a trace that is not whole, and gives its name. It never replaces an earlier file.
    pub(super) fn keep_part(mut self) -> Result<PathBuf> {
        if !self.special && self.path.exists() {
            self.path.as_mut_os_string().push(".partial");
        }
        let path = self.path.clone();
        self.keep().map(|()| path)
    }

    pub fn keep(self) -> Result<()> {
        let Self {
            path,
            special,
            descriptor,
            mut temporary,
        } = self;
        let result = if special {
            let copy = || {
                temporary.rewind()?;
                let mut file = descriptor.map_or_else(|| File::create(&path), Ok)?;
                io::copy(&mut temporary, &mut file).map(drop)
            };
            // A reader that has seen enough and closes its pipe is no error.
            copy().or_else(|reason| match reason.kind() {
                io::ErrorKind::BrokenPipe => Ok(()),
                _ => Err(reason),
            })
        } else {
            temporary
                .persist(&path)
                .map(drop)
                .map_err(|failure| failure.error)
        };
        result.map_err(|reason| Error::io("write", &path, reason))
    }
}

/// The descriptor that `path` leads to, as `/dev/stdout` and `/dev/fd/3` do.
fn descriptor_behind(path: &Path) -> Option<RawFd> {
    let ours = fs::canonicalize("/proc/self/fd").ok()?;
    let mut path = path::absolute(path).ok()?;
    for _ in 0..MAX_LINKS {
        let folder = fs::canonicalize(path.parent()?).ok()?;
        if folder == ours {
            return path.file_name()?.to_str()?.parse().ok();
        }
        path = folder.join(fs::read_link(&path).ok()?);
    }
    None
}

fn take_descriptor(number: RawFd) -> io::Result<File> {
    // SAFETY: these calls touch no memory, and nothing else owns the new descriptor.
    unsafe {
        let copy = libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3);
        if copy < 0 {
            return Err(io::Error::last_os_error());
        }
        if number == libc::STDOUT_FILENO {
            libc::dup2(libc::STDERR_FILENO, number);
        }
        Ok(File::from_raw_fd(copy))
    }
}
