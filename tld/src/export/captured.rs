//! Captured values and Rust's contents as people read them.

use super::line::Line;
use super::values::Style;
use crate::decode::{CallSite, Contents, Held, Record, Text, Value};
use crate::schema::TypeKind;

/// Fewer bytes than this are too often printable by chance.
const SHORTEST_TEXT: usize = 4;

/// A record's captures and its caller, each with a name, for formats that take them as strings.
pub fn extras_as_text(record: &Record<'_>) -> Vec<(String, String)> {
    let captured = record
        .captured()
        .map(|(expression, held)| (expression.into(), Line::make(|line| _ = line.held(held))));
    let caller = (record.has_caller())
        .then(|| ("caller".into(), Line::make(|line| _ = line.caller(record))));
    captured.chain(caller).collect()
}

impl Line {
    /// What follows a record's own values: ` {*frame={id=5}} from main (app.c:12)`.
    #[inline]
    pub fn extras(&mut self, record: &Record<'_>) -> &mut Self {
        if !record.probe.extras.captures.is_empty() {
            let mut separator = " {";
            for (expression, held) in record.captured() {
                self.put(std::mem::replace(&mut separator, ", "));
                self.name(expression).put("=").held(held);
            }
            self.put(if separator == ", " { "}" } else { "" });
        }
        if record.has_caller() {
            self.put(" from ").caller(record);
        }
        self
    }

    fn caller(&mut self, record: &Record<'_>) -> &mut Self {
        self.name(&CallSite::describe(record.caller()))
    }

    fn held(&mut self, held: Option<Held<'_>>) -> &mut Self {
        match held {
            Some(Held::Value(value)) => self.value(&value, Style::Readable),
            Some(Held::Text(text)) => self.text(text),
            None => self.put("?"),
        }
    }

    pub(super) fn text(&mut self, text: Text<'_>) -> &mut Self {
        self.quoted(text.bytes)
            .put(if text.cut { "..." } else { "" })
    }

    pub(super) fn contents(&mut self, Contents { text, is_string }: Contents<'_>) -> &mut Self {
        if is_string {
            return self.text(text);
        }
        if is_printable(text.bytes) {
            return self.put("b").text(text);
        }
        self.put("[")
            .separated(text.bytes.iter(), ", ", |line, byte| {
                _ = line.integer(*byte)
            });
        self.put(if text.cut { ", ...]" } else { "]" })
    }

    /// Shows a captured array of characters or bytes, if `array` is one.
    pub(super) fn captured_bytes(&mut self, array: &Value<'_>) -> Option<()> {
        let element = array
            .element_type()
            .filter(|it| it.size == 1 && array.is_captured())?;
        let (mut bytes, cut) = (array.bytes(), array.is_cut());
        if element.name == "char" {
            // A buffer is as long as the call says, but a member has zeros after its string.
            while let ([rest @ .., 0], false) = (bytes, array.is_counted()) {
                bytes = rest;
            }
        } else if element.kind != (TypeKind::Integer { signed: false }) {
            return None;
        } else if !is_printable(bytes) {
            self.put("[").separated(bytes.iter(), " ", |line, &byte| {
                _ = line.hex(byte.into(), 2)
            });
            self.put(if cut { " ...]" } else { "]" });
            return Some(());
        }
        self.text(Text { bytes, cut });
        Some(())
    }
}

fn is_printable(bytes: &[u8]) -> bool {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t');
    bytes.len() >= SHORTEST_TEXT && bytes.iter().all(is_plain)
}
