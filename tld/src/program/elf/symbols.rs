//! The symbols of an image and of its objects, merged.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind, elf};

use super::{ObjectFile, lto};
use crate::error::Result;
use crate::mangling::{Mangled, demangle};
use crate::program::Program;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// The linker's name.
    pub symbol: String,
    /// The name that users type: demangled, without parameters.
    pub name: String,
    /// It is not defined here: a shared library has it or, if there is no image, some other file.
    pub imported: bool,
    pub binding: Binding,
    /// Which of the program's objects defines it.
    pub object: Option<usize>,
    /// Its symbol's value in the image, if there is one.
    pub value: Option<u64>,
    /// That symbol's size.
    pub size: u64,
    /// For a local one, the source file that the symbol table names.
    pub file: Option<String>,
    /// Its value is that of a resolver, which picks the function when the program is loaded.
    pub is_indirect: bool,
    /// Other images can call it.
    pub is_exported: bool,
    /// For an import, the version that `.symver` pins its calls to.
    pub version: Option<String>,
}

impl Function {
    /// Whether the compiler saw all its callers, and so was free to change how it is called.
    pub fn is_private(&self) -> bool {
        self.binding == Binding::Local || Mangled::new(&self.symbol).is_renamed
    }
}

impl Function {
    /// What its callers' objects call it.
    pub fn linked_name(&self) -> String {
        let version = self.version.iter().flat_map(|version| ["@", version]);
        [self.symbol.as_str()].into_iter().chain(version).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Global,
    Weak,
    /// `static`, a compiler's clone, or made local by link-time optimisation.
    #[default]
    Local,
}

/// What is known of a global symbol of any type.
#[derive(Default)]
pub struct Global {
    pub defined: bool,
    pub referenced: bool,
    /// An object that was compiled for this program refers to it weakly.
    pub is_weakly_used: bool,
    /// A file that relies on where it leads, and that the linker finds by itself.
    pub beyond_reach: Option<String>,
    /// The objects in which it is undefined.
    pub users: Vec<usize>,
    /// The objects that define it, weakly or not.
    pub definers: Vec<usize>,
}

#[derive(Default)]
pub struct Symbols {
    pub functions: Vec<Function>,
    pub globals: HashMap<String, Global>,
    /// Global functions that an object defines and the image lacks.
    pub dropped: Vec<String>,
    /// Those that GCC's LTO objects define.
    pub in_lto: Vec<String>,
}

impl Program {
    /// Notes that the references to `symbol` in `file` cannot be redirected.
    pub fn put_beyond_reach(&mut self, symbol: String, file: String) {
        self.symbols.globals.entry(symbol).or_default().beyond_reach = Some(file);
    }

    /// The file that [`Self::put_beyond_reach`] was told of.
    pub fn beyond_reach(&self, symbol: &str) -> Option<&str> {
        self.symbols.globals.get(symbol)?.beyond_reach.as_deref()
    }
}

impl Symbols {
    pub fn read(image: Option<&ObjectFile>, objects: &[ObjectFile]) -> Result<Self> {
        let mut symbols = Self::default();
        let image = image.map(ObjectFile::parse).transpose()?;
        let has_table = (image.as_ref())
            .is_some_and(|image| image.symbols().any(|symbol| is_function(&symbol)));
        let mut defined: HashMap<&str, (Binding, usize)> = HashMap::new();
        let mut statics: HashMap<&str, usize> = HashMap::new();
        for (index, object) in objects.iter().enumerate().filter(|(_, file)| file.is_elf()) {
            let file = object.parse()?;
            if object.is_lto() {
                // Whatever code it also has is not what gets linked.
                symbols.in_lto.extend(lto::defined_functions(object));
                continue;
            }
            for (name, symbol) in named(file.symbols()) {
                if symbol.is_local() {
                    if is_function(&symbol) {
                        statics.entry(name).or_insert(index);
                        if !has_table {
                            symbols.add(name, false, Binding::Local, Some(index));
                        }
                    }
                    continue;
                }
                let global = symbols.globals.entry(name.to_owned()).or_default();
                if symbol.is_undefined() {
                    global.referenced = true;
                    global.is_weakly_used |= symbol.is_weak() && !object.is_start_file();
                    global.users.push(index);
                    continue;
                }
                global.defined |= !has_table;
                global.definers.push(index);
                if is_function(&symbol) || is_code_label(&file, &symbol) {
                    let this = (binding(&symbol), index);
                    let winner = defined.entry(name).or_insert(this);
                    *winner = this.min(*winner);
                }
            }
        }
        match &image {
            Some(image) if has_table => symbols.add_from_image(image, &defined, &statics),
            _ => {
                for (name, (binding, object)) in defined {
                    symbols.add(name, false, binding, Some(object));
                }
            }
        }
        if let Some(image) = &image {
            symbols.add_dynamic(image, has_table || !objects.is_empty());
        }
        (symbols.functions).sort_by(|a, b| (&a.symbol, a.binding).cmp(&(&b.symbol, b.binding)));
        Ok(symbols)
    }

