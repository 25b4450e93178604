//! A table of the functions and tasks that are busiest just now.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use super::filter::Filter;
use super::line::{Line, printable};
use super::notes::unrecorded_switches;
use crate::decode::{Calls, Event, Lane, Trace};
use crate::select::Point;

/// How long it takes for a call to count half as much towards what is recent.
const HALF_LIFE: Duration = Duration::from_secs(1);
/// Beyond this many tasks, the least busy are forgotten.
const MAX_TASKS: usize = 256;

/// Each column's heading, its width, and the narrowest screen on which it leaves room for the names.
const COLUMNS: [(&str, usize, usize); 6] = [
    ("share", 6, 0),
    ("calls/s", 8, 0),
    ("calls", 10, 76),
    ("self", 10, 96),
    ("mean", 10, 50),
    ("max", 10, 66),
];

pub struct Top<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    calls: Calls<'a>,
    functions: BTreeMap<usize, Tally>,
    tasks: BTreeMap<Lane, Tally>,
    /// The host's seconds, weighted as the recent figures are.
    recent_seconds: f64,
}

#[derive(Default)]
struct Tally {
    calls: u64,
    /// The calls that have a duration, and their times.
    timed: u64,
    sum_ns: u128,
    self_ns: u64,
    max_ns: u64,
    recent_calls: f64,
    recent_self_ns: f64,
}

impl<'a> Top<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter) -> Self {
        Self {
            trace,
            filter,
            calls: Calls::new(trace),
            functions: BTreeMap::new(),
            tasks: BTreeMap::new(),
            recent_seconds: 0.0,
        }
    }

    pub fn event(&mut self, event: &Event<'_>) {
        let returned = self.calls.pair(event).returned;
        let Some(record) = event.record().filter(|_| self.filter.takes_call(event)) else {
            return;
        };
        let function = self.functions.entry(record.probe_index).or_default();
        let task = self.tasks.entry(Lane::of(&event.context)).or_default();
        for tally in [function, task] {
            if record.point != Point::Return {
                tally.calls += 1;
                tally.recent_calls += 1.0;
            } else if let Some(call) = returned {
                let duration_ns = event.time_ns.saturating_sub(call.time_ns);
                tally.timed += 1;
                tally.sum_ns += u128::from(duration_ns);
                tally.max_ns = tally.max_ns.max(duration_ns);
                tally.self_ns = tally.self_ns.saturating_add(call.self_ns);
                tally.recent_self_ns += call.self_ns as f64;
            }
        }
    }

    /// The table for a screen of that size, `elapsed` after it was last made.
    pub fn lines(&mut self, elapsed: Duration, width: usize, height: usize) -> Vec<String> {
        self.recent_seconds += elapsed.as_secs_f64();
        let (functions, tasks) = (busiest(&self.functions), busiest(&self.tasks));
        let caveat = unrecorded_switches(self.trace, &self.calls);
        // Two headings and a blank line.
        let rows = height.saturating_sub(3 + caveat.iter().len());
        let task_rows = tasks
            .len()
            .min(rows.div_ceil(3).max(rows.saturating_sub(functions.len())));
        let title = |probe: usize| printable(&self.trace.titles[probe]);
        let mut lines = self.section("function", &functions, (width, rows - task_rows), title);
        lines.push(String::new());
        lines.extend(self.section("task", &tasks, (width, task_rows), |lane| {
            printable(&self.trace.lane_name(lane))
        }));
        lines.extend(caveat.map(|caveat| format!("note: {caveat}")));

        let forgotten: Vec<Lane> = tasks
            .iter()
            .skip(MAX_TASKS)
            .map(|&(lane, _)| lane)
            .collect();
        forgotten
            .iter()
            .for_each(|lane| _ = self.tasks.remove(lane));
        let weight = 0.5f64.powf(elapsed.div_duration_f64(HALF_LIFE));
        self.recent_seconds *= weight;
        for tally in self.functions.values_mut().chain(self.tasks.values_mut()) {
            tally.recent_calls *= weight;
            tally.recent_self_ns *= weight;
        }
        lines
    }

    fn section<K: Copy>(
        &self,
        noun: &str,
        tallies: &[(K, &Tally)],
        (width, rows): (usize, usize),
        name: impl Fn(K) -> String,
    ) -> Vec<String> {
        let all_ns: f64 = tallies.iter().map(|(_, tally)| tally.recent_self_ns).sum();
        let join = |cells: [String; 6], name: &str| {
            let columns = COLUMNS
                .iter()
                .zip(cells)
                .filter(|((.., least), _)| width >= *least);
            let cells = columns.map(|((_, room, _), cell)| format!("{cell:>room$} "));
            format!("{} {name}", cells.collect::<String>())
        };
        let row = |&(key, tally): &(K, &Tally)| {
            let mean_ns = tally.sum_ns.checked_div(tally.timed.into());
            let time =
                |ns| mean_ns.map_or("-".into(), |_| Line::make(|line| _ = line.duration(ns)));
            let cells = [
                format!(
                    "{:.1}%",
                    100.0 * tally.recent_self_ns / all_ns.max(f64::MIN_POSITIVE)
                ),
                format!("{:.0}", tally.recent_calls / self.recent_seconds.max(0.01)),
                tally.calls.to_string(),
                time(tally.self_ns),
                time(mean_ns.unwrap_or(0) as u64),
                time(tally.max_ns),
            ];
            join(cells, &name(key))
        };
        let mut heading = join(COLUMNS.map(|(heading, ..)| heading.into()), noun);
        if tallies.len() > rows {
            heading += &format!(" ({rows} of {})", tallies.len());
        }
        let rows = tallies.iter().take(rows).map(row);
        [heading].into_iter().chain(rows).collect()
    }
}

fn busiest<K: Copy>(tallies: &BTreeMap<K, Tally>) -> Vec<(K, &Tally)> {
    let mut sorted: Vec<_> = tallies.iter().map(|(&key, tally)| (key, tally)).collect();
    let load = |tally: &Tally| (tally.recent_self_ns, tally.recent_calls, tally.self_ns);
    sorted.sort_by(|(_, one), (_, other)| {
        load(other)
            .partial_cmp(&load(one))
            .unwrap_or(Ordering::Equal)
    });
    sorted
}
