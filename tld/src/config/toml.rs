//! A TOML file, as the sections that an INI file would have: its top level is `[tracer]`.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use ::toml::Spanned;
use ::toml::de::{DeTable, DeValue};

use super::keys;
use super::section::{Content, Entry, Section, plain_key};
use super::value::{Text, Value};
use crate::error::{Error, Place, Result, Source};

const METADATA: [&str; 3] = ["package", "metadata", "tld"];

pub fn parse(source: &Arc<Source>, file: usize) -> Result<Vec<Rc<Section>>> {
    Converter { source, file }.sections(&document(source)?)
}

/// The sections of a Cargo manifest's `[package.metadata.tld]`, if it has that table.
pub fn parse_manifest(source: &Arc<Source>, file: usize) -> Result<Option<Vec<Rc<Section>>>> {
    let document = document(source)?;
    let metadata = METADATA.iter().try_fold(&document, |table, name| {
        table.get(*name)?.get_ref().as_table()
    });
    let converter = Converter { source, file };
    metadata.map(|table| converter.sections(table)).transpose()
}

/// Parses any TOML file of the user's, with help for the usual slips.
pub fn document(source: &Arc<Source>) -> Result<DeTable<'_>> {
    let document = DeTable::parse(&source.text).map_err(|error| {
        let range = error.span().unwrap_or_default();
        let after_backslash = source.text.as_bytes()[..range.start].ends_with(b"\\");
        let rest = source.text.get(range.start..).unwrap_or_default();
        let help = if after_backslash || error.message().contains("unicode") {
            "put text with backslashes in 'single quotes'"
        } else if rest.starts_with(|letter: char| letter.is_whitespace() && !letter.is_ascii()) {
            "this is a no-break space or the like: type a plain one"
        } else {
            "this file is read as TOML: text needs quotes, and a comment starts with `#`"
        };
        let source = source.clone();
        Error::new(error.message())
            .at(&Place { source, range })
            .help(help)
    })?;
    Ok(document.into_inner())
}

struct Converter<'a> {
    source: &'a Arc<Source>,
    file: usize,
}

impl Converter<'_> {
    /// A table whose name is no key is a section that others may refer to.
    fn sections(&self, top: &DeTable<'_>) -> Result<Vec<Rc<Section>>> {
        let (mut sections, mut tracer) = (Vec::new(), Vec::new());
        for (key, value) in self.in_order(top) {
            let name = plain_key(&key.value);
            match value.get_ref().as_table() {
                Some(table) if name == "tracer" => tracer.extend(self.entries(table)?),
                Some(table) if !keys::all_names().any(|known| known == name) => {
                    sections.push(self.section(key, table)?);
                }
                _ => tracer.push(self.entry(key, value)?),
            }
        }
        sections.insert(
            0,
            Section::new(self.text("tracer", 0..0), tracer, self.file),
        );
        Ok(sections)
    }

    fn section(&self, name: Text, table: &DeTable<'_>) -> Result<Rc<Section>> {
        Ok(Section::new(name, self.entries(table)?, self.file))
    }

    fn entries(&self, table: &DeTable<'_>) -> Result<Vec<Entry>> {
        let pairs = self.in_order(table).into_iter();
        pairs.map(|(key, value)| self.entry(key, value)).collect()
    }

    fn entry(&self, key: Text, value: &Spanned<DeValue<'_>>) -> Result<Entry> {
        let tables = self.tables(&key, value.get_ref());
        let content = match value.get_ref() {
            _ if !tables.is_empty() => {
                let sections = tables
                    .into_iter()
                    .map(|(name, table)| self.section(name, table));
                Content::Tables(sections.collect::<Result<_>>()?)
            }
            DeValue::Array(items) => {
                let items = items.iter().map(|item| self.scalar(item));
                let items = items.collect::<Result<_>>()?;
                Content::Value(Value::Array(items, self.place(value.span())))
            }
            _ => Content::Value(Value::Exact(self.scalar(value)?)),
        };
        Ok(Entry::new(key, content))
    }

    /// The tables of `[key]`, of `[[key]]`, or of `[key.a]` and `[key.b]`.
    fn tables<'t, 'i>(&self, key: &Text, value: &'t DeValue<'i>) -> Vec<(Text, &'t DeTable<'i>)> {
        let named: Vec<_> = match value {
            DeValue::Array(items) => items.iter().map(|item| (key.clone(), item)).collect(),
            DeValue::Table(table) => self.in_order(table),
            _ => Vec::new(),
        };
        let tables = named.into_iter();
        let tables = tables.map(|(name, item)| Some((name, item.get_ref().as_table()?)));
        let tables = tables.collect::<Option<Vec<_>>>().unwrap_or_default();
        match value.as_table() {
            Some(table) if tables.is_empty() => vec![(key.clone(), table)],
            _ => tables,
        }
    }

    fn scalar(&self, value: &Spanned<DeValue<'_>>) -> Result<Text> {
        let span = value.span();
        let typed = &self.source.text[span.clone()];
        match value.get_ref() {
            DeValue::String(text) => match typed.find(text.as_ref()) {
                Some(start) => {
                    Ok(self.text(text, span.start + start..span.start + start + text.len()))
                }
                None => Ok(self.text(text, span)),
            },
            DeValue::Array(_) | DeValue::Table(_) => Err(Error::new("expected text or a number")
                .at(&self.place(span))
                .help("a list holds plain values, such as [\"a\", \"b\"]")),
            _ => Ok(self.text(typed, span)),
        }
    }

    fn in_order<'t, 'i>(&self, table: &'t DeTable<'i>) -> Vec<(Text, &'t Spanned<DeValue<'i>>)> {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let pairs = pairs.into_iter();
        pairs
            .map(|(key, value)| (self.text(key.get_ref(), key.span()), value))
            .collect()
    }

    fn text(&self, value: &str, range: Range<usize>) -> Text {
        Text {
            value: value.into(),
            place: Some(self.place(range)),
        }
    }

    fn place(&self, range: Range<usize>) -> Place {
        let source = self.source.clone();
        Place { source, range }
    }
}
