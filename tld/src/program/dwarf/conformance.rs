//! Whether a function takes its arguments where a shim would put them.
//!
//! DWARF does not record GCC's calling conventions, `packed`, or Rust's ABI. But it says where each
//! argument arrives, and any of those that matters moves one.

use std::collections::BTreeSet;

use super::definitions::Entry;
use super::entries::Die;
use super::locations::{self, Body};
use super::types::TypeReader;
use crate::abi::passing::{Home, is_aggregate};
use crate::abi::{Passing, Signature, Source, TypeTable, layout};
use crate::arch::Cpu;
use crate::schema::TypeId;

/// The most types of one signature whose alignment is put in doubt.
const MOST_DOUBTED: usize = 6;

/// GCC shifts structs by the room that it makes for a split argument, which keeps the stack aligned.
const SHIFT_UNIT: u32 = 8;

/// `signature`, which was read from `function`, with the alignments that explain where its
/// arguments arrive. `None` if none do, or if several do that a shim would pass differently.
pub fn conforming(
    function: &Die<'_>,
    code: (Entry<'_>, Body<'_>),
    signature: Signature,
    types: &mut TypeTable,
) -> Option<Signature> {
    let cpu = code.1.cpu;
    let usual = cpu.passing(&signature, types);
    let has_homes = usual.homes.iter().any(Option::is_some);
    let is_shifted = shifts_structs(cpu, &signature, types, &usual);
    let Some(found) = has_homes.then(|| arrivals(function, code)).flatten() else {
        return Some(signature);
    };
    // The address of a C++ result comes first, and DWARF does not list it.
    let hidden = signature.parameters.len().saturating_sub(found.len());
    let may_be_shifted: Vec<_> = (signature.parameters.iter().skip(hidden))
        .map(|parameter| is_shifted && is_aggregate(types, parameter.ty))
        .collect();
    let agrees = |passing: &Passing| {
        let pairs = found.iter().zip(passing.homes.iter().skip(hidden));
        pairs
            .zip(&may_be_shifted)
            .all(
                |((found, expected), &may_be_shifted)| match found.zip(*expected) {
                    Some((Home::Stack(found), Home::Stack(expected))) if may_be_shifted => {
                        found <= expected && (expected - found).is_multiple_of(SHIFT_UNIT)
                    }
                    homes => homes.is_none_or(|(found, expected)| found == expected),
                },
            )
    };
    // DWARF hides `packed`, and from GCC also `aligned(8)` on a struct of eight bytes, which
    // counts only on the stack.
    let may_hide = |ty: TypeId, index: usize| {
        types.layout(ty).member_align >= 8
            || types[ty].size == 8 && matches!(usual.homes.get(index), Some(Some(Home::Stack(_))))
    };
    let is_as_usual = agrees(&usual);
    let passed: BTreeSet<_> = signature
        .parameters
        .iter()
        .enumerate()
        .filter(|(index, parameter)| !is_as_usual || may_hide(parameter.ty, *index))
        .map(|(_, parameter)| parameter.ty.0)
        .collect();
    let doubted = passed
        .into_iter()
        .filter_map(|id| Some((TypeId(id), layout::realigned(types, TypeId(id))?)));
    let doubted: Vec<_> = doubted.take(MOST_DOUBTED).collect();
    let variants = (0..1_u32 << doubted.len()).map(|choice| {
        let mut variant = signature.clone();
        for parameter in &mut variant.parameters {
            let index = doubted.iter().position(|&(ty, _)| ty == parameter.ty);
            if let Some(index) = index.filter(|index| choice >> index & 1 == 1) {
                parameter.ty = doubted[index].1;
            }
        }
        (cpu.passing(&variant, types), variant)
    });
    let mut agreeing = variants.filter(|(passing, _)| agrees(passing));
    let (passing, variant) = agreeing.next()?;
    agreeing
        .all(|(other, _)| other.homes == passing.homes)
        .then_some(variant)
}

/// Whether an argument starts in registers and ends on the stack, where that misleads GCC.
fn shifts_structs(cpu: &Cpu, signature: &Signature, types: &TypeTable, passing: &Passing) -> bool {
    let Some(places) = cpu.places().filter(|places| places.split_shifts_structs) else {
        return false;
    };
    let registers = places.integer_arguments.len() as u32;
    let mut arguments = signature.parameters.iter().zip(passing.homes);
    arguments.any(|(parameter, home)| {
        let words = types[parameter.ty].size.div_ceil(cpu.pointer_size());
        matches!(home, Some(Home::Integer(rank)) if u32::from(rank) + words > registers)
    })
}

/// Where DWARF says that each argument starts, as far as it is sure.
fn arrivals(function: &Die<'_>, (entry, body): (Entry<'_>, Body<'_>)) -> Option<Vec<Option<Home>>> {
    let places = body.cpu.places()?;
    let mut scratch = TypeTable::default();
    let mut reader = TypeReader::new(body.cpu, &mut scratch);
    reader.is_lenient = true;
    let located = locations::locate(function, &entry, body, &mut reader)?;
    // LLVM marks its conventions, and sometimes misplaces an argument that is assigned at once.
    let values = match function.is_from_gcc() {
        true => located.claimed,
        false => located.arguments,
    };
    let home_of = |source| match source {
        Source::Register(register) => {
            let rank = places
                .integer_arguments
                .iter()
                .position(|&known| known == register);
            Some(rank.map_or(Home::Float, |rank| Home::Integer(rank as u8)))
        }
        Source::Memory { base, offset } if base == places.stack_pointer => {
            u32::try_from(i64::from(offset) - places.first_on_stack)
                .ok()
                .map(Home::Stack)
        }
        _ => None,
    };
    let found: Vec<_> = values
        .iter()
        .map(|value| value.first().map(|piece| piece.source))
        .collect();
    // Two in one place are no convention, but one that has been given the other's value.
    let is_alone = |source: &_| {
        found
            .iter()
            .filter(|other| other.as_ref() == Some(source))
            .count()
            == 1
    };
    let homes = found
        .iter()
        .map(|source| source.filter(is_alone).and_then(home_of));
    Some(homes.collect())
}
