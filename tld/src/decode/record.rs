//! A record, and the way to its values.

use trace_buffer::format::record;

use super::captures::{take, text};
use super::{Decoded, Jump, Trace, Value, word};
use crate::schema::{Field, Probe, ProbeKind, Schema, TypeKind};
use crate::select::Point;

/// The size of the records that have some code.
pub(super) struct Layout {
    /// The words of their values.
    pub words: usize,
    /// The longest that each of their strings can be.
    pub texts: Vec<u32>,
}

/// A layout for each code that a probe can write.
pub(super) struct Layouts(Vec<Option<Layout>>);

impl Layouts {
    pub fn new(schema: &Schema) -> Self {
        let layout = |probe: &Probe, point| Layout {
            words: probe.value_words(point),
            texts: (probe.fields(point).iter())
                .map(|field| field.text)
                .filter(|&most| most > 0)
                .chain(probe.captures(point).iter().map(|capture| capture.most))
                .collect(),
        };
        let both = |probe: &Probe| {
            let returns = probe.kind == ProbeKind::Function;
            [
                Some(layout(probe, Point::Entry)),
                returns.then(|| layout(probe, Point::Return)),
            ]
        };
        Self(schema.probes.iter().flat_map(both).collect())
    }

    #[inline]
    pub fn of(&self, code: u16) -> Option<&Layout> {
        let index = code.checked_sub(record::FIRST_PROBE)?;
        self.0.get(usize::from(index))?.as_ref()
    }
}

/// An entry, an exit or a static probe. Its values are decoded only when asked for.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub probe: &'a Probe,
    /// The probe's place in the schema.
    pub probe_index: usize,
    pub point: Point,
    pub jump: Jump,
    pub(super) tag: u16,
    pub(super) bytes: &'a [u8],
    pub(super) trace: &'a Trace,
}

/// An argument or a return value.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub field: &'a Field,
    pub value: Value<'a>,
    /// The string that the target copied into the record.
    pub captured: Option<Text<'a>>,
    /// Whether the target could not read the string.
    pub is_unreadable: bool,
    trace: &'a Trace,
}

/// A string of the traced program, in no particular encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    /// Whether it goes on.
    pub cut: bool,
}

impl<'a> Record<'a> {
    /// `bytes` are those after the header of a record that has been measured.
    #[inline]
    pub(super) fn new(trace: &'a Trace, code: u16, tag: u16, jump: Jump, bytes: &'a [u8]) -> Self {
        let probe_index = record::probe(code);
        let probe = &trace.schema.probes[probe_index];
        let point = match probe.kind {
            ProbeKind::Static => Point::Static,
            _ if record::is_exit(code) => Point::Return,
            _ => Point::Entry,
        };
        Self {
            probe,
            probe_index,
            point,
            jump,
            tag,
            bytes,
            trace,
        }
    }

    /// What the views call its probe. It is not yet escaped.
    pub fn title(&self) -> &'a str {
        &self.trace.titles[self.probe_index]
    }

    /// Whether it is an exit that a tail call has left without a result.
    #[inline]
    pub fn has_lost_result(&self) -> bool {
        matches!(self.jump, Jump::Left | Jump::ResultLost)
    }

    /// One of the words that hold its values.
    #[inline]
    pub fn word(&self, index: usize) -> u32 {
        word(self.bytes, index, self.trace.schema.big_endian)
    }

    /// The arguments of an entry or a static probe, or what an exit returned, if anything.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let (trace, is_lost) = (self.trace, self.has_lost_result());
        let fields = self.probe.fields(self.point);
        let words = self.probe.value_words(self.point);
        let captures = self.all_captures();
        let (mut values, mut texts) = self.bytes.split_at(words * 4);
        fields.iter().map(move |field| {
            let bytes;
            (bytes, values) = values.split_at(field.words() * 4);
            let is_unreadable = field.text != 0
                && word(texts, 0, trace.schema.big_endian) == record::TEXT_UNREADABLE;
            let captured = match field.text {
                0 => None,
                _ => text(
                    take(&mut texts, trace.schema.big_endian),
                    trace.schema.big_endian,
                ),
            };
            Argument {
                field,
                value: Value::of_field(trace, field, bytes, is_lost, captures),
                captured,
                is_unreadable,
                trace,
            }
        })
    }
}

impl<'a> Argument<'a> {
    /// The string that it points to: as captured, or else from the program's constants.
    #[inline]
    pub fn text(&self) -> Option<Text<'a>> {
        if self.captured.is_some()
            || !matches!(self.value.ty.kind, TypeKind::Pointer { text: true })
        {
            return self.captured;
        }
        match self.value.decode() {
            Decoded::Pointer(address) => self.trace.constant_string(address),
            _ => None,
        }
    }
}
