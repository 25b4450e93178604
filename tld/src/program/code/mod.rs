//! One file's machine code: its routines, and the places that refer to them.

mod callers;
mod hazards;
mod listing;
mod stack;
mod startup;
mod tail_calls;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex,
    SectionKind, SymbolIndex, SymbolKind,
};

pub use self::callers::Assumptions;
pub use self::hazards::Hazard;
pub use self::stack::{Depth, Roles, Stacks, frame_of};
pub use self::startup::Startup;
use self::tail_calls::TailCalls;
use super::elf::{ObjectFile, has_flag, is_function, named};
use crate::arch::{Cpu, Reference, SiteKind, Text};
use crate::error::Result;

/// Tables that describe a function's own code, and never call it.
const DESCRIPTIONS: &[&str] = &[
    ".eh_frame",
    ".gcc_except_table",
    ".sframe",
    ".note",
    "__patchable_function_entries",
    "__mcount_loc",
];

pub struct Code<'a> {
    pub elf: object::File<'a>,
    pub cpu: &'a Cpu,
    /// In the order of their places. Aliases are neighbours.
    pub routines: Vec<Routine<'a>>,
    /// Each section's mapping symbols, as [`Text`] has them.
    mapping: HashMap<SectionIndex, Vec<(u64, u8)>>,
}

/// A function symbol, or a global label in code.
#[derive(Clone, Debug)]
pub struct Routine<'a> {
    pub name: &'a str,
    pub section: SectionIndex,
    pub range: Range<u64>,
    pub is_local: bool,
    /// Nothing says that it is a function. It may be a table, or data.
    pub is_label: bool,
}

/// A relocation in a section that is loaded.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub section: SectionIndex,
    pub offset: u64,
    pub symbol: SymbolIndex,
    pub kind: SiteKind,
    /// How far past the symbol it leads.
    pub addend: i64,
}

impl<'a> Code<'a> {
    pub fn read(file: &'a ObjectFile, cpu: &'a Cpu) -> Result<Self> {
        let elf = file.parse()?;
        let (mut routines, mut mapping) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (name, symbol) in named(elf.symbols()) {
            let Some(section) = symbol.section_index() else {
                continue;
            };
            let is_label = || {
                symbol.is_global()
                    && symbol.kind() != SymbolKind::Data
                    && elf
                        .section_by_index(section)
                        .is_ok_and(|section| section.kind() == SectionKind::Text)
            };
            if is_function(&symbol) || is_label() {
                let start = cpu.code_address(symbol.address());
                routines.push(Routine {
                    name,
                    section,
                    range: start..start.saturating_add(symbol.size()),
                    is_local: symbol.is_local(),
                    is_label: !is_function(&symbol),
                });
            } else if let [b'$', state, ..] = *name.as_bytes() {
                mapping
                    .entry(section)
                    .or_default()
                    .push((symbol.address(), state));
            }
        }
        mapping
            .values_mut()
            .for_each(|symbols| symbols.sort_unstable());
        routines.sort_by_key(|routine| (routine.section.0, routine.range.start));
        // Assembly often leaves out `.size`.
        for index in 0..routines.len() {
            let Routine {
                section, ref range, ..
            } = routines[index];
            if range.is_empty() {
                let later = routines[index..]
                    .iter()
                    .take_while(|next| next.section == section);
                let next = later
                    .map(|next| next.range.start)
                    .find(|&start| start > range.start);
                let end = elf.section_by_index(section).map_or(0, |section| {
                    section.address().saturating_add(section.size())
                });
                routines[index].range.end = next.unwrap_or(end);
            }
        }
        Ok(Self {
            elf,
            cpu,
            routines,
            mapping,
        })
    }

    /// Those of these functions that may come back to themselves by tail calls alone.
    pub fn looping(&self, symbols: &HashSet<&str>) -> Vec<String> {
        let mut tail_calls = TailCalls::new(self);
        let wanted = self
            .routines
            .iter()
            .filter(|routine| symbols.contains(routine.name));
        let looping = wanted.filter(|routine| tail_calls.may_loop(routine));
        looping.map(|routine| routine.name.to_owned()).collect()
    }

    /// Compilers sign their work in `.comment`, and assemblers do not.
    pub fn is_assembly(&self) -> bool {
        self.elf.section_by_name(".comment").is_none() && self.producers().is_empty()
    }

    /// Whether its DWARF describes the functions that were compiled.
    pub fn describes_functions(&self) -> bool {
        let is_full = |producer: &String| !producer.contains(" -g1");
        self.producers().iter().any(is_full)
    }

    /// Whether GCC compiled any of it, as far as can be told.
    pub fn may_be_from_gcc(&self) -> bool {
        let comment = self
            .elf
            .section_by_name(".comment")
            .and_then(|section| section.data().ok());
        comment.is_none_or(|comment| comment.windows(4).any(|word| word == b"GCC:"))
    }

