//! The formats of `printf`.

/// The greatest width or precision of a conversion.
pub const MAX_WIDTH: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Literal(Vec<u8>),
    Conversion(Conversion),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversion {
    pub flags: Vec<u8>,
    pub width: Option<Amount>,
    pub precision: Option<Amount>,
    /// The bits that `h` or `hh` narrows the value to. The other size letters change nothing.
    pub narrowed: Option<u32>,
    /// One of `duxXobcsp`.
    pub letter: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Fixed(usize),
    /// `*`
    Given,
}

impl Conversion {
    /// How many values come before its own, for its `*`s.
    pub fn stars(&self) -> usize {
        let amounts = [self.width, self.precision].into_iter();
        amounts.filter(|&each| each == Some(Amount::Given)).count()
    }
}

/// Splits a format, or says what is wrong with it.
pub fn parse(mut rest: &[u8]) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        pieces.push(if let Some(after) = rest.strip_prefix(b"%%") {
            rest = after;
            Piece::Literal(b"%".into())
        } else if let Some(after) = rest.strip_prefix(b"%") {
            rest = after;
            Piece::Conversion(conversion(&mut rest)?)
        } else {
            Piece::Literal(take_while(&mut rest, |byte| byte != b'%').into())
        });
    }
    Ok(pieces)
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let length = rest.iter().take_while(|&&byte| wanted(byte)).count();
    let (taken, after) = rest.split_at(length);
    *rest = after;
    taken
}

fn conversion(rest: &mut &[u8]) -> Result<Conversion, String> {
    let flags = take_while(rest, |byte| b"-+ 0#".contains(&byte)).into();
    let width = amount(rest)?;
    let mut precision = None;
    if let Some(after) = rest.strip_prefix(b".") {
        *rest = after;
        precision = amount(rest)?.or(Some(Amount::Fixed(0)));
    }
    let narrowed = match take_while(rest, |byte| b"hljzt".contains(&byte)) {
        b"h" => Some(16),
        b"hh" => Some(8),
        _ => None,
    };
    let (letter, after) = match *rest {
        // Plan 9 takes `u` for a flag.
        [b'u', b'd', after @ ..] => (b'u', after),
        [b'u', letter @ (b'x' | b'X' | b'o'), after @ ..] => (*letter, after),
        [b'i', after @ ..] => (b'd', after),
        [letter, after @ ..] if b"duxXobcsp".contains(letter) => (*letter, after),
        [letter, ..] => return Err(format!("there is no `%{}`", letter.escape_ascii())),
        [] => return Err("the format ends inside a conversion".into()),
    };
    *rest = after;
    Ok(Conversion {
        flags,
        width,
        precision,
        narrowed,
        letter,
    })
}

fn amount(rest: &mut &[u8]) -> Result<Option<Amount>, String> {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Ok(Some(Amount::Given));
    }
    match String::from_utf8_lossy(take_while(rest, |byte| byte.is_ascii_digit())) {
        digits if digits.is_empty() => Ok(None),
        digits => match digits.parse() {
            Ok(amount @ ..=MAX_WIDTH) => Ok(Some(Amount::Fixed(amount))),
            _ => Err(format!("a width or precision is at most {MAX_WIDTH}")),
        },
    }
}
