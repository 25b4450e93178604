//! Finds a table of functions' addresses that an earlier, untraced pass of the build has made.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use object::{Endian, Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::arch::Cpu;
use crate::error::Warning;
use crate::program::{ObjectFile, Program};

/// Fewer numbers than this may look like addresses by chance.
const FEWEST: usize = 16;

/// The linker has brought every pointer up to date, so an old address that is still there is a number.
pub fn warning(program: &Program, output: &Path) -> Option<Warning> {
    let file = ObjectFile::open(output).ok()?;
    let (traced, cpu) = (file.parse().ok()?, &program.cpu);
    let plain = object::File::parse(program.image_bytes()?).ok()?;
    let now = functions(&traced, cpu);
    let current: HashSet<u64> = now.values().copied().collect();
    let before = functions(&plain, cpu).into_iter();
    let mut vacated: HashSet<u64> = before
        .filter(|(name, address)| now.contains_key(name) && !current.contains(address))
        .map(|(_, address)| address)
        .collect();
    let moved = vacated.len();

    let loaded = traced
        .sections()
        .filter(|section| section.address() != 0 || section.kind() == object::SectionKind::Text);
    for section in loaded.filter(|_| moved >= FEWEST) {
        for &word in section.data().unwrap_or_default().as_chunks().0 {
            vacated.remove(&cpu.code_address(traced.endianness().read_u32(word).into()));
        }
    }
    let found = moved - vacated.len();
    let warning = Warning::new(format!(
        "the image holds the untraced addresses of {found} functions that have moved"
    ))
    .note("a table of symbols from an earlier link, as for backtraces, now gives wrong names")
    .help("put tld before every link of the build, as CMAKE_C_LINKER_LAUNCHER does");
    (found >= FEWEST && 2 * found >= moved).then_some(warning)
}

fn functions<'a>(image: &object::File<'a>, cpu: &Cpu) -> HashMap<&'a [u8], u64> {
    let symbols = image.symbols().filter(|symbol| symbol.is_definition());
    let symbols = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text);
    symbols
        .filter_map(|symbol| {
            Some((
                symbol.name_bytes().ok()?,
                cpu.code_address(symbol.address()),
            ))
        })
        .collect()
}
