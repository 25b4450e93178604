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
    /// Of the value, or of each element.
    #[serde(rename = "type")]
    pub ty: TypeId,
    /// A bit-field's offset in its first byte, and its width.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bits: Option<(u32, u32)>,
    /// The most bytes that a record holds of it. With none, only the target's script reads it.
    pub most: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaptureForm {
    Value,
    /// As many as the call says.
    Elements,
    /// A string, up to its zero.
    Text,
    /// What a Rust string or slice among the values holds, after the address of that.
    Contents,
}

impl Probe {
    /// The words of a record that come before its strings.
    pub fn value_words(&self, point: Point) -> usize {
        let own: usize = self.fields(point).iter().map(Field::words).sum();
        own + usize::from(self.records_caller(point))
    }

    pub fn records_caller(&self, point: Point) -> bool {
        self.extras.has_caller && point == Point::Entry
    }

    /// Those that a record at `point` holds, in order.
    pub fn captures(&self, point: Point) -> impl Iterator<Item = &Capture> {
        let all = self.extras.captures.iter();
        all.filter(move |capture| capture.most > 0 && capture.at_return == (point == Point::Return))
    }

    /// The most words that those take.
    pub fn capture_words(&self, point: Point) -> usize {
        let words = |capture: &Capture| 1 + capture.most.div_ceil(4) as usize;
        self.captures(point).map(words).sum()
    }
}
