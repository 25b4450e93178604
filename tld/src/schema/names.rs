//! The names by which a pattern can select a probe.

use std::borrow::Cow;

use trace_buffer::pattern::Pattern;

use super::Probe;
use crate::mangling::{Mangled, is_rust_mangled, rust_paths};

/// The provider of each probe.
pub fn providers(probes: &[Probe]) -> impl Iterator<Item = &str> {
    probes.iter().map(|probe| probe.provider.as_str())
}

impl Probe {
    /// All its names but a provider's: its own, those at its address, its symbol's, the plain paths
    /// of a Rust function, and `name@file` with any of the file's last folders.
    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let own = || std::iter::once(&self.name).chain(&self.definition.also);
        let symbol = self.symbol.as_deref();
        let symbols = symbol
            .into_iter()
            .chain(symbol.map(|symbol| Mangled::new(symbol).original));
        let is_rust =
            move |name: &&String| name.contains('<') && symbol.is_some_and(is_rust_mangled);
        let paths = own().filter(is_rust).flat_map(|name| rust_paths(name));
        let files = self.definition.file.iter().flat_map(|file| {
            let folders = file.match_indices('/').map(|(at, _)| at + 1);
            std::iter::once(0)
                .chain(folders)
                .map(|start| &file[start..])
        });
        let in_files = files.map(|file| format!("{}@{file}", self.name));
        (own().map(String::as_str).chain(symbols).map(Cow::Borrowed))
            .chain(paths.chain(in_files).map(Cow::Owned))
    }

    /// Whether the first two parts of `pattern` match this probe by any of its names.
    pub fn matches(&self, pattern: &Pattern<'_>) -> bool {
        let matches = |name: &str| pattern.matches(self.provider.as_bytes(), name.as_bytes());
        // Without this, `*_init*` would take every static function of `board_init.c`.
        let may_match =
            |name: &str| pattern.names_file() || name == self.name || !name.contains('@');
        self.names().any(|name| may_match(&name) && matches(&name)) || self.matches_alias(pattern)
    }

    pub fn matches_alias(&self, pattern: &Pattern<'_>) -> bool {
        let mut aliases = self.alias.iter();
        aliases.any(|alias| pattern.matches_alias(self.provider.as_bytes(), alias.name.as_bytes()))
    }
}
