//! Turns the bytes that DWARF claims for a value into pieces that a patch can read.

use super::machine::{Byte, Machine, Origin, Word};
use crate::abi::{Piece, Source, TypeTable, Value};
use crate::schema::{Member, TypeId, TypeKind};

/// What a byte of a value is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Padding,
    /// A `bool`, or what may be a tag of one bit.
    Flag,
    Data,
}

/// The role of each of a type's first `size` bytes.
pub fn roles(types: &TypeTable, id: TypeId, size: usize) -> Vec<Role> {
    let mut roles = vec![Role::Padding; size];
    mark(types, id, &mut roles);
    roles
}

fn mark(types: &TypeTable, id: TypeId, roles: &mut [Role]) {
    let size = types[id].size as usize;
    let set = |roles: &mut [Role], bytes: usize, role: Role| {
        (roles.iter_mut().take(bytes)).for_each(|known| *known = role.max(*known))
    };
    let mut member = |member: &Member, is_tag: bool| {
        let rest = roles.get_mut(member.bit_offset as usize / 8..);
        let rest = rest.unwrap_or_default();
        match member
            .bits
            .map(|bits| (member.bit_offset % 8 + bits).div_ceil(8))
        {
            Some(bytes) => set(rest, bytes as usize, Role::Data),
            None if is_tag && types[member.ty].size == 1 => set(rest, 1, Role::Flag),
            None => mark(types, member.ty, rest),
        }
    };
    match &types[id].kind {
        TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
            (aggregate.members.iter()).for_each(|inner| member(inner, false))
        }
        TypeKind::Variants { tag, variants } => {
            tag.iter().for_each(|tag| member(tag, variants.len() == 2));
            let members = variants.iter().flat_map(|variant| &variant.members);
            members.for_each(|inner| member(inner, false));
        }
        TypeKind::Array { element, .. } => {
            let (stride, end) = (types[*element].size.max(1), size.min(roles.len()));
            for part in roles[..end].chunks_mut(stride as usize) {
                mark(types, *element, part);
            }
        }
        TypeKind::Bool => set(roles, size, Role::Flag),
        TypeKind::ExtendedFloat => set(roles, 10, Role::Data),
        _ => set(roles, size, Role::Data),
    }
}

/// The offset and origin of each byte that is not padding, if all of them are known.
pub fn origins(bytes: &[Option<Byte>], roles: &[Role]) -> Option<Vec<(usize, Origin)>> {
    let used =
        (bytes.iter().zip(roles).enumerate()).filter(|(_, (_, role))| **role != Role::Padding);
    used.map(|(offset, (byte, role))| {
        let byte = byte.filter(|byte| !byte.is_masked || *role == Role::Flag)?;
        (byte.origin != Origin::Unknown).then_some((offset, byte.origin))
    })
    .collect()
}

/// `None` if a register would have to be read from its middle.
pub fn assemble(machine: Machine<'_>, origins: &[(usize, Origin)], size: usize) -> Option<Value> {
    // The origin that a byte has if it goes on from one `distance` before it.
    let continues = |first: Origin, distance: usize, next: Origin| match (first, next) {
        (Origin::Register(one, from), Origin::Register(other, to)) if one == other => {
            let (low, high) = if machine.big_endian {
                (to, from)
            } else {
                (from, to)
            };
            usize::from(low) + distance == usize::from(high)
        }
        (Origin::Memory(one, from), Origin::Memory(other, to)) if one == other => {
            i64::from(from) + distance as i64 == i64::from(to)
        }
        (Origin::Constant(_), Origin::Constant(_)) => distance < 8,
        _ => false,
    };
    let padding = |bytes: usize| {
        (bytes > 0).then_some(Piece {
            source: Source::Padding,
            bytes: bytes as u32,
        })
    };
    let (mut value, mut rest, mut end) = (Value::new(), origins, 0);
    while let Some(&(start, first)) = rest.first() {
        let joined = |&&(offset, next): &&(usize, Origin)| continues(first, offset - start, next);
        let (run, after) = rest.split_at(rest.iter().take_while(joined).count());
        let (last_offset, last) = run[run.len() - 1];
        let bytes = last_offset + 1 - start;
        let base = machine.places.stack_pointer;
        let source = match if machine.big_endian && !matches!(first, Origin::Memory(..)) {
            last
        } else {
            first
        } {
            Origin::Register(register, 0) => Source::Register(register),
            Origin::Memory(Word::Register(base), offset) => Source::Memory {
                base,
                offset: offset.into(),
            },
            Origin::Memory(Word::Stack(offset), then) => Source::Indirect {
                base,
                offset: offset.into(),
                then: then.into(),
            },
            Origin::Constant(_) => {
                let placed = run.iter().map(|&(offset, origin)| match origin {
                    Origin::Constant(byte) => {
                        u64::from(byte) << (8 * machine.significance(offset - start, bytes))
                    }
                    _ => 0,
                });
                Source::Constant(placed.sum())
            }
            Origin::Register(..) | Origin::Unknown => return None,
        };
        value.extend(padding(start - end));
        value.push(Piece {
            source,
            bytes: bytes as u32,
        });
        (rest, end) = (after, start + bytes);
    }
    value.extend(padding(size - end));
    Some(value)
}
