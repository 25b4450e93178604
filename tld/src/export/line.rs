//! Builds text in a byte buffer. `write!` alone would take most of a report's time.

use std::fmt;
use std::io::{self, Write};

use crate::error::{is_hidden, spelt_out};

pub const SECOND_NS: u64 = 1_000_000_000;
const FLUSH_BYTES: usize = 64 << 10;

/// A 1 in each byte of a number that holds eight digits.
const ONES: u64 = u64::MAX / 0xFF;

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

    /// Adds the text of another.
    #[inline]
    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    pub fn size(&self) -> usize {
        self.0.len()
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

    /// Right-aligned in at least `WIDTH` columns. `fill` is a zero or a space.
    #[inline]
    pub fn padded<const WIDTH: usize>(&mut self, number: u64, fill: u8) -> &mut Self {
        if number >= 10u64.pow(WIDTH as u32) {
            return self.integer(number);
        }
        let (high, low) = (number / 100_000_000, number % 100_000_000);
        let high = if high == 0 { 0 } else { decimal_digits(high) };
        let digits = u128::from(high) << 64 | u128::from(decimal_digits(low));
        let significant = u128::MAX >> ((digits | 1).leading_zeros() & !7);
        let zeros = u128::from_be_bytes([b'0'; 16]) & significant;
        let text = digits | zeros | u128::from_be_bytes([fill; 16]) & !significant;
        self.0.extend_from_slice(&text.to_be_bytes()[16 - WIDTH..]);
        self
    }

    /// The lowest `digits` hexadecimal digits, of at most 16.
    #[inline]
    pub fn hex(&mut self, number: u64, digits: usize) -> &mut Self {
        if digits > 8 {
            self.short_hex((number >> 32) as u32, digits - 8);
        }
        self.short_hex(number as u32, digits.min(8))
    }

    #[inline]
    fn short_hex(&mut self, number: u32, digits: usize) -> &mut Self {
        // Copying a fixed eight bytes and taking some back is quicker than copying a varying number.
        let end = self.0.len() + digits;
        self.0
            .extend_from_slice(&hex_text(number.unbounded_shl(32 - 4 * digits as u32)));
        self.0.truncate(end);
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
    pub fn clock_time(&mut self, time_ns: u64) -> &mut Self {
        self.clock_seconds(time_ns / SECOND_NS)
            .padded::<9>(time_ns % SECOND_NS, b'0')
    }

    /// A clock time as far as its point.
    pub fn clock_seconds(&mut self, seconds: u64) -> &mut Self {
        self.padded::<5>(seconds / 3600, b' ').put(":");
        self.padded::<2>(seconds / 60 % 60, b'0').put(":");
        self.padded::<2>(seconds % 60, b'0').put(".")
    }

    /// A name from the trace, with whatever a terminal would act on spelt as a C escape.
    pub fn name(&mut self, name: &str) -> &mut Self {
        if name.bytes().all(|byte| byte.is_ascii_graphic()) {
            return self.put(name);
        }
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

    /// As Rust writes one.
    pub fn character(&mut self, character: char) -> &mut Self {
        self.put(if matches!(character, '\'' | '\\') {
            "'\\"
        } else {
            "'"
        });
        self.visible(character);
        self.put("'")
    }

    #[inline]
    pub fn separated<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        separator: &str,
        mut put: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.put(separator);
            }
            put(self, item);
        }
    }

    fn visible(&mut self, character: char) {
        match character {
            '\n' => self.put("\\n"),
            '\r' => self.put("\\r"),
            '\t' => self.put("\\t"),
            _ if let Some(escape) = spelt_out(character) => self.put(&escape),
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

/// Text that is made again only when what it shows has changed.
pub struct Remembered<T> {
    shown: Option<T>,
    text: Line,
}

impl<T: Copy + PartialEq> Remembered<T> {
    pub fn new() -> Self {
        Self {
            shown: None,
            text: Line::default(),
        }
    }

    #[inline]
    pub fn text(&mut self, value: T, make: impl FnOnce(&mut Line, T) -> &mut Line) -> &Line {
        if self.shown != Some(value) {
            self.shown = Some(value);
            self.text.0.clear();
            make(&mut self.text, value);
        }
        &self.text
    }
}

/// The eight digits of a number below 10^8, a byte each. Each step halves every group at once,
/// and divides by multiplying.
#[inline]
fn decimal_digits(number: u64) -> u64 {
    let fours = (number / 10_000) << 32 | (number % 10_000);
    let hundreds = (fours * 10_486) >> 20 & 0x7F_0000_007F;
    let twos = hundreds << 16 | (fours - hundreds * 100);
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    tens << 8 | (twos - tens * 10)
}

#[inline]
fn hex_text(number: u32) -> [u8; 8] {
    let mut digits = u64::from(number);
    digits = (digits << 16 | digits) & 0x0000_FFFF_0000_FFFF;
    digits = (digits << 8 | digits) & 0x00FF_00FF_00FF_00FF;
    digits = (digits << 4 | digits) & (ONES * 15);
    let letters = (digits + ONES * 6) >> 4 & ONES;
    (digits + ONES * u64::from(b'0') + letters * u64::from(b'a' - b'0' - 10)).to_be_bytes()
}

/// A name from the trace, fit for a terminal.
pub fn printable(name: &str) -> String {
    Line::make(|line| _ = line.name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let spread = (0..64).flat_map(|shift| [u64::MAX >> shift, 0x9E37_79B9_7F4A_7C15 >> shift]);
        let tens = (0..19).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for number in (0..10_000)
            .map(|low| low * 10_001)
            .chain(spread)
            .chain(tens)
        {
            let text = Line::make(|line| {
                line.padded::<10>(number, b' ')
                    .padded::<9>(number, b'0')
                    .padded::<3>(number, b' ');
                line.pointer(number)
                    .hex(number, 16)
                    .hex(number, 2)
                    .hex(number, 0);
            });
            assert_eq!(
                text,
                format!(
                    "{number:10}{number:09}{number:3}{number:#x}{number:016x}{:02x}",
                    number as u8
                )
            );
        }
    }
}
