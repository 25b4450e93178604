//! Values that a script reads in the program's memory.

use super::Checker;
use super::expression::Typed;
use crate::error::Result;
use crate::query::arithmetic::Integer;
use crate::query::paths::{PathReader, Unreadable};
use crate::query::script::{Builtin, Number, Reading, Slot};
use crate::query::syntax::{Expression, Form};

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
            let reader = PathReader {
                source: &self.syntax.source,
                probe: &self.image.probes[site.probe],
                site,
                is_scripts: &|name| self.is_scripts(name),
            };
            let path = reader.path(expression)?;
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
