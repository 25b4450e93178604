//! What a script prints, as text, JSON or CSV.

use std::io::{self, Write};
use std::rc::Rc;

use trace_buffer::table::{self, Cell};

use super::callers;
use super::conversion::Field;
use crate::decode::Trace;
use crate::export::line::Line;
use crate::query::printf::Piece;
use crate::query::script::{Item, Print, Table, Type};

const FLUSH_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// What the program prints, then its tables
    Text,
    /// One object a line: a print with its values, or a row of a table
    Json,
    /// One line a print or row
    Csv,
}

/// The value of one item of a print.
pub enum Datum {
    Number(i64),
    Text(Rc<[u8]>),
}

/// A value in JSON or CSV.
enum Scalar {
    /// As its digits, so that none is lost to a float.
    Number(String),
    Text(String),
    Nothing,
}

pub struct Output<'a> {
    trace: &'a Trace,
    format: Format,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    /// Whether the text so far ends without a newline.
    is_mid_line: bool,
}

impl<'a> Output<'a> {
    pub fn new(trace: &'a Trace, format: Format, out: &'a mut dyn Write) -> Self {
        Self {
            trace,
            format,
            out,
            buffer: Vec::new(),
            is_mid_line: false,
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        self.out.flush()
    }

    #[inline]
    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() < FLUSH_BYTES {
            return Ok(());
        }
        self.flush()
    }

    /// Ends the line that a `printf` has left open.
    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            self.buffer.push(b'\n');
        }
    }

    pub fn print(&mut self, print: &Print, mut values: Vec<Datum>) {
        for (item, value) in print.items.iter().zip(&mut values) {
            if let (Item::Computed(Type::Caller), Datum::Number(number)) = (item, &*value) {
                *value = Datum::Text(
                    callers::describe(self.trace, *number as u64)
                        .as_bytes()
                        .into(),
                );
            }
        }
        let start = self.buffer.len();
        let items = print.items.iter().zip(&values);
        let scalars = items.clone().map(|(item, value)| scalar(item, value));
        match self.format {
            Format::Text => {
                write_print(print, items, &mut self.buffer);
                if let Some(&last) = self.buffer[start..].last() {
                    self.is_mid_line = last != b'\n';
                }
            }
            Format::Json => {
                let mut text = Vec::new();
                write_print(print, items, &mut text);
                let text = Scalar::text(&text).json();
                let values = json_list(scalars);
                self.line(format!(
                    r#"{{"kind":"print","text":{text},"values":{values}}}"#
                ));
            }
            Format::Csv if values.is_empty() => {
                let mut text = Vec::new();
                write_print(print, items, &mut text);
                self.csv([Scalar::text(text.trim_ascii_end())].into_iter());
            }
            Format::Csv => self.csv(scalars),
        }
    }

    pub fn table(&mut self, table: &Table, rows: &[Vec<u32>]) {
        if let Some((table, rows)) = callers::named(self.trace, table, rows) {
            return self.table(&table, &rows);
        }
        let shape = table.shape();
        if self.format == Format::Text {
            if !rows.is_empty() {
                self.end_line();
            }
            let rows = rows.iter().map(Vec::as_slice);
            return shape.write(rows, &mut |text| self.buffer.extend(text));
        }
        for row in rows {
            let (mut keys, mut figures) = (Vec::new(), Vec::new());
            for cell in shape.key_cells(row) {
                if let Cell::Bucket(bucket) = cell {
                    let (from, to) = match table::bounds(bucket) {
                        Some((from, to)) => (Scalar::Number(from.to_string()), to.to_string()),
                        None => (Scalar::Nothing, "-1".into()),
                    };
                    figures.extend([("from", from), ("to", Scalar::Number(to))]);
                } else {
                    keys.push(cell.into());
                }
            }
            let (value, deviation) = shape.value_cells(row);
            figures.push(("value", value.into()));
            figures.extend(deviation.map(|deviation| ("deviation", deviation.into())));
            self.row(table.title(), keys, figures);
        }
    }

    fn row(&mut self, title: &str, keys: Vec<Scalar>, figures: Vec<(&str, Scalar)>) {
        if self.format == Format::Csv {
            let figures = figures.into_iter().map(|(_, figure)| figure);
            let title = Scalar::Text(title.into());
            return self.csv([title].into_iter().chain(keys).chain(figures));
        }
        let (title, keys) = (
            Scalar::Text(title.into()).json(),
            json_list(keys.into_iter()),
        );
        let mut line = format!(r#"{{"kind":"row","name":{title},"keys":{keys}"#);
        for (name, figure) in figures {
            line += &format!(r#","{name}":{}"#, figure.json());
        }
        self.line(line + "}");
    }

    fn line(&mut self, line: String) {
        self.buffer.extend(line.bytes().chain([b'\n']));
    }

    fn csv(&mut self, scalars: impl Iterator<Item = Scalar>) {
        let mut writer = csv::WriterBuilder::new()
            .buffer_capacity(256)
            .from_writer(&mut self.buffer);
        // Writing to memory cannot fail.
        let _ = writer.write_record(scalars.map(|scalar| match scalar {
            // A spreadsheet would take it for a formula.
            Scalar::Text(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
                format!("'{text}")
            }
            Scalar::Text(text) | Scalar::Number(text) => text,
            Scalar::Nothing => String::new(),
        }));
    }
}

impl Scalar {
    fn text(bytes: &[u8]) -> Self {
        Self::Text(String::from_utf8_lossy(bytes).into())
    }

    fn json(self) -> String {
        match self {
            Self::Number(digits) => digits,
            Self::Text(text) => Line::make(|line| _ = line.json_string(&text)),
            Self::Nothing => "null".into(),
        }
    }
}

impl From<Cell<'_>> for Scalar {
    fn from(cell: Cell<'_>) -> Self {
        let mut text = Vec::new();
        match cell {
            Cell::Text(words) => text.extend(table::bytes(words)),
            _ => cell.write(&mut |part| text.extend(part)),
        }
        match (cell, Self::text(&text)) {
            (Cell::Number(_), Self::Text(digits)) => Self::Number(digits),
            (_, text) => text,
        }
    }
}

