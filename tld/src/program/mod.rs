//! Facts about a program, from its ELF files, their DWARF and their code. It runs no tool.

mod code;
mod demands;
mod dwarf;
mod elf;
mod names;
mod probes;
mod standard;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use self::code::{Assumptions, Code, Hazard, Routine, Site, Startup};
pub use self::code::{Depth, Roles, Stacks, frame_of};
pub use self::dwarf::{Described, Located, Refusal, Signatures, Transfer, pointed_to_signatures};
pub use self::dwarf::{Layouts, Shape, StructLayout};
pub use self::dwarf::{Scope, Shapes, TypeShape, Variable, variable_addresses};
pub use self::dwarf::{part_paths, source_places};
use self::elf::Symbols;
pub use self::elf::{Binding, Function, Input, ObjectFile, method_behind};
pub use self::probes::{ProbeSite, StaticProbe, Usdt, argument_type};
use crate::arch::{ABI_FLAGS, Cpu};
use crate::error::{Error, Result};

/// A linked image, the objects that it was made from, or both.
pub struct Program {
    pub cpu: Cpu,
    /// The symbols for which the link already has `--wrap`.
    pub wrapped_by_user: BTreeSet<String>,
    /// For each symbol, the other names that the link gives it with `--defsym`.
    pub renamed_by_user: BTreeMap<String, Vec<String>>,
    /// Whether some of its code is made only during the link.
    pub has_lto: bool,
    image: Option<ObjectFile>,
    inputs: Vec<Input>,
    objects: Vec<ObjectFile>,
    symbols: Symbols,
}

impl Program {
    /// Reads the symbol tables. DWARF is read only when it is asked for.
    pub fn inspect(image: Option<&Path>, inputs: &[Input]) -> Result<Self> {
        let image = image.map(ObjectFile::open).transpose()?;
        let mut objects = Vec::new();
        for input in inputs {
            objects.extend(input.objects()?);
        }
        let first = image.as_ref().or(own_first(&objects).next());
        let first = first.ok_or_else(|| {
            Error::new("there is no ELF file to read")
                .help("name an ELF image, an object, or an archive of objects")
        })?;
        let linked = own_first(&objects).filter_map(|file| file.parse().ok());
        let cpu = Cpu::of_link(&first.parse()?, linked);
        let symbols = Symbols::read(image.as_ref(), &objects)?;
        let mut program = Self {
            cpu,
            wrapped_by_user: BTreeSet::new(),
            renamed_by_user: BTreeMap::new(),
            has_lto: objects.iter().any(ObjectFile::is_lto),
            image,
            inputs: inputs.to_vec(),
            objects,
            symbols,
        };
        program.add_unmarked_functions()?;
        Ok(program)
    }

    /// The flags that bear on the ABI, as the DWARF of the first C or C++ file has them. Clang
    /// records none.
    pub fn compiler_flags(&self) -> Vec<String> {
        let mut files = own_first(&self.objects).chain(&self.image);
        let producer = files.find_map(|file| dwarf::producers(&file.parse().ok()?, 1).pop());
        let words = producer.iter().flat_map(|producer| producer.split(' '));
        let flags = words.filter(|word| ABI_FLAGS.iter().any(|start| word.starts_with(start)));
        flags.map(str::to_owned).collect()
    }

    /// Every function, in the order of their symbols. Several `static` ones may share a symbol.
    pub fn functions(&self) -> &[Function] {
        &self.symbols.functions
    }

    /// The function with this symbol: the global one, if there are `static` ones too.
    pub fn function(&self, symbol: &str) -> Option<&Function> {
        let functions = self.functions();
        let first = functions.partition_point(|function| function.symbol.as_str() < symbol);
        functions.get(first).filter(|found| found.symbol == symbol)
    }

    /// Whether the program itself, and not a shared library, has this global function or variable.
    pub fn defines(&self, symbol: &str) -> bool {
        self.symbols
            .globals
            .get(symbol)
            .is_some_and(|global| global.defined)
    }

    /// Whether an input or the image leaves this symbol for another file to define, even weakly.
    pub fn references(&self, symbol: &str) -> bool {
        self.symbols
            .globals
            .get(symbol)
            .is_some_and(|global| global.referenced)
    }

    /// Takes it that code which is not among the inputs refers to `symbol`.
    pub fn assume_reference(&mut self, symbol: &str) {
        let global = self.symbols.globals.entry(symbol.into()).or_default();
        global.referenced = true;
    }

    /// Takes it that code which is not among the inputs defines `symbol`.
    pub fn assume_definition(&mut self, symbol: &str) {
        let global = self.symbols.globals.entry(symbol.into()).or_default();
        global.defined = true;
    }

    /// The relocatable objects among the inputs, archive members included.
    pub fn objects(&self) -> &[ObjectFile] {
        &self.objects
    }

    /// The global functions that the linker left out of the image.
    pub fn dropped_functions(&self) -> &[String] {
        &self.symbols.dropped
    }

    /// The global functions that GCC's LTO objects define.
    pub fn lto_functions(&self) -> &[String] {
        &self.symbols.in_lto
    }

    /// Whether code that is made during the link refers to this function past any `--wrap`.
    pub fn is_hidden_by_lto(&self, function: &Function) -> bool {
        // lld alone tells the optimiser which symbols are wrapped.
        let is_lld = || {
            self.image
                .as_ref()
                .is_some_and(|image| image.comment_has(b"LLD"))
        };
        self.has_lto && function.object.is_none() && !function.imported && !is_lld()
    }

    /// The weak symbols that no object defines, start files' hooks aside.
    pub fn undefined_weak(&self) -> impl Iterator<Item = &str> {
        let globals = self.symbols.globals.iter().filter(|_| self.image.is_some());
        let missing = globals.filter(|(_, global)| {
            !global.defined && global.definers.is_empty() && global.is_weakly_used
        });
        missing.map(|(symbol, _)| symbol.as_str())
    }

    /// The objects that define a global symbol, whether or not the link took their definition.
    pub fn definers(&self, symbol: &str) -> &[usize] {
        self.symbols
            .globals
            .get(symbol)
            .map_or(&[], |global| &global.definers)
    }

    /// The objects in which a symbol is undefined.
    pub fn users(&self, symbol: &str) -> &[usize] {
        self.symbols
            .globals
            .get(symbol)
            .map_or(&[], |global| &global.users)
    }

    pub fn code(&self, object: usize) -> Result<Code<'_>> {
        Code::read(&self.objects[object], &self.cpu)
    }

    pub fn image_bytes(&self) -> Option<&[u8]> {
        self.image.as_ref().map(ObjectFile::bytes)
    }

    pub fn image_code(&self) -> Result<Option<Code<'_>>> {
        self.image
            .as_ref()
            .map(|image| Code::read(image, &self.cpu))
            .transpose()
    }
}

/// The ELF files among `objects`, with the members of libraries last.
fn own_first(objects: &[ObjectFile]) -> impl Iterator<Item = &ObjectFile> {
    let elf = objects.iter().filter(|file| file.is_elf());
    let members = elf.clone().filter(|file| file.member.is_some());
    elf.filter(|file| file.member.is_none()).chain(members)
}
