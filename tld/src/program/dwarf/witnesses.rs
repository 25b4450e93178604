//! Whether a function that LLVM could change still returns its result, as its callers show.
//!
//! LLVM drops a result that no caller uses, or that is a constant, and need not say so. Where it
//! has, no caller reads the register after the call, since it then holds nothing. It cannot change
//! a function that is called through a pointer.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSection, SectionKind};

use super::definitions::{Described, Entry, code_of};
use super::locations::Body;
use crate::arch::Register;
use crate::error::Result;
use crate::program::Program;

/// How many tail calls are followed back to a caller.
const LONGEST_CHAIN: usize = 4;

/// A call or jump from one function to another.
pub struct Transfer {
    /// The value of the caller's symbol.
    pub from: u64,
    /// `None` for a jump through a pointer.
    pub to: Option<u64>,
    /// `None` for a jump.
    pub returns_to: Option<u64>,
    /// The first place after the call to which anything else leads.
    pub next_join: u64,
}

struct Callers<'a> {
    program: &'a Program,
    code: Vec<object::Section<'a, 'a>>,
    /// By the address that they lead to.
    transfers: HashMap<u64, Vec<&'a Transfer>>,
}

impl Program {
    /// Makes unknown each result that needs a witness and has none.
    pub fn confirm_results(
        &self,
        entries: &[Entry<'_>],
        described: &mut [Described],
        transfers: &[Transfer],
    ) -> Result<()> {
        let Some(image) = &self.image else {
            return Ok(());
        };
        let elf = image.parse()?;
        let mut callers = Callers {
            program: self,
            code: code_of(&elf),
            transfers: HashMap::new(),
        };
        for transfer in transfers {
            if let Some(to) = transfer.to {
                callers.transfers.entry(to).or_default().push(transfer);
            }
        }
        let uncalled = |value: u64| {
            !callers
                .transfers
                .contains_key(&self.cpu.code_address(value))
        };
        let uncalled = entries
            .iter()
            .map(|entry| entry.value)
            .filter(|&value| uncalled(value));
        let pointed_to = self.in_data(&elf, &uncalled.collect());
        for (entry, described) in entries.iter().zip(described) {
            let Some(located) = &mut described.located else {
                continue;
            };
            let has_witness = |set: &Vec<Register>| callers.read(entry.value, set, LONGEST_CHAIN);
            let is_unchanged = located.is_result_usual && pointed_to.contains(&entry.value);
            if !is_unchanged && !located.witnesses.iter().all(has_witness) {
                located.result.clear();
            }
        }
        Ok(())
    }

    /// Those of `values` that are pointers among the program's data, or among its relocations.
    fn in_data(&self, elf: &object::File<'_>, values: &HashSet<u64>) -> HashSet<u64> {
        let is_data = |section: &object::Section<'_, '_>| {
            let name = section.name().unwrap_or_default();
            matches!(
                section.kind(),
                SectionKind::Data | SectionKind::ReadOnlyData
            ) && !name.starts_with(".eh_frame")
                || name == ".rela.dyn"
        };
        let size = self.cpu.pointer_size() as usize;
        let number = |bytes: &[u8]| {
            let add = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
            match self.cpu.big_endian {
                true => bytes.iter().fold(0, add),
                false => bytes.iter().rev().fold(0, add),
            }
        };
        let sections = elf
            .sections()
            .filter(|section| is_data(section) && !values.is_empty());
        let words =
            sections.flat_map(|section| section.data().unwrap_or_default().chunks_exact(size));
        words
            .map(number)
            .filter(|word| values.contains(word))
            .collect()
    }
}

impl Callers<'_> {
    /// Whether one of the registers is read after a call of the function with this symbol's value.
    fn read(&self, value: u64, registers: &[Register], depth: usize) -> bool {
        let transfers = self.transfers.get(&self.program.cpu.code_address(value));
        transfers
            .into_iter()
            .flatten()
            .any(|transfer| match transfer.returns_to {
                Some(place) => self.is_read_at(transfer, place, registers),
                None => depth > 0 && self.read(transfer.from, registers, depth - 1),
            })
    }

    /// Beyond a join, a register may be read for the sake of another path.
    fn is_read_at(&self, call: &Transfer, place: u64, registers: &[Register]) -> bool {
        let cpu = &self.program.cpu;
        let size = call.next_join.saturating_sub(place);
        let body = Body::in_sections(
            cpu,
            place | (call.from - cpu.code_address(call.from)),
            size,
            &self.code,
        );
        body.reads(registers)
    }
}
