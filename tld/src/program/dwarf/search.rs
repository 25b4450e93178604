//! Looks for signatures in the files that can have them, the surest first.

use std::collections::BTreeMap;
use std::path::Path;

use super::entries::{Debug, Die};
use super::sections::DebugSections;
use super::subprograms::{self, Evidence};
use super::types::TypeReader;
use super::{Refusal, Signatures, signature};
use crate::abi::TypeTable;
use crate::arch::Cpu;
use crate::error::Result;
use crate::mangling::is_rust_mangled;
use crate::program::{ObjectFile, Program, method_behind};

impl Program {
    /// Finds each wanted function's signature: in its definition, or else in a caller's declaration.
    pub fn signatures<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a str>,
        types: &mut TypeTable,
    ) -> Result<Signatures> {
        let unknown = |symbol: &str| match is_rust_mangled(symbol) {
            true => Refusal::RustAbi,
            false => Refusal::NoDwarf,
        };
        // DWARF says little or nothing of a C++ thunk, which takes what its method takes.
        let described = |symbol: &str| {
            let other = method_behind(symbol).or_else(|| self.wrapper_in_place_of(symbol));
            other.unwrap_or_else(|| symbol.into())
        };
        let wanted: Vec<&str> = wanted.into_iter().collect();
        let mut found: Signatures = (wanted.iter())
            .map(|symbol| (described(symbol), Err(unknown(symbol))))
            .collect();
        // The image says best which definition won, but only an object finds a declaration fast.
        self.search_image(Evidence::Definition, &mut found, types)?;
        self.search_objects(Evidence::Definition, &mut found, types)?;
        self.search_image(Evidence::Shared, &mut found, types)?;
        self.search_objects(Evidence::Declaration, &mut found, types)?;
        if self.objects.is_empty() || self.has_lto {
            self.search_image(Evidence::Declaration, &mut found, types)?;
        }
        let answer = |symbol: &str| (symbol.to_owned(), found[&described(symbol)].clone());
        Ok(wanted.into_iter().map(answer).collect())
    }

    fn search_image(
        &self,
        evidence: Evidence,
        found: &mut Signatures,
        types: &mut TypeTable,
    ) -> Result<()> {
        let is_only_in_image = |symbol: &String| {
            (self.function(symbol)).is_some_and(|found| found.object.is_none() && !found.imported)
        };
        let symbols: Vec<String> = still_open(found, evidence)
            .filter(|symbol| evidence != Evidence::Shared || is_only_in_image(symbol))
            .cloned()
            .collect();
        match &self.image {
            Some(image) if !symbols.is_empty() => {
                subprograms::search(image, &self.cpu, evidence, &symbols, found, types)
            }
            _ => Ok(()),
        }
    }

    fn search_objects(
        &self,
        evidence: Evidence,
        found: &mut Signatures,
        types: &mut TypeTable,
    ) -> Result<()> {
        let mut by_object: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for symbol in still_open(found, evidence) {
            let objects = match evidence {
                Evidence::Declaration => Some(self.users(symbol)),
                _ => self.function(symbol).map(|found| found.object.as_slice()),
            };
            for &object in objects.unwrap_or_default() {
                by_object.entry(object).or_default().push(symbol.clone());
            }
        }
        by_object.into_iter().try_for_each(|(index, symbols)| {
            subprograms::search(
                &self.objects[index],
                &self.cpu,
                evidence,
                &symbols,
                found,
                types,
            )
        })
    }
}

fn still_open(found: &Signatures, evidence: Evidence) -> impl Iterator<Item = &String> {
    found
        .iter()
        .filter(move |(symbol, answer)| evidence.may_improve(symbol, answer))
        .map(|(symbol, _)| symbol)
}

/// The signatures behind the object's pointer variables, by their names after `prefix`.
pub fn pointed_to_signatures(
    path: &Path,
    prefix: &str,
    types: &mut TypeTable,
) -> Result<Signatures> {
    let file = ObjectFile::open(path)?;
    let cpu = Cpu::of(&file.parse()?);
    let sections = DebugSections::load(&file.parse()?, false).map_err(|why| file.damaged(why))?;
    let debug = Debug::new(&sections).map_err(|why| file.damaged(why))?;
    let mut reader = TypeReader::new(&cpu, types);
    let mut signatures = BTreeMap::new();
    for unit in 0..debug.unit_count() {
        let entries = debug.root(unit).and_then(|root| root.children());
        for entry in entries.map_err(|why| file.damaged(why))? {
            let name = entry.name().unwrap_or_default();
            if let (Some(name), Some(function)) =
                (name.strip_prefix(prefix), pointed_to_function(&entry))
            {
                let signature = match function.has(gimli::DW_AT_prototyped) {
                    true => signature::read(&function, name, &mut reader),
                    false => Err(Refusal::NoPrototype),
                };
                signatures.insert(name.into(), signature);
            }
        }
    }
    Ok(signatures)
}

fn pointed_to_function<'d>(variable: &Die<'d>) -> Option<Die<'d>> {
    let pointer = variable.ty().ok()??;
    let target = pointer.ty().ok()??.stripped().ok()??;
    (target.tag() == gimli::DW_TAG_subroutine_type).then_some(target)
}
