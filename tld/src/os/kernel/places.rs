//! Variables that generated C cannot name, as they are static. It finds them through a table, which
//! is filled in once the link has placed them.

use std::collections::HashSet;

use object::{Object, ObjectSection, ObjectSymbol};

use super::Kernel;
use crate::arch::Cpu;
use crate::error::{Error, Result};
use crate::mangling::Mangled;
use crate::program::Program;

const TABLE: &str = "__tld_kernel_places";

/// What finds an address again in another link of the same objects.
#[derive(Clone, Debug, Hash)]
pub struct Place {
    symbol: String,
    /// How many symbols of that name come before it.
    namesakes: usize,
    offset: u64,
}

/// The names of the image's symbols, without what LTO adds to them.
pub fn defined_names(program: &Program) -> HashSet<&str> {
    let image = program
        .image_bytes()
        .and_then(|bytes| object::File::parse(bytes).ok());
    let symbols = image.iter().flat_map(|image| image.symbols());
    let names = symbols.filter(|symbol| !symbol.is_undefined());
    let names = names.filter_map(|symbol| symbol.name().ok());
    names.map(|name| Mangled::new(name).original).collect()
}

/// The symbols of an image that have a size.
pub struct Symbols<'a>(Vec<(&'a str, u64, u64)>);

impl<'a> Symbols<'a> {
    pub fn read(image: Option<&'a [u8]>) -> Self {
        let image = image.and_then(|bytes| object::File::parse(bytes).ok());
        let symbols = image.iter().flat_map(|image| image.symbols());
        let sized = symbols.filter(|symbol| symbol.size() > 0 && !symbol.is_undefined());
        let facts = sized.filter_map(|it| Some((it.name().ok()?, it.address(), it.size())));
        Self(facts.collect())
    }

    /// The address and size of each symbol of a name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = (u64, u64)> {
        let named = (self.0.iter()).filter(move |(own, ..)| Mangled::new(own).original == name);
        named.map(|&(_, address, size)| (address, size))
    }

    pub fn place(&self, address: u64) -> Option<Place> {
        let holds = |&(_, start, size): &(&str, u64, u64)| address.wrapping_sub(start) < size;
        let index = self.0.iter().position(holds)?;
        let (symbol, start, _) = self.0[index];
        Some(Place {
            symbol: symbol.into(),
            namesakes: self.0[..index].iter().filter(|it| it.0 == symbol).count(),
            offset: address - start,
        })
    }

    fn address(&self, place: &Place) -> Option<u64> {
        let mut namesakes = self.0.iter().filter(|(name, ..)| *name == place.symbol);
        Some(namesakes.nth(place.namesakes)?.1 + place.offset)
    }
}

impl Kernel {
    /// Fills in the table of `output`. `with_symbols` is the same link, but never stripped. For a
    /// holder that it lacks, the table's own address stands in.
    pub fn fill_addresses(&self, with_symbols: &[u8], output: &mut [u8], cpu: &Cpu) -> Result<()> {
        let (places, needed) = (&self.declarations.places, self.declarations.needed_places());
        let symbols = Symbols::read(Some(with_symbols));
        // The linker drops a table that nothing reads.
        let Some((table, _)) = symbols.named(TABLE).next() else {
            return Ok(());
        };
        let lost = |name: &str| {
            Error::new(format!("the traced link has lost `{name}`"))
                .help("link without LTO, or give `kernels = none` in the configuration")
        };
        let in_file = object::File::parse(&*output).ok().and_then(|image| {
            image.sections().find_map(|section| {
                let (start, size) = section
                    .file_range()
                    .filter(|_| section.address() <= table)?;
                let offset = table - section.address();
                let is_loaded = section.kind() != object::SectionKind::Debug
                    && section.kind() != object::SectionKind::Other;
                (is_loaded && offset < size).then_some((start + offset) as usize)
            })
        });
        let width = cpu.pointer_size() as usize;
        let bytes = in_file.and_then(|start| output.get_mut(start..start + width * places.len()));
        let slots = bytes.ok_or_else(|| lost(TABLE))?.chunks_exact_mut(width);
        for (index, (slot, place)) in slots.zip(places).enumerate() {
            let address = symbols
                .address(place)
                .or((index >= needed).then_some(table));
            cpu.put_number(slot, address.ok_or_else(|| lost(&place.symbol))?);
        }
        Ok(())
    }
}
