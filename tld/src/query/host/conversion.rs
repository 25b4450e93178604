//! One conversion of a `printf`, as C does it.

use std::iter::repeat_n;

use crate::query::arithmetic::Integer;
use crate::query::printf::{Amount, Conversion, MAX_WIDTH};

/// A conversion whose `*`s have their values.
pub struct Field<'a> {
    conversion: &'a Conversion,
    width: usize,
    precision: Option<usize>,
    is_left: bool,
}

impl<'a> Field<'a> {
    pub fn new(conversion: &'a Conversion, mut star: impl FnMut() -> i64) -> Self {
        let mut amount = |amount| match amount {
            Amount::Fixed(fixed) => fixed as i64,
            Amount::Given => star().clamp(-(MAX_WIDTH as i64), MAX_WIDTH as i64),
        };
        let width = conversion.width.map_or(0, &mut amount);
        let precision = conversion.precision.map(amount);
        Self {
            conversion,
            width: width.unsigned_abs() as usize,
            precision: precision.and_then(|precision| precision.try_into().ok()),
            is_left: width < 0 || conversion.flags.contains(&b'-'),
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.conversion.flags.contains(&flag)
    }

    pub fn pad(&self, text: &[u8], out: &mut Vec<u8>) {
        let spare = self.width.saturating_sub(text.len());
        let before = if self.is_left { 0 } else { spare };
        out.extend(repeat_n(b' ', before));
        out.extend(text);
        out.extend(repeat_n(b' ', spare - before));
    }

    /// The part of `text` that the precision lets through.
    pub fn cut<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        &text[..text.len().min(self.precision.unwrap_or(usize::MAX))]
    }

    pub fn number(&self, value: i64, ty: Integer, out: &mut Vec<u8>) {
        let Conversion {
            letter, narrowed, ..
        } = *self.conversion;
        let ty = match narrowed {
            Some(bits) => Integer::new(bits, letter == b'd'),
            None => Integer::new(ty.promoted().bits, letter == b'd' && ty.signed),
        };
        let value = ty.exact(ty.wrap(value));
        let size = value.unsigned_abs();
        let marked = |mark| {
            if self.has(b'#') && size != 0 {
                mark
            } else {
                ""
            }
        };
        let (prefix, mut digits) = match letter {
            b'c' => return self.pad(&[value as u8], out),
            b'd' if value < 0 => ("-", size.to_string()),
            b'd' if self.has(b'+') => ("+", size.to_string()),
            b'd' if self.has(b' ') => (" ", size.to_string()),
            b'x' => (marked("0x"), format!("{size:x}")),
            b'X' => (marked("0X"), format!("{size:X}")),
            b'b' => (marked("0b"), format!("{size:b}")),
            b'p' => ("0x", format!("{size:x}")),
            b'o' => ("", format!("{size:o}")),
            _ => ("", size.to_string()),
        };
        if size == 0 && self.precision == Some(0) {
            digits.clear();
        }
        if letter == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        let least = match self.precision {
            None if self.has(b'0') && !self.is_left => self.width.saturating_sub(prefix.len()),
            precision => precision.unwrap_or(0),
        };
        self.pad(format!("{prefix}{digits:0>least$}").as_bytes(), out);
    }
}
