//! Names that the source has for what the linker knows by another name, or not at all.

use std::collections::{HashMap, HashSet};

use gimli::{AttributeValue, MacroEntry};

use super::entries::Debug;
use super::sections::DebugSections;
use super::subprograms::symbol_of;
use crate::program::Program;

/// A macro, as `-g3` records it.
pub struct Macro {
    /// What follows `#define`.
    pub definition: String,
    /// The program's functions that it names, itself or through other macros.
    pub functions: Vec<String>,
}

impl Program {
    /// The symbol of a function that is declared as `name`, with an `asm` label.
    pub fn symbol_for(&self, name: &str) -> Option<String> {
        self.search_units(|debug| {
            (0..debug.unit_count()).find_map(|unit| {
                let entries = debug.root(unit).and_then(|root| root.children()).ok()?;
                let named = entries.into_iter().filter(|entry| {
                    entry.tag() == gimli::DW_TAG_subprogram && entry.name().as_deref() == Some(name)
                });
                let mut symbols = named.filter_map(|entry| symbol_of(&[entry]));
                symbols.find(|symbol| self.function(symbol).is_some())
            })
        })
    }

    pub fn find_macro(&self, name: &str) -> Option<Macro> {
        let definitions = self.search_units(|debug| {
            let mut definitions = Definitions::default();
            for unit in 0..debug.unit_count() {
                // One unit that cannot be read hides only its own macros.
                let _ = definitions.read_unit(debug, unit);
            }
            Some(definitions.by_name)
        })?;
        let definition = definitions.get(name)?.clone();
        let (mut functions, mut seen) = (Vec::new(), HashSet::from([name]));
        let mut pending = vec![definition.as_str()];
        while let Some(text) = pending.pop() {
            // The name and the parameters end at the first space.
            let body = text.split_once(' ').map_or("", |(_, body)| body);
            for word in words(body).filter(|word| seen.insert(word)) {
                functions.extend(self.function(word).map(|_| word.to_owned()));
                pending.extend(definitions.get(word).map(String::as_str));
            }
        }
        Some(Macro {
            functions,
            definition,
        })
    }

    fn search_units<T>(
        &self,
        search: impl for<'d> FnOnce(&'d Debug<'d>) -> Option<T>,
    ) -> Option<T> {
        let image = self.image.as_ref()?.parse().ok()?;
        let sections = DebugSections::load_with_macros(&image).ok()?;
        search(&Debug::new(&sections).ok()?)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

#[derive(Default)]
struct Definitions {
    by_name: HashMap<String, String>,
    /// Units share the lists of their headers.
    imported: HashSet<gimli::DebugMacroOffset>,
}

impl Definitions {
    fn read_unit(&mut self, debug: &Debug<'_>, index: usize) -> gimli::Result<()> {
        let unit = debug.unit(index)?.unit_ref(&debug.dwarf);
        let mut lists = Vec::new();
        for attribute in unit.entry(unit.header.root_offset())?.attrs() {
            match (attribute.name(), attribute.value()) {
                (_, AttributeValue::DebugMacinfoRef(offset)) => lists.push(unit.macinfo(offset)?),
                (_, AttributeValue::DebugMacroRef(offset)) => lists.push(unit.macros(offset)?),
                (gimli::DW_AT_GNU_macros, AttributeValue::SecOffset(offset)) => {
                    lists.push(unit.macros(gimli::DebugMacroOffset(offset))?)
                }
                _ => {}
            }
        }
        while let Some(mut list) = lists.pop() {
            while let Some(entry) = list.next()? {
                match entry {
                    MacroEntry::Define { text, .. } => {
                        let text = text.string(unit)?.to_string_lossy();
                        let name = words(&text).next().unwrap_or_default().to_owned();
                        self.by_name.entry(name).or_insert_with(|| text.into());
                    }
                    MacroEntry::Import { offset } if self.imported.insert(offset) => {
                        lists.push(unit.macros(offset)?)
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
