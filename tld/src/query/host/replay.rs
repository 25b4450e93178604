//! Runs a script over the records of a trace.

use std::io::{self, Write};
use std::rc::Rc;

use super::captured::Captured;
use super::doubts::Doubts;
use super::machine::Machine;
use super::moment::{Input, Moment, Name};
use super::output::{Format, Output};
use super::store::MAX_ROWS;
use crate::decode::{Calls, Event, EventKind, Trace, counted};
use crate::error::{Result, Warning};
use crate::export::View;
use crate::export::filter::Filter;
use crate::export::notes::Detail;
use crate::query::script::{Builtin, Clause, Script, Slot};
use crate::query::syntax::Syntax;
use crate::query::{Image, check};
use crate::schema::Schema;
use crate::select::Point;

/// The most bytes that are read of a string, unless the trace has captured longer ones.
const LONGEST_TEXT: u32 = 256;

/// Checks a script against the probes of a trace.
pub fn check_for(syntax: &Syntax, schema: &Schema) -> Result<Script> {
    let prints = schema.script.as_ref().map(|script| script.first_print);
    let probes = prints.and_then(|first| schema.probes.get(..first));
    let probes = probes.unwrap_or(&schema.probes);
    let fields = probes.iter().flat_map(|p| p.args.iter().chain(&p.ret));
    let captures = probes.iter().flat_map(|probe| &probe.extras.captures);
    let image = Image {
        probes,
        types: &schema.types,
        longest_text: (fields
            .map(|field| field.text)
            .chain(captures.map(|it| it.most)))
        .fold(LONGEST_TEXT, u32::max),
    };
    let source = &syntax.source;
    check(syntax, image, &mut Captured { schema, source })
}

/// A clause at one of its sites.
struct Binding<'a> {
    clause: &'a Clause,
    probe: Rc<[u8]>,
    inputs: Vec<Option<Input>>,
    /// It is on a return, and reads the arguments or the duration.
    needs_entry: bool,
    needs_result: bool,
}

pub struct Replay<'a> {
    trace: &'a Trace,
    filter: &'a Filter,
    script: &'a Script,
    machine: Machine<'a>,
    /// For each probe, those of its entry and then those of its return.
    bindings: Vec<[Vec<Binding<'a>>; 2]>,
    /// Only if some binding needs its entry, since pairing takes time.
    calls: Option<Calls<'a>>,
    time_ns: u64,
    /// Whether any record has been one that the script names.
    has_fired: bool,
    doubts: Doubts,
}

impl<'a> Replay<'a> {
    pub fn new(
        trace: &'a Trace,
        filter: &'a Filter,
        script: &'a Script,
        format: Format,
        out: &'a mut dyn Write,
    ) -> Self {
        let probes = &trace.schema.probes;
        let mut bindings: Vec<[Vec<_>; 2]> = probes.iter().map(|_| Default::default()).collect();
        let (mut calls, files) = (None, trace.schema.distinguishing_files());
        for clause in &script.clauses {
            for (index, site) in clause.sites.iter().enumerate() {
                let is_return = site.point == Point::Return;
                let slots: Vec<_> = clause.slots(index).collect();
                let probe = &probes[site.probe];
                let input =
                    |slot: &Option<Slot>| Input::new((*slot)?, probe, script, &trace.schema);
                let inputs: Vec<_> = slots.iter().map(input).collect();
                let reads_arguments = inputs.iter().flatten().any(Input::needs_entry);
                let needs_entry = is_return && (reads_arguments || clause.uses(Builtin::Duration));
                if needs_entry {
                    calls.get_or_insert_with(|| Calls::new(trace));
                }
                bindings[site.probe][usize::from(is_return)].push(Binding {
                    clause,
                    probe: probe
                        .full_name_in(files[site.probe], site.point)
                        .as_bytes()
                        .into(),
                    needs_result: slots.contains(&Some(Slot::Result)) && probe.ret.is_some(),
                    inputs,
                    needs_entry,
                });
            }
        }
        let mut machine = Machine::new(script, Output::new(trace, format, out));
        let doubts = Doubts::default();
        machine.begin(&Moment::outside(trace, "BEGIN", 0, &doubts));
        Self {
            trace,
            filter,
            script,
            machine,
            bindings,
            calls,
            time_ns: 0,
            has_fired: false,
            doubts,
        }
    }

    /// Why the figures may be incomplete.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.doubts.warnings();
        if self.trace.schema.script.is_some() {
            let message =
                "this program was linked with a script, so the trace may lack these calls";
            warnings.push(Warning::new(message).help("it has only what --trace selected"));
        } else if !self.has_fired
            && !self.machine.has_exited
            && self.bindings.iter().flatten().any(|at| !at.is_empty())
        {
            let message = "the trace has no record of the probes that this program names";
            warnings.push(Warning::new(message).help("they never fired, or were not enabled"));
        }
        for (table, rows) in self.script.tables.iter().zip(&self.machine.tables) {
            if rows.dropped > 0 {
                let (name, dropped) = (&table.name, counted(rows.dropped, "update"));
                let message = format!("`{name}` is incomplete: it had no room for {dropped}");
                warnings.push(Warning::new(message).help(format!("a table has {MAX_ROWS} rows")));
            }
        }
        warnings
    }
}

impl View for Replay<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        let call = self
            .calls
            .as_mut()
            .and_then(|calls| calls.pair(event).returned);
        self.time_ns = event.time_ns;
        let record = match event.kind {
            EventKind::Record(record) => record,
            EventKind::Lost(count) => {
                self.doubts.lost = self.doubts.lost.saturating_add(count);
                return Ok(());
            }
            EventKind::Pause | EventKind::Reset => {
                self.doubts.pauses += 1;
                return Ok(());
            }
        };
        let bindings =
            &self.bindings[record.probe_index][usize::from(record.point == Point::Return)];
        if bindings.is_empty() || !self.filter.takes(event) {
            return Ok(());
        }
        self.has_fired = true;
        let (mut lacks_entry, mut lacks_result) = (false, false);
        for binding in bindings {
            if binding.needs_entry && call.is_none() {
                lacks_entry = true;
                continue;
            }
            if binding.needs_result && record.has_lost_result() {
                lacks_result = true;
                continue;
            }
            let moment = Moment {
                trace: self.trace,
                probe: Name::Shared(&binding.probe),
                time_ns: event.time_ns,
                context: &event.context,
                record: Some(&record),
                call,
                inputs: &binding.inputs,
                doubts: &self.doubts,
            };
            self.machine.run(binding.clause, &moment);
        }
        self.doubts.without_entry += u64::from(lacks_entry);
        self.doubts.without_result += u64::from(lacks_result);
        self.machine.recording &= !std::mem::take(&mut self.machine.stopping);
        self.machine.output.flush_if_full()
    }

    fn is_satisfied(&self) -> bool {
        self.machine.has_exited
    }

    fn detail(&self) -> Detail {
        let reads_time =
            |clause: &Clause| clause.uses(Builtin::Time) || clause.uses(Builtin::Duration);
        match self.script.clauses.iter().any(reads_time) || self.filter.depends_on_time() {
            true => Detail::Answer,
            false => Detail::UntimedAnswer,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.machine.output.flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        let end = Moment::outside(self.trace, "END", self.time_ns, &self.doubts);
        self.machine.end(&end);
        self.machine.output.flush()
    }
}
