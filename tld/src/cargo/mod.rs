//! Tracing from `cargo build`: in a build script, or as the linker that rustc runs.

mod build;
mod libraries;
#[cfg(feature = "cli")]
pub mod linker;

use std::env;
use std::path::PathBuf;

pub use self::build::Build;
use crate::config;
use crate::error::Result;

/// Any value but nothing and `0` turns tracing off.
const DISABLE: &str = "TLD_DISABLE";

pub fn is_disabled() -> bool {
    env::var_os(DISABLE).is_some_and(|value| !value.is_empty() && value != "0")
}

fn path_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// The manifest of the package that cargo is building.
fn manifest() -> Option<PathBuf> {
    Some(path_in("CARGO_MANIFEST_DIR")?.join("Cargo.toml")).filter(|path| path.is_file())
}

/// That manifest, if it has `[package.metadata.tld]`.
fn manifest_as_config() -> Result<Option<PathBuf>> {
    let Some(manifest) = manifest() else {
        return Ok(None);
    };
    Ok(config::has_metadata(&manifest)?.then_some(manifest))
}
