//! Statistics as a table, JSON or CSV, alone or against those of another trace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::line::{Line, printable};
use super::stats::{Figures, Subject, Times};
use crate::decode::Lane;

/// A figure that a row has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Calls,
    Untimed,
    Total,
    SelfTime,
    Min,
    Mean,
    Median,
    P99,
    Max,
    Slowest,
}

impl Column {
    const ALL: [Self; 10] = [
        Self::Calls,
        Self::Untimed,
        Self::Total,
        Self::SelfTime,
        Self::Min,
        Self::Mean,
        Self::Median,
        Self::P99,
        Self::Max,
        Self::Slowest,
    ];

    /// Those that a table has room to compare.
    const COMPARED: [Self; 4] = [Self::Calls, Self::Total, Self::SelfTime, Self::Mean];

    fn key(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Untimed => "untimed",
            Self::Total => "total_ns",
            Self::SelfTime => "self_ns",
            Self::Min => "min_ns",
            Self::Mean => "mean_ns",
            Self::Median => "median_ns",
            Self::P99 => "p99_ns",
            Self::Max => "max_ns",
            Self::Slowest => "slowest_record",
        }
    }

    fn heading(self) -> String {
        self.key().split('_').take(1).collect()
    }

    fn of(self, figures: &Figures) -> Option<u64> {
        let time = |pick: fn(Times) -> u64| figures.times.map(pick);
        match self {
            Self::Calls => Some(figures.calls),
            Self::Untimed => Some(figures.untimed),
            Self::Total => time(|times| times.total_ns),
            Self::SelfTime => time(|times| times.self_ns),
            Self::Min => time(|times| times.min_ns),
            Self::Mean => time(|times| times.mean_ns),
            Self::Median => time(|times| times.median_ns),
            Self::P99 => time(|times| times.p99_ns),
            Self::Max => time(|times| times.max_ns),
            Self::Slowest => time(|times| times.slowest_record),
        }
    }

    fn cell(self, figures: &Figures) -> String {
        match self.of(figures) {
            Some(ns) if self.key().ends_with("_ns") => Line::make(|line| _ = line.duration(ns)),
            Some(count) => count.to_string(),
            None => "-".into(),
        }
    }
}

/// The order of the rows. Figures go from the greatest down.
#[derive(Clone, Copy)]
pub enum Order {
    By(Column),
    Name,
    /// By how much the total differs from the other trace's.
    Change,
}

pub struct Table {
    rows: Vec<Row>,
    is_comparison: bool,
}

struct Row {
    subject: Subject,
    figures: Figures,
    other: Figures,
}

impl Table {
    /// A function that only one of two traces has gets no calls in the other.
    pub fn new(
        ours: Vec<(Subject, Figures)>,
        theirs: Option<Vec<(Subject, Figures)>>,
        order: Order,
    ) -> Self {
        let is_comparison = theirs.is_some();
        let mut theirs: BTreeMap<_, _> = theirs.into_iter().flatten().collect();
        let mut rows = Vec::new();
        for (subject, figures) in ours {
            let other = theirs.remove(&subject).unwrap_or_default();
            rows.push(Row {
                subject,
                figures,
                other,
            });
        }
        rows.extend(theirs.into_iter().map(|(subject, other)| Row {
            subject,
            figures: Figures::default(),
            other,
        }));
        rows.sort_by_cached_key(|row| {
            let total = |figures| Column::Total.of(figures).unwrap_or(0);
            let figure = match order {
                Order::By(column) => column.of(&row.figures),
                Order::Name => None,
                Order::Change => Some(total(&row.figures).abs_diff(total(&row.other))),
            };
            (Reverse(figure), row.subject.clone())
        });
        Self {
            rows,
            is_comparison,
        }
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        // Each column is its heading and its cells.
        let mut columns: Vec<Vec<String>> = Vec::new();
        let mut add = |heading: String, cell: &dyn Fn(&Row) -> String| {
            columns.push(
                [heading]
                    .into_iter()
                    .chain(self.rows.iter().map(cell))
                    .collect(),
            );
        };
        let has_untimed = self.rows.iter().any(|row| row.figures.untimed > 0);
        let shown = if self.is_comparison {
            &Column::COMPARED[..]
        } else {
            &Column::ALL[..]
        };
        for &column in shown
            .iter()
            .filter(|&&column| has_untimed || column != Column::Untimed)
        {
            add(column.heading(), &|row| column.cell(&row.figures));
            if self.is_comparison {
                add("other".into(), &|row| column.cell(&row.other));
                add("change".into(), &|row| {
                    change(column.of(&row.other), column.of(&row.figures))
                });
            }
        }
        if self.rows.iter().any(|row| row.subject.lane.is_some()) {
            add("task".into(), &|row| lane_name(&row.subject));
        }
        let width = |cells: &Vec<String>| cells.iter().map(String::len).max().unwrap_or(0);
        let widths: Vec<usize> = columns.iter().map(width).collect();
        let titles = self.told_apart(|subject| &subject.title);
        let mut line = Line::default();
        for (index, title) in ["function".into()].into_iter().chain(titles).enumerate() {
            for (cells, width) in columns.iter().zip(&widths) {
                line.display(format_args!("{:>width$}  ", cells[index]));
            }
            line.name(&title);
            let row = index.checked_sub(1).map(|index| &self.rows[index]);
            if let Some((caller, _)) = row.and_then(|row| row.subject.caller.as_ref()) {
                line.put(" from ").name(caller);
            }
            line.end(out)?;
        }
        line.flush(out)
    }

