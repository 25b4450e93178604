//! `tld stats TRACE`

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{FilterOptions, Pass, check_written};
use crate::decode::Trace;
use crate::error::{Error, Result};
use crate::export::notes::Notes;
use crate::export::stats::Stats;
use crate::export::table::{Column, Order, Table};

const DESTINATION: &str = "the statistics";

const EXAMPLES: &str = "\
Examples:
  tld stats boot.tld --sort self                 where the time goes
  tld stats new.tld --against old.tld --sort change
  tld stats boot.tld --by-task --format csv";

/// Prints the calls and times of each function in a trace
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A .tld file, or a file from RTEMS's `rtrace save`
    trace: PathBuf,
    /// What orders the rows, the greatest first
    #[arg(long, value_enum, value_name = "COLUMN", default_value = "total")]
    sort: Sort,
    /// Give each task, and each CPU's interrupts, rows of their own
    #[arg(long)]
    by_task: bool,
    /// Give each call site rows of its own, in a trace linked with --callers
    #[arg(long)]
    by_caller: bool,
    /// Show the change from another trace to this one
    #[arg(long, value_name = "OTHER", required_if_eq("sort", "change"))]
    against: Option<PathBuf>,
    /// How to print the rows
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Calls,
    Total,
    #[value(name = "self")]
    SelfTime,
    Min,
    Mean,
    Median,
    P99,
    Max,
    Name,
    Change,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let selection = arguments.filter.selection()?;
    let trace = Trace::open(&arguments.trace)?;
    let other = arguments.against.as_deref().map(Trace::open).transpose()?;
    let both = [&trace].into_iter().chain(&other);
    selection.check(&both.map(|trace| &trace.schema).collect::<Vec<_>>())?;

    let figures = |trace: &Trace| -> Result<_> {
        let filter = &selection.filter(&trace.schema);
        let mut probes = trace.schema.probes.iter();
        if arguments.by_caller && !probes.any(|probe| probe.extras.has_caller) {
            let error = Error::new(format!("`{}` has no callers", trace.file_name()));
            return Err(error.help("link with --callers PATTERN"));
        }
        let mut stats = Stats::new(trace, filter, arguments.by_task).by_caller(arguments.by_caller);
        let pass = Pass {
            trace,
            filter,
            destination: DESTINATION,
            shows_progress: true,
        };
        let notes = match other {
            Some(_) => Notes::naming(trace),
            None => Notes::new(trace),
        };
        pass.run_noting(&mut stats, notes)?;
        Ok(stats.figures())
    };
    let order = match arguments.sort {
        Sort::Calls => Order::By(Column::Calls),
        Sort::Total => Order::By(Column::Total),
        Sort::SelfTime => Order::By(Column::SelfTime),
        Sort::Min => Order::By(Column::Min),
        Sort::Mean => Order::By(Column::Mean),
        Sort::Median => Order::By(Column::Median),
        Sort::P99 => Order::By(Column::P99),
        Sort::Max => Order::By(Column::Max),
        Sort::Name => Order::Name,
        Sort::Change => Order::Change,
    };
    let table = Table::new(
        figures(&trace)?,
        other.as_ref().map(figures).transpose()?,
        order,
    );
    let out = &mut io::stdout().lock();
    let written = match arguments.format {
        Format::Text => table.write_text(out),
        Format::Json => table.write_json(out),
        Format::Csv => table.write_csv(out),
    };
    check_written(written, DESTINATION)?;
    Ok(ExitCode::SUCCESS)
}
