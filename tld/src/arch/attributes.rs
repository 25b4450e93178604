//! Build attributes, in which a compiler says what it assumed of the CPU.

use std::collections::BTreeMap;

use object::elf::SectionType;
use object::read::elf::{ElfFile, FileHeader, SectionHeader};

#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub numbers: BTreeMap<u64, u64>,
    pub texts: BTreeMap<u64, String>,
}

/// How one vendor writes them.
pub struct Dialect {
    pub section: SectionType,
    pub vendor: &'static [u8],
    /// Whether a tag is followed by a number, and whether by a text.
    pub values: fn(u64) -> (bool, bool),
}

impl Attributes {
    pub fn of(file: &object::File<'_>, dialect: &Dialect) -> Self {
        let mut attributes = Self::default();
        // What precedes an attribute that cannot be read is still right.
        let _ = match file {
            object::File::Elf32(file) => attributes.read(file, dialect),
            object::File::Elf64(file) => attributes.read(file, dialect),
            _ => Ok(()),
        };
        attributes
    }

    fn read<Elf: FileHeader>(
        &mut self,
        file: &ElfFile<'_, Elf>,
        dialect: &Dialect,
    ) -> object::Result<()> {
        let endian = file.endian();
        let mut sections = file.elf_section_table().iter();
        let Some(section) = sections.find(|section| section.sh_type(endian) == dialect.section)
        else {
            return Ok(());
        };
        let mut subsections = section.attributes(endian, file.data())?.subsections()?;
        while let Some(subsection) = subsections.next()? {
            let whole_file = subsection.subsubsections().next()?;
            let Some(whole_file) = whole_file.filter(|_| subsection.vendor() == dialect.vendor)
            else {
                continue;
            };
            let mut attributes = whole_file.attributes();
            while let Some(tag) = attributes.read_tag()? {
                let (is_number, is_text) = (dialect.values)(tag);
                if is_number {
                    self.numbers.insert(tag, attributes.read_integer()?);
                }
                if is_text {
                    let text = String::from_utf8_lossy(attributes.read_string()?);
                    self.texts.insert(tag, text.into_owned());
                }
            }
        }
        Ok(())
    }
}
