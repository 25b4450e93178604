//! The function, file and line of an instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::{Object, ObjectSymbol, SymbolKind};

use super::entries::{DEEPEST, Debug, Die, Language, Unit};
use super::sections::{Addresses, DebugSections};
use super::subprograms::symbol_of;
use super::units::units_holding;
use crate::mangling::{Mangled, demangle};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourcePlace {
    pub function: String,
    /// As the compiler was given it.
    pub file: Option<String>,
    pub line: Option<u32>,
}

type Places = BTreeMap<u64, Vec<SourcePlace>>;

/// For each address in a function: its place, then those of the inlined calls that led there.
/// Without DWARF there is only the name of its symbol.
pub fn source_places(image: &object::File<'_>, addresses: &BTreeSet<u64>) -> Places {
    let mut places: Places = addresses.iter().map(|&at| (at, Vec::new())).collect();
    let sections = DebugSections::load(image, false).ok();
    if let Some(debug) = sections.as_ref().and_then(|all| Debug::new(all).ok()) {
        for unit in units_holding(&debug, &places) {
            // What cannot be read is left to the symbols.
            let _ = read_unit(&debug, unit, &mut places);
        }
    }
    let mode_bits = Addresses::new(image).mode_bits;
    for symbol in image.symbols().filter(|it| it.kind() == SymbolKind::Text) {
        let start = symbol.address() & !mode_bits;
        for (_, found) in places.range_mut(start..start.saturating_add(symbol.size())) {
            if let (true, Ok(name)) = (found.is_empty(), symbol.name()) {
                found.push(in_function(name));
            }
        }
    }
    places.retain(|_, found| !found.is_empty());
    places
}

fn in_function(symbol: &str) -> SourcePlace {
    SourcePlace {
        function: demangle(Mangled::new(symbol).original),
        ..SourcePlace::default()
    }
}

fn read_unit<'a>(debug: &'a Debug<'a>, index: usize, places: &mut Places) -> gimli::Result<()> {
    // With split DWARF, the lines stay with the skeleton.
    let (unit, mut found) = (debug.unit(index)?, Places::new());
    let file = |number| file_name(debug, unit, number);
    for function in debug.root(index)?.subprograms_with_code()? {
        // Code that the linker dropped claims the addresses from zero on, where flash may lie.
        for range in ranges(&function)?.into_iter().filter(|it| it.start != 0) {
            for (&address, _) in places.range(range) {
                found.insert(address, inlined_calls(&function, address, &file)?);
            }
        }
    }
    if let Some(program) = unit.line_program.clone() {
        let (mut rows, mut is_kept) = (program.rows(), None);
        let mut last: Option<gimli::LineRow> = None;
        while let Some((_, &row)) = rows.next_row()? {
            let is_real = *is_kept.get_or_insert(row.address() != 0);
            if let Some(last) = last.filter(|last| is_real && last.address() < row.address()) {
                for (_, chain) in found.range_mut(last.address()..row.address()) {
                    chain[0].file = file(last.file_index());
                    chain[0].line = last.line().and_then(|line| line.get().try_into().ok());
                }
            }
            last = Some(row).filter(|row| !row.end_sequence());
            is_kept = last.and(is_kept);
        }
    }
    places.extend(found);
    Ok(())
}

/// The functions that hold `address`, the innermost first. All but that one have their line.
fn inlined_calls(
    function: &Die<'_>,
    address: u64,
    file: &impl Fn(u64) -> Option<String>,
) -> gimli::Result<Vec<SourcePlace>> {
    let (mut scope, mut inner, mut chain) = (function.clone(), named(function)?, Vec::new());
    let holds = |entry: &Die<'_>| {
        ranges(entry).is_ok_and(|all| all.iter().any(|range| range.contains(&address)))
    };
    for _ in 0..4 * DEEPEST {
        let Some(next) = scope.children()?.into_iter().find(holds) else {
            break;
        };
        if next.tag() == gimli::DW_TAG_inlined_subroutine {
            inner.file = next.number(gimli::DW_AT_call_file).and_then(file);
            let line = next.number(gimli::DW_AT_call_line).filter(|&line| line > 0);
            inner.line = line.and_then(|line| line.try_into().ok());
            chain.push(std::mem::replace(&mut inner, named(&next)?));
        }
        scope = next;
    }
    chain.push(inner);
    chain.reverse();
    Ok(chain)
}

fn named(function: &Die<'_>) -> gimli::Result<SourcePlace> {
    let lineage = function.lineage()?;
    // In C, a linkage name is one that `asm` has given.
    let in_source = (lineage.last())
        .filter(|source| source.language() == Language::C)
        .and_then(Die::name);
    let name = in_source.or_else(|| symbol_of(&lineage));
    Ok(in_function(name.as_deref().unwrap_or("?")))
}

fn ranges(entry: &Die<'_>) -> gimli::Result<Vec<Range<u64>>> {
    let (mut listed, mut ranges) = (entry.ranges()?, Vec::new());
    while let Some(range) = listed.next()? {
        ranges.extend((range.begin < range.end).then_some(range.begin..range.end));
    }
    Ok(ranges)
}

fn file_name<'a>(debug: &Debug<'a>, unit: &Unit<'a>, number: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let text = |value| Some(debug.dwarf.attr_string(unit, value).ok()?.to_string_lossy());
    let file = header.file(number)?;
    let name = text(file.path_name())?;
    // The first folder is the one in which the compiler ran.
    let is_elsewhere = file.directory_index() != 0 && !name.starts_with('/');
    Some(match file.directory(header).filter(|_| is_elsewhere) {
        Some(folder) => format!("{}/{name}", text(folder)?),
        None => name.into_owned(),
    })
}
