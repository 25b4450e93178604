//! Finds a script's paths among what a trace has captured.

use std::sync::Arc;

use super::moment::number_of;
use crate::decode::{Held, Record, Value};
use crate::error::{Error, Source};
use crate::query::arithmetic::Integer;
use crate::query::paths::{Memory, Path, Root, Step, Term, Unreadable};
use crate::query::script::{Site, Slot};
use crate::query::syntax::error_at;
use crate::schema::{CaptureForm, Schema, TypeId, TypeKind};
use crate::select::Point;

/// A value of a record, and the way to a part of it.
pub struct Route {
    start: Start,
    steps: Vec<Descent>,
}

#[derive(Clone, Copy)]
enum Start {
    Value(Slot),
    Capture(usize),
}

enum Descent {
    Member(String),
    Index(Term<Route>),
}

pub struct Captured<'a> {
    pub schema: &'a Schema,
    pub source: &'a Arc<Source>,
}

impl Memory for Captured<'_> {
    fn check(&mut self, site: Site, path: &Path, as_text: bool) -> Result<(), Unreadable> {
        self.route(site, path, as_text).map(drop)
    }

    fn enumerator(&mut self, _: &str) -> Option<i64> {
        None
    }
}

/// For a script that has run on the target, and so has been checked against the program.
pub struct Trusted;

impl Memory for Trusted {
    fn check(&mut self, _: Site, _: &Path, _: bool) -> Result<(), Unreadable> {
        Ok(())
    }

    /// A path stands in for one, and has the same type.
    fn enumerator(&mut self, _: &str) -> Option<i64> {
        None
    }
}

impl Captured<'_> {
    pub fn route(&self, site: Site, path: &Path, as_text: bool) -> Result<Route, Unreadable> {
        let probe = &self.schema.probes[site.probe];
        let mut starts = Vec::new();
        for taken in (0..=path.steps.len()).rev() {
            let (spelling, next) = (path.spelling(taken), path.steps.get(taken));
            for (index, capture) in probe.captures(site.point).iter().enumerate() {
                let is_whole = capture.path == spelling;
                let is_meant = match capture.form {
                    CaptureForm::Text if is_whole && as_text && next.is_none() => {
                        let (start, steps) = (Start::Capture(index), Vec::new());
                        return Ok(Route { start, steps });
                    }
                    // `*frame` has `frame->id`.
                    CaptureForm::Value if matches!(next, Some((Step::Member(_), _))) => {
                        is_whole || capture.path.strip_suffix("[0]") == Some(&spelling)
                    }
                    CaptureForm::Value => is_whole,
                    CaptureForm::Elements => is_whole && (next.is_some() || as_text),
                    _ => false,
                };
                starts.extend(is_meant.then_some((Start::Capture(index), capture.ty, taken)));
            }
        }
        let field = match path.root {
            Root::Value(slot) => slot.field(probe).map(|field| (slot, field)),
            _ => None,
        };
        let known = field.filter(|(_, field)| !field.unknown);
        starts.extend(known.map(|(slot, field)| (Start::Value(slot), field.ty, 0)));
        for (start, ty, taken) in starts {
            if let Some(steps) = self.descend(site, ty, path, taken, as_text)? {
                return Ok(Route { start, steps });
            }
        }

        let text = |span: &std::ops::Range<usize>| &self.source.text[span.clone()];
        let (typed, name) = (text(&path.span), &probe.name);
        let point = if site.point == Point::Return {
            ":return"
        } else {
            ""
        };
        let cast = if as_text { "(string)" } else { "" };
        let error = self
            .error(
                path,
                format!("this trace has not captured `{typed}` in `{name}{point}`"),
            )
            .help(format!(
                "link with --capture '{name}{point}({cast}{typed})'"
            ));
        let others = probe
            .captures(site.point)
            .iter()
            .filter(|it| it.form.is_shown());
        let others: Vec<_> = others.map(|it| format!("`{}`", it.expression)).collect();
        let error = match others.is_empty() {
            true => error,
            false => error.note(format!("it has {}", others.join(", "))),
        };
        Err(match field {
            Some(_) => Unreadable::Unknown(error),
            None => Unreadable::Absent(error),
        })
    }

    fn error(&self, path: &Path, message: String) -> Error {
        error_at(self.source, &path.span, message)
    }

    /// The steps after the first `taken`, unless they lead out of a value of type `ty`.
    fn descend(
        &self,
        site: Site,
        mut ty: TypeId,
        path: &Path,
        taken: usize,
        as_text: bool,
    ) -> Result<Option<Vec<Descent>>, Unreadable> {
        let (types, mut steps) = (&self.schema.types, Vec::new());
        for (step, span) in &path.steps[taken..] {
            while let (Step::Member(_), TypeKind::Array { element, .. }) = (step, &types[ty].kind) {
                steps.push(Descent::Index(Term::Constant(0)));
                ty = *element;
            }
            match (step, &types[ty].kind) {
                (Step::Member(name), TypeKind::Struct(_) | TypeKind::Union(_)) => {
                    let found = types.member(ty, name);
                    ty = found
                        .map_err(|error| error.in_source(self.source, span))?
                        .ty;
                    steps.push(Descent::Member(name.clone()));
                }
                (Step::Index(index), TypeKind::Array { element, .. }) => {
                    let index = index.try_map(&mut |leaf| self.route(site, leaf, false))?;
                    steps.push(Descent::Index(index));
                    ty = *element;
                }
                _ => return Ok(None),
            }
        }
        let fits = match types[ty].kind {
            TypeKind::Array { element, .. } => as_text && types[element].size == 1,
            TypeKind::Struct(_) if as_text => {
                let mut captures = self.schema.probes[site.probe].captures(site.point).iter();
                return Ok(captures
                    .any(|it| it.ty == ty && !it.form.is_shown())
                    .then_some(steps));
            }
            _ => types[ty].is_number() && types[ty].size <= 8,
        };
        if !fits {
            let error = self.error(
                path,
                format!("this is a `{}`, which no `s64` can hold", types[ty].name),
            );
            return Err(error.help("name one of its members or elements").into());
        }
        Ok(Some(steps))
    }
}

