//! The decoder against traces that are built byte by byte.

mod calls;
mod damage;
mod files;
mod names;
mod streams;
mod tail_calls;

use super::input::Input;
use super::{EventKind, Trace};
use crate::error::Result;

fn open(bytes: Vec<u8>) -> Result<Trace> {
    Trace::read(Input::from_bytes(bytes))
}

/// Each event in short: its time, then `f(1)` for either end of a call, `lost 3`, `pause` or `reset`.
fn summary(trace: &Trace) -> Vec<String> {
    let (mut events, mut lines) = (trace.events(), Vec::new());
    while let Some(event) = events.next_event().unwrap() {
        let what = match event.kind {
            EventKind::Record(record) => {
                let values = record
                    .arguments()
                    .map(|argument| argument.value.bits().to_string());
                format!(
                    "{}({})",
                    record.probe.name,
                    values.collect::<Vec<_>>().join(", ")
                )
            }
            EventKind::Lost(count) => format!("lost {count}"),
            EventKind::Pause => "pause".into(),
            EventKind::Reset => "reset".into(),
        };
        lines.push(format!("{} {what}", event.time_ns));
    }
    lines
}
