//! `tld dump`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::capture::{Image, Output, log, memory, remote};
use crate::error::Result;

/// Take the trace off a board: through a GDB server, from a memory image, or from a console log
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Examples:\n  \
                  tld dump app.elf -o app.tld --gdb localhost:3333\n  \
                  tld dump app.elf -o app.tld --memory ram.bin\n  \
                  tld dump app.elf -o app.tld --log console.txt"
)]
pub struct Arguments {
    /// The program that tld linked, and that the target runs
    elf: PathBuf,
    /// Where to save the trace. `-` is standard output
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,
    /// Read the target's memory through this GDB server
    #[arg(long, value_name = "HOST:PORT", group = "source")]
    gdb: Option<String>,
    /// Read a raw image of RAM, from any address, or a core file
    #[arg(long, value_name = "FILE", group = "source")]
    memory: Option<PathBuf>,
    /// Read what `tld_drain`, `tld_drain_binary` or `tld_dump` gave. `-` is standard input
    #[arg(long, value_name = "FILE", group = "source")]
    log: Option<PathBuf>,
    /// How to leave the target after `--gdb` [default: as it was found]
    #[arg(long, value_name = "STATE", conflicts_with_all = ["memory", "log"])]
    leave: Option<remote::State>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        elf,
        output,
        gdb,
        memory,
        log,
        leave,
    } = arguments;
    let image = Image::open(&elf)?;
    image.schema()?;
    let inputs = [Some(&*elf), memory.as_deref(), log.as_deref()];
    let output = Output::create(&output, inputs.into_iter().flatten())?;
    match (gdb, memory, log) {
        (Some(server), ..) => remote::dump(&image, &server, leave, output),
        (_, Some(path), _) => memory::dump(&image, &path, output),
        (.., path) => log::dump(&image, &path.expect("clap requires a source"), output),
    }?;
    Ok(ExitCode::SUCCESS)
}
