//! A key's value. What its quotes, commas and comments mean depends on what the key takes.

use std::path::{Path, PathBuf};

use crate::error::{Error, Place, Placed, Result};

pub type Text = Placed<String>;

#[derive(Clone, Debug)]
pub enum Value {
    /// The rest of an INI line, with its quotes and comment still on.
    Line(Text),
    /// Text that needs no more reading: a `<<<` block, a TOML value, or a flag's argument.
    Exact(Text),
    /// A TOML array, and where it is.
    Array(Vec<Text>, Place),
}

impl Value {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Line(text) | Self::Exact(text) => text.place.as_ref(),
            Self::Array(_, place) => Some(place),
        }
    }

    pub fn bytes(&self) -> usize {
        self.place().map_or(0, |place| place.range.len())
    }

    /// One value, such as a number or a path.
    pub fn one(&self) -> Result<Text> {
        let text = match self {
            Self::Line(text) => text.part(unquoted(without_comment(&text.value))),
            Self::Exact(text) => text.part(text.value.trim()),
            Self::Array(items, _) if items.len() == 1 => items[0].clone(),
            Self::Array(_, place) => {
                return Err(Error::new("this key takes one value, not a list").at(place));
            }
        };
        if text.value.is_empty() {
            return Err(Error::new("a value is missing")
                .at(self.place())
                .help("give one, or remove the key"));
        }
        Ok(text)
    }

    /// Items between commas. A comma inside quotes or brackets separates nothing.
    pub fn list(&self) -> Result<Vec<Text>> {
        let (text, lines) = match self {
            Self::Array(items, _) => return Ok(items.clone()),
            Self::Line(text) => (text, vec![without_comment(&text.value)]),
            Self::Exact(text) => (text, text.value.lines().map(without_comment).collect()),
        };
        let items = lines.into_iter().flat_map(split_at_commas).map(unquoted);
        let items = items.filter(|item| !item.is_empty());
        Ok(items.map(|item| text.part(item)).collect())
    }

    /// As [`Self::list`], for items that hold no commas even if the whole list is in quotes.
    pub fn names(&self) -> Result<Vec<Text>> {
        let items = self.list()?;
        let names = items.iter().flat_map(|item| {
            let names = split_at_commas(&item.value).into_iter();
            let names = names.filter(|name| !name.is_empty());
            names.map(|name| item.part(name))
        });
        Ok(names.collect())
    }

    /// Words as a shell would split them. Each item of an array is one word.
    pub fn words(&self) -> Result<Vec<String>> {
        let line = match self {
            Self::Array(items, _) => {
                return Ok(items.iter().map(|item| item.value.clone()).collect());
            }
            Self::Exact(text) => &text.value,
            Self::Line(text) => {
                let line = without_comment(&text.value).trim_end_matches(',');
                // `"-O2 -g"` is two flags in quotes, and `"-I/my files"` is one.
                let inside = unquoted(line);
                if inside.contains(" -") { inside } else { line }
            }
        };
        shlex::split(&keep_path_backslashes(line)).ok_or_else(|| {
            Error::new("a quote in these flags is never closed")
                .at(self.place())
                .help("close it, or put a backslash before it")
        })
    }

    /// Lines of C, such as `"#include <a.h>", "#include <b.h>"`.
    pub fn c_lines(&self) -> Result<Vec<Text>> {
        let text = match self {
            Self::Array(items, _) => return Ok(items.clone()),
            Self::Exact(text) => return Ok(vec![text.clone()]),
            Self::Line(text) => text,
        };
        if !text.value.starts_with(['#', '"', '\'']) {
            return self.list();
        }
        let mut rest = text.value.as_str();
        let mut lines = Vec::new();
        while let Some((inside, after)) = quoted_c(rest) {
            lines.push(text.part(inside));
            rest = after.trim_start().trim_start_matches([',', ' ', '\t']);
        }
        if lines.is_empty() {
            refuse_open_quote(text)?;
            let comment = [" ;", "\t;", " # ", "\t# "].map(|mark| rest.find(mark));
            let end = comment
                .into_iter()
                .flatten()
                .find(|&end| is_whole(&rest[..end]));
            lines.push(text.part(rest[..end.unwrap_or(rest.len())].trim_end()));
        }
        Ok(lines)
    }

    /// C statements, in which `;` starts a comment only where it cannot end a statement.
    pub fn c_code(&self) -> Result<Text> {
        let text = match self {
            Self::Line(text) => text,
            Self::Exact(text) => return Ok(text.clone()),
            Self::Array(..) => return self.one(),
        };
        let code = text.value.as_str();
        if let Some((inside, _)) = quoted_c(code) {
            return Ok(text.part(inside));
        }
        refuse_open_quote(text)?;
        let ends = code.match_indices([';', '#']).map(|(end, _)| &code[..end]);
        let mut ends = ends
            .filter(|before| before.ends_with([' ', '\t']))
            .take(MAX_TRIES);
        let before =
            ends.find(|before| before.trim_end().ends_with([';', '}']) && is_whole(before));
        Ok(text.part(before.unwrap_or(code).trim_end()))
    }
}

