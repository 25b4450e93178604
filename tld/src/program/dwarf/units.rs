//! Questions about whole compilation units.

use std::collections::{BTreeMap, BTreeSet};

use super::entries::{Debug, Die};
use super::sections::DebugSections;

/// `DW_AT_producer` of the first `most` C or C++ units.
pub fn producers(file: &object::File<'_>, most: usize) -> Vec<String> {
    let Ok(sections) = DebugSections::load(file, false) else {
        return Vec::new();
    };
    let Ok(debug) = Debug::new(&sections) else {
        return Vec::new();
    };
    let roots = (0..debug.unit_count()).filter_map(|index| debug.root(index).ok());
    roots
        .filter(|root| root.language().is_c_family())
        .filter_map(|root| root.text(gimli::DW_AT_producer))
        .take(most)
        .collect()
}

/// The units whose code covers one of the addresses.
pub fn units_holding<'d, T>(debug: &'d Debug<'d>, addresses: &BTreeMap<u64, T>) -> BTreeSet<usize> {
    let covers = |range: gimli::Range| {
        range.begin < range.end && addresses.range(range.begin..range.end).next().is_some()
    };
    let mut indexed = vec![false; debug.unit_count()];
    let mut units = BTreeSet::new();
    let mut headers = debug.dwarf.debug_aranges.headers();
    while let Ok(Some(header)) = headers.next() {
        let Some(index) = debug.unit_at(header.debug_info_offset()) else {
            continue;
        };
        indexed[index] = true;
        let mut entries = header.entries();
        while let Ok(Some(entry)) = entries.next() {
            if covers(entry.range()) {
                units.insert(index);
            }
        }
    }
    // Clang writes no `.debug_aranges` unless it is asked to.
    for index in (0..indexed.len()).filter(|&index| !indexed[index]) {
        let ranges = debug
            .unit(index)
            .and_then(|unit| debug.dwarf.unit_ranges(unit));
        let Ok(mut ranges) = ranges else {
            continue;
        };
        while let Ok(Some(range)) = ranges.next() {
            if covers(range) {
                units.insert(index);
            }
        }
    }
    units
}

/// Whether the unit was compiled for backtraces only, so that every function looks like `void f()`.
pub fn is_terse(entry: &Die<'_>) -> gimli::Result<bool> {
    let producer = entry
        .root()?
        .text(gimli::DW_AT_producer)
        .unwrap_or_default();
    let mut levels = producer
        .split(' ')
        .filter_map(|word| word.strip_prefix("-ggdb").or(word.strip_prefix("-g")));
    if let Some(level) = levels.rfind(|level| matches!(*level, "" | "1" | "2" | "3")) {
        return Ok(level == "1");
    }
    let mut has_types = false;
    entry.scan_unit(|tag, _| {
        has_types |= matches!(
            tag,
            gimli::DW_TAG_base_type | gimli::DW_TAG_pointer_type | gimli::DW_TAG_formal_parameter
        );
    })?;
    Ok(!has_types)
}
