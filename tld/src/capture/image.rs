//! What a capture needs to know of an ELF file.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, SectionFlags, SectionKind, SymbolKind,
};
use trace_buffer::format::VERSION;

use crate::arch::Cpu;
use crate::error::{Error, Result, Source};
use crate::mangling::demangle;
use crate::schema::{self, Schema, TypeKind};
use crate::target::board::{self, Board};

/// The most read-only data that a trace carries. Strings beyond it show as addresses.
const MAX_READ_ONLY_BYTES: usize = 16 << 20;

pub struct Image {
    pub path: PathBuf,
    bytes: Vec<u8>,
    /// Only a traced image has one.
    schema: Option<Schema>,
}

impl Image {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = read_regular_file(path)?;
        if let Err(reason) = object::File::parse(&*bytes) {
            return Err(
                Error::new(format!("`{}` is not an ELF file", path.display()))
                    .note(reason.to_string())
                    .help("give the file that tld linked"),
            );
        }
        let mut image = Self {
            path: path.to_owned(),
            bytes,
            schema: None,
        };
        image.schema = image
            .section(schema::SECTION)
            .map(|text| image.parse_schema(text))
            .transpose()?;
        Ok(image)
    }

    pub fn elf(&self) -> object::File<'_> {
        object::File::parse(&*self.bytes).expect("`open` has parsed it")
    }

    pub fn cpu(&self) -> Cpu {
        Cpu::of(&self.elf())
    }

    pub fn schema(&self) -> Result<&Schema> {
        self.schema.as_ref().ok_or_else(|| {
            Error::new(format!("`{}` is not traced", self.path.display()))
                .note(format!("it has no section `{}`", schema::SECTION))
                .help("link it with `tld --trace PATTERN -- LINK-ARGS`")
        })
    }

    pub fn schema_text(&self) -> &[u8] {
        self.section(schema::SECTION).unwrap_or_default()
    }

    /// The board that it was linked for.
    pub fn board(&self) -> Result<Option<Board>> {
        let parse = |text| {
            Board::parse(Arc::new(Source {
                name: format!("{}({})", self.path.display(), board::SECTION),
                text: String::from_utf8_lossy(text).into(),
            }))
        };
        let named = self.section(board::SECTION).map(parse).transpose()?;
        Ok(named.or_else(|| Board::of_rtems(|symbol| self.variable(symbol).is_some())))
    }

    /// The addresses that a variable takes.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        let elf = self.elf();
        let mut symbols = elf.symbols().filter(|symbol| !symbol.is_undefined());
        let symbol = symbols.find(|symbol| symbol.name() == Ok(name))?;
        Some(symbol.address()..symbol.address().checked_add(symbol.size())?)
    }

    /// Where the functions or labels of that name start. Static ones may share a name.
    pub fn code(&self, name: &str) -> Vec<u64> {
        self.code_where(|symbol| symbol == name)
    }

    /// As [`Self::code`], for a name that the user gave: a symbol, or the name in the source.
    pub fn require_code(&self, name: &str) -> Result<Vec<u64>> {
        let addresses = self.code_where(|symbol| symbol == name || demangle(symbol) == name);
        if addresses.is_empty() {
            self.require_symbols()?;
            let path = self.path.display();
            let labels = self.labels().into_iter();
            let names: Vec<_> = labels.map(|label| demangle(label.name)).collect();
            return Err(Error::new(format!("no function `{name}` in `{path}`"))
                .help("name one that the program defines, and that was not inlined everywhere")
                .suggest(name, names.iter().map(String::as_str)));
        }
        Ok(addresses)
    }

    fn code_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<u64> {
        let labels = self.labels().into_iter();
        let wanted = labels.filter(|label| is_wanted(label.name));
        let addresses: BTreeSet<_> = wanted.map(|label| label.range.start).collect();
        addresses.into_iter().collect()
    }

    /// Fails if it has been stripped.
    pub fn require_symbols(&self) -> Result<()> {
        match self.elf().symbols().next() {
            Some(_) => Ok(()),
            None => Err(
                Error::new(format!("`{}` has no symbols", self.path.display()))
                    .note("the link's `-s` removed them, or `strip` did")
                    .help("link without `-s`, and strip only a copy"),
            ),
        }
    }

    /// The addresses of the function that starts at `address`. A label with no size has just that one.
    pub fn function_at(&self, address: u64) -> Range<u64> {
        let labels = self.labels().into_iter();
        let here = labels.filter(|label| label.range.start == address);
        address..here.fold(address + 1, |end, label| end.max(label.range.end))
    }

    /// The addresses of its sections of variables.
    pub fn writable(&self) -> Vec<Range<u64>> {
        let elf = self.elf();
        let sections = elf.sections().filter(|section| {
            matches!(
                section.kind(),
                SectionKind::Data | SectionKind::UninitializedData
            )
        });
        let range = |section: object::Section<'_, '_>| {
            section.address()..section.address().saturating_add(section.size())
        };
        sections.map(range).collect()
    }

    /// The constants that a recorded `const char *` may point to, by address.
    pub fn read_only(&self) -> Vec<(u64, &[u8])> {
        let is_text = |ty: &schema::Type| ty.kind == TypeKind::Pointer { text: true };
        if !self
            .schema
            .iter()
            .flat_map(|schema| &schema.types.0)
            .any(is_text)
        {
            return Vec::new();
        }
        // Some linker scripts put the constants in with the code.
        let named_apart =
            |section: object::Section<'_, '_>| is_named_rodata(&section) && section.size() > 0;
        let apart = self.elf().sections().any(named_apart);
        let mut room = MAX_READ_ONLY_BYTES;
        let mut found = self.loaded_sections(|section, writable, _| match apart {
            true => is_named_rodata(section) && !writable,
            false => !writable,
        });
        for (_, bytes) in &mut found {
            *bytes = &bytes[..bytes.len().min(room)];
            room -= bytes.len();
        }
        found
    }

    /// How far from its link address a process has it, going by the process's auxiliary vector.
    pub fn load_bias(&self, auxiliary: &[u8]) -> Option<u64> {
        const AT_ENTRY: u64 = 9;
        let elf = self.elf();
        let size = if elf.is_64() { 8 } else { 4 };
        let number = |bytes| number(bytes, !elf.is_little_endian());
        let mut pairs = auxiliary
            .chunks_exact(2 * size)
            .map(|pair| pair.split_at(size));
        let (_, entry) = pairs.find(|(key, _)| number(key) == AT_ENTRY)?;
        Some(number(entry).wrapping_sub(elf.entry()))
    }

    /// Zero, if it can only be loaded at its link address.
    pub fn fixed_load_bias(&self) -> Option<u64> {
        (self.elf().kind() == ObjectKind::Executable).then_some(0)
    }

    /// The refusal of a trace in `place` that another image made.
    pub fn mismatch(&self, place: &str, theirs: Option<u32>) -> Error {
        let ours = self.schema.as_ref().map_or(0, |schema| schema.identity);
        let theirs = theirs.map_or("another".into(), |identity| format!("{identity:08x}"));
        Error::new(format!(
            "`{}` is the wrong ELF for {place}",
            self.path.display()
        ))
        .note(format!(
            "its identity is {ours:08x}, and {place} has {theirs}"
        ))
        .help("give the very ELF that was running")
    }

    /// The instructions, by address.
    pub fn executable(&self) -> Vec<(u64, &[u8])> {
        self.loaded_sections(|_, _, executable| executable)
    }

    /// `wanted` gets a section, whether it is writable, and whether it is executable.
    fn loaded_sections(
        &self,
        wanted: impl Fn(&object::Section<'_, '_>, bool, bool) -> bool,
    ) -> Vec<(u64, &[u8])> {
        let elf = self.elf();
        let sections = elf.sections().filter(|section| match section.flags() {
            SectionFlags::Elf { sh_flags, .. } => {
                sh_flags.contains(SHF_ALLOC)
                    && wanted(
                        section,
                        sh_flags.contains(SHF_WRITE),
                        sh_flags.contains(SHF_EXECINSTR),
                    )
            }
            _ => false,
        });
        sections
            .filter_map(|section| Some((section.address(), section.data().ok()?)))
            .collect()
    }

    fn labels(&self) -> Vec<Label<'_>> {
        let elf = self.elf();
        let cpu = self.cpu();
        let in_code = |symbol: &object::Symbol<'_, '_>| {
            let section = symbol
                .section_index()
                .and_then(|index| elf.section_by_index(index).ok());
            section.is_some_and(|section| {
                symbol.kind() == SymbolKind::Text || section.kind() == SectionKind::Text
            })
        };
        let labels = elf.symbols().filter(in_code).filter_map(|symbol| {
            let start = cpu.code_address(symbol.address());
            Some(Label {
                name: symbol.name().ok()?,
                range: start..start.checked_add(symbol.size())?,
            })
        });
        labels.collect()
    }

    fn section(&self, name: &str) -> Option<&[u8]> {
        let bytes = self.elf().section_by_name(name)?.data().ok()?;
        let end = bytes.iter().rposition(|&byte| byte != 0)?;
        Some(&bytes[..=end])
    }

    fn parse_schema(&self, text: &[u8]) -> Result<Schema> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: u64,
        }
        let path = self.path.display();
        if let Ok(Versioned { format }) = serde_json::from_slice(text)
            && format > u64::from(VERSION)
        {
            let message =
                format!("`{path}` records in format {format}, and this tld knows {VERSION}");
            return Err(Error::new(message).help("use the tld that linked it, or a newer one"));
        }
        serde_json::from_slice(text).map_err(|reason| {
            Error::new(format!("the schema in `{path}` is damaged: {reason}")).help("link it again")
        })
    }
}

struct Label<'a> {
    name: &'a str,
    range: Range<u64>,
}

fn is_named_rodata(section: &object::Section<'_, '_>) -> bool {
    section.name().is_ok_and(|name| name.contains("rodata"))
}

/// A device or a pipe might never end.
fn read_regular_file(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = |reason| Error::io("read", path, reason);
    if !fs::metadata(path).map_err(cannot_read)?.is_file() {
        return Err(Error::new(format!("`{}` is not a file", path.display())));
    }
    fs::read(path).map_err(cannot_read)
}

/// Up to eight bytes as a number.
pub fn number(bytes: &[u8], big_endian: bool) -> u64 {
    let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
    match big_endian {
        true => bytes.iter().fold(0, append),
        false => bytes.iter().rev().fold(0, append),
    }
}
