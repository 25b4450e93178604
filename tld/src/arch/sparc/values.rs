//! Where arguments and results lie.

use super::Sparc;
use super::steps::{self, F0};
use crate::abi::{Piece, Source, TypeTable, Value, in_registers};
use crate::arch::{Places, Returned, Steps, Values};
use crate::schema::TypeKind;

const SP: u16 = 14;
/// Where the caller leaves the address at which it wants a struct.
const RESULT_ADDRESS: i32 = 64;

impl Values for Sparc {
    fn places(&self) -> Option<Places> {
        Some(Places {
            stack_pointer: SP,
            call_frame: 0,
            first_on_stack: 92,
            split_shifts_structs: false,
            integer_arguments: &[8, 9, 10, 11, 12, 13],
            float_arguments: 0..0,
            integer_results: [8, 9],
            pairs: None,
            pushes_arguments: false,
        })
    }

    fn step(&self, code: &[u8], _: u64, steps: &mut Steps) -> Option<u64> {
        steps::step(code, steps)
    }

    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value {
        let ty = &types[returned.ty];
        let has_fpu = returned.flags.map(|flags| {
            let mut choices = flags.split(' ').filter_map(|flag| match flag {
                "-mfpu" | "-mhard-float" => Some(true),
                "-mno-fpu" | "-msoft-float" => Some(false),
                _ => None,
            });
            choices.next_back().unwrap_or(true)
        });
        match (&ty.kind, has_fpu) {
            (TypeKind::Struct(_) | TypeKind::Union(_), _) => vec![Piece {
                source: Source::Indirect {
                    base: SP,
                    offset: RESULT_ADDRESS,
                    then: 0,
                },
                bytes: ty.size,
            }],
            (TypeKind::Complex { .. }, _) | (TypeKind::Float, None) => Value::new(),
            (TypeKind::Float, Some(true)) => in_registers(ty.size, 4, [F0, F0 + 1]),
            _ => in_registers(ty.size, 4, [8, 9]),
        }
    }
}
