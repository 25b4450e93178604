//! Where in the source an instruction is, for the report of a fault.

use object::{Object, ObjectSection};

use super::Image;
use crate::program::source_places;
use crate::schema::MOVED_SECTION;

/// An address with its function, file and line, as far as the image has them.
pub fn describe(image: &Image, address: u64) -> String {
    let address = home(image, address).unwrap_or(address);
    let places = source_places(&image.elf(), &[address].into());
    let frames = places.into_values().flatten().map(|place| {
        let function = place.function;
        match place.file.zip(place.line) {
            Some((file, line)) => format!(" in `{function}` ({file}:{line})"),
            None => format!(" in `{function}`"),
        }
    });
    let frames: Vec<_> = frames.collect();
    format!("{address:#x}{}", frames.join(", inlined"))
}

/// Where an instruction was before a patch moved it to this address.
fn home(image: &Image, address: u64) -> Option<u64> {
    let table = image.elf().section_by_name(MOVED_SECTION)?.data().ok()?;
    let numbers = table
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u64::from_le_bytes(bytes));
    let numbers: Vec<u64> = numbers.collect();
    let mut rows = numbers.as_chunks().0.iter();
    let row = rows.find(|&&[start, end, _]| (start..end).contains(&address));
    row.map(|&[.., home]| home)
}
