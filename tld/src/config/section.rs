//! Sections of keys and values, which INI and TOML files both become.

use std::cell::Cell;
use std::rc::Rc;

use super::value::{Text, Value};
use crate::error::{Error, Place, Result};

#[derive(Debug)]
pub struct Section {
    pub name: Text,
    pub entries: Vec<Entry>,
    /// Which file of the [`Library`](super::library::Library) it is in.
    pub file: usize,
    /// About how much text it holds.
    pub bytes: usize,
    /// Whether anything referred to it.
    pub used: Cell<bool>,
}

#[derive(Debug)]
pub struct Entry {
    /// As it was typed: in a section of signatures it is a function's name.
    pub key: Text,
    pub content: Content,
    /// Whether anything took notice of it.
    pub used: Cell<bool>,
}

#[derive(Debug)]
pub enum Content {
    Value(Value),
    /// TOML tables, written where INI would name sections.
    Tables(Vec<Rc<Section>>),
}

impl Section {
    pub fn new(name: Text, entries: Vec<Entry>, file: usize) -> Rc<Self> {
        let used = Cell::new(false);
        let bytes = |entry: &Entry| entry.key.value.len() + entry.value().map_or(0, Value::bytes);
        Rc::new(Self {
            bytes: entries.iter().map(bytes).sum(),
            name,
            entries,
            file,
            used,
        })
    }

    /// The entries with this key, each of which then counts as used.
    pub fn take<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Entry> {
        let entries = self.entries.iter().filter(move |entry| entry.is(key));
        entries.inspect(|entry| entry.used.set(true))
    }

    /// The one value of a key, if it is there. Saying the same thing twice is no error.
    pub fn single(&self, key: &str, read: fn(&Value) -> Result<Text>) -> Result<Option<Text>> {
        let mut first: Option<Text> = None;
        for entry in self.take(key) {
            let text = read(entry.value()?)?;
            if let Some(first) = first.as_ref().filter(|first| first.value != text.value) {
                return Err(conflict(key, first, text.place.as_ref()));
            }
            first.get_or_insert(text);
        }
        Ok(first)
    }

    /// Every item that the entries with this key hold.
    pub fn items(&self, key: &str, read: fn(&Value) -> Result<Vec<Text>>) -> Result<Vec<Text>> {
        let mut items = Vec::new();
        for entry in self.take(key) {
            items.extend(read(entry.value()?)?);
        }
        Ok(items)
    }
}

impl Entry {
    pub fn new(key: Text, content: Content) -> Self {
        let used = Cell::new(false);
        Self { key, content, used }
    }

    pub fn is(&self, key: &str) -> bool {
        self.key.value.len() == key.len() && plain_key(&self.key.value) == key
    }

    pub fn value(&self) -> Result<&Value> {
        match &self.content {
            Content::Value(value) => Ok(value),
            Content::Tables(_) => {
                let message = format!("`{}` cannot be a table", self.key.value);
                Err(Error::new(message)
                    .at(&self.key.place)
                    .help("give it a value with `=`"))
            }
        }
    }
}

/// The error for a second, different value of something that takes one.
pub fn conflict(key: &str, first: &Text, second: Option<&Place>) -> Error {
    let error = Error::new(format!("`{key}` is given two different values"));
    let error = error.at(second).help("remove one of the two");
    match &first.place {
        Some(place) => error.note(format!("the first is `{}`, at {place:?}", first.value)),
        None => error,
    }
}

/// A key in the spelling that the manual uses: `Buffer_Size` is `buffer-size`.
pub fn plain_key(key: &str) -> String {
    key.to_ascii_lowercase().replace('_', "-")
}
