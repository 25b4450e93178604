//! What a record has captured of the program's memory.

use trace_buffer::format::record;

use super::{Record, Text, Trace, Value, word};
use crate::schema::{Capture, CaptureForm, Probe, Type};
use crate::select::Point;

/// What a capture has found.
#[derive(Clone, Copy)]
pub enum Held<'a> {
    Value(Value<'a>),
    Text(Text<'a>),
}

/// What a Rust string or byte slice holds.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    pub text: Text<'a>,
    pub is_string: bool,
}

/// The captures of a record that has been measured.
#[derive(Clone, Copy, Default)]
pub(super) struct Captures<'a> {
    list: &'a [Capture],
    bytes: &'a [u8],
}

impl<'a> Captures<'a> {
    #[inline]
    pub fn new(probe: &'a Probe, point: Point, bytes: &'a [u8], big_endian: bool) -> Self {
        if probe.extras.captures.is_empty() {
            return Self::default();
        }
        let mut bytes = &bytes[4 * probe.value_words(point)..];
        for _ in probe.fields(point).iter().filter(|field| field.text > 0) {
            take(&mut bytes, big_endian);
        }
        let list = probe.captures(point);
        Self { list, bytes }
    }

    /// Each with its length word and its padding.
    pub fn raw(mut self, big_endian: bool) -> impl Iterator<Item = (&'a Capture, &'a [u8])> {
        (self.list.iter()).map(move |capture| (capture, take(&mut self.bytes, big_endian)))
    }

    fn read(self, trace: &'a Trace) -> impl Iterator<Item = (&'a Capture, Option<Text<'a>>)> {
        let big_endian = trace.schema.big_endian;
        (self.raw(big_endian)).map(move |(capture, raw)| (capture, text(raw, big_endian)))
    }

    fn held(self, trace: &'a Trace, capture: &Capture, found: Text<'a>) -> Held<'a> {
        match capture.form {
            CaptureForm::Text => Held::Text(found),
            _ => Held::Value(Value::of_capture(trace, capture, found, self)),
        }
    }

    pub fn has_holder(self, trace: &Trace, ty: &Type) -> bool {
        let holds =
            |it: &Capture| !it.form.is_shown() && std::ptr::eq(ty, &trace.schema.types[it.ty]);
        self.list.iter().any(holds)
    }

    /// Contents are recorded after a copy of the value that holds them, by which they are found.
    #[inline]
    pub fn contents(self, trace: &'a Trace, ty: &Type, holder: &[u8]) -> Option<Contents<'a>> {
        self.read(trace).find_map(|(capture, found)| {
            let is_string = match capture.form {
                CaptureForm::String => true,
                CaptureForm::Slice => false,
                _ => return None,
            };
            let is_its_type = std::ptr::eq(ty, &trace.schema.types[capture.ty]);
            let Text { bytes, cut } =
                found.filter(|_| is_its_type && holder.len() == ty.size as usize)?;
            let bytes = bytes.strip_prefix(holder)?;
            let text = Text { bytes, cut };
            Some(Contents { text, is_string })
        })
    }
}

/// Splits off a string or a capture.
pub(super) fn take<'a>(bytes: &mut &'a [u8], big_endian: bool) -> &'a [u8] {
    let length = (word(bytes, 0, big_endian) & record::TEXT_LENGTH) as usize;
    let raw;
    (raw, *bytes) = bytes.split_at(4 + length.next_multiple_of(4));
    raw
}

/// What [`take`] has split off, unless the target could not read it.
pub(super) fn text(raw: &[u8], big_endian: bool) -> Option<Text<'_>> {
    let header = word(raw, 0, big_endian);
    (header & record::TEXT_NULL == 0).then(|| Text {
        bytes: &raw[4..][..(header & record::TEXT_LENGTH) as usize],
        cut: header & record::TEXT_CUT != 0,
    })
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn all_captures(&self) -> Captures<'a> {
        Captures::new(
            self.probe,
            self.point,
            self.bytes,
            self.trace.schema.big_endian,
        )
    }

    /// Each `--capture` expression as it was typed, and its value if that could be read.
    pub fn captured(&self) -> impl Iterator<Item = (&'a str, Option<Held<'a>>)> + use<'a> {
        let (trace, all) = (self.trace, self.all_captures());
        let shown = all
            .read(trace)
            .filter(|(capture, _)| capture.form.is_shown());
        shown.map(move |(capture, found)| {
            (
                &*capture.expression,
                found.map(|it| all.held(trace, capture, it)),
            )
        })
    }

    /// One of [`Probe::captures`].
    pub fn capture(&self, index: usize) -> Option<Held<'a>> {
        let (capture, found) = self.all_captures().read(self.trace).nth(index)?;
        Some(self.all_captures().held(self.trace, capture, found?))
    }

    /// Calls `visit` with each pointer among its values and captures.
    pub fn each_pointer(&self, visit: &mut impl FnMut(u64, &Value<'a>)) {
        (self.arguments()).for_each(|argument| argument.value.each_pointer(visit));
        for (_, held) in self.captured() {
            if let Some(Held::Value(value)) = held {
                value.each_pointer(visit);
            }
        }
    }
}
