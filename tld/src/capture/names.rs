//! Names for the addresses that a trace holds, found once it is saved. The target does nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::Image;
use crate::decode::Trace;
use crate::mangling::demangle;
use crate::program::part_paths;
use crate::schema::TypeKind;

/// How many records are searched for addresses, and how many addresses get names.
const MAX_RECORDS: u64 = 1 << 20;
const MAX_NAMES: usize = 1 << 16;

/// The most names that are given of one address.
const MAX_ALIASES: usize = 4;

/// Flash may start at 0, but a small number in a pointer is more likely just that number.
const LOWEST_VARIABLE: u64 = 4096;

/// A function, of which only the start is named, or a variable.
#[derive(Default)]
struct Symbol<'a> {
    size: u64,
    names: BTreeSet<&'a str>,
}

/// The content of the trace's `NAMES` frames, if any of its addresses has a name.
pub fn find(path: &Path, image: &Image, load_bias: Option<u64>) -> Option<Vec<u8>> {
    let mut types = image.schema().ok()?.types.0.iter();
    types.find(|ty| matches!(ty.kind, TypeKind::Pointer { .. }))?;
    let trace = Trace::open(path).ok()?;
    let load_bias = (load_bias.or(image.fixed_load_bias()))
        .or_else(|| Some(trace.schema_address?.wrapping_sub(schema_address(image)?)))?;

    let elf = image.elf();
    let symbols = symbols(&elf);
    let mut parts = BTreeSet::new();
    let mut note = |address: u64| {
        let address = address.wrapping_sub(load_bias);
        if let Some((&start, symbol)) = symbols.range(..=address).next_back()
            && address - start < symbol.size
            && parts.len() < MAX_NAMES
        {
            parts.insert((start, address - start));
        }
    };
    let mut events = trace.events();
    while events.records() < MAX_RECORDS
        && let Some(event) = events.next_event().ok()?
    {
        if let Some(record) = event.record() {
            record.each_pointer(&mut |address, _| note(address));
        }
    }

    let named = part_paths(&elf, &parts)
        .into_iter()
        .map(|((start, offset), path)| {
            let names = symbols[&start].names.iter().map(|name| demangle(name));
            let names: Vec<_> = names
                .take(if offset == 0 { MAX_ALIASES } else { 1 })
                .collect();
            let address = (start + offset).wrapping_add(load_bias);
            (format!("{address:x}"), names.join("|") + &path)
        });
    let named: BTreeMap<_, _> = named.collect();
    serde_json::to_vec(&named)
        .ok()
        .filter(|_| !named.is_empty())
}

/// By the value of a pointer to each, which for a function may have the bits of a mode.
fn symbols<'a>(elf: &object::File<'a>) -> BTreeMap<u64, Symbol<'a>> {
    let mut symbols: BTreeMap<u64, Symbol<'a>> = BTreeMap::new();
    for symbol in elf
        .symbols()
        .filter(|symbol| symbol.section_index().is_some())
    {
        let size = match (symbol.kind(), symbol.address()) {
            (SymbolKind::Text, 1..) => 1,
            // GCC gives some static variables a size and no type.
            (SymbolKind::Data | SymbolKind::Unknown, LOWEST_VARIABLE..) => symbol.size(),
            _ => 0,
        };
        // A compiler's own label, as for a literal, tells the reader nothing.
        if let (Ok(name), 1..) = (symbol.name(), size)
            && !name.starts_with(".L")
        {
            let known = symbols.entry(symbol.address()).or_default();
            known.size = known.size.max(size);
            // The program's pointer to a traced function is one to its shim.
            known
                .names
                .insert(name.strip_prefix("__wrap_").unwrap_or(name));
        }
    }
    symbols
}

/// Where the program has its own copy of the schema, as the ELF has it.
fn schema_address(image: &Image) -> Option<u64> {
    let elf = image.elf();
    let mut loaded = elf.sections().filter(|section| section.address() != 0);
    loaded.find_map(|section| {
        let offset = memchr::memmem::find(section.data().ok()?, image.schema_text())?;
        Some(section.address() + offset as u64)
    })
}
