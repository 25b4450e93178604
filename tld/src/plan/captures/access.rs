//! A path and the program's types to the loads that the target makes.

use std::collections::HashMap;
use std::sync::Arc;

use crate::abi::TypeTable;
use crate::error::{Error, Source};
use crate::program::{Function, Scope, Shapes, TypeShape, Variable};
use crate::query::arithmetic::Binary;
use crate::query::paths::{Memory, Path, Root, Step, Term, Unreadable};
use crate::query::script::{Site, Slot};
use crate::query::syntax::Span;
use crate::schema::{Probe, TypeKind};

pub type Number = Term<Load>;
pub type Result<T> = std::result::Result<T, Unreadable>;

/// An address on the target.
#[derive(Clone, Debug)]
pub enum Place {
    /// That of an argument or the result, among a record's values.
    Value(Slot),
    /// One of the plan's variables.
    Variable(usize),
    /// Where a pointer leads. Nothing is read if that is null.
    Behind(Number),
    /// So many bytes on.
    Beyond(Box<Place>, Number),
    /// The same address, from which a cast or an index may reach any distance.
    Unbounded(Box<Place>),
    /// An element of an array, by its index, their size and their number.
    Element(Box<Place>, Number, u32, u32),
}

/// An integer in memory.
#[derive(Clone, Debug)]
pub struct Load {
    pub place: Place,
    pub bytes: u32,
    pub signed: bool,
    /// A bit-field's offset in its first byte, and its width.
    pub bits: Option<(u8, u8)>,
}

impl Place {
    pub fn beyond(self, bytes: u32) -> Self {
        match bytes {
            0 => self,
            _ => Self::Beyond(self.into(), Term::Constant(bytes.into())),
        }
    }

    fn unbounded(self) -> Self {
        match self.is_own() {
            true => Self::Unbounded(self.into()),
            false => self,
        }
    }

    pub fn load(self, bytes: u32) -> Number {
        let (place, signed, bits) = (self, false, None);
        Term::Leaf(
            Load {
                place,
                bytes,
                signed,
                bits,
            }
            .into(),
        )
    }

    /// Whether it lies among the record's own values, and so needs no care to read.
    pub fn is_own(&self) -> bool {
        match self {
            Self::Value(_) => true,
            Self::Beyond(inner, Term::Constant(_)) | Self::Element(inner, ..) => inner.is_own(),
            _ => false,
        }
    }
}

/// Something in memory, with its type.
#[derive(Clone)]
pub struct Object<'d> {
    pub place: Place,
    pub shape: TypeShape<'d>,
    pub bits: Option<(u8, u8)>,
}

pub enum Operand<'d> {
    Object(Object<'d>),
    /// A pointer that a cast or a sum has made, and that is stored nowhere.
    PointerTo(Object<'d>),
}

pub struct Accesses<'a, 'd, 't> {
    pub shapes: &'a mut Shapes<'d, 't>,
    pub probes: &'a [Probe],
    pub types: &'a TypeTable,
    /// By probe.
    pub functions: &'a HashMap<usize, Function>,
    pub variables: &'a mut Vec<Variable>,
    pub scopes: HashMap<usize, Scope<'d>>,
    /// What the paths are a part of.
    pub source: Option<Arc<Source>>,
}

impl<'d> Accesses<'_, 'd, '_> {
    pub fn at(&self, span: &Span, error: Error) -> Error {
        match &self.source {
            Some(source) => error.in_source(source, span),
            None => error,
        }
    }

    pub fn error(&self, span: &Span, message: String) -> Error {
        self.at(span, Error::new(message))
    }

    fn text(&self, span: &Span) -> &str {
        self.source
            .as_ref()
            .map_or("", |source| &source.text[span.clone()])
    }

