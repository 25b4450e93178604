//! Tokens to a syntax tree.

mod capture;
mod expression;
mod lex;

use std::sync::Arc;

pub use self::capture::parse_captures;
use self::lex::{Lexer, Token};
use super::syntax::{Clause, Expression, Form, Span, Statement, Syntax};
use crate::error::{Error, Result, Source};
use crate::select::Pattern;

/// How deeply blocks and expressions can nest. Each operator of a chain is one level.
pub const MAX_DEPTH: usize = 200;

/// The longest script. One in a trace is not trusted, and checking takes several passes.
const MAX_BYTES: usize = 256 << 10;

const KEYWORDS: [&str; 5] = ["if", "else", "print", "printf", "delete"];

pub fn parse(source: Arc<Source>) -> Result<Syntax> {
    if source.text.len() > MAX_BYTES {
        let (name, limit) = (&source.name, MAX_BYTES >> 10);
        let message = format!("the script `{name}` is over the limit of {limit} KiB");
        return Err(
            Error::new(message).help("check that this is the file you meant, or use wildcards")
        );
    }
    let mut parser = Parser {
        lexer: Lexer::within(&source, 0..source.text.len()),
        depth: 0,
    };
    let mut clauses = vec![parser.clause()?];
    while parser.goes_on()? {
        clauses.push(parser.clause()?);
    }
    Ok(Syntax { source, clauses })
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Result<(Token<'a>, Span)> {
        let mut ahead = self.lexer;
        ahead.token()
    }

    /// Takes the next token if it is this symbol or keyword.
    fn eat(&mut self, wanted: &str) -> Result<bool> {
        let (token, span) = self.peek()?;
        let found = matches!(token, Token::Symbol(text) | Token::Word(text) if text == wanted);
        if found {
            self.lexer.position = span.end;
        }
        Ok(found)
    }

    fn expect(&mut self, wanted: &str, help: &str) -> Result<()> {
        if self.eat(wanted)? {
            return Ok(());
        }
        Err(self.expected(&format!("`{wanted}`")).help(help))
    }

    fn expected(&self, what: &str) -> Error {
        let here = self.lexer.position;
        let (found, span) = match self.peek() {
            Err(error) => return error,
            Ok((Token::End, _)) => ("the end of the program".into(), here..here),
            Ok((Token::Text(_), span)) => ("a string".into(), span),
            Ok((Token::Number(..), span)) => ("a number".into(), span),
            Ok((Token::Word(text) | Token::Symbol(text), span)) => (format!("`{text}`"), span),
        };
        self.lexer
            .error(&span, format!("expected {what}, found {found}"))
    }

    fn too_deep(&self, span: &Span) -> Error {
        self.lexer
            .error(span, format!("this nests more than {MAX_DEPTH} deep"))
            .help("keep a part of it in a variable")
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.too_deep(&self.peek()?.1));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// The expression that runs from `start` to here.
    fn node(&self, start: usize, form: Form) -> Result<Expression> {
        let span = start..self.lexer.position;
        let operands = form.operands().into_iter();
        let height = 1 + operands.map(|each| each.height).max().unwrap_or(0);
        if height > MAX_DEPTH {
            return Err(self.too_deep(&span));
        }
        Ok(Expression { form, span, height })
    }

    fn goes_on(&mut self) -> Result<bool> {
        self.lexer.skip_blanks()?;
        while self.lexer.rest().starts_with(';') {
            self.lexer.position += 1;
            self.lexer.skip_blanks()?;
        }
        Ok(!self.lexer.rest().is_empty())
    }

    fn clause(&mut self) -> Result<Clause> {
        const SHAPE: &str = "a clause is `PROBE, ... [if PREDICATE] { ACTION; ... }`";
        let (_, span) = { self.lexer }.probe()?;
        let (mut begin, mut end, mut patterns) = (false, false, Vec::new());
        loop {
            let before = self.lexer;
            match self.lexer.probe()? {
                ("" | "if", _) => {
                    self.lexer = before;
                    return Err(self.expected("a probe").help(SHAPE));
                }
                ("BEGIN", _) => begin = true,
                ("END", _) => end = true,
                (text, span) => {
                    let inner = text.strip_prefix('"').and_then(|t| t.strip_suffix('"'));
                    let whole = inner.filter(|inner| !inner.contains('"'));
                    patterns.push((Pattern::new(whole.unwrap_or(text)), span));
                }
            }
            if !self.eat(",")? {
                break;
            }
        }
        let predicate = self.eat("if")?.then(|| self.expression()).transpose()?;
        self.expect("{", SHAPE)?;
        Ok(Clause {
            span,
            begin,
            end,
            patterns,
            predicate,
            body: self.block()?,
        })
    }

    /// The statements after a `{`.
    fn block(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            while self.eat(";")? {}
            if self.eat("}")? {
                return Ok(statements);
            }
            if self.peek()?.0 == Token::End {
                return Err(self.expected("`}`").help("close the block"));
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.eat("if")? {
            return self.nested(Self::conditional);
        }
        let (_, first) = self.peek()?;
        let statement = if self.eat("print")? {
            Statement::Print(first, self.printed()?)
        } else if self.eat("printf")? {
            let missing = self.expected("a format");
            let mut values = self.printed()?.into_iter();
            let format = values.next();
            let format = format.ok_or_else(|| missing.help(r#"write `printf "%d\n", arg0`"#))?;
            Statement::Printf(format, values.collect())
        } else if self.eat("delete")? {
            Statement::Delete(self.unary()?)
        } else {
            Statement::Expression(self.expression()?)
        };
        if self.eat(";")? || matches!(self.peek()?.0, Token::Symbol("}") | Token::End) {
            return Ok(statement);
        }
        if let Statement::Expression(Expression { form, span, .. }) = &statement
            && let Form::Name(name, _) = form
        {
            let error = self.lexer.error(span, format!("unknown action `{name}`"));
            let help = "use `print`, `printf`, `delete`, `if` or an assignment";
            return Err(error.help(help).suggest(name, KEYWORDS));
        }
        let error = self.expected("`;` or `}`");
        Err(error.help("put `;` between actions, and `,` between values"))
    }

    fn conditional(&mut self) -> Result<Statement> {
        const SHAPE: &str = "write `if CONDITION { ... } else { ... }`";
        let condition = self.expression()?;
        self.expect("{", SHAPE)?;
        let then = self.block()?;
        let otherwise = if !self.eat("else")? {
            Vec::new()
        } else if self.eat("if")? {
            vec![self.nested(Self::conditional)?]
        } else {
            self.expect("{", SHAPE)?;
            self.block()?
        };
        Ok(Statement::If(condition, then, otherwise))
    }

    fn at_end_of_statement(&self) -> Result<bool> {
        let (token, _) = self.peek()?;
        Ok(matches!(token, Token::Symbol(";" | "}") | Token::End))
    }

    /// The values of a `print`, with or without parentheses around them all.
    fn printed(&mut self) -> Result<Vec<Expression>> {
        let before = self.lexer;
        if self.eat("(")?
            && let Ok(values) = self.list_until(")")
            && self.at_end_of_statement()?
        {
            return Ok(values);
        }
        self.lexer = before;
        if self.at_end_of_statement()? {
            return Ok(Vec::new());
        }
        self.list()
    }
}
