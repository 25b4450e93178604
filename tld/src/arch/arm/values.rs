//! Where arguments and results lie.

use super::calls::float_unit;
use super::steps::{S0, SP};
use super::{Arm, steps, thumb_steps};
use crate::abi::passing::is_aggregate;
use crate::abi::{TypeTable, Value, in_registers};
use crate::arch::{Places, Returned, Steps, Values};

impl Values for Arm {
    fn places(&self) -> Option<Places> {
        Some(Places {
            stack_pointer: SP,
            call_frame: 0,
            first_on_stack: 0,
            split_shifts_structs: true,
            integer_arguments: &[0, 1, 2, 3],
            float_arguments: S0..S0 + 16,
            integer_results: [0, 1],
            pairs: Some((256..272, S0)),
            pushes_arguments: false,
        })
    }

    fn step(&self, code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
        match address & 1 {
            _ if self.big_endian => None,
            0 => steps::step(code, address, steps),
            _ => thumb_steps::step(code, address - 1, steps),
        }
    }

    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value {
        let (id, size) = (returned.ty, types[returned.ty].size);
        let is_hard = self.is_hard_float() && !returned.is_variadic;
        match float_unit(types, id).filter(|_| is_hard) {
            _ if self.big_endian => Value::new(),
            Some(unit) => in_registers(size, unit.min(4), S0..),
            None if size <= 4 || !is_aggregate(types, id) => in_registers(size, 4, [0, 1]),
            // The function need not keep the address at which it put the result.
            None => Value::new(),
        }
    }
}
