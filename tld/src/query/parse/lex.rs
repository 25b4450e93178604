//! Text to tokens.

use std::sync::Arc;

use crate::error::{Error, Result, Source};
use crate::query::arithmetic::Integer;
use crate::query::syntax::{Span, error_at};

/// Longest first, so that the first match is the right one.
const SYMBOLS: [&str; 45] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=", "->", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<", ">",
    "=", "?", ":", ",", ";", ".", "(", ")", "[", "]", "{", "}",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A keyword, or a name with its `@` or `$`.
    Word(&'a str),
    Number(i64, Integer),
    Text(Vec<u8>),
    Symbol(&'static str),
    End,
}

/// A position in a script. A probe is not made of tokens, so the parser says which it expects.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    source: &'a Arc<Source>,
    pub position: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    pub fn within(source: &'a Arc<Source>, span: Span) -> Self {
        Self {
            source,
            position: span.start,
            end: span.end,
        }
    }

    pub fn error(&self, span: &Span, message: impl Into<String>) -> Error {
        error_at(self.source, span, message)
    }

    fn error_from(&self, start: usize, message: impl Into<String>) -> Error {
        self.error(&(start..self.position), message)
    }

    pub fn rest(&self) -> &'a str {
        &self.source.text[self.position..self.end]
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.position += bytes;
        taken
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest();
        self.take(rest.find(|c| !wanted(c)).unwrap_or(rest.len()))
    }

    fn character(&mut self) -> Option<char> {
        let character = self.rest().chars().next()?;
        self.position += character.len_utf8();
        Some(character)
    }

    /// Skips white space and comments.
    pub fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take_while(|c| c.is_whitespace() || c == '\u{feff}');
            let (start, rest) = (self.position, self.rest());
            if rest.starts_with("//") || rest.starts_with('#') {
                self.take_while(|c| !matches!(c, '\n' | '\r'));
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let length = comment.find("*/").ok_or_else(|| {
                    self.error(&(start..start + 2), "this comment never ends")
                        .help("close it with `*/`")
                })?;
                self.take(length + 4);
            } else {
                return Ok(());
            }
        }
    }

    /// The text of a probe, which is empty if none comes next.
    pub fn probe(&mut self) -> Result<(&'a str, Span)> {
        self.skip_blanks()?;
        let start = self.position;
        let mut quoted = false;
        let text = self.take_while(|c| {
            quoted ^= c == '"';
            c != '\n' && (quoted || !(c.is_whitespace() || ",{}();/#".contains(c)))
        });
        if let Some((at, control)) = text.char_indices().find(|(_, c)| c.is_control()) {
            self.position = start + at + control.len_utf8();
            return Err(self.stray(control, start + at));
        }
        if quoted {
            let error = self.error_from(start, "this probe's quotation never ends");
            return Err(error.help("close it with `\"`"));
        }
        Ok((text, start..self.position))
    }

    pub fn token(&mut self) -> Result<(Token<'a>, Span)> {
        self.skip_blanks()?;
        let (start, rest) = (self.position, self.rest());
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let token = match self.character() {
            None => Token::End,
            Some('0'..='9') => {
                self.take_while(|c| in_word(c) || c == '.');
                self.number(&rest[..self.position - start], start)?
            }
            Some('"') => Token::Text(self.quoted('"', start)?),
            Some('\'') => match self.quoted('\'', start)?[..] {
                [byte] => Token::Number(byte.into(), Integer::S32),
                _ => {
                    let error = self.error_from(start, "single quotes hold one byte");
                    return Err(error.help("write a string in double quotes"));
                }
            },
            Some(first) if in_word(first) || matches!(first, '@' | '$') => {
                self.take_while(in_word);
                // A Rust path, or a C++ scope.
                while (self.rest().strip_prefix("::")).is_some_and(|rest| rest.starts_with(in_word))
                {
                    self.take(2);
                    self.take_while(in_word);
                }
                Token::Word(&rest[..self.position - start])
            }
            Some(other) => {
                let symbol = SYMBOLS.iter().find(|&&symbol| rest.starts_with(symbol));
                let symbol = symbol.ok_or_else(|| self.stray(other, start))?;
                self.position = start + symbol.len();
                Token::Symbol(symbol)
            }
        };
        Ok((token, start..self.position))
    }

    fn stray(&self, character: char, start: usize) -> Error {
        let message = format!("`{}` has no meaning here", character.escape_debug());
        self.error_from(start, message).help(match character {
            '“' | '”' | '‘' | '’' => "use a straight quotation mark",
            '\x1b' => "remove the terminal's colour codes",
            _ => "remove it, or put it in a string",
        })
    }

    /// Gives a constant the type that C does, where `long` has 64 bits.
    fn number(&self, text: &str, start: usize) -> Result<Token<'a>> {
        let lower = text.to_ascii_lowercase();
        let body = lower.trim_end_matches(['u', 'l']);
        let suffix = &lower[body.len()..];
        let (radix, digits) = match body.as_bytes() {
            [b'0', b'x', ..] => (16, &body[2..]),
            [b'0', b'b', ..] => (2, &body[2..]),
            [b'0', _, ..] => (8, &body[1..]),
            _ => (10, body),
        };
        let well_formed = ["", "u", "l", "ul", "lu", "ll", "ull", "llu"].contains(&suffix)
            && !digits.is_empty()
            && digits.chars().all(|digit| digit.is_digit(radix));
        if !well_formed {
            let error = self.error_from(start, format!("`{text}` is not an integer"));
            return Err(error.help(if text.contains('.') {
                "there is no floating point: scale the value up"
            } else {
                "write one as C does: 42, 0x2a, 052 or 0b101010"
            }));
        }
        let value = u64::from_str_radix(digits, radix).map_err(|_| {
            self.error_from(start, "this number needs more than 64 bits")
                .help(format!("the greatest is {}", u64::MAX))
        })?;
        let (unsigned, long) = (suffix.contains('u'), suffix.contains('l'));
        let ty = match value {
            ..=0x7fff_ffff if !unsigned && !long => Integer::S32,
            ..=0xffff_ffff if !long && (unsigned || radix != 10) => Integer::U32,
            ..=0x7fff_ffff_ffff_ffff if !unsigned => Integer::S64,
            _ => Integer::U64,
        };
        Ok(Token::Number(value as i64, ty))
    }

    fn quoted(&mut self, quote: char, start: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let here = self.position;
            match self.character() {
                None | Some('\n') => {
                    let error = self.error(&(start..here), "this quotation never ends");
                    return Err(error.help(format!("close it with `{quote}` on the same line")));
                }
                Some('\\') => bytes.push(self.escape(here)?),
                Some(found) if found == quote => break,
                Some(found) => bytes.extend(found.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        if quote == '"' && bytes.contains(&0) {
            let error = self.error_from(start, "a string cannot hold a zero byte");
            return Err(error.help("print one with `%c`"));
        }
        Ok(bytes)
    }

    fn escape(&mut self, start: usize) -> Result<u8> {
        let mut digits = |radix: u32, most: usize| {
            let rest = self.rest().chars();
            let length = rest.take(most).take_while(|c| c.is_digit(radix)).count();
            (length > 0).then(|| u8::from_str_radix(self.take(length), radix).ok())
        };
        let byte = digits(8, 3).unwrap_or_else(|| match self.character()? {
            'x' => {
                let rest = self.rest().chars();
                let length = rest.take(2).take_while(char::is_ascii_hexdigit).count();
                u8::from_str_radix(self.take(length), 16).ok()
            }
            'a' => Some(0x07),
            'b' => Some(0x08),
            'f' => Some(0x0c),
            'n' => Some(b'\n'),
            'r' => Some(b'\r'),
            't' => Some(b'\t'),
            'v' => Some(0x0b),
            plain @ ('\\' | '\'' | '"' | '?') => Some(plain as u8),
            _ => None,
        });
        byte.ok_or_else(|| {
            self.error_from(start, "this is not one of C's escapes")
                .help(r"write `\\` for a backslash")
        })
    }
}
