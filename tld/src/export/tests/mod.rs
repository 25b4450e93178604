//! The views against traces whose every byte and nanosecond is chosen.

mod captures;
mod listing;
mod nesting;
mod times;
mod unknowns;
mod values;
mod viewers;

use super::View;
use super::filter::Selection;
use super::json::JsonLines;
use super::text::Listing;
use super::tree::Tree;
use crate::decode::Trace;

fn feed(trace: &Trace, view: &mut impl View) {
    let mut events = trace.events();
    while let Some(event) = events.next_event().unwrap() {
        view.event(&event).unwrap();
    }
    view.finish().unwrap();
}

/// The lines of `tld report --format FORMAT`.
fn report(trace: &Trace, selection: &Selection, format: &str) -> Vec<String> {
    let (filter, mut out) = (&selection.filter(&trace.schema), Vec::new());
    match format {
        "text" => feed(trace, &mut Listing::new(trace, filter, &mut out)),
        "json" => feed(trace, &mut JsonLines::new(trace, filter, &mut out)),
        _ => feed(
            trace,
            &mut Tree::new(trace, filter, format == "coloured tree", &mut out),
        ),
    }
    String::from_utf8(out)
        .unwrap()
        .lines()
        .map(String::from)
        .collect()
}

fn everything(trace: &Trace, format: &str) -> Vec<String> {
    report(trace, &Selection::default(), format)
}

fn matching(pattern: &str) -> Selection {
    Selection {
        patterns: vec![pattern.parse().unwrap()],
        ..Selection::default()
    }
}
