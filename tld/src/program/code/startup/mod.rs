//! Finds the code that firmware runs before its memory is initialised, when no shim can work.
//!
//! The walk starts at the entry point and looks for the code that uses the linker script's symbols
//! for the start of `.data` and `.bss`. Whatever is called up to there is early.

mod prerequisites;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use object::{Object, ObjectSection, ObjectSymbol, SectionIndex, SectionKind, elf};

use super::{Code, Hazard, Site, sites_within};
use crate::arch::SiteKind;
use crate::error::Result;
use crate::program::Program;
use crate::program::elf::{has_flag, named};

/// Memory is ready by the time that any of these is called.
const LATE: &[&str] = &[
    "main",
    "__libc_init_array",
    "__libc_start_main",
    "boot_card",
    "atexit",
    "exit",
];

/// How many calls deep the initialisation is looked for.
const DEEPEST: usize = 4;

/// What start-up code that was compiled at link time, and so cannot be followed, usually calls.
const USUALLY_EARLY: &[&str] = &["memcpy", "memset", "SystemInit", "__pre_init"];

const DATA: u8 = 1;
const BSS: u8 = 2;

#[derive(Debug, Default)]
pub struct Startup {
    /// The entry point, and the functions between it and the initialisation.
    pub path: BTreeSet<String>,
    /// The functions that those call too early.
    pub callees: BTreeSet<String>,
    /// The calls that are made too early, by object, section and offset.
    pub sites: HashSet<(usize, usize, u64)>,
    /// The handlers that a vector table has for NMI and the faults.
    pub fault_handlers: BTreeSet<String>,
    /// The entry point, and what it calls before there is a stack.
    pub stackless: BTreeSet<String>,
    /// On Linux, the functions that may be called before there is thread-local storage.
    pub before_tls: BTreeSet<String>,
    /// Those that are traced from start-up code too, since the user has named them.
    pub overruled: BTreeSet<String>,
}

/// Whether it is one of the C library's functions that copy or fill memory.
pub fn moves_memory(name: &str) -> bool {
    let name = name.trim_start_matches("__aeabi_");
    ["memcpy", "memmove", "memset", "memclr", "bzero"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// A function, or a whole section of assembly, whose labels say little.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Fragment {
    object: usize,
    section: SectionIndex,
    range: Range<u64>,
}

struct Parsed<'a> {
    code: Code<'a>,
    sites: Vec<Site>,
    is_assembly: bool,
}

struct Walk<'a> {
    program: &'a Program,
    /// The linker script's symbols, and the kind of memory that each starts.
    marks: HashMap<&'a str, u8>,
    objects: HashMap<usize, Rc<Parsed<'a>>>,
    early: HashSet<Fragment>,
    /// What leads to the initialisation, and so is early only in part.
    on_path: Vec<Fragment>,
    startup: Startup,
}

impl Program {
    pub fn startup(&self) -> Result<Startup> {
        let Some(image) = &self.image else {
            return Ok(Startup::default());
        };
        let image = Code::read(image, &self.cpu)?;
        let names_at = |address: u64| {
            let address = self.cpu.code_address(address);
            let routines = image
                .routines
                .iter()
                .filter(move |routine| routine.range.start == address);
            routines.map(|routine| routine.name.to_owned())
        };
        let vectors = self.cpu.vector_table(lowest_section(&image.elf));
        let has_stack = vectors.is_some();
        let vectors = vectors.unwrap_or_default();
        let mut walk = Walk::new(self, self.marks(&image.elf));
        walk.startup.fault_handlers = vectors
            .iter()
            .skip(1)
            .flat_map(|&address| names_at(address))
            .collect();
        let entries: BTreeSet<_> = vectors
            .first()
            .into_iter()
            .chain([&image.elf.entry()])
            .flat_map(|&address| names_at(address))
            .collect();
        for name in &entries {
            match walk.fragment_named(name)? {
                Some(entry) => {
                    walk.initialise(&entry, DATA | BSS, 0)?;
                    // A CPU that has a vector table loads its stack pointer from it.
                    if has_stack {
                        continue;
                    }
                    let stackless = walk.before_stack(&entry, 0)?.unwrap_or_default();
                    walk.startup
                        .stackless
                        .extend(stackless.into_iter().map(String::from));
                }
                None if self.has_lto => walk
                    .startup
                    .path
                    .extend(USUALLY_EARLY.iter().map(|&name| name.into())),
                None => {}
            }
        }
        walk.startup.stackless.extend(entries.iter().cloned());
        walk.startup.path.extend(entries);
        Ok(walk.startup)
    }

