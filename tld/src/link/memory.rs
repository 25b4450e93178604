//! Writes into the linked image which memory can be read, now that its addresses are known.

use object::{Object, ObjectSection, ObjectSymbol};

use crate::os::memory::{TABLE, readable};
use crate::target::Target;

/// Does nothing to a file that is not an image, or has no use for the table.
pub fn fill_table(bytes: &mut [u8], target: &Target) -> Option<()> {
    let image = object::File::parse(&*bytes).ok()?;
    let table = image
        .symbol_by_name(TABLE)
        .filter(|_| image.kind() != object::ObjectKind::Relocatable)?;
    let section = image.section_by_index(table.section_index()?).ok()?;
    let start = section.file_range()?.0 + table.address().checked_sub(section.address())?;
    let (size, ranges) = (table.size() as usize, readable(target, Some(&image)));
    let mut numbers = ranges
        .iter()
        .flat_map(|range| [range.start, range.end - range.start]);
    let table = bytes.get_mut(start as usize..)?.get_mut(..size)?;
    for place in table.chunks_exact_mut(target.cpu.pointer_size() as usize) {
        target.cpu.put_number(place, numbers.next().unwrap_or(0));
    }
    Some(())
}
