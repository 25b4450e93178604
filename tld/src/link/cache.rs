//! Things that are built once and kept, safely under `make -j`.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use super::scratch::Scratch;
use crate::error::{Error, Result};

/// The folder for `key`, which `build` fills if it is not there yet. It is whole or absent.
pub fn entry(
    name: &str,
    key: &impl Hash,
    scratch: &Scratch,
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let name = self::name(name, key);
    let root = root();
    if let Some(entry) = root
        .as_ref()
        .map(|root| root.join(&name))
        .filter(|entry| entry.is_dir())
    {
        return Ok(entry);
    }
    let locked = root.and_then(|root| {
        fs::create_dir_all(&root).ok()?;
        let lock = File::create(root.join(format!("{name}.lock"))).ok()?;
        // Without a lock, two links may both build. One of their renames wins.
        let _ = lock.lock();
        Some((root, Some(lock)))
    });
    let (root, _lock) = locked.unwrap_or_else(|| {
        Error::new("there is no cache folder to write to, so the recorder is built for each link")
            .help("set TLD_CACHE_DIR to a writable folder")
            .warn();
        (scratch.folder().to_owned(), None)
    });
    let entry = root.join(&name);
    if !entry.is_dir() {
        let partial =
            tempfile::tempdir_in(&root).map_err(|error| Error::io("write to", &root, error))?;
        let made = partial.path().join(&name);
        fs::create_dir(&made).map_err(|error| Error::io("make", &made, error))?;
        build(&made)?;
        match fs::rename(&made, &entry) {
            Err(error) if !entry.is_dir() => return Err(Error::io("make", &entry, error)),
            _ => {}
        }
    }
    Ok(entry)
}

/// A file name that starts with `stem`, and changes with `key` and with tld's version.
pub fn name(stem: &str, key: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), key).hash(&mut hasher);
    format!("{stem}-{:016x}", hasher.finish())
}

fn root() -> Option<PathBuf> {
    let folder = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let usual = || folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    folder("TLD_CACHE_DIR").or_else(|| Some(usual()?.join("tld")))
}