    fn marks<'a>(&self, image: &object::File<'a>) -> HashMap<&'a str, u8> {
        let starts: Vec<_> = (image.sections())
            .filter_map(|section| match (section.kind(), section.name().ok()?) {
                (SectionKind::UninitializedData, name) if name.contains("bss") => {
                    Some((section.address(), BSS))
                }
                (_, ".data" | ".relocate") => Some((section.address(), DATA)),
                _ => None,
            })
            .collect();
        // An object that defines a symbol gives it a size. A script does not.
        let from_script = named(image.symbols())
            .filter(|(name, symbol)| symbol.size() == 0 && self.references(name));
        from_script
            .filter_map(|(name, symbol)| {
                let lower = name.to_ascii_lowercase();
                let is_end = lower.contains("end")
                    || lower.trim_start_matches('_').starts_with('e')
                    || lower.contains("heap");
                let by_address = starts
                    .iter()
                    .filter(|(start, _)| *start == symbol.address())
                    .fold(0, |all, (_, kind)| all | kind);
                let kinds = match name {
                    // CMSIS keeps the addresses in tables.
                    "__zero_table_start__" => BSS,
                    "__copy_table_start__" => DATA,
                    _ if is_end => 0,
                    _ if lower.contains("bss") => BSS,
                    _ => by_address,
                };
                (kinds != 0).then_some((name, kinds))
            })
            .collect()
    }
}

fn lowest_section<'a>(image: &object::File<'a>) -> &'a [u8] {
    let loaded = (image.sections())
        .filter(|section| has_flag(section, elf::SHF_ALLOC) && section.size() >= 8);
    let lowest = loaded.min_by_key(ObjectSection::address);
    lowest
        .and_then(|section| section.data().ok())
        .unwrap_or_default()
}

impl<'a> Walk<'a> {
    fn new(program: &'a Program, marks: HashMap<&'a str, u8>) -> Self {
        Self {
            program,
            marks,
            objects: HashMap::new(),
            early: HashSet::new(),
            on_path: Vec::new(),
            startup: Startup::default(),
        }
    }

