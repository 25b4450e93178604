//! The C file that gives the `rtrace` command its names, and joins it to RTEMS.

use std::collections::HashMap;

use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;
use trace_buffer::control::setting;

use super::templates::{c_string, render};
use crate::error::Result;
use crate::plan::{Plan, ShellUse};
use crate::schema::{Field, Probe, ProbeKind, Schema, TypeKind};
use crate::select::Point;

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct CField {
    type_name: String,
    kept: u32,
    size: u32,
    text: u32,
    form: &'static str,
    is_handle: bool,
}

#[derive(Serialize)]
struct CProbe {
    /// Name, provider, title, alias and symbol, in one literal.
    names: String,
    /// Where its fields start, and how many there are.
    args: (usize, usize),
    ret: (usize, usize),
    is_static: bool,
    is_variadic: bool,
    has_unknown_signature: bool,
}

pub fn shell(plan: &Plan, uses: ShellUse) -> Result<String> {
    let schema = &plan.schema;
    let (mut fields, mut starts) = (Vec::new(), HashMap::new());
    // Choosing probes needs only their names.
    let mut add = |probe: &Probe, point| {
        let own = probe.fields(point).iter();
        let own = own.map(|field| c_field(field, schema));
        let list = own.chain(extra_fields(probe, point));
        let list: Vec<_> = list.filter(|_| uses.has_command).collect();
        let count = list.len();
        let start = starts.entry(list).or_insert_with_key(|list| {
            fields.extend_from_slice(list);
            fields.len() - count
        });
        (*start, count)
    };
    let probes = schema
        .probes
        .iter()
        .zip(schema.titles())
        .map(|(probe, title)| {
            let alias = probe.alias.as_ref().map(|alias| &alias.name);
            let names = [
                Some(&probe.name),
                Some(&probe.provider),
                Some(&title)
                    .filter(|&title| probe.kind != ProbeKind::Static && *title != probe.name),
                alias,
                probe.symbol.as_ref(),
            ];
            CProbe {
                names: c_string(
                    names
                        .map(|name| name.map_or("", String::as_str))
                        .join("\0")
                        .as_bytes(),
                ),
                args: add(probe, Point::Entry),
                ret: add(probe, Point::Return),
                is_static: probe.kind == ProbeKind::Static,
                is_variadic: probe.variadic,
                has_unknown_signature: probe.definition.unknown_signature,
            }
        });
    let probes: Vec<_> = probes.collect();
    let saved_schema = if uses.can_save {
        plan.schema.packed(plan.schema_room)?
    } else {
        Vec::new()
    };
    let rings = &schema.rings;
    let context = context! {
        mirror => super::wrapper::mirrored_sizes(schema.pointer_size.into()),
        probes => Serde(&probes),
        fields => Serde(&fields),
        schema => saved_schema.chunks(80).map(c_string).collect::<Vec<_>>(),
        has_rtems_command => uses.has_rtems_command,
        reads_environment => uses.reads_environment,
        has_rtems_calls => uses.has_rtems_calls,
        format_version => schema.format,
        buffer_words => rings.cpus * rings.blocks * rings.block_words,
        enabled_bit => setting::ENABLED,
        trigger_bit => setting::TRIGGER,
    };
    render("shell.c.j2", context)
}

/// The target shows a caller as a number, and a capture as the string of its bytes.
fn extra_fields(probe: &Probe, point: Point) -> impl Iterator<Item = CField> {
    let field = |name: &str, size, text, form| CField {
        type_name: c_string(name.as_bytes()),
        kept: size,
        size,
        text,
        form,
        is_handle: false,
    };
    let caller = (probe.records_caller(point)).then(|| field("caller", 4, 0, "TLD_NUMBER"));
    let captures = probe.captures(point).iter();
    (caller.into_iter())
        .chain(captures.map(move |it| field(&it.expression, 0, it.most, "TLD_BYTES")))
}

fn c_field(field: &Field, schema: &Schema) -> CField {
    let ty = &schema.types[field.ty];
    let mut handles = schema.kernel.iter().flat_map(|kernel| &kernel.handles);
    let form = match ty.kind {
        _ if field.unknown => "TLD_UNKNOWN",
        TypeKind::Pointer { .. } => "TLD_POINTER",
        TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. } => "TLD_NUMBER",
        TypeKind::Float if ty.size >= 4 => "TLD_NUMBER",
        _ => "TLD_BYTES",
    };
    CField {
        type_name: c_string(ty.name.as_bytes()),
        kept: field.kept,
        size: ty.size,
        text: field.text,
        form,
        is_handle: field.kept == 4 && handles.any(|name| *name == ty.name),
    }
}
