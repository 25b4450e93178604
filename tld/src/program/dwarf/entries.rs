//! DWARF entries that can be followed from one to the next, in an image or an unlinked object.

use std::cell::OnceCell;

use gimli::{AttributeValue, DwAt, DwTag, RunTimeEndian, UnitOffset, UnitType};

use super::sections::DebugSections;
use super::split;

/// How far references are followed. Only damaged DWARF, with a cycle in it, goes further.
pub const DEEPEST: usize = 64;

pub type Slice<'a> = gimli::EndianSlice<'a, RunTimeEndian>;
pub type Unit<'a> = gimli::Unit<Slice<'a>>;

/// A file's units, each parsed when it is first needed.
pub struct Debug<'a> {
    pub dwarf: gimli::Dwarf<Slice<'a>>,
    /// Those of `.debug_info` in order, then those of `.debug_types`.
    pub(super) units: Vec<LazyUnit<'a>>,
    info_units: usize,
    split_sections: &'a [split::Sections],
}

pub(super) struct LazyUnit<'a> {
    header: gimli::UnitHeader<Slice<'a>>,
    pub(super) parsed: OnceCell<gimli::Result<Unit<'a>>>,
    /// The file and unit that a skeleton stands for.
    split: OnceCell<Option<(Box<Debug<'a>>, usize)>>,
}

impl<'a> Debug<'a> {
    pub fn new(sections: &'a DebugSections<'_>) -> gimli::Result<Self> {
        let dwarf = (sections.sections).borrow(|data| Slice::new(data, sections.endian));
        let mut debug = Self::over(dwarf)?;
        let unread = || (0..debug.info_units).map(|_| OnceCell::new()).collect();
        debug.split_sections = sections.split.get_or_init(unread);
        Ok(debug)
    }

