//! What a trace will not show of the functions that were asked for, and what to do about it.

use std::collections::{BTreeMap, BTreeSet};

use super::candidates::FunctionId;
use super::gap::{Extent, Gap};
use super::wanted::Wanted;
use crate::error::Warning;

/// Why start-up code calls a function's shim.
#[derive(Clone, Debug)]
pub enum EarlyShim {
    Named,
    /// The linker took this file in place of our copy.
    FileNotReplaced(String),
}

impl EarlyShim {
    fn warning(&self, name: &str) -> Warning {
        let (why, remedy) = match self {
            Self::Named => ("you named it", "leave it out, unless it runs later"),
            Self::FileNotReplaced(file) => (
                &*format!("the linker found `{file}` by itself"),
                "name that file on the link line",
            ),
        };
        Warning::new(format!("`{name}` is traced in what seems to be start-up code, since {why}"))
            .help(format!("a shim that runs before .data and .bss are initialised can spoil the trace or crash: {remedy}"))
    }
}

/// The gaps of each function that the patterns match.
#[derive(Debug, Default)]
pub struct Account(BTreeMap<FunctionId, Entry>);

#[derive(Debug, Default)]
struct Entry {
    name: String,
    /// Whether the user asked for it by name.
    is_demanded: bool,
    /// The gravest first.
    gaps: Vec<Gap>,
    early_shim: Option<EarlyShim>,
}

impl Account {
    pub fn open(wanted: &[Wanted<'_>]) -> Self {
        let entry = |each: &Wanted<'_>| Entry {
            name: each.candidate.title(),
            is_demanded: each.demanded_by().is_some(),
            ..Entry::default()
        };
        Self((wanted.iter().map(|each| (each.candidate.id, entry(each)))).collect())
    }

    /// Forgets what a shim would have missed.
    pub fn replace(&mut self, id: FunctionId, gaps: impl IntoIterator<Item = Gap>) {
        self.0.entry(id).or_default().gaps.clear();
        gaps.into_iter().for_each(|gap| self.add(id, gap));
    }

    /// Adds a gap, or more names to one of the same kind.
    pub fn add(&mut self, id: FunctionId, gap: Gap) {
        let gaps = &mut self.0.entry(id).or_default().gaps;
        for known in gaps.iter_mut() {
            match (known, &gap) {
                (Gap::Clones(names), Gap::Clones(more))
                | (Gap::NoRelocation(names), Gap::NoRelocation(more)) => {
                    return names.extend(more.iter().cloned());
                }
                (known, gap) if known == gap => return,
                _ => {}
            }
        }
        gaps.push(gap);
        gaps.sort_by_key(Gap::extent);
    }

    pub fn is_demanded(&self, id: FunctionId) -> bool {
        self.0.get(&id).is_some_and(|entry| entry.is_demanded)
    }

    pub fn of(&self, id: FunctionId) -> &[Gap] {
        self.0.get(&id).map_or(&[], |entry| &entry.gaps)
    }

    /// Says that the calls from start-up code reach a function's shim after all.
    pub fn note_early_shim(&mut self, id: FunctionId, why: EarlyShim) {
        let entry = self.0.entry(id).or_default();
        entry.gaps.retain(|gap| *gap != Gap::FromStartup);
        entry.early_shim = Some(why);
    }

    /// What a link says: every gap if `is_detailed`, else only why a function that was asked for
    /// by name is not traced at all, or without values. A summary follows.
    pub fn warnings(&self, traced: usize, is_detailed: bool) -> Vec<Warning> {
        let with_gaps = self.0.values().filter(|entry| !entry.gaps.is_empty());
        // Where nothing at all is traced, the first reason is likely to be everyone's.
        let told = with_gaps.enumerate().filter(|(index, entry)| {
            is_detailed
                || traced + index == 0
                || entry.is_demanded && entry.gaps[0].extent() == Extent::NotTraced
                || (entry.is_demanded || traced == 1) && entry.gaps.contains(&Gap::NoSignature)
        });
        let early = self
            .0
            .values()
            .filter_map(|entry| Some(entry.early_shim.as_ref()?.warning(&entry.name)));
        (told.flat_map(|(_, entry)| entry.details()).chain(early))
            .chain(self.summary(traced, is_detailed))
            .collect()
    }

    /// One line, unless nothing is missing.
    fn summary(&self, traced: usize, is_detailed: bool) -> Option<Warning> {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for Entry { gaps, .. } in self.0.values() {
            for label in gaps
                .iter()
                .map(|gap| gap.label_and_remedy().0)
                .collect::<BTreeSet<_>>()
            {
                *counts.entry(label).or_default() += 1;
            }
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let reasons: Vec<_> = counts
            .iter()
            .map(|(label, count)| format!("{count} {label}"))
            .collect();
        let plural = if traced == 1 { "" } else { "s" };
        let more = if is_detailed {
            ""
        } else {
            "; -w, or the key `warn`, gives each with its remedy"
        };
        let line = format!(
            "tracing {traced} function{plural}, but not all can be seen: {}{more}",
            reasons.join(", ")
        );
        (!reasons.is_empty()).then(|| Warning::new(line))
    }
}

impl Entry {
    fn details(&self) -> impl Iterator<Item = Warning> {
        let name = &self.name;
        self.gaps.iter().map(move |gap| {
            let message = match gap.extent() {
                Extent::NotTraced => format!("`{name}` is not traced: {gap}"),
                Extent::SomeCalls => format!("some calls of `{name}` are not seen: {gap}"),
                Extent::SomeValues => format!("a value of `{name}` may not be the source's: {gap}"),
                Extent::UnknownValues => format!("`{name}` is traced with unknown values: {gap}"),
                Extent::EntryOnly => format!("`{name}` is traced entry only: {gap}"),
            };
            Warning::new(message).help(gap.remedy())
        })
    }
}
