//! The types of named variables and the members of named structs, for code that has no headers.

use std::collections::{BTreeMap, BTreeSet};

use super::aggregates::byte_offset;
use super::entries::{DEEPEST, Debug, Die};
use super::sections::DebugSections;
use super::type_names::dimensions;
use super::variables::{address, size};
use crate::program::Program;

/// The most places that are searched for a handle.
const MAX_HOLDERS: usize = 256;

/// As much of a type as it takes to read a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Integer {
        bytes: u64,
        signed: bool,
    },
    Char,
    /// With the tag and the typedefs of what it points to.
    Pointer(Vec<String>),
    Struct {
        names: Vec<String>,
        bytes: u64,
    },
    Array(Box<Shape>, u64),
    Bytes(u64),
}

#[derive(Clone, Debug, Default)]
pub struct StructLayout {
    pub bytes: u64,
    /// Each one's offset and shape. Those of anonymous members count as its own.
    pub members: BTreeMap<String, (u64, Shape)>,
}

/// A variable, or a part of one, whose type is that of a handle.
#[derive(Clone, Debug)]
pub struct Holder {
    /// Such as `ports[1].lock`.
    pub path: String,
    pub variable: u64,
    pub offset: u64,
}

#[derive(Debug, Default)]
pub struct Layouts {
    /// Each with its address. Statics may share a name.
    pub variables: BTreeMap<String, Vec<(u64, Shape)>>,
    pub structs: BTreeMap<String, StructLayout>,
    pub constants: BTreeMap<String, i64>,
    pub holders: Vec<Holder>,
}

impl Program {
    /// What the image's DWARF has under `names`, and its variables of the types `handles`.
    pub fn layouts(&self, names: &BTreeSet<&str>, handles: &[String]) -> Layouts {
        let elf = self.image.as_ref().and_then(|image| image.parse().ok());
        elf.map_or_else(Layouts::default, |elf| Layouts::of(&elf, names, handles))
    }
}

impl Layouts {
    /// See [`Program::layouts`].
    pub fn of(elf: &object::File<'_>, names: &BTreeSet<&str>, handles: &[String]) -> Self {
        let mut layouts = Self::default();
        let sections = DebugSections::load(elf, false).ok();
        let Some(debug) = sections.as_ref().and_then(|all| Debug::new(all).ok()) else {
            return layouts;
        };
        for unit in 0..debug.unit_count() {
            // What cannot be read is reported as missing.
            let _ = (debug.root(unit)).and_then(|root| layouts.read(&root, names, handles));
        }
        layouts
    }

    fn read(
        &mut self,
        root: &Die<'_>,
        names: &BTreeSet<&str>,
        handles: &[String],
    ) -> gimli::Result<()> {
        let mut offsets = Vec::new();
        root.scan_unit(|tag, offset| {
            let is_named_type = matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_typedef);
            if is_named_type || matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_enumerator) {
                offsets.push(offset);
            }
        })?;
        for offset in offsets {
            let entry = root.neighbour(offset)?;
            if entry.tag() == gimli::DW_TAG_variable {
                self.add_variable(&entry, names, handles);
                continue;
            }
            let Some(name) = entry.name().filter(|name| names.contains(name.as_str())) else {
                continue;
            };
            if let Some(value) = entry.value(gimli::DW_AT_const_value) {
                let unsigned = value.udata_value().map(|number| number as i64);
                (self.constants).extend(unsigned.or(value.sdata_value()).map(|it| (name, it)));
            } else if !self.structs.contains_key(&name) {
                self.structs
                    .extend(struct_layout(&entry).map(|it| (name, it)));
            }
        }
        Ok(())
    }

    fn add_variable(
        &mut self,
        variable: &Die<'_>,
        names: &BTreeSet<&str>,
        handles: &[String],
    ) -> Option<()> {
        // The linker gives address zero to what it drops.
        let start = address(variable).filter(|&start| start != 0)?;
        let lineage = variable.lineage().ok()?;
        let name = lineage.iter().find_map(Die::name)?;
        let ty = lineage.iter().find_map(|entry| entry.ty().ok()?)?;
        if names.contains(name.as_str()) {
            let found = (start, shape(&ty, DEEPEST)?);
            self.variables.entry(name).or_default().push(found);
        } else if !handles.is_empty() {
            let found = holders(&ty, handles, DEEPEST).into_iter();
            self.holders.extend(found.map(|(path, offset)| Holder {
                path: format!("{name}{path}"),
                variable: start,
                offset,
            }));
            self.holders.truncate(MAX_HOLDERS);
        }
        Some(())
    }
}

