//! Finds the probes that a pattern names, without trying each of many exact names on each probe.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::config::Selector;
use crate::error::{Error, Result};
use crate::schema::{Probe, providers};
use crate::select::Pattern;

pub struct Names<'a> {
    probes: &'a [Probe],
    by_name: HashMap<Cow<'a, str>, Vec<usize>>,
}

impl<'a> Names<'a> {
    pub fn new(probes: &'a [Probe]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, probe) in probes.iter().enumerate() {
            let alias = probe.alias.as_ref().map(|alias| alias.name.as_str().into());
            for name in probe.names().chain(alias) {
                by_name.entry(name).or_default().push(index);
            }
        }
        Self { probes, by_name }
    }

    /// The indices of the probes that `pattern` matches.
    pub fn select(&self, pattern: &Pattern) -> Vec<usize> {
        let parts = pattern.among(providers(self.probes));
        let mut found = match parts.exact_name().map(String::from_utf8_lossy) {
            Some(name) => self.by_name.get(&*name).cloned().unwrap_or_default(),
            None => (0..self.probes.len()).collect(),
        };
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

/// What to tell the user whose pattern matches nothing.
pub fn advice(pattern: &Pattern) -> &'static str {
    let text = pattern.as_str();
    match pattern.parts().provider() {
        b"sched" => {
            "`sched` is on FreeRTOS, NuttX and RTEMS only, unless you describe your kernel; `tld list` shows its probes"
        }
        _ if text.contains("operator") => LIST,
        _ if text.contains(['[', '{', '|', '^', '$']) || text.contains(".*") => {
            "the only wildcards are `*` and `?`"
        }
        _ if text.contains(' ') && !text.contains(['<', '(']) => "put commas between patterns",
        _ => LIST,
    }
}

const LIST: &str = "`tld list` shows the functions and static probes of a program";
