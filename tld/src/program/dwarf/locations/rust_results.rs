//! Where a Rust function leaves its result.
//!
//! Rust's convention is not fixed, and DWARF does not tell it from `extern "C"`. So a place is sure
//! only where the two agree, or where the code shows it.

use super::expressions::Locator;
use super::machine::{Base, Machine, Word};
use crate::abi::{Piece, Source, TypeTable, Value};
use crate::arch::{Cpu, Register, Returned};
use crate::program::dwarf::definitions::Located;
use crate::schema::{TypeId, TypeKind};

/// A number in a value.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    offset: u32,
    pub ty: TypeId,
    /// It is a byte that is 0 or 1, and so comes back with its other bits undefined.
    is_bit: bool,
}

/// Each number in a small value, in order, if it holds nothing else.
pub(super) fn scalars(types: &TypeTable, id: TypeId) -> Option<Vec<Scalar>> {
    use TypeKind::{Bool, Enum, Float, Integer, Pointer, Struct, Variants};
    let one = |offset, ty: TypeId, is_flag| {
        let is_bit = is_flag && types[ty].size == 1;
        vec![Scalar { offset, ty, is_bit }]
    };
    let (mut all, members) = match &types[id].kind {
        _ if types[id].size == 0 => return Some(Vec::new()),
        _ if types[id].size > 32 => return None,
        Bool => return Some(one(0, id, true)),
        Enum { values, .. } => {
            return Some(one(
                0,
                id,
                values.iter().all(|it| matches!(it.value, 0 | 1)),
            ));
        }
        Float | Integer { .. } | Pointer { .. } => return Some(one(0, id, false)),
        Struct(aggregate) => (Vec::new(), Vec::from_iter(&aggregate.members)),
        Variants {
            tag: Some(tag),
            variants,
        } => {
            let is_flag = variants.iter().all(|it| matches!(it.tag, Some(0 | 1)));
            let members = variants.iter().flat_map(|variant| &variant.members);
            (one(tag.bit_offset / 8, tag.ty, is_flag), members.collect())
        }
        _ => return None,
    };
    for member in members {
        let inner = scalars(types, member.ty).filter(|_| member.bits.is_none())?;
        all.extend(inner.into_iter().map(|scalar| Scalar {
            offset: member.bit_offset / 8 + scalar.offset,
            // In another variant the same byte may hold anything.
            is_bit: scalar.is_bit && matches!(types[id].kind, Struct(_)),
            ..scalar
        }));
    }
    all.sort_by_key(|scalar| scalar.offset);
    all.dedup_by_key(|it| (it.offset, types[it.ty].size, types[it.ty].kind == Float));
    Some(all)
}

/// Rust passes no more than two numbers as such. More are packed into an integer, or lie in memory.
fn is_packed(scalars: &[Scalar]) -> bool {
    let steps = scalars
        .windows(2)
        .filter(|pair| pair[0].offset != pair[1].offset);
    steps.count() >= 2
}

/// Also says whether the place is that of C. If not, a caller must be seen to read it: two integers
/// are in two registers under either convention, if a caller reads the second.
pub(super) fn in_registers(
    returned: Returned<'_>,
    cpu: &Cpu,
    machine: Machine<'_>,
    types: &TypeTable,
) -> (Value, bool) {
    let (size, word) = (types[returned.ty].size, machine.word as u32);
    let is_integer =
        |it: &Scalar| types[it.ty].size <= word && types[it.ty].kind != TypeKind::Float;
    let [low, high] = machine.places.integer_results;
    match scalars(types, returned.ty).as_deref() {
        Some(&[Scalar { offset: 0, ty, .. }]) if types[ty].size == size && size <= 8 => {
            let bare = cpu.result(Returned { ty, ..returned }, types);
            let is_sure = match types[returned.ty].kind {
                TypeKind::Struct(_) => bare == cpu.result(returned, types),
                TypeKind::Variants { .. } => false,
                _ => true,
            };
            (bare, is_sure)
        }
        Some(all) if machine.big_endian || !all.iter().all(is_integer) => (Value::new(), true),
        Some(all) if is_packed(all) && size <= word => {
            let (source, bytes) = (Source::Register(low), size);
            (vec![Piece { source, bytes }], false)
        }
        // Across a word, the second may also lie in the upper part of one large integer.
        Some(&[first, second]) if first.offset == 0 && (size <= word || second.offset == word) => {
            let number = |scalar: Scalar, register: Register| {
                let source = if scalar.is_bit {
                    Source::Bit
                } else {
                    Source::Register
                };
                (source(register), Some(types[scalar.ty].size))
            };
            let parts = [
                number(first, low),
                (
                    Source::Padding,
                    second.offset.checked_sub(types[first.ty].size),
                ),
                number(second, high),
                (
                    Source::Padding,
                    size.checked_sub(second.offset + types[second.ty].size),
                ),
            ];
            let parts = parts.into_iter().filter(|&(_, bytes)| bytes != Some(0));
            let pieces = parts.map(|(source, bytes)| bytes.map(|bytes| Piece { source, bytes }));
            (pieces.collect::<Option<Value>>().unwrap_or_default(), false)
        }
        _ => (Value::new(), true),
    }
}

/// A result that is too much for registers goes to an address that comes before the arguments. An
/// optimiser may drop that, so the first argument register must be seen to hold none of those.
pub(super) fn in_memory(
    located: &Located,
    ty: TypeId,
    locator: &Locator<'_, '_>,
    types: &TypeTable,
) -> Option<Piece> {
    let (bytes, word) = (types[ty].size, locator.machine.word as u32);
    let is_large =
        bytes > 2 * word || bytes > word && scalars(types, ty).is_some_and(|all| is_packed(&all));
    let &[first, second, ..] = locator.machine.places.integer_arguments else {
        return None;
    };
    if !is_large || types[ty].is_number() {
        return None;
    }
    let parameters = located.signature.parameters.iter().zip(&located.arguments);
    let values: Vec<_> = parameters
        .filter(|(it, _)| types[it.ty].size > 0)
        .map(|(_, value)| value)
        .collect();
    let is_in = |piece: &Piece, wanted| matches!(piece.source, Source::Register(register) | Source::Memory { base: register, .. } if register == wanted);
    // If the next argument has no place, the first may have been assigned it.
    let is_skipped = values
        .first()
        .and_then(|it| it.first())
        .is_some_and(|it| is_in(it, second))
        && values.get(1).is_none_or(|next| !next.is_empty());
    let is_written_through = || {
        let is_elsewhere =
            |value: &&Value| !value.is_empty() && !value.iter().any(|it| is_in(it, first));
        let mut written = locator.run().now.memory.keys();
        values.iter().all(is_elsewhere)
            && written.any(|(base, _)| *base == Base::Given(Word::Register(first)))
    };
    let source = Source::BehindEntry(first);
    (is_skipped || is_written_through()).then_some(Piece { source, bytes })
}
