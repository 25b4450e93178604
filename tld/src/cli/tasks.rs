//! `tld tasks TRACE`

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{Pass, check_window, check_written, parse_time};
use crate::analysis::usage::Usage;
use crate::decode::Trace;
use crate::error::{Error, Result};
use crate::export::filter::Selection;
use crate::export::tasks::TaskTable;

const DESTINATION: &str = "the tasks";

const EXAMPLES: &str = "\
Examples:
  tld tasks app.tld                              of a program linked with --trace 'sched:*'
  tld tasks app.tld --from 2s --format csv";

/// Prints how long each task ran, was ready and was blocked
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A .tld file
    trace: PathBuf,
    /// How to print the rows
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Count nothing before this time, such as 1.5s, 200us, 1200 (ns) or 0:00:01.5
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<u64>,
    /// Count nothing after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    check_window(arguments.from, arguments.to)?;
    let trace = &Trace::open(&arguments.trace)?;
    let window = arguments.from.unwrap_or(0)..=arguments.to.unwrap_or(u64::MAX);
    let mut usage = Usage::new(trace, window).ok_or_else(|| {
        let name = trace.file_name();
        Error::new(format!("task switches are not recorded in `{name}`")).help(match trace.is_of_process() {
            true => "a Linux program has no sched:switch; `tld stats --by-task` shows each thread's calls",
            false => "link with --trace 'sched:*'",
        })
    })?;
    let pass = Pass {
        trace,
        filter: &Selection::default().filter(&trace.schema),
        destination: DESTINATION,
        shows_progress: true,
    };
    pass.run(&mut usage)?;
    let (table, out) = (TaskTable::new(trace, &mut usage), &mut io::stdout().lock());
    let written = match arguments.format {
        Format::Text => table.write_text(out),
        Format::Json => table.write_json(out),
        Format::Csv => table.write_csv(out),
    };
    check_written(written, DESTINATION)?;
    Ok(ExitCode::SUCCESS)
}
