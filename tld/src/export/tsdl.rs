//! A record's fields in CTF: their declarations in its metadata language, and their bytes.
//!
//! Everything is little-endian and aligned to a byte, whatever the target was. What is cut off a
//! value is the same in every record of a probe, and is left out of both.

use std::collections::HashSet;

use super::captured::extras_as_text;
use super::line::printable;
use super::values::{field_name, marked_text, readable};
use crate::decode::{Argument, Decoded, Jump, Record, Value};
use crate::schema::{Enumerator, TypeKind};
use crate::select::Point;

/// The line that tells our exports from other traces.
pub const TRACER_NAME: &str = "tracer_name = \"tld\";";

/// babeltrace2 drops level 15.
const HIGHEST_LEVEL: u8 = 14;

pub fn preamble(name: &str, has_task_state: bool) -> String {
    let name = literal(name);
    let task_state = match has_task_state {
        true => {
            "\n        uint32_t priority;\n        uint32_t real_priority;\n        hex32_t state;"
        }
        false => "",
    };
    format!(
        "/* CTF 1.8 */

typealias integer {{ size = 8; align = 8; signed = false; }} := uint8_t;
typealias integer {{ size = 32; align = 8; signed = false; }} := uint32_t;
typealias integer {{ size = 64; align = 8; signed = false; }} := uint64_t;
typealias integer {{ size = 8; align = 8; signed = false; base = 16; }} := hex8_t;
typealias integer {{ size = 32; align = 8; signed = false; base = 16; }} := hex32_t;
typealias integer {{ size = 64; align = 8; signed = false; base = 16; }} := hex64_t;

trace {{
    major = 1;
    minor = 8;
    byte_order = le;
    packet.header := struct {{
        uint32_t magic;
        uint32_t stream_id;
    }};
}};

env {{
    {TRACER_NAME}
    trace_name = {name};
}};

clock {{
    name = target;
    freq = 1000000000;
    offset = 0;
}};

typealias integer {{ size = 64; align = 8; signed = false; map = clock.target.value; }} := stamp_t;

stream {{
    id = 0;
    packet.context := struct {{
        stamp_t timestamp_begin;
        stamp_t timestamp_end;
        uint64_t content_size;
        uint64_t packet_size;
        uint64_t events_discarded;
        uint32_t cpu_id;
    }};
    event.header := struct {{
        uint32_t id;
        stamp_t timestamp;
    }};
    event.context := struct {{
        uint32_t task;
        uint8_t irq;{task_state}
    }};
}};
"
    )
}

/// The declaration of events like `record`.
pub fn event(id: u32, record: &Record<'_>) -> String {
    let probe = record.probe;
    let name = literal(&match record.point {
        Point::Static => format!("{}:{}", probe.provider, probe.name),
        point => format!("{}:{}:{}", probe.provider, record.title(), point.name()),
    });
    let level = probe.level.number().min(HIGHEST_LEVEL);
    // Parameters choose their names first, so that no `_text` field takes one of them.
    let mut names = Names::default();
    let own: Vec<String> = (0..record.arguments().count())
        .map(|index| names.unique(&field_name(record, index)))
        .collect();
    let mut fields = String::new();
    for (argument, name) in record.arguments().zip(own) {
        if let Some(declaration) = declare(&argument.value, &name) {
            fields += &format!("        {declaration};\n");
        }
        if has_text(&argument) {
            fields += &format!(
                "        string {};\n",
                names.unique(&format!("{}_text", &name[1..]))
            );
        }
    }
    for (name, _) in extras_as_text(record) {
        fields += &format!("        string {};\n", names.unique(&name));
    }
    if record.jump == Jump::Left {
        fields += "        uint8_t _tail;\n";
    }
    format!(
        "
event {{
    name = {name};
    id = {id};
    stream_id = 0;
    loglevel = {level};
    fields := struct {{
{fields}    }};
}};
"
    )
}

/// Appends the fields that [`event`] declares.
pub fn encode(record: &Record<'_>, out: &mut Vec<u8>) {
    for argument in record.arguments() {
        encode_value(&argument.value, out);
        if has_text(&argument) {
            out.extend(text_of(&argument).bytes().take_while(|&byte| byte != 0));
            out.push(0);
        }
    }
    for (_, text) in extras_as_text(record) {
        out.extend(text.bytes().chain([0]));
    }
    out.extend((record.jump == Jump::Left).then_some(1));
}

/// It is never empty: for an empty string, babeltrace 2.0.4 shows that of an earlier event.
fn text_of(argument: &Argument<'_>) -> String {
    match argument.text() {
        Some(text) if text.cut || !text.bytes.is_empty() => marked_text(text),
        Some(_) => "(empty)".into(),
        None if argument.is_unreadable => "(unreadable)".into(),
        None if argument.value.bits() == 0 => "(null)".into(),
        None => "(unknown)".into(),
    }
}

fn has_text(argument: &Argument<'_>) -> bool {
    let is_string = matches!(argument.value.ty.kind, TypeKind::Pointer { text: true });
    (argument.field.text > 0 || is_string) && !argument.value.is_unknown()
}

/// How a value is stored. It depends on the type and on how much was kept, never on the bits.
enum Shape {
    Absent,
    /// As the tree shows it.
    Text,
    /// Of this many bytes: 1, 2, 4 or 8, or 16 for two halves.
    Integer(usize),
    Single,
    Double,
    Bytes,
    Members,
    Elements,
}

