//! The temporary files of one link, and the commands that it runs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use tempfile::TempDir;

use crate::config::Options;
use crate::error::{Error, Result, say};

pub struct Scratch {
    folder: TempDir,
    count: Cell<u32>,
    verbose: bool,
    /// The file that each of these stands for.
    stand_ins: RefCell<HashMap<PathBuf, PathBuf>>,
}

impl Scratch {
    /// The files go when this is dropped, unless `options` keep them.
    pub fn new(options: &Options) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("tld-")
            .disable_cleanup(options.keep)
            .tempdir();
        let folder = folder.map_err(|error| {
            Error::io("make a folder in", &std::env::temp_dir(), error)
                .help("set TMPDIR to a writable folder")
        })?;
        if options.keep {
            say(&format!(
                "temporary files are kept in {}",
                folder.path().display()
            ));
        }
        Ok(Self {
            folder,
            count: Cell::new(0),
            verbose: options.verbose > 0,
            stand_ins: RefCell::default(),
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A new path that ends in `name`, which a linker script may look at.
    pub fn unique(&self, name: impl AsRef<OsStr>) -> Result<PathBuf> {
        let folder = self
            .folder()
            .join(self.count.replace(self.count.get() + 1).to_string());
        fs::create_dir(&folder).map_err(|error| Error::io("make", &folder, error))?;
        Ok(folder.join(name.as_ref()))
    }

    /// Notes that a linker's word of `temporary` is about the user's file `original`.
    pub fn note_stand_in(&self, temporary: &Path, original: &Path) {
        let mut stand_ins = self.stand_ins.borrow_mut();
        let original = stand_ins
            .get(original)
            .map_or(original, |first| first)
            .to_owned();
        stand_ins.insert(temporary.into(), original);
    }

    /// A linker's text, with the user's files in place of their stand-ins, and tld's own in `tld/`.
    pub fn with_lasting_names(&self, text: &[u8]) -> Vec<u8> {
        let (folder, stand_ins) = (
            self.folder().as_os_str().as_bytes(),
            self.stand_ins.borrow(),
        );
        let (mut result, mut rest) = (Vec::with_capacity(text.len()), text);
        while let Some(at) = rest.windows(folder.len()).position(|part| part == folder) {
            result.extend(&rest[..at]);
            rest = &rest[at..];
            let starts = |path: &Path| rest.starts_with(path.as_os_str().as_bytes());
            let (length, name) = match stand_ins.iter().find(|(temporary, _)| starts(temporary)) {
                Some((temporary, original)) => (temporary.as_os_str().len(), original.as_os_str()),
                None => (folder.len(), "tld".as_ref()),
            };
            result.extend(name.as_bytes());
            rest = &rest[length..];
        }
        result.extend(rest);
        result
    }

    /// Runs a command and collects its output.
    pub fn output(&self, command: &mut Command) -> Result<Output> {
        self.log(command);
        command
            .stdin(Stdio::null())
            .output()
            .map_err(|error| cannot_run(command, error))
    }

    /// Runs a command whose output is the user's.
    pub fn status(&self, command: &mut Command) -> Result<ExitStatus> {
        self.log(command);
        command.status().map_err(|error| cannot_run(command, error))
    }

    fn log(&self, command: &Command) {
        if self.verbose {
            let words = [command.get_program()]
                .into_iter()
                .chain(command.get_args());
            let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
            say(&shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default());
        }
    }
}

fn cannot_run(command: &Command, error: io::Error) -> Error {
    Error::io("run", command.get_program().as_ref(), error)
        .help("install it, or add its folder to PATH")
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Error::io("read", path, error))
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, bytes).map_err(|error| Error::io("write", path, error))
}
