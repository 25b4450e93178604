//! `tld export TRACE --format FORMAT -o PATH`

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use super::reading::{FilterOptions, Pass, check_written};
use crate::capture::Output;
use crate::decode::Trace;
use crate::error::{Error, Result, Warning};
use crate::export::ctf::{self, Ctf};
use crate::export::flame::{self, Flame};
use crate::export::perfetto::Perfetto;

const EXAMPLES: &str = "\
Examples:
  tld export boot.tld --format flamegraph -o boot.svg
  tld export boot.tld --format perfetto -o boot.pftrace
  tld export boot.tld --format ctf -o boot-ctf && babeltrace2 boot-ctf";

/// Converts a trace for a viewer
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A .tld file, or a file from RTEMS's `rtrace save`
    trace: PathBuf,
    /// What to make
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write, or - for standard output; for CTF, a folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Give each task a root of its own in the flame graph or the folded stacks
    #[arg(long)]
    by_task: bool,
    #[command(flatten)]
    filter: FilterOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// CTF 1.8, for babeltrace2 and Trace Compass
    Ctf,
    /// Protobuf, for Perfetto
    Perfetto,
    /// An SVG picture of the time in each call stack
    Flamegraph,
    /// The same as text, a stack a line
    Folded,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let selection = arguments.filter.selection()?;
    let trace = &Trace::open(&arguments.trace)?;
    selection.check(&[&trace.schema])?;
    let (path, format) = (&arguments.output, arguments.format);
    let pass = Pass {
        trace,
        filter: &selection.filter(&trace.schema),
        destination: &format!("`{}`", path.display()),
        shows_progress: true,
    };
    let inputs = [arguments.trace.as_path()];
    let output = match format {
        Format::Ctf if path == Path::new("-") => {
            return Err(
                Error::new("CTF is a folder, not one file").help("give `-o` a folder's name")
            );
        }
        Format::Ctf => return write_ctf(&pass, path).map(|()| ExitCode::SUCCESS),
        Format::Perfetto => Output::create(path, inputs)?,
        Format::Flamegraph | Format::Folded => Output::for_text(path, inputs)?,
    };
    let file = File::create(output.temporary_path());
    let file = &file.map_err(|reason| Error::io("write", path, reason))?;
    match format {
        Format::Perfetto => _ = pass.run(&mut Perfetto::new(trace, pass.filter, file))?,
        _ => write_stacks(&pass, format, arguments.by_task, file)?,
    }
    output.keep()?;
    Ok(ExitCode::SUCCESS)
}

fn write_stacks(pass: &Pass<'_>, format: Format, by_task: bool, file: &File) -> Result<()> {
    let mut flame = Flame::new(pass.trace, pass.filter, by_task);
    pass.run(&mut flame)?;
    if flame.is_abridged() {
        let (stacks, depth) = (flame::MAX_STACKS, flame::MAX_DEPTH);
        Warning::new("some calls are counted as their callers' own time")
            .note(format!(
                "the limit is {stacks} different stacks, {depth} calls deep, and {} MiB of names",
                flame::MAX_BYTES >> 20
            ))
            .help("narrow the trace with --match, --from or --to")
            .warn();
    }
    let folded = flame.folded();
    let mut out = BufWriter::new(file);
    let written = match format {
        Format::Folded => folded.iter().try_for_each(|line| writeln!(out, "{line}")),
        _ if folded.is_empty() => {
            return Err(Error::new(
                "there is nothing to draw: no chosen call returned, and took time",
            )
            .help("`tld report --format tree` with the same filters shows what there is"));
        }
        _ => flame.write_svg(&folded, &mut out),
    };
    check_written(written.and_then(|()| out.flush()), pass.destination)
}

/// Makes the folder beside its place, so that a failure leaves an earlier export whole.
fn write_ctf(pass: &Pass<'_>, path: &Path) -> Result<()> {
    let cannot_write = |reason| Error::io("write", path, reason);
    let folder = fs::canonicalize(path)
        .or_else(|_| path::absolute(path))
        .map_err(cannot_write)?;
    let exists = folder.exists();
    if exists && !(folder.is_dir() && ctf::is_replaceable(&folder).map_err(cannot_write)?) {
        return Err(Error::new(format!(
            "`{}` is there already, and is not a CTF export",
            path.display()
        ))
        .help("give `-o` a new or empty folder"));
    }
    let scratch = tempfile::Builder::new()
        .prefix(".tld-")
        .tempdir_in(folder.parent().unwrap_or(&folder))
        .map_err(cannot_write)?;
    pass.run(&mut Ctf::new(pass.trace, pass.filter, scratch.path()))?;
    // The folder itself stays, as it may be somebody's current one.
    let move_in = || {
        fs::create_dir_all(&folder)?;
        for old in fs::read_dir(&folder)? {
            fs::remove_file(old?.path())?;
        }
        fs::read_dir(scratch.path())?.try_for_each(|new| {
            let new = new?;
            fs::rename(new.path(), folder.join(new.file_name()))
        })
    };
    move_in().map_err(cannot_write)
}
