//! The types of expressions, by C's rules.

use trace_buffer::table::Statistic;

use super::Checker;
use super::names::our_word;
use super::statement::ACTIONS;
use super::tables::{AGGREGATIONS, type_of, widen};
use crate::error::{Error, Result};
use crate::query::arithmetic::{Binary, Integer, Unary};
use crate::query::script::{NULL_TEXT, Number, Statement, Text, Type, Value};
use crate::query::syntax::{Expression, Form, Span};

pub enum Typed {
    Number(Number, Type),
    /// With the most bytes that it can have.
    Text(Text, u32),
}

impl Typed {
    pub fn integer(number: Number, ty: Integer) -> Self {
        Self::Number(number, Type::Integer(ty))
    }

    pub fn ty(&self) -> Type {
        match *self {
            Self::Number(_, ty) => ty,
            Self::Text(_, longest) => Type::Text(longest),
        }
    }
}

impl From<Typed> for Value {
    fn from(typed: Typed) -> Self {
        match typed {
            Typed::Number(number, _) => Self::Number(number),
            Typed::Text(text, _) => Self::Text(text),
        }
    }
}

impl Type {
    /// The type in which arithmetic sees a number.
    pub fn integer(self) -> Integer {
        match self {
            Self::Integer(integer) => integer,
            Self::Hex | Self::Caller | Self::Text(_) => Integer::U64,
        }
    }
}

fn convert(number: Number, from: Integer, to: Integer) -> Number {
    match number {
        Number::Constant(value) => Number::Constant(to.wrap(value)),
        _ if from == to || to.bits == 64 => number,
        _ => Number::Convert(to, number.into()),
    }
}

fn compare_with_zero(operator: Binary, number: Number) -> Number {
    Number::Binary(operator, Integer::S64, [number, Number::Constant(0)].into())
}

