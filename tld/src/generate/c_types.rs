//! C types that are passed as the program's own are, so that a shim needs none of its headers.

use std::fmt::Write;

use crate::abi::{Slot, TypeTable};
use crate::schema::{Aggregate, TypeId, TypeKind};

/// The type's name in a shim. It is valid after [`declarations`] and `<stdint.h>`.
pub fn spelling(table: &TypeTable, id: TypeId) -> String {
    let ty = &table[id];
    match (&ty.kind, ty.size) {
        (TypeKind::Bool, _) => "_Bool".into(),
        (TypeKind::Integer { signed } | TypeKind::Enum { signed, .. }, ..=8) => {
            format!("{}int{}_t", if *signed { "" } else { "u" }, ty.size * 8)
        }
        (TypeKind::Float, 4) => "float".into(),
        (TypeKind::Float, 8) => "double".into(),
        (TypeKind::ExtendedFloat, _) => "long double".into(),
        (TypeKind::Pointer { .. }, _) => "void *".into(),
        _ => format!("__tld_type{}", id.0),
    }
}

/// A `typedef` for every type that plain C has no name for.
pub fn declarations(table: &TypeTable) -> String {
    let mut text = String::new();
    for (id, ty) in table.passed() {
        let (name, size) = (spelling(table, id), ty.size);
        let declarator = match &ty.kind {
            TypeKind::Integer { signed } | TypeKind::Enum { signed, .. } if size == 16 => {
                format!("{}signed __int128 {name}", if *signed { "" } else { "un" })
            }
            TypeKind::Float if size == 2 => format!("_Float16 {name}"),
            TypeKind::Float if size == 16 => {
                text += QUAD;
                format!("__TLD_QUAD {name}")
            }
            TypeKind::Complex { part } => match table[*part].size {
                16 => format!("long double _Complex {name}"),
                _ => format!("{} _Complex {name}", spelling(table, *part)),
            },
            TypeKind::Array { element, .. } if table.layout(id).vector => {
                format!(
                    "{} {name} __attribute__((vector_size({size})))",
                    spelling(table, *element)
                )
            }
            TypeKind::Array { element, count } => {
                format!("{} {name}[{count}]", spelling(table, *element))
            }
            TypeKind::Struct(aggregate) => format!("struct {} {name}", body(table, id, aggregate)),
            TypeKind::Union(aggregate) => format!("union {} {name}", body(table, id, aggregate)),
            TypeKind::Opaque => format!("struct {{ uint8_t bytes[{size}]; }} {name}"),
            _ => continue,
        };
        let original = ty.name.replace("*/", "* /").replace("/*", "/ *");
        let _ = writeln!(text, "/* {} */", original.escape_debug());
        let _ = writeln!(text, "__extension__ typedef {declarator};");
        let _ = writeln!(
            text,
            "__extension__ _Static_assert(sizeof({name}) == {size}, \"size as in DWARF\");\n"
        );
    }
    text
}

/// IEEE 754 binary128, which is not every CPU's `long double`.
const QUAD: &str = "\
#if __LDBL_MANT_DIG__ == 113
#define __TLD_QUAD long double
#else
#define __TLD_QUAD __float128
#endif
";

fn body(table: &TypeTable, id: TypeId, aggregate: &Aggregate) -> String {
    let layout = table.layout(id);
    let aligned = |align: u32| format!(" __attribute__((aligned({align})))");
    let mut text = String::from("{\n");
    for (number, slot) in layout.slots.iter().enumerate() {
        match *slot {
            Slot::Member { index, align } => {
                let member = &aggregate.members[index];
                let width = member
                    .bits
                    .map(|bits| format!(" : {bits}"))
                    .unwrap_or_default();
                let align = align.map(aligned).unwrap_or_default();
                let _ = writeln!(
                    text,
                    "    {} m{index}{width}{align};",
                    spelling(table, member.ty)
                );
            }
            Slot::Padding { start, bits } => {
                let head = bits.min(start.next_multiple_of(8) - start);
                let (bytes, tail) = ((bits - head) / 8, (bits - head) % 8);
                if head > 0 {
                    let _ = writeln!(text, "    uint8_t : {head};");
                }
                if bytes > 0 {
                    let _ = writeln!(text, "    uint8_t gap{number}[{bytes}];");
                }
                if tail > 0 {
                    let _ = writeln!(text, "    uint8_t : {tail};");
                }
            }
        }
    }
    text.push('}');
    if layout.packed {
        text += " __attribute__((packed))";
    }
    if layout.align > layout.member_align {
        text += &aligned(layout.align);
    }
    text
}
