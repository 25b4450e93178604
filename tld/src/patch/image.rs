//! The parts of a linked ELF file that patching rests on.

use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SymbolKind,
    elf,
};

use crate::arch::{Cpu, Text};
use crate::error::{Error, Result};

pub struct Image<'a> {
    pub elf: object::File<'a>,
    pub cpu: &'a Cpu,
    /// Those that are loaded from the file, in order.
    pub sections: Vec<Section<'a>>,
    /// Those in `sections`, in the order of their addresses.
    pub symbols: Vec<Symbol<'a>>,
    /// The places that the loader changes, and what it puts there if the image alone decides that.
    relocated: Vec<(u64, Option<u64>)>,
}

pub struct Section<'a> {
    pub name: &'a str,
    pub address: u64,
    pub bytes: &'a [u8],
    pub file_offset: u64,
    /// How far from its address it is loaded, to be copied by start-up code.
    pub load_offset: u64,
    pub is_code: bool,
    mapping: Vec<(u64, u8)>,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    /// The source file of a local symbol.
    pub file: &'a str,
    /// Its place in the symbol table.
    pub index: usize,
    pub value: u64,
    pub address: u64,
    pub size: u64,
    pub is_function: bool,
    pub is_global: bool,
}

impl Section<'_> {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes.len() as u64)
    }
}

impl<'a> Image<'a> {
    pub fn read(bytes: &'a [u8], cpu: &'a Cpu) -> Result<Self> {
        let elf = object::File::parse(bytes)
            .map_err(|why| Error::new(format!("the linker's output cannot be read: {why}")))?;
        let mut sections = loaded_sections(&elf);
        let (mut symbols, mut file) = (Vec::new(), "");
        for symbol in elf.symbols() {
            let name = symbol.name().unwrap_or_default();
            if symbol.kind() == SymbolKind::File {
                file = name;
            }
            let section = symbol
                .section_index()
                .and_then(|index| sections.get_mut(&index.0));
            let is_place = !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::Tls);
            let Some(section) = section.filter(|_| is_place) else {
                continue;
            };
            let is_function = symbol.kind() == SymbolKind::Text;
            match name.as_bytes() {
                [b'$', state, ..] if !is_function => {
                    section.mapping.push((symbol.address(), *state));
                }
                // An assembler's own labels mark every line for the debugger.
                [] | [b'.', b'L', ..] => {}
                _ => symbols.push(Symbol {
                    name,
                    file: if symbol.is_local() { file } else { "" },
                    index: symbol.index().0,
                    value: symbol.address(),
                    address: cpu.code_address(symbol.address()),
                    size: symbol.size(),
                    is_function,
                    is_global: symbol.is_global(),
                }),
            }
        }
        symbols.sort_by_key(|symbol| (symbol.address, symbol.index));
        let mut sections: Vec<_> = sections.into_values().collect();
        sections.sort_by_key(|section| (section.address, section.file_offset));
        for section in &mut sections {
            // Of two at one address, the one for data may belong to an empty section.
            (section.mapping).sort_by_key(|&(address, state)| (address, state != b'd'));
        }
        let relocations = elf.dynamic_relocations().into_iter().flatten();
        let mut relocated: Vec<_> = relocations
            .map(|(place, relocation)| {
                let is_known = relocation.target() == RelocationTarget::Absolute
                    && !relocation.has_implicit_addend();
                (place, is_known.then_some(relocation.addend() as u64))
            })
            .collect();
        relocated.sort_unstable();
        Ok(Self {
            elf,
            cpu,
            sections,
            symbols,
            relocated,
        })
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = (self.sections).partition_point(|section| section.address <= address);
        let section = self.sections[..after].last()?;
        section.range().contains(&address).then_some(section)
    }

    /// Whether several sections have this address, as overlays do.
    pub fn is_overlaid(&self, address: u64) -> bool {
        let sections = self.sections.iter();
        sections
            .filter(|section| section.range().contains(&address))
            .count()
            > 1
    }

    /// As much of `range` as lies in the section where it starts.
    pub fn text(&self, range: &Range<u64>) -> Text<'_> {
        let (bytes, mapping) = self
            .section_at(range.start)
            .map_or((&[][..], &[][..]), |section| {
                let rest = &section.bytes[(range.start - section.address) as usize..];
                let length = range.end.saturating_sub(range.start).min(rest.len() as u64);
                (&rest[..length as usize], &section.mapping[..])
            });
        Text {
            start: range.start,
            bytes,
            is_code: true,
            mapping,
        }
    }

    /// The number of this many bytes at `address`.
    pub fn number(&self, address: u64, bytes: u32) -> Option<u64> {
        let found = self
            .text(&(address..address.saturating_add(bytes.into())))
            .bytes;
        (found.len() == bytes as usize).then(|| self.decode(found))
    }

    /// The number that these bytes are to the CPU.
    pub fn decode(&self, bytes: &[u8]) -> u64 {
        let append = |high: u64, &low: &u8| high << 8 | u64::from(low);
        match self.cpu.big_endian {
            true => bytes.iter().fold(0, append),
            false => bytes.iter().rfold(0, append),
        }
    }

    /// The pointer at `address`, as it is once the image is loaded at address 0.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        match self
            .relocated
            .binary_search_by_key(&address, |entry| entry.0)
        {
            Ok(index) if self.relocated[index].1.is_some() => self.relocated[index].1,
            _ => self.number(address, self.cpu.pointer_size()),
        }
    }

    pub fn is_relocated(&self, range: &Range<u64>) -> bool {
        let first = self
            .relocated
            .partition_point(|entry| entry.0 < range.start);
        self.relocated
            .get(first)
            .is_some_and(|entry| entry.0 < range.end)
    }

    pub fn symbols_in(&self, range: &Range<u64>) -> &[Symbol<'a>] {
        let position = |address| {
            self.symbols
                .partition_point(|symbol| symbol.address < address)
        };
        &self.symbols[position(range.start)..position(range.end.max(range.start))]
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol<'a>> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }
}

