//! Which probes a link has, and what each records.

mod absence;
mod account;
mod candidates;
pub mod captures;
mod choice;
mod cpp_names;
mod embassy;
mod examiner;
mod extras;
mod fields;
mod frames;
mod gap;
mod guards;
mod hooks;
mod loops;
mod offers;
mod patches;
mod policy;
mod port;
mod probes;
mod rings;
mod routes;
mod rust_shims;
mod sched;
pub mod script;
mod selection;
mod semaphores;
mod shell;
mod shims;
mod thunks;
mod traced;
mod unpatchable;
mod unrecorded;
mod variadics;
mod wanted;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use trace_buffer::control::{Phase, setting};
use trace_buffer::format::{self, record};

pub use self::account::{Account, EarlyShim};
use self::captures::Captures;
pub use self::choice::choose;
pub use self::gap::{Extent, Gap};
pub use self::hooks::Argument as HookArgument;
pub use self::port::Port;
use self::probes::Statics;
pub use self::probes::{Recorder, check_probe};
pub use self::routes::{Retarget, Routes};
pub use self::rust_shims::inexpressible;
pub use self::sched::sched_probes;
use self::script::PlannedScript;
use self::selection::Names;
use self::semaphores::Semaphore;
pub use self::semaphores::WANTED;
pub use self::shell::ShellUse;
use self::thunks::Thunk;
pub use self::traced::{Sources, Traced, UNWRAPPED};
pub use self::variadics::Rest;
use crate::abi::TypeTable;
use crate::config::{Generate, Options, Selector, Tracer};
use crate::error::{Error, Result, Warning};
use crate::os::{Kernel, Scheduler};
use crate::program::Program;
use crate::schema::{Probe, Schema, TypeKind};
use crate::target::Target;
use crate::users_c;
use crate::users_c::Compiler;

/// Everything that the shims are made from.
pub struct Plan {
    pub schema: Schema,
    /// The length that its text is padded to, so that call sites can be added after the link.
    pub schema_room: usize,
    /// See [`extras::fronts`].
    pub fronts: std::collections::HashMap<usize, Vec<String>>,
    /// The schema's types, with what C needs to declare them.
    pub types: TypeTable,
    pub functions: Vec<Traced>,
    pub patches: Vec<crate::patch::Request>,
    pub kernel: Option<Rc<Kernel>>,
    pub hooks: hooks::Hooks,
    pub recorders: Vec<Recorder>,
    pub semaphores: Vec<Semaphore>,
    pub guards: guards::Guards,
    /// Each probe's `trace_buffer::control::setting`s.
    pub settings: Vec<u8>,
    pub stop_after: u32,
    pub port: Port,
    /// The section for rings that survive a reset.
    pub noinit: Option<String>,
    /// Whether records say which stack frame they belong to.
    pub tags_frames: bool,
    pub routes: Routes,
    pub thunks: Vec<Thunk>,
    pub account: Account,
    pub captures: Captures,
    pub script: Option<PlannedScript>,
    pub warnings: Vec<Warning>,
}

impl Plan {
    pub fn new(
        tracer: &Tracer,
        program: &Program,
        target: &Target,
        compiler: Compiler<'_>,
    ) -> Result<Self> {
        let options = &tracer.options;
        let mut types = TypeTable::default();
        let complete = |found: &mut _, types: &mut _| {
            users_c::complete_signatures(found, tracer, compiler, types)
        };
        let mut statics = Statics::gather(tracer, program, target.kernel.as_deref(), &mut types)?;
        let chosen = choose(
            tracer,
            program,
            &statics.known,
            target.system.is_process(),
            complete,
            &mut types,
        )?;
        let matched: Vec<_> = chosen
            .matched
            .iter()
            .map(|(_, probe)| probe.clone())
            .collect();
        let unrecorded = unrecorded::warnings(tracer, program, &matched, &statics.known);
        statics.warnings.extend(unrecorded);
        script::refuse_untraced(tracer, &chosen, &statics.known)?;
        let (mut functions, mut probes) = (chosen.functions, chosen.probes);
        let warnings = loops::mark(&mut functions, &mut probes, program)?;
        statics.warnings.extend(warnings);
        let recorders = statics.append_to(&mut probes);
        if probes.len() > record::MAX_PROBES {
            return Err(Error::new(format!(
                "{} probes are more than one image can have",
                probes.len()
            ))
            .help(format!(
                "trace at most {}, with a narrower pattern or --exclude",
                record::MAX_PROBES
            )));
        }
        extras::add_callers(tracer, program, &mut probes)?;
        let defined = (program, &chosen.defined);
        let mut captures = Captures::new(
            tracer,
            defined,
            &mut probes,
            &mut types,
            &mut statics.warnings,
        )?;
        let mut settings = settings(options, &probes)?;
        let mut script = PlannedScript::new(
            (tracer, defined),
            (&probes, &types),
            &mut captures,
            target.system,
            &mut settings,
        )?;

        let size = match &options.buffer_size {
            // Such a generator keeps its own buffer, if it has one.
            _ if tracer.custom_generator().is_some() => None,
            Some(size) => Some(size.clone()),
            None => users_c::defined_buffer_size(tracer, compiler)?,
        };
        let has_schedule = tracer.names_provider("sched")
            && target.system.scheduler() == Scheduler::Firmwares
            && options.cpus.is_none()
            && options.noinit.is_none();
        let roomy = || has_schedule.then(|| rings::size_for_schedule(program, target))?;
        let size = size.or_else(|| roomy().map(Into::into));
        let waits = starts_armed(&settings, &script);
        let rings = rings::shape(options, size, waits, program, target)?;
        let strings = options.strings.as_ref();
        for probe in &mut probes {
            fields::fit(probe, &types, &rings, strings)?;
        }
        if let Some(script) = &mut script {
            script.add_prints(&mut probes, &mut settings, &mut types, &rings)?;
        }
        let tags_frames = frames::need_tags(tracer, program, target, &chosen.startup)?;
        let port = Port::new(
            target,
            program,
            &rings,
            options,
            (probes.len(), !chosen.patches.is_empty(), tags_frames),
        )?;
        let script_warnings = script
            .iter_mut()
            .flat_map(|planned| planned.script.warnings.drain(..));
        statics.warnings.extend(script_warnings);
        statics.warnings.extend(chosen.warnings);
        let mut plan = Self {
            fronts: extras::fronts(tracer, &probes),
            schema: Schema {
                format: format::VERSION,
                identity: 0,
                name: tracer.name.clone(),
                big_endian: target.cpu.big_endian,
                pointer_size: target.cpu.pointer_size() as u8,
                clock: port.counter.clock,
                rings,
                types: types.types().clone(),
                probes,
                call_sites: Default::default(),
                script: script.as_ref().map(|script| script.linked.clone()),
                kernel: target.kernel.as_deref().map(Kernel::summary),
            },
            schema_room: 0,
            captures,
            script,
            types,
            functions,
            patches: chosen.patches,
            kernel: target.kernel.clone(),
            hooks: statics.hooks,
            recorders,
            semaphores: Vec::new(),
            guards: guards::Guards::default(),
            settings,
            stop_after: options.stop_after.unwrap_or(0),
            noinit: rings::noinit_section(options, target)?,
            tags_frames,
            port,
            routes: chosen.routes,
            thunks: chosen.thunks,
            account: chosen.account,
            warnings: statics.warnings,
        };
        plan.add_hooks(tracer, program)?;
        plan.add_semaphores(program)?;
        plan.add_guards(tracer, program);
        plan.schema.identity = plan.identity(program, target);
        Ok(plan)
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources::of(&self.functions)
    }

