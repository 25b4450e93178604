//! A script's tables: how their rows are laid out, sorted and shown.
//!
//! The host and the `rtrace` command both print with this, so it uses no floating point, allocation
//! or division that would need a library. A row is its keys and then its value, in words. A number
//! has its low word first, and a string is its bytes, padded with zeros.

pub mod state;
mod text;
mod wide;

use core::cmp::Ordering;

pub use self::text::escape;
pub use self::wide::Figure;
use self::wide::Wide;

/// The most keys that a script can give a table. A histogram has its bucket besides.
pub const MAX_KEYS: usize = 8;

/// How many buckets a histogram has: the negative numbers, zero, and each power of two.
pub const BUCKETS: u32 = 66;

/// What a table keeps for each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Statistic {
    /// The value that was assigned last.
    Latest,
    /// The number of data points.
    Count,
    /// Their sum, modulo 2^64.
    Sum,
    /// The least of them.
    Minimum,
    /// The greatest of them.
    Maximum,
    /// Their number, then their sum in four words.
    Average,
    /// As [`Average`](Self::Average), then the sum of their squares in six words.
    Deviation,
    /// The number of data points. The last key is a bucket.
    Histogram,
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Kind {
    /// An `s64`.
    Signed,
    /// A `u64`.
    Unsigned,
    /// A `u64` that is shown in hexadecimal.
    Hex,
    /// A probe and a return address, which only the host can name.
    Caller,
    /// A string.
    Text,
    /// 0 for a negative number, or one more than the bits that a number needs.
    Bucket,
}

/// A key, or the type of the data points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Column {
    /// What it holds.
    pub kind: Kind,
    /// The room that it takes.
    pub words: u32,
}

impl Column {
    /// A column of numbers.
    pub const fn number(kind: Kind) -> Self {
        Self { kind, words: 2 }
    }

    /// A column for strings of up to `longest` bytes, and the zero that ends them.
    pub const fn text(longest: u32) -> Self {
        Self {
            kind: Kind::Text,
            words: longest / 4 + 1,
        }
    }

    fn cell(self, words: &[u32]) -> Cell<'_> {
        let value = number(words);
        match self.kind {
            Kind::Signed => Cell::Number(Figure::signed(value as i64)),
            Kind::Unsigned => Cell::Number(Figure::unsigned(value)),
            Kind::Hex => Cell::Hex(value),
            Kind::Caller => Cell::Hex(value as u32 as u64),
            Kind::Text => Cell::Text(words),
            Kind::Bucket => Cell::Bucket(value as u32),
        }
    }
}

/// One item of a row, as it is shown.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// A decimal number.
    Number(Figure),
    /// A hexadecimal number.
    Hex(u64),
    /// Words for [`bytes`].
    Text(&'a [u32]),
    /// A bucket for [`bounds`].
    Bucket(u32),
}

/// The 64-bit number at the start of `words`.
pub fn number(words: &[u32]) -> u64 {
    match *words {
        [low, high, ..] => u64::from(high) << 32 | u64::from(low),
        _ => 0,
    }
}

/// The string in `words`.
pub fn bytes(words: &[u32]) -> impl Iterator<Item = u8> + Clone {
    let bytes = words.iter().flat_map(|word| word.to_ne_bytes());
    bytes.take_while(|&byte| byte != 0)
}

/// The least and the greatest number in a bucket, or `None` for that of the negative numbers.
pub fn bounds(bucket: u32) -> Option<(u64, u64)> {
    let bits = bucket.checked_sub(1)?.min(64);
    let greatest = (0..bits).fold(0, |ones: u64, _| ones << 1 | 1);
    Some((greatest - (greatest >> 1), greatest))
}

fn split(words: &[u32], at: usize) -> (&[u32], &[u32]) {
    words.split_at_checked(at).unwrap_or((words, &[]))
}

/// What the rows of a table mean.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    /// What each row starts with.
    pub name: &'a [u8],
    /// What is kept for each key.
    pub statistic: Statistic,
    /// The keys.
    pub keys: &'a [Column],
    /// The type of the data points.
    pub value: Column,
}

impl Shape<'_> {
    /// The words that a row's keys take.
    pub fn key_words(&self) -> usize {
        self.keys.iter().map(|key| key.words as usize).sum()
    }

    /// The words that a row's value takes.
    pub fn value_words(&self) -> usize {
        match self.statistic {
            Statistic::Average => 6,
            Statistic::Deviation => 12,
            _ => self.value.words as usize,
        }
    }

    fn split_keys<'r>(&self, mut row: &'r [u32]) -> impl Iterator<Item = (Column, &'r [u32])> {
        self.keys.iter().map(move |&column| {
            let words;
            (words, row) = split(row, column.words as usize);
            (column, words)
        })
    }

    /// Orders two rows by their keys.
    pub fn compare(&self, one: &[u32], other: &[u32]) -> Ordering {
        let pairs = self.split_keys(one).zip(self.split_keys(other));
        let mut orders = pairs.map(|((column, one), (_, other))| match column.kind {
            Kind::Text => bytes(one).cmp(bytes(other)),
            Kind::Signed => (number(one) as i64).cmp(&(number(other) as i64)),
            _ => number(one).cmp(&number(other)),
        });
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }

    /// The keys of a row.
    pub fn key_cells<'r>(&self, row: &'r [u32]) -> impl Iterator<Item = Cell<'r>> {
        self.split_keys(row).map(|(column, key)| column.cell(key))
    }

    /// The value of a row, and its deviation if it has one.
    pub fn value_cells<'r>(&self, row: &'r [u32]) -> (Cell<'r>, Option<Cell<'r>>) {
        let (_, value) = split(row, self.key_words());
        if !matches!(self.statistic, Statistic::Average | Statistic::Deviation) {
            return (self.value.cell(value), None);
        }
        let (count, sums) = split(value, 2);
        let (sum, squares) = split(sums, 4);
        let count = Wide::unsigned(count);
        let (negative, sum) = match self.value.kind {
            Kind::Signed => Wide::signed(sum),
            _ => (false, Wide::unsigned(sum)),
        };
        let deviation = (self.statistic == Statistic::Deviation)
            .then(|| Cell::Number(Figure::deviation(&count, &sum, &Wide::unsigned(squares))));
        (
            Cell::Number(Figure::mean(negative, &sum, &count)),
            deviation,
        )
    }
}
