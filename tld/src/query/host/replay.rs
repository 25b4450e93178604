//! Runs a script over the records of a trace.

use std::cell::Cell;
use std::io::{self, Write};
use std::rc::Rc;

use super::machine::{Firing, Machine};
use super::output::{Format, Output};
use super::store::MAX_ROWS;
use crate::decode::{
    Argument, Call, Calls, Context, Decoded, Event, EventKind, Record, Trace, counted,
};
use crate::error::{Result, Warning};
use crate::export::View;
use crate::export::filter::Filter;
use crate::export::notes::Detail;
use crate::query::script::{Builtin, Clause, Script, Slot};
use crate::query::syntax::Syntax;
use crate::query::{Image, check};
use crate::schema::{Field, Probe, Schema, TypeKind};
use crate::select::Point;

/// The most bytes that are read of a string, unless the trace has captured longer ones.
const LONGEST_TEXT: u32 = 256;

/// Checks a script against the probes of a trace.
pub fn check_for(syntax: &Syntax, schema: &Schema) -> Result<Script> {
    let prints = schema.script.as_ref().map(|script| script.first_print);
    let probes = prints.and_then(|first| schema.probes.get(..first));
    let probes = probes.unwrap_or(&schema.probes);
    let fields = probes.iter().flat_map(|p| p.args.iter().chain(&p.ret));
    let image = Image {
        probes,
        types: &schema.types,
        longest_text: fields.map(|field| field.text).fold(LONGEST_TEXT, u32::max),
    };
    check(syntax, image)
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

/// Where a clause finds one of its inputs.
struct Input {
    slot: Slot,
    /// Most inputs are whole words, and reading those needs no decoding.
    words: Option<Words>,
}

/// An integer or pointer, by the indices of its words in a record.
#[derive(Clone, Copy)]
enum Words {
    Signed(usize),
    Unsigned(usize),
    Wide { low: usize, high: usize },
}

impl Input {
    fn new(slot: Slot, probe: &Probe, schema: &Schema) -> Self {
        let at = match slot {
            Slot::Argument(index) => probe.args.iter().take(index).map(Field::words).sum(),
            Slot::Result => 0,
        };
        let words = slot.field(probe).and_then(|field| {
            let ty = &schema.types[field.ty];
            let is_signed = match ty.kind {
                TypeKind::Integer { signed } | TypeKind::Enum { signed, .. } => signed,
                TypeKind::Pointer { .. } => false,
                _ => return None,
            };
            let big = usize::from(schema.big_endian);
            match (ty.size, field.kept) {
                (4, 4) if is_signed => Some(Words::Signed(at)),
                (4, 4) => Some(Words::Unsigned(at)),
                (8, 8) => Some(Words::Wide {
                    low: at + big,
                    high: at + 1 - big,
                }),
                _ => None,
            }
        });
        Self { slot, words }
    }
}

/// What makes the answer less than whole.
#[derive(Default)]
pub(super) struct Doubts {
    lost: u64,
    pauses: u64,
    without_entry: u64,
    without_result: u64,
    unreadable_texts: Cell<u64>,
    cut_texts: Cell<u64>,
    lacks_priorities: Cell<bool>,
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
                let reads_arguments = slots.iter().any(|s| matches!(s, Some(Slot::Argument(_))));
                let needs_entry = is_return && (reads_arguments || clause.uses(Builtin::Duration));
                if needs_entry {
                    calls.get_or_insert_with(|| Calls::new(trace));
                }
                let probe = &probes[site.probe];
                let input = |slot: Option<Slot>| Some(Input::new(slot?, probe, &trace.schema));
                bindings[site.probe][usize::from(is_return)].push(Binding {
                    clause,
                    probe: probe
                        .full_name_in(files[site.probe], site.point)
                        .as_bytes()
                        .into(),
                    needs_result: slots.contains(&Some(Slot::Result)) && probe.ret.is_some(),
                    inputs: slots.into_iter().map(input).collect(),
                    needs_entry,
                });
            }
        }
        let mut machine = Machine::new(script, Output::new(format, out));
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

