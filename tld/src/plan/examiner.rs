//! Finds what would change if a function were intercepted.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::gap::Gap;
use crate::arch::{Insight, SiteKind};
use crate::config::Options;
use crate::error::Result;
use crate::program::{Binding, Code, Function, Hazard, Program, Routine, Site, Startup};

/// A shim's frame would be gone by the second return. The names are without leading underscores.
const RETURNS_TWICE: &[&str] = &["setjmp", "sigsetjmp", "savectx", "vfork", "getcontext"];

/// These save a context that may be resumed more than once, or never.
const SWITCHES_CONTEXT: &[&str] = &["swapcontext", "setcontext", "clone"];

/// How the names start of functions that keep more registers than the ABI asks, or whose calls the
/// linker rewrites.
const COMPILER_HELPERS: &[&str] = &["__fentry__", "__morestack", "__tls_get_addr", "_mcount"];

/// Looks at functions, reading each file's code once.
pub struct Examiner<'a> {
    program: &'a Program,
    is_hosted: bool,
    pub startup: Startup,
    /// See [`Program::assigned_names`].
    pub assigned_names: Vec<(&'a Function, &'a Function)>,
    /// The addresses of code that is not in the shims' memory.
    apart: Vec<Range<u64>>,
    /// By object. The image, for a function that no object defines, is under `None`.
    code: HashMap<Option<usize>, Option<Indexed<'a>>>,
}

struct Indexed<'a> {
    code: Code<'a>,
    globals: HashMap<&'a str, usize>,
    starts: HashMap<u64, usize>,
    /// Whether a function in it that DWARF does not define must be assembly.
    has_assembly: OnceCell<bool>,
}

impl<'a> Examiner<'a> {
    /// `is_hosted` says that an operating system has set up memory before the program starts.
    pub fn new(program: &'a Program, is_hosted: bool, options: &Options) -> Result<Self> {
        Ok(Self {
            program,
            is_hosted,
            apart: program.apart_from_text(),
            startup: if is_hosted {
                program.hosted_startup()?
            } else {
                program.startup(options.noinit.is_some())?
            },
            assigned_names: program.assigned_names(),
            code: HashMap::new(),
        })
    }

    /// What keeps a function from being traced, whatever its signature. `is_demanded` says that
    /// the user named it, and not a library set.
    pub fn obstacle(
        &mut self,
        function: &Function,
        is_named: bool,
        is_demanded: bool,
    ) -> Result<Option<Gap>> {
        let symbol = function.symbol.as_str();
        let is_on_path = self.startup.path.contains(symbol);
        let is_early = is_on_path || self.is_only_called_early(symbol)?;
        let may_overrule = is_demanded && !self.startup.stackless.contains(symbol);
        // The library's `memset` that clears the rings cannot also be recorded in them.
        if is_early && may_overrule && (is_on_path || !self.program.is_from_c_library(function)) {
            self.startup.overruled.insert(symbol.into());
        }
        let is_identifier = symbol
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_fault_handler = self.startup.fault_handlers.contains(symbol);
        let (hazard, is_label, is_placed) = match self.routine(function)? {
            Some((file, routine)) => {
                let section = file.code.section_name(routine.section);
                let is_placed = section != ".text" && !section.starts_with(".text.");
                (file.code.hazard(routine), routine.is_label, is_placed)
            }
            None => (None, false, false),
        };
        let in_ram = match function.value {
            _ if self.is_hosted => false,
            Some(value) => self.apart.iter().any(|range| range.contains(&value)),
            // Without the image, any section of the author's own may end up in RAM.
            None => is_placed,
        };
        // Only calls show a label to be a function, and the address of a table must stay its own.
        let is_doubtful =
            is_label && self.any_use(symbol, |_, site| site.kind == SiteKind::Address)?;
        let obstacles = [
            (
                is_early && self.startup.stackless.contains(symbol),
                Gap::BeforeStack,
            ),
            (is_early && !may_overrule, Gap::Startup),
            (
                COMPILER_HELPERS
                    .iter()
                    .chain(self.program.cpu.convention().helpers)
                    .any(|start| symbol.starts_with(start)),
                Gap::CompilerHelper,
            ),
            (is_doubtful, Gap::Label),
            (
                !is_identifier && function.binding != Binding::Local,
                Gap::OddSymbol,
            ),
            (
                function.imported && function.binding == Binding::Weak,
                Gap::WeakImport,
            ),
            (
                hazard == Some(Hazard::TrapReturn) || is_fault_handler && !is_named,
                Gap::TrapHandler,
            ),
            (in_ram && !is_named, Gap::RunsFromRam),
        ];
        Ok(obstacles
            .into_iter()
            .find_map(|(applies, gap)| applies.then_some(gap))
            .or_else(|| Some(Gap::BeyondReach(self.program.beyond_reach(symbol)?.into()))))
    }

