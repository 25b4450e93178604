//! Which member or element of a variable lies at an address.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{AttributeValue, Operation};

use super::aggregates::byte_offset;
use super::entries::{DEEPEST, Debug, Die};
use super::sections::DebugSections;
use super::type_names::dimensions;

/// A place in a variable: the variable's address, and an offset from it.
pub type Part = (u64, u64);

/// What follows each variable's name to say which part is meant, such as `.ports[2]` or `+0x10`.
pub fn part_paths(image: &object::File<'_>, parts: &BTreeSet<Part>) -> BTreeMap<Part, String> {
    let mut paths: BTreeMap<_, _> = parts.iter().map(|&part| (part, beyond(part.1))).collect();
    let inner = parts.iter().filter(|(_, offset)| *offset > 0);
    let mut wanted: BTreeSet<u64> = inner.map(|(start, _)| *start).collect();
    if wanted.is_empty() {
        return paths;
    }
    let sections = DebugSections::load(image, false).ok();
    let Some(debug) = sections.as_ref().and_then(|all| Debug::new(all).ok()) else {
        return paths;
    };
    for unit in 0..debug.unit_count() {
        for (start, ty) in variables(&debug, unit).unwrap_or_default() {
            if wanted.remove(&start) {
                for (&(_, offset), text) in paths.range_mut((start, 1)..=(start, u64::MAX)) {
                    *text = path(ty.clone(), offset);
                }
            }
        }
        if wanted.is_empty() {
            break;
        }
    }
    paths
}

/// The address and type of each variable that a unit puts at a fixed place.
fn variables<'a>(debug: &'a Debug<'a>, unit: usize) -> gimli::Result<Vec<(u64, Die<'a>)>> {
    let (root, mut offsets) = (debug.root(unit)?, Vec::new());
    root.scan_unit(|tag, offset| {
        offsets.extend((tag == gimli::DW_TAG_variable).then_some(offset))
    })?;
    let placed = offsets.into_iter().filter_map(|offset| {
        let variable = root.neighbour(offset).ok()?;
        let address = address(&variable)?;
        let mut lineage = variable.lineage().ok()?.into_iter();
        Some((address, lineage.find_map(|entry| entry.ty().ok()?)?))
    });
    Ok(placed.collect())
}

pub(super) fn address(variable: &Die<'_>) -> Option<u64> {
    let AttributeValue::Exprloc(location) = variable.value(gimli::DW_AT_location)? else {
        return None;
    };
    let mut operations = location.operations(variable.unit.encoding());
    let address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => {
            variable.debug.dwarf.address(variable.unit, index).ok()?
        }
        _ => return None,
    };
    match operations.next().ok()? {
        None => Some(address),
        // LLVM merges small variables into one symbol.
        Some(Operation::PlusConstant { value }) => address.checked_add(value),
        Some(_) => None,
    }
}

/// A part goes by the outermost thing that starts there: `table[1]`, not `table[1].first`.
fn path(mut ty: Die<'_>, mut offset: u64) -> String {
    let mut path = String::new();
    for _ in 0..DEEPEST {
        let Some((step, inner, rest)) = (offset > 0).then(|| step(&ty, offset)).flatten() else {
            break;
        };
        path += &step;
        (ty, offset) = (inner, rest);
    }
    path + &beyond(offset)
}

/// The member or element of `ty` that holds `offset`: how it is written, its type, and the offset in it.
fn step<'a>(ty: &Die<'a>, mut offset: u64) -> Option<(String, Die<'a>, u64)> {
    let ty = ty.stripped().ok()??;
    match ty.tag() {
        gimli::DW_TAG_array_type => {
            let element = ty.ty().ok()??;
            let (counts, mut indices) = (dimensions(&ty).ok()?, String::new());
            for inner in 1..=counts.len() {
                let stride = product(size(&element, DEEPEST)?, &counts[inner..])?;
                indices += &format!("[{}]", offset.checked_div(stride)?);
                offset %= stride;
                if offset == 0 {
                    break;
                }
            }
            Some((indices, element, offset))
        }
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => {
            let holding = |member: Die<'a>| {
                let is_stored = matches!(
                    member.tag(),
                    gimli::DW_TAG_member | gimli::DW_TAG_inheritance
                ) && !member.has(gimli::DW_AT_bit_size)
                    && !member.has(gimli::DW_AT_declaration);
                let rest = offset.checked_sub(byte_offset(&member).filter(|_| is_stored)?)?;
                let inner = member.ty().ok()??;
                let name = member.name().map(|name| format!(".{name}"));
                (rest < size(&inner, DEEPEST)?).then(|| (name.unwrap_or_default(), inner, rest))
            };
            ty.children().ok()?.into_iter().find_map(holding)
        }
        // Nothing says which member of a union is meant.
        _ => None,
    }
}

pub(super) fn size(ty: &Die<'_>, depth: usize) -> Option<u64> {
    let ty = ty.stripped().ok()??;
    match (ty.number(gimli::DW_AT_byte_size), ty.tag()) {
        (Some(size), _) => Some(size),
        (_, gimli::DW_TAG_array_type) => {
            let element = size(&ty.ty().ok()??, depth.checked_sub(1)?)?;
            product(element, &dimensions(&ty).ok()?)
        }
        (_, gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type) => {
            Some(ty.unit.encoding().address_size.into())
        }
        _ => None,
    }
}

fn product(size: u64, counts: &[Option<u64>]) -> Option<u64> {
    (counts.iter()).try_fold(size, |size, count| size.checked_mul((*count)?))
}

fn beyond(offset: u64) -> String {
    match offset {
        0 => String::new(),
        _ => format!("+{offset:#x}"),
    }
}
