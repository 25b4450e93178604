//! Edits the symbols and sections of an ELF file, leaving every existing byte where it is.
//!
//! What changes is appended, so indices stay valid and no kind of section needs to be understood.

mod relocations;

use std::mem::offset_of;

use object::Endianness;
use object::elf::{
    self, FileHeader32, FileHeader64, Rela32, Rela64, SectionHeader32, SectionHeader64, Sym32,
    Sym64,
};

use crate::error::{Error, Result};

const SHT_PROGBITS: u64 = elf::SHT_PROGBITS.0 as u64;
const SHT_SYMTAB: u64 = elf::SHT_SYMTAB.0 as u64;
const SHT_RELA: u64 = elf::SHT_RELA.0 as u64;
const SHT_REL: u64 = elf::SHT_REL.0 as u64;
const SHT_CREL: u64 = elf::SHT_CREL.0 as u64;
const SHT_SYMTAB_SHNDX: u64 = elf::SHT_SYMTAB_SHNDX.0 as u64;
const SHF_EXCLUDE: u64 = elf::SHF_EXCLUDE.0;
const SHN_LORESERVE: usize = elf::SHN_LORESERVE as usize;
const SHN_XINDEX: u64 = elf::SHN_XINDEX.0 as u64;
const STV_HIDDEN: u64 = elf::STV_HIDDEN.0 as u64;
const STV_PROTECTED: u64 = elf::STV_PROTECTED.0 as u64;
const GLOBAL_WITHOUT_TYPE: u64 = (elf::STB_GLOBAL.0 as u64) << 4;
const WEAK: u64 = (elf::STB_WEAK.0 as u64) << 4;

/// The offset and size of a field, in a 32-bit file and in a 64-bit one.
#[derive(Clone, Copy)]
struct Field([(usize, usize); 2]);

const fn size_of_field<Whole, Part>(_: fn(&Whole) -> &Part) -> usize {
    size_of::<Part>()
}

/// Takes [`Field`]s from the two forms of one of `object`'s structs.
macro_rules! fields {
    ($narrow:ident, $wide:ident: $($name:ident = $field:ident),+) => {
        $(const $name: Field = Field([fields!($narrow.$field), fields!($wide.$field)]);)+
    };
    ($whole:ident.$field:ident) => {(
        offset_of!($whole<Endianness>, $field),
        size_of_field(|whole: &$whole<Endianness>| &whole.$field),
    )};
}

fields!(FileHeader32, FileHeader64: E_SHOFF = e_shoff, E_FLAGS = e_flags, E_SHNUM = e_shnum, E_SHSTRNDX = e_shstrndx);
fields!(SectionHeader32, SectionHeader64: SH_NAME = sh_name, SH_TYPE = sh_type, SH_FLAGS = sh_flags,
    SH_OFFSET = sh_offset, SH_SIZE = sh_size, SH_LINK = sh_link, SH_INFO = sh_info, SH_ALIGN = sh_addralign,
    SH_ENTSIZE = sh_entsize);
fields!(Sym32, Sym64: ST_NAME = st_name, ST_INFO = st_info, ST_OTHER = st_other, ST_SHNDX = st_shndx,
    ST_VALUE = st_value, ST_SIZE = st_size);
fields!(Rela32, Rela64: R_OFFSET = r_offset, R_INFO = r_info, R_ADDEND = r_addend);

#[derive(Clone, Copy)]
struct Encoding {
    is_64: bool,
    big_endian: bool,
}

impl Encoding {
    fn get(self, bytes: &[u8], field: Field) -> u64 {
        let (offset, size) = field.0[usize::from(self.is_64)];
        let bytes = bytes[offset..offset + size].iter();
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian {
            bytes.fold(0, append)
        } else {
            bytes.rev().fold(0, append)
        }
    }

    fn set(self, bytes: &mut [u8], field: Field, value: u64) {
        let (offset, size) = field.0[usize::from(self.is_64)];
        let place = &mut bytes[offset..offset + size];
        place.copy_from_slice(&value.to_le_bytes()[..size]);
        if self.big_endian {
            place.reverse();
        }
    }

