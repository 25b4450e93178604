//! The AAPCS, with floats in integer or VFP registers.

use super::Arm;
use crate::abi::passing::{Class, Home, is_aggregate, leaves};
use crate::abi::{Passing, Signature, TypeTable};
use crate::arch::{Aggregates, Calls, ClassResult, Convention};
use crate::schema::{TypeId, TypeKind};

impl Calls for Arm {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 8,
            long_double: Some(TypeKind::Float),
            passes_vectors: false,
            aggregates: Aggregates::ReturnedInOneWord,
            class_result: Some(ClassResult::FirstArgument),
            constructors_return_this: true,
            dwarf_states_alignment: false,
            callers_see_into_callees: true,
            far_call_flag: Some("-mlong-calls"),
            helpers: HELPERS,
            largest_thunk_copy: Some(if self.is_thumb1() { 448 } else { 896 }),
        }
    }

    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        let mut passing = Passing::new(signature, types);
        let is_hard = self.is_hard_float() && !signature.variadic;
        let in_vfp = |id| float_unit(types, id).filter(|_| is_hard);
        let (mut next, mut free_singles) = (0_u32, 0xFFFF_u32);
        match signature.returns.map(|id| (id, types[id].size)) {
            Some((id, size)) if in_vfp(id).is_some() => passing.float_results = size.div_ceil(4),
            Some((id, size)) if size <= 4 || !is_aggregate(types, id) => {
                passing.integer_results = size.div_ceil(4)
            }
            Some(_) => (passing.result_address_first, next) = (true, 1),
            None => {}
        }
        for (index, id) in signature
            .parameters
            .iter()
            .map(|parameter| parameter.ty)
            .enumerate()
        {
            let (size, align) = (types[id].size, alignment(types, id));
            let words = size.div_ceil(4);
            if let Some(unit) = in_vfp(id) {
                let mut masks = (0..16)
                    .step_by(unit.div_ceil(4) as usize)
                    .map(|first| ((1 << words) - 1) << first);
                let mask = masks.find(|mask| free_singles & mask == *mask);
                free_singles &= mask.map_or(0, |mask| !mask);
                let home = mask.map_or_else(|| passing.push(size, align, 4), |_| Home::Float);
                passing.settle(index, home);
                continue;
            }
            next = next.next_multiple_of(align / 4);
            passing.settle(index, Home::Integer(next as u8));
            if next + words <= 4 {
                next += words;
            } else {
                // It is split between registers and stack only if nothing is on the stack yet.
                let in_registers = if passing.stack_bytes == 0 {
                    4 - next
                } else {
                    0
                };
                let on_stack = passing.push(size - 4 * in_registers, align, 4);
                if in_registers == 0 {
                    passing.settle(index, on_stack);
                }
                next = 4;
            }
        }
        passing
    }
}

const HELPERS: &[&str] = &[
    "__aeabi_c",
    "__aeabi_idiv",
    "__aeabi_ldiv",
    "__aeabi_read_tp",
    "__aeabi_uidiv",
    "__aeabi_uldiv",
    "__aeabi_unwind_",
    "__gnu_mcount",
    "__gnu_thumb1_",
];

/// An argument is aligned by what the members need, and by a bit-field's type even where it is packed.
fn alignment(types: &TypeTable, id: TypeId) -> u32 {
    let members = match &types[id].kind {
        TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => &aggregate.members[..],
        _ => &[],
    };
    let bit_fields = members
        .iter()
        .filter(|member| member.bits.is_some())
        .map(|member| types[member.ty].size);
    bit_fields
        .fold(types.layout(id).member_align, u32::max)
        .clamp(4, 8)
}

/// The size of each float in a value that is up to four of one kind.
pub(super) fn float_unit(types: &TypeTable, id: TypeId) -> Option<u32> {
    let leaves = leaves(types, id);
    let unit = leaves.first()?.size;
    let count = types[id].size.checked_div(unit)?;
    let is_uniform = leaves
        .iter()
        .all(|leaf| leaf.class == Class::Float && leaf.size == unit);
    let is_full = (0..count).all(|index| leaves.iter().any(|leaf| leaf.offset == index * unit));
    (is_uniform && is_full && count <= 4).then_some(unit)
}
