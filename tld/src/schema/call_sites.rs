//! Where in the source the return addresses in records lead. It is filled in after the link.

use serde::{Deserialize, Serialize};

/// A reader trusts no index here, so nothing needs checking first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallSites {
    /// Of functions and files.
    pub names: Vec<String>,
    pub places: Vec<Place>,
    /// In order.
    pub sites: Vec<Site>,
    /// The probes to which some function jumps, in order. A call through a pointer may be to that one.
    pub jumped_to: Vec<u32>,
}

/// A function and a file among the names, a line, and the place at which the function was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place(pub u32, pub Option<u32>, pub Option<u32>, pub Option<u32>);

/// A record's word; the probe whose records it explains, or none for a call through a pointer;
/// the place; and whether that is a tail call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site(pub u32, pub Option<u32>, pub u32, pub bool);

impl CallSites {
    /// What called `probe`, if its entry has this `word`.
    pub fn find(&self, word: u32, probe: u32) -> Option<Site> {
        let of = |probe| {
            let found = (self.sites).binary_search_by_key(&(word, probe), |site| (site.0, site.1));
            found.ok().map(|index| self.sites[index])
        };
        of(Some(probe))
            .or_else(|| of(None).filter(|_| self.jumped_to.binary_search(&probe).is_err()))
    }
}
