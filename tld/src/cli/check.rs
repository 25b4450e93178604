//! `tld check TRACE`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::reading::{Pass, check_written, parse_time};
use crate::analysis::check::{Check, Limit};
use crate::decode::Trace;
use crate::error::{Error, Result};
use crate::export::filter::Selection;
use crate::export::findings::Findings;
use crate::select::Pattern;

const DESTINATION: &str = "the findings";
const HAS_FINDINGS: u8 = 3;

const EXAMPLES: &str = "\
It exits with 3 if it finds anything. For every check, link with
  --trace 'sched:*,lockstat:*,heap:*' --callers 'heap:*'

Examples:
  tld check app.tld
  tld check app.tld --limit 'control_step<2ms' --limit 'sched:interrupt<50us' --format json";

/// Names deadlocks, priority inversions, leaks and calls that take too long
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A .tld file, or a file from RTEMS's `rtrace save`
    trace: PathBuf,
    /// The longest that a call of these functions may take, such as 'lfs_*<5ms'; may be repeated
    #[arg(long = "limit", value_name = "PATTERN<TIME", value_parser = parse_limit)]
    limits: Vec<Limit>,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn parse_limit(text: &str) -> Result<Limit, String> {
    // The name of a template has a `<` of its own.
    let parts = text.rsplit_once('<');
    let (pattern, time) = (parts.filter(|(pattern, _)| !pattern.trim().is_empty()))
        .ok_or("a limit is a pattern, `<` and a time, in quotes: 'control_step<2ms'")?;
    Ok(Limit {
        pattern: Pattern::new(pattern.trim()),
        most_ns: parse_time(time)?,
    })
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (trace, limits) = (&Trace::open(&arguments.trace)?, &arguments.limits);
    limits
        .iter()
        .try_for_each(|limit| check_limit(limit, trace))?;
    let pass = Pass {
        trace,
        filter: &Selection::default().filter(&trace.schema),
        destination: DESTINATION,
        shows_progress: true,
    };
    let mut check = Check::new(trace, limits);
    pass.run(&mut check)?;
    let report = check.finish();
    let findings = Findings {
        trace,
        limits,
        report,
    };
    let _ = io::stderr().write_all(findings.notes().as_bytes());
    let out = &mut io::stdout().lock();
    let written = match arguments.format {
        Format::Text => findings.write_text(out),
        Format::Json => findings.write_json(out),
    };
    check_written(written, DESTINATION)?;
    Ok(match findings.report.findings.is_empty() {
        true => ExitCode::SUCCESS,
        false => ExitCode::from(HAS_FINDINGS),
    })
}

/// Refuses a limit that could never fail.
fn check_limit(limit: &Limit, trace: &Trace) -> Result<()> {
    let selection = Selection {
        patterns: vec![limit.pattern.clone()],
        ..Selection::default()
    };
    selection.check(&[&trace.schema])?;
    if limit.probes(trace).contains(&true) {
        return Ok(());
    }
    let pattern = limit.pattern.as_str();
    Err(
        Error::new(format!("nothing that `{pattern}` matches has a duration"))
            .help("a limit is for functions whose exits are recorded, and not for static probes"),
    )
}
