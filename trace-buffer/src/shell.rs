//! The `rtrace` command and saving a trace file, from Rust.

use core::fmt::Write;

use heapless::Vec;

use crate::weak;

/// The longest command, in bytes and in words.
const LINE_BYTES: usize = 128;
const WORDS: usize = 8;

/// Runs the `rtrace` command with the words of `arguments`, and returns whether it succeeded.
///
/// Its output, and the reason for a failure, go to `out`. Calling it puts the probes' names and
/// types in the image.
///
/// ```
/// let mut answer = String::new();
/// trace_buffer::rtrace("trace +20", &mut answer);
/// ```
pub fn rtrace(arguments: &str, out: &mut impl Write) -> bool {
    let (mut text, mut words) = (Vec::new(), Vec::new());
    let refusal = match (split(arguments, &mut text, &mut words), weak::rtrace()) {
        (None, _) => "error: the command is too long\n",
        (_, None) => "error: this program was not linked by tld\n",
        (_, Some(rtrace)) => {
            let mut character = Vec::new();
            let print = &mut |bytes: &[u8]| print(bytes, &mut character, out);
            // SAFETY: each of `words` is a C string in `text`, and the writer takes this context.
            return weak::with_writer(print, |writer, context| unsafe {
                rtrace(words.len() as i32, words.as_ptr(), writer, context) == 0
            });
        }
    };
    let _ = out.write_str(refusal);
    false
}

/// Makes C's `argv` in `words`, from strings in `text`. `None` if they have no room.
fn split(
    arguments: &str,
    text: &mut Vec<u8, LINE_BYTES>,
    words: &mut Vec<*const u8, WORDS>,
) -> Option<()> {
    for word in ["rtrace"].into_iter().chain(arguments.split_whitespace()) {
        text.extend_from_slice(word.as_bytes()).ok()?;
        text.push(0).ok()?;
    }
    let mut strings = text.split_inclusive(|&byte| byte == 0);
    strings.try_for_each(|string| words.push(string.as_ptr()).ok())
}

/// The recorder's pieces of text may end in the middle of a character, whose start waits in `character`.
fn print(bytes: &[u8], character: &mut Vec<u8, 4>, out: &mut impl Write) {
    for &byte in bytes {
        // No character that is still incomplete has four bytes.
        let _ = character.push(byte);
        let _ = match str::from_utf8(character) {
            Ok(text) => out.write_str(text),
            Err(fault) if fault.error_len().is_none() => continue,
            Err(_) => out.write_char(char::REPLACEMENT_CHARACTER),
        };
        character.clear();
    }
}

/// Gives `write` the bytes of a trace file for `tld report`. Recording pauses meanwhile.
///
/// Calling it puts the schema in the image. In a program linked without `tld` there are no bytes.
///
/// ```
/// let mut file = Vec::new();
/// trace_buffer::save(|bytes| file.extend_from_slice(bytes));
/// ```
pub fn save(mut write: impl FnMut(&[u8])) {
    if let Some(save) = weak::save() {
        // SAFETY: the writer takes this context.
        weak::with_writer(&mut write, |writer, context| unsafe {
            save(writer, context)
        });
    }
}

/// As [`save`], in pieces of exactly `PAGE` bytes but for the last, as flash memory wants them.
///
/// ```
/// # fn program_next_page(_: &[u8]) {}
/// trace_buffer::save_in_pages::<256>(program_next_page);
/// ```
pub fn save_in_pages<const PAGE: usize>(mut write: impl FnMut(&[u8])) {
    const { assert!(PAGE > 0) };
    let mut page = Vec::<u8, PAGE>::new();
    save(|bytes| {
        for &byte in bytes {
            if page.is_full() {
                write(&page);
                page.clear();
            }
            let _ = page.push(byte);
        }
    });
    if !page.is_empty() {
        write(&page);
    }
}

#[cfg(test)]
mod tests {
    use std::string::String;

    use super::*;

    #[test]
    fn a_character_may_be_split_between_pieces() {
        let (mut character, mut out) = (Vec::new(), String::new());
        for piece in [&b"gr\xC3"[..], b"\xB6\xC3\x9Fe \xFF!"] {
            print(piece, &mut character, &mut out);
        }
        assert_eq!(out, "größe \u{FFFD}!");
    }

    #[test]
    fn a_failure_says_why() {
        for (arguments, reason) in [("status", "not linked"), (&"x".repeat(200), "too long")] {
            let mut out = String::new();
            assert!(!rtrace(arguments, &mut out));
            assert!(out.contains(reason), "{out}");
        }
    }
}
