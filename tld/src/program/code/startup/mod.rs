//! Finds the code that runs before a shim or a patch can work.
//!
//! On a board that is whatever runs until memory is initialised. The search follows the image's
//! code from reset, with what can be known of its registers, to the loops that store from the
//! start of `.data` and of `.bss`. No symbol's name matters but `main`, where it stops.

mod graph;
mod hosted;
mod memory;
mod search;
mod state;
mod vectors;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use object::{Object, ObjectSection, elf};

use self::memory::Memory;
use self::search::{Early, Search};
use super::listing::Listing;
use super::{Code, Routine, Site};
use crate::error::Result;
use crate::program::Program;
use crate::program::elf::has_flag;

#[derive(Debug, Default)]
pub struct Startup {
    /// The entry point, the functions between it and the initialisation, and those whose early
    /// calls cannot be told from later ones.
    pub path: BTreeSet<String>,
    /// The functions that are called too early.
    pub callees: BTreeSet<String>,
    /// Those that are called too early, but where the recorder can safely find that out.
    pub harmless: BTreeSet<String>,
    /// The calls that are made too early, by object, section and offset.
    pub sites: HashSet<(usize, usize, u64)>,
    /// The handlers that a vector table has for NMI and the faults.
    pub fault_handlers: BTreeSet<String>,
    /// The entry point, and what it calls before there is a stack.
    pub stackless: BTreeSet<String>,
    /// On Linux, the functions that may be called before there is thread-local storage.
    pub before_tls: BTreeSet<String>,
    /// Those that are traced from start-up code too, since the user has named them.
    pub overruled: BTreeSet<String>,
}

impl Program {
    /// `outlives_resets` says that the rings hold an earlier run's records while this one starts.
    pub fn startup(&self, outlives_resets: bool) -> Result<Startup> {
        let Some(image) = self.image_code()? else {
            return Ok(Startup::default());
        };
        let listing = Listing::new(&image);
        let names = |address: u64| {
            listing
                .routines_at(address)
                .iter()
                .map(|routine| routine.name.to_owned())
        };
        let table = self.cpu.vector_table(lowest_section(&image.elf));
        // A CPU that has a vector table loads its stack pointer from it.
        let has_stack = table.is_some();
        let (reset, faults) = table.as_deref().and_then(<[_]>::split_first).unzip();
        let entries = BTreeSet::from_iter(reset.copied().into_iter().chain([image.elf.entry()]));

        let memory = Memory::of(self, &image.elf);
        let mut search = Search::new(&listing, &memory);
        let mut early = Early::default();
        let mut reads_first = true;
        for &entry in &entries {
            let found = search.at_reset(entry, has_stack);
            reads_first &= found.reads_first;
            early.absorb(found);
        }
        let all = |addresses: &mut dyn Iterator<Item = &u64>| {
            addresses.flat_map(|&address| names(address)).collect()
        };
        let mut startup = Startup {
            path: all(&mut entries.iter().chain(&early.path)),
            callees: all(&mut early.calls.iter().map(|(_, callee)| callee)),
            fault_handlers: all(&mut faults.into_iter().flatten()),
            stackless: all(&mut entries.iter().chain(&early.stackless)),
            ..Startup::default()
        };
        // The recorder refuses junk, so only the read itself can harm: ECC faults at it. A program
        // that makes such a read of its own does not run on memory of that kind.
        if reads_first && !outlives_resets {
            let meanwhile: BTreeSet<String> = all(&mut early.meanwhile.iter());
            (startup.callees, startup.harmless) = (startup.callees.into_iter())
                .partition(|name| meanwhile.contains(name) || startup.stackless.contains(name));
        }
        let start = |address| {
            listing
                .routines_at(address)
                .first()
                .map(|routine| routine.range.start)
        };
        let calls = early
            .calls
            .iter()
            .filter_map(|&(caller, callee)| start(caller).zip(start(callee)));
        let mut objects = HashMap::new();
        for (caller, callee) in calls.collect::<BTreeSet<_>>() {
            let [callers, callees] = [caller, callee].map(|address| listing.routines_at(address));
            let found = self.sites_between(callers, callees, &mut objects)?;
            // Code that is made during the link reaches a shim, and cannot be led past it.
            if found.is_empty() && self.has_lto {
                let harmful = names(callee).filter(|name| !startup.harmless.contains(name));
                startup.path.extend(harmful);
            }
            startup.sites.extend(found);
        }
        Ok(startup)
    }

    /// The references of the objects from one routine to another, each given by all its names.
    fn sites_between<'a>(
        &'a self,
        callers: &[Routine<'_>],
        callees: &[Routine<'_>],
        read: &mut HashMap<usize, (Code<'a>, Vec<Site>)>,
    ) -> Result<Vec<(usize, usize, u64)>> {
        let is_among = |routines: &[Routine<'_>], name: &str| {
            routines.iter().any(|routine| routine.name == name)
        };
        let objects = callees.iter().flat_map(|callee| {
            self.definers(callee.name)
                .iter()
                .chain(self.users(callee.name))
        });
        let mut found = Vec::new();
        for &index in objects.collect::<BTreeSet<_>>() {
            let (code, sites) = &*match read.entry(index) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let code = self.code(index)?;
                    let sites = code.sites();
                    new.insert((code, sites))
                }
            };
            for &site in sites {
                let local = code.destination(&site).filter(|_| code.is_local(&site));
                let local =
                    local.map_or(&[][..], |(section, start)| code.starting_at(section, start));
                let leads_there = is_among(callees, code.symbol_name(&site))
                    || local.iter().any(|routine| is_among(callees, routine.name));
                // Assembly may have no label before a call, and keeps addresses after its last one.
                let is_from_caller = match code.containing(site.section, site.offset) {
                    Some(own) if is_among(callers, own.name) => true,
                    Some(_)
                        if code.text(site.section, &(0..0)).state_at(site.offset) != Some(b'd') =>
                    {
                        false
                    }
                    _ => {
                        code.routines
                            .iter()
                            .any(|own| own.section == site.section && is_among(callers, own.name))
                            || code.is_unlabelled_code(site.section)
                    }
                };
                if leads_there && is_from_caller {
                    found.push((index, site.section.0, site.offset));
                }
            }
        }
        Ok(found)
    }
}

impl Code<'_> {
    fn is_unlabelled_code(&self, section: object::SectionIndex) -> bool {
        self.text(section, &(0..0)).is_code
            && self
                .routines
                .iter()
                .all(|routine| routine.section != section)
    }
}

fn lowest_section<'a>(image: &object::File<'a>) -> &'a [u8] {
    let loaded = (image.sections())
        .filter(|section| has_flag(section, elf::SHF_ALLOC) && section.size() >= 8);
    let lowest = loaded.min_by_key(ObjectSection::address);
    lowest
        .and_then(|section| section.data().ok())
        .unwrap_or_default()
}
