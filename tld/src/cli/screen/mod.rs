//! Showing records as they come, for `tld watch` and `tld run --watch`.

mod console;
mod scrolling;
mod table;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::thread;

pub use self::console::Console;
use self::scrolling::Scrolling;
use self::table::Table;
use super::reading::check_written;
use super::report::wants_colour;
use crate::capture::live::{Feed, Screen, Watch};
use crate::capture::{Image, Output};
use crate::decode::{Event, EventKind, Trace, counted};
use crate::error::{Error, Result, Source, say};
use crate::export::View;
use crate::export::filter::{Filter, Selection};
use crate::export::json::JsonLines;
use crate::export::nesting::Nesting;
use crate::export::notes::{Detail, Notes};
use crate::export::text::Listing;
use crate::export::tree::Tree;
use crate::query::host::{self, Recorded, Replay, check_for, linked_script, terminal};
use crate::query::parse;
use crate::query::script::Script;
use crate::schema::Schema;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A line a record
    Text,
    /// A line a call, indented, with its duration and readable values
    Tree,
    /// One JSON object a line. The console goes to standard error
    Json,
    /// A table of the busiest functions and tasks, kept up to date
    Top,
}

/// What the user wants to see, checked before anything is started.
pub struct Showing {
    format: Format,
    filter: Filter,
    query: Option<Script>,
    /// The script in the image, whose prints show among the records.
    linked: Option<Script>,
}

/// What every screen does with an event before it shows it.
struct Intake<'a> {
    nesting: Option<Nesting<'a>>,
    notes: Notes<'a>,
    totals: Totals,
}

impl<'a> Intake<'a> {
    fn new(trace: &'a Trace, filter: &'a Filter) -> Self {
        filter.meet(trace);
        Self {
            // Only reading ahead can fail, and that has been refused.
            nesting: Nesting::new(trace, filter).ok().flatten(),
            notes: Notes::new(trace).narrowed(filter, Detail::Answer),
            totals: Totals::default(),
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        self.nesting.iter_mut().for_each(|it| it.judge(event));
        self.notes.event(event);
        self.totals.add(event);
    }

    fn print_notes(&self) {
        let _ = io::stderr().write_all(self.notes.text(true).as_bytes());
    }
}

/// What has gone by.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Totals {
    records: u64,
    lost: u64,
    resets: u64,
    time_ns: u64,
}

impl Totals {
    fn add(&mut self, event: &Event<'_>) {
        self.time_ns = event.time_ns;
        match event.kind {
            EventKind::Record(_) => self.records += 1,
            EventKind::Lost(count) => self.lost = self.lost.saturating_add(count),
            EventKind::Reset => self.resets += 1,
            EventKind::Pause => {}
        }
    }

    fn text(&self) -> String {
        let (records, lost) = (counted(self.records, "record"), self.lost);
        match self.resets {
            0 => format!("{records}, {lost} lost"),
            resets => format!("{records}, {lost} lost, {}", counted(resets, "reset")),
        }
    }
}

impl Showing {
    pub fn new(
        schema: &Schema,
        format: Format,
        query: Option<String>,
        selection: &Selection,
    ) -> Result<Self> {
        if query.is_some() && matches!(format, Format::Tree | Format::Top) {
            return Err(
                Error::new("a query prints text or JSON").help("give one of those as the format")
            );
        }
        if selection.min_duration_ns.is_some() {
            return Err(
                Error::new("`--min-duration` must read ahead, which a watch cannot")
                    .help("give it to `tld report` afterwards, or use `--query` with `duration`"),
            );
        }
        selection.check(&[schema])?;
        let query = query.map(|text| {
            let name = "<program>".into();
            check_for(&parse(Arc::new(Source { name, text }))?, schema)
        });
        let query = query.transpose()?;
        query
            .iter()
            .flat_map(|query| &query.warnings)
            .for_each(Error::warn);
        let linked = schema.script.as_ref().filter(|_| format == Format::Text);
        Ok(Self {
            format,
            filter: selection.filter(schema),
            query,
            linked: linked
                .map(|linked| linked_script(schema, linked))
                .transpose()?,
        })
    }

    /// Whether standard output is for another program to read, so that the console must stay out of it.
    pub fn needs_stdout(&self) -> bool {
        self.format == Format::Json
    }

    /// Shows what `source` sends until it ends, and saves that to `output`.
    pub fn watch<T: Send>(
        &self,
        image: &Image,
        output: Option<Output>,
        console: Console,
        source: impl FnOnce(&Feed) -> Result<T> + Send,
    ) -> Result<T> {
        thread::scope(|scope| {
            let (watch, trace) = Watch::start(scope, image, output, source)?;
            let mut outcome = None;
            let shown = self.with_screen(&trace, console, |screen| {
                outcome = Some(watch.run(&trace, screen));
            });
            let outcome = outcome.expect("every screen is run")?;
            check_written(shown, "the records").map(|()| outcome)
        })
    }

    fn with_screen(
        &self,
        trace: &Trace,
        console: Console,
        run: impl FnOnce(&mut dyn Screen),
    ) -> io::Result<()> {
        let (filter, out) = (&self.filter, &mut io::stdout());
        if self.format == Format::Top {
            let mut table = Table::new(trace, filter);
            run(&mut table);
            return table.finish();
        }
        // Gives how the writing went.
        let scroll = |view: &mut dyn View| {
            let mut screen = Scrolling::new((trace, filter), view, console, self.needs_stdout());
            run(&mut screen);
            screen.finish()
        };
        let printing = match self.format {
            Format::Json => host::Format::Json,
            _ => host::Format::Text,
        };
        let prints: &mut dyn Write = &mut terminal::stdout(printing);
        match (
            &self.query,
            self.linked.as_ref().zip(trace.schema.script.as_ref()),
            self.format,
        ) {
            (Some(query), ..) => {
                let mut replay = Replay::new(trace, filter, query, printing, prints);
                let written = scroll(&mut replay).and_then(|()| replay.finish());
                replay.warnings().iter().for_each(Error::warn);
                written
            }
            (_, Some(linked), _) => {
                let listing = &mut Listing::new(trace, filter, out);
                let written = scroll(&mut Recorded::new(
                    trace,
                    filter,
                    linked,
                    (printing, prints),
                    Some(listing),
                ));
                if !linked.1.tables.is_empty() {
                    say("`tld query TRACE` shows the script's tables");
                }
                written
            }
            (.., Format::Json) => scroll(&mut JsonLines::new(trace, filter, out)),
            (.., Format::Tree) => scroll(&mut Tree::new(
                trace,
                filter,
                out.is_terminal() && wants_colour(),
                out,
            )),
            _ => scroll(&mut Listing::new(trace, filter, out)),
        }
    }
}
