//! Finds the code that runs before there is a stack, or thread-local storage.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSymbol, SymbolFlags, elf};

use super::{DEEPEST, Fragment, Startup, Walk};
use crate::error::Result;
use crate::program::Program;
use crate::program::code::sites_within;
use crate::program::elf::named;

const LIBC_START: &str = "__libc_start_main";

/// What it calls to set up thread-local storage, in glibc and in musl.
const TLS_SETUP: &[&str] = &["__libc_setup_tls", "__init_libc"];

/// Parts of the names of functions from which a program never gets to `main`.
const FAILURES: &[&str] = &["fatal", "abort", "assert", "_fail"];

impl Program {
    /// Whether it starts with no dynamic loader, which would have set up thread-local storage.
    pub fn is_static(&self) -> bool {
        let image = self.image.as_ref().and_then(|image| image.parse().ok());
        self.defines("_start") && image.is_some_and(|elf| elf.section_by_name(".interp").is_none())
    }

    /// The start of a Linux program, whose memory is ready from the first.
    pub fn hosted_startup(&self) -> Result<Startup> {
        let Some(image) = self.image.as_ref().filter(|_| self.is_static()) else {
            return Ok(Startup::default());
        };
        let mut walk = Walk::new(self, HashMap::new());
        let mut pending = Vec::new();
        if let Some(start) = walk.fragment_named(LIBC_START)? {
            pending = walk.calls(&start)?;
            let setup = pending
                .iter()
                .position(|call| TLS_SETUP.contains(&call.name));
            pending.truncate(setup.map_or(0, |index| index + 1));
        }
        // The symbol of an ifunc is at its resolver, and those run first.
        for (name, symbol) in named(image.parse()?.symbols()) {
            if matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC)
                && let Some(resolver) = walk.fragment_named(name)?
            {
                pending.extend(walk.calls(&resolver)?);
            }
        }
        let mut seen = HashSet::new();
        walk.startup.before_tls.insert(LIBC_START.into());
        while let Some(call) = pending.pop() {
            if call.by_address || FAILURES.iter().any(|part| call.name.contains(part)) {
                continue;
            }
            walk.startup.before_tls.insert(call.name.into());
            if let Some(callee) = call.callee.filter(|callee| seen.insert(callee.clone())) {
                pending.extend(walk.calls(&callee)?);
            }
        }
        Ok(walk.startup)
    }
}

impl<'a> Walk<'a> {
    /// What `fragment` calls until the address of the stack is first used, if it ever is.
    pub(super) fn before_stack(
        &mut self,
        fragment: &Fragment,
        depth: usize,
    ) -> Result<Option<Vec<&'a str>>> {
        let (program, object) = (self.program, self.object(fragment.object)?);
        if !object.is_assembly || depth > DEEPEST {
            return Ok(None);
        }
        let is_stack = |name: &str| {
            name.to_ascii_lowercase().contains("stack") && program.function(name).is_none()
        };
        let set_at = sites_within(&object.sites, fragment.section, &fragment.range)
            .iter()
            .filter(|site| is_stack(object.code.symbol_name(site)))
            .map(|site| object.code.place_of_use(site, &fragment.range))
            .min();
        let mut names = Vec::new();
        for call in self.calls(fragment)? {
            let Some(callee) = call.callee.filter(|_| set_at.is_none_or(|at| call.at < at)) else {
                continue;
            };
            // The handlers of a trap table come first in the file, and they call C.
            if self.object(callee.object)?.is_assembly
                || program.cpu.encoding().trap_table_bytes == 0 && !call.by_address
            {
                names.push(call.name);
            }
            if let Some(more) = self.before_stack(&callee, depth + 1)? {
                names.extend(more);
                return Ok(Some(names));
            }
        }
        Ok(set_at.map(|_| names))
    }
}
