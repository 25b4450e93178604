//! A line a record, in the columns of RTEMS's `rtrace trace`.

use std::io::{self, Write};

use super::View;
use super::filter::Filter;
use super::line::{Line, printable};
use super::notes::describe_gap;
use super::values::{Style, title};
use crate::decode::{Event, Record, Trace};
use crate::select::Point;

pub struct Listing<'a> {
    out: &'a mut dyn Write,
    filter: &'a Filter,
    style: Style,
    shows_cpu: bool,
    /// By probe, and by type: what never changes is escaped once.
    titles: Vec<String>,
    casts: Vec<String>,
    previous_ns: Option<u64>,
    line: Line,
}

impl<'a> Listing<'a> {
    pub fn new(trace: &Trace, filter: &'a Filter, out: &'a mut dyn Write) -> Self {
        let schema = &trace.schema;
        let types = schema.types.0.iter();
        Self {
            out,
            filter,
            style: if trace.is_stock() {
                Style::Stock
            } else {
                Style::Hex
            },
            shows_cpu: schema.rings.cpus > 1,
            titles: schema
                .probes
                .iter()
                .map(|probe| printable(&title(probe)))
                .collect(),
            casts: types
                .map(|ty| format!("({}) ", printable(&ty.name)))
                .collect(),
            previous_ns: None,
            line: Line::default(),
        }
    }

    fn record(&mut self, event: &Event<'_>, record: &Record<'_>, previous_ns: u64) {
        let delta = match self.style {
            // RTEMS keeps only the low 32 bits.
            Style::Stock => (event.time_ns.wrapping_sub(previous_ns) as u32).into(),
            _ => event.time_ns.saturating_sub(previous_ns),
        };
        let context = &event.context;
        let task = context.state.unwrap_or_default();
        let line = &mut self.line;
        line.put(" ").padded::<10>(delta, b' ');
        line.put(if context.irq { " *" } else { "  " });
        line.hex(context.task.into(), 8).put(" [");
        line.padded::<3>(task.priority.into(), b' ').put("/");
        line.padded::<3>(task.real_priority.into(), b' ');
        let (mark, open, close) = match record.point {
            Point::Entry => ("] > ", "(", ")"),
            Point::Static => ("] ! ", "(", ")"),
            Point::Return if record.probe.ret.is_some() => ("] < ", " => ", ""),
            Point::Return => ("] < ", "", ""),
        };
        line.put(mark)
            .put(&self.titles[record.probe_index])
            .put(open);
        let mut separator = "";
        for argument in record.arguments() {
            line.put(std::mem::replace(&mut separator, ", "));
            line.put(&self.casts[argument.field.ty.0 as usize]);
            line.argument(&argument, self.style);
        }
        if record.probe.variadic && record.point == Point::Entry {
            line.put(separator).put("...");
        }
        line.put(close);
    }
}

impl View for Listing<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let record = event.record();
        let previous_ns = record.and_then(|_| self.previous_ns.replace(event.time_ns));
        if !self.filter.takes(event) {
            return Ok(());
        }
        self.line.clock_time(event.time_ns);
        match record {
            Some(record) => self.record(event, &record, previous_ns.unwrap_or(event.time_ns)),
            None => {
                _ = self
                    .line
                    .put("             -- ")
                    .put(&describe_gap(event))
                    .put(" --")
            }
        }
        if self.shows_cpu {
            self.line.put("  [cpu ").integer(event.context.cpu).put("]");
        }
        self.line.end(self.out)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.line.flush(self.out)
    }
}
