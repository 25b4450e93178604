//! Variables and aggregations, which are declared by being assigned.

use trace_buffer::table::{Column, Kind, MAX_KEYS, Statistic};

use super::names::is_reserved;
use crate::error::Result;
use crate::query::arithmetic::Integer;
use crate::query::script::{Row, Table, Type};
use crate::query::syntax::{Expression, Form, Syntax, error_at};

/// The most variables and aggregations in a script.
const MAX_TABLES: usize = 256;

pub const AGGREGATIONS: [(&str, Statistic); 7] = [
    ("count", Statistic::Count),
    ("sum", Statistic::Sum),
    ("avg", Statistic::Average),
    ("min", Statistic::Minimum),
    ("max", Statistic::Maximum),
    ("std", Statistic::Deviation),
    ("hist", Statistic::Histogram),
];

/// The statistic that assigning `value` keeps.
pub fn statistic_of(value: &Expression) -> Statistic {
    let mut known = AGGREGATIONS.iter();
    let found = known.find(|(name, _)| matches!(&value.form, Form::Call(call, _) if call == name));
    found.map_or(Statistic::Latest, |&(_, statistic)| statistic)
}

pub fn describe(statistic: Statistic) -> String {
    match AGGREGATIONS.iter().find(|(_, each)| *each == statistic) {
        Some((name, _)) => format!("`{name}()`"),
        None => "a variable".into(),
    }
}

#[derive(Default)]
pub struct Tables {
    pub list: Vec<Table>,
    /// For each `$` variable, the clause that it belongs to.
    owners: Vec<Option<usize>>,
}

impl Tables {
    pub fn declare(syntax: &Syntax) -> Result<Self> {
        let mut tables = Self::default();
        for (number, clause) in syntax.clauses.iter().enumerate() {
            let mut assignments = Vec::new();
            clause.walk(&mut |expression| {
                if let Form::Assign { target, value, .. } = &expression.form {
                    assignments.push((target, statistic_of(value)));
                }
            });
            for (target, statistic) in assignments {
                tables.add(syntax, number, target, statistic)?;
            }
        }
        Ok(tables)
    }

    fn add(
        &mut self,
        syntax: &Syntax,
        clause: usize,
        target: &Expression,
        statistic: Statistic,
    ) -> Result<()> {
        let refuse = |message: String, help: &str| {
            Err(error_at(&syntax.source, &target.span, message).help(help))
        };
        let (name, keys) = match &target.form {
            Form::Name(name, keys) if !is_reserved(name) => (name, keys),
            _ => {
                let help = "assign to a variable of your own, or compare with `==`";
                return refuse("this cannot be changed".into(), help);
            }
        };
        if let Some(known) = self.find(name, clause).map(|index| &self.list[index]) {
            if known.statistic == statistic {
                return Ok(());
            }
            let (was, is) = (describe(known.statistic), describe(statistic));
            let message = format!("`{name}` is {was} above, and {is} here");
            return refuse(message, "give each its own name");
        }
        let is_local = name.starts_with('$');
        if statistic != Statistic::Latest && !name.starts_with('@') {
            let help = format!("write `@{}`", name.trim_start_matches('$'));
            return refuse("an aggregation's name starts with `@`".into(), &help);
        } else if is_local && !keys.is_empty() {
            let help = "leave out the `$` to make it global";
            return refuse("a `$` variable has no keys".into(), help);
        } else if keys.len() > MAX_KEYS {
            let message = format!("a table has at most {MAX_KEYS} keys");
            return refuse(message, "combine some of them");
        } else if self.list.len() == MAX_TABLES {
            let message = format!("a script has at most {MAX_TABLES} variables and tables");
            return refuse(message, "use one variable with a key");
        }
        let mut keys = vec![Column::number(Kind::Signed); keys.len()];
        if statistic == Statistic::Histogram {
            keys.push(Column::number(Kind::Bucket));
        }
        self.list.push(Table {
            name: name.clone(),
            statistic,
            keys,
            value: Column::number(Kind::Signed),
        });
        self.owners.push(is_local.then_some(clause));
        Ok(())
    }

    /// The tables that a clause can see, with their indices.
    pub fn visible(&self, clause: usize) -> impl Iterator<Item = (usize, &Table)> {
        let tables = self.list.iter().enumerate();
        tables.filter(move |&(index, _)| self.owners[index].is_none_or(|owner| owner == clause))
    }

    pub fn find(&self, name: &str, clause: usize) -> Option<usize> {
        let found = self.visible(clause).find(|(_, table)| table.name == name);
        found.map(|(index, _)| index)
    }

    /// The `$` variables of a clause.
    pub fn locals(&self, clause: usize) -> impl Iterator<Item = Row> {
        let owned = (0..self.list.len()).filter(move |&index| self.owners[index] == Some(clause));
        owned.map(|table| Row {
            table,
            keys: Vec::new(),
        })
    }
}

/// Widens `column` to hold values of type `ty`, and says whether it now does.
pub fn widen(column: &mut Column, ty: Type) -> bool {
    let needed = match ty {
        Type::Integer(Integer::U64) => Column::number(Kind::Unsigned),
        Type::Integer(_) => Column::number(Kind::Signed),
        Type::Hex => Column::number(Kind::Hex),
        Type::Caller => Column::number(Kind::Caller),
        Type::Text(longest) => Column::text(longest),
    };
    *column = needed.max(*column);
    (column.kind == Kind::Text) == (needed.kind == Kind::Text)
}

/// The type of what is read from `column`.
pub fn type_of(column: Column) -> Type {
    match column.kind {
        Kind::Signed | Kind::Bucket => Type::Integer(Integer::S64),
        Kind::Unsigned => Type::Integer(Integer::U64),
        Kind::Hex => Type::Hex,
        Kind::Caller => Type::Caller,
        Kind::Text => Type::Text(column.words * 4 - 1),
    }
}
