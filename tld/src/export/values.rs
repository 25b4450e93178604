//! Values and calls as people read them.

use super::line::Line;
use crate::decode::{Argument, Decoded, Jump, Record, Text, Value};
use crate::schema::{Probe, TypeKind};
use crate::select::Point;

/// How numbers are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// In decimal, and by name where they have one.
    Readable,
    /// Integers in hexadecimal, to the width of their type, as RTEMS lists them.
    Hex,
    /// Floats as well, since that is how RTEMS lists its own files.
    Rtems,
}

/// A value's name where a format needs one: the parameter's, `argN` if it has none, or `ret`.
pub fn field_name(record: &Record<'_>, index: usize) -> String {
    let name = &record.probe.fields(record.point)[index].name;
    match record.point {
        Point::Return => "ret".into(),
        _ if name.is_empty() => format!("arg{index}"),
        _ => name.clone(),
    }
}

/// A string for a format that does its own escaping, with `...` if it goes on.
pub fn marked_text(text: Text<'_>) -> String {
    String::from_utf8_lossy(text.bytes).into_owned() + if text.cut { "..." } else { "" }
}

/// A value as the tree shows it, for formats that have no such type.
pub fn readable(value: &Value<'_>) -> String {
    Line::make(|line| _ = line.value(value, Style::Readable))
}

impl Line {
    /// `(path="boot.log", flags=258)`.
    pub fn readable_arguments(&mut self, record: &Record<'_>) -> &mut Self {
        self.put("(");
        let mut separator = "";
        for argument in record.arguments() {
            self.put(std::mem::replace(&mut separator, ", "));
            if !argument.field.name.is_empty() {
                self.name(&argument.field.name).put("=");
            }
            self.argument(&argument, Style::Readable);
        }
        self.end_arguments(record.probe).extras(record)
    }

    #[inline]
    pub fn end_arguments(&mut self, probe: &Probe) -> &mut Self {
        if probe.definition.unknown_signature {
            self.put("?");
        } else if probe.variadic {
            self.put(if probe.args.is_empty() {
                "..."
            } else {
                ", ..."
            });
        }
        self.put(")")
    }

    /// What follows the result of an exit, or stands for one that has no type.
    #[inline]
    pub fn end_result(&mut self, exit: &Record<'_>, arrow: &str) -> &mut Self {
        if exit.probe.definition.unknown_signature {
            self.put(arrow).put("?");
        }
        if exit.jump == Jump::Left {
            self.put("  (tail call)");
        }
        self.extras(exit)
    }

    /// A listing shows a string after its pointer. Other views show only the string.
    #[inline]
    pub fn argument(&mut self, argument: &Argument<'_>, style: Style) -> &mut Self {
        let Some(text) = argument.text() else {
            let remark = if argument.is_unreadable {
                " (unreadable)"
            } else {
                ""
            };
            return self.value(&argument.value, style).put(remark);
        };
        if style != Style::Readable {
            self.value(&argument.value, style).put(" ");
        }
        self.text(text)
    }

    #[inline]
    pub fn value(&mut self, value: &Value<'_>, style: Style) -> &mut Self {
        let Some(name) = value.kernel_name() else {
            return self.unnamed(value, style);
        };
        match style {
            Style::Readable => self.pointer(value.bits() as u64),
            _ => self.unnamed(value, style),
        };
        self.put(" <").name(&name).put(">")
    }

    #[inline]
    fn unnamed(&mut self, value: &Value<'_>, style: Style) -> &mut Self {
        let size = value.ty.size as usize;
        let is_hex = match value.ty.kind {
            TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. } => {
                style != Style::Readable
            }
            TypeKind::Float => style == Style::Rtems,
            _ => false,
        };
        if is_hex && !value.is_cut() && !value.is_unknown() {
            let bits = value.bits();
            if size > 8 {
                self.hex((bits >> 64) as u64, 2 * (size - 8));
            }
            return self.hex(bits as u64, 2 * size.min(8));
        }
        self.decoded(value, style)
    }

    fn decoded(&mut self, value: &Value<'_>, style: Style) -> &mut Self {
        if let Some(contents) = value.contents() {
            return self.contents(contents);
        }
        match value.decode() {
            Decoded::Unsigned(_) if let Some(character) = value.character() => {
                self.character(character)
            }
            Decoded::Bytes([]) if value.ty.name == "()" => self.put("()"),
            Decoded::Elements if self.captured_bytes(value).is_some() => self,
            Decoded::Members if let Some(fields) = value.tuple() => {
                // A tuple's type has no name but those of its fields.
                let name = value.ty.name.split(['(', '<']).next().unwrap_or_default();
                let fields = fields.into_iter().map(|part| ("", part));
                self.name(name)
                    .put("(")
                    .parts(fields, value.is_cut(), style)
                    .put(")")
            }
            Decoded::Bool(truth) => self.display(truth),
            Decoded::Enum {
                name: Some(name), ..
            } => self.name(name),
            Decoded::Signed(number) | Decoded::Enum { number, .. } => self.integer(number),
            Decoded::Unsigned(number) => self.integer(number),
            Decoded::Float(number) if value.ty.size <= 4 => {
                self.display(format_args!("{:?}", number as f32))
            }
            Decoded::Float(number) => self.display(format_args!("{number:?}")),
            Decoded::Pointer(address) => match value.target_name() {
                Some(name) if style == Style::Readable => {
                    self.pointer(address).put(" <").name(name).put(">")
                }
                _ => self.pointer(address),
            },
            Decoded::Bytes(bytes) => {
                self.hex_bytes(bytes)
                    .put(if value.is_cut() { "..." } else { "" })
            }
            Decoded::Missing => self.put("..."),
            Decoded::Unknown => self.put("?"),
            Decoded::Variant(variant) if variant.members.is_empty() => self.name(&variant.name),
            Decoded::Variant(variant) => {
                let is_tuple = variant.is_tuple();
                let members = value
                    .members()
                    .map(|(member, part)| (if is_tuple { "" } else { &member.name }, part));
                let (open, close) = if is_tuple { ("(", ")") } else { ("{", "}") };
                self.name(&variant.name)
                    .put(open)
                    .parts(members, value.is_cut(), style)
                    .put(close)
            }
            Decoded::Members => {
                let members = value
                    .members()
                    .map(|(member, part)| (member.name.as_str(), part));
                self.put("{").parts(members, value.is_cut(), style).put("}")
            }
            Decoded::Elements => {
                let elements = value.elements().map(|part| ("", part));
                self.put("[")
                    .parts(elements, value.is_cut(), style)
                    .put("]")
            }
        }
    }

    fn parts<'a>(
        &mut self,
        parts: impl Iterator<Item = (&'a str, Value<'a>)>,
        is_cut: bool,
        style: Style,
    ) -> &mut Self {
        let mut separator = "";
        for (name, part) in parts.filter(|(_, part)| part.decode() != Decoded::Missing) {
            self.put(std::mem::replace(&mut separator, ", "));
            if !name.is_empty() {
                self.name(name).put("=");
            }
            self.value(&part, style);
        }
        if is_cut {
            self.put(separator).put("...");
        }
        self
    }
}
