//! Where a result is. DWARF does not say, and an optimiser may drop one that no caller uses.

use super::Making;
use super::expressions::Locator;
use super::machine::Machine;
use super::rust_results::{self, scalars};
use crate::abi::passing::has_floats;
use crate::abi::{Piece, Source, TypeTable, Value};
use crate::arch::{Register, Returned};
use crate::program::dwarf::classes;
use crate::program::dwarf::definitions::{Entry, Located};
use crate::program::dwarf::entries::{Die, Language};
use crate::program::dwarf::signature::{has_flags_of_its_own, type_of};
use crate::program::dwarf::types::TypeReader;
use crate::schema::{TypeId, TypeKind};

/// Gives `located` its result's type, and its place where that is sure. `None` if the type cannot be read.
pub(super) fn add(
    located: &mut Located,
    lineage: &[Die<'_>],
    (entry, making): (&Entry<'_>, &Making),
    locator: &Locator<'_, '_>,
    reader: &mut TypeReader<'_>,
) -> Option<()> {
    let machine = locator.machine;
    let written = type_of(lineage).ok()?;
    let Some(written) = written.filter(|ty| !matches!(ty.stripped(), Ok(None))) else {
        return Some(());
    };
    if making.language == Language::Rust && matches!(written.name().as_deref(), Some("!" | "()")) {
        return Some(());
    }
    let ty = reader.read(&written).ok()?;
    located.signature.returns = Some(ty);

    let has_own_convention = lineage.iter().any(|entry| {
        let convention = entry.number(gimli::DW_AT_calling_convention);
        // LLVM says `nocall` of a function whose arguments or result it has dropped.
        let usual = [gimli::DW_CC_normal, gimli::DW_CC_nocall].map(|usual| u64::from(usual.0));
        convention.is_some_and(|convention| !usual.contains(&convention))
    });
    let is_dropped_unmarked = making.is_clone("isra") || making.is_clone("part");
    if has_own_convention
        || is_dropped_unmarked
        || has_flags_of_its_own(lineage.last()?, Some(&reader.table[ty].kind)) != Ok(false)
        || passes_floats_otherwise(located, machine, reader)
    {
        return Some(());
    }
    let returned = Returned {
        ty,
        is_variadic: located.signature.variadic,
        flags: Some(making.producer.as_str()).filter(|producer| producer.contains(" -")),
    };
    if making.language == Language::Rust
        && let Some(piece) = rust_results::in_memory(located, ty, locator, reader.table)
    {
        located.result = vec![piece];
        return Some(());
    }
    located.result = if making.language == Language::Rust {
        let (value, is_sure) =
            rust_results::in_registers(returned, reader.cpu, machine, reader.table);
        located.is_result_usual = is_sure;
        value
    } else if is_plain(reader.table, ty)
        && reader.passed(&written) == Ok(ty)
        && (making.language != Language::Cpp || classes::goes_by_reference(&written) == Ok(false))
    {
        reader.cpu.result(returned, reader.table)
    } else {
        Value::new()
    };
    if entry.is_private && !making.is_gcc || !located.is_result_usual {
        let is_one_number =
            matches!(scalars(reader.table, ty).as_deref(), Some([only]) if only.ty == ty);
        match witnesses(&located.result, is_one_number, machine) {
            Some(witnesses) => located.witnesses = witnesses,
            None => located.result.clear(),
        }
    }
    Some(())
}

/// GCC does not mark a function whose attribute gives it the other convention for floats.
fn passes_floats_otherwise(
    located: &Located,
    machine: Machine<'_>,
    reader: &TypeReader<'_>,
) -> bool {
    let is_float = |value: &Value| {
        matches!(value.first(), Some(Piece { source: Source::Register(register), .. })
            if machine.places.float_arguments.contains(register))
    };
    let types = &*reader.table;
    let mut arguments = located.signature.parameters.iter().zip(&located.claimed);
    let first = arguments.find(|(parameter, _)| has_floats(types, parameter.ty));
    let Some((parameter, value)) = first.filter(|(parameter, value)| {
        types[parameter.ty].kind == TypeKind::Float
            && matches!(
                value.first(),
                Some(Piece {
                    source: Source::Register(_),
                    ..
                })
            )
    }) else {
        return false;
    };
    let returned = Returned {
        ty: parameter.ty,
        is_variadic: located.signature.variadic,
        flags: None,
    };
    located
        .signature
        .returns
        .is_some_and(|ty| has_floats(types, ty))
        && is_float(value) != is_float(&reader.cpu.result(returned, types))
}

/// Whether all of it could be read, so that its members decide its registers.
fn is_plain(types: &TypeTable, id: TypeId) -> bool {
    match &types[id].kind {
        TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
            (aggregate.members.iter()).all(|member| is_plain(types, member.ty))
        }
        TypeKind::Array { element, .. } => is_plain(types, *element) && !types.layout(id).vector,
        kind => *kind != TypeKind::Opaque,
    }
}

/// LLVM may drop some members of a result, and move the rest up. So the last register of each kind
/// must be read, unless all are one number. `None` for a result in memory.
fn witnesses(
    result: &Value,
    is_one_number: bool,
    machine: Machine<'_>,
) -> Option<Vec<Vec<Register>>> {
    let mut registers = Vec::new();
    for piece in result {
        match piece.source {
            Source::Register(register) | Source::Bit(register) => registers.push(register),
            Source::Padding => {}
            _ => return None,
        }
    }
    let is_integer = |register: &&Register| machine.places.integer_results.contains(register);
    let last_integer = registers.iter().rfind(is_integer);
    let last_float = registers.iter().rfind(|register| !is_integer(register));
    let lasts = last_integer.into_iter().chain(last_float);
    Some(match is_one_number {
        true => vec![registers.clone()],
        false => lasts.map(|&register| vec![register]).collect(),
    })
}
