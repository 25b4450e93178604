//! The V8 calling convention.

use super::Sparc;
use crate::abi::passing::is_aggregate;
use crate::abi::{Passing, Signature, TypeTable};
use crate::arch::{Aggregates, Calls, Convention};
use crate::schema::TypeKind;

impl Calls for Sparc {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 8,
            long_double: Some(TypeKind::Float),
            passes_vectors: false,
            aggregates: Aggregates::ByAddress { argument_area: 68 },
            class_result: None,
            constructors_return_this: false,
            dwarf_states_alignment: false,
            callers_see_into_callees: false,
            far_call_flag: None,
            helpers: &[],
            largest_thunk_copy: Some(896),
        }
    }

    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        let is_pair = |id| !is_aggregate(types, id) && types[id].size == 8;
        let arguments = signature.parameters.iter();
        let words: u32 = arguments.map(|each| 1 + u32::from(is_pair(each.ty))).sum();
        Passing {
            stack_bytes: 4 * words.saturating_sub(6),
            ..Passing::new(signature, types)
        }
    }
}
