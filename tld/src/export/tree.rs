//! A line a call, indented under its caller.
//!
//! A call's line waits for its exit, so that it can show the duration and the result. Only so many
//! lines can wait: a call that outlasts them is printed open, and its exit gets a line of its own.

use std::collections::VecDeque;
use std::io::{self, Write};

use super::View;
use super::filter::Filter;
use super::line::{Line, printable};
use super::notes::{Detail, describe_gap};
use super::values::Style;
use crate::decode::{Calls, Event, Lane, Record, Trace};
use crate::select::Point;

const MAX_WAITING_ROWS: usize = 1 << 15;
const MAX_WAITING_BYTES: usize = 4 << 20;

/// Deeper calls are indented no further, and show their depth as a number.
const MAX_INDENT: usize = 64;

/// The column of tasks holds an id, and grows for names up to a point.
const ID_WIDTH: usize = 8;
const MAX_NAME_WIDTH: usize = 24;

const INTERRUPT_COLOUR: &str = "\x1b[1;33m";
const GAP_COLOUR: &str = "\x1b[1;31m";
const PLAIN: &str = "\x1b[0m";

pub struct Tree<'a> {
    filter: &'a Filter,
    calls: Calls<'a, Mark>,
    titles: Vec<String>,
    rows: Rows<'a>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    /// The number of the call's row, if the filter took it.
    row: Option<u64>,
    /// The depth of the rows inside it.
    inner_depth: usize,
}

struct Row {
    time_ns: u64,
    /// None for a gap in the trace.
    lane: Option<Lane>,
    depth: usize,
    duration_ns: Option<u64>,
    text: Line,
    is_open: bool,
}

/// The rows that are not yet printed.
struct Rows<'a> {
    trace: &'a Trace,
    /// The width of the column of tasks.
    width: usize,
    out: &'a mut dyn Write,
    is_coloured: bool,
    /// If so, task 0 is shown as a task. If not, it is shown as its CPU.
    has_tasks: bool,
    has_many_cpus: bool,
    waiting: VecDeque<Row>,
    waiting_bytes: usize,
    printed: u64,
    line: Line,
}

impl<'a> Tree<'a> {
    pub fn new(
        trace: &'a Trace,
        filter: &'a Filter,
        is_coloured: bool,
        out: &'a mut dyn Write,
    ) -> Self {
        let width = trace.longest_task_name().clamp(ID_WIDTH, MAX_NAME_WIDTH);
        let mut line = Line::default();
        line.display(format_args!(
            "{:>21}  {:>10}  {:<width$}  call\n",
            "time", "duration", "task"
        ));
        Self {
            filter,
            calls: Calls::with_marks(trace),
            titles: trace.titles.iter().map(|title| printable(title)).collect(),
            rows: Rows {
                trace,
                width,
                out,
                is_coloured,
                has_tasks: trace.has_tasks(),
                has_many_cpus: trace.schema.rings.cpus > 1,
                waiting: VecDeque::new(),
                waiting_bytes: 0,
                printed: 0,
                line,
            },
        }
    }
}

