//! Turns DWARF types into those of the schema, refusing any that a shim might pass wrongly.

use std::collections::HashMap;

use gimli::AttributeValue;

use super::entries::{DEEPEST, Die, Language};
use super::{Refusal, type_names, units};
use crate::abi::passing::has_floats;
use crate::abi::{Layout, TypeTable, layout};
use crate::arch::{Aggregates, Cpu};
use crate::schema::{Enumerator, Type, TypeId, TypeKind};

/// The most bytes of a value that is passed. Offsets are counted in bits, in 32 of them.
pub(super) const LARGEST: u64 = 1 << 28;

/// Reads the types of one file.
pub struct TypeReader<'a> {
    pub cpu: &'a Cpu,
    pub table: &'a mut TypeTable,
    known: HashMap<(usize, usize), Result<TypeId, Refusal>>,
    terse_units: HashMap<usize, gimli::Result<bool>>,
    depth: usize,
    /// The types are only shown, so one that no shim could pass is read as far as it can be.
    pub(super) is_lenient: bool,
}

/// Why a type is refused. The caller knows its name.
pub(super) enum Problem {
    Here(&'static str),
    Inside(Refusal),
}

impl<T: Into<Refusal>> From<T> for Problem {
    fn from(refusal: T) -> Self {
        Self::Inside(refusal.into())
    }
}

pub(super) const UNSUPPORTED: Problem = Problem::Here("a kind of type that shims cannot pass");

impl<'a> TypeReader<'a> {
    pub fn new(cpu: &'a Cpu, table: &'a mut TypeTable) -> Self {
        Self {
            cpu,
            table,
            known: HashMap::new(),
            terse_units: HashMap::new(),
            depth: 0,
            is_lenient: false,
        }
    }

    /// The type of an argument or result.
    pub fn passed(&mut self, ty: &Die<'_>) -> Result<TypeId, Refusal> {
        let id = self.read(ty)?;
        let Type { name, size, kind } = self.table[id].clone();
        let refuse = |why| {
            Err(Refusal::Type {
                name: name.clone(),
                why,
            })
        };
        match kind {
            TypeKind::Struct(aggregate) | TypeKind::Union(aggregate)
                if aggregate.members.is_empty() && size > 0 =>
            {
                match (ty.language(), self.cpu.convention().aggregates) {
                    // GCC lists no members for a typedef that makes a union transparent.
                    (Language::C, _) if size == self.cpu.pointer_size() && is_union(ty) => {
                        Ok(self.pointer(name))
                    }
                    (Language::Cpp, Aggregates::ByContent) if size == 1 => {
                        let empty = Type {
                            name,
                            size: 0,
                            kind: TypeKind::Struct(aggregate),
                        };
                        Ok(self.table.intern_with(empty, Layout::scalar(1)))
                    }
                    _ => refuse("an empty type, on which compilers disagree"),
                }
            }
            _ if self.padding_may_matter(id) => {
                refuse("whose unnamed members may decide which registers hold it")
            }
            _ if self.packs_a_wide_bit_field(id) && !ty.is_from_gcc() => {
                refuse("whose packed bit-field GCC and clang align differently")
            }
            _ => Ok(id),
        }
    }

    /// Where arguments of eight bytes skip a register, GCC has such a struct skip one too.
    fn packs_a_wide_bit_field(&self, id: TypeId) -> bool {
        let (TypeKind::Struct(aggregate) | TypeKind::Union(aggregate)) = &self.table[id].kind
        else {
            return false;
        };
        self.cpu.convention().aggregates == Aggregates::ReturnedInOneWord
            && self.table.layout(id).packed
            && (aggregate.members.iter())
                .any(|member| member.bits.is_some() && self.table[member.ty].size == 8)
    }

    /// Whether what fills a gap in this type could change the registers in which it is passed.
    fn padding_may_matter(&self, id: TypeId) -> bool {
        const LARGEST_IN_REGISTERS: u32 = 16;
        let gap = || layout::widest_gap(self.table, id);
        self.table[id].size <= LARGEST_IN_REGISTERS
            && match self.cpu.convention().aggregates {
                Aggregates::ByAddress { .. } => false,
                Aggregates::ByContent if gap() >= 64 => true,
                _ => gap() > 0 && has_floats(self.table, id),
            }
    }

    pub fn pointer(&mut self, name: String) -> TypeId {
        self.table.pointer(name, self.cpu.pointer_size())
    }

    /// Whether the entry's unit leaves out all types.
    pub fn is_terse(&mut self, entry: &Die<'_>) -> gimli::Result<bool> {
        *self
            .terse_units
            .entry(entry.key().0)
            .or_insert_with(|| units::is_terse(entry))
    }

