//! A checked script: what the evaluator runs on the host, and what is rendered as C for a target.

use std::rc::Rc;
use std::sync::Arc;

use trace_buffer::table::{Column, Shape, Statistic};

use super::arithmetic::{Binary, Integer, Unary};
use super::paths::Path;
use super::printf::Piece;
use super::syntax::Span;
use crate::error::{Source, Warning};
use crate::select::Point;

/// What `(string)` makes of a null pointer.
pub const NULL_TEXT: &str = "(null)";

#[derive(Debug)]
pub struct Script {
    pub source: Arc<Source>,
    pub clauses: Vec<Clause>,
    pub tables: Vec<Table>,
    pub prints: Vec<Print>,
    pub readings: Vec<Reading>,
    /// It calls `start()`, so nothing is recorded or printed until then.
    pub waits: bool,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Default)]
pub struct Clause {
    /// Its first probe.
    pub span: Span,
    pub begin: bool,
    pub end: bool,
    /// Where it runs, in the order of the probes.
    pub sites: Vec<Site>,
    /// The arguments and results that it reads.
    pub inputs: Vec<Input>,
    /// The first use of each built-in variable.
    pub builtins: Vec<(Builtin, Span)>,
    /// Where `(string)` is used on anything but an input.
    pub computed_texts: Vec<Span>,
    pub predicate: Option<Number>,
    /// Whether the predicate uses a table, the time or the context, which a target must lock.
    pub predicate_has_state: bool,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    pub probe: usize,
    pub point: Point,
    /// It was named by its alias, whose arguments are the ones that count.
    pub aliased: bool,
}

#[derive(Debug)]
pub struct Input {
    /// Its first use.
    pub span: Span,
    /// Its first use as a string, if there is one.
    pub as_text: Option<Span>,
    /// What it is at each of the clause's sites. Where it is nothing, it reads as 0.
    pub slots: Vec<Option<Slot>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Argument(usize),
    Caller,
    Result,
    /// One of the script's readings.
    Memory(usize),
    /// Something in memory that cannot be had at this site. No checked clause has one.
    Unknown,
}

/// Something that a clause reads in the program's memory, at one of its sites.
#[derive(Debug)]
pub struct Reading {
    pub site: Site,
    pub path: Path,
    /// It is a string that is wanted, and its address that stands for it.
    pub as_text: bool,
}

impl Input {
    pub fn is_in_memory(&self) -> bool {
        let mut slots = self.slots.iter();
        slots.any(|slot| matches!(slot, Some(Slot::Memory(_))))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Task,
    Time,
    Cpu,
    Duration,
    Interrupt,
    Priority,
    RealPriority,
}

impl Builtin {
    pub const ALL: [Self; 7] = [
        Self::Task,
        Self::Time,
        Self::Cpu,
        Self::Duration,
        Self::Interrupt,
        Self::Priority,
        Self::RealPriority,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Task => "pid",
            Self::Time => "time",
            Self::Cpu => "machno",
            Self::Duration => "duration",
            Self::Interrupt => "irq",
            Self::Priority => "priority",
            Self::RealPriority => "real_priority",
        }
    }
}

impl Clause {
    pub fn uses(&self, wanted: Builtin) -> bool {
        self.builtins.iter().any(|(builtin, _)| *builtin == wanted)
    }

    /// What its inputs are at its site number `site`.
    pub fn slots(&self, site: usize) -> impl Iterator<Item = Option<Slot>> {
        self.inputs.iter().map(move |input| input.slots[site])
    }
}

/// An aggregation or a variable. One without keys has one row at most.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// With its `@` or `$`.
    pub name: String,
    pub statistic: Statistic,
    /// A histogram's last key is the bucket.
    pub keys: Vec<Column>,
    pub value: Column,
}

impl Table {
    /// Whether it is printed at the end.
    pub fn is_shown(&self) -> bool {
        self.name.starts_with('@')
    }

    /// The name at the start of its rows.
    pub fn title(&self) -> &str {
        let bare = self.name.strip_prefix('@').filter(|bare| !bare.is_empty());
        bare.unwrap_or(&self.name)
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape {
            name: self.title().as_bytes(),
            statistic: self.statistic,
            keys: &self.keys,
            value: self.value,
        }
    }
}

/// A `print` or `printf`, less the expressions that give its values.
#[derive(Clone, Debug)]
pub struct Print {
    pub span: Span,
    pub format: Option<Vec<Piece>>,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Literal(Rc<[u8]>),
    Probe,
    Computed(Type),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Integer(Integer),
    /// A `u64` that is shown in hexadecimal.
    Hex,
    /// A `u64` that is shown as a call site.
    Caller,
    /// A string of at most so many bytes.
    Text(u32),
}

#[derive(Debug)]
pub enum Statement {
    Evaluate(Value),
    StoreText(Row, Text),
    /// Adds a data point to an aggregation.
    Add(Row, Number),
    Delete(Row),
    /// An index into the prints, and a value for each item.
    Print(usize, Vec<Value>),
    If(Number, Vec<Statement>, Vec<Statement>),
    Start,
    Stop,
    Exit,
}

#[derive(Debug)]
pub struct Row {
    pub table: usize,
    pub keys: Vec<Value>,
}

#[derive(Debug)]
pub enum Value {
    Number(Number),
    Text(Text),
}

/// An integer expression. Operands are evaluated from left to right.
#[derive(Debug)]
pub enum Number {
    Constant(i64),
    Input(usize),
    Builtin(Builtin),
    Read(Row),
    Convert(Integer, Box<Number>),
    Unary(Unary, Integer, Box<Number>),
    Binary(Binary, Integer, Box<[Number; 2]>),
    /// -1, 0 or 1, as the first string sorts before, with or after the second.
    Order(Box<[Text; 2]>),
    Choose(Box<[Number; 3]>),
    Sequence(Box<[Number; 2]>),
    /// The histogram's bucket for a value of this type.
    Bucket(Integer, Box<Number>),
    Assign {
        row: Row,
        operator: Option<(Binary, Integer)>,
        value: Box<Number>,
        gives_old: bool,
    },
}

/// A string expression.
#[derive(Debug)]
pub enum Text {
    Literal(Rc<[u8]>),
    Probe,
    /// The running task's name, or else its id in eight hex digits.
    TaskName,
    /// What an input points to.
    Input(usize),
    /// What is at a computed address.
    At(Box<Number>),
    Read(Row),
    Choose(Box<Number>, Box<[Text; 2]>),
}
