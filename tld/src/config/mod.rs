//! INI, TOML and the command line, all filling one typed [`Tracer`].

mod text;
mod tracer;

pub use text::read_text;
pub use tracer::*;

use crate::error::{Error, Result};

/// Reads the configuration file that `options` names, if any, and lays `options` over it.
pub fn load(options: Options) -> Result<Tracer> {
    if options.config.is_some() {
        return Err(Error::new("configuration files are not read yet"));
    }
    Ok(Tracer {
        options,
        ..Tracer::default()
    })
}
