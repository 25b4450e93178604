//! `tld report TRACE [START] [END | +COUNT]`

use std::env;
use std::io::{self, IsTerminal};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{FilterOptions, Pass, parse_number};
use crate::decode::{Trace, counted};
use crate::error::{Error, Result};
use crate::export::json::JsonLines;
use crate::export::text::Listing;
use crate::export::tree::Tree;

const EXAMPLES: &str = "\
Examples:
  tld report boot.tld +200                       the first 200 records
  tld report boot.tld 300 350                    records 300 to 350
  tld report boot.tld --format tree --match 'lfs_file_*'";

/// Prints the records of a trace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A .tld file, or a file from RTEMS's `rtrace save`
    trace: PathBuf,
    /// The first record, counted from 0; or +COUNT, to start at 0
    start: Option<String>,
    /// The last record, or how many records
    #[arg(value_name = "END|+COUNT")]
    end: Option<String>,
    /// How to print them
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A line a record, as RTEMS's `rtrace trace` prints them
    Text,
    /// A line a call, indented, with its duration and readable values
    Tree,
    /// One JSON object a line
    Json,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let records = parse_range(arguments.start.as_deref(), arguments.end.as_deref())?;
    let start = *records.start();
    let mut selection = arguments.filter.selection()?;
    selection.records = Some(records);
    let trace = &Trace::open(&arguments.trace)?;
    selection.check(&[&trace.schema])?;
    let filter = &selection.filter(&trace.schema);

    let out = &mut io::stdout().lock();
    let pass = Pass {
        trace,
        filter,
        destination: "the report",
        // A pager or `grep` behind a pipe writes to the terminal too.
        shows_progress: !out.is_terminal()
            && std::fs::metadata("/dev/stdout").is_ok_and(|out| out.is_file()),
    };
    let total = match arguments.format {
        Format::Text if trace.schema.script.is_some() => {
            let listing = &mut Listing::new(trace, filter, out);
            super::query::show_linked(&pass, crate::query::host::Format::Text, Some(listing))
        }
        Format::Text => pass.run(&mut Listing::new(trace, filter, out)),
        Format::Tree => {
            let is_coloured = out.is_terminal() && wants_colour();
            pass.run(&mut Tree::new(trace, filter, is_coloured, out))
        }
        Format::Json => pass.run(&mut JsonLines::new(trace, filter, out)),
    }?;
    match total {
        Some(total) if start >= total.max(1) => Err(Error::new(format!(
            "there is no record {start}"
        ))
        .help(format!(
            "the trace has {}, counted from 0",
            counted(total, "record")
        ))),
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub fn wants_colour() -> bool {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn parse_range(start: Option<&str>, end: Option<&str>) -> Result<RangeInclusive<u64>> {
    let refuse = |fault: String| {
        Error::new(fault)
            .help("a range is +COUNT, START, START END or START +COUNT, counted from 0")
    };
    let number = |text: &str| {
        parse_number(text.strip_prefix('+').unwrap_or(text))
            .ok_or_else(|| refuse(format!("`{text}` is not a number of a record")))
    };
    let (start, end) = match (start, end) {
        (Some(count), None) if count.starts_with('+') => (0, Some(count)),
        (Some(count), Some(_)) if count.starts_with('+') => {
            return Err(refuse(format!("nothing can follow `{count}`")));
        }
        (start, end) => (start.map_or(Ok(0), number)?, end),
    };
    let end = match end {
        None => u64::MAX,
        Some(count) if count.starts_with('+') => match number(count)? {
            0 => return Err(refuse("a count of 0 takes no records".into())),
            count => start.saturating_add(count - 1),
        },
        Some(end) => number(end)?,
    };
    if end < start {
        return Err(refuse(format!(
            "the range ends at {end}, before its start at {start}"
        )));
    }
    Ok(start..=end)
}
