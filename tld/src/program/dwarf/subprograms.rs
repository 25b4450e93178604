//! Finds the DWARF entries of functions, reading only the units that can hold them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};

use super::conformance::conforming;
use super::definitions::Entry;
use super::entries::{Debug, Die};
use super::locations::Body;
use super::sections::{Addresses, DebugSections};
use super::types::TypeReader;
use super::units::units_holding;
use super::{Refusal, Signatures, signature};
use crate::abi::{Signature, TypeTable};
use crate::arch::Cpu;
use crate::error::Result;
use crate::mangling::is_rust_mangled;
use crate::program::elf::{ObjectFile, is_function, is_indirect, named};

/// What a signature is read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Definition,
    /// In an image, a definition whose code the linker or the compiler has shared with another's.
    Shared,
    Declaration,
}

impl Evidence {
    /// Whether it is worth looking for this, given the answer so far.
    pub fn may_improve(self, symbol: &str, answer: &Result<Signature, Refusal>) -> bool {
        match answer {
            Err(Refusal::NoDwarf | Refusal::Damaged(_)) => true,
            // That C code calls it shows that it has C's ABI.
            Err(Refusal::NoPrototype | Refusal::MaybeRustAbi) => {
                self == Self::Declaration && !is_rust_mangled(symbol)
            }
            _ => false,
        }
    }
}

/// How surely an entry describes a symbol, the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    NameAndAddress,
    /// It has no code of its own: it was folded into an identical function, or is a declaration.
    Name,
    /// It describes another symbol at the same address.
    Alias,
}

/// The symbols that are looked for in one file.
#[derive(Default)]
struct Wanted<'a> {
    addresses: HashMap<&'a str, Option<u64>>,
    /// Each one's symbol value, as if the file were linked, and its bytes.
    code: HashMap<&'a str, (u64, &'a [u8])>,
    /// The wanted symbols at each address.
    at: BTreeMap<u64, Vec<&'a str>>,
    /// The addresses of all the file's functions that share one with a wanted symbol.
    aliases: BTreeSet<(&'a str, u64)>,
}

/// Improves the answers in `found` for `symbols` with what `file` says.
pub fn search(
    file: &ObjectFile,
    cpu: &Cpu,
    evidence: Evidence,
    symbols: &[String],
    found: &mut Signatures,
    types: &mut TypeTable,
) -> Result<()> {
    let open = |symbol: &&String| {
        found
            .get(*symbol)
            .is_some_and(|answer| evidence.may_improve(symbol, answer))
    };
    let symbols: Vec<&str> = symbols.iter().filter(open).map(String::as_str).collect();
    if symbols.is_empty() {
        return Ok(());
    }
    let elf = file.parse()?;
    let wanted = Wanted::new(&elf, evidence, &symbols);
    let with_locations = evidence == Evidence::Definition;
    let sections = DebugSections::load(&elf, with_locations).map_err(|why| file.damaged(why))?;
    let debug = Debug::new(&sections).map_err(|why| file.damaged(why))?;
    let units = match (evidence, elf.kind()) {
        (Evidence::Shared | Evidence::Declaration, _) | (_, ObjectKind::Relocatable) => {
            (0..debug.unit_count()).collect()
        }
        _ => units_holding(&debug, &wanted.at),
    };
    let mut candidates = BTreeMap::new();
    for index in units {
        // One unit that cannot be read leaves only its own functions without a signature.
        let _ = wanted.scan(&debug, index, evidence, &mut candidates);
    }
    let mut reader = TypeReader::new(cpu, types);
    for (symbol, mut entries) in candidates {
        entries.sort_by_key(|(sureness, _)| *sureness);
        let Some(answer) = found.get_mut(symbol) else {
            continue;
        };
        for (sureness, entry) in entries {
            if evidence.may_improve(symbol, answer) {
                match signature::read(&entry, symbol, &mut reader) {
                    Err(Refusal::NoDwarf) => {}
                    Ok(signature)
                        if sureness != Match::Name
                            && let Some(code) = wanted.code_of(symbol, cpu) =>
                    {
                        *answer = conforming(&entry, code, signature, reader.table)
                            .ok_or(Refusal::CallingConvention);
                    }
                    better => *answer = better,
                }
            }
        }
    }
    Ok(())
}

