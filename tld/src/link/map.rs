//! Keeps tld's temporary files out of the linker's map.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use super::scratch::{self, Scratch};
use crate::error::Result;

/// Rewrites the map that the link has written, if it was asked for one.
pub fn restore_names(arguments: &Arguments, scratch: &Scratch) -> Result<()> {
    let Some(path) = arguments
        .map_file()
        .map(|name| place(name, &arguments.output()))
    else {
        return Ok(());
    };
    match path.is_file().then(|| fs::read(&path)) {
        Some(Ok(text)) => scratch::write(&path, scratch.with_lasting_names(&text)),
        _ => Ok(()),
    }
}

/// GNU ld takes a folder too, and `%` for the output's path.
fn place(name: &Path, output: &Path) -> PathBuf {
    let bytes = name.as_os_str().as_bytes();
    let for_output = match bytes.iter().position(|&byte| byte == b'%') {
        _ if name.is_dir() => name
            .join(output.file_name().unwrap_or_default())
            .with_added_extension("map"),
        Some(at) => {
            let ending = Some(&bytes[at + 1..]).filter(|rest| !rest.is_empty());
            let parts = [
                &bytes[..at],
                output.as_os_str().as_bytes(),
                ending.unwrap_or(b".map"),
            ];
            std::ffi::OsStr::from_bytes(&parts.concat()).into()
        }
        None => name.into(),
    };
    if name.is_file() {
        name.into()
    } else {
        for_output
    }
}
