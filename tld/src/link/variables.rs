//! Writes into the linked image where the variables are that the target reads.

use object::{Object, ObjectSection, ObjectSymbol};

use crate::arch::Cpu;
use crate::error::Warning;
use crate::plan::Plan;
use crate::program::variable_addresses;

/// See `capture/captures.c.j2`.
const TABLE: &str = "__tld_variables";

/// `linked` is the same link as `output`, with its symbols. Does nothing if there is no table.
pub fn fill_table(plan: &mut Plan, linked: &[u8], output: &mut [u8], cpu: &Cpu) -> Option<()> {
    let image = object::File::parse(linked).ok()?;
    let table = image.symbol_by_name(TABLE)?.address();
    let stripped = object::File::parse(&*output).ok()?;
    let start = stripped.sections().find_map(|section| {
        let ((offset, size), inside) =
            (section.file_range()?, table.checked_sub(section.address())?);
        (section.address() != 0 || section.kind() == object::SectionKind::Text).then_some(())?;
        (inside < size).then_some(offset + inside)
    })?;
    let places = output
        .get_mut(start as usize..)?
        .chunks_exact_mut(cpu.pointer_size() as usize);
    for (address, place) in variable_addresses(&image, &plan.captures.variables)
        .into_iter()
        .zip(places)
    {
        let Some(address) = address else {
            let warning = Warning::new("a variable that is read has no place in the traced link");
            plan.warnings.push(warning.help("its value will be null"));
            continue;
        };
        cpu.put_number(place, address.wrapping_sub(table));
    }
    Some(())
}
