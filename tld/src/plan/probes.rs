//! The static probes of a link: the program's own, and a kernel's.

use super::fields::field;
use super::hooks::Hooks;
use super::selection::Names;
use crate::abi::TypeTable;
use crate::config::{self, Selector, Tracer};
use crate::error::{Error, Result, Warning};
use crate::os::Kernel;
use crate::program::{ProbeSite, Program, StaticProbe};
use crate::schema::{Probe, ProbeKind};
use crate::select::Point;

/// A function that records a static probe.
#[derive(Clone, Debug)]
pub struct Recorder {
    /// The probe's index in the schema.
    pub probe: usize,
    /// The symbol that sites call. Without one, a kernel's hook calls it.
    pub symbol: Option<String>,
    /// The symbol of the probe's USDT semaphore.
    pub semaphore: Option<String>,
}

#[derive(Default)]
pub struct Statics {
    /// Every probe that a pattern can name, even if it is left out of the link.
    pub known: Vec<Probe>,
    probes: Vec<Probe>,
    pub warnings: Vec<Warning>,
    pub hooks: Hooks,
    /// With indices into `probes`.
    recorders: Vec<Recorder>,
}

impl Statics {
    pub fn gather(
        tracer: &Tracer,
        program: &Program,
        kernel: Option<&Kernel>,
        types: &mut TypeTable,
    ) -> Result<Self> {
        let mut statics = Self::default();
        // Such a generator has code only for functions.
        if tracer.custom_generator().is_some() {
            return Ok(statics);
        }
        let options = &tracer.options;
        for declared in program.static_probes()? {
            let probe = static_probe(&declared, types);
            statics.known.push(probe.clone());
            match check_probe(&declared) {
                Err(_) if options.excludes.iter().any(|rule| matches(rule, &probe)) => continue,
                checked => checked?,
            }
            let last = statics.probes.last();
            if options.warn && last.is_none_or(|last| last.provider != probe.provider) {
                statics
                    .warnings
                    .extend(config::unconventional(&probe.provider.clone().into()));
            }
            let mut symbols: Vec<_> = declared
                .sites
                .into_iter()
                .map(|site| Some(site.symbol))
                .collect();
            symbols.sort();
            symbols.dedup();
            statics.add(probe, symbols, declared.semaphore);
        }

        if let Some(kernel) = kernel {
            statics.add_sched(tracer, program, kernel, types)?;
        }
        Ok(statics)
    }

    pub(super) fn add(
        &mut self,
        probe: Probe,
        symbols: Vec<Option<String>>,
        semaphore: Option<String>,
    ) {
        let recorder = |symbol| Recorder {
            probe: self.probes.len(),
            symbol,
            semaphore: semaphore.clone(),
        };
        self.recorders.extend(symbols.into_iter().map(recorder));
        self.probes.push(probe);
    }

    /// Puts the probes after the functions' own.
    pub fn append_to(&mut self, probes: &mut Vec<Probe>) -> Vec<Recorder> {
        self.recorders
            .iter_mut()
            .for_each(|recorder| recorder.probe += probes.len());
        probes.append(&mut self.probes);
        std::mem::take(&mut self.recorders)
    }
}

/// Whether each probe may start enabled. A function that is not selected has no shim to ask about.
pub fn selected(options: &config::Options, probes: &[Probe]) -> Vec<bool> {
    let names = Names::new(probes);
    let matched = |rules: &[Selector]| {
        let mut matched = vec![false; probes.len()];
        let found = rules
            .iter()
            .flat_map(|rule| names.select(&rule.pattern.value));
        found.for_each(|index| matched[index] = true);
        matched
    };
    let (traced, enabled, excluded) = (
        matched(&options.traces),
        matched(&options.enables),
        matched(&options.excludes),
    );
    let has_only_level = options.traces.is_empty() && options.levels.is_some();
    let is_selected = |(index, probe): (usize, &Probe)| {
        probe.kind != ProbeKind::Static
            || (traced[index] || enabled[index] || has_only_level)
                && !excluded[index]
                && options.levels.unwrap_or_default().contains(probe.level)
    };
    probes.iter().enumerate().map(is_selected).collect()
}

pub(super) fn matches(rule: &Selector, probe: &Probe) -> bool {
    let parts = rule.pattern.value.parts();
    probe.matches(&parts) && parts.matches_point(Point::Static)
}

pub(super) fn static_probe(declared: &StaticProbe, types: &mut TypeTable) -> Probe {
    let site = &declared.sites[0];
    let arguments = declared.argument_names().into_iter().zip(&site.types);
    Probe {
        kind: ProbeKind::Static,
        provider: declared.provider.clone(),
        name: declared.name.clone(),
        symbol: None,
        alias: None,
        level: site.level,
        args: arguments
            .map(|(name, ty)| field(&name, types.intern(ty.clone()), types))
            .collect(),
        extras: Default::default(),
        variadic: false,
        definition: Default::default(),
        ret: None,
    }
}

/// Why a probe cannot be recorded, if it cannot.
pub fn check_probe(probe: &StaticProbe) -> Result<()> {
    let (first, name) = (
        &probe.sites[0],
        format!("{}:{}", probe.provider, probe.name),
    );
    let way_out = format!("or leave the probe out with --exclude '{name}'");
    let named = config::check_provider_name(&probe.provider.clone().into());
    named
        .and_then(|()| config::check_name(&probe.name.clone().into()))
        .map_err(|error| error.note(format!("{} has the probe `{name}`", first.place())))?;
    if first.place.is_none() {
        return Err(Error::new(format!(
            "the link discards the section `.tld.probes`, which describes the probe `{name}`"
        ))
        .help(format!(
            "compile its file with -fno-lto, so that its object has that section, {way_out}"
        )));
    }
    let describe = |site: &ProbeSite| {
        format!(
            "{} has {} at {}",
            site.place(),
            probe.declaration(site),
            site.level.name()
        )
    };
    let conflict = |what: &str, other: &ProbeSite, remedy: &str| {
        Err(Error::new(format!(
            "the probe `{name}` is declared with two different {what}"
        ))
        .note(describe(first))
        .note(describe(other))
        .help(format!("{remedy}, rename one, {way_out}")))
    };
    if let Some(other) = probe.sites.iter().find(|site| site.types != first.types) {
        return conflict("argument lists", other, "make the types agree with a cast");
    }
    match probe.sites.iter().find(|site| site.level != first.level) {
        Some(other) => conflict("levels", other, "choose one level"),
        None => Ok(()),
    }
}
