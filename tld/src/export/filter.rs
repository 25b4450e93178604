//! Which records a view shows.

use std::cell::{Cell, OnceCell};
use std::ops::RangeInclusive;

use crate::decode::{Call, Context, Event, EventKind, TaskNames, Trace};
use crate::error::{Error, Result};
use crate::schema::{Probe, Schema, providers};
use crate::select::{Levels, Pattern, Point};

/// What the user asked for. An empty list takes everything.
#[derive(Clone, Default)]
pub struct Selection {
    pub patterns: Vec<Pattern>,
    pub levels: Levels,
    pub tasks: Vec<u32>,
    /// Tasks are taken by either.
    pub task_names: Vec<String>,
    pub cpus: Vec<u16>,
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
    pub records: Option<RangeInclusive<u64>>,
    pub within: Vec<Pattern>,
    pub depth: Option<usize>,
    pub min_duration_ns: Option<u64>,
}

/// A [`Selection`] made ready for one trace.
pub struct Filter {
    /// By probe: whether its entry (or the static probe) and its exit are taken.
    points: Vec<[bool; 2]>,
    tasks: Vec<u32>,
    task_names: Vec<String>,
    known_names: OnceCell<TaskNames>,
    cpus: Vec<u16>,
    /// On a board, loss belongs to a CPU. On Linux it belongs to a thread that may have moved.
    gaps_have_cpu: bool,
    times: RangeInclusive<u64>,
    records: RangeInclusive<u64>,
    /// By probe, whether `--within` names it.
    pub(super) within: Option<Vec<bool>>,
    pub(super) depth: Option<usize>,
    pub(super) min_duration_ns: Option<u64>,
    /// What [`Nesting`](super::nesting::Nesting) made of those three for the latest record.
    pub(super) is_well_nested: Cell<bool>,
}

impl Selection {
    /// Refuses a pattern that matches no probe of any of the schemas.
    pub fn check(&self, schemas: &[&Schema]) -> Result<()> {
        let probes = || schemas.iter().flat_map(|schema| &schema.probes);
        for pattern in self.patterns.iter().chain(&self.within) {
            let parts = pattern.among(probes().map(|probe| probe.provider.as_str()));
            let has_point =
                |points: &[Point]| points.iter().any(|&point| parts.matches_point(point));
            if !probes().any(|probe| probe.matches(&parts) && has_point(probe.points())) {
                let typed = pattern.as_str();
                return Err(Error::new(format!("no probe in this trace matches `{typed}`"))
                    .help("a pattern is NAME, PROVIDER:NAME or PROVIDER:FUNCTION:entry, with * and ?")
                    .suggest(typed, probes().map(|probe| probe.name.as_str())));
            }
        }
        Ok(())
    }

    pub fn filter(&self, schema: &Schema) -> Filter {
        let [patterns, roots] = [&self.patterns, &self.within].map(|list| {
            let parts = list
                .iter()
                .map(|pattern| pattern.among(providers(&schema.probes)));
            parts.collect::<Vec<_>>()
        });
        let points = schema.probes.iter().map(|probe| {
            [probe.points()[0], Point::Return].map(|point| {
                let mut matching = patterns.iter().filter(|parts| parts.matches_point(point));
                self.levels.contains(probe.level)
                    && probe.points().contains(&point)
                    && (patterns.is_empty() || matching.any(|parts| probe.matches(parts)))
            })
        });
        let is_root = |probe: &Probe| roots.iter().any(|parts| probe.matches(parts));
        Filter {
            within: (!roots.is_empty()).then(|| schema.probes.iter().map(is_root).collect()),
            depth: self.depth,
            min_duration_ns: self.min_duration_ns,
            is_well_nested: Cell::new(true),
            points: points.collect(),
            tasks: self.tasks.clone(),
            task_names: self.task_names.clone(),
            known_names: OnceCell::new(),
            cpus: self.cpus.clone(),
            gaps_have_cpu: schema.rings.cpus > 0,
            times: self.from_ns.unwrap_or(0)..=self.to_ns.unwrap_or(u64::MAX),
            records: self.records.clone().unwrap_or(0..=u64::MAX),
        }
    }
}