impl Text {
    /// `part` must be a slice of this text. The result points at just that, where it can.
    pub(super) fn part(&self, part: &str) -> Self {
        let offset = (part.as_ptr() as usize).wrapping_sub(self.value.as_ptr() as usize);
        let mut place = self.place.clone();
        // TOML's escapes make a value differ from what is in the file.
        let as_typed = |place: &&mut Place| place.range.len() == self.value.len();
        if let Some(place) = place.as_mut().filter(as_typed)
            && offset <= self.value.len()
        {
            let start = place.range.start + offset;
            place.range = start..start + part.len();
        }
        let value = part.into();
        Self { value, place }
    }

    pub(super) fn with<T>(&self, value: T) -> Placed<T> {
        let place = self.place.clone();
        Placed { value, place }
    }

    /// The path that this names: beside the file that it is written in, if it exists there.
    pub(super) fn existing_path(&self) -> PathBuf {
        let file = self
            .place
            .as_ref()
            .map(|place| Path::new(&place.source.name));
        let folders = [file.and_then(Path::parent), Some(Path::new(""))];
        let spellings = [self.value.clone(), self.value.replace('\\', "/")];
        let folders = folders.into_iter().flatten();
        folders
            .flat_map(|folder| spellings.iter().map(|name| folder.join(name)))
            .find(|path| path.exists())
            .unwrap_or_else(|| self.new_path())
    }

    /// A path from the current folder, which need not exist.
    pub(super) fn new_path(&self) -> PathBuf {
        match self.place {
            Some(_) => self.value.replace('\\', "/").into(),
            None => self.value.clone().into(),
        }
    }
}

/// Each character that is outside quotes, with how many brackets are open before it.
fn outside_quotes(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut depth, mut angles, mut previous) = (None, 0_usize, 0_usize, ' ');
    let last = ['"', '\''].map(|quote| text.rfind(quote));
    text.char_indices().filter_map(move |(index, letter)| {
        let before = std::mem::replace(&mut previous, letter);
        let closes = |which: usize| last[which].is_some_and(|last| last > index);
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (Some(_), _) => {}
            (None, '"') if closes(0) => quote = Some(letter),
            // An apostrophe within a word is no quote.
            (None, '\'') if closes(1) && !before.is_alphanumeric() => quote = Some(letter),
            (None, _) => {
                let open = depth + angles;
                match letter {
                    '(' | '[' | '{' => depth += 1,
                    ')' | ']' | '}' => depth = depth.saturating_sub(1),
                    // Inside other brackets these may be operators, as in `a->b`.
                    _ if depth > 0 => {}
                    '<' if !["operator", "operator<"]
                        .iter()
                        .any(|name| text[..index].ends_with(name)) =>
                    {
                        angles += 1
                    }
                    '>' => angles = angles.saturating_sub(1),
                    _ => {}
                }
                return Some((index, letter, open));
            }
        }
        None
    })
}

pub fn without_comment(text: &str) -> &str {
    let starts_word = |index: usize| index == 0 || text[..index].ends_with([' ', '\t', ',']);
    let comment = outside_quotes(text)
        .find(|&(index, letter, _)| letter == ';' || (letter == '#' && starts_word(index)));
    text[..comment.map_or(text.len(), |(index, ..)| index)].trim()
}

pub fn split_at_commas(text: &str) -> Vec<&str> {
    let commas = outside_quotes(text).filter(|&(_, letter, depth)| letter == ',' && depth == 0);
    let ends = commas.map(|(index, ..)| index).chain([text.len()]);
    let mut start = 0;
    ends.map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim())
        .collect()
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| {
        let inside = text.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inside.contains(quote)).then_some(inside)
    };
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// Splits quoted C from what follows it. rtems-tld knows no escapes, so the C may hold the same quote.
fn quoted_c(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| "\"'".contains(*first))?;
    let body = &text[1..];
    let ends = body.match_indices(quote);
    let splits = ends.map(|(end, _)| (&body[..end], &body[end + 1..]));
    let mut splits = splits.filter(|(_, after)| {
        let after = after.trim_start();
        let next = after.strip_prefix(',').map(str::trim_start);
        let next_line = next.is_some_and(|next| next.starts_with(['"', '\'']));
        let after = next.unwrap_or(after);
        next_line || after.is_empty() || after.starts_with([';', '#'])
    });
    let whole = splits
        .clone()
        .take(MAX_TRIES)
        .find(|(inside, _)| is_whole(inside));
    whole.or_else(|| splits.next_back())
}

