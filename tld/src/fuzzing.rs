//! What the fuzzers in `fuzz/` call. Each function may fail, and none may panic.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::analysis::check::{Check, Limit};
use crate::analysis::usage::Usage;
use crate::capture::{self, Image, Output};
use crate::config::{self, Options};
use crate::decode::Trace;
use crate::decode::input::Input;
use crate::error::{Error, Result, Source};
use crate::export::View;
use crate::export::ctf::Ctf;
use crate::export::filter::Selection;
use crate::export::findings::Findings;
use crate::export::flame::Flame;
use crate::export::json::JsonLines;
use crate::export::notes::Notes;
use crate::export::perfetto::Perfetto;
use crate::export::stats::Stats;
use crate::export::table::{Order, Table};
use crate::export::tasks::TaskTable;
use crate::export::text::Listing;
use crate::export::tree::Tree;
use crate::query;
use crate::query::host::{Format, Replay, check_for};
use crate::select::Pattern;

/// Puts every view over a trace file's bytes, and checks that the JSON is JSON.
pub fn trace(bytes: &[u8]) -> Result<()> {
    let trace = &Trace::read(Input::from_bytes(bytes.to_vec()))?;
    let filter = &Selection::default().filter(&trace.schema);
    let (folder, file) = (
        tempfile::tempdir().map_err(failed)?,
        tempfile::tempfile().map_err(failed)?,
    );
    let (mut json, mut stats, mut flame) = (
        Vec::new(),
        Stats::new(trace, filter, true),
        Flame::new(trace, filter, true),
    );
    feed(
        trace,
        &mut [
            &mut Listing::new(trace, filter, &mut io::sink()),
            &mut JsonLines::new(trace, filter, &mut json),
            &mut Tree::new(trace, filter, true, &mut io::sink()),
            &mut Perfetto::new(trace, filter, &file),
            &mut Ctf::new(trace, filter, folder.path()),
            &mut stats,
            &mut flame,
        ],
    )?;
    analyse(trace, &mut json)?;
    let table = Table::new(stats.figures(), Some(stats.figures()), Order::Change);
    table.write_json(&mut json).map_err(failed)?;
    for object in serde_json::Deserializer::from_slice(&json).into_iter::<serde::de::IgnoredAny>() {
        object.expect("a line of JSON is malformed");
    }
    table.write_text(&mut io::sink()).map_err(failed)?;
    table.write_csv(&mut io::sink()).map_err(failed)?;
    flame
        .write_svg(&flame.folded(), &mut io::sink())
        .map_err(failed)
}

/// `tld check` and `tld tasks`.
fn analyse(trace: &Trace, json: &mut Vec<u8>) -> Result<()> {
    let limits = &[Limit {
        pattern: Pattern::new("*"),
        most_ns: 1000,
    }];
    let mut check = Check::new(trace, limits);
    feed(trace, &mut [&mut check])?;
    let report = check.finish();
    let findings = Findings {
        trace,
        limits,
        report,
    };
    findings.notes();
    findings.write_json(json).map_err(failed)?;
    let Some(mut usage) = Usage::new(trace, 0..=u64::MAX) else {
        return Ok(());
    };
    feed(trace, &mut [&mut usage])?;
    let table = TaskTable::new(trace, &mut usage);
    table.write_json(json).map_err(failed)?;
    table.write_text(&mut io::sink()).map_err(failed)
}

/// `tld dump ELF --log FILE`, and every view over what it saves.
pub fn log(elf: &Path, file: &Path) -> Result<()> {
    dump(elf, file, capture::log::dump)
}

/// `tld dump ELF --memory FILE`, and every view over what it saves.
pub fn memory(elf: &Path, file: &Path) -> Result<()> {
    dump(elf, file, capture::memory::dump)
}

/// Loads an INI or TOML file, and words its warnings.
pub fn configuration(file: &Path) -> Result<()> {
    let tracer = config::load(Options {
        config: Some(file.into()),
        ..Options::default()
    })?;
    tracer
        .warnings
        .iter()
        .for_each(|warning| drop(warning.as_warning()));
    Ok(())
}

/// Parses a program, and runs it over a trace.
pub fn query(trace: &Path, program: &str) -> Result<()> {
    let syntax = query::parse(Arc::new(Source {
        name: "program".into(),
        text: program.into(),
    }))?;
    let trace = &Trace::open(trace)?;
    let filter = &Selection::default().filter(&trace.schema);
    let script = &check_for(&syntax, &trace.schema)?;
    feed(
        trace,
        &mut [&mut Replay::new(
            trace,
            filter,
            script,
            Format::Text,
            &mut io::sink(),
        )],
    )
}

fn dump(elf: &Path, file: &Path, take: fn(&Image, &Path, Output) -> Result<()>) -> Result<()> {
    let saved = file.with_extension("tld");
    take(&Image::open(elf)?, file, Output::create(&saved, [file])?)?;
    trace(&std::fs::read(saved).map_err(failed)?)
}

fn feed(trace: &Trace, views: &mut [&mut dyn View]) -> Result<()> {
    let (mut events, mut notes) = (trace.events(), Notes::new(trace));
    while let Some(event) = events.next_event()? {
        notes.event(&event);
        views
            .iter_mut()
            .try_for_each(|view| view.event(&event))
            .map_err(failed)?;
    }
    notes.text(true);
    views
        .iter_mut()
        .try_for_each(|view| view.finish())
        .map_err(failed)
}

fn failed(reason: io::Error) -> Error {
    Error::new(reason.to_string())
}
