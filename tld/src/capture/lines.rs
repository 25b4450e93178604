//! Picks the drain's lines out of everything else that a console shows.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use trace_buffer::drain::{PREFIX, SUFFIX};

/// Far longer than a line, even with escapes in it.
const MAX_HELD_BYTES: usize = 1024;
const ESCAPE: u8 = 0x1B;

#[derive(Default)]
pub struct Lines {
    /// The bytes since the `#` that may have begun a line.
    held: Vec<u8>,
    /// The same without escape sequences and line breaks.
    text: Vec<u8>,
    state: State,
    /// Lines that began and did not end well.
    pub damaged: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    AfterEscape,
    /// Between `ESC [` and its final letter.
    InSequence,
    /// After the `;`, whose CR and LF belong to the line too.
    AfterSuffix,
}

impl Lines {
    /// Takes the next byte, and gives the bytes of a line that it ends if their checksum holds.
    /// Whatever belongs to no line is added to `other`.
    pub fn feed(&mut self, byte: u8, other: &mut Vec<u8>) -> Option<Vec<u8>> {
        if self.state == State::AfterSuffix {
            if byte != b'\r' {
                self.state = State::Text;
            }
            if matches!(byte, b'\r' | b'\n') {
                return None;
            }
        }
        if byte == PREFIX[0] || self.held.len() >= MAX_HELD_BYTES {
            self.release(other);
        }
        if self.held.is_empty() && byte != PREFIX[0] {
            other.push(byte);
            return None;
        }

        self.held.push(byte);
        let in_prefix = self.text.len() < PREFIX.len();
        match (self.state, byte) {
            (_, ESCAPE) => self.state = State::AfterEscape,
            (State::AfterEscape, b'[') => self.state = State::InSequence,
            (State::AfterEscape, _) | (State::InSequence, b'@'..) => self.state = State::Text,
            (State::InSequence, _) => {}
            _ if in_prefix && byte != PREFIX[self.text.len()] => self.release(other),
            (_, SUFFIX) => return self.end(other),
            // A narrow terminal breaks the line.
            (_, b'\r' | b'\n') => {}
            _ if in_prefix || byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/') => {
                self.text.push(byte)
            }
            _ => self.release(other),
        }
        None
    }

    /// Whether all that is held back could as well be a shell's prompt.
    pub fn holds_a_prompt(&self) -> bool {
        self.text.len() == 1
    }

    /// Gives up on the line that may have begun.
    pub fn release(&mut self, other: &mut Vec<u8>) {
        self.damaged += u64::from(self.text.len() >= PREFIX.len());
        other.append(&mut self.held);
        self.text.clear();
        self.state = State::Text;
    }

    fn end(&mut self, other: &mut Vec<u8>) -> Option<Vec<u8>> {
        let decoded = STANDARD_NO_PAD
            .decode(&self.text[PREFIX.len()..])
            .unwrap_or_default();
        let intact = decoded.split_last_chunk().filter(|(bytes, check)| {
            let crc = crc32c::crc32c(bytes);
            bytes.len() % 4 == 0 && [crc.to_le_bytes(), crc.to_be_bytes()].contains(check)
        });
        let Some((bytes, _)) = intact else {
            self.release(other);
            return None;
        };
        self.held.clear();
        self.text.clear();
        self.state = State::AfterSuffix;
        Some(bytes.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn line(bytes: &[u8]) -> String {
        let checked = [bytes, &crc32c::crc32c(bytes).to_le_bytes()].concat();
        format!("#tld:{};\n", STANDARD_NO_PAD.encode(checked))
    }

    fn split(console: &[u8]) -> (Vec<Vec<u8>>, Vec<u8>, u64) {
        let (mut lines, mut other) = (Lines::default(), Vec::new());
        let found = console
            .iter()
            .filter_map(|&byte| lines.feed(byte, &mut other))
            .collect();
        lines.release(&mut other);
        (found, other, lines.damaged)
    }

    #[test]
    fn a_terminal_may_colour_and_break_a_line() {
        let mut text = line(b"12345678").replace('\n', "\r\n");
        text.insert_str(12, "\r\n");
        text.insert_str(8, "\x1b[1;32m");
        let (found, other, damaged) = split(format!("[0.1] # {text}#tld:AAAA;\nok").as_bytes());
        assert_eq!(found, [b"12345678"]);
        assert_eq!((&*other, damaged), (&b"[0.1] # #tld:AAAA;\nok"[..], 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_line_is_found_and_all_else_is_kept(before in "(#tld:|[#;a\\[\x1b\r\n\0 ]){0,30}", after in "[#;a\n]{0,9}") {
            let (found, other, _) = split(format!("{before}{}{after}", line(b"word")).as_bytes());
            prop_assert_eq!(found, [b"word"]);
            prop_assert_eq!(other, (before + &after).into_bytes());
        }
    }
}
