//! Values that a script reads in the program's memory.

use super::Checker;
use super::expression::Typed;
use crate::error::Result;
use crate::query::arithmetic::Integer;
use crate::query::paths::{Path, PathReader, Root, Unreadable};
use crate::query::script::{Builtin, Number, Reading, Site, Slot};
use crate::query::syntax::{Expression, Form};
use crate::schema::TypeKind;

impl Checker<'_> {
    /// Whether `expression` goes through a pointer or into a value, or may be the program's variable.
    pub(super) fn is_path(&self, expression: &Expression) -> bool {
        match &expression.form {
            Form::Member(..) | Form::Follow(_) | Form::Index(..) => true,
            Form::Name(name, keys) => {
                !self.is_scripts(name)
                    && (keys.len() == 1 || keys.is_empty() && !self.is_value(name))
            }
            _ => false,
        }
    }

    /// Whether it is an argument or the result, and at some site a struct, as a Rust string is.
    pub(super) fn is_struct(&self, expression: &Expression) -> bool {
        matches!(expression.form, Form::Name(..) | Form::Parameter(_))
            && self.clause.sites.iter().any(|&site| {
                let field = match self.path_at(site, expression).map(|path| path.root) {
                    Ok(Root::Value(slot)) => slot.field(&self.image.probes[site.probe]),
                    _ => None,
                };
                field.is_some_and(|it| matches!(self.image.types[it.ty].kind, TypeKind::Struct(_)))
            })
    }

    fn path_at(&self, site: Site, expression: &Expression) -> Result<Path> {
        let reader = PathReader {
            source: &self.syntax.source,
            probe: &self.image.probes[site.probe],
            site,
            is_scripts: &|name| self.is_scripts(name),
        };
        reader.path(expression)
    }

    fn is_scripts(&self, name: &str) -> bool {
        name.starts_with(['@', '$'])
            || name == "probe"
            || Builtin::ALL.iter().any(|builtin| builtin.name() == name)
            || self.tables.find(name, self.clause_number).is_some()
    }

    /// With `as_text`, it is the address of a string.
    pub(super) fn path(&mut self, expression: &Expression, as_text: bool) -> Result<Typed> {
        if let Form::Name(name, keys) = &expression.form
            && let Some(value) = self.memory.enumerator(name).filter(|_| keys.is_empty())
            && !(self.clause.begin || self.clause.end)
        {
            return Ok(Typed::integer(Number::Constant(value), Integer::S64));
        }
        let (mut slots, mut unknown, mut absent) = (Vec::new(), None, None);
        for site in self.clause.sites.clone() {
            let path = self.path_at(site, expression)?;
            slots.push(match self.memory.check(site, &path, as_text) {
                Ok(()) => {
                    let key = (site.probe, site.point, path.to_string(), as_text);
                    let number = *self.reading_numbers.entry(key).or_insert_with(|| {
                        self.readings.push(Reading {
                            site,
                            path,
                            as_text,
                        });
                        self.readings.len() - 1
                    });
                    Some(Slot::Memory(number))
                }
                Err(Unreadable::Wrong(error)) => return Err(error),
                Err(Unreadable::Unknown(error)) => {
                    unknown.get_or_insert(error);
                    Some(Slot::Unknown)
                }
                Err(Unreadable::Absent(error)) => {
                    absent.get_or_insert(error);
                    None
                }
            });
        }
        if slots
            .iter()
            .any(|slot| matches!(slot, Some(Slot::Memory(_))))
        {
            let index = self.add_input(&expression.span, slots);
            return Ok(Typed::integer(Number::Input(index), Integer::S64));
        }
        Err(match (unknown, &expression.form, absent) {
            (Some(error), ..) => error,
            (_, Form::Name(name, _), absent) if !self.is_value(name) => {
                let error = self.unknown(name, &expression.span);
                absent
                    .filter(|it| it.has_suggestion() && !error.has_suggestion())
                    .unwrap_or(error)
            }
            (.., Some(error)) => error,
            _ => self
                .error(
                    &expression.span,
                    "`BEGIN` and `END` cannot read the program's memory",
                )
                .help("read it at a probe, and keep it in a variable"),
        })
    }
}
