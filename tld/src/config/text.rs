//! Reads a file that a user typed, whichever editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result, Source};

/// The largest configuration, script or board file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads UTF-8, UTF-16 or Latin-1, with or without a BOM. Every line of the result ends in `\n`.
pub fn read_text(path: &Path) -> Result<Arc<Source>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|reason| Error::io("read", path, reason))?;
    let name = path.display().to_string();
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(
            Error::new(format!("`{name}` is over the limit of {limit} MiB"))
                .help("check that this is the file you meant, or split it"),
        );
    }
    match decode(&bytes) {
        Some(text) => Ok(Arc::new(Source { name, text })),
        None => Err(Error::new(format!("`{name}` is not a text file"))
            .help("check that this is the file you meant, and save it as UTF-8")),
    }
}

fn decode(bytes: &[u8]) -> Option<String> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => utf8_or_latin1(bytes),
    };
    // Joining files leaves a BOM at the start of a later line. DOS editors end a file with Ctrl-Z.
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\u{1a}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut text = text.replace("\n\u{feff}", "\n");
    if !text.ends_with('\n') {
        text.push('\n');
    }
    (!text.contains('\0')).then_some(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let units = pairs.iter().copied().map(unit);
    char::decode_utf16(units).map(Result::ok).collect()
}

/// Byte by byte, so that one Latin-1 comment does not spoil the UTF-8 paths beside it.
fn utf8_or_latin1(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "; Müller\nkey = é\n";
        let units = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(bytes).collect()
        };
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in [
            marked.clone().into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            text.trim_end().into(),
            text.chars().map(|letter| letter as u8).collect(),
            b"; M\xfcller\nkey = \xc3\xa9\n".into(),
            units(&marked, u16::to_le_bytes),
            units(&marked, u16::to_be_bytes),
            units(text, u16::to_le_bytes),
            units(text, u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).as_deref(), Some(text), "{bytes:?}");
        }
    }

    #[test]
    fn a_binary_file_is_refused() {
        assert_eq!(decode(b"\x7fELF\x01\x01\x01\0\0\0"), None);
        assert_eq!(decode(b"\xff\xfea\0b"), None);
    }
}
