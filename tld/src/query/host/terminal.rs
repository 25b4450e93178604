//! A script may come from a trace, and prints the program's values. Neither may command a terminal.

use std::io::{self, IsTerminal, Write};

const ESCAPE: u8 = 0x1b;

/// Standard output. A file or a pipe gets every byte as it is.
pub fn stdout() -> Box<dyn Write> {
    let out = io::stdout().lock();
    match out.is_terminal() {
        true => Box::new(OnlyColours(out)),
        false => Box::new(out),
    }
}

/// Spells out every escape but those that set a colour.
struct OnlyColours<W>(W);

impl<W: Write> Write for OnlyColours<W> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let mut parts = text.split(|&byte| byte == ESCAPE);
        self.0.write_all(parts.next().unwrap_or_default())?;
        for part in parts {
            let numbers = part.strip_prefix(b"[").unwrap_or_default();
            let command = numbers.iter().find(|byte| !b"0123456789;".contains(byte));
            let is_colour = command == Some(&b'm');
            self.0
                .write_all(if is_colour { &[ESCAPE] } else { br"\x1b" })?;
            self.0.write_all(part)?;
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colours_reach_the_terminal() {
        let mut out = OnlyColours(Vec::new());
        out.write_all(b"a\x1b[1;31mb\x1b[2J\x1b]0;m\x1b").unwrap();
        assert_eq!(out.0, b"a\x1b[1;31mb\\x1b[2J\\x1b]0;m\\x1b");
    }
}
