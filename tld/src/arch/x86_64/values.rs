//! Where arguments and results lie.

use super::X86_64;
use super::steps::{self, RAX, RDX, RSP, XMM0};
use crate::abi::passing::{Class, Leaf, is_aggregate, leaves};
use crate::abi::{Piece, Source, TypeTable, Value};
use crate::arch::{Places, Returned, Steps, Values};

impl Values for X86_64 {
    fn places(&self) -> Option<Places> {
        Some(Places {
            stack_pointer: RSP,
            call_frame: 8,
            first_on_stack: 8,
            split_shifts_structs: false,
            integer_arguments: &[5, 4, 1, 2, 8, 9],
            float_arguments: XMM0..XMM0 + 8,
            integer_results: [RAX, RDX],
            pairs: None,
            pushes_arguments: true,
        })
    }

    fn step(&self, code: &[u8], address: u64, steps: &mut Steps) -> Option<u64> {
        steps::step(code, address, steps)
    }

    fn result(&self, returned: Returned<'_>, types: &TypeTable) -> Value {
        let (id, size) = (returned.ty, types[returned.ty].size);
        let leaves = leaves(types, id);
        let piece = |source, bytes| Piece { source, bytes };
        let is_odd = |leaf: &Leaf| {
            leaf.class == Class::ExtendedFloat || leaf.class == Class::Float && leaf.size > 8
        };
        if leaves.iter().any(is_odd) || types.layout(id).vector {
            return Value::new();
        }
        if size > 16 || leaves.iter().any(|leaf| !leaf.is_aligned) {
            let source = Source::Memory {
                base: RAX,
                offset: 0,
            };
            return Vec::from_iter(is_aggregate(types, id).then_some(piece(source, size)));
        }
        let (mut integers, mut floats) = ([RAX, RDX].into_iter(), XMM0..);
        let eightbytes = (0..size).step_by(8).map(|start| {
            let within = (leaves.iter())
                .filter(|leaf| leaf.offset < start + 8 && leaf.offset + leaf.size > start);
            let register = match within.map(|leaf| leaf.class).max()? {
                Class::Float => floats.next(),
                _ => integers.next(),
            };
            Some(piece(Source::Register(register?), (size - start).min(8)))
        });
        eightbytes.collect::<Option<_>>().unwrap_or_default()
    }
}
