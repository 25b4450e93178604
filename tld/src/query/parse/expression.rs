//! C's expressions.

use super::lex::{Lexer, Token};
use super::{KEYWORDS, Parser};
use crate::error::{Error, Result};
use crate::query::arithmetic::{Binary, Integer, Unary};
use crate::query::syntax::{Expression, Form, Span};

/// C's binary operators above `&&`, the loosest first.
const PRECEDENCE: [&[Binary]; 8] = {
    use Binary::*;
    [
        &[Or],
        &[Xor],
        &[And],
        &[Equal, NotEqual],
        &[Less, LessOrEqual, Greater, GreaterOrEqual],
        &[ShiftLeft, ShiftRight],
        &[Add, Subtract],
        &[Multiply, Divide, Remainder],
    ]
};

/// How the casts of C start that have more than one word, such as `(unsigned int)`.
const C_TYPE_WORDS: [&str; 5] = ["unsigned", "signed", "const", "char", "void"];

/// The operator that `symbol` spells, and how tightly it binds. `||` is 0 and `&&` is 1.
fn binary(symbol: &str) -> Option<(Binary, usize)> {
    PRECEDENCE.iter().zip(2..).find_map(|(operators, level)| {
        let operator = operators.iter().find(|each| each.symbol() == symbol)?;
        Some((*operator, level))
    })
}

impl<'a> Parser<'a> {
    pub(super) fn list(&mut self) -> Result<Vec<Expression>> {
        let mut items = vec![self.assignment()?];
        while self.eat(",")? {
            items.push(self.assignment()?);
        }
        Ok(items)
    }

    pub(super) fn list_until(&mut self, close: &str) -> Result<Vec<Expression>> {
        if self.eat(close)? {
            return Ok(Vec::new());
        }
        let items = self.nested(Self::list)?;
        self.expect(close, "close the list, or put `,` between its items")?;
        Ok(items)
    }

    pub(super) fn expression(&mut self) -> Result<Expression> {
        let mut left = self.assignment()?;
        while self.eat(",")? {
            let right = self.assignment()?;
            left = self.node(left.span.start, Form::Sequence(left.into(), right.into()))?;
        }
        Ok(left)
    }

    fn assignment(&mut self) -> Result<Expression> {
        let target = self.choice()?;
        let (Token::Symbol(symbol), span) = self.peek()? else {
            return Ok(target);
        };
        // Comparisons are parsed already, so a symbol that ends in `=` is an assignment.
        let Some(operator) = symbol.strip_suffix('=') else {
            return Ok(target);
        };
        self.lexer.position = span.end;
        let start = target.span.start;
        let form = Form::Assign {
            target: target.into(),
            operator: binary(operator).map(|(operator, _)| operator),
            value: self.nested(Self::assignment)?.into(),
            gives_old: false,
        };
        self.node(start, form)
    }

    fn choice(&mut self) -> Result<Expression> {
        let condition = self.operators(0)?;
        if !self.eat("?")? {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":", "write `CONDITION ? A : B`")?;
        let otherwise = self.nested(Self::choice)?;
        let start = condition.span.start;
        let form = Form::Choose(condition.into(), then.into(), otherwise.into());
        self.node(start, form)
    }

