//! The files of a link, and their symbols.

mod contents;
mod files;
mod lto;
mod placement;
mod symbols;

use object::{ObjectSection, SectionFlags, elf};

pub use self::files::{Input, ObjectFile};
pub use self::symbols::{
    Binding, Function, Symbols, is_function, is_indirect, method_behind, named,
};

pub fn has_flag(section: &object::Section<'_, '_>, flag: elf::SectionFlags) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.0 & flag.0 != 0)
}