    /// What an argument becomes where there is no prototype.
    pub fn promoted(&mut self, id: TypeId) -> TypeId {
        let (name, size, kind) = match &self.table[id] {
            ty if ty.is_widened() => ("int", 4, TypeKind::Integer { signed: true }),
            Type {
                size: 4,
                kind: TypeKind::Float,
                ..
            } => ("double", 8, TypeKind::Float),
            _ => return id,
        };
        self.table.intern(Type {
            name: name.into(),
            size,
            kind,
        })
    }

    pub(super) fn read(&mut self, ty: &Die<'_>) -> Result<TypeId, Refusal> {
        if let Some(known) = self.known.get(&ty.key()) {
            return known.clone();
        }
        if self.depth > DEEPEST {
            return Err(gimli::Error::TooManyIterations.into());
        }
        let name = type_names::of(ty)?;
        self.depth += 1;
        let described = match self.describe(ty) {
            Err(_) if self.is_lenient => opaque(ty),
            described => described,
        };
        let read = match described {
            Ok((size, kind, layout)) => {
                Ok(self.table.intern_with(Type { name, size, kind }, layout))
            }
            Err(Problem::Here(why)) => Err(Refusal::Type { name, why }),
            Err(Problem::Inside(refusal)) => Err(refusal),
        };
        self.depth -= 1;
        self.known.insert(ty.key(), read.clone());
        read
    }

    fn describe(&mut self, ty: &Die<'_>) -> Result<(u32, TypeKind, Layout), Problem> {
        let bare = ty.stripped()?.ok_or(UNSUPPORTED)?;
        let bare = super::rust_types::scalar_inside(&bare)?.unwrap_or(bare);
        let word = self.cpu.pointer_size();
        let size = bare
            .number(gimli::DW_AT_byte_size)
            .filter(|&size| size < LARGEST)
            .map(|size| size as u32);
        let (size, kind) = match bare.tag() {
            gimli::DW_TAG_pointer_type => (
                word,
                TypeKind::Pointer {
                    text: points_to_text(&bare)?,
                },
            ),
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                (word, TypeKind::Pointer { text: false })
            }
            gimli::DW_TAG_unspecified_type
                if bare.name().is_some_and(|name| name.contains("nullptr")) =>
            {
                (word, TypeKind::Pointer { text: false })
            }
            gimli::DW_TAG_ptr_to_member_type => return self.pointer_to_member(&bare),
            gimli::DW_TAG_base_type => {
                let size = size.ok_or(UNSUPPORTED)?;
                (size, self.base(&bare, size)?)
            }
            gimli::DW_TAG_enumeration_type => {
                let size = size
                    .filter(|&size| self.is_integer_size(size))
                    .ok_or(UNSUPPORTED)?;
                (size, enumeration(&bare)?)
            }
            gimli::DW_TAG_array_type => return self.array(&bare),
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                if ty.tag() == gimli::DW_TAG_atomic_type {
                    return Err(UNSUPPORTED);
                }
                return self.aggregate(
                    &bare,
                    size.ok_or(Problem::Here("which its DWARF only declares"))?,
                );
            }
            _ => return Err(UNSUPPORTED),
        };
        let unit = if matches!(kind, TypeKind::Complex { .. }) {
            size / 2
        } else {
            size
        };
        let widest = self.cpu.convention().widest_alignment;
        Ok((size, kind, Layout::scalar(unit.min(widest))))
    }

    fn is_integer_size(&self, size: u32) -> bool {
        size.is_power_of_two() && size <= 2 * self.cpu.pointer_size()
    }

    fn base(&mut self, ty: &Die<'_>, size: u32) -> Result<TypeKind, Problem> {
        let name = ty.name().unwrap_or_default();
        let is_integer =
            self.is_integer_size(size) && !name.contains("BitInt") && !name.contains("ExtInt");
        match gimli::DwAte(ty.number(gimli::DW_AT_encoding).unwrap_or(0) as u8) {
            gimli::DW_ATE_boolean if size == 1 => Ok(TypeKind::Bool),
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char if is_integer => {
                Ok(TypeKind::Integer { signed: true })
            }
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF
                if is_integer =>
            {
                Ok(TypeKind::Integer { signed: false })
            }
            gimli::DW_ATE_float => self.float(&name, size),
            gimli::DW_ATE_complex_float => {
                let size = size / 2;
                let kind = self.float(&name, size)?;
                let name = match size {
                    4 => "float",
                    8 => "double",
                    16 if Some(&kind) == self.cpu.convention().long_double.as_ref() => {
                        "long double"
                    }
                    _ => return Err(UNSUPPORTED),
                };
                let part = self.table.intern(Type {
                    name: name.into(),
                    size,
                    kind,
                });
                Ok(TypeKind::Complex { part })
            }
            _ => Err(UNSUPPORTED),
        }
    }

    fn float(&self, name: &str, size: u32) -> Result<TypeKind, Problem> {
        match (size, self.cpu.convention().long_double) {
            (2, _) if name == "_Float16" => Ok(TypeKind::Float),
            (16, Some(long_double)) if !name.contains("128") => Ok(long_double),
            (16, None) => Err(UNSUPPORTED),
            (4 | 8 | 16, _) => Ok(TypeKind::Float),
            _ => Err(UNSUPPORTED),
        }
    }

    fn array(&mut self, ty: &Die<'_>) -> Result<(u32, TypeKind, Layout), Problem> {
        let mut element = self.read(&ty.ty()?.ok_or(UNSUPPORTED)?)?;
        let mut layout = Layout::scalar(self.table.layout(element).align);
        let mut array: Option<Type> = None;
        for count in type_names::dimensions(ty)?.into_iter().rev() {
            if let Some(inner) = array {
                element = self.table.intern_with(inner, layout.clone());
            }
            let count = count.filter(|&count| count > 0).ok_or(Problem::Here(
                "a flexible array, on which compilers disagree",
            ))?;
            let size = count
                .checked_mul(self.table[element].size.into())
                .filter(|&size| size.max(count) < LARGEST);
            array = Some(Type {
                name: format!("{}[{count}]", self.table[element].name),
                size: size.ok_or(UNSUPPORTED)? as u32,
                kind: TypeKind::Array {
                    element,
                    count: count as u32,
                },
            });
        }
        let array = array.ok_or(UNSUPPORTED)?;
        if ty.has(gimli::DW_AT_GNU_vector) {
            // Where other vectors go depends on flags that DWARF need not record.
            if !(self.cpu.convention().passes_vectors && matches!(array.size, 8 | 16)) {
                return Err(UNSUPPORTED);
            }
            layout = Layout {
                vector: true,
                ..Layout::scalar(array.size)
            };
        }
        Ok((array.size, array.kind, layout))
    }
}

