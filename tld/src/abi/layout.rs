//! Works out a C declaration that has the layout which DWARF describes.
//!
//! DWARF gives offsets, but not the `packed` attributes and unnamed bit-fields that caused them.
//! Registers are chosen by member, so a gap is explained by alignment wherever it can be.

use super::TypeTable;
use crate::schema::{Member, TypeId, TypeKind};

/// How to declare a type so that it is laid out and passed as the original is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub align: u32,
    /// What its members need, which is less if the type itself asks for more. Some conventions go by this.
    pub member_align: u32,
    pub packed: bool,
    /// An array that is a SIMD vector.
    pub vector: bool,
    /// The contents of a struct or union.
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The member with this index, and the `aligned` attribute that it needs.
    Member { index: usize, align: Option<u32> },
    /// Bits that alignment does not explain. In a union they start at its first bit.
    Padding { start: u32, bits: u32 },
}

/// A member and the alignment that was asked for it.
pub struct Placed {
    pub member: Member,
    pub align: Option<u32>,
}

impl Layout {
    pub fn scalar(align: u32) -> Self {
        Self {
            align,
            member_align: align,
            packed: false,
            vector: false,
            slots: Vec::new(),
        }
    }
}

/// What is known of a struct or union as a whole.
#[derive(Clone, Copy, Default)]
pub struct Declared {
    pub size: u32,
    pub align: Option<u32>,
    /// Whether DWARF may lack its alignment.
    pub may_hide_align: bool,
    /// Otherwise it is taken to be packed only if nothing else explains it.
    pub packed: bool,
    pub is_union: bool,
}

/// `members` are in the order of their offsets.
pub fn rebuild(table: &TypeTable, members: &[Placed], declared: Declared) -> Option<Layout> {
    let Declared { size, is_union, .. } = declared;
    [declared.packed, true].into_iter().find_map(|packed| {
        let mut layout = Layout {
            packed,
            ..Layout::scalar(1)
        };
        let mut end = 0;
        for (index, placed) in members.iter().enumerate() {
            let from = if is_union { 0 } else { end };
            end = end.max(place(table, &mut layout, index, placed, from)?);
        }
        layout.member_align = layout.align;
        if let Some(declared) = declared.align {
            if declared < layout.align {
                return None;
            }
            layout.align = declared;
        }
        let bits = size * 8;
        if end > bits || !size.is_multiple_of(layout.align) {
            return None;
        }
        // GCC leaves out an alignment that it would have chosen anyway for a value of this size.
        let mut larger =
            (layout.align.ilog2()..=size.max(1).trailing_zeros()).map(|power| 1 << power);
        if declared.align.is_none() && declared.may_hide_align {
            layout.align = larger
                .find(|align| end.next_multiple_of(align * 8) == bits)
                .unwrap_or(layout.align);
        }
        if end.next_multiple_of(layout.align * 8) < bits {
            let start = if is_union { 0 } else { end };
            layout.slots.push(Slot::Padding {
                start,
                bits: bits - start,
            });
        }
        Some(layout)
    })
}

/// The other way to declare a struct or union that DWARF would show alike: packed if it needs eight
/// bytes, and aligned to them if it does not.
pub fn realigned(table: &mut TypeTable, id: TypeId) -> Option<TypeId> {
    let mut ty = table[id].clone();
    let is_union = matches!(ty.kind, TypeKind::Union(_));
    let (TypeKind::Struct(aggregate) | TypeKind::Union(aggregate)) = &mut ty.kind else {
        return None;
    };
    let packed = table.layout(id).member_align >= 8;
    let members = aggregate.members.iter().cloned().enumerate();
    let placed = members.map(|(index, member)| Placed {
        member,
        align: (index == 0 && !packed).then_some(8),
    });
    let declared = Declared {
        size: ty.size,
        packed,
        is_union,
        ..Declared::default()
    };
    let layout = rebuild(table, &placed.collect::<Vec<_>>(), declared)?;
    aggregate.align = layout.align;
    Some(table.intern_with(ty, layout))
}

/// Adds a member after bit `from`, and gives the bit at which it ends.
fn place(
    table: &TypeTable,
    layout: &mut Layout,
    index: usize,
    placed: &Placed,
    from: u32,
) -> Option<u32> {
    let Member {
        ty,
        bit_offset,
        bits,
        ..
    } = placed.member;
    let (size, natural) = (table[ty].size, table.layout(ty).align);
    let least = if layout.packed { 1 } else { natural };
    let mut align = placed.align.unwrap_or(1).max(least);
    let first_fit = |from: u32, align: u32| match bits {
        Some(bits) if layout.packed || from % (natural * 8) + bits <= size * 8 => from,
        Some(_) => from.next_multiple_of(natural * 8),
        None => from.next_multiple_of(align * 8),
    };
    if layout.packed && bits.is_none() {
        // `#pragma pack` aligns a member to less than its type asks, but to more than a byte.
        let mut choices = (0..=natural.max(align).ilog2()).map(|power| 1 << power);
        let asked = Some(align).filter(|&align| first_fit(from, align) == bit_offset);
        align = asked
            .or(choices.find(|&align| first_fit(from, align) == bit_offset))
            .unwrap_or(1);
    }
    let is_valid = bits.is_none_or(|bits| (1..=size * 8).contains(&bits));
    if !is_valid || bit_offset < from || first_fit(bit_offset, align) != bit_offset {
        return None;
    }
    if first_fit(from, align) != bit_offset {
        layout.slots.push(Slot::Padding {
            start: from,
            bits: bit_offset - from,
        });
    }
    if bits.is_some() {
        align = least;
    }
    layout.align = layout.align.max(align);
    layout.slots.push(Slot::Member {
        index,
        align: (align > least).then_some(align),
    });
    bit_offset.checked_add(bits.unwrap_or(size * 8))
}

/// The bits of the widest gap in a type that alignment does not explain.
pub fn widest_gap(table: &TypeTable, id: TypeId) -> u32 {
    let inner = match &table[id].kind {
        TypeKind::Array { element, .. } => vec![*element],
        TypeKind::Struct(aggregate) | TypeKind::Union(aggregate) => {
            aggregate.members.iter().map(|member| member.ty).collect()
        }
        _ => Vec::new(),
    };
    let own = table.layout(id).slots.iter().map(|slot| match *slot {
        Slot::Padding { bits, .. } => bits,
        Slot::Member { .. } => 0,
    });
    let gaps = inner.into_iter().map(|id| widest_gap(table, id)).chain(own);
    gaps.max().unwrap_or(0)
}
