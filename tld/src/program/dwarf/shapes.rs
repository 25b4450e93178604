//! Types that can be followed: from a pointer to what it points to, and on to members and elements.
//!
//! The schema's types say how large things are and where members lie, but a pointer there leads
//! nowhere. So a shape keeps its DWARF entry too.

use super::entries::{DEEPEST, Die, Language};
use super::lookup::{Index, Scope, Variable};
use super::signature::{formals, type_of};
use super::types::TypeReader;
use super::{rust_types, type_names};
use crate::abi::TypeTable;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::schema::{Member, Type, TypeId, TypeKind};

#[derive(Clone)]
pub struct TypeShape<'d> {
    /// In [`Shapes::types`].
    pub ty: TypeId,
    origin: Origin<'d>,
}

#[derive(Clone)]
enum Origin<'d> {
    /// For an array, with the number of its dimensions that have been indexed.
    Entry(Die<'d>, usize),
    PointerTo(Box<TypeShape<'d>>),
    /// A pointer of which only the spelling is known, as from a header or a static probe.
    Spelt,
    Plain,
}

pub struct Shapes<'d, 't> {
    pub(super) program: &'d Program,
    pub(super) index: Index<'d>,
    pub(super) reader: TypeReader<'t>,
}

fn is_pointer(entry: &Die<'_>) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type
    )
}

fn is_aggregate(entry: &Die<'_>) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
    )
}

fn is_type(entry: &Die<'_>) -> bool {
    !entry.has(gimli::DW_AT_declaration)
        && (is_aggregate(entry)
            || matches!(
                entry.tag(),
                gimli::DW_TAG_base_type | gimli::DW_TAG_typedef | gimli::DW_TAG_enumeration_type
            ))
}

fn bare<'d>(entry: &Die<'d>) -> Option<Die<'d>> {
    let bare = entry.stripped().ok()??;
    Some(rust_types::scalar_inside(&bare).ok()?.unwrap_or(bare))
}

