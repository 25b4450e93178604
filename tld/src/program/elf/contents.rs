//! Questions about a program's bytes.

use std::hash::Hasher;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionKind};

use crate::program::Program;

impl Program {
    /// Feeds `hasher` the code and data, but nothing that depends on where the files are.
    pub fn hash_code(&self, hasher: &mut impl Hasher) {
        let files = self
            .image
            .as_ref()
            .map_or(&self.objects[..], std::slice::from_ref);
        for file in files.iter().filter_map(|file| file.parse().ok()) {
            for section in file.sections() {
                use SectionKind::{Data, ReadOnlyData, ReadOnlyString, Text};
                if matches!(section.kind(), Text | Data | ReadOnlyData | ReadOnlyString) {
                    hasher.write(section.data().unwrap_or_default());
                }
            }
        }
    }

    pub fn has_relocation(&self, r_type: object::elf::RelocationType) -> bool {
        let wanted = RelocationFlags::Elf { r_type };
        self.objects
            .iter()
            .filter_map(|file| file.parse().ok())
            .any(|file| {
                let mut sections = file.sections();
                sections.any(|section| {
                    section
                        .relocations()
                        .any(|(_, relocation)| relocation.flags() == wanted)
                })
            })
    }

    /// The value of a 32-bit constant of the image.
    pub fn constant(&self, symbol: &str) -> Option<u32> {
        self.defines(symbol).then_some(())?;
        let image = self.image.as_ref()?.parse().ok()?;
        let symbol = image.symbol_by_name(symbol)?;
        let section = image.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section
            .data_range(symbol.address(), 4)
            .ok()??
            .try_into()
            .ok()?;
        Some(if self.cpu.big_endian {
            u32::from_be_bytes(bytes)
        } else {
            u32::from_le_bytes(bytes)
        })
    }

    /// Whether the program leaves a symbol that starts with `prefix` for another file to define.
    pub fn references_any(&self, prefix: &str) -> bool {
        let mut globals = self.symbols.globals.iter();
        globals.any(|(name, global)| global.referenced && name.starts_with(prefix))
    }

    /// Whether the image is known to be a program, and not a shared library.
    pub fn is_executable(&self) -> bool {
        let image = self.image.as_ref().and_then(|image| image.parse().ok());
        self.is_static() || image.is_some_and(|elf| elf.section_by_name(".interp").is_some())
    }

    /// Whether an object of the link defines this symbol, even if nothing uses it yet.
    pub fn offers(&self, symbol: &str) -> bool {
        let mut files = self.objects.iter().filter_map(|file| file.parse().ok());
        files.any(|file| {
            file.symbol_by_name(symbol)
                .is_some_and(|found| found.is_definition() && found.is_global())
        })
    }
}