/// By their indices.
fn loaded_sections<'a>(elf: &object::File<'a>) -> HashMap<usize, Section<'a>> {
    let segments = match elf {
        object::File::Elf32(file) => load_offsets(file),
        object::File::Elf64(file) => load_offsets(file),
        _ => Vec::new(),
    };
    let sections = elf.sections().filter_map(|section| {
        let SectionFlags::Elf { sh_flags, .. } = section.flags() else {
            return None;
        };
        let (file_offset, _) = section.file_range()?;
        let bytes = section.data().ok()?;
        let segment = segments
            .iter()
            .find(|(file, _)| file.contains(&file_offset));
        let found = Section {
            name: section.name().unwrap_or_default(),
            address: section.address(),
            bytes,
            file_offset,
            load_offset: segment.map_or(0, |&(_, offset)| offset),
            is_code: sh_flags.contains(elf::SHF_EXECINSTR),
            mapping: Vec::new(),
        };
        (sh_flags.contains(elf::SHF_ALLOC) && !bytes.is_empty())
            .then_some((section.index().0, found))
    });
    sections.collect()
}

/// The part of the file that each segment has, and how far from its address that is loaded.
fn load_offsets<Elf: FileHeader<Endian = Endianness>>(
    file: &ElfFile<'_, Elf>,
) -> Vec<(Range<u64>, u64)> {
    let endian = file.endian();
    let segments = file.elf_program_headers().iter();
    segments
        .filter(|segment| segment.p_type(endian) == elf::PT_LOAD)
        .map(|segment| {
            let (start, size) = segment.file_range(endian);
            let loaded_at: u64 = segment.p_paddr(endian).into();
            let offset = loaded_at.wrapping_sub(segment.p_vaddr(endian).into());
            (start..start.saturating_add(size), offset)
        })
        .collect()
}
