//! The interrupt handlers of a CPU that has a vector table.

use std::collections::{BTreeMap, BTreeSet};

use super::lowest_section;
use crate::error::Result;
use crate::program::Program;

/// The stack pointer, reset and the faults come first. No CPU has more than this many in all.
const FIRST_INTERRUPT: usize = 7;
const MOST_VECTORS: usize = 512;

impl Program {
    /// The symbols of the ordinary functions that each serve one vector. One that serves several
    /// is a default, and a naked one is a kernel's way to switch.
    pub fn interrupt_handlers(&self) -> Result<BTreeSet<String>> {
        let Some(image) = self.image_code()? else {
            return Ok(BTreeSet::new());
        };
        let table = lowest_section(&image.elf);
        if self.cpu.vector_table(table).is_none() {
            return Ok(BTreeSet::new());
        }
        let starts: BTreeSet<_> = self.functions().iter().filter_map(|it| it.value).collect();
        let words = table.as_chunks().0.iter().take(MOST_VECTORS);
        let words = words.map(|&word| u64::from(u32::from_le_bytes(word)));
        let mut uses = BTreeMap::new();
        for (number, word) in words.enumerate().skip(1) {
            // Some vendors keep a checksum in the first slot after the faults.
            if number > FIRST_INTERRUPT && word != 0 && !starts.contains(&word) {
                break;
            }
            *uses.entry(word).or_default() += if number < FIRST_INTERRUPT { 2 } else { 1 };
        }
        let is_ordinary = |value: u64| {
            let start = self.cpu.code_address(value);
            let mut routines = image.routines.iter().filter(|it| it.range.start == start);
            routines.all(|it| image.hazard(it).is_none() && !image.switches_stacks(it))
        };
        let is_handler = |value| uses.get(&value) == Some(&1) && is_ordinary(value);
        let handlers = self.functions().iter();
        let handlers = handlers.filter(|function| function.value.is_some_and(is_handler));
        Ok(handlers.map(|function| function.symbol.clone()).collect())
    }
}
