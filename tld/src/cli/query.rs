//! `tld query TRACE PROGRAM`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use super::reading::{FilterOptions, Pass};
use crate::config::read_text;
use crate::decode::Trace;
use crate::error::{Error, Result, Source};
use crate::export::View;
use crate::query::host::{Format, Recorded, Replay, check_for, linked_script, terminal};
use crate::query::parse;

const EXAMPLES: &str = r#"A program is a list of clauses: PROBE, ... [if PREDICATE] { ACTION; ... }

Examples:
  tld query boot.tld '::entry { @calls[probe] = count() }'
  tld query boot.tld ':malloc:return if retval == 0 { print time, arg0 }'
  tld query boot.tld ':lfs_file_write:return { @ns = hist(duration) }'
  tld query boot.tld -f leaks.d --format json"#;

/// Answers a question about a trace, asked in the tracing language
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A .tld file, or a file from RTEMS's `rtrace save`
    trace: PathBuf,
    /// The program. Without one, the output of the script that was linked in is shown
    program: Option<String>,
    /// Read the program from a file
    #[arg(short, long, value_name = "FILE", conflicts_with = "program")]
    file: Option<PathBuf>,
    /// How to print the answer
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let source = match (arguments.program, &arguments.file) {
        (_, Some(file)) => Some(read_text(file)?),
        (Some(text), _) if !text.contains('{') && Path::new(&text).is_file() => {
            let error = Error::new(format!("`{text}` is a file, not a program"));
            return Err(error.help(format!("write `-f {text}`")));
        }
        (text, _) => text.map(|text| {
            let name = "<program>".into();
            Arc::new(Source { name, text })
        }),
    };
    let syntax = source.map(parse).transpose()?;
    let selection = arguments.filter.selection()?;
    let trace = &Trace::open(&arguments.trace)?;
    selection.check(&[&trace.schema])?;
    let filter = &selection.filter(&trace.schema);
    let mut pass = Pass {
        trace,
        filter,
        destination: "the answer",
        shows_progress: false,
    };
    let Some(syntax) = syntax else {
        show_linked(&pass, arguments.format, None)?;
        return Ok(ExitCode::SUCCESS);
    };

    let script = &check_for(&syntax, &trace.schema)?;
    script.warnings.iter().for_each(Error::warn);
    pass.shows_progress = script.prints.is_empty();
    let out = &mut terminal::stdout(arguments.format);
    let mut replay = Replay::new(trace, filter, script, arguments.format, out);
    pass.run(&mut replay)?;
    replay.warnings().iter().for_each(Error::warn);
    Ok(ExitCode::SUCCESS)
}

/// Prints the output of the script that ran on the target, among what `listing` makes of the rest.
pub fn show_linked(
    pass: &Pass<'_>,
    format: Format,
    listing: Option<&mut dyn View>,
) -> Result<Option<u64>> {
    let schema = &pass.trace.schema;
    let linked = schema.script.as_ref().ok_or_else(|| {
        Error::new("there is no program to run, and the trace has none linked in")
            .help("give one, such as '::entry { @[probe] = count() }', or -f FILE")
    })?;
    let script = &linked_script(schema, linked)?;
    let out = &mut terminal::stdout(format);
    let listing = listing.map(|listing| listing as &mut dyn View);
    let mut recorded = Recorded::new(
        pass.trace,
        pass.filter,
        (script, linked),
        (format, out),
        listing,
    );
    let total = pass.run(&mut recorded)?;
    recorded.warnings().iter().for_each(Error::warn);
    Ok(total)
}
