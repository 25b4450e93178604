//! The System V calling convention, with hard or soft floats.

use super::PowerPc;
use crate::abi::passing::is_aggregate;
use crate::abi::{Passing, Signature, TypeTable};
use crate::arch::{Aggregates, Calls, ClassResult, Convention};
use crate::schema::TypeKind;

/// Of each kind.
const REGISTERS: u32 = 8;

impl Calls for PowerPc {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 8,
            // Mostly a pair of doubles, which no reader knows.
            long_double: None,
            passes_vectors: false,
            aggregates: Aggregates::ByAddress { argument_area: 8 },
            class_result: Some(ClassResult::FirstArgument),
            constructors_return_this: false,
            dwarf_states_alignment: false,
            callers_see_into_callees: false,
            far_call_flag: None,
            helpers: HELPERS,
            largest_thunk_copy: Some(896),
        }
    }

    /// Where the ABI's variant is not known, this assumes the one that needs most stack.
    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        let mut passing = Passing::new(signature, types);
        passing.result_address_first = signature.returns.is_some_and(|id| {
            is_aggregate(types, id)
                && (types[id].size > 8 || self.returns_small_structs != Some(true))
        });
        let (mut integers, mut floats) = (u32::from(passing.result_address_first), 0);
        for parameter in &signature.parameters {
            let ty = &types[parameter.ty];
            let size = match ty.kind {
                TypeKind::Struct(_) | TypeKind::Union(_) => 4,
                _ => ty.size,
            };
            let (words, align) = (size.div_ceil(4), if size == 8 { 8 } else { 4 });
            let fits = if ty.kind == TypeKind::Float && self.is_hard_float == Some(true) {
                floats += 1;
                floats <= REGISTERS
            } else {
                integers = integers.next_multiple_of(align / 4) + words;
                integers <= REGISTERS
            };
            if !fits {
                passing.push(size, align, 4);
            }
        }
        passing
    }
}

/// The prologues and epilogues that functions share.
const HELPERS: &[&str] = &[
    "_rest32gpr_",
    "_rest64gpr_",
    "_restfpr_",
    "_restgpr_",
    "_restvr_",
    "_save32gpr_",
    "_save64gpr_",
    "_savefpr_",
    "_savegpr_",
    "_savevr_",
];