fn shape(value: &Value<'_>) -> Shape {
    match value.ty.kind {
        _ if value.is_unknown() || value.may_have_contents() => Shape::Text,
        _ if value.bytes().is_empty() => Shape::Absent,
        TypeKind::Struct(_) | TypeKind::Union(_) => Shape::Members,
        TypeKind::Array { .. } | TypeKind::Complex { .. } => Shape::Elements,
        TypeKind::Opaque => Shape::Bytes,
        TypeKind::Variants { .. } => Shape::Text,
        _ if value.is_cut() => Shape::Absent,
        TypeKind::Float if value.ty.size <= 4 => Shape::Single,
        TypeKind::Float | TypeKind::ExtendedFloat => Shape::Double,
        _ => Shape::Integer((value.ty.size as usize).next_power_of_two()),
    }
}

fn whole_elements<'a>(value: &Value<'a>) -> impl Iterator<Item = Value<'a>> {
    value.elements().filter(|element| !element.is_cut())
}

fn declare(value: &Value<'_>, name: &str) -> Option<String> {
    let ty = match shape(value) {
        Shape::Absent => return None,
        Shape::Text => "string".into(),
        Shape::Integer(16) => "struct { hex64_t low; hex64_t high; }".into(),
        Shape::Integer(size) => integer(&value.ty.kind, size * 8),
        Shape::Single => "floating_point { exp_dig = 8; mant_dig = 24; align = 8; }".into(),
        Shape::Double => "floating_point { exp_dig = 11; mant_dig = 53; align = 8; }".into(),
        Shape::Bytes => return Some(format!("hex8_t {name}[{}]", value.bytes().len())),
        Shape::Elements => {
            let count = whole_elements(value).count();
            return declare(&whole_elements(value).next()?, &format!("{name}[{count}]"));
        }
        Shape::Members => {
            let mut names = Names::default();
            let members = value.named_members().into_iter();
            let members = members.filter_map(|(name, part)| declare(&part, &names.unique(name)));
            format!(
                "struct {{ {}}}",
                members.map(|member| member + "; ").collect::<String>()
            )
        }
    };
    Some(format!("{ty} {name}"))
}

fn encode_value(value: &Value<'_>, out: &mut Vec<u8>) {
    let float = || match value.decode() {
        Decoded::Float(number) => number,
        _ => f64::NAN,
    };
    match shape(value) {
        Shape::Absent => {}
        Shape::Text => out.extend(readable(value).bytes().chain([0])),
        Shape::Integer(size) => {
            let number = match value.decode() {
                Decoded::Signed(number) | Decoded::Enum { number, .. } => number as u128,
                _ => value.bits(),
            };
            out.extend(&number.to_le_bytes()[..size]);
        }
        Shape::Single => out.extend((float() as f32).to_le_bytes()),
        Shape::Double => out.extend(float().to_le_bytes()),
        Shape::Bytes => out.extend(value.bytes()),
        Shape::Elements => whole_elements(value).for_each(|element| encode_value(&element, out)),
        Shape::Members => {
            for (_, part) in value.named_members() {
                encode_value(&part, out);
            }
        }
    }
}

fn integer(kind: &TypeKind, bits: usize) -> String {
    let (signed, base, values) = match kind {
        TypeKind::Integer { signed } => (*signed, 10, &[][..]),
        TypeKind::Enum { signed, values } => (*signed, 10, &values[..]),
        TypeKind::Pointer { .. } => (false, 16, &[][..]),
        _ => (false, 10, &[][..]),
    };
    let integer =
        format!("integer {{ size = {bits}; align = 8; signed = {signed}; base = {base}; }}");
    // Trace Compass refuses a value that has two labels, or does not fit the type or an `i64`.
    let mut seen = HashSet::new();
    let label = |Enumerator { name, value }: &Enumerator| {
        let number = if signed {
            i128::from(*value)
        } else {
            i128::from(*value as u64)
        };
        let fits = matches!(number >> (bits - usize::from(signed)), 0 | -1)
            && i64::try_from(number).is_ok();
        (fits && seen.insert(number)).then(|| format!("{} = {number}", literal(name)))
    };
    let labels: Vec<String> = values.iter().filter_map(label).collect();
    if labels.is_empty() {
        return integer;
    }
    format!("enum : {integer} {{ {} }}", labels.join(", "))
}

fn literal(text: &str) -> String {
    format!(
        "\"{}\"",
        printable(text).replace('\\', "\\\\").replace('"', "\\\"")
    )
}

/// The names of one struct's fields.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    /// Readers drop one leading underscore, which keeps a name such as `event` from being a keyword.
    fn unique(&mut self, wanted: &str) -> String {
        let safe = |character: char| {
            if character.is_ascii_alphanumeric() {
                character
            } else {
                '_'
            }
        };
        let mut name: String = "_".chars().chain(wanted.chars().map(safe)).collect();
        // babeltrace2 compares a name with the earlier ones as they are once it has dropped that.
        while matches!(&*name, "_Bool" | "_Complex" | "_Imaginary")
            || self.0.contains(&format!("_{name}"))
            || !self.0.insert(name.clone())
        {
            name += &format!("_{}", self.0.len());
        }
        name
    }
}
