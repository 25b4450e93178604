//! Expressions that name something in the traced program's memory, for `--capture` and scripts alike.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::arithmetic::{Binary, Integer, Unary};
use super::check::{parameter_slot, reserved_slot};
use super::script::{Site, Slot};
use super::syntax::{Expression, Form, PointerType, Span, error_at};
use crate::error::{Error, Result, Source};
use crate::schema::Probe;

/// What a name means is known here, but no type is.
#[derive(Clone, Debug)]
pub struct Path {
    pub root: Root,
    pub root_span: Span,
    pub steps: Vec<(Step, Span)>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Root {
    /// An argument or the result.
    Value(Slot),
    /// What is neither may be a variable of the program.
    Name(String),
    Address(i64),
    /// An argument or a result that this probe lacks.
    Missing,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// `.` and `->` alike follow pointers until there is a struct.
    Member(String),
    /// `*x` is `x[0]`.
    Index(Term<Path>),
    /// `x + n`
    Offset(Term<Path>),
    Cast(PointerType),
}

/// An index or a count, in 64 bits with a sign.
#[derive(Clone, Debug)]
pub enum Term<T> {
    Constant(i64),
    Leaf(Box<T>),
    Binary(Binary, Box<[Self; 2]>),
    Convert(Integer, Box<Self>),
}

impl<T> Term<T> {
    pub fn try_map<U, E>(&self, map: &mut impl FnMut(&T) -> Result<U, E>) -> Result<Term<U>, E> {
        Ok(match self {
            Self::Constant(value) => Term::Constant(*value),
            Self::Leaf(leaf) => Term::Leaf(map(leaf)?.into()),
            Self::Binary(operator, both) => {
                let both = [both[0].try_map(map)?, both[1].try_map(map)?];
                Term::Binary(*operator, both.into())
            }
            Self::Convert(ty, inner) => Term::Convert(*ty, inner.try_map(map)?.into()),
        })
    }

    pub fn any(&self, test: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Leaf(leaf) => test(leaf),
            Self::Binary(_, both) => both.iter().any(|term| term.any(test)),
            Self::Convert(_, inner) => inner.any(test),
        }
    }

    pub fn binary(operator: Binary, left: Self, right: Self) -> Self {
        match (left, right) {
            (Self::Constant(left), Self::Constant(right)) => {
                Self::Constant(operator.apply(Integer::S64, left, right))
            }
            (left, right) => Self::Binary(operator, [left, right].into()),
        }
    }
}

/// Why a path cannot be read at some probe.
pub enum Unreadable {
    /// The probe has nothing of that name.
    Absent(Error),
    /// It has, but the value cannot be had.
    Unknown(Error),
    /// The path makes no sense.
    Wrong(Error),
}

impl Unreadable {
    pub fn into_error(self) -> Error {
        let (Self::Absent(error) | Self::Unknown(error) | Self::Wrong(error)) = self;
        error
    }
}

impl From<Error> for Unreadable {
    fn from(error: Error) -> Self {
        Self::Wrong(error)
    }
}

/// What a script's paths are checked against: the program's types, or what a trace has captured.
pub trait Memory {
    /// Whether `path` is an integer at `site`, or a string if `as_text`.
    fn check(&mut self, site: Site, path: &Path, as_text: bool) -> Result<(), Unreadable>;
    /// One of the program's enumerators that no traced type has.
    fn enumerator(&mut self, name: &str) -> Option<i64>;
}

/// Makes the paths of one site.
pub struct PathReader<'a> {
    pub source: &'a Arc<Source>,
    pub probe: &'a Probe,
    pub site: Site,
    /// Whether a name is one of a script's own values.
    pub is_scripts: &'a dyn Fn(&str) -> bool,
}

