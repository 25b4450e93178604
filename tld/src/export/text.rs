//! A line a record, in the columns of RTEMS's `rtrace trace`.

use std::io::{self, Write};

use super::View;
use super::filter::Filter;
use super::line::{Line, Remembered, SECOND_NS, printable};
use super::notes::{Detail, describe_gap};
use super::values::Style;
use crate::decode::{Context, Event, Record, Trace};
use crate::schema::{Probe, ProbeKind};
use crate::select::Point;

pub struct Listing<'a> {
    trace: &'a Trace,
    out: &'a mut dyn Write,
    filter: &'a Filter,
    style: Style,
    shows_cpu: bool,
    /// By probe, and by type: what never changes is escaped once.
    openings: Vec<[String; 2]>,
    casts: Vec<String>,
    previous_ns: Option<u64>,
    seconds: Remembered<u64>,
    context: Remembered<Context>,
    line: Line,
}

impl<'a> Listing<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter, out: &'a mut dyn Write) -> Self {
        let schema = &trace.schema;
        let types = schema.types.0.iter();
        Self {
            trace,
            out,
            filter,
            style: if trace.is_rtems_format() {
                Style::Rtems
            } else {
                Style::Hex
            },
            shows_cpu: schema.rings.cpus > 1,
            openings: schema
                .probes
                .iter()
                .zip(&trace.titles)
                .map(openings)
                .collect(),
            casts: types
                .map(|ty| format!("({}) ", printable(&ty.name)))
                .collect(),
            previous_ns: None,
            seconds: Remembered::new(),
            context: Remembered::new(),
            line: Line::default(),
        }
    }

    fn record(&mut self, event: &Event<'_>, record: &Record<'_>, previous_ns: u64) {
        let delta = match self.style {
            // RTEMS keeps only the low 32 bits.
            Style::Rtems => (event.time_ns.wrapping_sub(previous_ns) as u32).into(),
            _ => event.time_ns.saturating_sub(previous_ns),
        };
        let line = &mut self.line;
        line.put(" ").padded::<10>(delta, b' ');
        line.append(self.context.text(event.context, put_context));
        let is_exit = record.point == Point::Return;
        line.put(&self.openings[record.probe_index][usize::from(is_exit)]);
        for (index, argument) in record.arguments().enumerate() {
            if index > 0 {
                line.put(", ");
            }
            line.put(&self.casts[argument.field.ty.0 as usize]);
            line.argument(&argument, self.style);
        }
        match is_exit {
            true => line.end_result(record, " => "),
            false => line.end_arguments(record.probe).extras(record),
        };
    }
}

/// What comes before the values: of an entry or a static probe, and of an exit.
fn openings((probe, title): (&Probe, &String)) -> [String; 2] {
    let title = printable(title);
    let mark = if probe.kind == ProbeKind::Static {
        '!'
    } else {
        '>'
    };
    let arrow = if probe.ret.is_some() { " => " } else { "" };
    [format!("{mark} {title}("), format!("< {title}{arrow}")]
}

fn put_context(line: &mut Line, context: Context) -> &mut Line {
    let task = context.state.unwrap_or_default();
    line.put(if context.irq { " *" } else { "  " })
        .hex(context.task.into(), 8);
    line.put(" [").padded::<3>(task.priority.into(), b' ');
    line.put("/")
        .padded::<3>(task.real_priority.into(), b' ')
        .put("] ")
}

impl View for Listing<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let record = event.record();
        let previous_ns = record.and_then(|_| self.previous_ns.replace(event.time_ns));
        if !self.filter.takes(event) {
            return Ok(());
        }
        self.line.append(
            self.seconds
                .text(event.time_ns / SECOND_NS, Line::clock_seconds),
        );
        self.line.padded::<9>(event.time_ns % SECOND_NS, b'0');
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
        if let Some(name) = self.trace.task_name(event.context.task()) {
            self.line.put("  [").put(&printable(&name)).put("]");
        }
        if self.shows_cpu {
            self.line.put("  [cpu ").integer(event.context.cpu).put("]");
        }
        self.line.end(self.out)
    }

    fn detail(&self) -> Detail {
        Detail::Listing
    }

    fn flush(&mut self) -> io::Result<()> {
        self.line.flush(self.out)
    }
}
