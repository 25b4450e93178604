//! Counts the copies of functions that the compiler inlined, whose calls no shim can see.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gimli::AttributeValue;
use object::{Object, ObjectKind};

use super::entries::{Debug, Die};
use super::sections::DebugSections;
use super::subprograms::symbol_of;
use crate::mangling::demangle;
use crate::program::{ObjectFile, Program};

impl Program {
    /// How many inlined copies each function has, by symbol. With `near`, only the files that
    /// define or use those symbols are read.
    pub fn inlined_copies(&self, near: Option<&[&str]>) -> BTreeMap<String, u32> {
        let has_dwarf = |file: &&ObjectFile| file.parse().is_ok_and(|elf| elf.has_debug_symbols());
        let files: Vec<&ObjectFile> = match (self.image.as_ref().filter(has_dwarf), near) {
            (_, Some(symbols)) if !self.has_lto && !self.objects.is_empty() => {
                let objects = symbols
                    .iter()
                    .flat_map(|symbol| [self.definers(symbol), self.users(symbol)]);
                let objects: BTreeSet<_> = objects.flatten().collect();
                objects
                    .into_iter()
                    .map(|&index| &self.objects[index])
                    .collect()
            }
            (Some(image), _) => vec![image],
            (None, _) => self.objects.iter().collect(),
        };
        let mut counts = BTreeMap::new();
        for file in files {
            // Whatever cannot be read has no signatures either, and is reported for that.
            each_inlined(file, &mut |symbol, hosts| {
                *counts.entry(as_linked(symbol)).or_default() += hosts.len() as u32;
            });
        }
        counts
    }

    /// Each of these functions that is inlined in the image, with each function that has a copy.
    pub fn inlined_in(&self, symbols: &[&str]) -> BTreeSet<(String, String)> {
        let mut found = BTreeSet::new();
        let symbol = |entry: &Die<'_>| symbol_of(&entry.lineage().ok()?);
        let mut note = |inlined: String, hosts: &[Die<'_>]| {
            let hosts = hosts.iter().filter(|_| symbols.contains(&inlined.as_str()));
            found.extend(hosts.filter_map(symbol).map(|host| (inlined.clone(), host)));
        };
        let image = self.image.as_ref().filter(|_| !symbols.is_empty());
        image.and_then(|image| each_inlined(image, &mut note));
        found
    }
}

/// Calls `visit` with the symbol of each inlined function, and the function that each copy lies in.
fn each_inlined(file: &ObjectFile, visit: &mut dyn FnMut(String, &[Die<'_>])) -> Option<()> {
    let elf = file.parse().ok()?;
    let sections = DebugSections::load(&elf, false).ok()?;
    let debug = Debug::new(&sections).ok()?;
    let is_linked = elf.kind() != ObjectKind::Relocatable;
    let mut by_origin: HashMap<_, (Vec<_>, _)> = HashMap::new();
    for unit in 0..debug.unit_count() {
        let mut entries = Vec::new();
        let root = debug.root(unit).ok()?;
        let scan = root.scan_unit(|tag, offset| {
            if matches!(
                tag,
                gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine
            ) {
                entries.push((tag, offset));
            }
        });
        scan.ok()?;
        let (mut host, mut unchecked, mut is_kept) = (None, None, true);
        for (tag, offset) in entries {
            if tag == gimli::DW_TAG_subprogram {
                (host, unchecked) = (Some(offset), Some(offset));
                continue;
            }
            if let Some(host) = unchecked.take().filter(|_| is_linked) {
                // The linker gives address zero, or the highest, to code that it dropped.
                let starts = root.neighbour(host).ok()?.starts().unwrap_or_default();
                is_kept = starts.first().is_none_or(|&start| {
                    start != 0 && !root.unit.header.is_tombstone_address(start)
                });
            }
            let copy = root.neighbour(offset).ok()?;
            let origin = match copy.value(gimli::DW_AT_abstract_origin) {
                Some(AttributeValue::UnitRef(origin)) => root.unit.header.offset().0 + origin.0,
                Some(AttributeValue::DebugInfoRef(origin)) => origin.0,
                _ => continue,
            };
            if is_kept {
                let hosts = &mut by_origin
                    .entry((unit, origin))
                    .or_insert((Vec::new(), copy))
                    .0;
                hosts.push(root.neighbour(host?).ok()?);
            }
        }
    }
    for (hosts, copy) in by_origin.into_values() {
        if let Some(symbol) = symbol_of(&copy.lineage().ok()?) {
            visit(symbol, &hosts);
        }
    }
    Some(())
}

/// GCC's DWARF has one name for all variants of a constructor or destructor, which no symbol has.
fn as_linked(symbol: String) -> String {
    let variants = [("C4E", "C2E"), ("C4I", "C2I"), ("D4E", "D2E")].into_iter();
    let mut renamed = variants
        .filter(|(all, _)| symbol.contains(all))
        .map(|(all, base)| symbol.replacen(all, base, 1));
    renamed
        .find(|renamed| symbol.starts_with("_Z") && demangle(renamed) == demangle(&symbol))
        .unwrap_or(symbol)
}
