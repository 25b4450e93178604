//! Builds text in a byte buffer. `write!` alone would take most of a report's time.

use std::fmt;
use std::io::{self, Write};

const FLUSH_BYTES: usize = 64 << 10;
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Text that is always UTF-8.
#[derive(Default)]
pub struct Line(Vec<u8>);

impl Line {
    /// The text that `build` makes.
    pub fn make(build: impl FnOnce(&mut Self)) -> String {
        let mut line = Self::default();
        build(&mut line);
        String::from_utf8_lossy(&line.0).into_owned()
    }

    #[inline]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    pub fn display(&mut self, value: impl fmt::Display) -> &mut Self {
        // Writing to memory cannot fail.
        let _ = write!(self.0, "{value}");
        self
    }

    #[inline]
    pub fn integer(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    /// Right-aligned in at least `WIDTH` columns.
    #[inline]
    pub fn padded<const WIDTH: usize>(&mut self, mut number: u64, fill: u8) -> &mut Self {
        if number >= 10u64.pow(WIDTH as u32) {
            return self.integer(number);
        }
        let mut digits = [fill; WIDTH];
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
            if number == 0 {
                break;
            }
        }
        self.0.extend_from_slice(&digits);
        self
    }

    /// The lowest `digits` hexadecimal digits, of at most 16.
    #[inline]
    pub fn hex(&mut self, number: u64, digits: usize) -> &mut Self {
        let digit = |place: usize| HEX_DIGITS[(number >> (4 * place)) as usize & 15];
        self.0.extend((0..digits).rev().map(digit));
        self
    }

    pub fn hex_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        for &byte in bytes {
            self.hex(byte.into(), 2);
        }
        self
    }

    #[inline]
    pub fn pointer(&mut self, address: u64) -> &mut Self {
        let digits = (address | 1).ilog2() as usize / 4 + 1;
        self.put("0x").hex(address, digits)
    }

    /// `H:MM:SS.NNNNNNNNN`, with the hours in five columns.
    #[inline]
    pub fn clock_time(&mut self, time_ns: u64) -> &mut Self {
        let seconds = time_ns / 1_000_000_000;
        self.padded::<5>(seconds / 3600, b' ').put(":");
        self.padded::<2>(seconds / 60 % 60, b'0').put(":");
        self.padded::<2>(seconds % 60, b'0').put(".");
        self.padded::<9>(time_ns % 1_000_000_000, b'0')
    }

    /// A name from the trace, with whatever a terminal would act on spelt as a C escape.
    pub fn name(&mut self, name: &str) -> &mut Self {
        name.chars().for_each(|character| self.visible(character));
        self
    }

    /// A string from the trace, as a C literal.
    pub fn quoted(&mut self, bytes: &[u8]) -> &mut Self {
        self.put("\"");
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                if matches!(character, '"' | '\\') {
                    self.put("\\");
                }
                self.visible(character);
            }
            for &byte in chunk.invalid() {
                self.put("\\x").hex(byte.into(), 2);
            }
        }
        self.put("\"")
    }

    fn visible(&mut self, character: char) {
        match character {
            '\n' => self.put("\\n"),
            '\r' => self.put("\\r"),
            '\t' => self.put("\\t"),
            _ if character.is_ascii_control() => self.put("\\x").hex(character.into(), 2),
            _ if is_hidden(character) => self.put("\\u").hex(character.into(), 4),
            _ => self.put(character.encode_utf8(&mut [0; 4])),
        };
    }

    pub fn json_string(&mut self, text: &str) -> &mut Self {
        self.put("\"");
        for character in text.chars() {
            match character {
                '"' => self.put("\\\""),
                '\\' => self.put("\\\\"),
                '\n' => self.put("\\n"),
                _ if is_hidden(character) => self.put("\\u").hex(character.into(), 4),
                _ => self.put(character.encode_utf8(&mut [0; 4])),
            };
        }
        self.put("\"")
    }

    /// Ends a line, and hands the text on once there is enough of it.
    #[inline]
    pub fn end(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.0.push(b'\n');
        if self.0.len() < FLUSH_BYTES {
            return Ok(());
        }
        self.flush(out)
    }

    pub fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.0)?;
        self.0.clear();
        out.flush()
    }
}

/// A name from the trace, fit for a terminal.
pub fn printable(name: &str) -> String {
    Line::make(|line| _ = line.name(name))
}

/// Controls, line separators, marks that reorder the text around them, and what XML forbids.
fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}')
}