/// So many bytes. An array without a length has none.
fn opaque(ty: &Die<'_>) -> Result<(u32, TypeKind, Layout), Problem> {
    let bare = ty.stripped()?.ok_or(UNSUPPORTED)?;
    let size = bare.number(gimli::DW_AT_byte_size);
    let is_empty = || {
        let counts = type_names::dimensions(&bare).unwrap_or_default();
        bare.tag() == gimli::DW_TAG_array_type && counts.iter().any(|count| count.unwrap_or(0) == 0)
    };
    let size = size.or(is_empty().then_some(0));
    let size = size.filter(|&size| size < LARGEST).ok_or(UNSUPPORTED)?;
    Ok((size as u32, TypeKind::Opaque, Layout::scalar(1)))
}

fn is_union(ty: &Die<'_>) -> bool {
    matches!(ty.stripped(), Ok(Some(bare)) if bare.tag() == gimli::DW_TAG_union_type)
}

pub(super) fn constant(value: AttributeValue<super::entries::Slice<'_>>) -> Option<i64> {
    match value {
        AttributeValue::Sdata(value) => Some(value),
        _ => value.udata_value().map(|value| value as i64),
    }
}

fn points_to_text(pointer: &Die<'_>) -> gimli::Result<bool> {
    let (mut target, mut is_const) = (pointer.ty()?, false);
    for _ in 0..DEEPEST {
        let Some(ty) = target else { break };
        match ty.tag() {
            gimli::DW_TAG_const_type => is_const = true,
            gimli::DW_TAG_typedef => {}
            _ => {
                return Ok(is_const
                    && ty.tag() == gimli::DW_TAG_base_type
                    && ty.name().as_deref() == Some("char"));
            }
        }
        target = ty.ty()?;
    }
    Ok(false)
}

fn enumeration(ty: &Die<'_>) -> gimli::Result<TypeKind> {
    let values: Vec<_> = (ty.children()?.iter())
        .filter_map(|child| {
            Some(Enumerator {
                name: child.name()?,
                value: constant(child.value(gimli::DW_AT_const_value)?)?,
            })
        })
        .collect();
    let underlying = ty
        .ty()?
        .map_or(Ok(None), |underlying| underlying.stripped())?;
    let signed = match underlying
        .as_ref()
        .unwrap_or(ty)
        .number(gimli::DW_AT_encoding)
    {
        Some(encoding) => matches!(
            gimli::DwAte(encoding as u8),
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char
        ),
        None => values.iter().any(|enumerator| enumerator.value < 0),
    };
    Ok(TypeKind::Enum { signed, values })
}