    fn section_size(self) -> usize {
        if self.is_64 {
            size_of::<SectionHeader64<Endianness>>()
        } else {
            size_of::<SectionHeader32<Endianness>>()
        }
    }

    fn symbol_size(self) -> usize {
        if self.is_64 {
            size_of::<Sym64<Endianness>>()
        } else {
            size_of::<Sym32<Endianness>>()
        }
    }
}

struct Section {
    header: Vec<u8>,
    /// Its new contents, if they have changed.
    data: Option<Vec<u8>>,
}

/// A global or weak symbol.
pub struct Global {
    pub index: usize,
    pub name: String,
    pub is_defined: bool,
}

pub struct Elf {
    bytes: Vec<u8>,
    encoding: Encoding,
    sections: Vec<Section>,
    /// The indices of the section names, and of the symbols and their names if there are any.
    names: usize,
    symbols: Option<(usize, usize)>,
}

impl Elf {
    /// `name` is for the error.
    pub fn parse(bytes: Vec<u8>, name: &str) -> Result<Self> {
        Self::read(bytes).ok_or_else(|| {
            Error::new(format!("`{name}` is not a sound ELF file")).help("build it again")
        })
    }

    fn read(bytes: Vec<u8>) -> Option<Self> {
        let header = bytes
            .get(..64)
            .filter(|header| header.starts_with(b"\x7fELF"))?;
        let encoding = Encoding {
            is_64: header[4] == 2,
            big_endian: header[5] == 2,
        };
        let table = bytes.get(usize::try_from(encoding.get(header, E_SHOFF)).ok()?..)?;
        // Numbers too large for the file header are in the first section's.
        let first = table.get(..encoding.section_size())?;
        let count = Some(encoding.get(header, E_SHNUM)).filter(|&count| count != 0);
        let count = usize::try_from(count.unwrap_or(encoding.get(first, SH_SIZE))).ok()?;
        let names = Some(encoding.get(header, E_SHSTRNDX)).filter(|&index| index != SHN_XINDEX);
        let names = names.unwrap_or(encoding.get(first, SH_LINK)) as usize;
        let headers = table
            .get(..count.checked_mul(encoding.section_size())?)?
            .chunks(encoding.section_size());
        let sections = headers
            .map(|header| Section {
                header: header.to_vec(),
                data: None,
            })
            .collect();
        let mut elf = Self {
            bytes,
            encoding,
            sections,
            names,
            symbols: None,
        };
        elf.symbols = elf
            .find(SHT_SYMTAB)
            .map(|table| (table, elf.header(table, SH_LINK) as usize));
        let tables = elf
            .symbols
            .into_iter()
            .flat_map(<[usize; 2]>::from)
            .chain([names]);
        for table in tables.chain(elf.find(SHT_SYMTAB_SHNDX)) {
            elf.data(table)?;
        }
        Some(elf)
    }

    fn header(&self, section: usize, field: Field) -> u64 {
        self.encoding.get(&self.sections[section].header, field)
    }

    fn set_header(&mut self, section: usize, field: Field, value: u64) {
        self.encoding
            .set(&mut self.sections[section].header, field, value);
    }

    fn find(&self, kind: u64) -> Option<usize> {
        (0..self.sections.len()).find(|&section| self.header(section, SH_TYPE) == kind)
    }

    fn data(&self, section: usize) -> Option<&[u8]> {
        if let Some(data) = &self.sections.get(section)?.data {
            return Some(data);
        }
        let start = usize::try_from(self.header(section, SH_OFFSET)).ok()?;
        self.bytes
            .get(start..)?
            .get(..usize::try_from(self.header(section, SH_SIZE)).ok()?)
    }

    fn data_mut(&mut self, section: usize) -> &mut Vec<u8> {
        if self.sections[section].data.is_none() {
            self.sections[section].data = self.data(section).map(<[u8]>::to_vec);
        }
        self.sections[section].data.get_or_insert_default()
    }