    fn scope(&mut self, probe: usize) -> Scope<'d> {
        let function = self.functions.get(&probe);
        let find = || {
            function
                .map(|function| self.shapes.scope(function))
                .unwrap_or_default()
        };
        self.scopes.entry(probe).or_insert_with(find).clone()
    }

    /// An argument or the result, if the probe has it.
    pub fn value(&mut self, probe: usize, slot: Slot) -> Option<Object<'d>> {
        let (scope, probe) = (self.scope(probe), &self.probes[probe]);
        let recorded = self
            .shapes
            .types()
            .import(self.types, slot.field(probe)?.ty);
        let from_last = match slot {
            Slot::Argument(index) => Some(probe.args.len() - 1 - index),
            _ => None,
        };
        Some(Object {
            place: Place::Value(slot),
            shape: self.shapes.value(&scope, from_last, recorded),
            bits: None,
        })
    }

    fn root(&mut self, site: Site, path: &Path) -> Result<Operand<'d>> {
        let (scope, probe, span) = (
            self.scope(site.probe),
            &self.probes[site.probe],
            &path.root_span,
        );
        let found = match &path.root {
            Root::Value(slot) if slot.field(probe).is_some_and(|field| field.unknown) => {
                let message = format!("`{}` is not known in `{}`", self.text(span), probe.name);
                let help = "the compiler has dropped it, or has not said where it is; try --via wrap or -O0";
                return Err(Unreadable::Unknown(self.error(span, message).help(help)));
            }
            Root::Value(slot) => self.value(site.probe, *slot),
            Root::Name(name) => {
                let found = self
                    .shapes
                    .variable(&scope, name)
                    .map_err(|error| self.at(span, error))?;
                found.map(|(variable, shape)| {
                    let known = self.variables.iter().position(|known| *known == variable);
                    let number = known.unwrap_or(self.variables.len());
                    self.variables.extend(known.is_none().then_some(variable));
                    let (place, bits) = (Place::Variable(number), None);
                    Object { place, shape, bits }
                })
            }
            Root::Address(address) => {
                let (place, bits) = (Place::Behind(Term::Constant(*address)), None);
                let shape = self.shapes.named(&scope, "void")?;
                return Ok(Operand::PointerTo(Object { place, shape, bits }));
            }
            Root::Missing => None,
        };
        found
            .map(Operand::Object)
            .ok_or_else(|| Unreadable::Absent(self.absent(probe, path)))
    }

    fn absent(&self, probe: &Probe, path: &Path) -> Error {
        let (span, function) = (&path.root_span, &probe.name);
        let typed = self.text(span);
        let Root::Name(name) = &path.root else {
            let error = self.error(span, format!("`{function}` has no `{typed}` here"));
            return error.help(match (typed, &probe.ret) {
                ("retval", Some(_)) => format!("use it at `{function}:return`"),
                _ => format!("`tld list` shows what `{function}` takes and returns"),
            });
        };
        let error = self.error(
            span,
            format!(
                "`{name}` is no argument of `{function}`, and no variable with a fixed address"
            ),
        );
        let error = match self.shapes.is_variable(name) {
            true => error.note("one of that name belongs to a call or a thread, or the optimiser has taken it apart"),
            false => error,
        };
        let aliased = probe
            .alias
            .iter()
            .flat_map(|alias| &alias.args)
            .map(|it| it.name.as_str());
        let own = probe
            .args
            .iter()
            .map(|field| field.name.as_str())
            .filter(|it| !it.is_empty());
        let names: Vec<_> = own.chain(aliased).collect();
        let error = error.help(match names.is_empty() {
            _ if probe.definition.unknown_signature => format!("compile `{function}` with -g"),
            true => "its arguments have no names: write `arg0`, `arg1` and so on".into(),
            false => format!("its arguments are {}", names.join(", ")),
        });
        match error.suggest(name, names) {
            error if error.has_suggestion() => error,
            error => error.suggest(name, self.shapes.variable_names().chain(["retval"])),
        }
    }

    /// What the first `steps` of a path lead to.
    pub fn operand(&mut self, site: Site, path: &Path, steps: usize) -> Result<Operand<'d>> {
        let (mut operand, mut so_far) = (self.root(site, path)?, path.root_span.clone());
        for (step, span) in &path.steps[..steps] {
            operand = match step {
                Step::Member(name) => {
                    Operand::Object(self.member(site, operand, &so_far, (name, span))?)
                }
                Step::Index(index) | Step::Offset(index) => {
                    let (mut first, count) = self.first(site, operand, &so_far)?;
                    let (index, size) =
                        (self.number(site, index)?, self.shapes.ty(&first.shape).size);
                    // An array of one at the end of a struct often stands for a longer one.
                    first.place = match (count.filter(|&count| count > 1), index) {
                        (Some(count), Term::Constant(index))
                            if !(0..count.into()).contains(&index) =>
                        {
                            let error = self.error(
                                span,
                                format!("`{}` has {count} elements", self.text(&so_far)),
                            );
                            return Err(error.help("they are counted from 0").into());
                        }
                        (_, Term::Constant(0)) => first.place,
                        (Some(count), index) => {
                            Place::Element(first.place.into(), index, size, count)
                        }
                        (None, index) => {
                            let bytes =
                                Term::binary(Binary::Multiply, index, Term::Constant(size.into()));
                            Place::Beyond(first.place.unbounded().into(), bytes)
                        }
                    };
                    match step {
                        Step::Index(_) => Operand::Object(first),
                        _ => Operand::PointerTo(first),
                    }
                }
                Step::Cast(ty) => {
                    let (scope, place) = (self.scope(site.probe), self.target(operand, &so_far)?);
                    let named = self
                        .shapes
                        .named(&scope, &ty.name)
                        .map_err(|error| self.at(&ty.span, error))?;
                    let shape = (1..ty.pointers).fold(named, |to, _| self.shapes.pointer_to(to));
                    Operand::PointerTo(Object {
                        place: place.unbounded(),
                        shape,
                        bits: None,
                    })
                }
            };
            so_far = so_far.start.min(span.start)..so_far.end.max(span.end);
        }
        Ok(operand)
    }

    fn member(
        &mut self,
        site: Site,
        mut operand: Operand<'d>,
        so_far: &Span,
        (name, span): (&str, &Span),
    ) -> Result<Object<'d>> {
        let whole = loop {
            match operand {
                Operand::Object(object) if self.has_members(&object) => break object,
                _ => operand = Operand::Object(self.first(site, operand, so_far)?.0),
            }
        };
        let (member, shape) = self
            .shapes
            .member(&whole.shape, name)
            .map_err(|error| self.at(span, error))?;
        Ok(Object {
            place: whole.place.beyond(member.bit_offset / 8),
            shape,
            bits: member
                .bits
                .map(|width| ((member.bit_offset % 8) as u8, width as u8)),
        })
    }

    /// Anything else that is no pointer or array gets the error for a missing member too.
    fn has_members(&mut self, object: &Object<'d>) -> bool {
        !matches!(self.shapes.ty(&object.shape).kind, TypeKind::Pointer { .. })
            && self.shapes.element(&object.shape).is_none()
    }

    /// What a pointer points to, or an array's first element and their number.
    pub fn first(
        &mut self,
        site: Site,
        operand: Operand<'d>,
        span: &Span,
    ) -> Result<(Object<'d>, Option<u32>)> {
        let (first, count) = match operand {
            Operand::PointerTo(target) => (target, None),
            Operand::Object(object) => {
                let scope = self.scope(site.probe);
                if let Some((shape, count)) = self.shapes.element(&object.shape) {
                    (Object { shape, ..object }, count)
                } else if let Some(shape) = self.shapes.pointee(&scope, &object.shape) {
                    let shape = shape.map_err(|error| self.at(span, error))?;
                    let place = self.target(Operand::Object(object), span)?;
                    (
                        Object {
                            place,
                            shape,
                            bits: None,
                        },
                        None,
                    )
                } else if let Ok((member, shape)) = self.shapes.member(&object.shape, "data_ptr") {
                    // A Rust slice.
                    let place = object.place.beyond(member.bit_offset / 8);
                    return self.first(
                        site,
                        Operand::Object(Object {
                            place,
                            shape,
                            bits: None,
                        }),
                        span,
                    );
                } else {
                    let (typed, ty) = (self.text(span), &self.shapes.ty(&object.shape).name);
                    let error = self.error(
                        span,
                        format!("`{typed}` is a `{ty}`, and no pointer or array"),
                    );
                    return Err(error
                        .help(format!(
                            "if it is an address, cast it: `((uint8_t *){typed})`"
                        ))
                        .into());
                }
            }
        };
        if self.shapes.ty(&first.shape).name == "void" {
            let typed = self.text(span);
            let error = self.error(
                span,
                format!("`{typed}` is a `void *`, which does not say what it points to"),
            );
            return Err(error
                .help(format!("cast it: `((uint8_t *){typed})[N]` is N bytes"))
                .into());
        }
        Ok((first, count))
    }

    /// Where a pointer, an array or an address in an integer leads.
    pub fn target(&mut self, operand: Operand<'d>, span: &Span) -> Result<Place> {
        match operand {
            Operand::PointerTo(target) => Ok(target.place),
            Operand::Object(array) if self.shapes.element(&array.shape).is_some() => {
                Ok(array.place)
            }
            operand => Ok(Place::Behind(Term::Leaf(self.load(operand, span)?.into()))),
        }
    }

    pub fn load(&mut self, operand: Operand<'d>, span: &Span) -> Result<Load> {
        let Operand::Object(Object { place, shape, bits }) = operand else {
            let error = self.error(span, "this cast or sum leads nowhere".into());
            return Err(error
                .help("follow it with `*`, `->` or `[ ]`, or use `(string)`")
                .into());
        };
        let ty = self.shapes.ty(&shape);
        let bytes = bits.map_or(ty.size, |(offset, width)| {
            (u32::from(offset) + u32::from(width)).div_ceil(8)
        });
        let (why, help) = match ty.kind {
            TypeKind::Float => (
                "and the target uses no floating point",
                "capture it, and use `tld query`",
            ),
            _ if !ty.is_number() || bytes > 8 => (
                "which no `s64` can hold",
                "name one of its members or elements",
            ),
            _ => {
                return Ok(Load {
                    place,
                    bytes,
                    signed: ty.is_signed(),
                    bits,
                });
            }
        };
        Err(self
            .error(span, format!("this is a `{}`, {why}", ty.name))
            .help(help)
            .into())
    }

    pub fn number(&mut self, site: Site, term: &Term<Path>) -> Result<Number> {
        term.try_map(&mut |path| {
            let operand = self.operand(site, path, path.steps.len())?;
            self.load(operand, &path.span)
        })
    }

    /// What a script reads: an integer, or where a string is.
    pub fn reading(&mut self, site: Site, path: &Path, as_text: bool) -> Result<Reading> {
        let operand = self.operand(site, path, path.steps.len())?;
        Ok(match as_text {
            true if let Some(contents) = self.contents_reading(&operand) => contents,
            true => Reading::Address(self.target(operand, &path.span)?),
            false => Reading::Number(self.load(operand, &path.span)?),
        })
    }
}

pub enum Reading {
    Number(Load),
    Address(Place),
    /// Of a Rust string or byte slice.
    Contents {
        pointer: Number,
        length: Number,
    },
}

impl Memory for Accesses<'_, '_, '_> {
    fn check(&mut self, site: Site, path: &Path, as_text: bool) -> Result<()> {
        self.reading(site, path, as_text).map(drop)
    }

    fn enumerator(&mut self, name: &str) -> Option<i64> {
        self.shapes.enumerator(name)
    }
}
