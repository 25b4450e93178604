//! Where arguments and results lie.

use super::AArch64;
use super::calls::float_members;
use super::steps::{self, SP, V0};
use crate::abi::{TypeTable, Value, in_registers};
use crate::arch::{Places, Returned, Steps, Values};

impl Values for AArch64 {
    fn places(&self) -> Option<Places> {
        Some(Places {
            stack_pointer: SP,
            call_frame: 0,
            first_on_stack: 0,
            split_shifts_structs: false,
            integer_arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
            float_arguments: V0..V0 + 8,
            integer_results: [0, 1],
            pairs: None,
            pushes_arguments: false,
        })
    }

    fn step(&self, code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
        steps::step(u32::from_le_bytes(*code.first_chunk()?), address, steps).map(|()| 4)
    }

    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value {
        let size = types[returned.ty].size;
        match float_members(types, returned.ty) {
            Some(count) => in_registers(size, size / count, V0..V0 + 4),
            None => in_registers(size, 8, [0, 1]),
        }
    }
}
