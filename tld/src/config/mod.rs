//! INI, TOML and the command line, all filling one typed [`Tracer`].
//!
//! ```text
//! text -> ini, toml -> section, value -> library -> load -> tracer
//! ```

mod built_in;
mod dump;
mod extras;
mod generator;
mod ini;
mod kernel;
mod keys;
mod library;
mod load;
mod pitfalls;
mod provider;
mod script;
mod section;
mod signature;
#[cfg(test)]
mod tests;
mod text;
mod toml;
mod tracer;
mod unused;
mod value;
mod walk;

use std::path::Path;

pub use self::toml::document as toml_document;
pub use generator::*;
pub use kernel::*;
pub use keys::are_rivals;
pub use load::load;
pub use provider::*;
pub use text::read_text;
pub use tracer::*;

use crate::error::Result;

/// Whether a Cargo manifest has `[package.metadata.tld]`, and so can be given as the configuration.
pub fn has_metadata(manifest: &Path) -> Result<bool> {
    Ok(toml::parse_manifest(&read_text(manifest)?, 0)?.is_some())
}
