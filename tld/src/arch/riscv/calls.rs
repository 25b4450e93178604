//! The standard calling convention, with each floating-point ABI.

use super::RiscV;
use crate::abi::passing::{Class, Home, Leaf, has_floats, leaves};
use crate::abi::{Passing, Signature, TypeTable};
use crate::arch::{Aggregates, Calls, ClassResult, Convention};
use crate::schema::TypeKind;

impl Calls for RiscV {
    fn convention(&self) -> Convention {
        Convention {
            widest_alignment: 16,
            long_double: Some(TypeKind::Float),
            passes_vectors: false,
            aggregates: Aggregates::InWords,
            class_result: Some(ClassResult::FirstArgument),
            constructors_return_this: false,
            dwarf_states_alignment: false,
            callers_see_into_callees: false,
            far_call_flag: None,
            helpers: &["__riscv_restore_", "__riscv_save_"],
            largest_thunk_copy: Some(896),
        }
    }

    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing {
        let mut passing = Passing::new(signature, types);
        let word = self.word_bytes();
        let widest_float = self.float_bytes();
        let is_flattened = |id| {
            let leaves = leaves(types, id);
            let fits = |leaf: &Leaf| {
                leaf.size
                    <= if leaf.class == Class::Float {
                        widest_float
                    } else {
                        word
                    }
            };
            (1..=2).contains(&leaves.len()) && leaves.iter().all(fits) && has_floats(types, id)
        };
        passing.result_address_first = signature
            .returns
            .is_some_and(|id| types[id].size > 2 * word && !is_flattened(id));
        let registers = self.argument_registers();
        let mut words = u32::from(passing.result_address_first);
        // A float that has a register of its own is counted all the same, so no home is sure after it.
        let mut is_sure = true;
        for (index, id) in signature
            .parameters
            .iter()
            .map(|parameter| parameter.ty)
            .enumerate()
        {
            let by_address = types[id].size > 2 * word;
            let (size, align) = if by_address {
                (word, word)
            } else {
                (types[id].size, types.layout(id).align)
            };
            is_sure &= !is_flattened(id);
            if words >= registers && size > word && (align > word || !is_sure) {
                words = if is_sure {
                    words.next_multiple_of(2)
                } else {
                    words + 1
                };
            }
            if is_sure && !by_address {
                let on_stack = words
                    .checked_sub(registers)
                    .map(|slot| Home::Stack(slot * word));
                passing.settle(index, on_stack.unwrap_or(Home::Integer(words as u8)));
            }
            words += size.div_ceil(word);
        }
        passing.stack_bytes = word * words.saturating_sub(registers);
        passing
    }
}
