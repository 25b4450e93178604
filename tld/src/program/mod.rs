//! What a program consists of: its symbols, its CPU, and the signatures in its DWARF.

mod aggregates;
mod callers;
mod classes;
mod code;
mod contents;
mod cpu;
mod dwarf;
mod files;
mod inlining;
mod instructions;
mod layout;
mod lto;
mod passing;
mod probes;
mod refusal;
mod rust_types;
mod signature;
mod source;
mod standard;
mod startup;
mod subprograms;
mod symbols;
mod table;
mod type_names;
mod types;
pub mod users_c;
pub mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use callers::Assumptions;
pub use code::{Code, Routine, Site, SiteKind};
pub use cpu::{Arch, Cpu};
pub use files::{Input, ObjectFile};
pub use instructions::Hazard;
pub use layout::{Layout, Slot};
pub use passing::Passing;
pub use probes::{ProbeSite, StaticProbe, Usdt, argument_type};
pub use refusal::Refusal;
pub use signature::{Parameter, Signature};
pub use startup::{Startup, moves_memory};
pub use symbols::{Binding, Function, demangle, is_rust_mangled, method_behind};
pub use table::TypeTable;

use crate::error::{Error, Result};
use subprograms::Evidence;
use symbols::Symbols;

/// For each symbol, its signature or the reason that it has none.
pub type Signatures = BTreeMap<String, Result<Signature, Refusal>>;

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
        let cpu = Cpu::of(image.as_ref(), &objects)?.ok_or_else(|| {
            Error::new("there is no ELF file to read")
                .help("name an ELF image, an object, or an archive of objects")
        })?;
        let symbols = Symbols::read(image.as_ref(), &objects)?;
        Ok(Self {
            cpu,
            wrapped_by_user: BTreeSet::new(),
            renamed_by_user: BTreeMap::new(),
            has_lto: objects.iter().any(ObjectFile::is_lto),
            image,
            inputs: inputs.to_vec(),
            objects,
            symbols,
        })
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
        Code::read(&self.objects[object], self.cpu.arch)
    }

    pub fn image_code(&self) -> Result<Option<Code<'_>>> {
        self.image
            .as_ref()
            .map(|image| Code::read(image, self.cpu.arch))
            .transpose()
    }

    /// Finds each wanted function's signature: in its definition, or else in a caller's declaration.
    pub fn signatures<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a str>,
        types: &mut TypeTable,
    ) -> Result<Signatures> {
        let unknown = |symbol: &str| match symbols::is_rust_mangled(symbol) {
            true => Refusal::RustAbi,
            false => Refusal::NoDwarf,
        };
        // DWARF says little or nothing of a C++ thunk, which takes what its method takes.
        let described = |symbol: &str| method_behind(symbol).unwrap_or_else(|| symbol.into());
        let wanted: Vec<&str> = wanted.into_iter().collect();
        let mut found: Signatures = (wanted.iter())
            .map(|symbol| (described(symbol), Err(unknown(symbol))))
            .collect();
        // The image says best which definition won, but only an object finds a declaration fast.
        self.search_image(Evidence::Definition, &mut found, types)?;
        self.search_objects(Evidence::Definition, &mut found, types)?;
        self.search_image(Evidence::Shared, &mut found, types)?;
        self.search_objects(Evidence::Declaration, &mut found, types)?;
        if self.objects.is_empty() || self.has_lto {
            self.search_image(Evidence::Declaration, &mut found, types)?;
        }
        let answer = |symbol: &str| (symbol.to_owned(), found[&described(symbol)].clone());
        Ok(wanted.into_iter().map(answer).collect())
    }

    fn search_image(
        &self,
        evidence: Evidence,
        found: &mut Signatures,
        types: &mut TypeTable,
    ) -> Result<()> {
        let is_only_in_image = |symbol: &String| {
            (self.function(symbol)).is_some_and(|found| found.object.is_none() && !found.imported)
        };
        let symbols: Vec<String> = still_open(found, evidence)
            .filter(|symbol| evidence != Evidence::Shared || is_only_in_image(symbol))
            .cloned()
            .collect();
        match &self.image {
            Some(image) if !symbols.is_empty() => {
                subprograms::search(image, &self.cpu, evidence, &symbols, found, types)
            }
            _ => Ok(()),
        }
    }

    fn search_objects(
        &self,
        evidence: Evidence,
        found: &mut Signatures,
        types: &mut TypeTable,
    ) -> Result<()> {
        let mut by_object: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for symbol in still_open(found, evidence) {
            let objects = match evidence {
                Evidence::Declaration => Some(self.users(symbol)),
                _ => self.function(symbol).map(|found| found.object.as_slice()),
            };
            for &object in objects.unwrap_or_default() {
                by_object.entry(object).or_default().push(symbol.clone());
            }
        }
        by_object.into_iter().try_for_each(|(index, symbols)| {
            subprograms::search(
                &self.objects[index],
                &self.cpu,
                evidence,
                &symbols,
                found,
                types,
            )
        })
    }
}

fn still_open(found: &Signatures, evidence: Evidence) -> impl Iterator<Item = &String> {
    found
        .iter()
        .filter(move |(symbol, answer)| evidence.may_improve(symbol, answer))
        .map(|(symbol, _)| symbol)
}
