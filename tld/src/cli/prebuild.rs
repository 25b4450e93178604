//! `tld prebuild FILE... -o DIR`

use std::path::PathBuf;
use std::process::ExitCode;

use super::list::is_image;
use crate::error::Result;
use crate::link;
use crate::program::{Input, Program};

/// Build the recorder now, for machines that have no Rust
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tld prebuild app.elf -o /opt/tld/lib/tld")]
pub struct Arguments {
    /// A linked program for each CPU, or an object. Compile it with -g, which keeps its flags
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder `lib/tld` beside the `bin` that holds tld
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub fn run(Arguments { files, output }: Arguments) -> Result<ExitCode> {
    for path in files {
        let program = match is_image(&path)? {
            true => Program::inspect(Some(&path), &[]),
            false => Program::inspect(
                None,
                &[Input {
                    path,
                    members: None,
                }],
            ),
        };
        link::prebuild(&program?, &output)?;
    }
    Ok(ExitCode::SUCCESS)
}
