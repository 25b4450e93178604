//! `tld completions SHELL`

use std::io::{self, Write};
use std::process::ExitCode;

use clap_complete::Shell;

use crate::error::{Error, Result};

/// Print a script that teaches a shell tld's verbs and options
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tld completions bash >~/.local/share/bash-completion/completions/tld"
)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(Arguments { shell }: Arguments, mut command: clap::Command) -> Result<ExitCode> {
    // clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tld", &mut script);
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the script: {error}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
