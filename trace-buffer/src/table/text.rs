//! Tables as aligned text.

use super::{BUCKETS, Cell, Figure, MAX_KEYS, Shape, Statistic, bounds, bytes, number, split};

/// The length of a histogram's longest bar.
const BAR: u32 = 40;

type Out<'a> = &'a mut dyn FnMut(&[u8]);

fn hex_digit(nibble: u8) -> u8 {
    nibble + if nibble < 10 { b'0' } else { b'a' - 10 }
}

/// Writes a string with C's escapes for whatever would control a terminal, and for quotes if it
/// stands in them.
pub fn escape(mut text: impl Iterator<Item = u8> + Clone, is_quoted: bool, out: Out<'_>) {
    let mut hidden_bytes = 0u8;
    while let Some(byte) = text.next() {
        let mut rest = text.clone();
        hidden_bytes = match (byte, rest.next(), rest.next()) {
            (..b' ' | 0x7f, ..) => 1,
            // In UTF-8: U+0080 to U+009F, and the marks that break lines or reorder them.
            (0xc2, Some(0x80..=0x9f), _) => 2,
            (0xe2, Some(0x80), Some(0xa8..=0xae)) | (0xe2, Some(0x81), Some(0xa6..=0xa9)) => 3,
            _ => hidden_bytes.saturating_sub(1),
        };
        match byte {
            b'\n' => out(b"\\n"),
            b'\t' => out(b"\\t"),
            b'\r' => out(b"\\r"),
            _ if hidden_bytes > 0 => {
                out(&[b'\\', b'x', hex_digit(byte >> 4), hex_digit(byte & 15)])
            }
            b'"' | b'\\' if is_quoted => out(&[b'\\', byte]),
            _ => out(&[byte]),
        }
    }
}

impl Cell<'_> {
    /// Writes the cell as a table shows it.
    pub fn write(&self, out: Out<'_>) {
        match *self {
            Self::Number(figure) => figure.write(out),
            Self::Hex(value) => {
                out(b"0x");
                let bytes = value.to_be_bytes().into_iter();
                let nibbles = bytes.flat_map(|byte| [byte >> 4, byte & 15]).take(15);
                let digits = nibbles.skip_while(|&nibble| nibble == 0);
                for nibble in digits.chain([value as u8 & 15]) {
                    out(&[hex_digit(nibble)]);
                }
            }
            Self::Text(words) if bytes(words).next().is_none() => out(b"\"\""),
            Self::Text(words) => escape(bytes(words), false, out),
            Self::Bucket(bucket) => {
                let Some((least, greatest)) = bounds(bucket) else {
                    return out(b"<0");
                };
                Figure::unsigned(least).write(out);
                if greatest != least {
                    out(b"..");
                    Figure::unsigned(greatest).write(out);
                }
            }
        }
    }

    fn width(&self) -> usize {
        let mut width = 0;
        self.write(&mut |text| width += text.iter().filter(|&&byte| byte >> 6 != 0b10).count());
        width
    }
}

/// A line of a table: a row, or an empty bucket that is shown before it.
#[derive(Clone, Copy)]
struct Line<'a> {
    row: &'a [u32],
    empty_bucket: Option<u32>,
}

impl Shape<'_> {
    /// Writes `rows`, which are sorted, one to a line.
    pub fn write<'r>(&self, rows: impl Iterator<Item = &'r [u32]> + Clone, out: Out<'_>) {
        let mut widths = [0; MAX_KEYS + 2];
        let mut tallest = 0;
        self.each_line(rows.clone(), &mut |line| {
            tallest = tallest.max(self.height(line));
            for (width, cell) in widths.iter_mut().zip(self.cells(line)) {
                *width = cell.width().max(*width);
            }
        });
        self.each_line(rows, &mut |line| {
            out(self.name);
            let mut owed = 0;
            for (width, cell) in widths.iter().zip(self.cells(line)) {
                let spare = width.saturating_sub(cell.width());
                let after = if let Cell::Text(_) = cell { spare } else { 0 };
                (0..owed + 2 + spare - after).for_each(|_| out(b" "));
                cell.write(out);
                owed = after;
            }
            bar(self.height(line), tallest, out);
            out(b"\n");
        });
    }

    fn each_line<'r>(
        &self,
        rows: impl Iterator<Item = &'r [u32]>,
        visit: &mut dyn FnMut(Line<'r>),
    ) {
        let mut above: Option<(&[u32], u32)> = None;
        for row in rows {
            let line = |empty_bucket| Line { row, empty_bucket };
            if self.statistic == Statistic::Histogram {
                let (keys, bucket) = split(row, self.key_words().saturating_sub(2));
                let bucket = (number(bucket) as u32).min(BUCKETS);
                if let Some((_, last)) = above.filter(|(above, _)| above.iter().eq(keys)) {
                    (last + 1..bucket).for_each(|empty| visit(line(Some(empty))));
                }
                above = Some((keys, bucket));
            }
            visit(line(None));
        }
    }

    fn cells<'r>(&self, line: Line<'r>) -> impl Iterator<Item = Cell<'r>> {
        let keys = self.key_cells(line.row);
        let keys = keys.map(move |cell| match (cell, line.empty_bucket) {
            (Cell::Bucket(_), Some(bucket)) => Cell::Bucket(bucket),
            _ => cell,
        });
        let (value, deviation) = match line.empty_bucket {
            None => self.value_cells(line.row),
            Some(_) => (Cell::Number(Figure::unsigned(0)), None),
        };
        keys.chain([value]).chain(deviation)
    }

    /// The count in a histogram's line. Other lines have no bar.
    fn height(&self, line: Line<'_>) -> u64 {
        match (self.statistic, line.empty_bucket) {
            (Statistic::Histogram, None) => number(split(line.row, self.key_words()).1),
            _ => 0,
        }
    }
}

/// Rounds up, so that one data point among millions can be seen.
fn bar(mut height: u64, mut tallest: u64, out: Out<'_>) {
    if height == 0 {
        return;
    }
    while tallest > (u32::MAX / BAR).into() {
        (height, tallest) = (height >> 1, tallest >> 1);
    }
    out(b"  #");
    let steps = (1..BAR).take_while(|step| step * (tallest as u32) < height as u32 * BAR);
    steps.for_each(|_| out(b"#"));
}