    fn add_from_image(
        &mut self,
        image: &object::File<'_>,
        defined: &HashMap<&str, (Binding, usize)>,
        statics: &HashMap<&str, usize>,
    ) {
        let mut seen = HashSet::new();
        let (mut table, mut file) = (Vec::new(), None);
        // Each file's local symbols follow one that names the file.
        for symbol in image.symbols() {
            match symbol.name().ok().filter(|name| !name.is_empty()) {
                name if symbol.kind() == SymbolKind::File => file = name,
                Some(name) if !symbol.is_undefined() => table.push((name, symbol, file)),
                _ => {}
            }
        }
        table.sort_by_key(|(_, symbol, _)| symbol.is_local());
        for (name, symbol, file) in table {
            // The linker makes a hidden symbol local, but objects still reach it by name.
            let was_global = self.globals.contains_key(name) && !statics.contains_key(name);
            let is_global = (!symbol.is_local() || was_global) && seen.insert(name);
            let source = defined.get(name).filter(|_| is_global);
            if is_global {
                self.globals.entry(name.to_owned()).or_default().defined = true;
            }
            let function = match source {
                Some(&(binding, object)) => self.add(name, false, binding, Some(object)),
                None if !is_function(&symbol) => continue,
                None if is_global && !symbol.is_local() => {
                    self.add(name, false, binding(&symbol), None)
                }
                None => self.add(name, false, Binding::Local, statics.get(name).copied()),
            };
            function.value = Some(symbol.address());
            function.size = symbol.size();
            function.file = file.filter(|_| !is_global).map(String::from);
            function.is_indirect = is_indirect(&symbol);
        }
        self.dropped = defined
            .keys()
            .filter(|name| !seen.contains(*name))
            .map(|&name| name.into())
            .collect();
    }

    fn add_dynamic(&mut self, image: &object::File<'_>, have_definitions: bool) {
        let exports = image.dynamic_symbols().filter(is_function);
        let exports: HashSet<u64> = exports.map(|symbol| symbol.address()).collect();
        for function in &mut self.functions {
            function.is_exported = function.value.is_some_and(|value| exports.contains(&value));
        }
        for (name, symbol) in named(image.dynamic_symbols()) {
            let global = self.globals.entry(name.to_owned()).or_default();
            if symbol.is_undefined() {
                global.referenced = true;
                // An undefined weak symbol that no library has is left without a type.
                if is_typed_as_function(&symbol) {
                    self.add(name, true, binding(&symbol), None);
                }
            } else if !have_definitions && is_function(&symbol) {
                global.defined = true;
                self.add(name, false, binding(&symbol), None);
            }
        }
    }

    fn add(
        &mut self,
        symbol: &str,
        imported: bool,
        binding: Binding,
        object: Option<usize>,
    ) -> &mut Function {
        self.functions.push_mut(Function {
            symbol: symbol.to_owned(),
            name: demangle(symbol),
            imported,
            binding,
            object,
            ..Function::default()
        })
    }
}

/// The symbols that have a name, with it.
pub fn named<'data, S: ObjectSymbol<'data>>(
    symbols: impl Iterator<Item = S>,
) -> impl Iterator<Item = (&'data str, S)> {
    symbols.filter_map(|symbol| Some((symbol.name().ok().filter(|name| !name.is_empty())?, symbol)))
}

fn binding(symbol: &object::Symbol<'_, '_>) -> Binding {
    if symbol.is_weak() {
        Binding::Weak
    } else {
        Binding::Global
    }
}

fn is_typed_as_function(symbol: &object::Symbol<'_, '_>) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. }
        if matches!(st_info.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC))
}

pub fn is_function(symbol: &object::Symbol<'_, '_>) -> bool {
    !symbol.is_undefined() && is_typed_as_function(symbol)
}

/// Whether the symbol's address is that of a resolver, which picks the function at load time.
pub fn is_indirect(symbol: &object::Symbol<'_, '_>) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC)
}

/// Assembly often leaves out `.type`.
fn is_code_label(file: &object::File<'_>, symbol: &object::Symbol<'_, '_>) -> bool {
    let section = symbol
        .section_index()
        .and_then(|index| file.section_by_index(index).ok());
    symbol.kind() != SymbolKind::Data
        && section.is_some_and(|section| section.kind() == SectionKind::Text)
}

/// The method that a C++ thunk goes on to, if it changes nothing but `this`.
pub fn method_behind(symbol: &str) -> Option<String> {
    let offsets = match symbol.get(..4)? {
        "_ZTh" => 1,
        "_ZTv" => 2,
        _ => return None,
    };
    Some(format!(
        "_Z{}",
        symbol[4..].splitn(offsets + 1, '_').nth(offsets)?
    ))
}
