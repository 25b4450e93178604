//! A trace is not trusted. Its schema is checked here once, so that the rest can index freely.

use serde::Deserialize;
use trace_buffer::format::{VERSION, frame, record};

use crate::error::{Error, Result};
use crate::schema::{Capture, CaptureForm, Probe, Schema, Type, TypeId, TypeKind, Types};

/// The most arguments of one probe.
pub const MAX_ARGUMENTS: usize = 1024;

/// The most captures of one probe.
const MAX_CAPTURES: usize = 128;

/// No value is longer than the frame that holds it.
pub const MAX_VALUE_BYTES: u32 = frame::MAX_WORDS as u32 * 4;

/// A type that nests deeper is shown as bytes.
const MAX_NESTING: u32 = 32;

/// A type with more parts is shown as bytes. Unions of unions multiply theirs at no cost in size.
const MAX_PARTS: u64 = 1 << 17;

/// The most parts of one probe, which bounds the length of a record's line.
const MAX_PROBE_PARTS: u64 = 1 << 20;

/// Names and bytes of no known type count as a part for every so many bytes.
const BYTES_PER_PART: u64 = 32;

pub fn version(version: u64, name: &str) -> Result<()> {
    if version <= VERSION.into() {
        return Ok(());
    }
    Err(Error::new(format!(
        "`{name}` is in trace format version {version}, and tld {} reads up to version {VERSION}",
        env!("CARGO_PKG_VERSION")
    ))
    .help("install a newer tld, such as the one that linked the program"))
}

pub fn schema(json: &[u8], name: &str) -> Result<Schema> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }

    let unpacked = Schema::unpack(json, super::chunks::MAX_BYTES);
    let json = unpacked.as_deref().unwrap_or(json);
    let invalid = |reason: String| {
        // The reason may quote the file.
        Error::new(format!("the schema in `{name}` is not valid"))
            .note(reason.chars().take(200).collect::<String>())
            .help("link the program and save its trace again")
    };
    let unreadable = |reason: serde_json::Error| invalid(reason.to_string());
    let versioned: Versioned = serde_json::from_slice(json).map_err(unreadable)?;
    version(versioned.format, name)?;
    let mut schema = serde_json::from_slice(json).map_err(unreadable)?;
    check(&mut schema).map_err(invalid)?;
    Ok(schema)
}

fn check(schema: &mut Schema) -> Result<(), String> {
    if !(1..=32).contains(&schema.clock.bits) {
        return Err(format!("its clock has {} bits", schema.clock.bits));
    }
    let head = schema.clock.head();
    if head != record::Head::LONG && !record::Head::CODE_BITS.contains(&head.code_bits) {
        return Err(format!("its codes have {} bits", head.code_bits));
    }
    if schema.probes.len() > record::MAX_PROBES {
        return Err(format!("it has more than {} probes", record::MAX_PROBES));
    }
    let mut extents = Vec::new();
    for (index, ty) in schema.types.0.iter_mut().enumerate() {
        let extent = Extent::of(ty, &extents)
            .ok_or_else(|| format!("type {index} refers to one that is not before it"))?;
        if extent.depth <= MAX_NESTING && extent.parts <= MAX_PARTS && has_known_size(ty) {
            extents.push(extent);
        } else {
            ty.kind = TypeKind::Opaque;
            extents.push(Extent::scalar(ty));
        }
    }
    for (index, probe) in schema.probes.iter_mut().enumerate() {
        check_probe(probe, &schema.types, &extents)
            .map_err(|fault| format!("probe {index} {fault}"))?;
    }
    Ok(())
}

fn check_probe(probe: &mut Probe, types: &Types, extents: &[Extent]) -> Result<(), String> {
    if probe.args.len() > MAX_ARGUMENTS {
        return Err(format!("has more than {MAX_ARGUMENTS} arguments"));
    }
    let mut parts = 0;
    for field in probe.args.iter().chain(&probe.ret) {
        let Some(extent) = extents.get(field.ty.0 as usize) else {
            return Err(format!("refers to type {}, which is not there", field.ty.0));
        };
        parts += extent.parts + name_parts(&types[field.ty].name);
        if parts > MAX_PROBE_PARTS {
            return Err(format!("has values of more than {MAX_PROBE_PARTS} parts"));
        }
        if field.kept > MAX_VALUE_BYTES {
            return Err(format!("has a value of more than {MAX_VALUE_BYTES} bytes"));
        }
    }
    check_captures(&mut probe.extras.captures, parts, types, extents)?;
    let mut mapped = probe.alias.iter().flat_map(|alias| &alias.args);
    if mapped.any(|arg| arg.index >= probe.args.len()) {
        return Err("has an alias for an argument that is not there".into());
    }
    Ok(())
}

