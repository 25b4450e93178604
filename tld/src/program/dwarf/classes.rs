//! The rules of the Itanium C++ ABI that DWARF leaves for its reader to apply.

use super::entries::{DEEPEST, Die};
use super::{Refusal, type_names};

/// Whether a value of this type is passed as the address of an object that must not be moved.
pub fn goes_by_reference(ty: &Die<'_>) -> Result<bool, Refusal> {
    is_non_trivial(ty, 0)
}

fn is_non_trivial(ty: &Die<'_>, depth: usize) -> Result<bool, Refusal> {
    if depth > DEEPEST {
        return Err(gimli::Error::TooManyIterations.into());
    }
    let Some(class) = ty.stripped()? else {
        return Ok(false);
    };
    let part_is_non_trivial = |part: &Die<'_>| {
        part.ty()?
            .map_or(Ok(false), |ty| is_non_trivial(&ty, depth + 1))
    };
    match class.tag() {
        gimli::DW_TAG_array_type => return part_is_non_trivial(&class),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {}
        _ => return Ok(false),
    }
    // Clang says so itself. With GCC it follows from the members.
    if let Some(convention) = class.number(gimli::DW_AT_calling_convention) {
        return Ok(convention == u64::from(gimli::DW_CC_pass_by_reference.0));
    }
    let unsure = |why| {
        Ok::<_, Refusal>(Refusal::Type {
            name: type_names::of(ty)?,
            why,
        })
    };
    if class.has(gimli::DW_AT_declaration) {
        return Err(unsure("which its DWARF only declares")?);
    }
    let mut doubt = None;
    let (mut deleted, mut usable, mut assigns_by_move) = (false, false, false);
    for child in class.children()? {
        if child
            .number(gimli::DW_AT_virtuality)
            .is_some_and(|virtuality| virtuality != 0)
        {
            return Ok(true);
        }
        match child.tag() {
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance
                if !child.has(gimli::DW_AT_declaration) =>
            {
                match part_is_non_trivial(&child) {
                    Ok(false) => {}
                    Ok(true) => return Ok(true),
                    Err(refusal) => doubt = Some(refusal),
                }
            }
            gimli::DW_TAG_subprogram => {
                let is_deleted = child.has(gimli::DW_AT_deleted);
                let is_provided = !is_deleted
                    && !child.has(gimli::DW_AT_artificial)
                    && child.number(gimli::DW_AT_defaulted)
                        != Some(gimli::DW_DEFAULTED_in_class.0.into());
                match special_member(&class, &child)? {
                    Some(Special::Destructor | Special::Copier) if is_provided => return Ok(true),
                    Some(Special::Copier) if is_deleted => deleted = true,
                    Some(Special::Copier) => usable = true,
                    Some(Special::CopierIfDefaults) => {
                        doubt = Some(unsure("which may have a copy constructor")?)
                    }
                    Some(Special::MoveAssignment) => {
                        assigns_by_move |= !child.has(gimli::DW_AT_artificial)
                    }
                    Some(Special::Destructor) | None => {}
                }
            }
            _ => {}
        }
    }
    // Declaring a move assignment deletes the implicit copy constructor.
    if (deleted || assigns_by_move) && !usable {
        return Ok(true);
    }
    doubt.map_or(Ok(false), Err)
}

enum Special {
    Destructor,
    /// A copy or move constructor.
    Copier,
    /// It is one if its other parameters have default values, which DWARF does not say.
    CopierIfDefaults,
    MoveAssignment,
}

fn special_member(class: &Die<'_>, method: &Die<'_>) -> gimli::Result<Option<Special>> {
    let (name, class_name) = (
        method.name().unwrap_or_default(),
        class.name().unwrap_or_default(),
    );
    if name.starts_with('~') {
        return Ok(Some(Special::Destructor));
    }
    let is_constructor = class_name.split('<').next() == Some(&name);
    if !is_constructor && name != "operator=" {
        return Ok(None);
    }
    let mut parameters = method.children()?;
    parameters.retain(|child| {
        child.tag() == gimli::DW_TAG_formal_parameter && !child.has(gimli::DW_AT_artificial)
    });
    let Some(reference) = parameters.first().map(bare_type).transpose()?.flatten() else {
        return Ok(None);
    };
    let is_move = reference.tag() == gimli::DW_TAG_rvalue_reference_type;
    let takes_itself = (is_move || reference.tag() == gimli::DW_TAG_reference_type)
        && bare_type(&reference)?.is_some_and(|referent| referent.key() == class.key());
    Ok(match (is_constructor, parameters.len()) {
        _ if !takes_itself => None,
        (true, 1) => Some(Special::Copier),
        (true, _) => Some(Special::CopierIfDefaults),
        (false, _) => is_move.then_some(Special::MoveAssignment),
    })
}

fn bare_type<'d>(entry: &Die<'d>) -> gimli::Result<Option<Die<'d>>> {
    entry.ty()?.map_or(Ok(None), |ty| ty.stripped())
}

/// Whether it is a constructor or destructor that returns `this` under some conventions.
/// The exception is the destructor that also frees the object.
pub fn may_return_this(symbol: &str, lineage: &[Die<'_>]) -> bool {
    let Some(name) = lineage
        .iter()
        .find_map(Die::name)
        .filter(|_| symbol.starts_with("_Z"))
    else {
        return false;
    };
    if name.starts_with('~') {
        return !symbol.ends_with("D0Ev");
    }
    let this = (lineage.last())
        .and_then(|method| method.children().ok())
        .and_then(|children| {
            children
                .into_iter()
                .find(|child| child.has(gimli::DW_AT_artificial))
        });
    let class = this
        .and_then(|this| bare_type(&this).ok()?)
        .and_then(|pointer| bare_type(&pointer).ok()??.name());
    class.is_some_and(|class| class.split('<').next() == name.split('<').next())
}
