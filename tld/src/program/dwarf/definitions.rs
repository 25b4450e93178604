//! What the image's DWARF says of functions that are known by their addresses.

use std::collections::{BTreeMap, HashMap};

use gimli::AttributeValue;
use object::{Object, ObjectSection, SectionKind};

use super::entries::{Debug, Die};
use super::locations::{self, Body};
use super::sections::DebugSections;
use super::subprograms::symbol_of;
use super::types::TypeReader;
use super::units::units_holding;
use crate::abi::{Signature, TypeTable, Value};
use crate::arch::Register;
use crate::error::Result;
use crate::program::{Function, Program};

/// A function in the image.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub symbol: &'a str,
    /// Its symbol's value and size.
    pub value: u64,
    pub size: u64,
    /// The compiler saw all its callers, and so was free to change how it is called.
    pub is_private: bool,
}

impl Function {
    /// `None` unless its code is in the image.
    pub fn entry(&self) -> Option<Entry<'_>> {
        Some(Entry {
            symbol: &self.symbol,
            value: self.value?,
            size: self.size,
            is_private: self.is_private(),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Described {
    /// The file that was compiled to make it.
    pub file: Option<String>,
    /// `None` where DWARF has no types.
    pub located: Option<Located>,
}

/// A signature as the source has it, and where its values are. One that is not sure is empty.
#[derive(Clone, Debug)]
pub struct Located {
    pub signature: Signature,
    /// Before the first instruction.
    pub arguments: Vec<Value>,
    /// Where DWARF puts each argument, before any is doubted for being out of the usual order.
    pub claimed: Vec<Value>,
    /// At a return.
    pub result: Value,
    /// The result is there only if a caller reads one register of each of these sets.
    pub witnesses: Vec<Vec<Register>>,
    /// It would need none, if the compiler had not seen all the function's callers.
    pub is_result_usual: bool,
}

impl Program {
    /// One answer for each entry. Types that no shim could pass are added too.
    pub fn describe(&self, entries: &[Entry<'_>], types: &mut TypeTable) -> Result<Vec<Described>> {
        let mut described = vec![Described::default(); entries.len()];
        let Some(image) = self.image.as_ref().filter(|_| !entries.is_empty()) else {
            return Ok(described);
        };
        let elf = image.parse()?;
        let sections = DebugSections::load(&elf, true).map_err(|why| image.damaged(why))?;
        let debug = Debug::new(&sections).map_err(|why| image.damaged(why))?;
        let mut at: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for (index, entry) in entries.iter().enumerate() {
            (at.entry(self.cpu.code_address(entry.value)).or_default()).push(index);
        }
        let mut found = HashMap::new();
        for unit in units_holding(&debug, &at) {
            // One unit that cannot be read leaves only its own functions unknown.
            let _ = self.find_in(&debug, unit, (entries, &at), &mut found);
        }
        let code = code_of(&elf);
        let mut reader = TypeReader::new(&self.cpu, types);
        reader.is_lenient = true;
        for (index, entry) in entries.iter().enumerate() {
            let Some(function) = found.get(&index) else {
                continue;
            };
            let body = Body::in_sections(&self.cpu, entry.value, entry.size, &code);
            described[index] = Described {
                file: source_file(function),
                located: locations::locate(function, entry, body, &mut reader),
            };
        }
        Ok(described)
    }

    /// Keeps for each entry the subprogram at its address: that of its name, if there are several.
    pub(super) fn find_in<'d>(
        &self,
        debug: &'d Debug<'d>,
        unit: usize,
        (entries, at): (&[Entry<'_>], &BTreeMap<u64, Vec<usize>>),
        found: &mut HashMap<usize, Die<'d>>,
    ) -> gimli::Result<()> {
        let root = debug.root(unit)?;
        for function in root.subprograms_with_code()? {
            let starts = function.starts().unwrap_or_default();
            let starts = starts.iter().map(|&start| self.cpu.code_address(start));
            for &index in starts.filter_map(|start| at.get(&start)).flatten() {
                let Entry { symbol, size, .. } = entries[index];
                let name = symbol_of(&function.lineage()?).unwrap_or_default();
                let suffix = symbol.strip_prefix(name.as_str());
                let is_named = suffix.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
                // Code that the linker dropped may claim any low address.
                let is_as_long = match function.value(gimli::DW_AT_high_pc) {
                    Some(AttributeValue::Udata(length)) => length == size,
                    _ => true,
                };
                if is_named || is_as_long && !found.contains_key(&index) {
                    found.insert(index, function.clone());
                }
            }
        }
        Ok(())
    }
}

/// The sections that may hold functions.
pub(super) fn code_of<'a, 'f>(elf: &'f object::File<'a>) -> Vec<object::Section<'a, 'f>> {
    let sections = elf.sections();
    (sections.filter(|section| matches!(section.kind(), SectionKind::Text | SectionKind::Data)))
        .collect()
}

/// With LTO, GCC keeps the code in a unit of its own, and the source's name with the abstract entry.
fn source_file(function: &Die<'_>) -> Option<String> {
    function.lineage().ok()?.last()?.root().ok()?.name()
}
