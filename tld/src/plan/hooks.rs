//! The patches through which a kernel's description sees its tasks change.

use std::collections::{BTreeMap, BTreeSet};

use super::{Plan, policy};
use crate::abi::{Piece, Source, TypeTable};
use crate::config::{Hook, KernelDescription, Sought, Tracer};
use crate::error::{Error, Result, Warning};
use crate::mangling::Mangled;
use crate::patch::{Doubt, Reach, Request, Survey};
use crate::program::{Described, Function, Program};
use crate::schema::{Type, TypeKind};

/// One hook, in one copy of its function.
#[derive(Clone, Debug)]
pub struct Site {
    /// An index into the description's hooks.
    pub hook: usize,
    pub symbol_value: u64,
    /// One for each of the hook's parameters. An optional one that the function lacks is `None`.
    pub arguments: Vec<Option<Argument>>,
    pub is_at_return: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub source: Source,
    pub bytes: u32,
    pub is_pointer: bool,
}

/// The hooks that a program can take.
#[derive(Default)]
pub struct Hooks {
    pub sites: Vec<Site>,
    /// By purpose, why some calls would not be seen.
    flaws: BTreeMap<&'static str, Vec<String>>,
}

impl Hooks {
    /// Finds those whose purpose `is_needed`.
    pub fn find(
        description: &KernelDescription,
        is_needed: impl Fn(&str) -> bool,
        program: &Program,
        may_patch: bool,
    ) -> Result<Self> {
        let mut hooks = Self::default();
        let needed = || (description.hooks.iter().enumerate()).filter(|it| is_needed(it.1.purpose));
        let copies: Vec<_> = needed()
            .flat_map(|(index, hook)| copies(hook, program).map(move |copy| (index, hook, copy)))
            .collect();
        // A name that is out of date is not worth reading all of the DWARF for.
        let of_probes = needed().filter(|it| !it.1.purpose.starts_with("rename"));
        let names: Vec<_> = of_probes.map(|it| it.1.function.value.as_str()).collect();
        for (function, host) in program.inlined_in(&names) {
            // GCC splits a function by inlining its start in what is left of it.
            if function != host
                && !description
                    .may_inline
                    .contains(&(function.clone(), host.clone()))
            {
                for (_, hook) in needed().filter(|it| it.1.function.value == function) {
                    hooks.add_flaw(hook, format!("is inlined in `{host}`"));
                }
            }
        }
        let image = program
            .image_bytes()
            .filter(|_| may_patch && !copies.is_empty());
        let survey = image.map(|image| Survey::new(image, &program.cpu));
        let Some(survey) = survey.transpose()?.flatten() else {
            for (_, hook, _) in copies {
                hooks.add_flaw(hook, "needs a patch, and this link makes none".into());
            }
            return Ok(hooks);
        };
        let entries: Vec<_> = copies.iter().filter_map(|it| it.2.entry()).collect();
        let values: Vec<_> = entries.iter().map(|entry| entry.value).collect();
        let mut types = TypeTable::default();
        let described = program.describe(&entries, &mut types)?;
        let facts = values.iter().zip(survey.reach(&values)).zip(&described);
        for (&(index, hook, _), ((&symbol_value, reach), described)) in copies.iter().zip(facts) {
            let arguments = match reach {
                Reach::Nothing(doubt) => Err(format!("cannot be patched: {doubt}")),
                Reach::Entry(doubt) if hook.is_at_return => {
                    Err(format!("cannot be patched: {doubt}"))
                }
                _ => arguments(hook, described, &types),
            };
            match arguments {
                Ok(arguments) => hooks.sites.push(Site {
                    hook: index,
                    symbol_value,
                    arguments,
                    is_at_return: hook.is_at_return,
                }),
                Err(why) => hooks.add_flaw(hook, why),
            }
        }
        Ok(hooks)
    }

    fn add_flaw(&mut self, hook: &Hook, why: String) {
        let flaw = format!("`{}` {why}", hook.function.value);
        self.flaws.entry(hook.purpose).or_default().push(flaw);
    }

    /// Why the schedule would be wrong, if it would.
    pub fn against_switches(&self, description: &KernelDescription) -> Option<Error> {
        let has_site = |site: &Site| description.hooks[site.hook].purpose == "switch";
        let flaws = match self.flaws.get("switch") {
            Some(flaws) => flaws.clone(),
            None if description.calls.contains(&"switch") || self.sites.iter().any(has_site) => {
                return None;
            }
            None => vec!["the program has no function that its description has for them".into()],
        };
        let name = &description.name.value;
        let error = Error::new(format!("{name}'s switches cannot be recorded"));
        Some(flaws.into_iter().fold(error, Error::note).help(REMEDY))
    }

    /// What will be missing of the `sched` probes that are recorded.
    pub fn warnings(&self, is_recorded: impl Fn(&str) -> bool) -> impl Iterator<Item = Warning> {
        let flawed = (self.flaws.iter()).filter(move |(purpose, _)| is_recorded(purpose));
        flawed.map(|(purpose, flaws)| {
            let warning = Warning::new(format!("some `sched:{purpose}` records will be missing"));
            let flaws: BTreeSet<_> = flaws.iter().collect();
            flaws.into_iter().fold(warning, Error::note).help(REMEDY)
        })
    }
}

