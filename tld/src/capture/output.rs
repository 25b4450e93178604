//! Where a trace is saved, so that an earlier one stays until the new one is whole.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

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
