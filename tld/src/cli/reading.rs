//! What the verbs that read a trace share: the filter's options, and the pass over the events.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::decode::Trace;
use crate::error::{Error, Result};
use crate::export::View;
use crate::export::filter::{Filter, Selection};
use crate::export::nesting::Nesting;
use crate::export::notes::Notes;
use crate::select::{Levels, Pattern, parse_level};

/// Work that ends sooner shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const EVENTS_PER_UPDATE: u64 = 1 << 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterOptions {
    /// Take only the probes that match, such as `lfs_*` or `heap:alloc:entry`; may be repeated
    #[arg(long = "match", value_name = "PATTERN")]
    patterns: Vec<Pattern>,
    /// Take only this level and the more severe ones
    #[arg(long, value_name = "LEVEL")]
    loglevel: Option<String>,
    /// Take only exactly this level
    #[arg(long, value_name = "LEVEL", conflicts_with = "loglevel")]
    loglevel_only: Option<String>,
    /// Take only these tasks: by name, in decimal, with 0x, or the eight hex digits that a report shows
    #[arg(long = "task", value_name = "TASK", value_delimiter = ',')]
    tasks: Vec<String>,
    /// Take only these CPUs
    #[arg(long = "cpu", value_name = "N", value_delimiter = ',')]
    cpus: Vec<u16>,
    /// Take nothing before this time, such as 1.5s, 200us, 1200 (ns) or 0:00:01.5
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<u64>,
    /// Take nothing after this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<u64>,
    /// Take only the calls of these functions, and what happens inside them; may be repeated
    #[arg(long, value_name = "PATTERN")]
    within: Vec<Pattern>,
    /// Take only this many levels of calls, counted from the outermost or from --within
    #[arg(long, value_name = "N")]
    depth: Option<NonZeroUsize>,
    /// Take only the calls that last at least this long
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    min_duration: Option<u64>,
}

impl FilterOptions {
    pub fn selection(self) -> Result<Selection> {
        let levels = match (&self.loglevel, &self.loglevel_only) {
            (Some(level), _) => Levels::UpTo(parse_level(level)?),
            (_, Some(level)) => Levels::Only(parse_level(level)?),
            _ => Levels::All,
        };
        check_window(self.from, self.to)?;
        Ok(Selection {
            patterns: self.patterns,
            levels,
            tasks: self.tasks.iter().flat_map(|it| task_ids(it)).collect(),
            task_names: (self.tasks.into_iter())
                .filter(|it| task_ids(it).is_empty())
                .collect(),
            cpus: self.cpus,
            from_ns: self.from,
            to_ns: self.to,
            records: None,
            within: self.within,
            depth: self.depth.map(NonZeroUsize::get),
            min_duration_ns: self.min_duration,
        })
    }
}

pub fn check_window(from_ns: Option<u64>, to_ns: Option<u64>) -> Result<()> {
    if from_ns.zip(to_ns).is_some_and(|(from, to)| to < from) {
        return Err(Error::new("the time of --to is before that of --from").help("swap them"));
    }
    Ok(())
}

/// A number in decimal, or in hexadecimal after `0x`.
pub fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The tasks that `text` may mean. Eight digits could be a report's hexadecimal or JSON's decimal.
fn task_ids(text: &str) -> Vec<u32> {
    let is_padded = text.len() == 8 && text.starts_with('0');
    let as_listed = u32::from_str_radix(text, 16)
        .ok()
        .filter(|_| text.len() == 8);
    let as_number = parse_number(text).and_then(|number| u32::try_from(number).ok());
    let as_number = as_number.filter(|_| !(is_padded && as_listed.is_some()));
    as_listed.into_iter().chain(as_number).collect()
}

pub fn parse_time(text: &str) -> Result<u64, String> {
    nanoseconds(text.trim())
        .ok_or_else(|| "a time is a number and ns, us, ms or s, or H:MM:SS.FRACTION".into())
}

fn nanoseconds(text: &str) -> Option<u64> {
    const SECOND: u64 = 1_000_000_000;
    if text.contains(':') {
        let mut parts = text.rsplit(':');
        let units = [SECOND, 60 * SECOND, 3600 * SECOND].into_iter();
        let sum = units.zip(&mut parts).try_fold(0u64, |sum, (unit, part)| {
            sum.checked_add(scaled(part, unit)?)
        });
        return sum.filter(|_| parts.next().is_none());
    }
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        // A bare fraction could only be meant as seconds, but a bare integer is JSON's `time_ns`.
        "" if number.contains('.') => SECOND,
        "" | "ns" => 1,
        "us" | "µs" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        _ => return None,
    };
    scaled(number.trim_end(), unit)
}