    /// A chain of the binary operators that bind at least as tightly as `loosest`.
    fn operators(&mut self, loosest: usize) -> Result<Expression> {
        let mut left = self.unary()?;
        while let (Token::Symbol(symbol), span) = self.peek()? {
            let (operator, level) = match (symbol, binary(symbol)) {
                ("||", _) => (None, 0),
                ("&&", _) => (None, 1),
                (_, Some((operator, level))) => (Some(operator), level),
                _ => break,
            };
            if level < loosest {
                break;
            }
            self.lexer.position = span.end;
            let right = self.nested(|parser| parser.operators(level + 1))?.into();
            let start = left.span.start;
            let form = match operator {
                Some(operator) => Form::Binary(operator, left.into(), right),
                None if level == 0 => Form::Either(left.into(), right),
                None => Form::Both(left.into(), right),
            };
            left = self.node(start, form)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Box<Expression>> {
        self.nested(Self::unary).map(Box::new)
    }

    pub(super) fn unary(&mut self) -> Result<Expression> {
        let before = self.lexer;
        let (token, span) = self.lexer.token()?;
        let form = match token {
            Token::Symbol("+") => Form::Unary(Unary::Plus, self.operand()?),
            Token::Symbol("-") => Form::Unary(Unary::Negate, self.operand()?),
            Token::Symbol("~") => Form::Unary(Unary::Complement, self.operand()?),
            Token::Symbol("!") => Form::Unary(Unary::Not, self.operand()?),
            Token::Symbol(step @ ("++" | "--")) => {
                let target = self.operand()?;
                self.step(step, target, false)?
            }
            Token::Symbol("*") => Form::Follow(self.operand()?),
            Token::Symbol("&") => {
                let error = self.lexer.error(&span, "there is no `&` for an address");
                return Err(error.help("name the value itself, or add to its pointer"));
            }
            Token::Symbol("(") => return self.parenthesized(span.start),
            Token::Word("sizeof") => self.size_of()?,
            Token::Number(value, ty) => Form::Number(value, ty),
            Token::Text(mut text) => {
                while let (Token::Text(more), span) = self.peek()? {
                    text.extend(more);
                    self.lexer.position = span.end;
                }
                Form::Text(text)
            }
            Token::Word(name) if !KEYWORDS.contains(&name) => self.named(name)?,
            _ => {
                self.lexer = before;
                let help = "write a number, a string, a name or `(`";
                return Err(self.expected("a value").help(help));
            }
        };
        let expression = self.node(span.start, form)?;
        self.postfix(expression)
    }

    fn postfix(&mut self, mut expression: Expression) -> Result<Expression> {
        loop {
            match self.peek()? {
                (Token::Symbol(step @ ("++" | "--")), span) => {
                    self.lexer.position = span.end;
                    let start = expression.span.start;
                    expression = self.node(start, self.step(step, expression.into(), true)?)?;
                }
                (Token::Symbol("." | "->"), span) => {
                    self.lexer.position = span.end;
                    expression = self.member(expression)?;
                }
                (Token::Symbol("["), span) => {
                    self.lexer.position = span.end;
                    let (start, index) = (expression.span.start, self.nested(Self::assignment)?);
                    self.expect("]", "close the index")?;
                    expression = self.node(start, Form::Index(expression.into(), index.into()))?;
                }
                _ => return Ok(expression),
            }
        }
    }

    fn step(&self, symbol: &str, target: Box<Expression>, gives_old: bool) -> Result<Form> {
        let one = self.node(target.span.start, Form::Number(1, Integer::S32))?;
        Ok(Form::Assign {
            target,
            operator: binary(&symbol[..1]).map(|(operator, _)| operator),
            value: one.into(),
            gives_old,
        })
    }

    fn named(&mut self, name: &str) -> Result<Form> {
        if name == "args" && self.eat(".")? {
            let (Token::Word(parameter), span) = self.peek()? else {
                return Err(self.expected("a name").help("write `args.NAME`"));
            };
            self.lexer.position = span.end;
            Ok(Form::Parameter(parameter.into()))
        } else if self.eat("(")? {
            Ok(Form::Call(name.into(), self.list_until(")")?))
        } else if self.eat("[")? {
            Ok(Form::Name(name.into(), self.list_until("]")?))
        } else {
            Ok(Form::Name(name.into(), Vec::new()))
        }
    }

    /// The word in `word)`, if that comes next, and the position after it.
    fn word_in_parentheses(mut ahead: Lexer<'a>) -> Result<Option<(&'a str, Lexer<'a>)>> {
        let (Token::Word(word), _) = ahead.token()? else {
            return Ok(None);
        };
        Ok((ahead.token()?.0 == Token::Symbol(")")).then_some((word, ahead)))
    }

    fn size_of(&mut self) -> Result<Form> {
        let mut ahead = self.lexer;
        if ahead.token()?.0 == Token::Symbol("(")
            && let Some((word, after)) = Self::word_in_parentheses(ahead)?
            && let Some(ty) = Integer::named(word)
        {
            self.lexer = after;
            return Ok(Form::Number((ty.bits / 8).into(), Integer::U64));
        }
        Ok(Form::SizeOf(self.operand()?))
    }

    fn unknown_type(&self, word: &str, span: &Span) -> Error {
        let error = self.lexer.error(span, format!("unknown type `{word}`"));
        error.help(format!("use {} or string", Integer::NAMES.join(", ")))
    }

    /// A cast or a group, after its `(`.
    fn parenthesized(&mut self, start: usize) -> Result<Expression> {
        if let Some(ty) = self.pointer_type()? {
            let operand = self.operand()?;
            return self.node(start, Form::PointerCast(ty, operand));
        }
        if let Some((word, after)) = Self::word_in_parentheses(self.lexer)? {
            let integer = Integer::named(word);
            if integer.is_some() || word == "string" {
                self.lexer = after;
                let operand = self.operand()?;
                return match integer {
                    Some(ty) => self.node(start, Form::Cast(ty, operand)),
                    None => self.node(start, Form::CastToText(operand)),
                };
            }
            if let (Token::Word(_) | Token::Number(..) | Token::Symbol("("), _) =
                { after }.token()?
            {
                let error = self.unknown_type(word, &(start..after.position));
                return Err(error.suggest(word, ["string"]));
            }
        }
        if let (Token::Word(word), span) = self.peek()?
            && C_TYPE_WORDS.contains(&word)
        {
            return Err(self.unknown_type(word, &span));
        }
        let mut inner = self.nested(Self::expression)?;
        self.expect(")", "close the parenthesis")?;
        inner.span = start..self.lexer.position;
        self.postfix(inner)
    }
}