fn json_list(scalars: impl Iterator<Item = Scalar>) -> String {
    format!(
        "[{}]",
        scalars.map(Scalar::json).collect::<Vec<_>>().join(",")
    )
}

fn type_of(item: &Item) -> Type {
    match item {
        Item::Computed(ty) => *ty,
        Item::Literal(_) | Item::Probe => Type::Text(0),
    }
}

fn scalar(item: &Item, value: &Datum) -> Scalar {
    match (value, type_of(item)) {
        (Datum::Text(text), _) => Scalar::text(text),
        (Datum::Number(number), Type::Hex) => Scalar::Text(format!("{number:#x}")),
        (Datum::Number(number), ty) => Scalar::Number(ty.integer().exact(*number).to_string()),
    }
}

/// A string from the traced program must not control the terminal. The script's own may.
fn write_text(item: &Item, text: &[u8], out: &mut Vec<u8>) {
    if let Item::Literal(_) = item {
        return out.extend(text);
    }
    let is_layout = |byte: &u8| matches!(byte, b'\n' | b'\t');
    for part in text.split_inclusive(is_layout) {
        let layout = part.last().filter(|byte| is_layout(byte));
        let rest = part.iter().copied().filter(|byte| !is_layout(byte));
        table::escape(rest, false, &mut |escaped| out.extend(escaped));
        out.extend(layout);
    }
}

fn write_print<'a>(
    print: &Print,
    mut items: impl Iterator<Item = (&'a Item, &'a Datum)>,
    out: &mut Vec<u8>,
) {
    let Some(pieces) = &print.format else {
        for (index, (item, value)) in items.enumerate() {
            out.extend((index > 0).then_some(b' '));
            match value {
                Datum::Text(text) => write_text(item, text, out),
                Datum::Number(_) => {
                    if let Scalar::Number(text) | Scalar::Text(text) = scalar(item, value) {
                        out.extend(text.bytes());
                    }
                }
            }
        }
        return out.push(b'\n');
    };
    for piece in pieces {
        let field = match piece {
            Piece::Literal(text) => {
                out.extend(text);
                continue;
            }
            Piece::Conversion(conversion) => Field::new(conversion, || match items.next() {
                Some((_, Datum::Number(amount))) => *amount,
                _ => 0,
            }),
        };
        match items.next() {
            Some((item, Datum::Number(value))) => {
                field.number(*value, type_of(item).integer(), out)
            }
            Some((item, Datum::Text(text))) => {
                let mut visible = Vec::new();
                write_text(item, field.cut(text), &mut visible);
                field.pad(&visible, out);
            }
            None => {}
        }
    }
}
