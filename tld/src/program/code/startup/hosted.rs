//! Finds what a static Linux program may call before it has thread-local storage.
//!
//! Its shims find that out for themselves, so this serves only to say which calls may be missing.

use std::collections::HashSet;

use object::Object;

use super::Startup;
use crate::arch::SiteKind;
use crate::error::Result;
use crate::program::Program;
use crate::program::code::sites_within;
use crate::program::elf::{is_indirect, named};

const LIBC_START: &str = "__libc_start_main";

/// What it calls to set up thread-local storage, in glibc and in musl.
const TLS_SETUP: &[&str] = &["__libc_setup_tls", "__init_libc"];

/// Parts of the names of functions from which a program never gets to `main`.
const FAILURES: &[&str] = &["fatal", "abort", "assert", "_fail"];

/// A function, by its object and its symbol.
type Callee = (Option<usize>, String);

impl Program {
    /// Whether it starts with no dynamic loader, which would have set up thread-local storage.
    pub fn is_static(&self) -> bool {
        let image = self.image.as_ref().and_then(|image| image.parse().ok());
        self.defines("_start") && image.is_some_and(|elf| elf.section_by_name(".interp").is_none())
    }

    /// The start of a Linux program, whose memory is ready from the first.
    pub fn hosted_startup(&self) -> Result<Startup> {
        let mut startup = Startup::default();
        let Some(image) = self.image.as_ref().filter(|_| self.is_static()) else {
            return Ok(startup);
        };
        let mut pending = self.calls_of(&self.callee(LIBC_START))?;
        let setup = pending
            .iter()
            .position(|(_, name)| TLS_SETUP.contains(&name.as_str()));
        pending.truncate(setup.map_or(0, |index| index + 1));
        // The symbol of an ifunc is at its resolver, and those run first.
        for (name, _) in named(image.parse()?.symbols()).filter(|(_, symbol)| is_indirect(symbol)) {
            pending.extend(self.calls_of(&self.callee(name))?);
        }
        let mut seen = HashSet::new();
        startup.before_tls.insert(LIBC_START.into());
        while let Some(callee) = pending.pop() {
            if !FAILURES.iter().any(|part| callee.1.contains(part)) && seen.insert(callee.clone()) {
                pending.extend(self.calls_of(&callee)?);
                startup.before_tls.insert(callee.1);
            }
        }
        Ok(startup)
    }

    fn callee(&self, symbol: &str) -> Callee {
        (
            self.function(symbol).and_then(|function| function.object),
            symbol.into(),
        )
    }

    /// What a function calls, in order.
    fn calls_of(&self, (object, name): &Callee) -> Result<Vec<Callee>> {
        let Some(code) = object.map(|index| self.code(index)).transpose()? else {
            return Ok(Vec::new());
        };
        let Some(routine) = code.routines.iter().find(|routine| routine.name == name) else {
            return Ok(Vec::new());
        };
        let own =
            |(section, start)| Some((*object, code.containing(section, start)?.name.to_owned()));
        let sites = code.sites();
        let relocated = sites_within(&sites, routine.section, &routine.range).iter();
        let relocated = relocated
            .filter(|site| site.kind != SiteKind::Address)
            .map(|site| match code.is_local(site) {
                true => (site.offset, code.destination(site).and_then(own)),
                false => (site.offset, Some(self.callee(code.symbol_name(site)))),
            });
        let fixed = code.fixed_branches(routine, &sites).into_iter();
        let mut calls: Vec<_> = relocated
            .chain(fixed.map(|(at, start)| (at, own((routine.section, start)))))
            .collect();
        calls.sort();
        Ok(calls.into_iter().filter_map(|(_, callee)| callee).collect())
    }
}
