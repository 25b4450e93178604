//! Loads the debugging sections of an image or an unlinked object.

use std::borrow::Cow;
use std::cell::OnceCell;

use gimli::{RunTimeEndian, SectionId};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, elf,
};

use super::split;
use crate::arch::Cpu;
use crate::program::elf::has_flag;

/// The addresses of a file's symbols. An object's sections are laid end to end, as if linked.
pub struct Addresses {
    bases: Vec<u64>,
    pub mode_bits: u64,
}

impl Addresses {
    pub fn new(file: &object::File<'_>) -> Self {
        let mut bases = Vec::new();
        let mut next = 0x1000_u64;
        if file.kind() == ObjectKind::Relocatable {
            for section in file
                .sections()
                .filter(|section| has_flag(section, elf::SHF_EXECINSTR))
            {
                bases.resize(section.index().0, 0);
                bases.push(next);
                next = next.wrapping_add(section.size()).wrapping_add(16) & !15;
            }
        }
        Self {
            bases,
            mode_bits: Cpu::of(file).encoding().mode_bits,
        }
    }

    fn of(&self, symbol: &object::Symbol<'_, '_>) -> u64 {
        let base = symbol
            .section_index()
            .and_then(|index| self.bases.get(index.0));
        symbol.address().wrapping_add(base.copied().unwrap_or(0))
    }

    /// The address of a function's first instruction.
    pub fn entry(&self, symbol: &object::Symbol<'_, '_>) -> u64 {
        self.of(symbol) & !self.mode_bits
    }
}

/// A file's debugging sections, uncompressed and relocated.
pub struct DebugSections<'data> {
    pub(super) sections: gimli::DwarfSections<Cow<'data, [u8]>>,
    pub(super) endian: RunTimeEndian,
    /// One for each unit.
    pub(super) split: OnceCell<Vec<split::Sections>>,
}

impl<'data> DebugSections<'data> {
    /// Location lists are large and seldom needed.
    pub fn load(file: &object::File<'data>, with_locations: bool) -> object::Result<Self> {
        Self::load_some(file, with_locations, false)
    }

    pub fn load_with_macros(file: &object::File<'data>) -> object::Result<Self> {
        Self::load_some(file, false, true)
    }

    fn load_some(
        file: &object::File<'data>,
        with_locations: bool,
        with_macros: bool,
    ) -> object::Result<Self> {
        let addresses = Addresses::new(file);
        // Type units in an object lie in grouped sections of the same names.
        let candidates: Vec<_> = (file.sections())
            .filter_map(|section| {
                let name = section.name().ok()?;
                let name = name
                    .strip_prefix(".debug_")
                    .or(name.strip_prefix(".zdebug_"))?;
                (!has_flag(&section, elf::SHF_GROUP)).then_some((name, section))
            })
            .collect();
        let sections = gimli::DwarfSections::load(|id| {
            let needed = match id {
                SectionId::DebugLoc | SectionId::DebugLocLists => with_locations,
                SectionId::DebugMacinfo | SectionId::DebugMacro => with_macros,
                SectionId::DebugNames => false,
                _ => true,
            };
            let wanted = id.name().strip_prefix(".debug_").filter(|_| needed);
            let Some((_, section)) = candidates.iter().find(|(name, _)| Some(*name) == wanted)
            else {
                return Ok(Cow::Borrowed(&[][..]));
            };
            let mut data = section.uncompressed_data()?;
            if file.kind() == ObjectKind::Relocatable {
                relocate(file, &addresses, section, &mut data);
            }
            Ok::<_, object::Error>(data)
        })?;
        let endian = match file.is_little_endian() {
            true => RunTimeEndian::Little,
            false => RunTimeEndian::Big,
        };
        Ok(Self {
            sections,
            endian,
            split: OnceCell::new(),
        })
    }
}

/// Applies the absolute relocations. The rest only give lengths of code.
fn relocate(
    file: &object::File<'_>,
    addresses: &Addresses,
    section: &object::Section<'_, '_>,
    data: &mut Cow<'_, [u8]>,
) {
    for (offset, relocation) in section.relocations() {
        let (RelocationKind::Absolute, RelocationTarget::Symbol(target), size @ (32 | 64)) =
            (relocation.kind(), relocation.target(), relocation.size())
        else {
            continue;
        };
        let rest = data.to_mut().get_mut(offset as usize..);
        let place = rest.and_then(|rest| rest.get_mut(..usize::from(size / 8)));
        let (Some(place), Ok(symbol)) = (place, file.symbol_by_index(target)) else {
            continue;
        };
        if !file.is_little_endian() {
            place.reverse();
        }
        let mut implicit = [0; 8];
        if relocation.has_implicit_addend() {
            implicit[..place.len()].copy_from_slice(place);
        }
        let value = (addresses.of(&symbol))
            .wrapping_add(u64::from_le_bytes(implicit))
            .wrapping_add_signed(relocation.addend());
        place.copy_from_slice(&value.to_le_bytes()[..usize::from(size / 8)]);
        if !file.is_little_endian() {
            place.reverse();
        }
    }
}
