//! How much of each value a record holds.

use trace_buffer::format::record;
use trace_buffer::ring::longest_record;

use crate::abi::TypeTable;
use crate::error::{Error, Placed, Result};
use crate::schema::{Capture, Field, Probe, Rings, TypeId, TypeKind};

/// Values beyond this are cut, since a shim copies them to its stack and holds off interrupts.
const MAX_VALUE_WORDS: usize = 128;
/// The same goes for strings.
const MAX_STRING_BYTES: u32 = 1024;

/// A capture has a word for its length, and room for any number.
const LEAST_CAPTURE_WORDS: usize = 3;

/// A value that is recorded whole.
pub fn field(name: &str, ty: TypeId, types: &TypeTable) -> Field {
    Field {
        name: name.to_owned(),
        ty,
        kept: types[ty].size,
        unknown: false,
        text: 0,
    }
}

/// Cuts a probe's values to what a record can hold, and gives strings the room that is left.
pub fn fit(
    probe: &mut Probe,
    types: &TypeTable,
    rings: &Rings,
    strings: Option<&Placed<u32>>,
) -> Result<()> {
    if let Some(strings) = strings.filter(|strings| strings.value > MAX_STRING_BYTES) {
        return Err(Error::new(format!(
            "{} bytes of each string are too many",
            strings.value
        ))
        .at(&strings.place)
        .help(format!(
            "a shim copies them to its stack, so ask for {MAX_STRING_BYTES} at most"
        )));
    }
    let room = longest_record(rings.block_words as usize) - record::HEADER_WORDS;
    let room = room - usize::from(probe.extras.has_caller);
    for (fields, at_return) in [
        (&mut probe.args[..], false),
        (probe.ret.as_mut_slice(), true),
    ] {
        let captures = probe.extras.captures.iter_mut();
        let captures: Vec<_> = captures.filter(|it| it.at_return == at_return).collect();
        let Some(for_values) = room.checked_sub(LEAST_CAPTURE_WORDS * captures.len()) else {
            let message = format!("the captures of `{}` do not fit in a record", probe.name);
            return Err(Error::new(message).help("capture less, or raise --buffer-size"));
        };
        let mut used = cut_largest(fields, for_values.min(MAX_VALUE_WORDS));
        let is_text = |field: &&mut Field| {
            field.kept > 0 && types[field.ty].kind == TypeKind::Pointer { text: true }
        };
        let texts: Vec<_> = fields.iter_mut().filter(is_text).collect();
        used += cut_captures(captures, strings.map_or(0, |_| texts.len()), room - used);
        // Each string has a word for its length.
        let share = ((room - used) / texts.len().max(1)).saturating_sub(1) as u32 * 4;
        for field in texts {
            field.text = strings.map_or(0, |strings| strings.value.min(share));
        }
    }
    Ok(())
}

/// Shares `room` words with so many `strings`, so that small captures stay whole. Returns the words used.
fn cut_captures(mut captures: Vec<&mut Capture>, strings: usize, room: usize) -> usize {
    captures.sort_by_key(|capture| capture.most);
    let mut left = room;
    for (after, capture) in (0..captures.len()).rev().zip(captures) {
        let share = (left / (after + 1 + strings)).max(LEAST_CAPTURE_WORDS);
        capture.most = capture.most.clamp(1, 4 * (share as u32 - 1));
        left -= 1 + capture.most.div_ceil(4) as usize;
    }
    room - left
}

/// Shares `room` words among the fields, so that small ones stay whole. Returns the words used.
fn cut_largest(fields: &mut [Field], room: usize) -> usize {
    let mut order: Vec<&mut Field> = fields.iter_mut().collect();
    order.sort_by_key(|field| field.words());
    let mut left = room;
    for (after, field) in (0..order.len()).rev().zip(&mut order) {
        // A scalar is worth nothing in part, so only what is larger than one shares with the rest.
        let share = if field.kept > 16 {
            left / (after + 1)
        } else {
            left
        };
        if field.words() > share {
            field.kept = if field.kept > 16 { share as u32 * 4 } else { 0 };
        }
        left -= field.words();
    }
    room - left
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(sizes: &[u32], room: usize) -> Vec<u32> {
        let field = |&kept| Field {
            name: String::new(),
            ty: TypeId(0),
            kept,
            unknown: false,
            text: 0,
        };
        let mut fields: Vec<_> = sizes.iter().map(field).collect();
        assert!(cut_largest(&mut fields, room) <= room);
        fields.iter().map(|field| field.kept).collect()
    }

    #[test]
    fn small_values_stay_whole_beside_large_ones() {
        assert_eq!(kept(&[4400, 1, 8], 40), [148, 1, 8]);
        assert_eq!(kept(&[4400, 4400, 20], 45), [80, 80, 20]);
        assert_eq!(kept(&[8, 8, 8], 5), [8, 8, 0]);
        assert_eq!(kept(&[200, 56], 64), [200, 56]);
    }
}
