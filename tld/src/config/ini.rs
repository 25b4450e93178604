//! An INI file, as sections. What values mean is left to [`Value`].
//!
//! rust-ini reads it a line at a time, since it knows neither places, `<<<` blocks nor all of the
//! dialect's comments.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use ::ini::{Ini, ParseOption};

use super::section::{Content, Entry, Section};
use super::value::{Text, Value, without_comment};
use crate::error::{Error, Place, Result, Source};

/// The longest line outside a `<<<` block, in bytes.
pub const MAX_LINE: usize = 64 << 10;

/// Sections with the same name are merged.
pub fn parse(source: &Arc<Source>, file: usize) -> Result<Vec<Rc<Section>>> {
    let mut sections: Vec<(Text, Vec<Entry>)> = Vec::new();
    let mut by_name = HashMap::new();
    let mut current = None;
    let mut lines = source.text.split_inclusive('\n');
    while let Some(line) = lines.next().map(str::trim) {
        if line.is_empty() || line.starts_with([';', '#']) {
            continue;
        }
        if line.len() > MAX_LINE {
            let place = format!("{:?}", place(source, line));
            let message = format!("{place}: the line is over the limit of {MAX_LINE} bytes");
            return Err(Error::new(message).help("repeat the key on several lines"));
        }
        if line.starts_with('[') {
            let name = section_name(source, line)?;
            current = Some(
                *by_name.entry(name.value.to_lowercase()).or_insert_with(|| {
                    sections.push((name, Vec::new()));
                    sections.len() - 1
                }),
            );
            continue;
        }
        let entry = entry(source, line, &mut lines)?;
        let section = current.ok_or_else(|| {
            Error::new(format!("`{}` is outside any section", entry.key.value))
                .at(&entry.key.place)
                .help("put a line such as `[tracer]` above it")
        })?;
        sections[section].1.push(entry);
    }
    let sections = sections.into_iter();
    Ok(sections
        .map(|(name, entries)| Section::new(name, entries, file))
        .collect())
}

/// Quotes and backslashes are left in, as their meaning depends on the key.
fn read(line: &str) -> Option<Ini> {
    let options = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        ..ParseOption::default()
    };
    // rust-ini would end the key of `ns::f = ...` at its colon. Only lengths are taken from it.
    Ini::load_from_str_opt(&line.replace(':', "_"), options).ok()
}

fn section_name(source: &Arc<Source>, line: &str) -> Result<Text> {
    let length = read(without_comment(line)).and_then(|read| {
        let mut named = read.iter().filter_map(|(name, keys)| Some((name?, keys)));
        match (named.next()?, named.next()) {
            ((name, keys), None) if !name.is_empty() && keys.is_empty() => Some(name.len()),
            _ => None,
        }
    });
    let name = length.and_then(|length| line[1..].trim_start().get(..length));
    let name = name.ok_or_else(|| {
        Error::new("this is not a section's heading")
            .at(&place(source, line))
            .help("write `[name]` on a line of its own")
    })?;
    Ok(text(source, name))
}

fn entry<'a>(
    source: &'a Arc<Source>,
    line: &'a str,
    following: &mut impl Iterator<Item = &'a str>,
) -> Result<Entry> {
    let parts = read(line).and_then(|read| {
        let (key, value) = read.section(None::<&str>)?.iter().next()?;
        line.get(..key.len())
            .zip(line.get(line.len() - value.len()..))
    });
    let (key, value) = parts.ok_or_else(|| {
        Error::new("expected `key = value`")
            .at(&place(source, line))
            .help("a list goes on by repeating its key, and a comment starts with `;` or `#`")
    })?;
    let value = match value.strip_prefix("<<<") {
        Some(tag) => Value::Exact(block(source, without_comment(tag), value, following)?),
        None => Value::Line(text(source, value)),
    };
    Ok(Entry::new(text(source, key), Content::Value(value)))
}

/// The lines up to one that holds only `tag`.
fn block<'a>(
    source: &'a Arc<Source>,
    tag: &str,
    opening: &str,
    following: &mut impl Iterator<Item = &'a str>,
) -> Result<Text> {
    let mut start = None;
    for line in following.filter(|_| !tag.is_empty()) {
        let end = place(source, line).range.start;
        let start = *start.get_or_insert(end);
        let rest = line.trim().strip_prefix(tag);
        if rest.is_some_and(|rest| rest.is_empty() || is_comment(rest)) {
            return Ok(text(source, source.text[start..end].trim_end_matches('\n')));
        }
    }
    Err(Error::new("this block never ends")
        .at(&place(source, opening))
        .help("a block that starts with `<<<CODE` ends at a line that holds only `CODE`"))
}

fn is_comment(rest: &str) -> bool {
    rest.starts_with([' ', '\t']) && rest.trim_start().starts_with([';', '#'])
}

/// `part` must be a slice of the source's text.
fn place(source: &Arc<Source>, part: &str) -> Place {
    let start = part.as_ptr() as usize - source.text.as_ptr() as usize;
    Place {
        source: source.clone(),
        range: start..start + part.len(),
    }
}

fn text(source: &Arc<Source>, part: &str) -> Text {
    Text {
        value: part.into(),
        place: Some(place(source, part)),
    }
}
