//! From a program to all that tracing adds to its link. A link and a build script both come here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use object::Object;

use super::call_sites;
use super::elf_edit::Elf;
use super::objects::{self, CCompiler};
use super::patches::{self, Patches};
use super::scratch::{self, Scratch};
use crate::config::Tracer;
use crate::error::{Result, Warning};
use crate::plan::Plan;
use crate::program::Program;
use crate::schema;
use crate::target::board::{self, Board};
use crate::target::toolchain::Toolchain;
use crate::target::{Target, flags};
use crate::users_c::Compiler;

pub struct Additions<'a> {
    pub plan: Plan,
    /// The shims, the runtime and the thunks.
    pub objects: Vec<PathBuf>,
    pub patches: Option<Patches<'a>>,
    /// Whether the image makes records, which a generator in the configuration does not.
    has_schema: bool,
    pub target: Target,
}

impl<'a> Additions<'a> {
    /// `given` are the compiler flags that the program's own build has shown.
    pub fn new(
        tracer: &Tracer,
        program: &Program,
        board: Option<Board>,
        toolchain: &'a Toolchain,
        given: Vec<OsString>,
        scratch: &Scratch,
    ) -> Result<Self> {
        let options = &tracer.options;
        let target = Target::of(program, board, tracer)?;
        let given = [given, toolchain.cflags.clone()].concat();
        let compiler = CCompiler {
            tool: &toolchain.compiler,
            flags: flags::for_program(program, &target, &toolchain.compiler, given),
            system: target.system,
        };
        let for_users_c = Compiler {
            command: &|| compiler.command(),
            folder: scratch.folder(),
        };
        let mut plan = Plan::new(tracer, program, &target, for_users_c)?;
        patches::expect_addresses(&mut plan);
        call_sites::reserve(&mut plan, program)?;
        let generator = tracer.custom_generator();
        let mut objects = match generator {
            Some(generator) => {
                objects::build_custom(&plan, (tracer, generator), for_users_c, scratch)?
            }
            None => objects::build(&plan, program, &target, &compiler, options, scratch)?,
        };
        objects::check_float_abi(&objects[0], &target.cpu)?;
        objects.extend(objects::build_thunks(
            &plan, program, &target, &compiler, options, scratch,
        )?);
        let patches = Patches::new(&plan, program, &target, compiler, scratch)?;
        objects.extend(patches.as_ref().map(|patches| patches.object.clone()));
        Ok(Self {
            plan,
            objects,
            patches,
            has_schema: generator.is_none(),
            target,
        })
    }

    /// Whether the linked image has to go through [`Self::complete`].
    pub fn awaits_addresses(&self) -> bool {
        self.patches.is_some()
            || self.plan.kernel.is_some()
            || call_sites::are_recorded(&self.plan)
            || !self.plan.captures.variables.is_empty()
    }

    /// Writes into `output` what depends on its addresses. `with_symbols` is the same link, or one
    /// that differs only in having its symbols. False if it must be linked again, with more room.
    pub fn complete(
        &mut self,
        with_symbols: &Path,
        output: &Path,
        scratch: &Scratch,
    ) -> Result<bool> {
        let (linked, plan) = (scratch::read(with_symbols)?, &mut self.plan);
        let unfinished = loaded_schemas(plan, &linked)?;
        if let Some(patches) = &mut self.patches
            && let Some(room) = patches.apply(plan, &linked, output)?
        {
            patches.reserve(room, plan, scratch)?;
            return Ok(false);
        }
        if call_sites::are_recorded(plan) {
            call_sites::fill_in(plan, &linked, &self.target.cpu)?;
        }
        let mut bytes = scratch::read(output)?;
        if let Some(kernel) = &plan.kernel {
            kernel.fill_addresses(&linked, &mut bytes, &self.target.cpu)?;
        }
        for (old, new) in unfinished.iter().zip(loaded_schemas(plan, &linked)?) {
            for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, old)) {
                bytes[at..at + old.len()].copy_from_slice(&new);
            }
        }
        super::variables::fill_table(plan, &linked, &mut bytes, &self.target.cpu);
        scratch::write(output, bytes).map(|()| true)
    }

    /// Adds the schema and the board to an ELF file. An image gets them after its link, since a linker
    /// script may discard or refuse what it does not know.
    pub fn add_sections_to(&self, path: &Path) -> Result<()> {
        let mut bytes = scratch::read(path)?;
        super::memory::fill_table(&mut bytes, &self.target);
        let mut elf = Elf::parse(bytes, &path.display().to_string())?;
        if self.has_schema {
            elf.add_section(schema::SECTION, self.plan.schema_text().as_bytes());
        }
        if let Some(board) = &self.target.board {
            elf.add_section(board::SECTION, board.text().as_bytes());
        }
        scratch::write(path, elf.finish())
    }

    /// The symbols that the linker is given `--wrap` for.
    pub fn wrapped(&self) -> impl Iterator<Item = &str> {
        let wrapped = self.plan.functions.iter().filter(|function| function.wrap);
        let semaphores = self.plan.semaphores.iter().filter(|each| each.wrap);
        let functions = wrapped.map(|function| function.symbol.as_str());
        let functions = functions.chain(self.plan.guards.symbols());
        functions.chain(semaphores.map(|semaphore| semaphore.symbol.as_str()))
    }

    /// What the user is told about the plan. `is_detailed` is `-w`.
    pub fn warnings(self, is_detailed: bool) -> Vec<Warning> {
        let plan = self.plan;
        let patched = plan.schema.probes.iter().filter(|it| it.definition.patched);
        let gaps = plan
            .account
            .warnings(plan.functions.len() + patched.count(), is_detailed);
        plan.warnings.into_iter().chain(gaps).collect()
    }
}

/// The forms in which the image may carry the schema.
fn loaded_schemas(plan: &Plan, linked: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut forms = vec![plan.schema_text().into_bytes()];
    let image = object::File::parse(linked).ok();
    if image.is_some_and(|image| image.symbol_by_name("__tld_packed_schema").is_some()) {
        forms.push(plan.schema.packed(plan.schema_room)?);
    }
    Ok(forms)
}