    /// Each row's `name`, and its symbol too if an overload has the same.
    fn told_apart(&self, name: impl Fn(&Subject) -> &String) -> Vec<String> {
        let subjects = self.rows.iter().map(|row| &row.subject);
        let mut symbols: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for subject in subjects.clone() {
            let namesakes = symbols.entry(&subject.title).or_default();
            namesakes.insert(&subject.symbol);
        }
        let label = |subject: &Subject| match &subject.symbol {
            Some(symbol) if symbols[&subject.title].len() > 1 => {
                format!("{} [{symbol}]", name(subject))
            }
            _ => name(subject).clone(),
        };
        subjects.map(label).collect()
    }

    /// One object a line.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let members = |figures: &Figures| {
            let member = |column: Column| {
                let figure = column
                    .of(figures)
                    .map_or("null".into(), |figure| figure.to_string());
                format!("\"{}\":{figure}", column.key())
            };
            Column::ALL.map(member).join(",")
        };
        let mut line = Line::default();
        for Row {
            subject,
            figures,
            other,
        } in &self.rows
        {
            line.put("{\"provider\":").json_string(&subject.provider);
            line.put(",\"name\":").json_string(&subject.name);
            if let Some(symbol) = &subject.symbol {
                line.put(",\"symbol\":").json_string(symbol);
            }
            line.json_definition(
                subject.file.as_deref(),
                subject.clone.as_deref(),
                &subject.also,
            );
            match subject.lane.as_ref().map(|(lane, _)| *lane) {
                Some(Lane::Task(task)) => line.put(",\"task\":").integer(task.id),
                Some(Lane::Cpu(cpu)) => line.put(",\"task\":0,\"cpu\":").integer(cpu),
                Some(Lane::Interrupts(cpu)) => line.put(",\"irq\":true,\"cpu\":").integer(cpu),
                None => &mut line,
            };
            if let Some(name) = &subject.task_name {
                line.put(",\"task_name\":").json_string(name);
            }
            if let Some((_, caller)) = &subject.caller {
                line.put(",\"caller\":").put(caller);
            }
            line.put(",").put(&members(figures));
            if self.is_comparison {
                line.put(",\"other\":{").put(&members(other)).put("}");
            }
            line.put("}").end(out)?;
        }
        line.flush(out)
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let has_lanes = self.rows.iter().any(|row| row.subject.lane.is_some());
        let sides = 1 + usize::from(self.is_comparison);
        let mut headings = vec!["provider".to_owned(), "name".to_owned()];
        headings.extend(has_lanes.then(|| "task".to_owned()));
        let has_callers = self.rows.iter().any(|row| row.subject.caller.is_some());
        headings.extend(has_callers.then(|| "caller".to_owned()));
        for prefix in &["", "other_"][..sides] {
            headings.extend(Column::ALL.map(|column| format!("{prefix}{}", column.key())));
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(headings)?;
        let names = self.told_apart(|subject| {
            let unqualified = subject.title.strip_prefix(&subject.provider);
            let is_static =
                unqualified.and_then(|rest| rest.strip_prefix(':')) == Some(&subject.name);
            if is_static {
                &subject.name
            } else {
                &subject.title
            }
        });
        for (row, name) in self.rows.iter().zip(names) {
            let mut cells = vec![inert(&row.subject.provider), inert(&name)];
            cells.extend(has_lanes.then(|| inert(&lane_name(&row.subject))));
            cells.extend(row.subject.caller.iter().map(|(caller, _)| inert(caller)));
            for side in &[&row.figures, &row.other][..sides] {
                let cell = |column: Column| column.of(side).map(|figure| figure.to_string());
                cells.extend(Column::ALL.map(|column| cell(column).unwrap_or_default()));
            }
            writer.write_record(cells)?;
        }
        out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }
}

fn lane_name(subject: &Subject) -> String {
    let named = subject.lane.as_ref();
    named.map(|(_, name)| printable(name)).unwrap_or_default()
}

fn change(from: Option<u64>, to: Option<u64>) -> String {
    match from.zip(to) {
        Some((from, to)) if from == to => "0%".into(),
        Some((from, to)) if from > 0 => format!("{:+.1}%", (to as f64 / from as f64 - 1.0) * 100.0),
        _ => "-".into(),
    }
}

/// Text that a spreadsheet will not run as a formula.
pub fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    [if is_formula { "'" } else { "" }, &printable(text)].concat()
}
