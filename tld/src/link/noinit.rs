//! Checks where a linker script has put the rings that are to survive a reset.

use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol};

use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::program::ObjectFile;

/// What linker scripts call the first address that the heap may use.
const HEAP_STARTS: [&str; 6] = [
    "end",
    "_end",
    "__end__",
    "__heap_start",
    "__HeapBase",
    "__sheap",
];
/// A section that the script does not name lands within this distance of the last one that it does.
const ALIGNMENT: u64 = 64;

pub fn check(image: &Path, plan: &Plan) -> Result<()> {
    let Some(name) = &plan.noinit else {
        return Ok(());
    };
    let file = ObjectFile::open(image)?;
    let elf = file.parse()?;
    let rings = elf.symbol_by_name("__tld_rings");
    let Some(section) = rings.and_then(|rings| elf.section_by_index(rings.section_index()?).ok())
    else {
        return Ok(());
    };
    let is_under_heap = |symbol: &str| {
        let heap = elf
            .symbol_by_name(symbol)
            .filter(|symbol| !symbol.is_undefined());
        heap.is_some_and(|heap| section.address().wrapping_sub(heap.address()) < ALIGNMENT)
    };
    let place = match section.name() {
        Ok(".bss" | ".data") => "memory that start-up code clears",
        _ if HEAP_STARTS.into_iter().any(is_under_heap) => "the memory where the heap starts",
        _ => return Ok(()),
    };
    Err(Error::new(format!(
        "the linker script puts the section `{name}` in {place}"
    ))
    .help(format!(
        "give it a place of its own, before `.bss`: `{name} (NOLOAD) : {{ *({name}) }} > RAM`"
    )))
}
