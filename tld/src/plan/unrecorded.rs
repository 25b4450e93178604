//! What was asked for, and yet will record nothing in a link that succeeds.

use std::collections::HashSet;

use super::selection::Names;
use crate::config::{Options, Selector, Tracer};
use crate::error::{Error, Warning};
use crate::program::Program;
use crate::schema::Probe;

/// `matched` are the functions that the patterns and levels take, and `statics` every static probe.
pub fn warnings(
    tracer: &Tracer,
    program: &Program,
    matched: &[Probe],
    statics: &[Probe],
) -> Vec<Warning> {
    let mut warnings = idle_patterns(&tracer.options, matched, statics);
    warnings.extend(absent_probes(tracer, program, matched));
    warnings
}

fn idle_patterns(options: &Options, matched: &[Probe], statics: &[Probe]) -> Vec<Warning> {
    let nothing = |help| vec![Error::new("nothing is traced").help(help)];
    if options.traces.is_empty() && statics.is_empty() {
        return nothing("choose functions with --trace PATTERN, or the key `trace`");
    }
    let mut required = options.traces.iter().filter(|rule| !rule.optional);
    let Some(levels) = options.levels else {
        let names = Names::new(statics);
        let takes_statics = |rule: &Selector| !names.select(&rule.pattern.value).is_empty();
        return match required.next().is_some() && matched.is_empty() {
            true if !options.traces.iter().any(takes_statics) => {
                nothing("all that matches is excluded")
            }
            _ => Vec::new(),
        };
    };
    let taken = statics.iter().filter(|probe| levels.contains(probe.level));
    let taken: Vec<_> = taken.chain(matched).cloned().collect();
    let names = Names::new(&taken);
    let warning = |rule: &Selector| {
        let pattern = rule.pattern.value.as_str();
        Error::new(format!("`{pattern}` matches nothing at the chosen level"))
            .at(&rule.pattern.place)
            .help("`tld list` shows the levels; a function's is FUNCTION by default")
    };
    let idle = required.filter(|rule| names.select(&rule.pattern.value).is_empty());
    idle.map(warning).collect()
}

/// The probes of the user's providers that a wildcard takes, but that no function stands behind.
fn absent_probes(tracer: &Tracer, program: &Program, matched: &[Probe]) -> Vec<Warning> {
    let options = &tracer.options;
    let claims = tracer.claims(|symbol| program.defines(symbol) || program.references(symbol));
    let mut accounted: HashSet<(&str, &str)> = (matched.iter())
        .filter_map(|probe| Some((&*probe.provider, &*probe.alias.as_ref()?.name)))
        .collect();
    let mut absent = Vec::new();
    for (provider, level, probe) in claims.users_probes() {
        let (name, function) = (&probe.name.value, &probe.function);
        let takes = |rule: &Selector| {
            let parts = rule.pattern.value.parts();
            parts.matches_alias(provider.as_bytes(), name.as_bytes())
                || parts.matches(provider.as_bytes(), function.as_bytes())
        };
        let names_provider = |rule: &&Selector| !rule.pattern.value.parts().provider().is_empty();
        if options.excludes.iter().any(takes) {
            accounted.insert((provider, name));
        } else if options.traces.iter().filter(names_provider).any(takes)
            && options.levels.unwrap_or_default().contains(level)
        {
            absent.push((provider, probe));
        }
    }
    absent.retain(|(provider, probe)| accounted.insert((provider, &probe.name.value)));
    let warnings = absent.iter().map(|(provider, probe)| {
        let functions = program.functions().iter().map(|function| &*function.name);
        Error::new(format!(
            "no function of this program is `{provider}:{}`",
            probe.name.value
        ))
        .at(&probe.name.place)
        .help("check its function's name, and that no other probe has that function")
        .suggest(
            &probe.function,
            functions.filter(|&name| name != probe.function),
        )
    });
    warnings.collect()
}
