//! Where arguments and results lie.

use super::RiscV;
use super::steps::{self, FA0, SP};
use crate::abi::passing::{has_floats, is_aggregate};
use crate::abi::{TypeTable, Value, in_registers};
use crate::arch::{Places, Returned, Steps, Values};

impl Values for RiscV {
    fn places(&self) -> Option<Places> {
        Some(Places {
            stack_pointer: SP,
            call_frame: 0,
            first_on_stack: 0,
            split_shifts_structs: true,
            integer_arguments: &[10, 11, 12, 13, 14, 15, 16, 17],
            float_arguments: FA0..FA0 + 8,
            integer_results: [10, 11],
            pairs: None,
            pushes_arguments: false,
        })
    }

    fn step(&self, code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
        steps::step(code, address, self.is_64, steps)
    }

    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value {
        let (id, size) = (returned.ty, types[returned.ty].size);
        match (
            self.float_bytes() > 0 && has_floats(types, id),
            is_aggregate(types, id),
        ) {
            // Which registers take its members depends on more than DWARF shows.
            (true, true) => Value::new(),
            (true, false) if size <= self.float_bytes() => in_registers(size, size, [FA0]),
            _ => in_registers(size, self.word_bytes(), [10, 11]),
        }
    }
}
