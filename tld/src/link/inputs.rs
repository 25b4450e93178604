//! Learns what a link was made from, by reading what `--trace` makes a linker print.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::program::Input;

/// Given twice, this makes GNU ld name archive members, as the other linkers do anyway.
pub const TRACE: &str = "--trace";

pub fn from_trace(output: &[u8]) -> Vec<Input> {
    let mut inputs: Vec<Input> = Vec::new();
    let mut known: HashMap<PathBuf, usize> = HashMap::new();
    for line in output.split(|&byte| byte == b'\n') {
        let Some((path, member)) = parse(line) else {
            continue;
        };
        let index = *known.entry(path.into()).or_insert_with(|| {
            // An archive is named even if nothing is taken from it. An object has no members to miss.
            inputs.push(Input {
                path: path.into(),
                members: Some(Vec::new()),
            });
            inputs.len() - 1
        });
        let member = member.map(|name| String::from_utf8_lossy(name).into_owned());
        inputs[index].members.get_or_insert_default().extend(member);
    }
    gather_thin_members(&mut inputs);
    inputs
}

/// What the linker would have printed without `--trace`.
pub fn without_trace(output: &[u8]) -> Vec<u8> {
    let is_traced = |line: &[u8]| {
        let line = line.trim_ascii_end();
        // An object that was made during the link is gone by now.
        parse(line).is_some() || shows_lto(line)
    };
    let lines = output.split_inclusive(|&byte| byte == b'\n');
    lines
        .filter(|line| !is_traced(line))
        .flatten()
        .copied()
        .collect()
}

/// Whether code was made during the link. gold names those temporary objects, but not their sources.
pub fn shows_lto(output: &[u8]) -> bool {
    let output = String::from_utf8_lossy(output);
    output
        .lines()
        .any(|line| line.ends_with(".ltrans.o") || line.contains("/lto-llvm-"))
}

/// Linkers differ in how they spell the path that they were given.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let is_at = |place: PathBuf| other.canonicalize().is_ok_and(|found| found == place);
    one == other || one.file_name() == other.file_name() && one.canonicalize().is_ok_and(is_at)
}

/// GNU ld names a thin archive's member as if it had been given by itself.
fn gather_thin_members(inputs: &mut Vec<Input>) {
    let mut index = 0;
    while index < inputs.len() {
        for (name, path) in inputs[index].thin_members() {
            let is_member = |input: &Input| is_same_file(&input.path, &path);
            if let Some(later) = inputs[index + 1..].iter().position(is_member) {
                inputs.remove(index + 1 + later);
                inputs[index].members.get_or_insert_default().push(name);
            }
        }
        index += 1;
    }
}

/// Reads `file`, `(archive)member` or `archive(member)`. Names may hold brackets themselves, so
/// the file system decides.
fn parse(line: &[u8]) -> Option<(&Path, Option<&[u8]>)> {
    fn file(bytes: &[u8]) -> Option<&Path> {
        Some(Path::new(OsStr::from_bytes(bytes))).filter(|path| path.is_file())
    }
    let line = line.strip_prefix(b"trace: ").unwrap_or(line);
    let splits = |text: &'_ [u8], bracket: u8| {
        (0..text.len())
            .filter(|&at| text[at] == bracket)
            .collect::<Vec<_>>()
    };
    let (text, bracket) = match (line.strip_prefix(b"("), line.strip_suffix(b")")) {
        _ if file(line).is_some() => return Some((file(line)?, None)),
        (Some(text), _) => (text, b')'),
        (None, text) => (text?, b'('),
    };
    splits(text, bracket)
        .into_iter()
        .find_map(|at| Some((file(&text[..at])?, Some(&text[at + 1..]))))
}