    fn string(&self, table: usize, offset: u64) -> String {
        let rest = self
            .data(table)
            .and_then(|data| data.get(offset as usize..))
            .unwrap_or_default();
        String::from_utf8_lossy(rest.split(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned()
    }

    fn add_string(&mut self, table: usize, text: &str) -> u64 {
        let data = self.data_mut(table);
        let offset = data.len() as u64;
        data.extend(text.bytes().chain([0]));
        offset
    }

    pub fn globals(&self) -> Vec<Global> {
        let Some((table, strings)) = self.symbols else {
            return Vec::new();
        };
        let entries = self
            .data(table)
            .unwrap_or_default()
            .chunks_exact(self.encoding.symbol_size());
        let field = |entry, field| self.encoding.get(entry, field);
        let global = |(index, entry)| {
            (field(entry, ST_INFO) >> 4 != 0).then(|| Global {
                index,
                name: self.string(strings, field(entry, ST_NAME)),
                is_defined: field(entry, ST_SHNDX) != 0,
            })
        };
        entries.enumerate().filter_map(global).collect()
    }

    /// Changes a symbol that [`Self::globals`] has listed.
    fn edit_symbol(&mut self, index: usize, edit: impl FnOnce(Encoding, &mut [u8])) {
        if let Some((table, _)) = self.symbols {
            let (encoding, size) = (self.encoding, self.encoding.symbol_size());
            edit(encoding, &mut self.data_mut(table)[index * size..][..size]);
        }
    }

    pub fn rename(&mut self, symbol: usize, name: &str) {
        if let Some((_, strings)) = self.symbols {
            let offset = self.add_string(strings, name);
            self.edit_symbol(symbol, |encoding, entry| {
                encoding.set(entry, ST_NAME, offset)
            });
        }
    }

    /// Keeps a symbol from being exported by a shared library or a dynamic executable.
    pub fn hide(&mut self, symbol: usize) {
        self.edit_symbol(symbol, |encoding, entry| {
            encoding.set(entry, ST_OTHER, STV_HIDDEN)
        });
    }

    /// Keeps another image's symbol of the same name from taking the place of an exported one.
    pub fn protect(&mut self, symbol: usize) {
        self.edit_symbol(symbol, |encoding, entry| {
            let other = encoding.get(entry, ST_OTHER);
            if other & 3 == 0 {
                encoding.set(entry, ST_OTHER, other | STV_PROTECTED)
            }
        });
    }

    /// Lets another file's definition of a symbol win.
    pub fn weaken(&mut self, symbol: usize) {
        self.edit_symbol(symbol, |encoding, entry| {
            encoding.set(entry, ST_INFO, WEAK | encoding.get(entry, ST_INFO) & 0xF)
        });
    }

    /// Makes `symbol` a second definition of what `original` defines. It needs a new name then.
    pub fn define_like(&mut self, symbol: usize, original: usize) {
        let mut definition = Vec::new();
        self.edit_symbol(original, |_, entry| definition = entry.to_vec());
        self.edit_symbol(symbol, |_, entry| entry.copy_from_slice(&definition));
    }

    /// Adds a reference that binds as closely as the symbol `like` does, and gives its index.
    pub fn add_undefined(&mut self, name: &str, like: usize) -> usize {
        let Some((table, strings)) = self.symbols else {
            return 0;
        };
        let (encoding, mut visibility) = (self.encoding, STV_HIDDEN);
        self.edit_symbol(like, |_, entry| {
            if encoding.get(entry, ST_INFO) >> 4 != 0 {
                visibility = encoding.get(entry, ST_OTHER) & 3;
            }
        });
        let mut entry = vec![0; encoding.symbol_size()];
        encoding.set(&mut entry, ST_NAME, self.add_string(strings, name));
        encoding.set(&mut entry, ST_INFO, GLOBAL_WITHOUT_TYPE);
        encoding.set(&mut entry, ST_OTHER, visibility);
        if let Some(indices) = self.find(SHT_SYMTAB_SHNDX) {
            self.data_mut(indices).extend([0; 4]);
        }
        let symbols = self.data_mut(table);
        symbols.extend(entry);
        symbols.len() / encoding.symbol_size() - 1
    }

    /// Adds a function to an image, in the section of the symbol `within`.
    pub fn add_function(&mut self, name: &str, value: u64, size: u64, within: usize) {
        const GLOBAL_FUNCTION: u64 = GLOBAL_WITHOUT_TYPE | elf::STT_FUNC.0 as u64;
        let symbol = self.add_undefined(name, within);
        let mut section = 0;
        self.edit_symbol(within, |encoding, entry| {
            section = encoding.get(entry, ST_SHNDX);
        });
        self.edit_symbol(symbol, |encoding, entry| {
            encoding.set(entry, ST_INFO, GLOBAL_FUNCTION);
            encoding.set(entry, ST_SHNDX, section);
            encoding.set(entry, ST_VALUE, value);
            encoding.set(entry, ST_SIZE, size);
        });
    }

    pub fn edit_flags(&mut self, edit: impl FnOnce(u32) -> u32) {
        let flags = edit(self.encoding.get(&self.bytes, E_FLAGS) as u32);
        self.encoding.set(&mut self.bytes, E_FLAGS, flags.into());
    }

    pub fn section_names(&self) -> Vec<String> {
        (0..self.sections.len())
            .map(|section| self.string(self.names, self.header(section, SH_NAME)))
            .collect()
    }

    pub fn rename_section(&mut self, section: usize, name: &str) {
        let name = self.add_string(self.names, name);
        self.set_header(section, SH_NAME, name);
    }

    /// Adds a section that is never loaded.
    pub fn add_section(&mut self, name: &str, data: &[u8]) {
        let header = vec![0; self.encoding.section_size()];
        self.sections.push(Section {
            header,
            data: Some(data.to_vec()),
        });
        self.describe(self.sections.len() - 1, name, 0);
    }

    /// Empties the sections whose names `unwanted` accepts, and their relocations.
    pub fn empty_sections(&mut self, unwanted: impl Fn(&str) -> bool) {
        let emptied: Vec<bool> = self
            .section_names()
            .iter()
            .map(|name| unwanted(name))
            .collect();
        for section in 0..self.sections.len() {
            let relocates = matches!(self.header(section, SH_TYPE), SHT_REL | SHT_RELA | SHT_CREL);
            if emptied[section]
                || relocates && emptied.get(self.header(section, SH_INFO) as usize) == Some(&true)
            {
                self.sections[section] = Section {
                    header: vec![0; self.encoding.section_size()],
                    data: Some(Vec::new()),
                };
                self.describe(section, ".tld.unused", SHF_EXCLUDE);
            }
        }
    }

    fn describe(&mut self, section: usize, name: &str, flags: u64) {
        let name = self.add_string(self.names, name);
        for (field, value) in [
            (SH_NAME, name),
            (SH_TYPE, SHT_PROGBITS),
            (SH_FLAGS, flags),
            (SH_ALIGN, 1),
        ] {
            self.set_header(section, field, value);
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        for section in 0..self.sections.len() {
            if let Some(data) = self.sections[section].data.take() {
                let offset = self.align();
                self.set_header(section, SH_OFFSET, offset);
                self.set_header(section, SH_SIZE, data.len() as u64);
                self.bytes.extend(data);
            }
        }
        let (count, offset) = (self.sections.len(), self.align());
        let (in_file_header, in_first_section) = if count < SHN_LORESERVE {
            (count, 0)
        } else {
            (0, count)
        };
        self.encoding.set(&mut self.bytes, E_SHOFF, offset);
        self.encoding
            .set(&mut self.bytes, E_SHNUM, in_file_header as u64);
        self.set_header(0, SH_SIZE, in_first_section as u64);
        self.bytes
            .extend(self.sections.iter().flat_map(|section| &section.header));
        self.bytes
    }

    fn align(&mut self) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self.bytes.len() as u64
    }
}
