//! One file's machine code: its routines, and the places that refer to them.

use std::ops::Range;

use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex,
    SectionKind, SymbolIndex, SymbolKind, elf,
};

use super::dwarf::has_flag;
use super::symbols::{is_function, named};
use super::{Arch, ObjectFile};
use crate::error::Result;

/// Tables that describe a function's own code, and never call it.
const DESCRIPTIONS: &[&str] = &[
    ".eh_frame",
    ".ARM.ex",
    ".gcc_except_table",
    ".sframe",
    ".note",
    "__patchable_function_entries",
    "__mcount_loc",
];

pub struct Code<'a> {
    pub elf: object::File<'a>,
    pub arch: Arch,
    /// In the order of their places. Aliases are neighbours.
    pub routines: Vec<Routine<'a>>,
    /// Where ARM's mapping symbols switch between Thumb code (`t`), ARM code (`a`) and data (`d`).
    mapping: Vec<(usize, u64, u8)>,
}

/// A function symbol, or a global label in code.
#[derive(Clone, Debug)]
pub struct Routine<'a> {
    pub name: &'a str,
    pub section: SectionIndex,
    pub range: Range<u64>,
    pub is_local: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    Call,
    Jump,
    /// A jump that cannot reach another file.
    ShortJump,
    Address,
}

impl<'a> Code<'a> {
    pub fn read(file: &'a ObjectFile, arch: Arch) -> Result<Self> {
        let elf = file.parse()?;
        let (mut routines, mut mapping) = (Vec::new(), Vec::new());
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
            if let (Arch::Arm, [b'$', state, ..]) = (arch, name.as_bytes()) {
                mapping.push((section.0, symbol.address(), *state));
            } else if is_function(&symbol) || is_label() {
                let start = symbol.address() & !u64::from(arch == Arch::Arm);
                routines.push(Routine {
                    name,
                    section,
                    range: start..start.saturating_add(symbol.size()),
                    is_local: symbol.is_local(),
                });
            }
        }
        mapping.sort_unstable();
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
            arch,
            routines,
            mapping,
        })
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

    /// Whether its calls can be told from its other references.
    pub fn understands_relocations(&self) -> bool {
        !matches!(self.arch, Arch::AArch64 | Arch::Other)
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
        super::cpu::producers(&self.elf, usize::MAX)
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
        let after = (self.routines).partition_point(|routine| {
            (routine.section.0, routine.range.start) <= (section.0, offset)
        });
        self.routines[..after]
            .last()
            .filter(|routine| routine.section == section && routine.range.contains(&offset))
    }

    pub fn bytes(&self, section: SectionIndex, range: &Range<u64>) -> &'a [u8] {
        let section = self.elf.section_by_index(section).ok();
        let size = range.end.saturating_sub(range.start);
        section
            .and_then(|section| section.data_range(range.start, size).ok()?)
            .unwrap_or_default()
    }

    pub fn section_name(&self, section: SectionIndex) -> &'a str {
        self.elf
            .section_by_index(section)
            .and_then(|section| section.name())
            .unwrap_or_default()
    }

    /// The letter of the ARM mapping symbol that governs this place.
    pub(super) fn state_at(&self, section: SectionIndex, offset: u64) -> u8 {
        let after = self
            .mapping
            .partition_point(|&(index, start, _)| (index, start) <= (section.0, offset));
        self.mapping[..after]
            .last()
            .map_or(b't', |&(.., state)| state)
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
        Some((
            symbol.section_index()?,
            address & !u64::from(self.arch == Arch::Arm),
        ))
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
            if !has_flag(&section, elf::SHF_ALLOC)
                || DESCRIPTIONS.iter().any(|start| name.starts_with(start))
            {
                continue;
            }
            let data = section.data().unwrap_or_default();
            let is_code = has_flag(&section, elf::SHF_EXECINSTR);
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    continue;
                };
                let (before, after) = data.split_at_checked(offset as usize).unwrap_or_default();
                let kind = site_kind(self.arch, r_type, if is_code { before } else { &[] }, after);
                let addend = match (self.arch, r_type, after.first_chunk()) {
                    // The CPU counts from the end of the instruction.
                    (Arch::X86_64, ..) if is_code && counts_from_pc(r_type) => {
                        relocation.addend().wrapping_add(4)
                    }
                    (Arch::Arm, elf::R_ARM_ABS32, Some(&word)) if self.elf.is_little_endian() => {
                        i32::from_le_bytes(word).into()
                    }
                    _ => relocation.addend(),
                };
                sites.push(Site {
                    section: section.index(),
                    offset,
                    symbol,
                    kind,
                    addend,
                });
            }
        }
        sites.sort_by_key(|site| (site.section.0, site.offset));
        sites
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

fn counts_from_pc(r_type: elf::RelocationType) -> bool {
    matches!(
        r_type,
        elf::R_X86_64_PC32
            | elf::R_X86_64_PLT32
            | elf::R_X86_64_GOTPCREL
            | elf::R_X86_64_GOTPCRELX
            | elf::R_X86_64_REX_GOTPCRELX
    )
}

fn site_kind(arch: Arch, r_type: elf::RelocationType, before: &[u8], after: &[u8]) -> SiteKind {
    use SiteKind::{Address, Call, Jump, ShortJump};
    match arch {
        Arch::X86_64 if counts_from_pc(r_type) => match before {
            [.., 0xE8] | [.., 0xFF, 0x15] => Call,
            [.., 0xE9] | [.., 0xFF, 0x25] | [.., 0x0F, 0x80..=0x8F] => Jump,
            _ => Address,
        },
        Arch::Arm => match r_type {
            elf::R_ARM_THM_PC22 | elf::R_ARM_CALL | elf::R_ARM_PC24 | elf::R_ARM_PLT32 => Call,
            elf::R_ARM_THM_JUMP24 | elf::R_ARM_THM_JUMP19 | elf::R_ARM_JUMP24 => Jump,
            elf::R_ARM_THM_PC11 | elf::R_ARM_THM_PC9 => ShortJump,
            _ => Address,
        },
        Arch::RiscV => match (r_type, after) {
            (elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT, _) => Call,
            // A `jal` that links to `zero`.
            (elf::R_RISCV_JAL, [0x6F, second, ..]) if second & 0x0F == 0 => Jump,
            (elf::R_RISCV_JAL, _) => Call,
            (elf::R_RISCV_BRANCH | elf::R_RISCV_RVC_BRANCH | elf::R_RISCV_RVC_JUMP, _) => ShortJump,
            _ => Address,
        },
        Arch::Sparc => match r_type {
            elf::R_SPARC_WDISP30 | elf::R_SPARC_WPLT30 => Call,
            elf::R_SPARC_WDISP22 => Jump,
            _ => Address,
        },
        Arch::X86_64 | Arch::AArch64 | Arch::Other => Address,
    }
}
