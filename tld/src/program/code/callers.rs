//! What a caller assumes about a function in its own file, beyond what the ABI promises.
//!
//! On some CPUs, GCC keeps values in any register that it saw the callee leave alone
//! (`-fipa-ra`). It may also align the stack no further than the callee needs.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSection, ObjectSymbol, SectionIndex, SectionKind};

use super::{Code, Site, SiteKind, sites_within};

/// A call that needs every register kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    /// The widest vector registers too.
    pub wide_vectors: bool,
}

pub struct Callers<'a> {
    code: &'a Code<'a>,
    sites: &'a [Site],
    applies: bool,
    flags: OnceCell<Vec<String>>,
    has_wide_vectors: OnceCell<bool>,
    /// Whether the function at each place calls out of the file, and so may change any register.
    calls_out: HashMap<(SectionIndex, u64), bool>,
}

impl<'a> Code<'a> {
    pub fn caller_knowledge(&'a self, sites: &'a [Site]) -> Callers<'a> {
        Callers {
            code: self,
            sites,
            applies: self.cpu.convention().callers_see_into_callees && self.may_be_from_gcc(),
            flags: OnceCell::new(),
            has_wide_vectors: OnceCell::new(),
            calls_out: HashMap::new(),
        }
    }
}

impl Callers<'_> {
    /// `None` if the site assumes only the ABI.
    pub fn assumptions(&mut self, site: &Site) -> Option<Assumptions> {
        let callee = self.known_callee(site).filter(|_| self.applies)?;
        let is_far = |flag: &String| self.code.cpu.convention().far_call_flag == Some(flag);
        let is_call = site.kind != SiteKind::Address
            || self.code.containing(site.section, site.offset).is_some()
                && self.flags().iter().any(is_far);
        (is_call && !self.calls_out(callee)).then(|| Assumptions {
            wide_vectors: self.has_wide_vectors(),
        })
    }

    /// Where the callee is, if it is in this file and no other definition can replace it.
    fn known_callee(&self, site: &Site) -> Option<(SectionIndex, u64)> {
        let symbol = self.code.elf.symbol_by_index(site.symbol).ok()?;
        self.code.destination(site).filter(|_| !symbol.is_weak())
    }

    fn calls_out(&mut self, start: (SectionIndex, u64)) -> bool {
        let (mut pending, mut seen) = (vec![start], HashSet::from([start]));
        while let Some(place @ (section, offset)) = pending.pop() {
            let known = self.calls_out.get(&place).copied();
            let Some(routine) = self
                .code
                .containing(section, offset)
                .filter(|_| known != Some(false))
            else {
                continue;
            };
            let sites = sites_within(self.sites, section, &routine.range);
            let mut calls = sites.iter().filter(|site| site.kind != SiteKind::Address);
            // A compiler's own helpers may keep more registers than the ABI asks.
            let is_out = |site: &Site| {
                self.code.destination(site).is_none()
                    && !self.code.symbol_name(site).starts_with('_')
            };
            // Of functions that call each other, GCC compiles one while it knows nothing of the next.
            let is_back = |site: &Site| place != start && self.known_callee(site) == Some(start);
            if known == Some(true) || calls.clone().any(|site| is_out(site) || is_back(site)) {
                self.calls_out.insert(start, true);
                return true;
            }
            pending.extend(
                calls
                    .by_ref()
                    .filter_map(|site| self.known_callee(site))
                    .filter(|&callee| seen.insert(callee)),
            );
        }
        self.calls_out
            .extend(seen.into_iter().map(|place| (place, false)));
        false
    }

    fn flags(&self) -> &[String] {
        self.flags.get_or_init(|| {
            let producers = self.code.producers();
            producers
                .iter()
                .flat_map(|producer| producer.split(' '))
                .map(str::to_owned)
                .collect()
        })
    }

    fn has_wide_vectors(&self) -> bool {
        *self.has_wide_vectors.get_or_init(|| {
            let sections = self.code.elf.sections();
            let code = sections.filter(|section| section.kind() == SectionKind::Text);
            let texts = code.map(|section| self.code.text(section.index(), &(0..section.size())));
            self.code
                .cpu
                .uses_wide_vectors(self.flags(), &texts.collect::<Vec<_>>())
        })
    }
}