impl<'a> Wanted<'a> {
    fn new(elf: &object::File<'a>, evidence: Evidence, symbols: &[&'a str]) -> Self {
        let mut wanted = Self::default();
        wanted
            .addresses
            .extend(symbols.iter().map(|&symbol| (symbol, None)));
        if evidence == Evidence::Declaration {
            return wanted;
        }
        let addresses = Addresses::new(elf);
        let mut functions: Vec<_> = named(elf.symbols())
            .filter(|(_, symbol)| is_function(symbol) && !is_indirect(symbol))
            .map(|(name, symbol)| (symbol.is_local(), name, addresses.entry(&symbol), symbol))
            .collect();
        functions.sort_by_key(|&(is_local, ..)| is_local);
        for &(_, name, address, ref symbol) in &functions {
            if let Some(unset @ None) = wanted.addresses.get_mut(name) {
                *unset = Some(address);
                wanted.at.entry(address).or_default().push(name);
                let start = symbol.address() & !addresses.mode_bits;
                let section = symbol
                    .section_index()
                    .and_then(|index| elf.section_by_index(index).ok());
                let bytes =
                    section.and_then(|section| section.data_range(start, symbol.size()).ok()?);
                wanted.code.insert(
                    name,
                    (
                        address | (symbol.address() - start),
                        bytes.unwrap_or_default(),
                    ),
                );
            }
        }
        // A linker folds functions whose code is the same, whatever their signatures.
        if evidence == Evidence::Definition && elf.kind() != ObjectKind::Relocatable {
            return wanted;
        }
        let shared = functions
            .iter()
            .filter(|(_, _, address, _)| wanted.at.contains_key(address));
        wanted.aliases = shared
            .map(|&(_, name, address, _)| (name, address))
            .collect();
        wanted
    }

    fn code_of<'c>(&'c self, symbol: &'c str, cpu: &'c Cpu) -> Option<(Entry<'c>, Body<'c>)> {
        let &(value, bytes) = self.code.get(symbol)?;
        let entry = Entry {
            symbol,
            value,
            size: bytes.len() as u64,
            is_private: false,
        };
        Some((entry, Body { cpu, value, bytes }))
    }

    fn scan<'d>(
        &self,
        debug: &'d Debug<'d>,
        unit: usize,
        evidence: Evidence,
        candidates: &mut BTreeMap<&'a str, Vec<(Match, Die<'d>)>>,
    ) -> gimli::Result<()> {
        let mut offsets = Vec::new();
        let root = debug.root(unit)?;
        root.scan_unit(|tag, offset| {
            if tag == gimli::DW_TAG_subprogram {
                offsets.push(offset);
            }
        })?;
        for offset in offsets {
            let entry = root.neighbour(offset)?;
            if entry.only_declares() != (evidence == Evidence::Declaration) {
                continue;
            }
            let lineage = entry.lineage()?;
            let Some(name) = symbol_of(&lineage) else {
                continue;
            };
            let starts = entry.starts().unwrap_or_default();
            let is_external = lineage.iter().any(|entry| entry.has(gimli::DW_AT_external));
            let mut add = |symbol, sureness| {
                candidates
                    .entry(symbol)
                    .or_default()
                    .push((sureness, entry.clone()))
            };
            match self.addresses.get_key_value(name.as_str()) {
                Some((&symbol, Some(address))) if starts.contains(address) => {
                    add(symbol, Match::NameAndAddress)
                }
                Some((&symbol, _))
                    if is_external && (starts.is_empty() || evidence == Evidence::Shared) =>
                {
                    add(symbol, Match::Name)
                }
                _ => {}
            }
            // Code that the linker dropped claims address zero, so the symbol table must agree.
            for start in starts
                .iter()
                .filter(|&&start| self.aliases.contains(&(&name, start)))
            {
                for &symbol in self.at[start].iter().filter(|&&symbol| symbol != name) {
                    add(symbol, Match::Alias);
                }
            }
        }
        Ok(())
    }
}

/// The linker's name for the function that `lineage` describes.
pub fn symbol_of(lineage: &[Die<'_>]) -> Option<String> {
    [
        gimli::DW_AT_linkage_name,
        gimli::DW_AT_MIPS_linkage_name,
        gimli::DW_AT_name,
    ]
    .into_iter()
    .find_map(|name| lineage.iter().find_map(|entry| entry.text(name)))
}
