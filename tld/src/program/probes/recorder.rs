//! Tells the recorder's functions from the program's, in an image that is already traced.

use std::collections::HashSet;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::error::Result;
use crate::mangling::is_rust_mangled;
use crate::program::{Binding, Program};
use crate::schema::{self, Probe, Schema};

impl Program {
    /// The probes that an earlier link has patched into the image.
    pub fn patched_probes(&self) -> Vec<Probe> {
        let image = self.image.as_ref().and_then(|image| image.parse().ok());
        let section = image
            .as_ref()
            .and_then(|image| image.section_by_name(schema::SECTION));
        let schema = section.and_then(|section| serde_json::from_slice(section.data().ok()?).ok());
        let probes = schema.into_iter().flat_map(|schema: Schema| schema.probes);
        probes.filter(|probe| probe.definition.patched).collect()
    }

    /// A test of whether a symbol is one of the local functions that `tld` has added.
    pub fn recorders_own(&self) -> Result<impl Fn(&str) -> bool> {
        let image = self.image.as_ref().map(|image| image.parse()).transpose()?;
        let image = image.filter(|image| image.section_by_name(schema::SECTION).is_some());
        let (mut in_runtime, mut runtime) = (false, HashSet::new());
        // Each file's local symbols follow one that names the file.
        for symbol in image.iter().flat_map(|image| image.symbols()) {
            let name = symbol.name().unwrap_or_default();
            if symbol.kind() == SymbolKind::File {
                in_runtime = name.starts_with("trace_buffer.");
            } else if in_runtime && symbol.is_local() && is_rust_mangled(name) {
                runtime.insert(name.to_owned());
            }
        }
        let is_traced = image.is_some();
        Ok(move |symbol: &str| {
            let is_local = self
                .function(symbol)
                .is_none_or(|found| found.binding == Binding::Local);
            runtime.contains(symbol) || is_traced && is_local && symbol.starts_with("tld_")
        })
    }
}
