//! Which functions the user's patterns ask for.

use std::collections::BTreeMap;

use super::absence;
use super::candidates::{self, Candidate};
use super::cpp_names;
use super::fields::field;
use super::gap::Gap;
use super::selection::{Names, advice};
use crate::abi::{Signature, TypeTable};
use crate::config::{Claims, Selector, Tracer};
use crate::error::{Error, Result};
use crate::mangling::Mangled;
use crate::program::Program;
use crate::query::spellings;
use crate::schema::{DEFAULT_PROVIDER, Definition, Probe, ProbeKind};
use crate::select::{Level, Point};

/// A function that the patterns match.
pub struct Wanted<'a> {
    pub candidate: Candidate,
    /// It as a probe without arguments.
    pub unsigned: Probe,
    /// The selector that spells its name out, if one does.
    pub named_by: Option<&'a Selector>,
    /// The later end of its calls at which something is captured.
    pub captured: Option<Point>,
    /// Whether a result in memory is worth what it costs a patch to keep its address.
    pub follows_result: bool,
}

impl Wanted<'_> {
    /// Its symbol's value, if its code is in the image.
    pub fn value(&self) -> Option<u64> {
        self.candidate.function.value
    }

    /// The selector by which the user, and not a library set, has named it.
    pub fn demanded_by(&self) -> Option<&Selector> {
        self.named_by.filter(|selector| !selector.optional)
    }
}

/// The functions that the patterns match. A pattern may match nothing but `statics`.
pub fn select<'a>(
    tracer: &'a Tracer,
    program: &Program,
    statics: &[Probe],
    claims: &Claims<'_>,
    may_patch: bool,
) -> Result<Vec<Wanted<'a>>> {
    let options = &tracer.options;
    // A function that is inlined everywhere is known only to the DWARF, all of which must be read.
    let is_plain = |selector: &Selector| {
        let name = selector.pattern.value.exact_name();
        name.is_some_and(|name| selector.optional || program.function(name).is_some())
    };
    let reads_all = !options.traces.iter().chain(&options.excludes).all(is_plain);
    let mut inlined = if reads_all {
        program.inlined_copies(None)
    } else {
        BTreeMap::new()
    };
    let mut candidates = candidates::gather(program, &inlined, may_patch);
    let mut selectors = options.traces.iter().chain(&options.excludes);
    if selectors.any(|selector| selector.pattern.value.parts().names_file()) {
        add_folders(&mut candidates, program)?;
    }
    if tracer.custom_generator().is_none() {
        candidates.retain(|candidate| !super::shell::is_replaced(&candidate.function, program));
    }
    let no_types = TypeTable::default();
    let unsigned = candidates
        .iter()
        .map(|candidate| probe(candidate, None, true, claims, &no_types));
    let mut unsigned = unsigned.collect::<Result<Vec<_>>>()?;
    for (probe, candidate) in unsigned.iter_mut().zip(&candidates) {
        let in_source = program.name_behind_variant(&candidate.function);
        probe.definition.also.extend(in_source);
    }
    unsigned.extend_from_slice(statics);
    let names = Names::new(&unsigned);
    let missing = |selector: &Selector| {
        let name = selector.pattern.value.exact_name();
        if let Some(error) = name.and_then(|name| absence::explain(name, program)) {
            return error.at(&selector.pattern.place);
        }
        let pattern = selector.pattern.value.as_str();
        let what = if statics.is_empty() {
            "function"
        } else {
            "function or probe"
        };
        let error = Error::new(format!("no {what} `{pattern}` in this program"))
            .at(&selector.pattern.place);
        let functions = unsigned.iter().map(|probe| probe.name.as_str());
        match cpp_names::pattern_for(pattern, functions) {
            Some(meant) => error.help(format!("did you mean `{meant}`?")),
            None => error
                .help(advice(&selector.pattern.value))
                .suggest(pattern, spellings(&unsigned).iter().map(String::as_str)),
        }
    };
    let traced = names.select_all(&options.traces, missing)?;
    let excludes = options.excludes.iter().map(|selector| Selector {
        optional: selector.optional || selector.pattern.value.exact_name().is_none(),
        ..selector.clone()
    });
    let excluded = names.select_all(&excludes.collect::<Vec<_>>(), missing)?;
    let mut named_by = vec![None::<&Selector>; candidates.len()];
    for selector in options
        .traces
        .iter()
        .filter(|selector| selector.pattern.value.exact_name().is_some())
    {
        let found = names.select(&selector.pattern.value).into_iter();
        for index in found.filter(|&index| index < candidates.len()) {
            let exact = selector.pattern.value.exact_name();
            // A provider's name for several functions asks for those that can be traced.
            // So does the name of a function that is there itself, for the C library's variants of it.
            let also = &unsigned[index].definition.also;
            let is_variant = |name: &str| {
                also.iter().any(|other| other == name) && program.function(name).is_some()
            };
            if unsigned[index]
                .names()
                .any(|name| exact == Some(&*name) && !is_variant(&name))
                && named_by[index].is_none_or(|known| known.optional)
            {
                named_by[index] = Some(selector);
            }
        }
    }

    let mut captured = BTreeMap::new();
    for (at_return, point) in [(false, Point::Entry), (true, Point::Return)] {
        for list in options
            .captures
            .iter()
            .filter(|it| it.at_return == at_return)
        {
            captured.extend(
                names
                    .select(&list.pattern.value)
                    .into_iter()
                    .map(|it| (it, point)),
            );
        }
    }
    let callers = options.callers.iter();
    let callers: Vec<_> = callers
        .flat_map(|it| names.select(&it.pattern.value))
        .collect();
    for index in callers {
        unsigned[index].extras.has_caller = true;
    }

    let levels = options.levels.unwrap_or_default();
    let mut wanted = Vec::new();
    for (index, (candidate, probe)) in candidates.into_iter().zip(&unsigned).enumerate() {
        // A stable name asks for whichever of its functions the program uses. A handler with no
        // size is the stub that a port has for one.
        let is_stub = is_interrupt(probe) && candidate.function.size == 0;
        let is_unused = probe.alias.is_some()
            && named_by[index].is_none()
            && (candidate.absence == Some(Gap::NotInImage) || is_stub);
        if traced[index] && !excluded[index] && levels.contains(probe.level) && !is_unused {
            wanted.push(Wanted {
                candidate,
                unsigned: probe.clone(),
                named_by: named_by[index],
                captured: captured.get(&index).copied(),
                follows_result: options.strings.is_some()
                    || captured.get(&index) == Some(&Point::Return),
            });
        }
    }
    if !reads_all {
        let functions = wanted
            .iter()
            .map(|wanted| &wanted.candidate.function)
            .filter(|function| !function.imported);
        inlined = program.inlined_copies(Some(
            &functions
                .map(|function| function.symbol.as_str())
                .collect::<Vec<_>>(),
        ));
    }
    // No interrupt leads to an inlined copy.
    let may_be_inlined =
        |it: &&mut Wanted<'_>| !is_interrupt(&it.unsigned) || it.named_by.is_some();
    for Wanted { candidate, .. } in wanted.iter_mut().filter(may_be_inlined) {
        let copies = inlined.get(Mangled::new(&candidate.function.symbol).original);
        candidate
            .diversions
            .splice(..0, copies.map(|&count| Gap::Inlined(count)));
    }
    Ok(wanted)
}

