//! The command line: a file a verb.

mod check;
mod completions;
mod dump;
mod export;
mod headers;
mod link;
mod linker;
mod list;
mod man;
mod prebuild;
mod query;
mod reading;
mod report;
mod run;
mod screen;
mod stats;
mod tasks;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;

/// Relinks a program so that it records its own function calls.
#[derive(Parser)]
#[command(
    name = "tld",
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    after_help = "Examples:
  tld --trace 'lfs_*' --board BOARD -- -o app.elf -T link.ld main.o liblfs.a
  tld -C fileio-trace.ini -W wrapper -- -qrtems -o fileio.exe init.o"
)]
struct Command {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    link: link::Arguments,
}

#[derive(Subcommand)]
enum Verb {
    Run(run::Arguments),
    Watch(watch::Arguments),
    Dump(dump::Arguments),
    Report(report::Arguments),
    Stats(stats::Arguments),
    Tasks(tasks::Arguments),
    Check(check::Arguments),
    Export(export::Arguments),
    Query(query::Arguments),
    List(list::Arguments),
    Headers(headers::Arguments),
    Prebuild(prebuild::Arguments),
    Completions(completions::Arguments),
    Man(man::Arguments),
}

/// Runs the `tld` command.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match linker::is_meant(&arguments, &Command::command()) {
        true => linker::run(arguments),
        false => {
            run(Command::try_parse().unwrap_or_else(|error| with_tip(error, &arguments).exit()))
        }
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        ExitCode::FAILURE
    })
}

/// clap cannot tell a misspelt verb from a linker's argument that came before `--`.
fn with_tip(mut error: clap::Error, arguments: &[OsString]) -> clap::Error {
    let command = Command::command();
    let first = arguments
        .first()
        .map(|first| first.to_string_lossy())
        .unwrap_or_default();
    let distance = |verb: &clap::Command| strsim::osa_distance(verb.get_name(), &first);
    let nearest = command.get_subcommands().min_by_key(|verb| distance(verb));
    let tip = match nearest.map(|verb| (distance(verb), verb.get_name())) {
        _ if error.kind() != ErrorKind::UnknownArgument => return error,
        Some((0, _)) => return error,
        Some((..=2, verb)) if !first.starts_with('-') => format!("did you mean `tld {verb}`?"),
        _ if arguments.iter().any(|argument| argument == "--") => return error,
        _ => "the linker's arguments go after `--`".into(),
    };
    error.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(vec![tip.into()]),
    );
    error
}

fn run(command: Command) -> Result<ExitCode> {
    match command.verb {
        None => link::run(command.link),
        Some(Verb::Run(arguments)) => run::run(arguments),
        Some(Verb::Watch(arguments)) => watch::run(arguments),
        Some(Verb::Dump(arguments)) => dump::run(arguments),
        Some(Verb::Report(arguments)) => report::run(arguments),
        Some(Verb::Stats(arguments)) => stats::run(arguments),
        Some(Verb::Tasks(arguments)) => tasks::run(arguments),
        Some(Verb::Check(arguments)) => check::run(arguments),
        Some(Verb::Export(arguments)) => export::run(arguments),
        Some(Verb::Query(arguments)) => query::run(arguments),
        Some(Verb::List(arguments)) => list::run(arguments),
        Some(Verb::Headers(arguments)) => headers::run(arguments),
        Some(Verb::Prebuild(arguments)) => prebuild::run(arguments),
        Some(Verb::Man(arguments)) => man::run(arguments, Command::command()),
        Some(Verb::Completions(arguments)) => completions::run(arguments, Command::command()),
    }
}
