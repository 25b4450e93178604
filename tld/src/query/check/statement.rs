//! Actions.

use trace_buffer::table::Statistic;

use super::Checker;
use super::expression::Typed;
use super::tables::widen;
use crate::error::Result;
use crate::query::printf::{self, Piece};
use crate::query::script::{Item, Number, Print, Row, Statement, Text, Type, Value};
use crate::query::syntax::{self, Expression, Form, Span};

pub const ACTIONS: [&str; 3] = ["start", "stop", "exit"];

impl Checker<'_> {
    pub(super) fn predicate(&mut self, predicate: &Expression) -> Result<Number> {
        let mut local = None;
        predicate.walk(&mut |each| {
            if matches!(&each.form, Form::Name(name, _) if name.starts_with('$')) {
                local.get_or_insert(&each.span);
            }
        });
        if let Some(span) = local {
            let error = self.error(span, "a `$` variable exists only inside its block");
            return Err(error.help("test it with an `if` there"));
        }
        self.condition(predicate)
    }

    fn condition(&mut self, condition: &Expression) -> Result<Number> {
        let span = &condition.span;
        if let Form::Assign {
            target, operator, ..
        } = &condition.form
            && operator.is_none()
            && target.span.start == span.start
        {
            let error = self.error(span, "this condition is an assignment");
            return Err(error.help("compare with `==`, or put it in parentheses"));
        }
        Ok(self.number(condition)?.0)
    }

    pub(super) fn block(&mut self, written: &[syntax::Statement]) -> Vec<Statement> {
        let checked = written.iter().filter_map(|statement| {
            let statement = self.statement(statement);
            self.recover(statement)
        });
        checked.collect()
    }

    fn statement(&mut self, statement: &syntax::Statement) -> Result<Statement> {
        match statement {
            syntax::Statement::Expression(expression) => self.action(expression),
            syntax::Statement::Print(span, values) => self.print(span, None, values),
            syntax::Statement::Printf(format, values) => {
                self.print(&format.span, Some(format), values)
            }
            syntax::Statement::Delete(target) => {
                let row = self.row(target)?;
                if self.tables.list[row.table].statistic == Statistic::Histogram {
                    let error = self.error(&target.span, "a histogram cannot be deleted");
                    return Err(error.help("leave its values out with a predicate"));
                }
                Ok(Statement::Delete(row))
            }
            syntax::Statement::If(condition, then, otherwise) => {
                let condition = self.condition(condition);
                let condition = self.recover(condition).unwrap_or(Number::Constant(0));
                let then = self.block(then);
                Ok(Statement::If(condition, then, self.block(otherwise)))
            }
        }
    }

    fn action(&mut self, expression: &Expression) -> Result<Statement> {
        match &expression.form {
            Form::Assign {
                target,
                operator,
                value,
                gives_old,
            } => Ok(self.assign(target, *operator, value, *gives_old)?.0),
            Form::Call(name, arguments) if ACTIONS.contains(&name.as_str()) => {
                self.control(name, arguments, &expression.span)
            }
            _ => Ok(Statement::Evaluate(self.expression(expression)?.into())),
        }
    }

    fn control(&mut self, name: &str, arguments: &[Expression], span: &Span) -> Result<Statement> {
        if !arguments.is_empty() {
            let error = self.error(span, format!("`{name}` takes no values"));
            return Err(error.help(format!("write `{name}()`")));
        }
        if name != "exit" && (self.clause.begin || self.clause.end) {
            let error = self.error(span, format!("`{name}()` needs a probe"));
            return Err(error.help("a script with a `start()` waits for it; others start at once"));
        }
        self.waits |= name == "start";
        Ok(match name {
            "start" => Statement::Start,
            "stop" => Statement::Stop,
            _ => Statement::Exit,
        })
    }

    pub(super) fn aggregate(&mut self, mut row: Row, call: &Expression) -> Result<Statement> {
        let statistic = self.tables.list[row.table].statistic;
        let (number, ty) = match (statistic, &call.form.operands()[..]) {
            (Statistic::Count, []) => return Ok(Statement::Add(row, Number::Constant(1))),
            (Statistic::Count, _) => {
                let error = self.error(&call.span, "`count` takes no values");
                return Err(error.help("write `count()`, or add values up with `sum`"));
            }
            (_, [value]) => self.number(value)?,
            _ => {
                let error = self.error(&call.span, "this aggregation takes one value");
                return Err(error.help("give it one, such as `arg0` or `duration`"));
            }
        };
        if statistic == Statistic::Histogram {
            let bucket = Number::Bucket(ty.integer(), number.into());
            row.keys.push(Value::Number(bucket));
            return Ok(Statement::Add(row, Number::Constant(1)));
        }
        widen(&mut self.tables.list[row.table].value, ty);
        Ok(Statement::Add(row, number))
    }

    fn print(
        &mut self,
        span: &Span,
        format: Option<&Expression>,
        written: &[Expression],
    ) -> Result<Statement> {
        let values = written.iter().map(|value| self.expression(value));
        let values = values.collect::<Result<Vec<_>>>()?;
        let format = format.map(|format| self.format(format, written, &values));
        let items = values.iter().map(|value| match value {
            Typed::Text(Text::Literal(text), _) => Item::Literal(text.clone()),
            Typed::Text(Text::Probe, _) => Item::Probe,
            computed => Item::Computed(computed.ty()),
        });
        self.prints.push(Print {
            span: span.clone(),
            format: format.transpose()?,
            items: items.collect(),
        });
        let values = values.into_iter().map(Value::from).collect();
        Ok(Statement::Print(self.prints.len() - 1, values))
    }

    fn format(
        &self,
        format: &Expression,
        written: &[Expression],
        values: &[Typed],
    ) -> Result<Vec<Piece>> {
        let refuse = |span, message: &str, help: &str| Err(self.error(span, message).help(help));
        let Form::Text(text) = &format.form else {
            let help = r#"write `printf "%d\n", arg0`"#;
            return refuse(&format.span, "a format is a string in quotes", help);
        };
        let pieces = printf::parse(text).map_err(|message| {
            self.error(&format.span, message)
                .help("use %d, %u, %x, %X, %o, %b, %c, %s, %p or %%")
        })?;
        let mut given = written.iter().zip(values);
        for piece in &pieces {
            let Piece::Conversion(conversion) = piece else {
                continue;
            };
            let stars = std::iter::repeat_n(false, conversion.stars());
            for wants_text in stars.chain([conversion.letter == b's']) {
                let Some((Expression { span, .. }, value)) = given.next() else {
                    let message = "this format has more conversions than values";
                    return refuse(&format.span, message, "write `%%` for a percent sign");
                };
                match (wants_text, value.ty()) {
                    (true, Type::Integer(_) | Type::Hex) => {
                        let help = "use `%d`, or put `(string)` before a pointer";
                        return refuse(span, "`%s` needs a string, not an integer", help);
                    }
                    (false, Type::Text(_) | Type::Caller) => {
                        return refuse(span, "the format wants an integer here", "use `%s`");
                    }
                    _ => {}
                }
            }
        }
        match given.next() {
            Some((extra, _)) => {
                let message = "the format has no conversion for this value";
                refuse(&extra.span, message, "add one, such as `%d`")
            }
            None => Ok(pieces),
        }
    }
}
