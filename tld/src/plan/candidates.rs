//! Everything that a pattern could mean by a function, including what the image no longer has.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::gap::Gap;
use crate::mangling::{Mangled, demangle, is_rust_mangled};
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

impl Candidate {
    /// What the compiler added to the name of this copy of the function.
    pub fn clone_suffix(&self) -> Option<String> {
        Mangled::new(&self.function.symbol).clone
    }

    /// What messages call it.
    pub fn title(&self) -> String {
        match self.clone_suffix() {
            Some(suffix) => format!("{}[{suffix}]", self.function.name),
            None => self.function.name.clone(),
        }
    }

    /// Whether its file may be all that tells it from another function.
    pub fn is_of_one_file(&self) -> bool {
        self.function.is_private() && !is_rust_mangled(&self.function.symbol)
    }

    fn defined(function: &Function, program: &Program) -> Self {
        let local = match function.object.is_none() && program.has_lto {
            true => Gap::LostToLto,
            false => Gap::Static,
        };
        Self {
            id: FunctionId::default(),
            function: Function {
                name: demangle(Mangled::new(&function.symbol).original),
                ..function.clone()
            },
            absence: (function.binding == Binding::Local).then_some(local),
            diversions: Vec::new(),
        }
    }

    fn vanished(symbol: &str, gap: Gap) -> Self {
        Self {
            id: FunctionId::default(),
            function: Function {
                symbol: symbol.into(),
                name: demangle(symbol),
                ..Function::default()
            },
            absence: Some(gap),
            diversions: Vec::new(),
        }
    }
}

/// In the order of their symbols. `inlined` counts the inlined copies of each function.
pub fn gather(
    program: &Program,
    inlined: &BTreeMap<String, u32>,
    may_patch: bool,
) -> Vec<Candidate> {
    let functions = program.functions().iter().filter(|function| {
        let mut parts = function.symbol[Mangled::new(&function.symbol).original.len()..].split('.');
        !parts.any(|part| NOT_CLONES.contains(&part))
    });
    let mut all: Vec<_> = functions
        .map(|function| Candidate::defined(function, program))
        .collect();
    super::embassy::name_polls(&mut all, program);
    if !may_patch {
        all = as_shims_see_them(all, program);
    }
    let present = all
        .iter()
        .map(|each| Mangled::new(&each.function.symbol).original.to_owned());
    let mut present: HashSet<String> = present.collect();
    let only_inlined = match program.has_lto && !may_patch {
        true => Gap::LostToLto,
        false => Gap::OnlyInlined,
    };
    let vanished = (inlined.keys().map(|symbol| (&**symbol, &only_inlined)))
        .chain(
            program
                .dropped_functions()
                .iter()
                .map(|symbol| (&**symbol, &Gap::NotInImage)),
        )
        .chain(
            program
                .undefined_weak()
                .map(|symbol| (symbol, &Gap::Undefined)),
        )
        .chain(
            program
                .lto_functions()
                .iter()
                .map(|symbol| (&**symbol, &Gap::LostToLto)),
        );
    for (symbol, gap) in vanished.filter(|(symbol, _)| present.insert((*symbol).into())) {
        all.push(Candidate::vanished(symbol, gap.clone()));
    }
    all.retain(|each| {
        !OURS
            .iter()
            .any(|ours| each.function.symbol.starts_with(ours))
    });
    all.sort_by(|a, b| a.function.symbol.cmp(&b.function.symbol));
    for (index, candidate) in all.iter_mut().enumerate() {
        candidate.id = FunctionId(index);
        let is_there = candidate.function.value.is_some() || candidate.function.imported;
        if (is_there || !may_patch) && is_rust_mangled(&candidate.function.symbol) {
            candidate.absence = Some(Gap::Refused(Refusal::RustAbi));
        }
    }
    all
}

/// Without patches, a clone or a static function of a global one's name only takes calls from that.
fn as_shims_see_them(all: Vec<Candidate>, program: &Program) -> Vec<Candidate> {
    let mut kept: Vec<Candidate> = Vec::new();
    let mut originals: HashMap<String, usize> = HashMap::new();
    // A global symbol comes before a local one of its name, and both before their clones.
    for candidate in all {
        let symbol = &candidate.function.symbol;
        let original = Mangled::new(symbol).original;
        let is_clone = original != symbol && candidate.absence.is_some();
        match (originals.get(original).copied(), is_clone) {
            (known, true) => {
                let index = known.unwrap_or_else(|| {
                    let gap = match (program.definers(original), &candidate.absence) {
                        ([], Some(local)) => local.clone(),
                        _ => Gap::OnlyCloned,
                    };
                    originals.insert(original.into(), kept.len());
                    kept.push(Candidate::vanished(original, gap));
                    kept.len() - 1
                });
                kept[index]
                    .diversions
                    .push(Gap::Clones(BTreeSet::from([symbol.clone()])));
            }
            (Some(index), _)
                if kept[index].absence.is_none()
                    && original == symbol
                    && !candidate.function.imported =>
            {
                kept[index].diversions.push(Gap::Namesake)
            }
            _ => {
                originals.entry(symbol.clone()).or_insert(kept.len());
                kept.push(candidate);
            }
        }
    }
    kept
}
