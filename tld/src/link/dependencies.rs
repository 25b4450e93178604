//! A dependency file for Make and Ninja, so that editing the configuration relinks.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::scratch;
use crate::config::Tracer;
use crate::error::Result;

/// The files, other than the linker's inputs, that decide what is traced.
pub fn files(tracer: &Tracer) -> Vec<PathBuf> {
    let options = &tracer.options;
    let board = options
        .board
        .as_ref()
        .map(|board| PathBuf::from(&board.value))
        .filter(|path| path.is_file());
    let script = options.script.as_ref().map(|script| script.value.clone());
    tracer
        .files
        .iter()
        .cloned()
        .chain(board)
        .chain(script)
        .collect()
}

pub fn write(path: &Path, output: &Path, tracer: &Tracer) -> Result<()> {
    let files: Vec<_> = files(tracer).iter().map(|file| escape(file)).collect();
    let mut text = [escape(output), b":".to_vec()].concat();
    for file in &files {
        text.extend([b" \\\n  ", &file[..]].concat());
    }
    // An empty rule for each, so that deleting one does not stop Make.
    for file in &files {
        text.extend([b"\n\n", &file[..], b":"].concat());
    }
    text.push(b'\n');
    scratch::write(path, text)
}

/// What the linker's own `--dependency-file` said of the plain link. That of the traced link names
/// temporary files in place of the user's, so a build would never be up to date.
pub struct LinkersList {
    path: PathBuf,
    text: Vec<u8>,
}

impl LinkersList {
    pub fn read(path: &Path) -> Option<Self> {
        let text = fs::read(path).ok()?;
        let colon = text.windows(2).position(|pair| pair == b": ")?;
        Some(Self {
            path: path.into(),
            text: text[colon + 1..].into(),
        })
    }

    pub fn restore(&self, output: &Path) -> Result<()> {
        scratch::write(
            &self.path,
            [&escape(output), &b":"[..], &self.text].concat(),
        )
    }
}

fn escape(path: &Path) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b' ' | b'#' | b':' => vec![b'\\', byte],
        b'$' => b"$$".to_vec(),
        _ => vec![byte],
    };
    path.as_os_str()
        .as_bytes()
        .iter()
        .flat_map(escape)
        .collect()
}
