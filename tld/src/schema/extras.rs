//! What a function's records hold besides its arguments and result.
//!
//! The caller is one word after an entry's values. Captures follow the strings, and are laid out
//! as those are.

use serde::{Deserialize, Serialize};

use super::{Field, Probe, TypeId, is_default};
use crate::select::Point;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    /// Its entries have a word that [`super::CallSites`] explains.
    #[serde(skip_serializing_if = "is_default")]
    pub has_caller: bool,
    /// Those of its entry come first.
    #[serde(skip_serializing_if = "is_default")]
    pub captures: Vec<Capture>,
}

/// Something in memory that is read at one end of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    /// As it was typed.
    pub expression: String,
    /// The same without its count, and spelt in the one way by which a script finds it.
    pub path: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_return: bool,
    pub form: CaptureForm,
    #[serde(rename = "type")]
    pub ty: TypeId,
    /// A bit-field's offset in its first byte, and its width.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bits: Option<(u8, u8)>,
    /// The most bytes that a record holds of it.
    pub most: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaptureForm {
    Value,
    /// As many of an array's elements as the call says.
    Elements,
    /// A string, up to its zero.
    Text,
    /// A copy of a Rust string that is among the record's values, and then what that holds.
    String,
    /// The same for a slice of bytes.
    Slice,
    /// Readers pass over it.
    #[serde(other)]
    Skipped,
}

impl CaptureForm {
    /// Whether the user has asked for it by an expression.
    pub fn is_shown(self) -> bool {
        matches!(self, Self::Value | Self::Elements | Self::Text)
    }
}

impl Probe {
    /// The words of a record that come before its strings.
    #[inline]
    pub fn value_words(&self, point: Point) -> usize {
        let own: usize = self.fields(point).iter().map(Field::words).sum();
        own + usize::from(self.records_caller(point))
    }

    #[inline]
    pub fn records_caller(&self, point: Point) -> bool {
        self.extras.has_caller && point == Point::Entry
    }

    /// Those that a record at `point` holds, in order.
    #[inline]
    pub fn captures(&self, point: Point) -> &[Capture] {
        let all = &self.extras.captures;
        let (at_entry, at_return) = all.split_at(all.partition_point(|capture| !capture.at_return));
        if point == Point::Return {
            at_return
        } else {
            at_entry
        }
    }

    /// The most words that those take.
    pub fn capture_words(&self, point: Point) -> usize {
        let words = |capture: &Capture| 1 + capture.most.div_ceil(4) as usize;
        self.captures(point).iter().map(words).sum()
    }
}
