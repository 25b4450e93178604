//! The code, RAM and stack that tracing has added to a board's image, measured in that image.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind, elf};

use super::additions::Additions;
use crate::arch::patches::{Assembler, Event, Tuned};
use crate::arch::{Cpu, SiteKind};
use crate::error::Result;
use crate::patch::GENERAL;
use crate::plan::{Plan, UNWRAPPED};
use crate::program::{Code, Depth, ObjectFile, Program, Roles, Stacks, frame_of};

/// How the names start of the routines that run on the stack of the interrupts.
const ASIDE: &str = "__tld_aside_";

/// What a compiler may add to an `alloca`, to align it.
const MOST_PADDING: u64 = 32;

pub struct Footprint {
    code: u64,
    ram: u64,
    stack: Depth,
    /// Whether the program has tasks, and the slow path can leave their stacks.
    spares_tasks: bool,
}

impl Footprint {
    /// `traced` has its symbols.
    pub fn measure(
        traced: &Path,
        program: &Program,
        added: &Additions<'_>,
    ) -> Result<Option<Self>> {
        let Some(plain) = program.image_code()? else {
            return Ok(None);
        };
        let file = ObjectFile::open(traced)?;
        let image = Code::read(&file, &program.cpu)?;
        let (before, after) = (Sizes::of(&plain.elf), Sizes::of(&image.elf));
        let board = added.target.board.as_ref();
        let is_privileged = (added.plan.port.writing()).is_some_and(|it| it.unprivileged.is_none());
        Ok(Some(Self {
            code: after.code.saturating_sub(before.code),
            // A heap or a stack may fill whatever the variables leave of a section.
            ram: (after.writable.saturating_sub(before.writable))
                .max(after.variables.saturating_sub(before.variables)),
            stack: deepest(&image, added)?,
            spares_tasks: is_privileged && board.is_some_and(|it| it.context.task.is_some()),
        }))
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, ram, .. } = self;
        let Depth {
            deepest,
            own,
            held,
            lost_in,
        } = &self.stack;
        let bound = if lost_in.is_some() { "least" } else { "most" };
        write!(
            out,
            "tracing adds {code} bytes of code, {ram} of RAM and at {bound} "
        )?;
        match self.spares_tasks && own < deepest {
            true => write!(out, "{own} of a task's stack ({deepest} of the main stack)")?,
            false => write!(out, "{deepest} of stack")?,
        }
        if *held > 0 {
            write!(out, ", and {held} more for each traced call that is open")?;
        }
        match lost_in {
            Some(name) => write!(out, "; the stack cannot be followed through `{name}`"),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
struct Sizes {
    /// With constants.
    code: u64,
    writable: u64,
    variables: u64,
}

impl Sizes {
    fn of(image: &object::File<'_>) -> Self {
        let (mut sizes, mut writable) = (Self::default(), HashSet::new());
        for section in image.sections() {
            let has = |flag: elf::SectionFlags| matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.0 & flag.0 != 0);
            if has(elf::SHF_ALLOC) && has(elf::SHF_WRITE) && !has(elf::SHF_EXECINSTR) {
                sizes.writable += section.size();
                writable.insert(section.index());
            } else if has(elf::SHF_ALLOC) {
                sizes.code += section.size();
            }
        }
        let variables = image.symbols().filter(|symbol| {
            let section = symbol.section_index();
            symbol.kind() == SymbolKind::Data && section.is_some_and(|it| writable.contains(&it))
        });
        let apart: BTreeMap<_, _> = variables.map(|it| (it.address(), it.size())).collect();
        sizes.variables = apart.values().sum();
        sizes
    }
}

/// The deepest of all ways into the recorder.
fn deepest(image: &Code<'_>, added: &Additions<'_>) -> Result<Depth> {
    let plan = &added.plan;
    let (ours, mut entries) = added_routines(added, image.cpu)?;
    entries.extend(plan.functions.iter().map(|it| it.entry.clone()));
    entries.extend(plan.recorders.iter().filter_map(|it| it.symbol.clone()));
    let starts = |is_wanted: &dyn Fn(&str) -> bool| -> HashSet<u64> {
        let wanted = image.routines.iter().filter(|it| is_wanted(it.name));
        wanted.map(|it| it.range.start).collect()
    };
    let (shims, traced) = shims_and_callees(plan);
    let patches = added.patches.as_ref();
    let roles = Roles {
        ours: starts(&|name| ours.contains(name)),
        shims: starts(&|name| shims.contains(name)),
        traced: starts(&|name| traced.contains(name)),
        asides: starts(&|name| name.starts_with(ASIDE)),
        most_allocated: patches.map_or(0, |it| it.most_allocated) + MOST_PADDING,
    };
    let (mut stacks, mut depth) = (Stacks::new(image, roles), Depth::default());
    for routine in &image.routines {
        let is_called = |it: &super::patches::Patches<'_>| {
            it.targets.range(routine.range.clone()).next().is_some()
        };
        if entries.contains(routine.name) {
            depth.include(0, &stacks.depth(routine.range.start));
        } else if routine.name.starts_with(GENERAL) && patches.is_some_and(is_called) {
            let frame = trampoline_frame(image, routine.name != GENERAL);
            depth.include(frame, &stacks.depth(routine.range.start));
        }
    }
    Ok(depth)
}

/// The names of all routines that tracing adds, and of those that the shims' file hands to a kernel.
fn added_routines(added: &Additions<'_>, cpu: &Cpu) -> Result<(HashSet<String>, HashSet<String>)> {
    let (mut all, mut handed) = (HashSet::new(), HashSet::new());
    for (index, path) in added.objects.iter().enumerate() {
        let file = ObjectFile::open(path)?;
        let code = Code::read(&file, cpu)?;
        all.extend(code.routines.iter().map(|it| it.name.to_owned()));
        if index == 0 && added.plan.schema.kernel.is_some() {
            let sites = code.sites().into_iter();
            let addresses = sites.filter(|site| site.kind == SiteKind::Address);
            let places = addresses.filter_map(|site| code.destination(&site));
            let routines = places.flat_map(|(section, start)| code.starting_at(section, start));
            handed.extend(
                routines
                    .filter(|it| it.is_local)
                    .map(|it| it.name.to_owned()),
            );
        }
    }
    Ok((all, handed))
}

fn shims_and_callees(plan: &Plan) -> (HashSet<&str>, HashSet<&str>) {
    let functions = || plan.functions.iter();
    let shims = functions().flat_map(|it| [&*it.entry, &*it.shim]);
    let callees = functions().flat_map(|it| {
        let real = it.real.strip_prefix(UNWRAPPED);
        [&*it.callee, real.unwrap_or(&it.symbol)]
    });
    (shims.collect(), callees.collect())
}

/// What a trampoline has taken when it comes to a routine.
fn trampoline_frame(image: &Code<'_>, is_tuned: bool) -> u64 {
    let (cpu, tuned) = (
        image.cpu,
        Tuned {
            routine: 0,
            constants: 0,
        },
    );
    let event = Event {
        number: 0,
        general: 0,
        tuned: is_tuned.then_some(tuned),
    };
    let sets = cpu.patching().map(|it| it.instruction_sets(&image.elf));
    let frames = sets.into_iter().flatten().filter_map(|set| {
        let mut code = Assembler::at(0);
        set.record(&mut code, event);
        let mode = if set.claims(0) {
            0
        } else {
            cpu.encoding().mode_bits
        };
        frame_of(&code.bytes, mode, cpu)
    });
    frames.max().unwrap_or(0)
}