    pub fn starts_armed(&self) -> bool {
        starts_armed(&self.settings, &self.script)
    }

    /// Whether a probe's shim does more than call the real function when the program starts.
    pub fn gate_starts_open(&self, probe: usize, starts_armed: bool) -> bool {
        let phase = if starts_armed {
            Phase::Armed
        } else {
            Phase::Running
        };
        phase.opens_gate(self.settings[probe])
    }

    /// Whether a reader can use the program's constants to show a string.
    pub fn shows_constants(&self) -> bool {
        let mut types = self.schema.types.0.iter();
        types.any(|ty| ty.kind == TypeKind::Pointer { text: true })
    }

    /// Whether a floating-point value is part of what some probe is given or returns.
    pub fn passes_floats(&self) -> bool {
        self.types.passes_floats()
    }

    pub fn schema_text(&self) -> String {
        let text = serde_json::to_string(&self.schema).expect("a schema has only strings for keys");
        let padding = self.schema_room.saturating_sub(text.len());
        text + &" ".repeat(padding)
    }

    /// A hash of all that decides what the image's records and addresses mean. It is never zero.
    fn identity(&self, program: &Program, target: &Target) -> u32 {
        let mut hasher = DefaultHasher::new();
        program.hash_code(&mut hasher);
        (
            self.schema_text(),
            &self.settings,
            self.stop_after,
            &self.noinit,
            self.port.inlines,
        )
            .hash(&mut hasher);
        target
            .board
            .as_ref()
            .map(|board| board.text())
            .hash(&mut hasher);
        (hasher.finish() as u32).max(1)
    }
}

fn starts_armed(settings: &[u8], script: &Option<PlannedScript>) -> bool {
    script.as_ref().is_some_and(|planned| planned.script.waits)
        || settings.iter().any(|bits| bits & setting::TRIGGER != 0)
}

fn settings(options: &Options, probes: &[Probe]) -> Result<Vec<u8>> {
    let names = Names::new(probes);
    let mut settings: Vec<u8> = probes
        .iter()
        .map(|probe| probe.level.number() << setting::LEVEL_SHIFT)
        .collect();
    let mut set =
        |bit: u8, key: &str, selectors: &[Selector], how: Option<Generate>, by_default: bool| {
            let chosen = names.select_all(selectors, |selector| {
                let pattern = &selector.pattern;
                Error::new(format!(
                    "the {key} `{}` names nothing that is traced",
                    pattern.value.as_str()
                ))
                .at(&pattern.place)
                .help("add it to what is traced, or take it out")
                .suggest(
                    pattern.value.as_str(),
                    probes.iter().map(|probe| probe.name.as_str()),
                )
            })?;
            for (bits, is_chosen) in settings.iter_mut().zip(chosen) {
                let is_set = match how {
                    Some(Generate::GlobalOn) => true,
                    Some(Generate::Disable) => by_default,
                    _ => is_chosen || (by_default && selectors.is_empty()),
                };
                *bits |= if is_set { bit } else { 0 };
            }
            Ok::<_, Error>(())
        };
    set(
        setting::ENABLED,
        "enable",
        &options.enables,
        options.gen_enables,
        true,
    )?;
    set(
        setting::TRIGGER,
        "trigger",
        &options.triggers,
        options.gen_triggers,
        false,
    )?;
    set(
        setting::STOP_TRIGGER,
        "stop trigger",
        &options.stop_triggers,
        None,
        false,
    )?;
    for (bits, is_selected) in settings.iter_mut().zip(probes::selected(options, probes)) {
        *bits &= if is_selected { !0 } else { !setting::ENABLED };
    }
    Ok(settings)
}
