//! Where arguments and results lie.

use super::steps::{self, F1, SP};
use super::{PowerPc, last_choice};
use crate::abi::{TypeTable, Value, in_registers};
use crate::arch::{Places, Returned, Steps, Values};
use crate::schema::TypeKind;

impl Values for PowerPc {
    fn places(&self) -> Option<Places> {
        Some(Places {
            stack_pointer: SP,
            call_frame: 0,
            first_on_stack: 8,
            split_shifts_structs: false,
            integer_arguments: &[3, 4, 5, 6, 7, 8, 9, 10],
            float_arguments: F1..F1 + 8,
            integer_results: [3, 4],
            pairs: None,
            pushes_arguments: false,
        })
    }

    fn step(&self, code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
        steps::step(u32::from_be_bytes(*code.first_chunk()?), address, steps).map(|()| 4)
    }

    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value {
        let ty = &types[returned.ty];
        let flags = || returned.flags.unwrap_or_default().split(' ');
        let in_integers = || in_registers(ty.size, 4, [3, 4]);
        match ty.kind {
            TypeKind::Struct(_) | TypeKind::Union(_) => {
                let chosen = last_choice(flags(), ["-msvr4-struct-return", "-maix-struct-return"]);
                // Compilers differ on where in a register a part of a word goes.
                match chosen.or(self.returns_small_structs) {
                    Some(true) if ty.size.is_multiple_of(4) => in_integers(),
                    _ => Value::new(),
                }
            }
            TypeKind::Complex { .. } => Value::new(),
            TypeKind::Float => match self.passes_floats_in_registers(flags()) {
                Some(true) => in_registers(ty.size, 8, [F1]),
                Some(false) => in_integers(),
                None => Value::new(),
            },
            _ => in_integers(),
        }
    }
}
