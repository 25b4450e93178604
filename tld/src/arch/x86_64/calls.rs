//! The System V calling convention.

use super::X86_64;
use crate::abi::passing::{Class, Home, leaves};
use crate::abi::{Passing, Signature, TypeTable};
use crate::arch::{Aggregates, Calls, ClassResult, Convention};
use crate::schema::{TypeId, TypeKind};

impl Calls for X86_64 {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 16,
            long_double: Some(TypeKind::ExtendedFloat),
            passes_vectors: true,
            aggregates: Aggregates::ByContent,
            class_result: Some(ClassResult::FirstArgumentAndResult),
            constructors_return_this: false,
            dwarf_states_alignment: true,
            callers_see_into_callees: true,
            far_call_flag: Some("-mcmodel=large"),
            helpers: &["__x86_"],
            largest_thunk_copy: Some(1 << 28),
        }
    }

    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        let mut passing = Passing::new(signature, types);
        let (mut integers, mut floats) = (6, 8);
        if let Some(id) = signature.returns {
            let parts = leaves(types, id);
            let is_x87 =
                !parts.is_empty() && parts.iter().all(|leaf| leaf.class == Class::ExtendedFloat);
            match eightbytes(types, id) {
                Some(counts) => (passing.integer_results, passing.float_results) = counts,
                None if is_x87
                    && (types[id].size == 16
                        || matches!(types[id].kind, TypeKind::Complex { .. })) => {}
                None => {
                    (
                        passing.result_address_first,
                        passing.integer_results,
                        integers,
                    ) = (true, 1, 5)
                }
            }
        }
        for (index, id) in signature
            .parameters
            .iter()
            .map(|parameter| parameter.ty)
            .enumerate()
        {
            let starts_with_integer = leaves(types, id)
                .iter()
                .any(|leaf| leaf.offset < 8 && leaf.class == Class::Integer);
            let home = match eightbytes(types, id).filter(|&(i, f)| i <= integers && f <= floats) {
                Some((i, f)) => {
                    let rank = 6 - integers as u8;
                    (integers, floats) = (integers - i, floats - f);
                    if starts_with_integer {
                        Home::Integer(rank)
                    } else {
                        Home::Float
                    }
                }
                None => passing.push(types[id].size, types.layout(id).align, 8),
            };
            passing.settle(index, home);
        }
        passing
    }
}

/// How many integer and `xmm` registers a value takes, unless it goes in memory.
fn eightbytes(types: &TypeTable, id: TypeId) -> Option<(u32, u32)> {
    let leaves = leaves(types, id);
    if types[id].size > 16
        || leaves
            .iter()
            .any(|leaf| leaf.class == Class::ExtendedFloat || !leaf.is_aligned)
    {
        return None;
    }
    let class = |start: u32| {
        let within = leaves
            .iter()
            .filter(|leaf| leaf.offset < start + 8 && leaf.offset + leaf.size > start);
        within.map(|leaf| leaf.class).max()
    };
    let count = |wanted| {
        [0, 8]
            .into_iter()
            .filter(|&start| class(start) == Some(wanted))
            .count() as u32
    };
    // A vector, or a float of 16 bytes, has one register to itself.
    let is_wide =
        count(Class::Float) == 2 && leaves.iter().all(|leaf| leaf.size == 16 || leaf.offset < 8);
    Some((
        count(Class::Integer),
        if is_wide { 1 } else { count(Class::Float) },
    ))
}
