//! Bytes and a type to a value.

use super::captures::Captures;
use super::{Contents, Text, Trace, word};
use crate::schema::{Capture, CaptureForm, Field, Member, Type, TypeId, TypeKind, Variant};

/// A recorded value, or a part of one.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub ty: &'a Type,
    pub(super) trace: &'a Trace,
    /// As it lay in memory. There are too few if it was cut.
    bytes: &'a [u8],
    bit_field: Option<BitField>,
    is_unknown: bool,
    origin: Origin,
    /// Where the contents of Rust's strings and slices are.
    captures: Captures<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Passed,
    Captured,
    /// A captured array that is as long as the call said, whatever its type.
    Counted {
        is_cut: bool,
    },
}

#[derive(Clone, Copy)]
struct BitField {
    offset: u32,
    width: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoded<'a> {
    Bool(bool),
    Signed(i128),
    Unsigned(u128),
    /// Anything wider than a `double` is rounded to one.
    Float(f64),
    Pointer(u64),
    Enum {
        number: i128,
        name: Option<&'a str>,
    },
    /// A struct or union: see [`Value::members`].
    Members,
    /// A Rust enum with fields: see [`Value::members`].
    Variant(&'a Variant),
    /// An array or a complex number: see [`Value::elements`].
    Elements,
    /// A value of an unknown type, or a float beyond the range of a `double`.
    Bytes(&'a [u8]),
    /// It was cut off.
    Missing,
    /// The target had no way to find it.
    Unknown,
}

impl<'a> Value<'a> {
    /// `words` is the field's room in a record.
    #[inline]
    pub(super) fn of_field(
        trace: &'a Trace,
        field: &Field,
        words: &'a [u8],
        is_lost: bool,
        captures: Captures<'a>,
    ) -> Self {
        let schema = &trace.schema;
        let ty = &schema.types[field.ty];
        let size = ty.size as usize;
        let is_unknown = is_lost || field.unknown;
        let bytes = if is_unknown {
            &[]
        } else if schema.big_endian && ty.is_widened() && field.kept >= ty.size {
            &words[4 - size..4]
        } else {
            &words[..size.min(field.kept as usize)]
        };
        Self {
            ty,
            trace,
            bytes,
            bit_field: None,
            is_unknown,
            origin: Origin::Passed,
            captures,
        }
    }

    pub(super) fn of_capture(
        trace: &'a Trace,
        capture: &Capture,
        found: Text<'a>,
        captures: Captures<'a>,
    ) -> Self {
        let bit_field = capture.bits.map(|(offset, width)| BitField {
            offset: offset.into(),
            width: width.into(),
        });
        let whole = Self {
            ty: &trace.schema.types[capture.ty],
            trace,
            bytes: found.bytes,
            bit_field: None,
            is_unknown: false,
            origin: Origin::Captured,
            captures,
        };
        let mut value = whole.part(capture.ty, 0, bit_field);
        if capture.form == CaptureForm::Elements && value.element_type().is_some() {
            value.origin = Origin::Counted { is_cut: found.cut };
        }
        value
    }

    pub fn is_captured(&self) -> bool {
        self.origin != Origin::Passed
    }

    pub fn is_counted(&self) -> bool {
        matches!(self.origin, Origin::Counted { .. })
    }

    /// What it holds, if it is a Rust string or byte slice and the record has that.
    #[inline]
    pub fn contents(&self) -> Option<Contents<'a>> {
        self.captures.contents(self.trace, self.ty, self.bytes)
    }

    /// Whether values of its type do in some of its probe's records.
    pub fn may_have_contents(&self) -> bool {
        self.captures.has_holder(self.trace, self.ty)
    }

    /// If it is Rust's `char`. That of C has one byte.
    #[inline]
    pub fn character(&self) -> Option<char> {
        let is_char = self.bytes.len() == 4 && self.ty.name == "char";
        char::from_u32(is_char.then(|| self.bits() as u32)?)
    }

    /// If it is an array.
    pub fn element_type(&self) -> Option<&'a Type> {
        match self.ty.kind {
            TypeKind::Array { element, .. } => Some(&self.trace.schema.types[element]),
            _ => None,
        }
    }

