//! Finds what would change if a function were intercepted.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::gap::Gap;
use crate::abi::Signature;
use crate::arch::Insight;
use crate::error::Result;
use crate::program::{
    Binding, Code, Function, Hazard, Program, Routine, Site, Startup, moves_memory,
};

/// A shim's frame would be gone by the second return. The names are without leading underscores.
const RETURNS_TWICE: &[&str] = &["setjmp", "sigsetjmp", "savectx", "vfork", "getcontext"];

/// These save a context that may be resumed more than once, or never.
const SWITCHES_CONTEXT: &[&str] = &["swapcontext", "setcontext", "clone"];

/// How the names start of functions that keep more registers than the ABI asks, or whose calls the
/// linker rewrites.
const COMPILER_HELPERS: &[&str] = &["__fentry__", "__morestack", "__tls_get_addr", "_mcount"];

/// Parts of the names of sections that start-up code copies to RAM.
const RAM_SECTIONS: &[&str] = &["ramfunc", "ram_func", ".data", ".itcm", ".time_critical"];

/// Looks at functions, reading each file's code once.
pub struct Examiner<'a> {
    program: &'a Program,
    pub startup: Startup,
    /// By object. The image, for a function that no object defines, is under `None`.
    code: HashMap<Option<usize>, Option<Indexed<'a>>>,
}

struct Indexed<'a> {
    code: Code<'a>,
    globals: HashMap<&'a str, usize>,
    /// Whether a function in it that DWARF does not define must be assembly.
    has_assembly: OnceCell<bool>,
}

impl<'a> Examiner<'a> {
    /// `is_hosted` says that an operating system has set up memory before the program starts.
    pub fn new(program: &'a Program, is_hosted: bool) -> Result<Self> {
        Ok(Self {
            program,
            startup: if is_hosted {
                program.hosted_startup()?
            } else {
                program.startup()?
            },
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
        // The `memset` that clears the rings cannot also be recorded in them.
        if is_early && may_overrule && (is_on_path || !moves_memory(symbol)) {
            self.startup.overruled.insert(symbol.into());
        }
        let is_identifier = symbol
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_fault_handler = self.startup.fault_handlers.contains(symbol);
        let (hazard, section) = match self.routine(function)? {
            Some((file, routine)) => (
                file.code.hazard(routine),
                file.code.section_name(routine.section),
            ),
            None => (None, ""),
        };
        let in_ram = !section.starts_with(".text.")
            && RAM_SECTIONS
                .iter()
                .any(|part| section.to_ascii_lowercase().contains(part));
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
            (!is_identifier, Gap::OddSymbol),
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
            .find_map(|(applies, gap)| applies.then_some(gap)))
    }

    /// Why a shim must not call the function. `is_compiled` says that the program's DWARF has its
    /// definition.
    pub fn against_calling(
        &mut self,
        function: &Function,
        signature: &Signature,
        is_compiled: bool,
        is_named: bool,
    ) -> Result<Option<Gap>> {
        let name = function.symbol.trim_start_matches('_');
        let (mut has_hazard, mut is_opaque) = (signature.naked, false);
        if let Some((file, routine)) = self.routine(function)? {
            let hazard = file.code.hazard(routine);
            has_hazard |= hazard.is_some_and(|hazard| hazard != Hazard::Alignment || !is_compiled);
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
        // gold and mold do not apply `--wrap` to the value of a `--defsym`.
        let given = program
            .renamed_by_user
            .get(&function.symbol)
            .into_iter()
            .flatten();
        Ok(neighbours
            .filter(|other| !other.is_local)
            .map(|other| other.name)
            .filter(won)
            .chain(
                given
                    .map(String::as_str)
                    .filter(|name| program.definers(name).is_empty()),
            )
            .collect())
    }

    fn is_only_called_early(&self, symbol: &str) -> Result<bool> {
        if !self.startup.callees.contains(symbol) || self.program.has_lto {
            return Ok(false);
        }
        for &index in self
            .program
            .definers(symbol)
            .iter()
            .chain(self.program.users(symbol))
        {
            let code = self.program.code(index)?;
            let is_late = |site: &Site| {
                !self
                    .startup
                    .sites
                    .contains(&(index, site.section.0, site.offset))
            };
            if code
                .sites()
                .iter()
                .any(|site| code.symbol_name(site) == symbol && is_late(site))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn routine(&mut self, function: &Function) -> Result<Option<(&Indexed<'a>, &Routine<'a>)>> {
        if function.imported {
            return Ok(None);
        }
        let file = match self.code.entry(function.object) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let code = match function.object {
                    Some(index) => Some(self.program.code(index)?),
                    None => self.program.image_code()?,
                };
                unknown.insert(code.map(|code| {
                    let routines = code
                        .routines
                        .iter()
                        .enumerate()
                        .filter(|(_, routine)| !routine.is_local);
                    let globals = routines
                        .map(|(index, routine)| (routine.name, index))
                        .collect();
                    Indexed {
                        globals,
                        has_assembly: OnceCell::new(),
                        code,
                    }
                }))
            }
        };
        Ok(file.as_ref().and_then(|file| {
            Some((
                file,
                &file.code.routines[*file.globals.get(function.symbol.as_str())?],
            ))
        }))
    }
}
