//! CET. There is no port for bare metal.

use object::read::elf::SectionHeader;
use object::{Object, elf};

use super::X86_64;
use crate::arch::{CpuPort, Habits, LandingPads, Ports, RtemsTimer, Text};

impl Ports for X86_64 {
    fn port(&self) -> Option<CpuPort> {
        None
    }

    fn rtems_timer(&self) -> Option<RtemsTimer> {
        None
    }

    fn habits(&self, _: &[Text<'_>]) -> Habits {
        Habits::default()
    }

    fn landing_pads(&self, file: &object::File<'_>) -> Option<LandingPads> {
        let object::File::Elf64(file) = file else {
            return None;
        };
        let (endian, section) = (file.endian(), file.section_by_name(".note.gnu.property")?);
        let notes = section
            .elf_section_header()
            .notes(endian, file.data())
            .ok()??;
        let properties = notes
            .flatten()
            .filter_map(|note| note.gnu_properties(endian));
        let mut properties = properties.flatten().flatten();
        let features = properties
            .find(|property| property.pr_type() == elf::GNU_PROPERTY_X86_FEATURE_1_AND)?;
        // An image keeps a mark only if every object has it, and a mark that one lacks does no harm.
        (features.data_u32(endian).ok()? != 0).then_some(LandingPads {
            cflag: "-fcf-protection=full",
            rustc_flag: Some("-Zcf-protection=full"),
        })
    }

    fn initial_stack(&self, _: &[u8]) -> Option<u64> {
        None
    }
}
