//! Everything that a pattern could mean by a function, including what the image no longer has.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::gap::Gap;
use crate::mangling::{demangle, is_rust_mangled};
use crate::program::{Binding, Function, Program, Refusal};

/// How the symbols start that belong to tracing and wrapping themselves.
const OURS: &[&str] = &["__tld_", "tld_port_", "__wrap_", "__real_"];

/// Suffixes of symbols that are no way into a function.
const NOT_CLONES: &[&str] = &["cold", "localalias"];

/// Tells a function from all others, even those of the same name. Ids are in the order of symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(usize);

pub struct Candidate {
    pub id: FunctionId,
    pub function: Function,
    /// Why there is no symbol to wrap, if there is none.
    pub absence: Option<Gap>,
    /// What takes calls that were meant for it.
    pub diversions: Vec<Gap>,
}

/// In the order of their symbols. `inlined` counts the inlined copies of each function.
pub fn gather(program: &Program, inlined: &BTreeMap<String, u32>) -> Vec<Candidate> {
    let mut all: BTreeMap<&str, Candidate> = BTreeMap::new();
    let local = |function: &Function| match function.object.is_none() && program.has_lto {
        true => Gap::LostToLto,
        false => Gap::Static,
    };
    let defined = |function: &Function| Candidate {
        id: FunctionId::default(),
        function: function.clone(),
        absence: (function.binding == Binding::Local).then(|| local(function)),
        diversions: Vec::new(),
    };
    let mut namesakes = Vec::new();
    for function in program.functions() {
        let is_local = function.binding == Binding::Local;
        match (
            split_clone(&function.symbol).filter(|_| is_local),
            all.entry(&function.symbol),
        ) {
            (None, Entry::Vacant(new)) => drop(new.insert(defined(function))),
            (None, Entry::Occupied(known)) if known.get().absence.is_none() => {
                known.into_mut().diversions.push(Gap::Namesake)
            }
            (None, Entry::Occupied(_)) => namesakes.push(defined(function)),
            (Some(_), _) => {}
        }
    }
    let vanished = |symbol: &str, gap: Gap| Candidate {
        id: FunctionId::default(),
        function: Function {
            symbol: symbol.into(),
            name: demangle(symbol),
            ..Function::default()
        },
        absence: Some(gap),
        diversions: Vec::new(),
    };
    for clone in program
        .functions()
        .iter()
        .filter(|function| function.binding == Binding::Local)
    {
        let Some((original, suffix)) = split_clone(&clone.symbol) else {
            continue;
        };
        if !suffix.split('.').any(|part| NOT_CLONES.contains(&part)) {
            let gap = Gap::Clones(BTreeSet::from([clone.symbol.clone()]));
            let absence = if program.definers(original).is_empty() {
                local(clone)
            } else {
                Gap::OnlyCloned
            };
            let candidate = all
                .entry(original)
                .or_insert_with(|| vanished(original, absence));
            candidate.diversions.push(gap);
        }
    }
    for symbol in inlined.keys() {
        let gap = if program.has_lto {
            Gap::LostToLto
        } else {
            Gap::OnlyInlined
        };
        all.entry(symbol).or_insert_with(|| vanished(symbol, gap));
    }
    for symbol in program.dropped_functions() {
        all.entry(symbol)
            .or_insert_with(|| vanished(symbol, Gap::NotInImage));
    }
    for symbol in program.undefined_weak() {
        all.entry(symbol)
            .or_insert_with(|| vanished(symbol, Gap::Undefined));
    }
    for symbol in program.lto_functions() {
        all.entry(symbol)
            .or_insert_with(|| vanished(symbol, Gap::LostToLto));
    }
    let mut all: Vec<_> = all.into_values().chain(namesakes).collect();
    all.retain(|each| {
        !OURS
            .iter()
            .any(|ours| each.function.symbol.starts_with(ours))
    });
    all.sort_by(|a, b| a.function.symbol.cmp(&b.function.symbol));
    for (index, candidate) in all.iter_mut().enumerate() {
        candidate.id = FunctionId(index);
        if is_rust_mangled(&candidate.function.symbol) {
            candidate.absence = Some(Gap::Refused(Refusal::RustAbi));
        }
    }
    all
}

/// The symbol of a clone's original, and the suffix that the compiler added, such as `part.0`.
fn split_clone(symbol: &str) -> Option<(&str, &str)> {
    let parts = symbol.split_once('.').filter(|_| !is_rust_mangled(symbol));
    parts.filter(|(original, _)| !original.is_empty())
}
