//! `tld headers DIR`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::error::{Error, Result};

/// Write the C headers that a program needs to talk to the tracer
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tld headers build/include")]
pub struct Arguments {
    /// The folder, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments) -> Result<ExitCode> {
    for (name, text) in trace_buffer::source::HEADERS {
        let path = folder.join(name);
        // A header that has not changed keeps its date, so that nothing is rebuilt.
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            continue;
        }
        let written = fs::create_dir_all(path.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&path, text));
        written.map_err(|error| Error::io("write", &path, error))?;
    }
    Ok(ExitCode::SUCCESS)
}
