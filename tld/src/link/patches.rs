//! Reserves room for trampolines in the link, and patches its output.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

use super::elf_edit::Elf;
use super::fitting::use_plain_section_names;
use super::objects::CCompiler;
use super::scratch::{self, Scratch};
use crate::error::{Result, Warning};
use crate::generate;
use crate::patch::{Outcome, POOL, Patched, Patcher};
use crate::plan::Plan;
use crate::program::Program;
use crate::schema::{Address, MOVED_SECTION, Schema};
use crate::target::Target;

pub struct Patches<'a> {
    patcher: Patcher,
    /// The object that holds the room, and what it is made from.
    pub object: PathBuf,
    assembly: String,
    compiler: CCompiler<'a>,
    /// The most stack that `patch.c.j2` asks for to gather a record.
    pub most_allocated: u64,
    /// Where the trampolines lead, once they have been made.
    pub targets: BTreeSet<u64>,
}

/// Gives the schema room for the addresses that tail calls name, which only the link decides.
pub fn expect_addresses(plan: &mut Plan) {
    let shimmed = plan.functions.iter().map(|function| function.probe);
    let patched = plan.patches.iter().map(|request| request.probe);
    for probe in patched.chain(shimmed.filter(|_| !plan.patches.is_empty())) {
        set_address(&mut plan.schema, probe, 0);
    }
}

/// A patch that is only for hooks has no probe.
fn set_address(schema: &mut Schema, probe: usize, address: u64) {
    if let Some(probe) = schema.probes.get_mut(probe) {
        probe.definition.address = Some(Address(address as u32));
    }
}

impl<'a> Patches<'a> {
    /// `None` if the plan has no patches.
    pub fn new(
        plan: &Plan,
        program: &Program,
        target: &Target,
        compiler: CCompiler<'a>,
        scratch: &Scratch,
    ) -> Result<Option<Self>> {
        let Some(plain) = program.image_bytes().filter(|_| !plan.patches.is_empty()) else {
            return Ok(None);
        };
        let flags = compiler.flags.iter();
        let flags: Vec<_> = flags
            .map(|flag| flag.to_string_lossy().into_owned())
            .collect();
        let wide_vectors = target.cpu.uses_wide_vectors(&flags, &[]);
        let recording = generate::recording(plan, target)?;
        let most_words = recording.recipes.iter().map(|it| it.most_words).max();
        let patches = Self {
            most_allocated: 4 * u64::from(most_words.unwrap_or(0)) + 8,
            targets: BTreeSet::new(),
            patcher: Patcher::new(plain, &target.cpu, &plan.patches, recording)?,
            object: scratch.folder().join("patches.o"),
            assembly: generate::patches(plan, program, target, wide_vectors)?,
            compiler,
        };
        patches.reserve(patches.patcher.pool_bytes, plan, scratch)?;
        Ok(Some(patches))
    }

    /// Makes the object, with this much room.
    pub fn reserve(&self, bytes: u64, plan: &Plan, scratch: &Scratch) -> Result<()> {
        let source = self.object.with_extension("s");
        scratch::write(&source, format!(".set .Lroom, {bytes}\n{}", self.assembly))?;
        let mut object = self.compiler.compile(&source, &["-g0"], scratch)?;
        use_plain_section_names(&mut object, plan);
        scratch::write(&self.object, object.finish())
    }

    /// Patches `output`, or gives the room that it lacks. `linked` is the same link, or one
    /// that differs only in having its symbols.
    pub fn apply(&mut self, plan: &mut Plan, linked: &[u8], output: &Path) -> Result<Option<u64>> {
        let guards_calls = plan.port.writing().is_some_and(|writing| writing.calls_out);
        let patched = match self.patcher.apply(linked, guards_calls)? {
            Outcome::Patched(patched) => patched,
            Outcome::NeedsRoom(bytes) => return Ok(Some(bytes)),
        };
        fill_in_addresses(plan, &patched, linked);
        self.targets = patched.targets();
        let mut bytes = scratch::read(output)?;
        patched.install(linked, &mut bytes)?;
        scratch::write(output, name_trampolines(bytes, &patched)?)?;
        for (probe, doubt) in &patched.refused {
            plan.refuse_lost_hook(*probe, doubt)?;
            let name = &plan.schema.probes[*probe].name;
            let warning = Warning::new(format!("`{name}` is not traced: {doubt}"));
            plan.warnings
                .push(warning.help("trace its callers; --exclude silences this"));
        }
        Ok(None)
    }
}

/// So that a debugger, or the report of a fault, says whose moved instruction it has stopped at.
fn name_trampolines(image: Vec<u8>, patched: &Patched) -> Result<Vec<u8>> {
    let file = object::File::parse(&*image).ok();
    let Some(pool) = file.and_then(|file| Some(file.symbol_by_name(POOL)?.index().0)) else {
        return Ok(image);
    };
    let mut elf = Elf::parse(image, "the linker's output")?;
    for (name, value, size) in &patched.symbols {
        elf.add_function(name, *value, *size, pool);
    }
    elf.add_section(MOVED_SECTION, &patched.moved_instructions());
    Ok(elf.finish())
}

fn fill_in_addresses(plan: &mut Plan, patched: &Patched, linked: &[u8]) {
    let mut addresses = patched.addresses.clone();
    if let Ok(image) = object::File::parse(linked) {
        let entries = plan
            .functions
            .iter()
            .map(|function| (function.entry.as_str(), function.probe));
        let entries: HashMap<_, _> = entries.collect();
        for symbol in image.symbols().filter(|symbol| !symbol.is_undefined()) {
            let probe = symbol.name().ok().and_then(|name| entries.get(name));
            addresses.extend(probe.map(|&probe| (probe, symbol.address())));
        }
    }
    for (probe, address) in addresses {
        set_address(&mut plan.schema, probe, address);
    }
}
