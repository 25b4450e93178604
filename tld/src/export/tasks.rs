//! The rows of `tld tasks`, as a table, JSON or CSV.

use std::io::{self, Write};

use super::View;
use super::line::Line;
use super::table::inert;
use crate::analysis::usage::{Times, Usage, User};
use crate::decode::{Event, Lane, Trace};

/// The key of each figure, and its heading in the table.
const COLUMNS: [(&str, &str); 7] = [
    ("running_ns", "running"),
    ("ready_ns", "ready"),
    ("blocked_ns", "blocked"),
    ("switches", "switches"),
    ("worst_latency_ns", "worst latency"),
    ("worst_latency_record", "record"),
    ("priority", "priority"),
];

impl View for Usage<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        Usage::event(self, event);
        Ok(())
    }

    fn caveat(&self) -> Option<String> {
        let caveat = if !self.has_switched() {
            "no sched:switch was recorded, so a task counts as running until another makes a record"
        } else if self.has_polls() {
            "an async task runs while it is polled; whether it is ready or blocked in between is not known"
        } else if !self.has_states() {
            "without sched:block and sched:wake, ready cannot be told from blocked; link with --trace 'sched:*'"
        } else {
            return None;
        };
        Some(caveat.into())
    }
}

pub struct TaskTable(Vec<Row>);

struct Row {
    /// An interrupt has none.
    task: Option<u32>,
    name: String,
    is_idle: bool,
    /// Of all the time that the trace shows, on all CPUs.
    share: f64,
    figures: [Option<u64>; COLUMNS.len()],
}

impl TaskTable {
    pub fn new(trace: &Trace, usage: &mut Usage<'_>) -> Self {
        let (rows, has_states) = (usage.finish(), usage.has_states());
        let all_ns: f64 = rows.iter().map(|(_, times)| times.running_ns as f64).sum();
        let row = |(user, times): (User, Times)| {
            let (task, name) = match user {
                User::Task(task) => (Some(task.id), trace.lane_name(Lane::Task(task))),
                User::Interrupt(probe) => (None, trace.titles[probe].clone()),
                User::Executor => (Some(0), "(executor, or asleep)".into()),
            };
            let if_known = |figure: Option<u64>| figure.filter(|_| has_states && task.is_some());
            Row {
                task,
                name,
                is_idle: matches!(user, User::Task(task) if trace.is_idle(task)),
                share: times.running_ns as f64 / all_ns.max(1.0),
                figures: [
                    Some(times.running_ns),
                    if_known(Some(times.ready_ns)),
                    if_known(Some(times.blocked_ns)),
                    Some(times.switches),
                    if_known(times.worst_latency.map(|(ns, _)| ns)),
                    if_known(times.worst_latency.map(|(_, record)| record)),
                    times.priority.map(u64::from),
                ],
            }
        };
        Self(rows.into_iter().map(row).collect())
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let cells = |row: &Row| {
            let figures = COLUMNS.iter().zip(row.figures);
            let figures = figures.map(|((key, _), figure)| match figure {
                Some(ns) if key.ends_with("_ns") => Line::make(|line| _ = line.duration(ns)),
                Some(number) => number.to_string(),
                None => "-".into(),
            });
            let id = row
                .task
                .map_or("interrupt".into(), |id| format!("{id:08x}"));
            let share = format!("{:.1}%", 100.0 * row.share);
            [share].into_iter().chain(figures).chain([id]).collect()
        };
        let headings = ["cpu"]
            .into_iter()
            .chain(COLUMNS.map(|(_, heading)| heading));
        let mut lines: Vec<(Vec<String>, &str)> =
            vec![(headings.chain(["id"]).map(String::from).collect(), "task")];
        lines.extend(self.0.iter().map(|row| (cells(row), row.name.as_str())));
        let width = |column: usize| lines.iter().map(|(cells, _)| cells[column].len()).max();
        let widths: Vec<_> = (0..lines[0].0.len()).filter_map(width).collect();
        let mut line = Line::default();
        for (cells, name) in &lines {
            for (cell, width) in cells.iter().zip(&widths) {
                line.display(format_args!("{cell:>width$}  "));
            }
            line.name(name).end(out)?;
        }
        line.flush(out)
    }

    /// One object a line.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let or_null = |number: Option<u64>| number.map_or("null".into(), |it| it.to_string());
        let mut line = Line::default();
        for row in &self.0 {
            line.put("{\"task\":")
                .put(&or_null(row.task.map(u64::from)));
            line.put(",\"name\":").json_string(&row.name);
            let (irq, idle, share) = (row.task.is_none(), row.is_idle, row.share);
            line.display(format_args!(
                ",\"irq\":{irq},\"idle\":{idle},\"share\":{share:.6}"
            ));
            for ((key, _), figure) in COLUMNS.iter().zip(row.figures) {
                line.display(format_args!(",\"{key}\":{}", or_null(figure)));
            }
            line.put("}").end(out)?;
        }
        line.flush(out)
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let or_empty = |number: Option<u64>| number.map_or(String::new(), |it| it.to_string());
        let mut writer = csv::Writer::from_writer(Vec::new());
        let keys = COLUMNS.map(|(key, _)| key);
        writer.write_record(
            ["task", "name", "irq", "idle", "share"]
                .into_iter()
                .chain(keys),
        )?;
        for row in &self.0 {
            let first = [
                or_empty(row.task.map(u64::from)),
                inert(&row.name),
                row.task.is_none().to_string(),
                row.is_idle.to_string(),
                format!("{:.6}", row.share),
            ];
            writer.write_record(first.into_iter().chain(row.figures.map(or_empty)))?;
        }
        out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }
}
