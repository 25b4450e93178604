//! `tld man DIR`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::error::{Error, Result};

/// Write the man pages of tld and of each verb
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tld man ~/.local/share/man/man1")]
pub struct Arguments {
    /// The folder, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments, command: clap::Command) -> Result<ExitCode> {
    fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(command, &folder))
        .map_err(|error| Error::io("write to", &folder, error))?;
    Ok(ExitCode::SUCCESS)
}