fn is_interrupt(probe: &Probe) -> bool {
    probe.provider == "sched"
        && probe
            .alias
            .as_ref()
            .is_some_and(|it| it.name == "interrupt")
}

/// The symbol table names a file without its folder, and after LTO not at all. DWARF has both.
fn add_folders(candidates: &mut [Candidate], program: &Program) -> Result<()> {
    let locals = candidates
        .iter()
        .enumerate()
        .filter(|(_, each)| each.is_of_one_file());
    let (indices, entries): (Vec<_>, Vec<_>) =
        (locals.filter_map(|(index, each)| Some((index, each.function.entry()?)))).unzip();
    let described = program.describe(&entries, &mut TypeTable::default())?;
    for (index, described) in indices.into_iter().zip(described) {
        let file = &mut candidates[index].function.file;
        *file = described.file.or(file.take());
    }
    Ok(())
}

/// The function as a probe. Without a signature it has just its names, which patterns can match.
pub fn probe(
    candidate: &Candidate,
    signature: Option<&Signature>,
    records_exit: bool,
    claims: &Claims<'_>,
    types: &TypeTable,
) -> Result<Probe> {
    let function = &candidate.function;
    let parameters = signature.map_or(&[][..], |signature| &signature.parameters);
    let names: Vec<&str> = parameters
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    let claim = claims.of(&function.name, signature.map(|_| &names[..]))?;
    // A piece of a handler is not another interrupt.
    let is_piece = candidate
        .clone_suffix()
        .is_some_and(|it| it.contains("part"));
    let claim = claim.filter(|claim| !(is_piece && claim.provider == "sched"));
    Ok(Probe {
        kind: if records_exit {
            ProbeKind::Function
        } else {
            ProbeKind::EntryOnly
        },
        provider: claim
            .as_ref()
            .map_or(DEFAULT_PROVIDER.into(), |claim| claim.provider.clone()),
        name: function.name.clone(),
        symbol: Some(function.linked_name()).filter(|symbol| *symbol != function.name),
        level: claim.as_ref().map_or(Level::FUNCTION, |claim| claim.level),
        alias: claim.and_then(|claim| claim.alias),
        args: parameters
            .iter()
            .map(|parameter| field(&parameter.name, parameter.ty, types))
            .collect(),
        extras: Default::default(),
        variadic: signature.is_some_and(|signature| signature.variadic),
        definition: Definition {
            file: function.file.clone().filter(|_| candidate.is_of_one_file()),
            clone: candidate.clone_suffix(),
            ..Definition::default()
        },
        ret: signature
            .and_then(|signature| signature.returns)
            .filter(|_| records_exit)
            .map(|ty| field("", ty, types)),
    })
}