/// How many places on one line are tried as the end of its C, before the last is taken.
const MAX_TRIES: usize = 64;

/// Whether C could end here: no string, parenthesis or brace is open.
fn is_whole(code: &str) -> bool {
    let (mut quote, mut depth) = (None, 0);
    let mut letters = code.chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (_, '\\') => drop(letters.next()),
            (Some(open), _) if letter == open => quote = None,
            (None, '"' | '\'') => quote = Some(letter),
            (None, '(' | '{') => depth += 1,
            (None, ')' | '}') => depth -= 1,
            _ => {}
        }
    }
    quote.is_none() && depth <= 0
}

fn refuse_open_quote(text: &Text) -> Result<()> {
    if text.value.starts_with(['"', '\'']) {
        return Err(Error::new("this quote is never closed")
            .at(&text.place)
            .help("end the line with the same quote, or use a `<<<CODE` block"));
    }
    Ok(())
}

/// To a shell `-Iinc\board` is `-Iincboard`, which nobody means.
fn keep_path_backslashes(line: &str) -> String {
    let mut kept = String::new();
    let mut letters = line.chars().peekable();
    let mut in_quotes = false;
    while let Some(letter) = letters.next() {
        in_quotes ^= matches!(letter, '"' | '\'');
        let in_path = |next: &char| next.is_alphanumeric() || "._".contains(*next);
        match letter {
            '\\' if !in_quotes && letters.peek().is_some_and(in_path) => kept.push('/'),
            '\\' => kept.extend([letter].into_iter().chain(letters.next())),
            _ => kept.push(letter),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Value {
        Value::Line(text.to_owned().into())
    }

    fn values(items: Result<Vec<Text>>) -> Vec<String> {
        items.unwrap().into_iter().map(|item| item.value).collect()
    }

    #[test]
    fn lists() {
        for (typed, items) in [
            ("a, b,\t; it's c, isn't it", &["a", "b"][..]),
            ("a,,b # c", &["a", "b"]),
            ("'my, file.ini', \"x;y\"", &["my, file.ini", "x;y"]),
            ("int, void (*)(int, int)", &["int", "void (*)(int, int)"]),
            (
                "max<a, b>, operator<<, f",
                &["max<a, b>", "operator<<", "f"],
            ),
            ("fbt:\"ns::*\", c#/d", &["fbt:\"ns::*\"", "c#/d"]),
        ] {
            assert_eq!(values(line(typed).list()), items, "{typed}");
        }
    }

    #[test]
    fn lines_of_c() {
        for (typed, lines) in [
            ("'#define F(a, b) a, b'", &["#define F(a, b) a, b"][..]),
            (r##""#include "a.h"" ; "why""##, &[r##"#include "a.h""##]),
            (r##""#define A "x", "y"""##, &[r##"#define A "x", "y""##]),
            ("'#define A', \"#define B\",", &["#define A", "#define B"]),
            ("#define S(x) #x ; why", &["#define S(x) #x"]),
            ("'#include <a.h>\"'", &["#include <a.h>\""]),
            ("a.h, <b.h> # why", &["a.h", "<b.h>"]),
        ] {
            assert_eq!(values(line(typed).c_lines()), lines, "{typed}");
        }
    }

    #[test]
    fn statements_keep_their_semicolons() {
        for (typed, code) in [
            ("int a; int b ;", "int a; int b ;"),
            ("f(); ; why", "f();"),
            ("for (; ; ) {} # why", "for (; ; ) {}"),
            (r#""puts(" ; x");" ; why"#, r#"puts(" ; x");"#),
        ] {
            assert_eq!(line(typed).c_code().unwrap().value, code);
        }
    }

    #[test]
    fn flags_stay_whole() {
        for (typed, words) in [
            ("-Wl,-z,now -DA=1 ; why", &["-Wl,-z,now", "-DA=1"][..]),
            ("\"-O2 -g\"", &["-O2", "-g"]),
            ("\"-I/my files\"", &["-I/my files"]),
            (r#"-Iinc\board -DS=\"x\""#, &["-Iinc/board", "-DS=\"x\""]),
        ] {
            assert_eq!(line(typed).words().unwrap(), words, "{typed}");
        }
    }
}