impl<'d> Shapes<'d, '_> {
    pub fn types(&mut self) -> &mut TypeTable {
        self.reader.table
    }

    pub fn ty(&self, shape: &TypeShape<'_>) -> &Type {
        &self.reader.table[shape.ty]
    }

    /// An argument, counted from the last, or else the result. The probe has it as `recorded`.
    pub fn value(
        &mut self,
        scope: &Scope<'d>,
        from_last: Option<usize>,
        recorded: TypeId,
    ) -> TypeShape<'d> {
        let entry = || {
            let lineage = scope.0.as_ref()?.lineage().ok()?;
            match from_last {
                Some(place) => {
                    type_of(&formals(&lineage).ok()?.0.iter().rev().nth(place)?.lineage).ok()?
                }
                None => type_of(&lineage).ok()?,
            }
        };
        let is_pointer = matches!(self.reader.table[recorded].kind, TypeKind::Pointer { .. });
        let size = self.reader.table[recorded].size;
        let origin = match entry().and_then(|entry| Some((self.of_entry(&entry).ok()?, entry))) {
            // An object that cannot be copied is passed by its address.
            Some((shape, entry))
                if is_pointer
                    && entry.language() == Language::Cpp
                    && bare(&entry).is_some_and(|it| is_aggregate(&it)) =>
            {
                Origin::PointerTo(shape.into())
            }
            Some((shape, _)) if self.ty(&shape).size == size => return shape,
            _ if is_pointer => Origin::Spelt,
            _ => Origin::Plain,
        };
        TypeShape {
            ty: recorded,
            origin,
        }
    }

    pub fn variable(
        &mut self,
        scope: &Scope<'d>,
        name: &str,
    ) -> Result<Option<(Variable, TypeShape<'d>)>> {
        let Some((variable, entry)) = self.variable_entry(scope, name)? else {
            return Ok(None);
        };
        let ty = entry
            .lineage()
            .ok()
            .and_then(|lineage| type_of(&lineage).ok()?);
        let ty = ty.ok_or_else(|| {
            Error::new(format!("`{name}` has no type")).help("compile it with -g")
        })?;
        Ok(Some((variable, self.of_entry(&ty)?)))
    }

    /// `None` if it is no pointer.
    pub fn pointee(
        &mut self,
        scope: &Scope<'d>,
        shape: &TypeShape<'d>,
    ) -> Option<Result<TypeShape<'d>>> {
        match &shape.origin {
            Origin::PointerTo(inner) => Some(Ok((**inner).clone())),
            Origin::Entry(entry, _) => Some(match bare(entry).filter(is_pointer)?.ty().ok()? {
                Some(target) if bare(&target).is_some() => self.of_entry(&target),
                _ => Ok(self.void()),
            }),
            Origin::Spelt => {
                let spelt = self.ty(shape).name.clone();
                let words = spelt
                    .split([' ', '*'])
                    .filter(|word| !matches!(*word, "" | "const" | "volatile"));
                let named = self.named(scope, &words.collect::<Vec<_>>().join(" "));
                let inner = spelt.matches('*').count().checked_sub(1);
                Some(Ok(match (named, inner) {
                    (Ok(named), Some(inner)) => (0..inner).fold(named, |to, _| self.pointer_to(to)),
                    _ => self.void(),
                }))
            }
            Origin::Plain => None,
        }
    }

    pub fn pointer_to(&mut self, shape: TypeShape<'d>) -> TypeShape<'d> {
        let name = format!("{}*", self.ty(&shape).name);
        TypeShape {
            ty: self.reader.pointer(name),
            origin: Origin::PointerTo(shape.into()),
        }
    }

    /// An array's element, and their number if that is known. `None` if it is no array.
    pub fn element(&mut self, shape: &TypeShape<'d>) -> Option<(TypeShape<'d>, Option<u32>)> {
        let counted = match self.ty(shape).kind {
            TypeKind::Array { element, count } => Some((element, count)),
            _ => None,
        };
        let Origin::Entry(entry, indexed) = &shape.origin else {
            let origin = Origin::Plain;
            return counted.map(|(ty, count)| (TypeShape { ty, origin }, Some(count)));
        };
        let array = bare(entry).filter(|it| it.tag() == gimli::DW_TAG_array_type)?;
        let element = match type_names::dimensions(&array).ok()?.len() > indexed + 1 {
            true => TypeShape {
                ty: counted?.0,
                origin: Origin::Entry(array, indexed + 1),
            },
            false => self.of_entry(&array.ty().ok()??).ok()?,
        };
        Some((element, counted.map(|(_, count)| count)))
    }

    pub fn member(&mut self, shape: &TypeShape<'d>, name: &str) -> Result<(Member, TypeShape<'d>)> {
        let member = self.reader.table.types().member(shape.ty, name)?;
        let entry = match &shape.origin {
            Origin::Entry(entry, _) => member_type(entry, name, 0),
            _ => None,
        };
        let origin = entry.map_or(Origin::Spelt, |entry| Origin::Entry(entry, 0));
        let origin = match (origin, &self.reader.table[member.ty].kind) {
            (origin @ Origin::Entry(..), _) | (origin, TypeKind::Pointer { .. }) => origin,
            _ => Origin::Plain,
        };
        let ty = member.ty;
        Ok((member, TypeShape { ty, origin }))
    }

    /// The type that a cast spells so.
    pub fn named(&mut self, scope: &Scope<'d>, spelling: &str) -> Result<TypeShape<'d>> {
        if spelling == "void" {
            return Ok(self.void());
        }
        let built_in = built_in(spelling, self.program.cpu.pointer_size());
        let (keyword, name) = match spelling.split_once(' ') {
            Some(("struct" | "class" | "union" | "enum", name)) => (true, name),
            _ => (false, spelling),
        };
        // Only the program knows whether its `char` has a sign.
        let is_sought = built_in.is_none() || name == "char";
        let entries = is_sought
            .then(|| self.index.named(name))
            .into_iter()
            .flatten();
        let is_meant = |entry: &Die<'_>| match entry.tag() {
            gimli::DW_TAG_typedef => !keyword,
            _ => is_type(entry) && (built_in.is_none() || entry.language().is_c_family()),
        };
        let mut entries: Vec<_> = entries.filter(is_meant).map(|entry| ((), entry)).collect();
        if entries
            .iter()
            .any(|(_, it)| it.tag() == gimli::DW_TAG_typedef)
        {
            entries.retain(|(_, it)| it.tag() == gimli::DW_TAG_typedef);
        }
        let entries = scope.nearest(entries).into_iter().map(|(_, entry)| entry);
        if let Some(shape) = self.the_one(name, entries.collect())? {
            return Ok(shape);
        }
        let ty = built_in.ok_or_else(|| {
            let known = self
                .index
                .names_where(is_type)
                .chain(["uint8_t", "uint16_t", "uint32_t"]);
            Error::new(format!("the program has no type `{spelling}`"))
                .help("a compiler describes only the types that a file uses")
                .suggest(name, known)
        })?;
        let (ty, origin) = (self.reader.table.intern(ty), Origin::Plain);
        Ok(TypeShape { ty, origin })
    }

    /// The type that all of `entries` describe.
    fn the_one(&mut self, name: &str, entries: Vec<Die<'d>>) -> Result<Option<TypeShape<'d>>> {
        let shapes = entries.iter().map(|entry| self.of_entry(entry));
        let shapes = shapes.collect::<Result<Vec<_>>>()?;
        let layout = |shape: &TypeShape<'_>| (self.ty(shape).size, &self.ty(shape).kind);
        if shapes
            .iter()
            .any(|shape| layout(shape) != layout(&shapes[0]))
        {
            let error = Error::new(format!(
                "the program has different types that are called `{name}`"
            ));
            return Err(error.help("read it at a function whose own file defines it"));
        }
        Ok(shapes.into_iter().next())
    }

    fn of_entry(&mut self, entry: &Die<'d>) -> Result<TypeShape<'d>> {
        let name = || type_names::of(entry).unwrap_or_default();
        // A handle points to a struct that only another file defines.
        if let Some(declared) =
            bare(entry).filter(|it| is_aggregate(it) && it.has(gimli::DW_AT_declaration))
        {
            let tag = declared.name().unwrap_or_default();
            let defined = self
                .index
                .named(&tag)
                .filter(|it| is_aggregate(it) && is_type(it));
            return self.the_one(&tag, defined.collect())?.ok_or_else(|| {
                Error::new(format!(
                    "no file with debug information defines `{}`",
                    name()
                ))
                .help("compile its file with -g, or cast the pointer, as in `((uint8_t *)p)[16]`")
            });
        }
        let ty = self.reader.read(entry).map_err(|_| {
            Error::new(format!("a `{}` cannot be read", name())).help("capture the pointer to it")
        })?;
        let origin = Origin::Entry(entry.clone(), 0);
        Ok(TypeShape { ty, origin })
    }

    fn void(&mut self) -> TypeShape<'d> {
        let ty = self.reader.table.intern(Type {
            name: "void".into(),
            size: 0,
            kind: TypeKind::Opaque,
        });
        let origin = Origin::Plain;
        TypeShape { ty, origin }
    }
}

/// The first member of this name, as the schema's type finds it: perhaps in a base class or an anonymous one.
fn member_type<'d>(whole: &Die<'d>, name: &str, depth: usize) -> Option<Die<'d>> {
    let children = bare(whole).filter(|_| depth < DEEPEST)?.children().ok()?;
    children
        .iter()
        .find_map(|child| match (child.tag(), child.name()) {
            (gimli::DW_TAG_member, Some(own)) if own == name => child.ty().ok()?,
            (gimli::DW_TAG_member | gimli::DW_TAG_inheritance, None) => {
                member_type(&child.ty().ok()??, name, depth + 1)
            }
            _ => None,
        })
}

