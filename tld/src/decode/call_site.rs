//! Where a call was made.

use std::fmt::{self, Display};

use super::{Jump, Record, Trace};
use crate::schema::call_sites::{CallSites, Place};

/// The most places that are shown of one call, and the most bytes of a name.
const MAX_PLACES: usize = 32;
const MAX_NAME_BYTES: usize = 1024;

/// A place in the source. Its names are not yet escaped.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    table: &'a CallSites,
    /// It is the same for all calls from one line of one function, within a trace.
    pub id: u32,
    place: Place,
}

impl<'a> CallSite<'a> {
    fn new(table: &'a CallSites, id: u32) -> Option<Self> {
        let place = *table.places.get(id as usize)?;
        Some(Self { table, id, place })
    }

    fn name(&self, index: u32) -> Option<&'a str> {
        let name = self.table.names.get(index as usize)?;
        Some(&name[..name.floor_char_boundary(MAX_NAME_BYTES)])
    }

    pub fn function(&self) -> &'a str {
        self.name(self.place.0).unwrap_or("?")
    }

    /// As the compiler was given it.
    pub fn file(&self) -> Option<&'a str> {
        self.name(self.place.1?)
    }

    pub fn line(&self) -> Option<u32> {
        self.place.2
    }

    /// The calls by which its function was inlined, from the inside out.
    pub fn inlined_in(&self) -> impl Iterator<Item = Self> + use<'a> {
        let outer = |inner: &Self| Self::new(inner.table, inner.place.3?);
        std::iter::successors(outer(self), outer).take(MAX_PLACES - 1)
    }

    /// What text shows for a caller that may not be known.
    pub fn describe(site: Option<Self>) -> String {
        site.map_or("?".into(), |site| site.to_string())
    }
}

/// `flush (disk.c:12), inlined in close (disk.c:40)`
impl Display for CallSite<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, site) in [*self].into_iter().chain(self.inlined_in()).enumerate() {
            out.write_str(if depth > 0 { ", inlined in " } else { "" })?;
            out.write_str(site.function())?;
            let file = site.file().and_then(|path| path.rsplit(['/', '\\']).next());
            match (file, site.line()) {
                (Some(file), Some(line)) => write!(out, " ({file}:{line})")?,
                (Some(file), None) => write!(out, " ({file})")?,
                (None, _) => {}
            }
        }
        Ok(())
    }
}

impl Trace {
    pub fn call_site(&self, id: u32) -> Option<CallSite<'_>> {
        CallSite::new(&self.schema.call_sites, id)
    }

    /// What called a probe whose entry had this caller's `word`.
    pub fn caller(&self, probe: u32, word: u32) -> Option<CallSite<'_>> {
        self.call_site(self.schema.call_sites.find(word, probe)?.2)
    }
}

impl<'a> Record<'a> {
    /// Whether it is an entry that was linked with `--callers`.
    #[inline]
    pub fn has_caller(&self) -> bool {
        self.probe.records_caller(self.point)
    }

    /// The return address, as the target has recorded it.
    pub fn caller_word(&self) -> Option<u32> {
        let word = || self.word(self.probe.value_words(self.point) - 1);
        self.has_caller().then(word)
    }

    /// `None` if it was not recorded, or is not certain.
    pub fn caller(&self) -> Option<CallSite<'a>> {
        let table = &self.trace.schema.call_sites;
        let site = table.find(self.caller_word()?, self.probe_index as u32)?;
        // After a jump, the return address is that of a call to another function.
        CallSite::new(table, site.2).filter(|_| site.3 || self.jump != Jump::Entered)
    }
}
