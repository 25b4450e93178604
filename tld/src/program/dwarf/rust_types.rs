//! Rust types that DWARF shows as structs, but that `extern "C"` passes as the scalar inside.

use super::entries::{DEEPEST, Die, Language};
use crate::abi::TypeTable;
use crate::arch::Aggregates;
use crate::schema::{TypeId, TypeKind};

/// How the names start of the standard library's types for a scalar that is never zero.
const NEVER_ZERO: &[&str] = &["NonNull<", "NonZero<"];

/// The pointer or integer that `ty` is passed as, if it is one of those or an `Option` of one.
pub fn scalar_inside<'d>(ty: &Die<'d>) -> gimli::Result<Option<Die<'d>>> {
    if ty.language() != Language::Rust {
        return Ok(None);
    }
    let is_named = |ty: &Die<'_>, starts: &[&str]| {
        let name = ty.name().unwrap_or_default();
        starts.iter().any(|start| name.starts_with(start))
    };
    let mut inner = ty.clone();
    if is_named(ty, &["Option<"]) {
        // Each variant's struct has the argument of the `Option`.
        let variant = ty
            .children()?
            .into_iter()
            .find(|child| child.name().is_some());
        let argument =
            variant.map(|variant| child_type(&variant, gimli::DW_TAG_template_type_parameter));
        match argument.transpose()?.flatten() {
            Some(argument)
                if argument.tag() == gimli::DW_TAG_pointer_type
                    || is_named(&argument, NEVER_ZERO) =>
            {
                inner = argument
            }
            _ => return Ok(None),
        }
    } else if !is_named(ty, NEVER_ZERO) {
        return Ok(None);
    }
    for _ in 0..DEEPEST {
        match child_type(&inner, gimli::DW_TAG_member)? {
            Some(member) => inner = member,
            None => break,
        }
    }
    // A pointer has no size of its own, and an `Option` of a raw one is two words.
    let size = inner.number(gimli::DW_AT_byte_size);
    let size = size.or(Some(ty.unit.encoding().address_size.into()));
    let is_scalar = matches!(
        inner.tag(),
        gimli::DW_TAG_pointer_type | gimli::DW_TAG_base_type
    );
    Ok(Some(inner).filter(|_| is_scalar && size == ty.number(gimli::DW_AT_byte_size)))
}

fn child_type<'d>(parent: &Die<'d>, tag: gimli::DwTag) -> gimli::Result<Option<Die<'d>>> {
    let child = parent
        .children()?
        .into_iter()
        .find(|child| child.tag() == tag);
    child.map_or(Ok(None), |child| child.ty())
}

/// Whether it matters that DWARF does not tell `repr(transparent)` from `repr(C)`.
pub fn may_be_transparent(
    types: &TypeTable,
    id: TypeId,
    passed: Aggregates,
    is_result: bool,
) -> bool {
    let mut inner = id;
    while let TypeKind::Struct(aggregate) = &types[inner].kind {
        let mut members = (aggregate.members.iter()).filter(|member| types[member.ty].size > 0);
        match (members.next(), members.next()) {
            (Some(only), None) => inner = only.ty,
            _ => return false,
        }
    }
    let is_in_memory = match passed {
        Aggregates::ByAddress { .. } => true,
        Aggregates::ReturnedInOneWord => is_result && types[id].size > 4,
        Aggregates::InWords | Aggregates::ByContent => false,
    };
    inner != id && is_in_memory && !matches!(types[inner].kind, TypeKind::Array { .. })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::Layout;
    use crate::schema::{Aggregate, Member, Type};

    #[test]
    fn a_struct_of_one_field_is_doubtful_where_it_goes_in_memory() {
        let mut types = TypeTable::default();
        let named = |name: &str, kind| Type {
            name: name.into(),
            size: 8,
            kind,
        };
        let scalar = types.intern(named("u64", TypeKind::Integer { signed: false }));
        let members = vec![Member {
            name: "__0".into(),
            ty: scalar,
            bit_offset: 0,
            bits: None,
        }];
        let handle = named("Handle", TypeKind::Struct(Aggregate { align: 8, members }));
        let handle = types.intern_with(handle, Layout::scalar(8));
        for (passed, as_argument, as_result) in [
            (Aggregates::ByAddress { argument_area: 0 }, true, true),
            (Aggregates::ReturnedInOneWord, false, true),
            (Aggregates::InWords, false, false),
        ] {
            assert_eq!(
                may_be_transparent(&types, handle, passed, false),
                as_argument
            );
            assert_eq!(may_be_transparent(&types, handle, passed, true), as_result);
            assert!(!may_be_transparent(&types, scalar, passed, true));
        }
    }
}