/// The typedefs of a type, outermost first, and then its own name.
fn names_of(ty: &Die<'_>) -> Vec<String> {
    let is_alias = |ty: &Die<'_>| {
        ty.stripped()
            .ok()
            .flatten()
            .is_none_or(|it| it.key() != ty.key())
    };
    let chain = std::iter::successors(Some(ty.clone()), |ty| {
        ty.ty().ok()?.filter(|_| is_alias(ty))
    });
    chain.take(DEEPEST).filter_map(|ty| ty.name()).collect()
}

fn shape(named: &Die<'_>, depth: usize) -> Option<Shape> {
    let (ty, depth) = (named.stripped().ok()??, depth.checked_sub(1)?);
    let bytes = size(&ty, DEEPEST)?;
    Some(match ty.tag() {
        gimli::DW_TAG_base_type if ty.name().as_deref() == Some("char") => Shape::Char,
        gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type
            if matches!(bytes, 1 | 2 | 4 | 8) =>
        {
            let signed = [gimli::DW_ATE_signed, gimli::DW_ATE_signed_char];
            let signed = signed.map(gimli::AttributeValue::Encoding);
            let encoding = ty.value(gimli::DW_AT_encoding);
            Shape::Integer {
                bytes,
                signed: encoding.is_some_and(|encoding| signed.contains(&encoding)),
            }
        }
        gimli::DW_TAG_pointer_type => {
            Shape::Pointer(ty.ty().ok()?.as_ref().map(names_of).unwrap_or_default())
        }
        gimli::DW_TAG_structure_type => Shape::Struct {
            names: names_of(named),
            bytes,
        },
        gimli::DW_TAG_array_type => {
            let element = shape(&ty.ty().ok()??, depth)?;
            let mut counts = dimensions(&ty).ok()?.into_iter().rev();
            counts.try_fold(element, |inner, count| {
                Some(Shape::Array(inner.into(), count?))
            })?
        }
        _ => Shape::Bytes(bytes),
    })
}

/// The name, offset and type of each member that starts at a byte.
fn members<'a>(ty: &Die<'a>) -> impl Iterator<Item = (Option<String>, u64, Die<'a>)> {
    let children = ty.children().unwrap_or_default().into_iter();
    let stored = children.filter(|child| {
        child.tag() == gimli::DW_TAG_member
            && !(child.has(gimli::DW_AT_bit_size) || child.has(gimli::DW_AT_declaration))
    });
    stored.filter_map(|member| Some((member.name(), byte_offset(&member)?, member.ty().ok()??)))
}

fn struct_layout(named: &Die<'_>) -> Option<StructLayout> {
    let ty = (named.stripped().ok()?).filter(|ty| ty.tag() == gimli::DW_TAG_structure_type)?;
    let mut layout = StructLayout {
        bytes: ty.number(gimli::DW_AT_byte_size)?,
        members: BTreeMap::new(),
    };
    let mut open = vec![(ty, 0, DEEPEST)];
    while let Some((ty, base, depth)) = open.pop() {
        for (name, offset, inner) in members(&ty) {
            let offset = offset.checked_add(base)?;
            match name {
                Some(name) => (layout.members)
                    .extend(shape(&inner, DEEPEST).map(|shape| (name, (offset, shape)))),
                None => open.push((inner.stripped().ok()??, offset, depth.checked_sub(1)?)),
            }
        }
    }
    Some(layout)
}

/// The path and offset of each handle in a value of this type.
fn holders(named: &Die<'_>, handles: &[String], depth: usize) -> Vec<(String, u64)> {
    let (Ok(Some(ty)), Some(depth)) = (named.stripped(), depth.checked_sub(1)) else {
        return Vec::new();
    };
    if names_of(named).iter().any(|name| handles.contains(name)) {
        return vec![(String::new(), 0)];
    }
    let within = |step: &str, start: u64, inner: &[(String, u64)]| -> Vec<_> {
        let placed = inner.iter();
        (placed.map(|(path, offset)| (format!("{step}{path}"), start.wrapping_add(*offset))))
            .collect()
    };
    match ty.tag() {
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => members(&ty)
            .flat_map(|(name, offset, inner)| {
                let step = name.map(|name| format!(".{name}")).unwrap_or_default();
                within(&step, offset, &holders(&inner, handles, depth))
            })
            .take(MAX_HOLDERS)
            .collect(),
        gimli::DW_TAG_array_type => (|| {
            let element = ty.ty().ok()??;
            let mut stride = size(&element, DEEPEST)?;
            let mut found = holders(&element, handles, depth);
            for count in dimensions(&ty).ok()?.into_iter().rev() {
                let indices = (0..count?).take(MAX_HOLDERS);
                let all = indices
                    .flat_map(|at| within(&format!("[{at}]"), at.wrapping_mul(stride), &found));
                found = all.take(MAX_HOLDERS).collect();
                stride = stride.checked_mul(count?)?;
            }
            Some(found)
        })()
        .unwrap_or_default(),
        _ => Vec::new(),
    }
}
