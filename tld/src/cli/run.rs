//! `tld run`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::screen::{Console, Format, Showing};
use crate::capture::live::growing;
use crate::capture::{Ending, Image, Output, Recipient, Request, process, simulate};
use crate::cargo;
use crate::error::{Error, Result, say};
use crate::export::filter::Selection;
use crate::target::board::Board;

/// Run a traced program, or its firmware under QEMU, and save the trace
///
/// The console and the exit code pass through. The trace is saved however the run ends.
#[derive(clap::Args)]
#[command(
    override_usage = "tld run ELF -o TRACE [OPTIONS] [-- PROGRAM-ARGS]...\n       \
                      tld run -o TRACE [OPTIONS] -- ELF [PROGRAM-ARGS]...",
    after_help = "Examples:\n  \
                  tld run app.elf -o app.tld\n  \
                  tld run app.elf -o app.tld --watch tree\n  \
                  tld run app.elf -o app.tld --until shutdown --timeout 10\n  \
                  tld run app.elf -o app.tld --qemu '-icount shift=4 -m 256M'"
)]
pub struct Arguments {
    /// The program that tld linked
    #[arg(required_unless_present = "arguments")]
    elf: Option<PathBuf>,
    /// Where to save the trace. Without this the program is only run, and need not be traced
    #[arg(short, long, value_name = "TRACE")]
    output: Option<PathBuf>,
    /// Also show the records as they come
    #[arg(long, value_name = "FORMAT")]
    watch: Option<Format>,
    /// Stop when the program reaches this function, and exit with 0
    #[arg(long, value_name = "SYMBOL")]
    until: Option<String>,
    /// Stop after this long, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Run on this board, not the one that the ELF remembers
    #[arg(long, value_name = "NAME|FILE.toml")]
    board: Option<String>,
    /// More options for QEMU, split as a shell would. They replace tld's own
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    qemu: Vec<String>,
    /// Arguments for a Linux program
    #[arg(last = true, value_name = "PROGRAM-ARGS")]
    arguments: Vec<OsString>,
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let mut rest = arguments.arguments;
    let elf = arguments.elf.unwrap_or_else(|| rest.remove(0).into());
    let image = Image::open(&elf)?;
    // A runner's options stay the same when `TLD_DISABLE` has left the program untraced.
    let is_disabled = cargo::is_disabled() && image.schema().is_err();
    if is_disabled && arguments.output.take().is_some() {
        say("TLD_DISABLE is set, so no trace is saved");
    }
    if arguments.output.is_some() {
        image.schema()?;
    }
    let board = match arguments.board {
        Some(name) => Some(Board::load(&name.into())?),
        None if is_disabled => cargo::linker::configured_board()?,
        None => image.board()?,
    };
    let board = board.filter(|board| !board.is_linux());
    let showing = |format| Showing::new(image.schema()?, format, None, &Selection::default());
    let showing = arguments.watch.map(showing).transpose()?;
    let request = Request {
        arguments: pass_on(rest, &arguments.qemu, board.as_ref())?,
        until: arguments.until,
        timeout: arguments.timeout,
        is_watched: showing.is_some(),
        prints_to_stderr: showing.as_ref().is_some_and(Showing::needs_stdout),
    };

    let output = arguments
        .output
        .as_ref()
        .map(|path| Output::create(path, [&*elf]))
        .transpose()?;
    let (image, request) = (&image, &request);
    let ending = match (&board, showing) {
        (Some(board), None) => {
            simulate::run(image, board, request, Recipient::saving(image, output)?)
        }
        (None, None) => process::run(image, request, output),
        (Some(board), Some(showing)) => showing.watch(image, output, Console::Exact, |feed| {
            simulate::run(image, board, request, Recipient::Watch(feed))
        }),
        (None, Some(showing)) => {
            let output = output.map_or_else(|| Output::create("/dev/null".as_ref(), []), Ok)?;
            showing.watch(image, None, Console::Exact, |feed| {
                growing::run(image, request, output, feed)
            })
        }
    }?;
    if !matches!(ending, Ending::Exited(_) | Ending::Reached(_)) {
        let saved = arguments
            .output
            .map(|path| format!("; the trace is in `{}`", path.display()));
        say(&format!("{ending}{}", saved.unwrap_or_default()));
    }
    Ok(ending.exit_code().into())
}

/// The arguments for whichever is started: the program or QEMU.
fn pass_on(
    program: Vec<OsString>,
    qemu: &[String],
    board: Option<&Board>,
) -> Result<Vec<OsString>> {
    if board.is_none() {
        return match qemu.is_empty() {
            true => Ok(program),
            false => {
                Err(Error::new("a Linux program does not run under QEMU")
                    .help("leave out `--qemu`"))
            }
        };
    }
    if !program.is_empty() {
        Error::new("firmware takes no arguments, so they are ignored")
            .help("give options for QEMU with `--qemu`")
            .warn();
    }
    let words = shlex::split(&qemu.join(" "))
        .ok_or_else(|| Error::new("a quote in `--qemu` is not closed"))?;
    Ok(words.into_iter().map(OsString::from).collect())
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number above 0, such as 10 or 0.5")
}
