//! A chip's RAM holds junk at power-on, where QEMU's holds zeros.

use std::fs;
use std::path::Path;

use object::read::elf::{ElfFile32, ProgramHeader};
use object::{Object, ObjectSection};

/// QEMU's options for junk in those of an image's `.data` and `.bss` that its loader leaves alone.
/// Half the words are zero, since that gets past more checks. Empty for a program that is no board's.
pub fn qemu_options(image: &Path) -> String {
    let bytes = fs::read(image).unwrap_or_default();
    let Ok(elf) = ElfFile32::<object::Endianness>::parse(&*bytes) else {
        return String::new();
    };
    let (endian, mut seed, mut options) = (elf.endian(), 1u32, Vec::new());
    for name in [".data", ".bss"] {
        let Some(section) = elf
            .section_by_name(name)
            .filter(|section| section.size() > 0)
        else {
            continue;
        };
        let (start, size) = (section.address() as u32, section.size() as u32);
        let is_loaded = elf.elf_program_headers().iter().any(|segment| {
            let first = segment.p_paddr(endian);
            first < start + size && start < first + segment.p_memsz(endian)
        });
        if is_loaded {
            continue;
        }
        let words = (0..size / 4).flat_map(|_| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed.rotate_left(16) * (seed >> 31)).to_le_bytes()
        });
        let file = image.with_extension(format!("junk{name}"));
        fs::write(&file, words.collect::<Vec<_>>()).unwrap();
        options.push("-device".into());
        options.push(format!(
            "loader,force-raw=on,addr={start},file={}",
            file.display().to_string().replace(',', ",,")
        ));
    }
    shlex::try_join(options.iter().map(String::as_str)).unwrap()
}