    /// The compiler and flags of each C or C++ file in it that has DWARF.
    pub fn producers(&self) -> Vec<String> {
        super::dwarf::producers(&self.elf, usize::MAX)
    }

    /// The routines that start here.
    pub fn starting_at(&self, section: SectionIndex, start: u64) -> &[Routine<'a>] {
        let place = |routine: &Routine<'_>| (routine.section.0, routine.range.start);
        let first = self
            .routines
            .partition_point(|routine| place(routine) < (section.0, start));
        let count =
            self.routines[first..].partition_point(|routine| place(routine) == (section.0, start));
        &self.routines[first..first + count]
    }

    pub fn containing(&self, section: SectionIndex, offset: u64) -> Option<&Routine<'a>> {
        self.last_before(section, offset)
            .filter(|routine| routine.range.contains(&offset))
    }

    /// The last routine that starts at this place or before it.
    fn last_before(&self, section: SectionIndex, offset: u64) -> Option<&Routine<'a>> {
        let after = (self.routines).partition_point(|routine| {
            (routine.section.0, routine.range.start) <= (section.0, offset)
        });
        self.routines[..after]
            .last()
            .filter(|routine| routine.section == section)
    }

    pub fn text(&self, index: SectionIndex, range: &Range<u64>) -> Text<'_> {
        let section = self.elf.section_by_index(index).ok();
        let size = range.end.saturating_sub(range.start);
        let bytes = section
            .as_ref()
            .and_then(|section| section.data_range(range.start, size).ok()?);
        Text {
            start: range.start,
            bytes: bytes.unwrap_or_default(),
            is_code: section.is_some_and(|section| has_flag(&section, object::elf::SHF_EXECINSTR)),
            mapping: self.mapping.get(&index).map_or(&[], Vec::as_slice),
        }
    }

    pub fn section_name(&self, section: SectionIndex) -> &'a str {
        self.elf
            .section_by_index(section)
            .and_then(|section| section.name())
            .unwrap_or_default()
    }

    pub fn symbol_name(&self, site: &Site) -> &'a str {
        self.elf
            .symbol_by_index(site.symbol)
            .and_then(|symbol| symbol.name())
            .unwrap_or_default()
    }

    /// Where in this file a site leads, if its symbol is defined here.
    pub fn destination(&self, site: &Site) -> Option<(SectionIndex, u64)> {
        let symbol = self.elf.symbol_by_index(site.symbol).ok()?;
        let address = symbol.address().wrapping_add_signed(site.addend);
        Some((symbol.section_index()?, self.cpu.code_address(address)))
    }

    pub fn is_local(&self, site: &Site) -> bool {
        self.elf
            .symbol_by_index(site.symbol)
            .is_ok_and(|symbol| symbol.is_local())
    }

    /// Every site, in the order of their places.
    pub fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::new();
        for section in self.elf.sections() {
            let name = section.name().unwrap_or_default();
            if !has_flag(&section, object::elf::SHF_ALLOC)
                || (DESCRIPTIONS.iter().chain(self.cpu.objects().unwind_tables))
                    .any(|start| name.starts_with(start))
            {
                continue;
            }
            sites.extend(self.sites_in(&section));
        }
        sites
    }

    fn sites_in(&self, section: &object::Section<'_, '_>) -> impl Iterator<Item = Site> + use<> {
        let relocations = section.relocations().filter_map(|(offset, relocation)| {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return None;
            };
            let (kind, addend) = (SiteKind::Address, relocation.addend());
            Some((
                symbol,
                Reference {
                    offset,
                    r_type,
                    kind,
                    addend,
                },
            ))
        });
        let mut relocations: Vec<_> = relocations.collect();
        relocations.sort_by_key(|(_, reference)| reference.offset);
        let (symbols, mut references): (Vec<_>, Vec<_>) = relocations.into_iter().unzip();
        // Decoding starts afresh at each routine, so that data between them cannot mislead it.
        let (size, section) = (section.size(), section.index());
        let start = |reference: &Reference| {
            self.last_before(section, reference.offset)
                .map_or(0, |routine| routine.range.start)
        };
        for group in references.chunk_by_mut(|a, b| start(a) == start(b)) {
            self.cpu
                .classify(&self.text(section, &(start(&group[0])..size)), group);
        }
        let site = move |(
            symbol,
            Reference {
                offset,
                kind,
                addend,
                ..
            },
        )| Site {
            section,
            offset,
            symbol,
            kind,
            addend,
        };
        symbols.into_iter().zip(references).map(site)
    }
}

/// The part of `sites` that lies in `range`.
pub fn sites_within<'s>(
    sites: &'s [Site],
    section: SectionIndex,
    range: &Range<u64>,
) -> &'s [Site] {
    let position =
        |offset| sites.partition_point(|site| (site.section.0, site.offset) < (section.0, offset));
    &sites[position(range.start)..position(range.end.max(range.start))]
}
