//! Where a call's arguments and result lie, as far as an assembly thunk must know.

use super::{Signature, TypeTable};
use crate::schema::{TypeId, TypeKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Passing {
    /// The bytes that the named arguments take on the stack. It may be a few too many.
    pub stack_bytes: u32,
    /// The alignment that they need there.
    pub stack_align: u32,
    /// How many integer registers hold the result.
    pub integer_results: u32,
    /// How many floating-point registers do.
    pub float_results: u32,
    /// The first argument register holds the address of the result.
    pub result_address_first: bool,
    pub has_floats: bool,
    /// Where each of the first arguments starts, as far as that is worked out.
    pub homes: [Option<Home>; 32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The integer argument register of this rank.
    Integer(u8),
    Float,
    /// So many bytes after the start of the arguments on the stack.
    Stack(u32),
}

/// A scalar somewhere in a value.
pub struct Leaf {
    pub offset: u32,
    pub size: u32,
    pub class: Class,
    pub is_aligned: bool,
    pub is_vector: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Float,
    Integer,
    ExtendedFloat,
}

/// Four `double`s, which is the most that any but one ABI puts in registers.
const LARGEST_IN_REGISTERS: u32 = 32;

impl Passing {
    /// A call that has nothing in registers or on the stack yet.
    pub fn new(signature: &Signature, types: &TypeTable) -> Self {
        let arguments = signature.parameters.iter().map(|parameter| parameter.ty);
        Self {
            stack_align: 16,
            has_floats: (arguments.chain(signature.returns)).any(|id| has_floats(types, id)),
            ..Self::default()
        }
    }

    /// Puts an argument on the stack, in whole slots.
    pub fn push(&mut self, size: u32, align: u32, slot: u32) -> Home {
        self.stack_align = self.stack_align.max(align);
        let start = self.stack_bytes.next_multiple_of(align.max(slot));
        self.stack_bytes = start
            .saturating_add(size.next_multiple_of(slot))
            .min(1 << 30);
        Home::Stack(start)
    }

    pub fn settle(&mut self, argument: usize, home: Home) {
        if let Some(place) = self.homes.get_mut(argument) {
            *place = Some(home);
        }
    }
}

pub fn is_aggregate(types: &TypeTable, id: TypeId) -> bool {
    matches!(
        types[id].kind,
        TypeKind::Struct(_) | TypeKind::Union(_) | TypeKind::Complex { .. }
    )
}

pub fn has_floats(types: &TypeTable, id: TypeId) -> bool {
    leaves(types, id)
        .iter()
        .any(|leaf| leaf.class != Class::Integer)
}

/// The scalars in a value. One that is too large for registers has none.
pub fn leaves(types: &TypeTable, id: TypeId) -> Vec<Leaf> {
    leaves_up_to(types, id, LARGEST_IN_REGISTERS)
}

/// The scalars in a value of at most `largest` bytes.
pub fn leaves_up_to(types: &TypeTable, id: TypeId, largest: u32) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    let mut pending = Vec::from_iter((types[id].size <= largest).then_some((id, 0)));
    while let Some((id, offset)) = pending.pop() {
        let (ty, layout) = (&types[id], types.layout(id));
        let mut repeat = |part: TypeId, count: u32| {
            let size = types[part].size;
            pending.extend(
                (0..count)
                    .take_while(|_| size > 0)
                    .map(|index| (part, offset + index * size)),
            );
        };
        let class = match &ty.kind {
            _ if ty.size == 0 => continue,
            TypeKind::Array { .. } if layout.vector => Class::Float,
            TypeKind::Array { element, count } => {
                repeat(*element, *count);
                continue;
            }
            TypeKind::Complex { part } => {
                repeat(*part, 2);
                continue;
            }
            TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
                for member in &aggregate.members {
                    let offset = offset + member.bit_offset / 8;
                    match member
                        .bits
                        .map(|bits| (member.bit_offset % 8 + bits).div_ceil(8))
                    {
                        Some(size) => leaves.push(Leaf {
                            offset,
                            size,
                            class: Class::Integer,
                            is_aligned: true,
                            is_vector: false,
                        }),
                        None => pending.push((member.ty, offset)),
                    }
                }
                continue;
            }
            TypeKind::Float => Class::Float,
            TypeKind::ExtendedFloat => Class::ExtendedFloat,
            _ => Class::Integer,
        };
        leaves.push(Leaf {
            offset,
            size: ty.size,
            class,
            is_aligned: offset.is_multiple_of(layout.align),
            is_vector: layout.vector,
        });
    }
    leaves
}
