//! One step up a stack, by the image's `.debug_frame`.

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, RegisterRule, RunTimeEndian, UnwindContext,
    UnwindSection,
};
use object::{Object, ObjectSection};

use super::Image;

/// As [`Halted::unwind`](crate::arch::Halted::unwind), which gives `read` for the stack.
pub fn step(
    image: &Image,
    address: u64,
    registers: &mut [u64],
    mut read: impl FnMut(u64) -> Option<u64>,
) -> Option<u64> {
    let (elf, cpu) = (image.elf(), image.cpu());
    let bytes = elf
        .section_by_name(".debug_frame")?
        .uncompressed_data()
        .ok()?;
    let endian = match cpu.big_endian {
        true => RunTimeEndian::Big,
        false => RunTimeEndian::Little,
    };
    let (mut table, bases) = (DebugFrame::new(&bytes, endian), BaseAddresses::default());
    table.set_address_size(cpu.pointer_size() as u8);

    let mut entries = table.entries(&bases);
    let functions = std::iter::from_fn(|| entries.next().ok()?).filter_map(|entry| match entry {
        CieOrFde::Fde(partial) => partial.parse(DebugFrame::cie_from_offset).ok(),
        CieOrFde::Cie(_) => None,
    });
    // The functions that the linker has dropped are all described at zero.
    let mut functions = functions.filter(|function| function.initial_address() != 0);
    let function = functions.find(|function| function.contains(address))?;
    let mut context = UnwindContext::new();
    let row = function.unwind_info_for_address(&table, &bases, &mut context, address);
    let row = row.ok()?;
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else {
        return None;
    };
    let stack = registers
        .get(usize::from(register.0))?
        .wrapping_add_signed(offset);
    for (register, rule) in row.registers() {
        if let (Some(value), RegisterRule::Offset(offset)) =
            (registers.get_mut(usize::from(register.0)), rule)
        {
            *value = read(stack.wrapping_add_signed(*offset))?;
        }
    }
    Some(stack)
}
