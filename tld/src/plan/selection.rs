//! Finds the probes that a pattern names, without trying each of many exact names on each probe.

use std::collections::HashMap;

use crate::config::{Options, Selector};
use crate::error::{Error, Result, Warning};
use crate::schema::Probe;
use crate::select::Pattern;

pub struct Names<'a> {
    probes: &'a [Probe],
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Names<'a> {
    pub fn new(probes: &'a [Probe]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, probe) in probes.iter().enumerate() {
            let alias = probe.alias.as_ref().map(|alias| &alias.name);
            for name in [Some(&probe.name), probe.symbol.as_ref(), alias]
                .into_iter()
                .flatten()
            {
                by_name.entry(name.as_str()).or_default().push(index);
            }
        }
        Self { probes, by_name }
    }

    /// The indices of the probes that `pattern` matches.
    pub fn select(&self, pattern: &Pattern) -> Vec<usize> {
        let mut found = match pattern.exact_name() {
            Some(name) => self.by_name.get(name).cloned().unwrap_or_default(),
            None => (0..self.probes.len()).collect(),
        };
        let parts = pattern.parts();
        found.dedup();
        found.retain(|&index| {
            let probe = &self.probes[index];
            probe.matches(&parts)
                && probe
                    .points()
                    .iter()
                    .any(|&point| parts.matches_point(point))
        });
        found
    }

    /// For each probe, whether one of `selectors` matches it. `unmatched` makes the error for one
    /// that matches nothing.
    pub fn select_all(
        &self,
        selectors: &[Selector],
        unmatched: impl Fn(&Selector) -> Error,
    ) -> Result<Vec<bool>> {
        let mut chosen = vec![false; self.probes.len()];
        for selector in selectors {
            let found = self.select(&selector.pattern.value);
            if found.is_empty() && !selector.optional {
                return Err(unmatched(selector));
            }
            found.into_iter().for_each(|index| chosen[index] = true);
        }
        Ok(chosen)
    }
}

/// Says where a link that succeeds will record nothing. `matched` are the functions that the
/// patterns and levels take, and `statics` every static probe.
pub fn idle_warnings(options: &Options, matched: &[Probe], statics: &[Probe]) -> Vec<Warning> {
    if options.traces.is_empty() && statics.is_empty() {
        let help = "choose functions with --trace PATTERN, or the key `trace`";
        return vec![Error::new("nothing is traced").help(help)];
    }
    let Some(levels) = options.levels else {
        return Vec::new();
    };
    let taken = statics.iter().filter(|probe| levels.contains(probe.level));
    let taken: Vec<_> = taken.chain(matched).cloned().collect();
    let names = Names::new(&taken);
    let is_idle = |rule: &&Selector| !rule.optional && names.select(&rule.pattern.value).is_empty();
    let warning = |rule: &Selector| {
        let pattern = rule.pattern.value.as_str();
        Error::new(format!("`{pattern}` matches nothing at the chosen level"))
            .at(&rule.pattern.place)
            .help("`tld list` shows the levels; a function's is FUNCTION by default")
    };
    options.traces.iter().filter(is_idle).map(warning).collect()
}