impl Checker<'_> {
    pub(super) fn number(&mut self, expression: &Expression) -> Result<(Number, Type)> {
        match self.expression(expression)? {
            Typed::Number(number, ty) => Ok((number, ty)),
            Typed::Text(..) => Err(self
                .error(&expression.span, "expected an integer, found a string")
                .help("a string can be compared, printed, kept or used as a key")),
        }
    }

    fn integer(&mut self, expression: &Expression) -> Result<(Number, Integer)> {
        let (number, ty) = self.number(expression)?;
        Ok((number, ty.integer()))
    }

    /// 1 if `expression` is not zero, else 0.
    fn truth(&mut self, expression: &Expression) -> Result<Number> {
        let (number, _) = self.number(expression)?;
        Ok(compare_with_zero(Binary::NotEqual, number))
    }

    pub(super) fn expression(&mut self, expression: &Expression) -> Result<Typed> {
        let span = &expression.span;
        match &expression.form {
            Form::Number(value, ty) => Ok(Typed::integer(Number::Constant(*value), *ty)),
            Form::Text(text) => Ok(Typed::Text(
                Text::Literal(text.as_slice().into()),
                text.len() as u32,
            )),
            Form::Name(name, keys) if !self.is_path(expression) => self.name(name, keys, span),
            Form::Name(..) | Form::Member(..) | Form::Follow(_) | Form::Index(..) => {
                self.path(expression, false)
            }
            Form::PointerCast(..) => Err(self
                .error(span, "this cast leads nowhere")
                .help("follow it with `*`, `->` or `[ ]`, or read text with `(string)`")),
            Form::Parameter(name) => self.parameter(name, span),
            Form::Call(name, arguments) => self.call(name, arguments, span),
            Form::Cast(to, operand) => self.cast(*to, operand),
            Form::CastToText(operand) => self.cast_to_text(operand, span),
            Form::SizeOf(operand) => self.integer(operand).map(|(_, ty)| {
                Typed::integer(Number::Constant((ty.bits / 8).into()), Integer::U64)
            }),
            Form::Unary(operator, operand) => self.unary(*operator, operand),
            Form::Binary(operator, left, right) => self.binary(*operator, left, right, span),
            Form::Both(left, right) => self.logical(left, right, false),
            Form::Either(left, right) => self.logical(left, right, true),
            Form::Choose(condition, then, otherwise) => {
                self.choose(condition, then, otherwise, span)
            }
            Form::Sequence(first, second) => self.sequence(first, second),
            Form::Assign {
                target,
                operator,
                value,
                gives_old,
            } => match self.assign(target, *operator, value, *gives_old)? {
                (Statement::Evaluate(Value::Number(number)), ty) => Ok(Typed::Number(number, ty)),
                _ => Err(self
                    .error(span, "this assignment has no value")
                    .help("make it an action of its own")),
            },
        }
    }

    fn cast(&mut self, to: Integer, operand: &Expression) -> Result<Typed> {
        let (number, from) = self.integer(operand)?;
        Ok(Typed::integer(convert(number, from, to), to))
    }

    fn cast_to_text(&mut self, operand: &Expression, span: &Span) -> Result<Typed> {
        let typed = match self.is_path(operand)
            || self.is_struct(operand)
            || matches!(operand.form, Form::PointerCast(..))
        {
            true => self.path(operand, true)?,
            false => self.expression(operand)?,
        };
        let text = match typed {
            text @ (Typed::Text(..) | Typed::Number(_, Type::Caller)) => return Ok(text),
            Typed::Number(Number::Input(index), _) => {
                let input = &mut self.clause.inputs[index];
                input.as_text.get_or_insert_with(|| span.clone());
                Text::Input(index)
            }
            Typed::Number(address, _) => {
                self.clause.computed_texts.push(span.clone());
                Text::At(address.into())
            }
        };
        let longest = self.image.longest_text.max(NULL_TEXT.len() as u32);
        Ok(Typed::Text(text, longest))
    }

    fn unary(&mut self, operator: Unary, operand: &Expression) -> Result<Typed> {
        let (number, ty) = self.integer(operand)?;
        let ty = match operator {
            Unary::Not => Integer::S32,
            _ => ty.promoted(),
        };
        let number = match number {
            Number::Constant(value) => Number::Constant(operator.apply(ty, value)),
            _ => Number::Unary(operator, ty, number.into()),
        };
        Ok(Typed::integer(number, ty))
    }

    fn binary(
        &mut self,
        operator: Binary,
        left: &Expression,
        right: &Expression,
        span: &Span,
    ) -> Result<Typed> {
        let compares = operator.is_comparison();
        match (self.expression(left)?, self.expression(right)?) {
            (Typed::Number(left, left_type), Typed::Number(mut right, right_type)) => {
                let ty = operator.working_type(left_type.integer(), right_type.integer());
                let left = convert(left, left_type.integer(), ty);
                if !operator.is_shift() {
                    right = convert(right, right_type.integer(), ty);
                }
                let number = match (left, right) {
                    (Number::Constant(left), Number::Constant(right)) => {
                        Number::Constant(operator.apply(ty, left, right))
                    }
                    (left, right) => Number::Binary(operator, ty, [left, right].into()),
                };
                let ty = if compares { Integer::S32 } else { ty };
                Ok(Typed::integer(number, ty))
            }
            (Typed::Text(left, _), Typed::Text(right, _)) if compares => {
                let order = Number::Order([left, right].into());
                let number = compare_with_zero(operator, order);
                Ok(Typed::integer(number, Integer::S32))
            }
            (Typed::Number(_, Type::Caller), _) | (_, Typed::Number(_, Type::Caller)) => Err(self
                .error(span, "`caller` gets its name only when it is shown")
                .help("print it, keep it or use it as a key")),
            _ if compares => Err(self.mixed(span)),
            _ => Err(self
                .error(span, format!("`{}` needs integers", operator.symbol()))
                .help("a string can be compared, printed, kept or used as a key")),
        }
    }

    fn mixed(&self, span: &Span) -> Error {
        self.error(span, "this mixes a string with an integer")
            .help("`(string)arg0` is the text that a pointer points to")
    }

    /// `||` if `either`, else `&&`.
    fn logical(&mut self, left: &Expression, right: &Expression, either: bool) -> Result<Typed> {
        let (left, _) = self.number(left)?;
        let right = self.truth(right)?;
        let choice = if either {
            [left, Number::Constant(1), right]
        } else {
            [left, right, Number::Constant(0)]
        };
        Ok(Typed::integer(Number::Choose(choice.into()), Integer::S32))
    }

    fn choose(
        &mut self,
        condition: &Expression,
        then: &Expression,
        otherwise: &Expression,
        span: &Span,
    ) -> Result<Typed> {
        let (condition, _) = self.number(condition)?;
        match (self.expression(then)?, self.expression(otherwise)?) {
            (Typed::Number(a, a_type), Typed::Number(b, b_type)) => {
                let (a_type, b_type) = (a_type.integer(), b_type.integer());
                let ty = a_type.common(b_type);
                let choice = [condition, convert(a, a_type, ty), convert(b, b_type, ty)];
                Ok(Typed::integer(Number::Choose(choice.into()), ty))
            }
            (Typed::Text(a, a_longest), Typed::Text(b, b_longest)) => Ok(Typed::Text(
                Text::Choose(condition.into(), [a, b].into()),
                a_longest.max(b_longest),
            )),
            _ => Err(self.mixed(span)),
        }
    }

    fn sequence(&mut self, first: &Expression, second: &Expression) -> Result<Typed> {
        let ((first, _), (second, ty)) = (self.number(first)?, self.number(second)?);
        Ok(Typed::Number(Number::Sequence([first, second].into()), ty))
    }

    fn call(&mut self, name: &str, arguments: &[Expression], span: &Span) -> Result<Typed> {
        let aggregations = AGGREGATIONS.map(|(name, _)| name);
        let error = match (name, arguments) {
            ("hex", [value]) => return Ok(Typed::Number(self.number(value)?.0, Type::Hex)),
            ("hex", _) => self
                .error(span, "`hex` takes one value")
                .help("write `hex(arg0)`"),
            _ if aggregations.contains(&name) => self
                .error(span, format!("`{name}` is an aggregation"))
                .help(format!("write `@NAME[KEY] = {name}(...)` as an action")),
            _ if ACTIONS.contains(&name) => self
                .error(span, format!("`{name}()` has no value"))
                .help("make it an action of its own"),
            _ => {
                let known = [&aggregations[..], &ACTIONS, &["hex", "print", "printf"]].concat();
                self.error(span, format!("unknown function `{name}`"))
                    .help(format!("there are {}", known.join(", ")))
                    .suggest(our_word(name), known)
            }
        };
        Err(error)
    }

    /// An assignment, and the type of what is assigned to.
    pub(super) fn assign(
        &mut self,
        target: &Expression,
        operator: Option<Binary>,
        value: &Expression,
        gives_old: bool,
    ) -> Result<(Statement, Type)> {
        let row = self.row(target)?;
        let table = row.table;
        if self.tables.list[table].statistic != Statistic::Latest {
            if operator.is_some() {
                let span = target.span.start..value.span.end;
                let error = self.error(&span, "an aggregation cannot be combined with an operator");
                return Err(error.help("assign it with `=`"));
            }
            return Ok((self.aggregate(row, value)?, Type::Integer(Integer::S64)));
        }
        let typed = match operator {
            None => self.expression(value)?,
            Some(_) => self.number(value).map(|(n, ty)| Typed::Number(n, ty))?,
        };
        let column = &mut self.tables.list[table].value;
        // The count of a shift has no bearing on the type of its result.
        let counted = match operator {
            Some(operator) if operator.is_shift() => Type::Integer(Integer::S64),
            _ => typed.ty(),
        };
        let (fits, ty) = (widen(column, counted), type_of(*column));
        if !fits {
            let name = &self.tables.list[table].name;
            let error = self.error(&value.span, format!("`{name}` holds a string elsewhere"));
            return Err(error.help("use another variable for integers"));
        }
        let statement = match typed {
            Typed::Text(text, _) => Statement::StoreText(row, text),
            Typed::Number(value, _) => Statement::Evaluate(Value::Number(Number::Assign {
                row,
                operator: operator.map(|operator| (operator, ty.integer())),
                value: value.into(),
                gives_old,
            })),
        };
        Ok((statement, ty))
    }
}