    /// Why a shim must not call the function. `is_compiled` says that the program's DWARF has its
    /// definition.
    pub fn against_calling(
        &mut self,
        function: &Function,
        is_compiled: bool,
        is_named: bool,
    ) -> Result<Option<Gap>> {
        let name = function.symbol.trim_start_matches('_');
        let (mut has_hazard, mut is_opaque) = (false, false);
        if let Some((file, routine)) = self.routine(function)? {
            let hazard = file.code.hazard(routine);
            has_hazard = hazard.is_some_and(|hazard| hazard != Hazard::Alignment || !is_compiled);
            // In a file that has DWARF for its other functions, this one is top-level `asm`.
            is_opaque = !is_compiled
                && file.code.cpu.encoding().insight < Insight::HandWrittenCode
                && function.object.is_some()
                && *file
                    .has_assembly
                    .get_or_init(|| file.code.is_assembly() || file.code.describes_functions());
        }
        Ok(if RETURNS_TWICE.contains(&name) {
            Some(Gap::ReturnsTwice)
        } else if has_hazard && is_compiled && !is_named {
            Some(Gap::Naked)
        } else if has_hazard || SWITCHES_CONTEXT.contains(&name) && !is_compiled {
            Some(Gap::SwitchesContext)
        } else {
            (is_opaque && !self.program.is_from_c_library(function)).then_some(Gap::Assembly)
        })
    }

    /// The global symbols at the function's address, its own included.
    pub fn names_of(&mut self, function: &Function) -> Result<Vec<&'a str>> {
        let program = self.program;
        let assigned = self
            .assigned_names
            .iter()
            .filter(|(_, original)| *original == function);
        let assigned: Vec<&str> = assigned.map(|(name, _)| name.symbol.as_str()).collect();
        let Some((file, routine)) = self
            .routine(function)?
            .filter(|_| function.object.is_some())
        else {
            return Ok(Vec::new());
        };
        let neighbours = file
            .code
            .starting_at(routine.section, routine.range.start)
            .iter();
        // A weak alias may have lost to a definition elsewhere.
        let won = |name: &&str| {
            program
                .function(name)
                .is_some_and(|other| other.object == function.object)
        };
        // gold and mold do not apply `--wrap` to the value of a `--defsym`, or of a script's assignment.
        let given = program
            .renamed_by_user
            .get(&function.symbol)
            .into_iter()
            .flatten();
        Ok(neighbours
            .filter(|other| !other.is_local)
            .map(|other| other.name)
            .filter(won)
            .chain(assigned)
            .chain(
                given
                    .map(String::as_str)
                    .filter(|name| program.definers(name).is_empty()),
            )
            .collect())
    }

    fn is_only_called_early(&self, symbol: &str) -> Result<bool> {
        let early = &self.startup.sites;
        let is_late = |object, site: &Site| !early.contains(&(object, site.section.0, site.offset));
        Ok(self.startup.callees.contains(symbol)
            && !self.program.has_lto
            && !self.any_use(symbol, is_late)?)
    }

    /// Whether `test` accepts a reference to a global symbol, given with its object.
    fn any_use(&self, symbol: &str, test: impl Fn(usize, &Site) -> bool) -> Result<bool> {
        for &index in self
            .program
            .definers(symbol)
            .iter()
            .chain(self.program.users(symbol))
        {
            let code = self.program.code(index)?;
            if code
                .sites()
                .iter()
                .any(|site| code.symbol_name(site) == symbol && test(index, site))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn routine(&mut self, function: &Function) -> Result<Option<(&Indexed<'a>, &Routine<'a>)>> {
        if function.imported {
            return Ok(None);
        }
        // A local symbol is known by its address, as others may have its name.
        let address = function
            .value
            .filter(|_| function.binding == Binding::Local);
        let address = address.map(|value| self.program.cpu.code_address(value));
        let object = function.object.filter(|_| address.is_none());
        let file = match self.code.entry(object) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let code = match object {
                    Some(index) => Some(self.program.code(index)?),
                    None => self.program.image_code()?,
                };
                unknown.insert(code.map(Indexed::new))
            }
        };
        Ok(file.as_ref().and_then(|file| {
            let index = match address {
                Some(address) => file.starts.get(&address),
                None => file.globals.get(function.symbol.as_str()),
            };
            Some((file, &file.code.routines[*index?]))
        }))
    }
}

impl<'a> Indexed<'a> {
    fn new(code: Code<'a>) -> Self {
        let routines = code.routines.iter().zip(0..);
        let globals = routines.clone().filter(|(routine, _)| !routine.is_local);
        Self {
            globals: globals
                .map(|(routine, index)| (routine.name, index))
                .collect(),
            starts: routines
                .map(|(routine, index)| (routine.range.start, index))
                .collect(),
            has_assembly: OnceCell::new(),
            code,
        }
    }
}
