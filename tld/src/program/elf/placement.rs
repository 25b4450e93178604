//! Which code lies in another memory than `.text`, where the shims go.

use std::ops::Range;

use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectSection, elf};

use super::has_flag;
use crate::program::Program;

/// A chip's memories lie further apart than this, and the sections in one memory closer.
const BETWEEN_MEMORIES: u64 = 16 << 20;

/// A loaded segment, and how far from its address it is stored.
type Segment = (Range<u64>, u64);

impl Program {
    /// Whether what belongs at this address is loaded at another, and so has to be copied.
    pub fn is_stored_elsewhere(&self, address: u64) -> bool {
        let image = self.image.as_ref().and_then(|image| image.parse().ok());
        let mut segments = image.iter().flat_map(segments);
        segments.any(|(range, shift)| shift != 0 && range.contains(&address))
    }

    /// The addresses of the image's sections that are copied to their place while `.text` is not,
    /// or are writable while it is not, or lie far from it.
    pub fn apart_from_text(&self) -> Vec<Range<u64>> {
        let Some(image) = self.image.as_ref().and_then(|image| image.parse().ok()) else {
            return Vec::new();
        };
        let segments = segments(&image);
        let describe = |section: &object::Section<'_, '_>| {
            let range = section.address()..section.address().saturating_add(section.size());
            let segment = segments.iter().find(|(all, _)| all.contains(&range.start));
            let kind = (
                segment.map(|&(_, shift)| shift),
                has_flag(section, elf::SHF_WRITE),
            );
            (range, kind)
        };
        let loaded = || {
            image
                .sections()
                .filter(|section| has_flag(section, elf::SHF_ALLOC))
        };
        let largest = || {
            loaded()
                .filter(|section| has_flag(section, elf::SHF_EXECINSTR))
                .max_by_key(ObjectSection::size)
        };
        let Some((text, usual)) = image
            .section_by_name(".text")
            .or_else(largest)
            .map(|text| describe(&text))
        else {
            return Vec::new();
        };
        let is_apart = |(range, kind): &(Range<u64>, _)| {
            let gap = range
                .start
                .saturating_sub(text.end)
                .max(text.start.saturating_sub(range.end));
            *kind != usual || gap >= BETWEEN_MEMORIES
        };
        loaded()
            .map(|section| describe(&section))
            .filter(is_apart)
            .map(|(range, _)| range)
            .collect()
    }
}

fn segments(image: &object::File<'_>) -> Vec<Segment> {
    match image {
        object::File::Elf32(file) => segments_of(file),
        object::File::Elf64(file) => segments_of(file),
        _ => Vec::new(),
    }
}

fn segments_of<Elf: FileHeader>(file: &ElfFile<'_, Elf>) -> Vec<Segment> {
    let endian = file.endian();
    let headers = file.elf_program_headers().iter();
    let describe = |header: &Elf::ProgramHeader| {
        let [address, stored, size] = [
            header.p_vaddr(endian),
            header.p_paddr(endian),
            header.p_memsz(endian),
        ]
        .map(Into::<u64>::into);
        (
            address..address.saturating_add(size),
            stored.wrapping_sub(address),
        )
    };
    headers
        .filter(|header| header.p_type(endian) == elf::PT_LOAD)
        .map(describe)
        .collect()
}
