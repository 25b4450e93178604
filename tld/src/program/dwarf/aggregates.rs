//! Reads structs, unions and classes, member by member.

use gimli::AttributeValue;

use super::entries::{DEEPEST, Die};
use super::types::{LARGEST, Problem, TypeReader, UNSUPPORTED, constant};
use crate::abi::layout::{self, Declared, Layout, Placed};
use crate::schema::{Aggregate, Member, Type, TypeKind};

impl TypeReader<'_> {
    /// An offset for a data member; an address and an adjustment of `this` for a function.
    pub(super) fn pointer_to_member(
        &mut self,
        ty: &Die<'_>,
    ) -> Result<(u32, TypeKind, Layout), Problem> {
        let size = self.cpu.pointer_size();
        let kind = TypeKind::Integer { signed: true };
        let target = ty.ty()?.map_or(Ok(None), |target| target.stripped())?;
        if target.is_none_or(|target| target.tag() != gimli::DW_TAG_subroutine_type) {
            return Ok((size, kind, Layout::scalar(size)));
        }
        let function = self.pointer("void*".into());
        let adjustment = self.table.intern(Type {
            name: "ptrdiff_t".into(),
            size,
            kind,
        });
        let members = [
            ("function", function, 0),
            ("adjustment", adjustment, size * 8),
        ]
        .map(|(name, ty, bit_offset)| Placed {
            member: Member {
                name: name.into(),
                ty,
                bit_offset,
                bits: None,
            },
            align: None,
        });
        self.assemble(
            members.into(),
            Declared {
                size: 2 * size,
                ..Declared::default()
            },
        )
    }

    pub(super) fn aggregate(
        &mut self,
        ty: &Die<'_>,
        size: u32,
    ) -> Result<(u32, TypeKind, Layout), Problem> {
        let mut children = ty.children()?.into_iter();
        if let Some(part) =
            children.find(|child| self.is_lenient && child.tag() == gimli::DW_TAG_variant_part)
        {
            return self.variants(&part, size);
        }
        let mut members = Vec::new();
        self.collect_members(ty, 0, &mut members, 0)?;
        members.sort_by_key(|placed| placed.member.bit_offset);
        let declared = Declared {
            size,
            align: alignment(ty),
            may_hide_align: !self.cpu.convention().dwarf_states_alignment,
            packed: false,
            is_union: ty.tag() == gimli::DW_TAG_union_type,
        };
        self.assemble(members, declared)
    }

    fn assemble(
        &self,
        members: Vec<Placed>,
        declared: Declared,
    ) -> Result<(u32, TypeKind, Layout), Problem> {
        let layout = layout::rebuild(self.table, &members, declared)
            .or_else(|| {
                self.is_lenient
                    .then(|| Layout::scalar(declared.align.unwrap_or(1)))
            })
            .ok_or(Problem::Here("whose layout C cannot express"))?;
        let aggregate = Aggregate {
            align: layout.align,
            members: members.into_iter().map(|placed| placed.member).collect(),
        };
        let kind = if declared.is_union {
            TypeKind::Union
        } else {
            TypeKind::Struct
        };
        Ok((declared.size, kind(aggregate), layout))
    }

    /// Adds the data members of `ty` and of its base classes. It starts `base` bits into the whole.
    fn collect_members(
        &mut self,
        ty: &Die<'_>,
        base: u64,
        members: &mut Vec<Placed>,
        depth: usize,
    ) -> Result<(), Problem> {
        if depth > DEEPEST || ty.has(gimli::DW_AT_declaration) {
            return Err(Problem::Here("which its DWARF only declares"));
        }
        for child in ty.children()? {
            match child.tag() {
                gimli::DW_TAG_member if !child.has(gimli::DW_AT_declaration) => {}
                gimli::DW_TAG_inheritance => {}
                gimli::DW_TAG_variant_part => return Err(UNSUPPORTED),
                _ => continue,
            }
            let child_type = child.ty()?.ok_or(UNSUPPORTED)?;
            let start = byte_offset(&child)
                .filter(|&offset| offset < LARGEST)
                .ok_or(UNSUPPORTED)?
                * 8
                + base;
            if child.tag() == gimli::DW_TAG_inheritance {
                self.collect_members(
                    &child_type.stripped()?.ok_or(UNSUPPORTED)?,
                    start,
                    members,
                    depth + 1,
                )?;
                continue;
            }
            let id = self.read(&child_type)?;
            let member_type = &self.table[id];
            // An empty C++ member is padding.
            if matches!(&member_type.kind, TypeKind::Struct(inner) if inner.members.is_empty() && member_type.size > 0)
            {
                continue;
            }
            let bits = child.number(gimli::DW_AT_bit_size);
            let bit_offset = self
                .bit_offset(&child, member_type.size)
                .and_then(|within| start.checked_add_signed(within));
            let narrow = |number: u64| {
                u32::try_from(number)
                    .ok()
                    .filter(|&bits| u64::from(bits) < 8 * LARGEST)
                    .ok_or(UNSUPPORTED)
            };
            // Clang repeats an aggregate's own alignment here, even where packing overrides it.
            let is_nested = matches!(
                member_type.kind,
                TypeKind::Struct(_) | TypeKind::Union(_) | TypeKind::Array { .. }
            );
            let align = alignment(&child).or(alignment(&child_type));
            let align = align.filter(|&align| !is_nested || align > self.table.layout(id).align);
            members.push(Placed {
                member: Member {
                    name: child.name().unwrap_or_default(),
                    ty: id,
                    bit_offset: narrow(bit_offset.ok_or(UNSUPPORTED)?)?,
                    bits: bits.map(narrow).transpose()?,
                },
                align,
            });
        }
        Ok(())
    }

    /// Bits from a member's byte offset to its first bit.
    fn bit_offset(&self, member: &Die<'_>, type_size: u32) -> Option<i64> {
        if let Some(offset) = member.number(gimli::DW_AT_data_bit_offset) {
            return offset.try_into().ok();
        }
        // Before DWARF 5 it counts from the top of a storage unit, and is negative if it sticks out.
        let Some(from_top) = member.value(gimli::DW_AT_bit_offset) else {
            return Some(0);
        };
        let from_top = constant(from_top)?;
        if self.cpu.big_endian {
            return Some(from_top);
        }
        let unit = member
            .number(gimli::DW_AT_byte_size)
            .unwrap_or(type_size.into());
        let bits = member.number(gimli::DW_AT_bit_size)?;
        (unit as i64)
            .checked_mul(8)?
            .checked_sub(from_top)?
            .checked_sub(bits as i64)
    }
}

fn alignment(entry: &Die<'_>) -> Option<u32> {
    let align = entry.number(gimli::DW_AT_alignment)?;
    (align.is_power_of_two() && align < LARGEST).then_some(align as u32)
}

pub fn byte_offset(member: &Die<'_>) -> Option<u64> {
    match member.value(gimli::DW_AT_data_member_location) {
        None => Some(0),
        Some(AttributeValue::Exprloc(expression)) => {
            match expression.operations(member.unit.encoding()).next() {
                Ok(Some(gimli::Operation::PlusConstant { value })) => Some(value),
                _ => None,
            }
        }
        Some(value) => value.udata_value(),
    }
}