impl Filter {
    /// Gives it the names of the trace's tasks, which grow as that is read.
    pub fn meet(&self, trace: &Trace) {
        if !self.task_names.is_empty() {
            self.known_names.get_or_init(|| trace.task_names());
        }
    }

    /// Once the trace has been read, refuses a name that none of its tasks had.
    pub fn check_task_names(&self) -> Result<()> {
        let known = self.known_names.get().map(TaskNames::all);
        let known = known.iter().flatten().map(|name| &**name);
        let mut unknown = self.task_names.iter();
        let Some(typed) = unknown.find(|typed| known.clone().all(|name| name != *typed)) else {
            return Ok(());
        };
        let help = "give a name that `tld stats --by-task` shows, or a number such as 0x0a010002";
        let error = Error::new(format!("no task in this trace is called `{typed}`"));
        Err(error.help(help).suggest(typed, known))
    }

    /// Loss is taken whatever the pattern or task, as nobody knows what the lost records were.
    #[inline]
    pub fn takes(&self, event: &Event<'_>) -> bool {
        let is_wanted = match event.kind {
            EventKind::Record(record) => {
                self.points[record.probe_index][usize::from(record.point == Point::Return)]
                    && self.is_well_nested.get()
                    && self.takes_context(&event.context)
            }
            _ => !self.gaps_have_cpu || allows(&self.cpus, &event.context.cpu),
        };
        is_wanted && self.spans(event)
    }

    /// For views of whole calls, where a pattern that takes either end takes both.
    #[inline]
    pub fn takes_call(&self, event: &Event<'_>) -> bool {
        match event.kind {
            EventKind::Record(record) => {
                self.takes_probe(record.probe_index)
                    && self.takes_context(&event.context)
                    && self.spans(event)
            }
            _ => self.takes(event),
        }
    }

    /// Whether the latest record passes, of this probe, whatever its time and context.
    #[inline]
    pub fn takes_probe(&self, probe_index: usize) -> bool {
        self.points[probe_index] != [false; 2] && self.is_well_nested.get()
    }

    /// Whether a call that has not returned is of a chosen probe, task and CPU.
    pub fn takes_open(&self, call: &Call<'_>) -> bool {
        self.points[call.probe_index] != [false; 2] && self.takes_context(&call.context)
    }

    /// Whether a call began in a chosen task and CPU, and all of it is in the time window.
    #[inline]
    pub fn holds<M>(&self, call: &Call<'_, M>, exit: &Event<'_>) -> bool {
        self.takes_context(&call.context) && self.times.contains(&call.time_ns) && self.spans(exit)
    }

    /// The part of a stretch of time that is in the window, if its task and CPU are chosen.
    pub fn clip(&self, context: &Context, from_ns: u64, to_ns: u64) -> Option<(u64, u64)> {
        let (from_ns, to_ns) = (
            from_ns.max(*self.times.start()),
            to_ns.min(*self.times.end()),
        );
        (from_ns <= to_ns && self.takes_context(context)).then_some((from_ns, to_ns))
    }

    pub fn depends_on_time(&self) -> bool {
        self.times != (0..=u64::MAX) || self.min_duration_ns.is_some()
    }

    /// Whether nothing from `event` on is in the range of records.
    #[inline]
    pub fn is_past(&self, event: &Event<'_>) -> bool {
        event.number > *self.records.end()
    }

    #[inline]
    fn spans(&self, event: &Event<'_>) -> bool {
        self.times.contains(&event.time_ns) && self.records.contains(&event.number)
    }

    #[inline]
    fn takes_context(&self, context: &Context) -> bool {
        let takes_task = match self.known_names.get() {
            None => allows(&self.tasks, &context.task),
            Some(known) => {
                let is_wanted = |name: &str| self.task_names.iter().any(|it| it == name);
                self.tasks.contains(&context.task) || known.has(context.task(), is_wanted)
            }
        };
        takes_task && allows(&self.cpus, &context.cpu)
    }
}

#[inline]
fn allows<T: PartialEq>(list: &[T], item: &T) -> bool {
    list.is_empty() || list.contains(item)
}