    /// Its fields in order, if it is a Rust tuple or tuple struct.
    pub fn tuple(&self) -> Option<Vec<Value<'a>>> {
        let numbered = self
            .members()
            .map(|(member, part)| Some((member.position()?, part)));
        let mut fields = numbered
            .collect::<Option<Vec<_>>>()
            .filter(|it| !it.is_empty())?;
        fields.sort_by_key(|(position, _)| *position);
        Some(fields.into_iter().map(|(_, part)| part).collect())
    }

    /// Whether some of it was not recorded.
    #[inline]
    pub fn is_cut(&self) -> bool {
        match self.origin {
            Origin::Counted { is_cut } => is_cut,
            _ => self.bytes.len() < self.needed_bytes() && !self.is_unknown,
        }
    }

    #[inline]
    pub fn is_unknown(&self) -> bool {
        self.is_unknown
    }

    #[inline]
    fn needed_bytes(&self) -> usize {
        match self.bit_field {
            Some(BitField { offset, width }) => (offset + width).div_ceil(8) as usize,
            None => self.ty.size as usize,
        }
    }

    /// What was recorded of it, in the target's byte order.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The bits of a whole value of up to 16 bytes, as an unsigned number.
    #[inline]
    pub fn bits(&self) -> u128 {
        let push = |number: u128, byte: &u8| number << 8 | u128::from(*byte);
        match (self.bit_field, self.trace.schema.big_endian) {
            (Some(bit_field), _) => self.extract(bit_field),
            (None, big_endian) if self.bytes.len() == 4 => word(self.bytes, 0, big_endian).into(),
            (None, true) => self.bytes.iter().fold(0, push),
            (None, false) => self.bytes.iter().rev().fold(0, push),
        }
    }

    fn extract(&self, BitField { offset, width }: BitField) -> u128 {
        let byte = |index: u32| self.bytes.get(index as usize / 8).copied().unwrap_or(0);
        let push = |number: u128, bit: u8| number << 1 | u128::from(bit & 1);
        let indices = offset..offset + width;
        if self.trace.schema.big_endian {
            indices
                .map(|index| byte(index) >> (7 - index % 8))
                .fold(0, push)
        } else {
            indices
                .rev()
                .map(|index| byte(index) >> (index % 8))
                .fold(0, push)
        }
    }

    #[inline]
    fn signed_bits(&self) -> i128 {
        let unused = 128 - self.bit_field.map_or(self.ty.size * 8, |field| field.width);
        (self.bits() << unused) as i128 >> unused
    }

    #[inline]
    pub fn decode(&self) -> Decoded<'a> {
        match &self.ty.kind {
            _ if self.is_unknown => Decoded::Unknown,
            _ if self.bytes.is_empty() && self.is_cut() => Decoded::Missing,
            TypeKind::Struct(_) | TypeKind::Union(_) => Decoded::Members,
            TypeKind::Array { .. } | TypeKind::Complex { .. } => Decoded::Elements,
            TypeKind::Opaque if self.is_captured() && self.ty.name.ends_with("[]") => {
                Decoded::Elements
            }
            TypeKind::Opaque => Decoded::Bytes(self.bytes),
            TypeKind::Variants { .. } => self
                .variant()
                .map_or(Decoded::Bytes(self.bytes), Decoded::Variant),
            _ if self.is_cut() => Decoded::Missing,
            TypeKind::Bool => Decoded::Bool(self.bits() != 0),
            TypeKind::Integer { signed: true } => Decoded::Signed(self.signed_bits()),
            TypeKind::Integer { signed: false } => Decoded::Unsigned(self.bits()),
            TypeKind::Pointer { .. } => Decoded::Pointer(self.bits() as u64),
            TypeKind::Enum { signed, values } => {
                let number = if *signed {
                    self.signed_bits()
                } else {
                    self.bits() as i128
                };
                let named = values.iter().find(|named| named.value == number as i64);
                let name = named.map(|named| named.name.as_str());
                Decoded::Enum { number, name }
            }
            TypeKind::Float | TypeKind::ExtendedFloat => self
                .float()
                .map_or(Decoded::Bytes(self.bytes), Decoded::Float),
        }
    }

    /// `None` if its tag was cut off, or is that of no variant.
    fn variant(&self) -> Option<&'a Variant> {
        let TypeKind::Variants { tag, variants } = &self.ty.kind else {
            return None;
        };
        let tag = match tag.as_ref().map(|tag| self.member(tag)) {
            Some(tag) if tag.is_cut() => return None,
            tag => tag.and_then(|tag| u64::try_from(tag.bits()).ok()),
        };
        let with = |tag| variants.iter().find(|variant| variant.tag == tag);
        with(tag).or_else(|| with(None))
    }

    fn float(&self) -> Option<f64> {
        let bits = self.bits();
        match (&self.ty.kind, self.ty.size) {
            // x87 stores the leading bit that the others imply.
            (TypeKind::ExtendedFloat, _) => {
                let fraction = bits & (u128::from(u64::MAX) >> 1);
                to_double((bits >> 64 & 0xFFFF) << 63 | fraction, 15, 63)
            }
            (_, 2) => to_double(bits, 5, 10),
            (_, 4) => Some(f32::from_bits(bits as u32).into()),
            (_, 8) => Some(f64::from_bits(bits as u64)),
            _ => to_double(bits, 15, 112),
        }
    }

    /// The function, or the part of a variable, that a pointer leads to.
    pub fn target_name(&self) -> Option<&'a str> {
        match self.decode() {
            Decoded::Pointer(address) => self.trace.names.get(&address).map(String::as_str),
            _ => None,
        }
    }

    /// Calls `visit` with itself if it is a pointer, and else with each pointer among its parts.
    pub fn each_pointer(&self, visit: &mut impl FnMut(u64, &Self)) {
        match self.decode() {
            Decoded::Pointer(address) => visit(address, self),
            Decoded::Elements => self.elements().for_each(|part| part.each_pointer(visit)),
            _ => self
                .members()
                .for_each(|(_, part)| part.each_pointer(visit)),
        }
    }

    /// The members of a struct, union or variant, those that were cut off included.
    pub fn members(&self) -> impl Iterator<Item = (&'a Member, Value<'a>)> + use<'a> {
        let whole = *self;
        let members = match &self.ty.kind {
            TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => &aggregate.members[..],
            _ => self.variant().map_or(&[][..], |variant| &variant.members),
        };
        members
            .iter()
            .map(move |member| (member, whole.member(member)))
    }

    fn member(&self, member: &Member) -> Self {
        let is_integral = matches!(
            self.trace.schema.types[member.ty].kind,
            TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. }
        );
        let bit_field = member.bits.filter(|_| is_integral).map(|width| BitField {
            offset: member.bit_offset % 8,
            width: width.clamp(1, 128),
        });
        self.part(member.ty, member.bit_offset as usize / 8, bit_field)
    }

    /// The members that C can name: those of an anonymous struct or union take its place.
    pub fn named_members(&self) -> Vec<(&'a str, Value<'a>)> {
        let mut named = Vec::new();
        for (member, part) in self.members() {
            match member.name.as_str() {
                "" => named.extend(part.named_members()),
                name => named.push((name, part)),
            }
        }
        named
    }

    /// The elements of an array or complex number, as far as they were recorded.
    pub fn elements(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let whole = *self;
        let (element, count) = match self.ty.kind {
            TypeKind::Array { element, count } => (element, count as usize),
            TypeKind::Complex { part } => (part, 2),
            _ => (TypeId(0), 0),
        };
        let size = self.trace.schema.types[element].size as usize;
        let recorded = if size == 0 {
            0
        } else {
            self.bytes.len().div_ceil(size)
        };
        (0..count.min(recorded)).map(move |index| whole.part(element, index * size, None))
    }

    fn part(&self, ty: TypeId, offset: usize, bit_field: Option<BitField>) -> Self {
        let mut part = Self {
            ty: &self.trace.schema.types[ty],
            trace: self.trace,
            bytes: self.bytes.get(offset..).unwrap_or_default(),
            bit_field,
            is_unknown: self.is_unknown,
            origin: if self.is_captured() {
                Origin::Captured
            } else {
                Origin::Passed
            },
            captures: self.captures,
        };
        part.bytes = &part.bytes[..part.needed_bytes().min(part.bytes.len())];
        part
    }
}

/// An IEEE 754 number of any width as a `double`, unless that would make it zero or infinite.
fn to_double(bits: u128, exponent_bits: u32, fraction_bits: u32) -> Option<f64> {
    let all_ones = (1 << exponent_bits) - 1;
    let exponent = (bits >> fraction_bits) as i32 & all_ones;
    let fraction = bits & ((1 << fraction_bits) - 1);
    let magnitude = match (exponent, fraction) {
        (0, 0) => 0.0,
        (_, 0) if exponent == all_ones => f64::INFINITY,
        _ if exponent == all_ones => f64::NAN,
        _ => {
            let significand = fraction | u128::from(exponent != 0) << fraction_bits;
            let power = exponent.max(1) - all_ones / 2 - fraction_bits as i32;
            // In two steps, as the power alone may be out of range where the product is not.
            let scaled = significand as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
            (scaled != 0.0 && scaled.is_finite()).then_some(scaled)?
        }
    };
    let is_negative = bits >> (exponent_bits + fraction_bits) & 1 == 1;
    Some(if is_negative { -magnitude } else { magnitude })
}
