//! The names that functions have in the source, which say more of a generic one than its symbol may.

use std::collections::BTreeMap;

use super::entries::Debug;
use super::sections::DebugSections;
use crate::program::Program;

impl Program {
    /// By symbol, each name of a function that begins with `start`. What cannot be read is left out.
    pub fn names_in_source(&self, start: &str) -> BTreeMap<String, String> {
        let mut names = BTreeMap::new();
        let elf = self.image.as_ref().and_then(|image| image.parse().ok());
        let sections = elf.and_then(|elf| DebugSections::load(&elf, false).ok());
        let Some(debug) = sections.as_ref().and_then(|all| Debug::new(all).ok()) else {
            return names;
        };
        for root in (0..debug.unit_count()).filter_map(|unit| debug.root(unit).ok()) {
            let mut offsets = Vec::new();
            let _ = root.scan_unit(|tag, offset| {
                offsets.extend((tag == gimli::DW_TAG_subprogram).then_some(offset));
            });
            names.extend(offsets.into_iter().filter_map(|offset| {
                let function = root.neighbour(offset).ok()?;
                let name = function.name().filter(|name| name.starts_with(start))?;
                Some((function.text(gimli::DW_AT_linkage_name)?, name))
            }));
        }
        names
    }
}
