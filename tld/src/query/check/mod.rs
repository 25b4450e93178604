//! A syntax tree and the probes of an image to a checked script.

mod expression;
mod memory;
mod names;
mod sites;
mod statement;
mod tables;

use std::collections::HashMap;

pub(super) use self::names::{parameter_slot, reserved_slot};
pub use self::sites::spellings;
pub(super) use self::tables::AGGREGATIONS;
use self::tables::Tables;
use super::paths::Memory;
use super::script::{Clause, Print, Reading, Script, Statement};
use super::syntax::{self, Span, Syntax, error_at};
use crate::error::{Error, Result, Warning};
use crate::schema::{Probe, Types};
use crate::select::Point;

/// After so many, more warnings tell a reader nothing new.
const MAX_WARNINGS: usize = 20;

/// What a script is checked against.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    pub probes: &'a [Probe],
    pub types: &'a Types,
    /// The most bytes that `(string)` reads.
    pub longest_text: u32,
}

pub fn check(syntax: &Syntax, image: Image<'_>, memory: &mut dyn Memory) -> Result<Script> {
    let sites = syntax.clauses.iter();
    let sites = sites.map(|clause| sites::find(syntax, clause, image.probes));
    let sites = sites.collect::<Result<Vec<_>>>()?;
    let mut tables = Tables::declare(syntax)?;

    // A variable may be read above the assignment that gives it its type. Types only ever widen,
    // so this ends, and the errors of the last pass are the real ones.
    loop {
        let before = tables.list.clone();
        let mut checker = Checker {
            syntax,
            image,
            memory,
            readings: Vec::new(),
            reading_numbers: HashMap::new(),
            tables: &mut tables,
            clause: Clause::default(),
            clause_number: 0,
            has_state: false,
            prints: Vec::new(),
            waits: false,
            warnings: Vec::new(),
            error: None,
        };
        let mut clauses = Vec::new();
        for (written, sites) in syntax.clauses.iter().zip(&sites) {
            checker.clause.sites = sites.clone();
            clauses.push(checker.clause(written));
        }
        if checker.tables.list != before {
            continue;
        }
        if let Some(error) = checker.error {
            return Err(error);
        }
        if let more @ 1.. = checker.warnings.len().saturating_sub(MAX_WARNINGS) {
            checker.warnings.truncate(MAX_WARNINGS);
            checker
                .warnings
                .push(Warning::new(format!("and {more} more")));
        }
        return Ok(Script {
            source: syntax.source.clone(),
            clauses,
            tables: before,
            prints: checker.prints,
            readings: checker.readings,
            waits: checker.waits,
            warnings: checker.warnings,
        });
    }
}

struct Checker<'a> {
    syntax: &'a Syntax,
    image: Image<'a>,
    memory: &'a mut dyn Memory,
    readings: Vec<Reading>,
    /// By probe, point, spelling, and whether a string is wanted.
    reading_numbers: HashMap<(usize, Point, String, bool), usize>,
    tables: &'a mut Tables,
    /// The clause that is being checked.
    clause: Clause,
    clause_number: usize,
    /// Whether a table, the time or the context has been used since this was last cleared.
    has_state: bool,
    prints: Vec<Print>,
    waits: bool,
    warnings: Vec<Warning>,
    /// The first error. Checking goes on past it, to learn the types of variables.
    error: Option<Error>,
}

impl Checker<'_> {
    fn error(&self, span: &Span, message: impl Into<String>) -> Error {
        error_at(&self.syntax.source, span, message)
    }

    fn recover<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error.get_or_insert(error)).ok()
    }

    fn clause(&mut self, written: &syntax::Clause) -> Clause {
        self.clause.span = written.span.clone();
        self.clause.begin = written.begin;
        self.clause.end = written.end;
        self.has_state = false;
        if let Some(predicate) = &written.predicate {
            let predicate = self.predicate(predicate);
            self.clause.predicate = self.recover(predicate);
        }
        self.clause.predicate_has_state = self.has_state;

        let locals = self.tables.locals(self.clause_number);
        let mut body: Vec<_> = locals.map(Statement::Delete).collect();
        body.extend(self.block(&written.body));
        self.clause.body = body;
        self.drop_unknown_sites();
        self.clause_number += 1;
        std::mem::take(&mut self.clause)
    }
}