impl PathReader<'_> {
    pub fn path(&self, expression: &Expression) -> Result<Path> {
        let span = &expression.span;
        let from = |root| Path {
            root,
            root_span: span.clone(),
            steps: Vec::new(),
            span: span.clone(),
        };
        let value = |slot: Option<Slot>| slot.map_or(Root::Missing, Root::Value);
        let (mut path, step, step_span) = match &expression.form {
            Form::Name(name, _) if (self.is_scripts)(name) => {
                let error = error_at(self.source, span, format!("`{name}` cannot lead to memory"));
                return Err(
                    error.help("use only arguments, `retval` and the program's variables here")
                );
            }
            Form::Name(name, keys) if keys.len() < 2 => {
                let slot = reserved_slot(self.probe, self.site, name)
                    .or_else(|| parameter_slot(self.probe, self.site, name).map(Some));
                let mut path = from(slot.map_or_else(|| Root::Name(name.clone()), value));
                let Some(index) = keys.first() else {
                    return Ok(path);
                };
                path.root_span.end = span.start + name.len();
                (path, Step::Index(self.term(index)?), span)
            }
            Form::Parameter(name) => {
                return Ok(from(value(parameter_slot(self.probe, self.site, name))));
            }
            Form::Member(whole, name, at) => (self.pointer(whole)?, Step::Member(name.clone()), at),
            Form::Follow(pointer) => (self.pointer(pointer)?, Step::Index(Term::Constant(0)), span),
            Form::Index(array, index) => {
                (self.pointer(array)?, Step::Index(self.term(index)?), span)
            }
            Form::PointerCast(ty, operand) => match operand.form {
                Form::Number(address, _) => {
                    (from(Root::Address(address)), Step::Cast(ty.clone()), span)
                }
                _ => (self.pointer(operand)?, Step::Cast(ty.clone()), span),
            },
            _ => {
                let error = error_at(
                    self.source,
                    span,
                    "this names nothing in the program's memory",
                );
                return Err(
                    error.help("write `*pointer`, `pointer->member`, `array[n]` or a variable")
                );
            }
        };
        path.span = span.clone();
        path.steps.push((step, step_span.clone()));
        Ok(path)
    }

    /// A path, to which a number may be added.
    fn pointer(&self, expression: &Expression) -> Result<Path> {
        let Form::Binary(operator @ (Binary::Add | Binary::Subtract), left, right) =
            &expression.form
        else {
            return self.path(expression);
        };
        let (mut path, mut offset) = (self.pointer(left)?, self.term(right)?);
        if *operator == Binary::Subtract {
            offset = Term::binary(Binary::Subtract, Term::Constant(0), offset);
        }
        path.steps
            .push((Step::Offset(offset), expression.span.clone()));
        Ok(path)
    }

    fn term(&self, expression: &Expression) -> Result<Term<Path>> {
        Ok(match &expression.form {
            Form::Number(value, _) => Term::Constant(*value),
            Form::Binary(operator, left, right) => {
                Term::binary(*operator, self.term(left)?, self.term(right)?)
            }
            Form::Unary(Unary::Negate, operand) => {
                Term::binary(Binary::Subtract, Term::Constant(0), self.term(operand)?)
            }
            Form::Cast(ty, operand) => Term::Convert(*ty, self.term(operand)?.into()),
            _ => Term::Leaf(self.path(expression)?.into()),
        })
    }
}

impl Path {
    /// Its root and first `steps` steps, spelt the same however they were written.
    pub fn spelling(&self, steps: usize) -> String {
        let mut text = match &self.root {
            Root::Value(Slot::Argument(index)) => format!("arg{index}"),
            Root::Value(_) => "retval".into(),
            Root::Name(name) => name.clone(),
            Root::Address(address) => format!("{address:#x}"),
            Root::Missing => "?".into(),
        };
        for (step, _) in &self.steps[..steps] {
            if let (Step::Member(_), Some(pointer)) = (step, text.strip_suffix("[0]")) {
                text.truncate(pointer.len());
            }
            text += &match step {
                Step::Member(name) => format!(".{name}"),
                Step::Index(index) => format!("[{index}]"),
                Step::Offset(offset) => format!("+{offset}"),
                Step::Cast(ty) => format!("({}{})", ty.name, "*".repeat(ty.pointers)),
            };
        }
        text
    }

    /// Whether it, or an index in it, starts from a value that passes the `test`.
    pub fn reads(&self, test: &dyn Fn(Slot) -> bool) -> bool {
        matches!(self.root, Root::Value(slot) if test(slot))
            || self.steps.iter().any(|(step, _)| match step {
                Step::Index(term) | Step::Offset(term) => term.any(&|path| path.reads(test)),
                Step::Member(_) | Step::Cast(_) => false,
            })
    }
}

impl Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.spelling(self.steps.len()))
    }
}

impl Display for Term<Path> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) => write!(out, "{value}"),
            Self::Leaf(path) => write!(out, "({path})"),
            Self::Binary(operator, both) => {
                write!(out, "({}{}{})", both[0], operator.symbol(), both[1])
            }
            Self::Convert(ty, inner) => write!(out, "({}){inner}", ty.name()),
        }
    }
}