const REMEDY: &str =
    "compile the kernel with -g -fno-lto -fno-inline-functions, and link without `--via wrap`";

/// GCC may move the end of a function into a `part`, which then returns for it.
fn copies<'a>(hook: &'a Hook, program: &'a Program) -> impl Iterator<Item = &'a Function> {
    program.functions().iter().filter(|function| {
        let original = Mangled::new(&function.symbol).original;
        let is_piece = |kind| {
            function.symbol[original.len()..]
                .split('.')
                .any(|it| it == kind)
        };
        original == hook.function.value
            && function.value.is_some()
            && !(is_piece("cold") || is_piece("localalias"))
            && (hook.is_at_return || !is_piece("part"))
    })
}

fn arguments(
    hook: &Hook,
    described: &Described,
    types: &TypeTable,
) -> Result<Vec<Option<Argument>>, String> {
    let find = |sought: &Sought| {
        let located = described.located.as_ref();
        let located = located.ok_or("has no debug information")?;
        let mut all = located.signature.parameters.iter().zip(&located.arguments);
        let Some((parameter, pieces)) = all.find(|(it, _)| sought.names.contains(&it.name)) else {
            let lacks = format!("has no parameter `{}`", sought.name());
            return sought.is_optional.then_some(None).ok_or(lacks);
        };
        let argument = Argument::of(pieces, &types[parameter.ty]);
        argument
            .map(Some)
            .ok_or(format!("has `{}` in no known place", sought.name()))
    };
    hook.parameters.iter().map(find).collect()
}

impl Argument {
    fn of(pieces: &[Piece], ty: &Type) -> Option<Self> {
        let &[Piece { source, .. }] = pieces else {
            return None;
        };
        let is_plain = matches!(source, Source::Register(_) | Source::Memory { .. });
        (is_plain && matches!(ty.size, 1 | 2 | 4 | 8)).then_some(Self {
            source,
            bytes: ty.size,
            is_pointer: matches!(ty.kind, TypeKind::Pointer { .. }),
        })
    }
}

impl Plan {
    /// Where a patched function is given handles, whose objects are then named.
    pub fn handle_arguments(&self, request: &Request) -> Vec<Argument> {
        let (Some(kernel), Some(probe)) = (&self.kernel, self.schema.probes.get(request.probe))
        else {
            return Vec::new();
        };
        let types = probe.args.iter().map(|field| &self.schema.types[field.ty]);
        let handles = types
            .zip(&request.arguments)
            .filter(|(ty, _)| kernel.is_handle(ty));
        handles
            .filter_map(|(ty, pieces)| Argument::of(pieces, ty))
            .collect()
    }

    /// A patch that the traced link cannot take after all must have no hook, or tasks would be missed.
    pub fn refuse_lost_hook(&self, probe: usize, doubt: &Doubt) -> Result<()> {
        let request = self.patches.iter().find(|request| request.probe == probe);
        let mut sites = self.hooks.sites.iter();
        let site =
            sites.find(|site| request.is_some_and(|it| it.symbol_value == site.symbol_value));
        let Some((site, kernel)) = site.zip(self.kernel.as_ref()) else {
            return Ok(());
        };
        let function = &kernel.description.hooks[site.hook].function;
        Err(Error::new(format!(
            "`{}` cannot have its hook: {doubt}",
            function.value
        ))
        .at(&function.place)
        .help("link with `--via wrap`, which does without hooks"))
    }

    /// Has patches run the hooks. One for hooks alone gets a probe's number that the schema lacks.
    pub(super) fn add_hooks(&mut self, tracer: &Tracer, program: &Program) -> Result<()> {
        let Some(kernel) = self.kernel.clone() else {
            return Ok(());
        };
        let description = &kernel.description;
        if kernel.is_mentioned_by(&self.schema) {
            let is_needed = |purpose: &str| purpose == "rename-object";
            let may_patch = policy::may_patch(tracer, program)?;
            let found = Hooks::find(description, is_needed, program, may_patch)?;
            self.hooks.sites.extend(found.sites);
        }
        for index in 0..self.patches.len() {
            self.patches[index].hooked[0] = !self.handle_arguments(&self.patches[index]).is_empty();
        }
        let mut next = self.schema.probes.len();
        for site in &self.hooks.sites {
            let is_its = |request: &Request| request.symbol_value == site.symbol_value;
            let index = self.patches.iter().position(is_its).unwrap_or_else(|| {
                self.patches.push(Request {
                    symbol_value: site.symbol_value,
                    probe: next,
                    ..Request::default()
                });
                next += 1;
                self.patches.len() - 1
            });
            let request = &mut self.patches[index];
            request.hooked[usize::from(site.is_at_return)] = true;
            request.has_exit |= site.is_at_return && request.probe >= self.schema.probes.len();
        }
        Ok(())
    }
}