    fn object(&mut self, index: usize) -> Result<Rc<Parsed<'a>>> {
        if !self.objects.contains_key(&index) {
            let code = self.program.code(index)?;
            let object = Parsed {
                sites: code.sites(),
                is_assembly: code.is_assembly(),
                code,
            };
            self.objects.insert(index, Rc::new(object));
        }
        Ok(Rc::clone(&self.objects[&index]))
    }

    fn fragment_named(&mut self, name: &str) -> Result<Option<Fragment>> {
        let Some(index) = self
            .program
            .function(name)
            .and_then(|function| function.object)
        else {
            return Ok(None);
        };
        let object = self.object(index)?;
        let routine = object
            .code
            .routines
            .iter()
            .find(|routine| routine.name == name);
        Ok(routine.map(|routine| object.fragment_at(index, routine.section, routine.range.start)))
    }

    /// The calls in `caller`, each with the code that it leads to if that is known.
    fn calls(&mut self, caller: &Fragment) -> Result<Vec<Call<'a>>> {
        let object = self.object(caller.object)?;
        let mut calls = Vec::new();
        for site in sites_within(&object.sites, caller.section, &caller.range) {
            let name = object.code.symbol_name(site);
            // Assembly also calls through a register, as in `ldr r0, =SystemInit; blx r0`.
            if site.kind == SiteKind::Address
                && !(object.is_assembly && self.program.function(name).is_some())
            {
                continue;
            }
            let callee = match object
                .code
                .destination(site)
                .filter(|_| object.code.is_local(site))
            {
                Some((section, offset)) => Some(object.fragment_at(caller.object, section, offset)),
                None => self.fragment_named(name)?,
            };
            if callee.as_ref() != Some(caller) || !object.code.is_local(site) {
                let callee = match callee {
                    Some(own) if own == *caller => self.subroutine(&object, own, site),
                    other => other,
                };
                calls.push(Call {
                    name,
                    at: object.code.place_of_use(site, &caller.range),
                    site: Some(site.offset),
                    by_address: site.kind == SiteKind::Address,
                    callee,
                });
            }
        }
        if let Some(routine) = object
            .code
            .containing(caller.section, caller.range.start)
            .filter(|_| !object.is_assembly)
        {
            for (at, start) in object.code.fixed_branches(routine, &object.sites) {
                let callee = Some(object.fragment_at(caller.object, caller.section, start));
                let name = object.code.starting_at(caller.section, start)[0].name;
                calls.push(Call {
                    name,
                    at,
                    site: None,
                    by_address: false,
                    callee,
                });
            }
        }
        calls.sort_by_key(|call| call.at);
        Ok(calls)
    }

    /// The part of its own fragment that a site calls, unless that is just more of the start-up.
    fn subroutine(&self, object: &Parsed<'a>, own: Fragment, site: &Site) -> Option<Fragment> {
        let (section, start) = object.code.destination(site)?;
        let range = object.code.containing(section, start)?.range.clone();
        let initialises = sites_within(&object.sites, section, &range)
            .iter()
            .any(|site| self.marks.contains_key(object.code.symbol_name(site)));
        (site.kind == SiteKind::Call && !initialises && !range.contains(&site.offset))
            .then_some(Fragment { range, ..own })
    }

    /// Marks what is early in `fragment`, if it initialises any of the `missing` kinds of memory,
    /// itself or through a call. Gives the kinds that it does.
    fn initialise(&mut self, fragment: &Fragment, missing: u8, depth: usize) -> Result<u8> {
        let object = self.object(fragment.object)?;
        let (mut done, mut last_use, mut regions) = (0, None, HashSet::new());
        for site in sites_within(&object.sites, fragment.section, &fragment.range) {
            if let Some(kinds) = self
                .marks
                .get(object.code.symbol_name(site))
                .filter(|&kinds| kinds & missing != 0)
            {
                done |= kinds & missing;
                regions.insert(site.symbol);
                last_use = last_use.max(Some(object.code.place_of_use(site, &fragment.range)));
            }
        }
        let calls = self.calls(fragment)?;
        let before_late = calls.iter().take_while(|call| !LATE.contains(&call.name));
        let encoding = self.program.cpu.encoding();
        // The handlers of a trap table do not run on the way through.
        let has_traps = depth == 0 && last_use >= Some(encoding.trap_table_bytes);
        let calls: Vec<_> = before_late
            .filter(|call| !(has_traps && call.at < encoding.trap_table_bytes))
            .collect();
        let delay = encoding.delay_slot;
        let mut early = calls.partition_point(|call| Some(call.at + delay) < last_use);
        // The addresses may be arguments for the calls that follow, such as `memset`. A function
        // of the program's own is taken for such a one at most once for each address.
        let most = early + regions.len();
        while let Some(call) = calls.get(early).filter(|_| last_use.is_some()) {
            if early >= most && !moves_memory(call.name) || !self.only_moves_memory(call)? {
                break;
            }
            early += 1;
        }
        early = early.max(calls.partition_point(|call| Some(call.at) < last_use));
        let outer = self.on_path.len();
        self.on_path.push(fragment.clone());
        for (index, call) in calls.iter().enumerate() {
            if let Some(callee) = call.callee.as_ref().filter(|&callee| {
                done != missing && depth < DEEPEST && !self.on_path.contains(callee)
            }) {
                let kinds = self.initialise(callee, missing & !done, depth + 1)?;
                if kinds != 0 {
                    done |= kinds;
                    early = early.max(index + 1);
                    self.startup.path.insert(call.name.to_owned());
                }
            }
        }
        for call in &calls[..early] {
            self.mark(fragment, call)?;
        }
        if done == 0 {
            self.on_path.truncate(outer);
        }
        Ok(done)
    }

    fn only_moves_memory(&mut self, call: &Call<'_>) -> Result<bool> {
        Ok(moves_memory(call.name)
            || match &call.callee {
                Some(callee) => self
                    .calls(callee)?
                    .iter()
                    .all(|call| moves_memory(call.name)),
                None => false,
            })
    }

    /// Whether it only takes the address of a trap handler or table, as for `mtvec` or `%tbr`.
    fn installs_handler(&mut self, call: &Call<'_>) -> Result<bool> {
        let Some(callee) = call.callee.as_ref().filter(|_| call.by_address) else {
            return Ok(false);
        };
        let code = &self.object(callee.object)?.code;
        let routine = code
            .routines
            .iter()
            .find(|routine| routine.name == call.name);
        Ok(routine.and_then(|routine| code.hazard(routine)) == Some(Hazard::TrapReturn))
    }

    /// Notes an early call, and every call that it leads to off the path.
    fn mark(&mut self, caller: &Fragment, call: &Call<'a>) -> Result<()> {
        let mut pending = vec![(caller.clone(), call.clone())];
        while let Some((caller, call)) = pending.pop() {
            if self.installs_handler(&call)? {
                continue;
            }
            self.startup.sites.extend(
                call.site
                    .map(|offset| (caller.object, caller.section.0, offset)),
            );
            self.startup.callees.insert(call.name.to_owned());
            if let Some(callee) = call.callee.filter(|callee| {
                !self.on_path.contains(callee) && self.early.insert(callee.clone())
            }) {
                let calls = self
                    .calls(&callee)?
                    .into_iter()
                    .filter(|call| !LATE.contains(&call.name));
                pending.extend(calls.map(|call| (callee.clone(), call)));
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Call<'a> {
    name: &'a str,
    /// Its place among the caller's instructions.
    at: u64,
    /// The place of its relocation.
    site: Option<u64>,
    by_address: bool,
    callee: Option<Fragment>,
}

impl Parsed<'_> {
    fn fragment_at(&self, object: usize, section: SectionIndex, offset: u64) -> Fragment {
        let routine = self
            .code
            .containing(section, offset)
            .filter(|_| !self.is_assembly);
        let size = self
            .code
            .elf
            .section_by_index(section)
            .map_or(0, |section| section.size());
        Fragment {
            object,
            section,
            range: routine.map_or(0..size, |routine| routine.range.clone()),
        }
    }
}