    pub(super) fn over(dwarf: gimli::Dwarf<Slice<'a>>) -> gimli::Result<Self> {
        let lazy = |header| LazyUnit {
            header,
            parsed: OnceCell::new(),
            split: OnceCell::new(),
        };
        let mut units = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            units.push(lazy(header));
        }
        let info_units = units.len();
        let mut headers = dwarf.type_units();
        while let Some(header) = headers.next()? {
            units.push(lazy(header));
        }
        Ok(Self {
            dwarf,
            units,
            info_units,
            split_sections: &[],
        })
    }

    pub fn unit_count(&self) -> usize {
        self.info_units
    }

    /// The index of the unit that holds this offset in `.debug_info`.
    pub fn unit_at(&self, offset: gimli::DebugInfoOffset) -> Option<usize> {
        let units = &self.units[..self.info_units];
        units
            .partition_point(|unit| unit.header.offset().0 <= offset.0)
            .checked_sub(1)
    }

    pub fn unit(&self, index: usize) -> gimli::Result<&Unit<'a>> {
        let LazyUnit { header, parsed, .. } = &self.units[index];
        parsed
            .get_or_init(|| self.dwarf.unit(*header))
            .as_ref()
            .map_err(|why| *why)
    }

    /// A unit's first entry, which for a skeleton lies in another file.
    pub fn root(&'a self, index: usize) -> gimli::Result<Die<'a>> {
        let unit = self.unit(index)?;
        let split = (self.split_sections.get(index))
            .filter(|_| unit.dwo_id.is_some())
            .and_then(|store| {
                self.units[index]
                    .split
                    .get_or_init(|| self.split_of(unit, store))
                    .as_ref()
            });
        match split {
            Some((file, index)) => file.root(*index),
            None => self.entry(index, unit.header.root_offset()),
        }
    }

    fn entry(&'a self, index: usize, offset: UnitOffset) -> gimli::Result<Die<'a>> {
        let unit = self.unit(index)?;
        Ok(Die {
            debug: self,
            unit_index: index,
            unit,
            entry: unit.entry(offset)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Rust,
    /// Assembly too, whose DWARF names functions and says nothing true of their types.
    Other,
}

impl Language {
    pub fn is_c_family(self) -> bool {
        matches!(self, Self::C | Self::Cpp)
    }
}

/// A debugging information entry.
#[derive(Clone)]
pub struct Die<'a> {
    pub debug: &'a Debug<'a>,
    unit_index: usize,
    pub unit: &'a Unit<'a>,
    entry: gimli::DebuggingInformationEntry<Slice<'a>>,
}

impl<'a> Die<'a> {
    /// What tells its unit from the others, and it from that unit's other entries.
    pub fn key(&self) -> (usize, usize) {
        (std::ptr::from_ref(self.unit).addr(), self.entry.offset().0)
    }

    /// The first entry of its unit.
    pub fn root(&self) -> gimli::Result<Self> {
        self.neighbour(self.unit.header.root_offset())
    }

    /// Another entry of its unit.
    pub fn neighbour(&self, offset: UnitOffset) -> gimli::Result<Self> {
        self.debug.entry(self.unit_index, offset)
    }

    pub fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub fn attributes(&self) -> impl Iterator<Item = DwAt> {
        self.entry.attrs().iter().map(gimli::Attribute::name)
    }

    pub fn value(&self, name: DwAt) -> Option<AttributeValue<Slice<'a>>> {
        self.entry.attr_value(name)
    }

    pub fn has(&self, name: DwAt) -> bool {
        !matches!(self.value(name), None | Some(AttributeValue::Flag(false)))
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr_value_raw(name)?.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Option<String> {
        let text = self
            .debug
            .dwarf
            .attr_string(self.unit, self.value(name)?)
            .ok()?;
        Some(text.to_string_lossy().into_owned())
    }

    pub fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    pub fn is_from_gcc(&self) -> bool {
        let producer = self
            .root()
            .ok()
            .and_then(|root| root.text(gimli::DW_AT_producer));
        producer.is_some_and(|producer| producer.starts_with("GNU "))
    }

    pub fn language(&self) -> Language {
        let root = self.root().ok();
        let code = root.and_then(|root| root.number(gimli::DW_AT_language));
        match gimli::DwLang(code.unwrap_or(0) as u16) {
            gimli::DW_LANG_C89
            | gimli::DW_LANG_C
            | gimli::DW_LANG_C99
            | gimli::DW_LANG_C11
            | gimli::DW_LANG_C17
            | gimli::DW_LANG_C23 => Language::C,
            gimli::DW_LANG_C_plus_plus
            | gimli::DW_LANG_C_plus_plus_03
            | gimli::DW_LANG_C_plus_plus_11
            | gimli::DW_LANG_C_plus_plus_14
            | gimli::DW_LANG_C_plus_plus_17
            | gimli::DW_LANG_C_plus_plus_20
            | gimli::DW_LANG_C_plus_plus_23 => Language::Cpp,
            gimli::DW_LANG_Rust => Language::Rust,
            _ => Language::Other,
        }
    }

    /// The entry that an attribute refers to.
    pub fn follow(&self, name: DwAt) -> gimli::Result<Option<Self>> {
        let debug = self.debug;
        let target = match self.value(name) {
            None => return Ok(None),
            Some(AttributeValue::UnitRef(offset)) => Some((self.unit_index, offset)),
            Some(AttributeValue::DebugInfoRef(offset)) => {
                (debug.unit_at(offset)).and_then(|index| {
                    Some((index, offset.to_unit_offset(&debug.units[index].header)?))
                })
            }
            Some(AttributeValue::DebugTypesRef(wanted)) => (debug.units.iter().enumerate())
                .find_map(|(index, unit)| match unit.header.type_() {
                    UnitType::Type {
                        type_signature,
                        type_offset,
                    } if type_signature == wanted => Some((index, type_offset)),
                    _ => None,
                }),
            Some(_) => None,
        };
        let (index, offset) = target.ok_or(gimli::Error::UnsupportedOffset)?;
        debug.entry(index, offset).map(Some)
    }

    /// Its type, which is `None` for `void`.
    pub fn ty(&self) -> gimli::Result<Option<Self>> {
        match self.follow(gimli::DW_AT_type)? {
            Some(stub) if stub.has(gimli::DW_AT_signature) => stub.follow(gimli::DW_AT_signature),
            ty => Ok(ty),
        }
    }

    /// This type without typedefs and qualifiers, which is `None` for `void`.
    pub fn stripped(&self) -> gimli::Result<Option<Self>> {
        let mut ty = self.clone();
        for _ in 0..DEEPEST {
            if ty.tag() != gimli::DW_TAG_typedef && qualifier(ty.tag()).is_none() {
                return Ok(Some(ty));
            }
            match ty.ty()? {
                Some(inner) => ty = inner,
                None => return Ok(None),
            }
        }
        Err(gimli::Error::TooManyIterations)
    }

    /// Whether it is of a function that another unit defines. GCC does not mark each variant of a
    /// constructor so, but only what they derive from.
    pub fn only_declares(&self) -> bool {
        let has_code = self.has(gimli::DW_AT_low_pc) || self.has(gimli::DW_AT_ranges);
        let origin = || self.follow(gimli::DW_AT_abstract_origin).ok().flatten();
        self.has(gimli::DW_AT_declaration)
            || !has_code && origin().is_some_and(|origin| origin.has(gimli::DW_AT_declaration))
    }

    /// This entry, then the abstract instance and the declaration from which it inherits.
    pub fn lineage(&self) -> gimli::Result<Vec<Self>> {
        let mut lineage = vec![self.clone()];
        while let Some(last) = lineage.last().filter(|_| lineage.len() < DEEPEST) {
            let origin = last.follow(gimli::DW_AT_abstract_origin)?;
            match origin.or(last.follow(gimli::DW_AT_specification)?) {
                Some(next) => lineage.push(next),
                None => return Ok(lineage),
            }
        }
        Err(gimli::Error::TooManyIterations)
    }

    pub fn children(&self) -> gimli::Result<Vec<Self>> {
        let mut tree = self.unit.entries_tree(Some(self.entry.offset()))?;
        let mut nodes = tree.root()?.children();
        let mut children = Vec::new();
        while let Some(node) = nodes.next()? {
            children.push(Self {
                entry: node.entry().clone(),
                ..*self
            });
        }
        Ok(children)
    }

    pub fn ranges(&self) -> gimli::Result<gimli::RangeIter<Slice<'a>>> {
        self.debug.dwarf.die_ranges(self.unit, &self.entry)
    }

    /// Where each stretch of its code starts.
    pub fn starts(&self) -> gimli::Result<Vec<u64>> {
        let dwarf = &self.debug.dwarf;
        if let Some(low) = self.value(gimli::DW_AT_low_pc) {
            return Ok(Vec::from_iter(dwarf.attr_address(self.unit, low)?));
        }
        let mut ranges = self.ranges()?;
        let mut starts = Vec::new();
        while let Some(range) = ranges.next()? {
            starts.push(range.begin);
        }
        Ok(starts)
    }

    /// The functions of this one's unit that say where their code is.
    pub fn subprograms_with_code(&self) -> gimli::Result<Vec<Self>> {
        let mut entries = self.unit.entries_raw(None)?;
        let mut found = Vec::new();
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                continue;
            };
            let mut names = abbreviation.attributes().iter().map(|each| each.name());
            if abbreviation.tag() == gimli::DW_TAG_subprogram
                && names.any(|name| matches!(name, gimli::DW_AT_low_pc | gimli::DW_AT_ranges))
            {
                found.push(self.neighbour(offset)?);
            }
            entries.skip_attributes(abbreviation.attributes())?;
        }
        Ok(found)
    }

    /// Calls `visit` with the tag and offset of every entry in this one's unit.
    pub fn scan_unit(&self, mut visit: impl FnMut(DwTag, UnitOffset)) -> gimli::Result<()> {
        let mut entries = self.unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            if let Some(abbreviation) = entries.read_abbreviation()? {
                visit(abbreviation.tag(), offset);
                entries.skip_attributes(abbreviation.attributes())?;
            }
        }
        Ok(())
    }
}

/// The keyword, if `tag` is that of a qualifier.
pub fn qualifier(tag: DwTag) -> Option<&'static str> {
    match tag {
        gimli::DW_TAG_const_type => Some("const"),
        gimli::DW_TAG_volatile_type => Some("volatile"),
        gimli::DW_TAG_restrict_type => Some("restrict"),
        gimli::DW_TAG_atomic_type => Some("_Atomic"),
        _ => None,
    }
}