/// `value_parts` are those of the probe's arguments and result.
fn check_captures(
    captures: &mut [Capture],
    value_parts: u64,
    types: &Types,
    extents: &[Extent],
) -> Result<(), String> {
    if captures.len() > MAX_CAPTURES {
        return Err(format!("has more than {MAX_CAPTURES} captures"));
    }
    let mut parts = value_parts;
    let own = |capture: &Capture| 1 + u64::from(capture.most) / BYTES_PER_PART;
    for capture in &*captures {
        let Some(extent) = extents.get(capture.ty.0 as usize) else {
            return Err(format!(
                "captures type {}, which is not there",
                capture.ty.0
            ));
        };
        let is_integral =
            types[capture.ty].is_number() && types[capture.ty].kind != TypeKind::Float;
        let is_bit_field =
            |(offset, width)| is_integral && offset < 8 && (1..=128).contains(&width);
        if capture.most > MAX_VALUE_BYTES || !capture.bits.is_none_or(is_bit_field) {
            return Err("has a capture of an impossible size".into());
        }
        if capture.form.is_shown() {
            parts += extent.parts + own(capture) + name_parts(&capture.expression);
        }
    }
    // Every part could claim to hold these contents.
    for capture in captures
        .iter_mut()
        .filter(|it| !it.form.is_shown() && parts * own(it) > MAX_PROBE_PARTS)
    {
        capture.form = CaptureForm::Skipped;
    }
    match parts > 4 * MAX_PROBE_PARTS {
        true => Err(format!(
            "has captures of more than {} parts",
            4 * MAX_PROBE_PARTS
        )),
        false => Ok(()),
    }
}

fn name_parts(name: &str) -> u64 {
    name.len() as u64 / BYTES_PER_PART
}

fn has_known_size(ty: &Type) -> bool {
    match ty.kind {
        TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. } => {
            (1..=16).contains(&ty.size)
        }
        TypeKind::Pointer { .. } => (1..=8).contains(&ty.size),
        TypeKind::Float => matches!(ty.size, 2 | 4 | 8 | 16),
        TypeKind::ExtendedFloat => (10..=16).contains(&ty.size),
        _ => true,
    }
}

/// How much work it is to show a value of a type.
#[derive(Clone, Copy)]
struct Extent {
    size: u32,
    depth: u32,
    parts: u64,
}

impl Extent {
    fn scalar(ty: &Type) -> Self {
        let longest_text = match &ty.kind {
            TypeKind::Opaque => Some(u64::from(ty.size.min(MAX_VALUE_BYTES)) / BYTES_PER_PART),
            TypeKind::Enum { values, .. } => {
                values.iter().map(|value| name_parts(&value.name)).max()
            }
            TypeKind::Variants { variants, .. } => variants
                .iter()
                .map(|variant| name_parts(&variant.name))
                .max(),
            _ => None,
        };
        Self {
            size: ty.size,
            depth: 0,
            parts: 1 + longest_text.unwrap_or(0),
        }
    }

    fn of(ty: &Type, earlier: &[Self]) -> Option<Self> {
        let mut extent = Self::scalar(ty);
        let mut include = |id: TypeId, count: u32, name: &str| {
            let part = earlier.get(id.0 as usize)?;
            let shown = count.min(MAX_VALUE_BYTES / part.size.max(1) + 1);
            extent.depth = extent.depth.max(part.depth + 1);
            extent.parts += part.parts * u64::from(shown) + name_parts(name);
            Some(())
        };
        match &ty.kind {
            TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
                for member in &aggregate.members {
                    include(member.ty, 1, &member.name)?;
                }
            }
            TypeKind::Variants { tag, variants } => {
                let members = variants.iter().flat_map(|variant| &variant.members);
                for member in members.chain(tag) {
                    include(member.ty, 1, &member.name)?;
                }
            }
            TypeKind::Array { element, count } => include(*element, *count, "")?,
            TypeKind::Complex { part } => include(*part, 2, "")?,
            _ => {}
        }
        Some(extent)
    }
}
