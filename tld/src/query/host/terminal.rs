//! A script may come from a trace, and prints the program's values. Neither may command a terminal.

use std::io::{self, IsTerminal, Write};

use super::Format;
use crate::error::spelt_out;

/// Standard output. A file or a pipe gets every byte as it is.
pub fn stdout(format: Format) -> Box<dyn Write> {
    let out = io::stdout().lock();
    match out.is_terminal() {
        // In text the program's strings are escaped already, so a colour is the script's own.
        true => Box::new(Terminal {
            out,
            allows_colours: format == Format::Text,
        }),
        false => Box::new(out),
    }
}

struct Terminal<W> {
    out: W,
    allows_colours: bool,
}

impl<W: Write> Write for Terminal<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let shown = safe_text(text, self.allows_colours);
        self.out.write_all(shown.as_bytes())?;
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// `text` with all that could command a terminal spelt out.
pub fn safe_text(text: &[u8], allows_colours: bool) -> String {
    let mut shown = String::new();
    for chunk in text.utf8_chunks() {
        for (place, character) in chunk.valid().char_indices() {
            let is_allowed = matches!(character, '\n' | '\r' | '\t')
                || allows_colours && sets_colour(&chunk.valid()[place..]);
            match spelt_out(character).filter(|_| !is_allowed) {
                Some(escape) => shown += &escape,
                None => shown.push(character),
            }
        }
        shown += &chunk.invalid().escape_ascii().to_string();
    }
    shown
}

fn sets_colour(text: &str) -> bool {
    let is_number = |character: char| character.is_ascii_digit() || character == ';';
    let numbers = text.strip_prefix("\x1b[");
    numbers.is_some_and(|numbers| numbers.trim_start_matches(is_number).starts_with('m'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colours_reach_the_terminal() {
        let mut terminal = Terminal {
            out: Vec::new(),
            allows_colours: true,
        };
        let text = b"a\x1b[1;31mb\x1b[2J\x1b]0;m\x07\xc2\x9b\x9b\xe2\x80\xae\xc3\xa9\n\x1b";
        terminal.write_all(text).unwrap();
        let shown = "a\x1b[1;31mb\\x1b[2J\\x1b]0;m\\x07\\u009b\\x9b\\u202e\u{e9}\n\\x1b";
        assert_eq!(terminal.out, shown.as_bytes());
    }
}
