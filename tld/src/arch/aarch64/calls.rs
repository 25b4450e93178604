//! The AAPCS64.

use super::AArch64;
use crate::abi::passing::{Class, Home, leaves_up_to};
use crate::abi::{Passing, Signature, TypeTable};
use crate::arch::{Aggregates, Calls, Convention};
use crate::schema::{TypeId, TypeKind};

/// Of each kind.
const REGISTERS: u32 = 8;

impl Calls for AArch64 {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 16,
            long_double: Some(TypeKind::Float),
            passes_vectors: true,
            aggregates: Aggregates::InWords,
            // Its address goes in x8, which no C argument does.
            class_result: None,
            constructors_return_this: false,
            dwarf_states_alignment: false,
            callers_see_into_callees: true,
            far_call_flag: None,
            helpers: &["__aarch64_"],
            largest_thunk_copy: Some(896),
        }
    }

    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        let mut passing = Passing::new(signature, types);
        if let Some(id) = signature.returns {
            match float_members(types, id) {
                Some(count) => (passing.float_results, passing.has_floats) = (count, true),
                None if types[id].size <= 16 => {
                    passing.integer_results = types[id].size.div_ceil(8)
                }
                None => {}
            }
        }
        let (mut integers, mut floats) = (0_u32, 0);
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let id = parameter.ty;
            let (size, align) = (types[id].size, types.layout(id).member_align.clamp(8, 16));
            let home = if let Some(count) = float_members(types, id) {
                passing.has_floats = true;
                floats += count;
                match floats <= REGISTERS {
                    true => Home::Float,
                    false => passing.push(size, align, 8),
                }
            } else {
                let by_address = size > 16;
                let (size, align) = if by_address { (8, 8) } else { (size, align) };
                let first = integers.next_multiple_of(align / 8);
                integers = first + size.div_ceil(8);
                let home = match integers <= REGISTERS {
                    true => Home::Integer(first as u8),
                    false => passing.push(size, align, 8),
                };
                if by_address {
                    continue;
                }
                home
            };
            passing.settle(index, home);
        }
        passing
    }
}

/// How many vector registers a value takes, if it is made of up to four floats or vectors of one kind.
pub(super) fn float_members(types: &TypeTable, id: TypeId) -> Option<u32> {
    let leaves = leaves_up_to(types, id, 64);
    let first = leaves.first()?;
    let (unit, count) = (first.size, types[id].size.checked_div(first.size)?);
    let is_uniform = leaves.iter().all(|leaf| {
        leaf.class == Class::Float && (leaf.size, leaf.is_vector) == (unit, first.is_vector)
    });
    let is_full = (0..count).all(|index| leaves.iter().any(|leaf| leaf.offset == index * unit));
    (is_uniform && is_full && count <= 4).then_some(count)
}
