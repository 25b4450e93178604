//! Reads a file that a user typed, whichever editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Place, Result, Source, Warning};

/// The largest configuration, script or board file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads UTF-8, or UTF-16 with its BOM. Every line of the result ends in `\n`.
pub fn read_text(path: &Path) -> Result<Arc<Source>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|reason| Error::io("read", path, reason))?;
    let (source, warning) = decode(path.display().to_string(), &bytes)?;
    warning.inspect(Warning::warn);
    Ok(source)
}

fn decode(name: String, bytes: &[u8]) -> Result<(Arc<Source>, Option<Warning>)> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(
            Error::new(format!("`{name}` is over the limit of {limit} MiB"))
                .help("check that this is the file you meant, or split it"),
        );
    }
    let (text, encoding, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Error::new(format!("`{name}` is not a text file"))
            .note("it has zero bytes, as a binary file does, or UTF-16 with no byte order mark")
            .help("check that this is the file you meant, and save it as UTF-8"));
    }
    let text = plain_lines(&text);
    let bad_byte = has_bad_bytes.then(|| replaced_outside_comments(&text));
    let source = Arc::new(Source { name, text });
    let warning = bad_byte.flatten().map(|start| {
        let place = Place {
            source: source.clone(),
            range: start..start + char::REPLACEMENT_CHARACTER.len_utf8(),
        };
        Warning::new(format!(
            "this is not {}, and reads as U+FFFD",
            encoding.name()
        ))
        .at(&place)
        .help("save the file as UTF-8")
    });
    Ok((source, warning))
}

/// Joining files leaves a BOM at the start of a later line. DOS editors end a file with Ctrl-Z.
fn plain_lines(text: &str) -> String {
    let text = text.trim_end_matches('\u{1a}').replace("\r\n", "\n");
    let lines = text.split_terminator(['\n', '\r']);
    lines
        .flat_map(|line| [line.trim_start_matches('\u{feff}'), "\n"])
        .collect()
}

/// The offset of the first U+FFFD that matters. It knows the comments of INI, TOML, scripts and C.
fn replaced_outside_comments(text: &str) -> Option<usize> {
    // What ends the comment or the string that is open.
    let mut end = None;
    let (mut is_comment, mut line_is_blank) = (false, true);
    for (offset, character) in text.char_indices() {
        let rest = &text[offset..];
        match (character, end) {
            (char::REPLACEMENT_CHARACTER, _) if !is_comment => return Some(offset),
            ('\n', Some("\"" | "'" | ";")) => (end, is_comment) = (None, false),
            // After C's `;` a string may follow.
            ('"', Some(";")) => (end, is_comment) = (Some("\""), false),
            (_, Some(";")) => {}
            (_, Some(mark)) if rest.starts_with(mark) => (end, is_comment) = (None, false),
            (_, Some(_)) => {}
            ('"' | '\'', None) => end = Some(&rest[..1]),
            (';', None) if !line_is_blank => (end, is_comment) = (Some(";"), true),
            _ if rest.starts_with("/*") => (end, is_comment) = (Some("*/"), true),
            _ if rest.starts_with([';', '#']) || rest.starts_with("//") => {
                (end, is_comment) = (Some("\n"), true);
            }
            _ => {}
        }
        line_is_blank = character == '\n' || line_is_blank && character.is_whitespace();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "; Müller\nkey = é\n";
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in [
            marked.clone().into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            text.replace("key", "\u{feff}key").into_bytes(),
            format!("{text}\u{1a}").into_bytes(),
            text.trim_end().into(),
            units(&marked, u16::to_le_bytes),
            units(&marked, u16::to_be_bytes),
        ] {
            let (source, warning) = decode("t".into(), &bytes).unwrap();
            assert_eq!((&*source.text, warning.is_some()), (text, false));
        }
    }

    #[test]
    fn latin_1_gets_a_warning_only_outside_comments() {
        let warning = |line: &str| {
            let text = format!("; \"é\" isn't UTF-8\n{line}\n");
            let bytes: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
            let (_, warning) = decode("t".into(), &bytes).unwrap();
            warning.map(|warning| warning.as_warning())
        };
        for line in ["a = b ; é", "a = 'b' # \"é\"", "f(); // é", "/* a\né */"] {
            assert_eq!(warning(line), None, "{line}");
        }
        for line in ["a = é", "a = \"#é\"", "f(); g(\"é\")", "/* a */ é"] {
            assert!(warning(line).unwrap().contains("t:2:"), "{line}");
        }
    }

    #[test]
    fn a_binary_file_and_utf_16_with_no_mark_are_refused_by_name() {
        for bytes in [b"\x7fELF\x01\0".into(), units("a = b", u16::to_le_bytes)] {
            let error = decode("t".into(), &bytes).unwrap_err().to_string();
            assert!(error.contains("UTF-16 with no byte order mark"), "{error}");
        }
    }
}
