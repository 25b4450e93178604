//! `@file`s, as GCC and the GNU linkers read them: white space separates, and quotes or a backslash protect.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::error::{Error, Result};

const MAX_DEPTH: usize = 32;
const MAX_FILES: usize = 2000;
const MAX_BYTES: u64 = 64 << 20;

/// The arguments that `argument` stands for. An `@file` that cannot be read stands for itself.
pub fn expand(argument: &OsStr) -> Result<Vec<OsString>> {
    let (mut words, mut files) = (Vec::new(), 0);
    expand_into(&mut words, argument, 0, &mut files)?;
    let mut expanded = Vec::new();
    for word in words {
        let Some(parts) = for_linker_to_read(&word) else {
            expanded.push(word);
            continue;
        };
        let mut passed = Vec::new();
        for part in parts {
            expand_into(&mut passed, part, 0, &mut files)?;
        }
        expanded.extend(
            passed
                .into_iter()
                .flat_map(|part| ["-Xlinker".into(), part]),
        );
    }
    Ok(expanded)
}

/// Whether an argument may stand for more than a command line can hold.
pub fn is_named_in(argument: &OsStr) -> bool {
    argument.as_bytes().starts_with(b"@") || for_linker_to_read(argument).is_some()
}

/// The parts of a `-Wl,` list that has an `@file` in it.
fn for_linker_to_read(argument: &OsStr) -> Option<impl Iterator<Item = &OsStr>> {
    let parts = (argument.as_bytes().strip_prefix(b"-Wl,")?).split(|&byte| byte == b',');
    let has_file = parts.clone().any(|part| part.starts_with(b"@"));
    has_file.then(|| parts.map(OsStr::from_bytes))
}

fn expand_into(
    words: &mut Vec<OsString>,
    argument: &OsStr,
    depth: usize,
    files: &mut usize,
) -> Result<()> {
    let path = argument
        .as_bytes()
        .strip_prefix(b"@")
        .map(OsStr::from_bytes);
    let mut text = Vec::new();
    let read = |path| File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut text);
    if !matches!(path.map(read), Some(Ok(_))) {
        words.push(argument.to_owned());
        return Ok(());
    }
    if text.len() as u64 > MAX_BYTES {
        let (name, limit) = (argument.display(), MAX_BYTES >> 20);
        return Err(
            Error::new(format!("`{name}` is over the limit of {limit} MiB"))
                .help("check that this is the file you meant, or split it"),
        );
    }
    *files += 1;
    if depth == MAX_DEPTH || *files > MAX_FILES {
        return Err(Error::new(format!(
            "`{}` leads to more and more @files",
            argument.display()
        ))
        .help("see whether it names itself"));
    }
    split(&text)
        .iter()
        .try_for_each(|word| expand_into(words, word, depth + 1, files))
}

fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().extend(bytes.next()),
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (_, Some(open)) if open == byte => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words
        .into_iter()
        .chain(word)
        .map(OsString::from_vec)
        .collect()
}

/// Writes `words` to `path`, and returns the argument that stands for them.
pub fn write(path: &Path, words: &[OsString]) -> Result<OsString> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(
                matches!(byte, b'"' | b'\\')
                    .then_some(b'\\')
                    .into_iter()
                    .chain([byte]),
            );
        }
        text.extend(b"\"\n");
    }
    fs::write(path, text).map_err(|error| Error::io("write", path, error))?;
    Ok([OsStr::new("@"), path.as_os_str()].join(OsStr::new("")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_protect_and_a_hash_is_plain() {
        let words = split(b"a\\ b 'c \"d' \"\" #e\r\n-o\"x y\"z");
        assert_eq!(words, ["a b", "c \"d", "", "#e", "-ox yz"]);
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(expand(&write(file.path(), &words).unwrap()).unwrap(), words);
    }

    #[test]
    fn a_file_that_names_itself_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let argument = write(file.path(), &[format!("@{}", file.path().display()).into()]).unwrap();
        assert!(
            expand(&argument)
                .unwrap_err()
                .to_string()
                .contains("names itself")
        );
    }
}
