//! A script as it was written.

use std::ops::Range;
use std::sync::Arc;

use super::arithmetic::{Binary, Integer, Unary};
use crate::error::{Error, Placed, Source};
use crate::select::Pattern;

/// It is no reserved word: a variable or an argument of this name comes first.
pub const CALLER: &str = "caller";

/// Bytes of the script's text.
pub type Span = Range<usize>;

/// An error that points at `span`.
pub fn error_at(source: &Arc<Source>, span: &Span, message: impl Into<String>) -> Error {
    Error::new(message).in_source(source, span)
}

#[derive(Debug)]
pub struct Syntax {
    pub source: Arc<Source>,
    pub clauses: Vec<Clause>,
}

#[derive(Debug)]
pub struct Clause {
    /// Its first probe.
    pub span: Span,
    pub begin: bool,
    pub end: bool,
    pub patterns: Vec<(Pattern, Span)>,
    pub predicate: Option<Expression>,
    pub body: Vec<Statement>,
}

#[derive(Debug)]
pub enum Statement {
    Expression(Expression),
    /// The keyword, then the values.
    Print(Span, Vec<Expression>),
    /// The format, then its values.
    Printf(Expression, Vec<Expression>),
    Delete(Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
}

#[derive(Debug)]
pub struct Expression {
    pub form: Form,
    pub span: Span,
    /// The levels of the tree from here down.
    pub height: usize,
}

type Operand = Box<Expression>;

#[derive(Debug)]
pub enum Form {
    Number(i64, Integer),
    Text(Vec<u8>),
    /// A name with its `@` or `$`, and its keys.
    Name(String, Vec<Expression>),
    /// `args.name`
    Parameter(String),
    /// `a.b` or `a->b`, and where the member's name is.
    Member(Operand, String, Span),
    /// `*a`
    Follow(Operand),
    /// `a[b]`, where `a` is more than a name.
    Index(Operand, Operand),
    PointerCast(PointerType, Operand),
    Call(String, Vec<Expression>),
    Cast(Integer, Operand),
    CastToText(Operand),
    SizeOf(Operand),
    Unary(Unary, Operand),
    Binary(Binary, Operand, Operand),
    Both(Operand, Operand),
    Either(Operand, Operand),
    Choose(Operand, Operand, Operand),
    Sequence(Operand, Operand),
    /// `=`, `+=` and the like. `x++` is `x += 1` that gives the old value.
    Assign {
        target: Operand,
        operator: Option<Binary>,
        value: Operand,
        gives_old: bool,
    },
}

/// `struct frame *`
#[derive(Clone, Debug)]
pub struct PointerType {
    /// Its words, but for qualifiers.
    pub name: String,
    pub pointers: usize,
    pub span: Span,
}

/// What one `--capture` asks for.
#[derive(Debug)]
pub struct CaptureList {
    pub source: Arc<Source>,
    pub pattern: Placed<Pattern>,
    pub at_return: bool,
    pub expressions: Vec<Expression>,
}

impl Form {
    pub fn operands(&self) -> Vec<&Expression> {
        match self {
            Self::Number(..) | Self::Text(_) | Self::Parameter(_) => Vec::new(),
            Self::Name(_, list) | Self::Call(_, list) => list.iter().collect(),
            Self::Cast(_, a) | Self::CastToText(a) | Self::SizeOf(a) | Self::Unary(_, a) => vec![a],
            Self::Member(a, ..) | Self::Follow(a) | Self::PointerCast(_, a) => vec![a],
            Self::Binary(_, a, b)
            | Self::Index(a, b)
            | Self::Both(a, b)
            | Self::Either(a, b)
            | Self::Sequence(a, b)
            | Self::Assign {
                target: a,
                value: b,
                ..
            } => vec![a, b],
            Self::Choose(a, b, c) => vec![a, b, c],
        }
    }
}

impl Syntax {
    /// Whether `clause` has the word `caller`, and no variable of the script takes it.
    pub fn reads_caller(&self, clause: &Clause) -> bool {
        let is_word = |it: &Expression| matches!(&it.form, Form::Name(name, _) if name == CALLER);
        let (mut is_read, mut is_assigned) = (false, false);
        clause.walk(&mut |each| is_read |= is_word(each));
        for clause in self.clauses.iter().filter(|_| is_read) {
            clause.walk(&mut |each| {
                is_assigned |= matches!(&each.form, Form::Assign { target, .. } if is_word(target));
            });
        }
        is_read && !is_assigned
    }
}

impl Clause {
    /// Calls `visit` with every expression in the clause, outer ones first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expression)) {
        self.predicate.iter().for_each(|root| root.walk(visit));
        self.body.iter().for_each(|statement| statement.walk(visit));
    }
}

impl Statement {
    fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expression)) {
        match self {
            Self::Expression(root) | Self::Delete(root) => root.walk(visit),
            Self::Print(_, values) | Self::Printf(_, values) => {
                values.iter().for_each(|value| value.walk(visit));
            }
            Self::If(condition, then, otherwise) => {
                condition.walk(visit);
                then.iter().chain(otherwise).for_each(|s| s.walk(visit));
            }
        }
    }
}

impl Expression {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expression)) {
        visit(self);
        for operand in self.form.operands() {
            operand.walk(visit);
        }
    }
}
