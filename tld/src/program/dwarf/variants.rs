//! Reads Rust's enums with fields. They are only shown, as no shim can pass one.

use super::entries::Die;
use super::types::{Problem, TypeReader, UNSUPPORTED};
use crate::abi::Layout;
use crate::schema::{Member, TypeKind, Variant};

impl TypeReader<'_> {
    /// `part` is the enum's `DW_TAG_variant_part`.
    pub(super) fn variants(
        &mut self,
        part: &Die<'_>,
        size: u32,
    ) -> Result<(u32, TypeKind, Layout), Problem> {
        let tag = part.follow(gimli::DW_AT_discr)?;
        let tag = tag.map(|tag| self.member(&tag)).transpose()?;
        let tag_bytes = tag.as_ref().map_or(0, |tag| self.table[tag.ty].size);
        if tag_bytes > 8 {
            return Err(UNSUPPORTED);
        }
        let mut variants = Vec::new();
        for variant in part.children()? {
            if variant.tag() != gimli::DW_TAG_variant {
                continue;
            }
            // Its one member is a struct that lies over the whole enum.
            let whole = self.member(variant.children()?.first().ok_or(UNSUPPORTED)?)?;
            let (TypeKind::Struct(fields), 0) = (&self.table[whole.ty].kind, whole.bit_offset)
            else {
                return Err(UNSUPPORTED);
            };
            let value = variant.value(gimli::DW_AT_discr_value);
            let value = value.map(|value| super::types::constant(value).ok_or(UNSUPPORTED));
            let mask = u64::MAX.checked_shr(64 - 8 * tag_bytes).unwrap_or(0);
            let mut members = fields.members.clone();
            // A tuple's fields are shown in the order of their numbers, not of their offsets.
            if members.iter().all(|member| member.name.starts_with("__")) {
                members.sort_by_key(|member| (member.name.len(), member.name.clone()));
            }
            variants.push(Variant {
                name: whole.name,
                tag: value.transpose()?.map(|value| value as u64 & mask),
                members,
            });
        }
        Ok((
            size,
            TypeKind::Variants { tag, variants },
            Layout::scalar(1),
        ))
    }

    fn member(&mut self, entry: &Die<'_>) -> Result<Member, Problem> {
        let offset = entry.number(gimli::DW_AT_data_member_location).unwrap_or(0);
        Ok(Member {
            name: entry.name().unwrap_or_default(),
            ty: self.read(&entry.ty()?.ok_or(UNSUPPORTED)?)?,
            bit_offset: u32::try_from(offset.saturating_mul(8)).map_err(|_| UNSUPPORTED)?,
            bits: None,
        })
    }
}
