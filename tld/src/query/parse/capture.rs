//! `FUNCTION(EXPRESSION, ...)`, as `--capture` takes it, and the forms that lead to memory.

use std::sync::Arc;

use super::Parser;
use super::lex::{Lexer, Token};
use crate::error::{Error, Place, Placed, Result, Source};
use crate::query::syntax::{CaptureList, Expression, Form, PointerType, error_at};
use crate::select::Pattern;

const SHAPE: &str = "write `FUNCTION(EXPRESSION, ...)` or `FUNCTION:return(EXPRESSION, ...)`";

/// The longest text of one list.
const MAX_BYTES: usize = 4096;

pub fn parse_captures(written: &Placed<String>) -> Result<CaptureList> {
    let text = written.value.as_str();
    if text.len() > MAX_BYTES {
        let error = Error::new(format!("a capture is over the limit of {MAX_BYTES} bytes"));
        return Err(error.at(&written.place).help("split it into several"));
    }
    let is_as_typed = |place: &Place| place.source.text.get(place.range.clone()) == Some(text);
    let Place { source, range } = written
        .place
        .clone()
        .filter(is_as_typed)
        .unwrap_or_else(|| Place {
            source: Arc::new(Source {
                name: "--capture".into(),
                text: text.into(),
            }),
            range: 0..text.len(),
        });
    // The name of a C++ or Rust function may have parentheses too, so the list is found from its end.
    let mut depth = 0;
    let last_list = text.rfind(|letter| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth <= 0
    });
    let open = last_list
        .filter(|_| text.ends_with(')') && text.matches('(').count() == text.matches(')').count());
    let Some(open) = open.or(text.find('(')) else {
        return Err(error_at(&source, &range, "this does not say what to capture").help(SHAPE));
    };
    let named = text[..open].trim_end();
    let name_span = range.start..range.start + named.len();
    let (pattern, at_return) = match named.rsplit_once(':') {
        Some((pattern, "return")) if !pattern.ends_with(':') => (pattern, true),
        Some((pattern, "entry")) if !pattern.ends_with(':') => (pattern, false),
        Some((pattern, "exit" | "ret"))
            if !pattern.is_empty() && !pattern.ends_with(':') && pattern.contains(':') =>
        {
            let error = error_at(&source, &name_span, "a call has an `entry` and a `return`");
            return Err(error.help(format!("did you mean `{pattern}:return`?")));
        }
        _ => (named, false),
    };
    if pattern.is_empty() {
        return Err(error_at(&source, &range, "this names no function").help(SHAPE));
    }

    let mut parser = Parser {
        lexer: Lexer::within(&source, range.start + open + 1..range.end),
        depth: 0,
    };
    let expressions = parser.list()?;
    parser.expect(")", "close the list, or put `,` between its items")?;
    if parser.peek()?.0 != Token::End {
        return Err(parser
            .expected("the end")
            .help("put `,` between one function's list and the next"));
    }
    let place = Place {
        source: source.clone(),
        range: name_span,
    };
    Ok(CaptureList {
        pattern: Placed {
            value: Pattern::new(pattern),
            place: Some(place),
        },
        at_return,
        expressions,
        source,
    })
}

impl Parser<'_> {
    /// What follows `.` or `->`. The fields of a Rust tuple are called `__0` and so on.
    pub(super) fn member(&mut self, whole: Expression) -> Result<Expression> {
        self.lexer.skip_blanks()?;
        let (start, rest) = (self.lexer.position, self.lexer.rest());
        let length = rest.find(|it: char| !it.is_alphanumeric() && it != '_');
        let name = &rest[..length.unwrap_or(rest.len())];
        if name.is_empty() {
            return Err(self.expected("a member").help("write its name"));
        }
        self.lexer.position += name.len();
        let prefix = if name.starts_with(char::is_numeric) {
            "__"
        } else {
            ""
        };
        let (first, span) = (whole.span.start, start..self.lexer.position);
        self.node(
            first,
            Form::Member(whole.into(), [prefix, name].concat(), span),
        )
    }

    /// Takes `struct frame *)`, if words and stars come next.
    pub(super) fn pointer_type(&mut self) -> Result<Option<PointerType>> {
        let (mut ahead, mut words, mut pointers) = (self.lexer, Vec::new(), 0);
        let start = self.peek()?.1.start;
        loop {
            match ahead.token()? {
                (Token::Word("const" | "volatile"), _) => {}
                (Token::Word(word), _) if pointers == 0 => words.push(word),
                (Token::Symbol("*"), _) if !words.is_empty() => pointers += 1,
                (Token::Symbol(")"), span) if pointers > 0 => {
                    self.lexer = ahead;
                    return Ok(Some(PointerType {
                        name: words.join(" "),
                        pointers,
                        span: start..span.start,
                    }));
                }
                _ => return Ok(None),
            }
        }
    }
}
