//! Which probes record their callers.

use std::collections::HashMap;

use super::selection::Names;
use crate::config::{Selector, Tracer};
use crate::error::{Error, Result};
use crate::program::Program;
use crate::schema::{Probe, ProbeKind};

pub fn add_callers(tracer: &Tracer, program: &Program, probes: &mut [Probe]) -> Result<()> {
    let selectors = &tracer.options.callers;
    let chosen = Names::new(probes).select_all(selectors, |selector| untraced(selector, probes))?;
    for (probe, is_chosen) in probes.iter_mut().zip(chosen) {
        probe.extras.has_caller = is_chosen && probe.kind != ProbeKind::Static;
    }
    let Some(first) = selectors.first() else {
        return Ok(());
    };
    let (why, remedy) = if tracer.custom_generator().is_some() {
        (
            "a generator written in C makes its own records",
            "leave out the generator, or `callers`",
        )
    } else if program.image_bytes().is_none() {
        (
            "there is no linked image to find them in",
            "make tld the linker, or leave out `callers`",
        )
    } else if program.cpu.patching().is_none() {
        ("tld cannot decode this CPU's calls", "leave out `callers`")
    } else {
        return Ok(());
    };
    let error = Error::new(format!("cannot record callers: {why}"));
    Err(error.at(&first.pattern.place).help(remedy))
}

/// By probe, the functions whose jumps to it stand for their own calls, as `malloc` does for newlib's `_malloc_r`.
pub fn fronts(tracer: &Tracer, probes: &[Probe]) -> HashMap<usize, Vec<String>> {
    let recording = probes
        .iter()
        .enumerate()
        .filter(|(_, it)| it.extras.has_caller);
    let fronts = recording.filter_map(|(index, probe)| {
        let namesakes = tracer.functions_named(&probe.provider, &probe.alias.as_ref()?.name);
        Some((
            index,
            namesakes
                .filter(|it| *it != probe.name)
                .map(Into::into)
                .collect(),
        ))
    });
    fronts.collect()
}

/// The error for a pattern that matches none of the `probes`.
pub fn untraced(selector: &Selector, probes: &[Probe]) -> Error {
    let pattern = selector.pattern.value.as_str();
    Error::new(format!("`{pattern}` names nothing that is traced"))
        .at(&selector.pattern.place)
        .help("add it to what is traced; `tld list` says what cannot be")
        .suggest(pattern, probes.iter().map(|probe| probe.name.as_str()))
}