impl View for Tree<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let pairing = self.calls.pair(event);
        for call in pairing.abandoned {
            self.rows
                .close(call.mark.get(), |row| _ = row.text.put("  (no exit seen)"));
        }
        self.rows.has_tasks |= event.context.task != 0;
        let is_taken = self.filter.takes_call(event);
        let mut row = Row {
            time_ns: event.time_ns,
            lane: None,
            depth: pairing
                .around
                .last()
                .map_or(0, |call| call.mark.get().inner_depth),
            duration_ns: None,
            text: Line::default(),
            is_open: pairing.entered.is_some(),
        };
        if let Some(call) = pairing.entered {
            call.mark.set(Mark {
                row: is_taken.then(|| self.rows.next_number()),
                inner_depth: row.depth + usize::from(is_taken),
            });
        }
        match event.record() {
            Some(record) if record.point == Point::Return => {
                let call = pairing.returned;
                let mark = call.map(|call| call.mark.get()).unwrap_or_default();
                let duration_ns = call.map(|call| event.time_ns.saturating_sub(call.time_ns));
                let finish = |row: &mut Row| {
                    row.duration_ns = duration_ns;
                    put_result(&mut row.text, &record);
                };
                if self.rows.close(mark, finish) || !(is_taken || mark.row.is_some()) {
                    return self.rows.print_ready();
                }
                row.text.put("... ").put(&self.titles[record.probe_index]);
                finish(&mut row);
                row.text.put(if call.is_some() {
                    ""
                } else {
                    "  (no entry seen)"
                });
            }
            _ if !is_taken => return Ok(()),
            Some(record) => {
                row.text
                    .put(&self.titles[record.probe_index])
                    .readable_arguments(&record);
            }
            None => _ = row.text.put("-- ").put(&describe_gap(event)).put(" --"),
        }
        row.lane = event.record().map(|_| Lane::of(&event.context));
        self.rows.waiting_bytes += row.text.size();
        self.rows.waiting.push_back(row);
        self.rows.print_ready()
    }

    fn detail(&self) -> Detail {
        Detail::Listing
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.rows.waiting.is_empty() {
            self.rows.print_first()?;
        }
        self.rows.line.flush(self.rows.out)
    }
}

fn put_result(text: &mut Line, exit: &Record<'_>) {
    for result in exit.arguments() {
        text.put(" = ").argument(&result, Style::Readable);
    }
    text.end_result(exit, " = ");
}

impl Rows<'_> {
    fn next_number(&self) -> u64 {
        self.printed + self.waiting.len() as u64
    }

    /// Completes a call's row. False if it has none, or that is printed already.
    fn close(&mut self, mark: Mark, complete: impl FnOnce(&mut Row)) -> bool {
        let Some(index) = mark.row.and_then(|number| number.checked_sub(self.printed)) else {
            return false;
        };
        let row = &mut self.waiting[index as usize];
        self.waiting_bytes -= row.text.size();
        complete(row);
        self.waiting_bytes += row.text.size();
        row.is_open = false;
        true
    }

    fn print_ready(&mut self) -> io::Result<()> {
        while self.waiting.front().is_some_and(|row| !row.is_open)
            || self.waiting.len() > MAX_WAITING_ROWS
            || self.waiting_bytes > MAX_WAITING_BYTES
        {
            self.print_first()?;
        }
        Ok(())
    }

    fn print_first(&mut self) -> io::Result<()> {
        let Some(row) = self.waiting.pop_front() else {
            return Ok(());
        };
        self.printed += 1;
        self.waiting_bytes -= row.text.size();
        let colour = match row.lane {
            None if self.is_coloured => GAP_COLOUR,
            Some(Lane::Interrupts(_)) if self.is_coloured => INTERRUPT_COLOUR,
            _ => "",
        };
        let line = &mut self.line;
        line.put(colour).clock_time(row.time_ns).put("  ");
        match row.duration_ns {
            Some(duration_ns) => line.duration(duration_ns),
            None => line.put("          "),
        };
        let mut used = ID_WIDTH;
        match row.lane {
            Some(Lane::Task(task)) => match self.trace.task_name(task) {
                Some(name) => {
                    let name = printable(&name);
                    used = name.chars().count();
                    line.put("  ").put(&name)
                }
                None => line.put("  ").hex(task.id.into(), ID_WIDTH),
            },
            Some(Lane::Cpu(cpu)) => match (self.has_tasks, self.has_many_cpus) {
                (false, _) => line.display(format_args!("  cpu {cpu:<4}")),
                (true, false) => line.put("  00000000"),
                (true, true) => line.display(format_args!("  0 cpu {cpu:<2}")),
            },
            Some(Lane::Interrupts(cpu)) => line.display(format_args!(" *irq {cpu:<4}")),
            None => line.put("          "),
        };
        for _ in used..self.width {
            line.put(" ");
        }
        for _ in 0..=row.depth.min(MAX_INDENT) {
            line.put("  ");
        }
        if row.depth > MAX_INDENT {
            line.put("[").integer(row.depth).put("] ");
        }
        line.append(&row.text)
            .put(if row.is_open { " ..." } else { "" });
        line.put(if colour.is_empty() { "" } else { PLAIN })
            .end(self.out)
    }
}
