//! What `tld check` has found, in words and as JSON.

use std::io::{self, Write};

use super::View;
use super::line::{Line, printable};
use super::notes::duration;
use crate::analysis::check::{
    Bug, Check, Deadlock, Doubt, Inversion, Leak, Limit, Link, Outcome, Overrun, Probes, Report,
};
use crate::decode::{CallSite, Event, Lane, Task, Trace, counted};

const LISTED_SUSPICIONS: usize = 8;

impl View for Check<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        Check::event(self, event);
        Ok(())
    }
}

pub struct Findings<'a> {
    pub trace: &'a Trace,
    pub limits: &'a [Limit],
    pub report: Report,
}

/// A bug as it is shown. Its text is not yet escaped.
#[derive(Default)]
struct Account<'a> {
    kind: &'static str,
    summary: String,
    evidence: Vec<String>,
    tasks: Vec<String>,
    objects: Vec<String>,
    function: Option<&'a str>,
    caller: Option<CallSite<'a>>,
    figures: Vec<(&'static str, u64)>,
}

/// A check, and what the trace lacks for it.
struct Need {
    bug: &'static str,
    lack: Option<String>,
}

impl<'a> Findings<'a> {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut line = Line::default();
        let file = shlex::try_quote(self.trace.file_name()).unwrap_or_default();
        for bug in &self.report.findings {
            let account = self.account(bug);
            line.put(&account.kind.replace('-', " ")).put(": ");
            line.name(&account.summary).end(out)?;
            for evidence in &account.evidence {
                line.put("    ").name(evidence).end(out)?;
            }
            line.put("    see: tld report ").name(&file);
            line.display(format_args!(" {} +20 --format tree\n", bug.record()));
            line.end(out)?;
        }
        let made = self.needs().into_iter().filter(|need| need.lack.is_none());
        let mut made: Vec<_> = made.map(|need| need.bug.to_owned()).collect();
        made.extend((!self.limits.is_empty()).then(|| "limits".into()));
        let summary = match self.report.findings.len() {
            _ if made.is_empty() => "nothing was checked".into(),
            0 => format!("no findings; checked {}", listed(&made)),
            count => format!(
                "{}; checked {}",
                counted(count as u64, "finding"),
                listed(&made)
            ),
        };
        line.put(&summary).end(out)?;
        line.flush(out)
    }

    /// One object a line.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut line = Line::default();
        for bug in &self.report.findings {
            let account = self.account(bug);
            line.put("{\"kind\":").json_string(account.kind);
            line.put(",\"record\":").integer(bug.record());
            for (key, names) in [("tasks", &account.tasks), ("objects", &account.objects)] {
                if !names.is_empty() {
                    put_list(&mut line, key, names);
                }
            }
            if let Some(function) = account.function {
                line.put(",\"function\":").json_string(function);
            }
            if account.caller.is_some() {
                line.put(",\"caller\":").json_caller(account.caller);
            }
            for (key, figure) in &account.figures {
                line.display(format_args!(",\"{key}\":{figure}"));
            }
            line.put(",\"summary\":").json_string(&account.summary);
            put_list(&mut line, "evidence", &account.evidence);
            line.put("}").end(out)?;
        }
        line.flush(out)
    }

    /// What was not checked, and what is only suspected. It is for standard error.
    pub fn notes(&self) -> String {
        let report = &self.report;
        let unmet = |need: Need| Some(format!("{} were not checked: {}", need.bug, need.lack?));
        let mut notes: Vec<_> = self.needs().into_iter().filter_map(unmet).collect();
        if notes.iter().any(|note| note.contains("link with --trace")) {
            notes.push("if the link had those flags, the program calls no such function or has no kernel that tld knows".into());
        }
        if report.lacks_start {
            notes.push("the run's start is gone, and with it any bug that happened then; to keep it, link with --mode stop or a larger --buffer-size".into());
        }
        if report.skipped_records > 0 {
            let records = counted(report.skipped_records, "record");
            notes.push(format!("locks and the heap were not followed through {records} beside which others are missing"));
        }
        for &index in &report.idle_limits {
            let pattern = self.limits[index].pattern.as_str();
            notes.push(format!(
                "no call of `{pattern}` has a duration, so its limit was not tested"
            ));
        }
        if report.untimed_calls > 0 {
            let calls = counted(report.untimed_calls, "call");
            notes.push(format!(
                "no limit was tested on {calls} with no recorded exit"
            ));
        }
        for (bug, doubt) in report.suspicions.iter().take(LISTED_SUSPICIONS) {
            let Account { kind, summary, .. } = self.account(bug);
            let doubt = match doubt {
                Doubt::Gap => "records are missing that could undo it; try a larger --buffer-size",
                Doubt::Timeout => "a wait in it has a timeout",
            };
            let (kind, record) = (kind.replace('-', " "), bug.record());
            notes.push(format!(
                "possible {kind} at record {record}: {summary}; it is no finding, as {doubt}"
            ));
        }
        let unlisted = report.suspicions.len().saturating_sub(LISTED_SUSPICIONS);
        notes.extend((unlisted > 0).then(|| format!("and {unlisted} more that are only possible")));
        (notes
            .iter()
            .map(|note| format!("note: {}\n", printable(note))))
        .collect()
    }

    fn needs(&self) -> [Need; 3] {
        let has = Probes::of(self.trace);
        let link_with = |needed: &[(bool, &str)]| {
            let lacking = needed.iter().filter(|(is_there, _)| !is_there);
            let flags: Vec<_> = lacking.map(|(_, flag)| *flag).collect();
            (!flags.is_empty()).then(|| format!("link with {}", flags.join(" ")))
        };
        let locks = (has.locks, "--trace 'lockstat:*'");
        let inversions = match link_with(&[(has.schedule, "--trace 'sched:*'"), locks]) {
            Some(_) if !has.schedule && self.trace.is_of_process() => {
                Some("they need sched:*, which a Linux program does not have".into())
            }
            None if !self.report.has_priorities => Some("no record has a task's priority".into()),
            lack => lack,
        };
        let leaks = link_with(&[
            (has.heap, "--trace 'heap:*'"),
            (has.callers, "--callers 'heap:*'"),
        ]);
        [
            ("deadlocks", link_with(&[locks])),
            ("priority inversions", inversions),
            ("leaks", leaks),
        ]
        .map(|(bug, lack)| Need { bug, lack })
    }

    fn account(&self, bug: &Bug) -> Account<'a> {
        match bug {
            Bug::Deadlock(deadlock) => self.deadlock(deadlock),
            Bug::Inversion(inversion) => self.inversion(inversion),
            Bug::Leak(leak) => self.leak(leak),
            Bug::Limit(overrun) => self.overrun(overrun),
        }
    }

    fn deadlock(&self, deadlock: &Deadlock) -> Account<'a> {
        let cycle = || deadlock.cycle.iter().rev();
        let tasks: Vec<_> = cycle().map(|link| self.task(link.waiter)).collect();
        let objects: Vec<_> = cycle().map(|link| self.lock(link)).collect();
        let mut evidence: Vec<_> = cycle().map(|link| self.link(link)).collect();
        if let Outcome::Broken { task, record } = deadlock.outcome {
            let task = self.task(task);
            evidence.push(format!(
                "it ended only when the wait of {task} was refused or cut short, at record {record}"
            ));
        }
        evidence.extend(
            (deadlock.count > 1).then(|| format!("this happened {} times", deadlock.count)),
        );
        Account {
            kind: "deadlock",
            summary: match &tasks[..] {
                [task] => format!("{task} waits for {}, which it holds itself", objects[0]),
                _ => format!("{} wait for each other's locks", listed(&tasks)),
            },
            evidence,
            tasks,
            objects,
            figures: vec![("count", deadlock.count)],
            ..Account::default()
        }
    }

    fn inversion(&self, inversion: &Inversion) -> Account<'a> {
        let Inversion {
            chain,
            waiter_priority,
            holder_priority,
            count,
            ..
        } = inversion;
        let (waiter, holder) = (self.task(chain[0].waiter), self.task(inversion.holder()));
        let runners: Vec<_> = inversion
            .runners
            .iter()
            .map(|runner| self.task(runner.task))
            .collect();
        let mut evidence: Vec<_> = chain.iter().map(|link| self.link(link)).collect();
        evidence.push(format!(
            "{waiter} has priority {waiter_priority}, and {holder} was ready to run at priority {holder_priority}"
        ));
        evidence.extend(
            inversion
                .runners
                .iter()
                .zip(&runners)
                .map(|(runner, name)| {
                    let (priority, time, record) =
                        (runner.priority, duration(runner.ran_ns), runner.record);
                    format!(
                        "{name} ran instead for {time} at priority {priority}, from record {record}"
                    )
                }),
        );
        evidence.extend((*count > 1).then(|| format!("this is the worst of {count} times")));
        let (waited, lock) = (duration(inversion.waited_ns), self.lock(&chain[0]));
        let holders = chain.iter().map(|link| self.task(link.holder));
        Account {
            kind: "priority-inversion",
            summary: format!(
                "{waiter} waited {waited} for {lock}, while {} kept {holder} from running",
                listed(&runners)
            ),
            evidence,
            tasks: [waiter].into_iter().chain(holders).chain(runners).collect(),
            objects: chain.iter().map(|link| self.lock(link)).collect(),
            figures: vec![
                ("count", *count),
                ("waited_ns", inversion.waited_ns),
                ("inverted_ns", inversion.inverted_ns()),
            ],
            ..Account::default()
        }
    }

    fn leak(&self, leak: &Leak) -> Account<'a> {
        let caller = leak.site.caller.and_then(|id| self.trace.call_site(id));
        let place = caller.map_or("a caller that is not known".into(), |site| site.to_string());
        let function = self.trace.titles[leak.site.probe_index].as_str();
        let tasks = self.lanes(&leak.lanes);
        let (blocks, bytes) = (counted(leak.blocks, "block"), counted(leak.bytes, "byte"));
        let (all, time) = (
            leak.allocations,
            duration(leak.to_ns.saturating_sub(leak.from_ns)),
        );
        let by = if tasks.is_empty() {
            String::new()
        } else {
            format!(" by {}", listed(&tasks))
        };
        Account {
            kind: "leak",
            summary: format!("the live blocks from {place} keep growing"),
            evidence: vec![
                format!("{blocks} of {all} from {function} are never freed: {bytes}, over {time}"),
                format!("one of them was allocated{by} at record {}", leak.record),
            ],
            tasks,
            function: Some(function),
            caller,
            figures: vec![("count", leak.blocks), ("bytes", leak.bytes)],
            ..Account::default()
        }
    }

    fn overrun(&self, overrun: &Overrun) -> Account<'a> {
        let function = self.trace.titles[overrun.probe_index].as_str();
        let (time, limit) = (duration(overrun.duration_ns), duration(overrun.most_ns));
        let (lane, record) = (self.trace.lane_name(overrun.lane), overrun.record);
        let caller = overrun.caller.and_then(|id| self.trace.call_site(id));
        let from = caller.map_or(String::new(), |site| format!(" from {site}"));
        let (took, rest) = match overrun.self_ns {
            Some(self_ns) => ("took", format!("its self time is {}", duration(self_ns))),
            None => (
                "had taken",
                "it had not returned when the trace ended".into(),
            ),
        };
        Account {
            kind: "limit",
            summary: format!("{function} {took} {time}, which is over its limit of {limit}"),
            evidence: vec![
                format!("that call was made in {lane}{from} at record {record}, and {rest}"),
                format!(
                    "{} of {} took too long",
                    overrun.count,
                    counted(overrun.calls, "call")
                ),
            ],
            tasks: self.lanes(&[overrun.lane]),
            function: Some(function),
            caller,
            figures: vec![
                ("count", overrun.count),
                ("duration_ns", overrun.duration_ns),
                ("limit_ns", overrun.most_ns),
            ],
            ..Account::default()
        }
    }

    fn link(&self, link: &Link) -> String {
        let (waiter, lock, holder) = (
            self.task(link.waiter),
            self.lock(link),
            self.task(link.holder),
        );
        let what = if link.is_condition {
            "a condition and then "
        } else {
            ""
        };
        let (waits, took) = (link.wait_record, link.hold_record);
        format!(
            "{waiter} waits for {what}{lock} from record {waits}; {holder} took it at record {took}"
        )
    }

    fn task(&self, task: Task) -> String {
        self.trace.lane_name(Lane::Task(task))
    }

    /// The names of those that are tasks.
    fn lanes(&self, lanes: &[Lane]) -> Vec<String> {
        let tasks = lanes.iter().filter(|lane| matches!(lane, Lane::Task(_)));
        tasks.map(|&lane| self.trace.lane_name(lane)).collect()
    }

    fn lock(&self, link: &Link) -> String {
        self.trace.object_name(link.lock, link.since_ns)
    }
}

fn put_list(line: &mut Line, key: &str, texts: &[String]) {
    line.put(",").json_string(key).put(":[");
    for (index, text) in texts.iter().enumerate() {
        line.put(if index > 0 { "," } else { "" }).json_string(text);
    }
    line.put("]");
}

/// "a, b and c"
fn listed(names: &[String]) -> String {
    match names {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => names.concat(),
    }
}