/// The types that a cast can name whatever the program uses.
fn built_in(name: &str, pointer_size: u32) -> Option<Type> {
    let sized = |start: &str, end: &str| {
        let bits: u32 = name.strip_prefix(start)?.strip_suffix(end)?.parse().ok()?;
        [8, 16, 32, 64].contains(&bits).then_some(bits / 8)
    };
    let integer = |size, signed| (size, TypeKind::Integer { signed });
    let unsigned = sized("uint", "_t")
        .or(sized("u", ""))
        .map(|size| integer(size, false));
    let signed = sized("int", "_t").or(sized("s", "")).or(sized("i", ""));
    let has = |wanted| name.split(' ').filter(|word| *word == wanted).count();
    let is_of_c = (name.split(' '))
        .all(|word| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word));
    let (size, kind) = match name {
        _ if is_of_c => {
            let size = match (has("char"), has("short"), has("long")) {
                (1.., ..) => 1,
                (_, 1.., _) => 2,
                (.., 0) => 4,
                (.., 1) => pointer_size,
                _ => 8,
            };
            integer(size, has("unsigned") == 0)
        }
        "size_t" | "uintptr_t" | "usize" => integer(pointer_size, false),
        "float" | "f32" => (4, TypeKind::Float),
        "double" | "f64" => (8, TypeKind::Float),
        "bool" => (1, TypeKind::Bool),
        _ => unsigned.or(signed.map(|size| integer(size, true)))?,
    };
    let name = name.into();
    Some(Type { name, size, kind })
}