/// A decimal fraction times `unit`, exactly: a float would lose nanoseconds after 104 days.
fn scaled(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(unit.into())? / divisor).try_into().ok()
}

/// One pass of a view over a trace.
pub struct Pass<'a> {
    pub trace: &'a Trace,
    pub filter: &'a Filter,
    /// What the view writes to, for messages.
    pub destination: &'a str,
    /// False where a bar would run through the view's own lines.
    pub shows_progress: bool,
}

impl Pass<'_> {
    /// Gives `view` the events, then prints the trace's warnings and notes. Returns how many
    /// records the trace has, if it was read to its end.
    pub fn run(&self, view: &mut impl View) -> Result<Option<u64>> {
        self.run_noting(view, Notes::new(self.trace))
    }

    /// As [`Self::run`], with the caller's choice of notes.
    pub fn run_noting(&self, view: &mut impl View, notes: Notes<'_>) -> Result<Option<u64>> {
        self.trace.read_early_names();
        self.filter.meet(self.trace);
        let mut notes = notes.narrowed(self.filter, view.detail());
        let mut nesting = Nesting::new(self.trace, self.filter)?;
        let mut events = self.trace.events();
        let (started, mut bar) = (Instant::now(), None);
        let mut written = Ok(());
        let (mut read_all, mut has_taken) = (true, false);
        while let Some(event) = events.next_event()? {
            if self.filter.is_past(&event) || view.is_satisfied() {
                read_all = false;
                break;
            }
            notes.event(&event);
            if let Some(nesting) = &mut nesting {
                nesting.judge(&event);
            }
            has_taken = has_taken || event.record().is_some() && self.filter.takes(&event);
            written = view.event(&event);
            if written.is_err() {
                read_all = false;
                break;
            }
            if events.records().is_multiple_of(EVENTS_PER_UPDATE)
                && self.shows_progress
                && started.elapsed() > PROGRESS_DELAY
            {
                let bar = bar.get_or_insert_with(|| progress_bar(self.trace.size()));
                bar.set_position(events.bytes_read());
            }
        }
        drop(bar);
        if read_all {
            self.filter.check_task_names()?;
        }
        let written = written.and_then(|()| view.finish());
        let mut text = notes.text(read_all);
        text.extend(view.caveat().map(|caveat| notes.line(&caveat)));
        if !has_taken && read_all && events.records() > 0 {
            text += &notes.line("no record passes the filters");
        }
        let _ = io::stderr().write_all(text.as_bytes());
        check_written(written, self.destination)?;
        Ok(read_all.then_some(events.records()))
    }
}

/// A reader that has seen enough and closes its pipe is no error.
pub fn check_written(written: io::Result<()>, destination: &str) -> Result<()> {
    match written {
        Err(reason) if reason.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write {destination}: {reason}")))
        }
        _ => Ok(()),
    }
}

/// It draws only where standard error is a terminal.
fn progress_bar(size: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left");
    ProgressBar::new(size)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_exactly_in_every_form() {
        for (text, ns) in [
            ("1200", 1200),
            ("1200ns", 1200),
            ("1.5us", 1500),
            ("2 ms", 2_000_000),
            (".5s", 500_000_000),
            ("0.25", 250_000_000),
            ("1:01.5", 61_500_000_000),
            ("9000:38:38.976752001", 32_402_318_976_752_001),
        ] {
            assert_eq!(parse_time(text), Ok(ns), "{text}");
        }
        for text in ["", "s", "-1", "1h", "1.2.3", "1:2:3:4", "99999999999s"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_task_can_be_pasted_from_text_or_json() {
        for text in ["0a010002", "0x0a010002", "0xa010002", "167837698"] {
            assert_eq!(task_ids(text), [0x0a01_0002], "{text}");
        }
        assert_eq!(task_ids("09010001"), [0x0901_0001]);
        assert_eq!(task_ids("0x001234"), [0x1234]);
        assert!(task_ids("main").is_empty());
    }
}
