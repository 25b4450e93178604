//! The command line: a file a verb.

mod dump;
mod export;
mod headers;
mod link;
mod linker;
mod list;
mod query;
mod reading;
mod report;
mod run;
mod stats;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;

/// Relinks a program so that it records its own function calls.
#[derive(Parser)]
#[command(
    name = "tld",
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true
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
    Dump(dump::Arguments),
    Report(report::Arguments),
    Stats(stats::Arguments),
    Export(export::Arguments),
    Query(query::Arguments),
    List(list::Arguments),
    Headers(headers::Arguments),
}

/// Runs the `tld` command.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match linker::is_meant(&arguments, &Command::command()) {
        true => linker::run(arguments),
        false => run(Command::parse()),
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command.verb {
        None => link::run(command.link),
        Some(Verb::Run(arguments)) => run::run(arguments),
        Some(Verb::Dump(arguments)) => dump::run(arguments),
        Some(Verb::Report(arguments)) => report::run(arguments),
        Some(Verb::Stats(arguments)) => stats::run(arguments),
        Some(Verb::Export(arguments)) => export::run(arguments),
        Some(Verb::Query(arguments)) => query::run(arguments),
        Some(Verb::List(arguments)) => list::run(arguments),
        Some(Verb::Headers(arguments)) => headers::run(arguments),
    }
}