impl Doubts {
    fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut tell = |count: u64, noun: &str, message: &str, help: &str| {
            let message = message.replace("{}", &counted(count, noun));
            warnings.extend((count > 0).then(|| Warning::new(message).help(help)));
        };
        tell(
            self.lost,
            "record",
            "the figures may be incomplete: the trace has lost {}",
            "trace fewer functions, raise --buffer-size, or run the program on the target with --script",
        );
        tell(
            self.pauses,
            "time",
            "the figures may be incomplete: recording broke off {}",
            "`tld report` shows where",
        );
        tell(
            self.without_entry,
            "return",
            "the figures are incomplete: skipped {} whose entry is not in the trace",
            "arguments and `duration` come from the entry",
        );
        tell(
            self.without_result,
            "return",
            "the figures are incomplete: skipped {} whose result is not known",
            "they are tail calls: trace the functions that they jump to as well",
        );
        tell(
            self.unreadable_texts.get(),
            "string",
            "the trace lacks {}, shown by address instead",
            "link with --strings BYTES to capture `const char *` arguments",
        );
        tell(
            self.cut_texts.get(),
            "string",
            "the trace has only the start of {}",
            "link with a larger --strings BYTES",
        );
        tell(
            self.lacks_priorities.get().into(),
            "",
            "this trace has no priorities, so they read as 0",
            "only RTEMS records them",
        );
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
        Detail::Answer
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

enum Name<'a> {
    Shared(&'a Rc<[u8]>),
    Fixed(&'static str),
}

/// A record, or the start or end of a trace.
pub(super) struct Moment<'a> {
    trace: &'a Trace,
    probe: Name<'a>,
    time_ns: u64,
    context: &'a Context,
    record: Option<&'a Record<'a>>,
    /// The call that a return ends.
    call: Option<&'a Call<'a>>,
    inputs: &'a [Option<Input>],
    doubts: &'a Doubts,
}

impl<'a> Moment<'a> {
    /// `BEGIN` or `END`.
    pub fn outside(trace: &'a Trace, name: &'static str, time_ns: u64, doubts: &'a Doubts) -> Self {
        Self {
            trace,
            probe: Name::Fixed(name),
            time_ns,
            context: &Context {
                cpu: 0,
                irq: false,
                task: 0,
                state: None,
            },
            record: None,
            call: None,
            inputs: &[],
            doubts,
        }
    }

    /// An input, and the record that has it.
    #[inline]
    fn locate(&self, input: usize) -> Option<(&'a Input, Record<'a>)> {
        let input = self.inputs.get(input)?.as_ref()?;
        match (input.slot, self.call) {
            (Slot::Argument(_), Some(call)) => Some((input, call.entry())),
            _ => Some((input, *self.record?)),
        }
    }

    fn argument(&self, input: usize) -> Option<Argument<'a>> {
        let (input, record) = self.locate(input)?;
        record.arguments().nth(match input.slot {
            Slot::Argument(index) => index,
            Slot::Result => 0,
        })
    }
}

/// An argument as a script sees it.
#[inline]
pub(super) fn as_s64(argument: &Argument<'_>) -> i64 {
    match argument.value.decode() {
        Decoded::Signed(number) | Decoded::Enum { number, .. } => number as i64,
        Decoded::Unsigned(number) => number as i64,
        Decoded::Pointer(address) => address as i64,
        Decoded::Bool(truth) => truth.into(),
        Decoded::Float(number) => number as i64,
        _ => 0,
    }
}

impl Firing for Moment<'_> {
    fn probe(&self) -> Rc<[u8]> {
        match self.probe {
            Name::Shared(name) => name.clone(),
            Name::Fixed(name) => name.as_bytes().into(),
        }
    }

    #[inline]
    fn builtin(&self, builtin: Builtin) -> i64 {
        let state = || {
            if self.context.state.is_none() && self.record.is_some() {
                self.doubts.lacks_priorities.set(true);
            }
            self.context.state.unwrap_or_default()
        };
        match builtin {
            Builtin::Task => self.context.task.into(),
            Builtin::Time => self.time_ns as i64,
            Builtin::Cpu => self.context.cpu.into(),
            Builtin::Duration => self
                .call
                .map_or(0, |call| self.time_ns.saturating_sub(call.time_ns) as i64),
            Builtin::Interrupt => self.context.irq.into(),
            Builtin::Priority => state().priority.into(),
            Builtin::RealPriority => state().real_priority.into(),
        }
    }

    #[inline]
    fn input(&self, index: usize) -> i64 {
        let Some((input, record)) = self.locate(index) else {
            return 0;
        };
        match input.words {
            Some(Words::Signed(at)) => (record.word(at) as i32).into(),
            Some(Words::Unsigned(at)) => record.word(at).into(),
            Some(Words::Wide { low, high }) => {
                i64::from(record.word(high)) << 32 | i64::from(record.word(low))
            }
            None => self.argument(index).map_or(0, |argument| as_s64(&argument)),
        }
    }

    fn text(&self, input: Option<usize>, address: u64) -> Rc<[u8]> {
        let note = |count: &Cell<u64>| count.set(count.get() + 1);
        // An address that was computed or kept may still be that of one of this call's strings.
        let entry = self.call.map(Call::entry);
        let records = entry.iter().chain(self.record);
        let captured = match input {
            Some(input) => self.argument(input).and_then(|argument| argument.captured),
            None => records
                .flat_map(Record::arguments)
                .filter(|argument| as_s64(argument) as u64 == address)
                .find_map(|argument| argument.captured),
        };
        let Some(text) = captured.or_else(|| self.trace.constant_string(address)) else {
            note(&self.doubts.unreadable_texts);
            return format!("{address:#x}").as_bytes().into();
        };
        if text.cut {
            note(&self.doubts.cut_texts);
        }
        text.bytes.into()
    }
}
