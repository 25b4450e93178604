//! The memory that start-up code has to initialise, and the constants that it may read to find it.

use std::ops::{Range, RangeInclusive};

use object::{Object, ObjectSection, SectionKind, elf};

use crate::program::Program;
use crate::program::elf::has_flag;

/// A set of the kinds of memory.
pub type Kinds = u8;
/// Variables that are copied from where they are stored.
pub const DATA: Kinds = 1;
/// Variables that start as zeros, as the recorder's do.
pub const BSS: Kinds = 2;

/// How far before a section a loop may start, for alignment or because it steps first.
const SLACK: u64 = 32;
/// The most words in a table of sections.
const TABLE_WORDS: u64 = 96;

pub struct Memory<'a> {
    /// The addresses from which each kind may be initialised.
    starts: Vec<(RangeInclusive<u64>, Kinds)>,
    /// Where the variables of each kind lie.
    variables: Vec<(Range<u64>, Kinds)>,
    /// What each loaded section holds at reset, by address.
    contents: Vec<(u64, &'a [u8])>,
    word: u64,
    big_endian: bool,
}

impl<'a> Memory<'a> {
    pub fn of(program: &Program, image: &object::File<'a>) -> Self {
        let mut loaded: Vec<_> = image
            .sections()
            .filter(|section| has_flag(section, elf::SHF_ALLOC))
            .collect();
        loaded.sort_by_key(ObjectSection::address);
        let is_zeroed = |section: &object::Section<'_, '_>| {
            matches!(
                section.kind(),
                SectionKind::UninitializedData | SectionKind::UninitializedTls
            )
        };
        let writable = || {
            loaded
                .iter()
                .filter(|section| has_flag(section, elf::SHF_WRITE))
        };
        let before = |section: &object::Section<'_, '_>| {
            section.address().saturating_sub(SLACK)..=section.address()
        };
        let whole = |section: &object::Section<'_, '_>| {
            section.address()..section.address().saturating_add(section.size())
        };
        let mut starts = Vec::new();
        // One loop may clear `.bss` together with the like sections that lie just before it.
        let bss = writable().find(|section| section.name() == Ok(".bss"));
        let mut variables = Vec::from_iter(bss.map(|section| (whole(section), BSS)));
        let mut next = bss.map(ObjectSection::address);
        for section in writable().rev().filter(|section| is_zeroed(section)) {
            let end = section.address().saturating_add(section.size());
            if next
                .is_none_or(|next| section.address() <= next && next <= end.saturating_add(SLACK))
            {
                starts.push((before(section), BSS));
                next = next.and(Some(section.address()));
            }
        }
        let copied = writable().filter(|section| {
            !is_zeroed(section)
                && section.size() > 0
                && program.is_stored_elsewhere(section.address())
        });
        for section in copied {
            starts.push((before(section), DATA));
            variables.push((whole(section), DATA));
        }
        let constant = loaded.iter().filter(|section| !is_zeroed(section));
        Self {
            starts,
            variables,
            contents: constant
                .filter_map(|section| Some((section.address(), section.data().ok()?)))
                .collect(),
            word: program.cpu.pointer_size().into(),
            big_endian: program.cpu.big_endian,
        }
    }

    /// The kinds that the image has.
    pub fn kinds(&self) -> Kinds {
        self.starts.iter().fold(0, |all, (_, kind)| all | kind)
    }

    /// The kinds that start at this address.
    pub fn starting_at(&self, address: u64) -> Kinds {
        let starts = self
            .starts
            .iter()
            .filter(|(range, _)| range.contains(&address));
        starts.fold(0, |all, (_, kind)| all | kind)
    }

    /// The kind of the variable at this address, if there is one.
    pub fn holding(&self, address: u64) -> Kinds {
        let mut variables = self.variables.iter();
        let found = variables.find(|(range, _)| range.contains(&address));
        found.map_or(0, |&(_, kind)| kind)
    }

    /// The kinds whose starts a table at this address would hold.
    pub fn listed_from(&self, address: u64) -> Kinds {
        // Flash may start at zero, but not with a table, and small numbers are mostly counts.
        if address < 64 || !address.is_multiple_of(self.word) {
            return 0;
        }
        let places = (0..TABLE_WORDS).map(|index| address.wrapping_add(index * self.word));
        let words = places.map_while(|place| self.read(place, self.word as u8));
        words.fold(0, |all, word| all | self.starting_at(word))
    }

    pub fn read(&self, address: u64, size: u8) -> Option<u64> {
        let bytes = self.contents.iter().find_map(|&(start, bytes)| {
            bytes
                .get(usize::try_from(address.checked_sub(start)?).ok()?..)?
                .get(..size.into())
        })?;
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(match self.big_endian {
            true => bytes.iter().fold(0, append),
            false => bytes.iter().rev().fold(0, append),
        })
    }

    /// `number` as a register holds it.
    pub fn wrap(&self, number: u64) -> u64 {
        number & u64::MAX >> (64 - 8 * self.word)
    }
}