impl Route {
    /// `entry` has the arguments, and may be `record` itself.
    pub fn follow<'a>(&self, entry: &Record<'a>, record: &Record<'a>) -> Option<Held<'a>> {
        let start = match self.start {
            Start::Value(Slot::Argument(index)) => entry.arguments().nth(index)?.value,
            Start::Value(_) => record.arguments().next()?.value,
            Start::Capture(index) => match record.capture(index)? {
                Held::Value(value) => value,
                text => return Some(text),
            },
        };
        let descend = |value: Value<'a>, step: &Descent| match step {
            Descent::Member(name) => {
                let mut members = value.named_members().into_iter();
                members.find_map(|(own, part)| (own == name).then_some(part))
            }
            Descent::Index(index) => {
                let index = evaluate(index, entry, record)?;
                value.elements().nth(index.try_into().ok()?)
            }
        };
        self.steps.iter().try_fold(start, descend).map(Held::Value)
    }

    pub fn number(&self, entry: &Record<'_>, record: &Record<'_>) -> Option<i64> {
        match self.follow(entry, record)? {
            Held::Value(value) => number_of(&value),
            Held::Text(_) => None,
        }
    }

    pub fn needs_entry(&self) -> bool {
        let in_index =
            |step: &Descent| matches!(step, Descent::Index(index) if index.any(&Self::needs_entry));
        matches!(self.start, Start::Value(Slot::Argument(_))) || self.steps.iter().any(in_index)
    }
}

fn evaluate(term: &Term<Route>, entry: &Record<'_>, record: &Record<'_>) -> Option<i64> {
    let inner = |term| evaluate(term, entry, record);
    Some(match term {
        Term::Constant(value) => *value,
        Term::Leaf(route) => route.number(entry, record)?,
        Term::Binary(operator, both) => {
            operator.apply(Integer::S64, inner(&both[0])?, inner(&both[1])?)
        }
        Term::Convert(ty, operand) => ty.wrap(inner(operand)?),
    })
}
