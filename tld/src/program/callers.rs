//! What a caller assumes about a function in its own file, beyond what the ABI promises.
//!
//! On x86-64 and ARM, GCC keeps values in any register that it saw the callee leave alone
//! (`-fipa-ra`). On x86-64 it also aligns the stack no further than the callee needs.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSection, ObjectSymbol, SectionIndex, SectionKind};

use super::Arch;
use super::code::{Code, Site, SiteKind, sites_within};

/// The x86-64 processors that GCC's `-march` knows to have no AVX.
const WITHOUT_AVX: &[&str] = &[
    "x86-64",
    "x86-64-v2",
    "k8",
    "nocona",
    "core2",
    "nehalem",
    "westmere",
];
const VZEROUPPER: [u8; 3] = [0xC5, 0xF8, 0x77];

/// A call that needs every register kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    /// Those of AVX and AVX-512 too.
    pub wide_vectors: bool,
}

pub struct Callers<'a> {
    code: &'a Code<'a>,
    sites: &'a [Site],
    applies: bool,
    flags: OnceCell<Vec<String>>,
    has_avx: OnceCell<bool>,
    /// Whether the function at each place calls out of the file, and so may change any register.
    calls_out: HashMap<(SectionIndex, u64), bool>,
}

impl<'a> Code<'a> {
    pub fn caller_knowledge(&'a self, sites: &'a [Site]) -> Callers<'a> {
        Callers {
            code: self,
            sites,
            applies: matches!(self.arch, Arch::X86_64 | Arch::Arm) && self.may_be_from_gcc(),
            flags: OnceCell::new(),
            has_avx: OnceCell::new(),
            calls_out: HashMap::new(),
        }
    }
}

impl Callers<'_> {
    /// `None` if the site assumes only the ABI.
    pub fn assumptions(&mut self, site: &Site) -> Option<Assumptions> {
        let callee = self.known_callee(site).filter(|_| self.applies)?;
        // With these flags even a direct call loads the address first.
        let is_far = |flag: &String| matches!(flag.as_str(), "-mlong-calls" | "-mcmodel=large");
        let is_call = site.kind != SiteKind::Address
            || self.code.containing(site.section, site.offset).is_some()
                && self.flags().iter().any(is_far);
        (is_call && !self.calls_out(callee)).then(|| Assumptions {
            wide_vectors: self.has_avx(),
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
            if known == Some(true) || calls.clone().any(is_out) {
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

    fn has_avx(&self) -> bool {
        let allows_avx = |flag: &String| {
            flag.starts_with("-mavx")
                || flag
                    .strip_prefix("-march=")
                    .is_some_and(|cpu| !WITHOUT_AVX.contains(&cpu))
        };
        // An attribute can turn AVX on for one function, which then cleans up after itself.
        let uses_avx = || {
            let sections = self
                .code
                .elf
                .sections()
                .filter(|section| section.kind() == SectionKind::Text);
            sections
                .filter_map(|section| section.data().ok())
                .any(|code| code.windows(3).any(|bytes| bytes == VZEROUPPER))
        };
        *self.has_avx.get_or_init(|| {
            self.code.arch == Arch::X86_64 && (self.flags().iter().any(allows_avx) || uses_avx())
        })
    }
}
