//! `-gsplit-dwarf` leaves a skeleton of each unit in the object, and the rest in a `.dwo` file.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::DwarfSections;
use object::{Object, ObjectSection};

use super::entries::{Debug, Slice, Unit};
use crate::program::ObjectFile;

/// The sections of one `.dwo` file, once they have been looked for.
pub type Sections = OnceCell<Option<DwarfSections<Vec<u8>>>>;

impl<'a> Debug<'a> {
    /// The file that completes a skeleton, and the unit's index there. `None` if it is gone or stale.
    pub(super) fn split_of(
        &self,
        skeleton: &Unit<'a>,
        store: &'a Sections,
    ) -> Option<(Box<Self>, usize)> {
        let sections =
            store.get_or_init(|| self.paths(skeleton)?.iter().find_map(|path| read(path)));
        let endian = gimli::Reader::endian(gimli::Section::reader(&self.dwarf.debug_info));
        let mut dwarf = sections.as_ref()?.borrow(|data| Slice::new(data, endian));
        dwarf.make_dwo(&self.dwarf);
        dwarf.debug_line_str = self.dwarf.debug_line_str;
        let mut split = Self::over(dwarf).ok()?;
        let index = (0..split.unit_count()).find(|&index| {
            split
                .unit(index)
                .is_ok_and(|unit| unit.dwo_id == skeleton.dwo_id)
        })?;
        let unit = split.units[index].parsed.get_mut()?.as_mut().ok()?;
        unit.copy_relocated_attributes(skeleton);
        unit.comp_dir = skeleton.comp_dir;
        unit.line_program = skeleton.line_program.clone();
        Some((Box::new(split), index))
    }

    /// Where the file may be. `-fdebug-prefix-map` makes the compiler's folder one that does not exist.
    fn paths(&self, skeleton: &Unit<'a>) -> Option<[PathBuf; 2]> {
        let path = |text: Slice<'a>| Path::new(OsStr::from_bytes(text.slice()));
        let name = path(
            self.dwarf
                .attr_string(skeleton, skeleton.dwo_name().ok()??)
                .ok()?,
        );
        Some([
            skeleton.comp_dir.map_or(Path::new(""), path).join(name),
            name.into(),
        ])
    }
}

fn read(path: &Path) -> Option<DwarfSections<Vec<u8>>> {
    let file = ObjectFile::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let elf = file.parse().ok()?;
    let sections = DwarfSections::load(|id| {
        // GCC gives each type unit a section of its own.
        let mut data = Vec::new();
        for section in elf
            .sections()
            .filter(|section| section.name().ok() == id.dwo_name())
        {
            data.extend_from_slice(&section.uncompressed_data()?);
        }
        Ok::<_, object::Error>(data)
    });
    sections.ok()
}
