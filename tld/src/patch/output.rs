//! Writes patches into a file. No byte moves, so all that describes the file stays true.

use std::collections::{BTreeMap, BTreeSet};

use super::Doubt;
use super::image::Image;
use super::trampolines::Changes;
use crate::arch::Cpu;
use crate::error::{Error, Result};

/// Patches that have passed their check.
pub struct Patched {
    pub(super) cpu: Cpu,
    pub(super) changes: Changes,
    /// The address of each probe's function.
    pub addresses: BTreeMap<usize, u64>,
    /// The probes that will make no records after all.
    pub refused: Vec<(usize, Doubt)>,
    /// A symbol for each function's trampolines: its name, value and size.
    pub symbols: Vec<(String, u64, u64)>,
}

impl Patched {
    /// Where the trampolines lead.
    pub fn targets(&self) -> BTreeSet<u64> {
        self.changes.pool.targets.clone()
    }

    /// The content of [`MOVED_SECTION`](crate::schema::MOVED_SECTION).
    pub fn moved_instructions(&self) -> Vec<u8> {
        let rows = self.changes.moved.iter();
        let numbers = rows.flat_map(|(now, home)| [now.start, now.end, *home]);
        numbers.flat_map(u64::to_le_bytes).collect()
    }

    /// Patches `output`, which has the code of the image that was `surveyed`.
    pub fn install(&self, surveyed: &[u8], output: &mut [u8]) -> Result<()> {
        let unpatched = output.to_vec();
        let [surveyed, image] = [surveyed, &unpatched].map(|bytes| Image::read(bytes, &self.cpu));
        let (surveyed, image) = (surveyed?, image?);
        for range in self
            .changes
            .edits
            .iter()
            .map(|edit| edit.start..edit.address())
        {
            if surveyed.text(&range).bytes != image.text(&range).bytes {
                return Err(
                    Error::new("the program's code changes when the linker strips it")
                        .help("link without stripping, and run `strip` afterwards"),
                );
            }
        }
        write(output, &image, &self.changes)
    }
}

/// `bytes` are a copy of the file that `image` was read from.
pub(super) fn write(bytes: &mut [u8], image: &Image<'_>, changes: &Changes) -> Result<()> {
    for edit in changes.edits.iter().chain([&changes.pool]) {
        let section = image
            .section_at(edit.start)
            .filter(|section| edit.address() <= section.range().end);
        let Some(section) = section.filter(|_| !edit.falls_short) else {
            return Err(fault(format!(
                "the code at {:#x} is out of reach",
                edit.start
            )));
        };
        let offset = (section.file_offset + (edit.start - section.address)) as usize;
        bytes[offset..offset + edit.bytes.len()].copy_from_slice(&edit.bytes);
    }
    Ok(())
}

pub(super) fn fault(message: String) -> Error {
    Error::new(message)
        .help("this is a fault in tld: please report it, and use --exclude or --via wrap")
}
