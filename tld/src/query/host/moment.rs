//! What a clause reads from a record of a trace.

use std::cell::Cell;
use std::rc::Rc;

use super::captured::{Captured, Route};
use super::doubts::Doubts;
use super::machine::Firing;
use crate::decode::{Argument, Call, Contents, Context, Decoded, Held, Record, Text, Trace, Value};
use crate::query::script::{Builtin, Reading, Script, Slot};
use crate::schema::{Field, Probe, Schema, TypeKind};

/// Where a clause finds one of its inputs.
pub(super) struct Input {
    slot: Slot,
    /// Most inputs are whole words, and reading those needs no decoding.
    words: Option<Words>,
    /// For one in memory.
    route: Option<Route>,
}

/// An integer or pointer, by the indices of its words in a record.
#[derive(Clone, Copy)]
enum Words {
    Signed(usize),
    Unsigned(usize),
    Wide { low: usize, high: usize },
}

impl Input {
    pub fn new(slot: Slot, probe: &Probe, script: &Script, schema: &Schema) -> Option<Self> {
        let (at, route) = match slot {
            Slot::Argument(index) => (probe.args.iter().take(index).map(Field::words).sum(), None),
            Slot::Memory(number) => {
                let (
                    Reading {
                        site,
                        path,
                        as_text,
                    },
                    source,
                ) = (&script.readings[number], &script.source);
                (
                    0,
                    Some(
                        Captured { schema, source }
                            .route(*site, path, *as_text)
                            .ok()?,
                    ),
                )
            }
            Slot::Result | Slot::Caller | Slot::Unknown => (0, None),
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
        Some(Self { slot, words, route })
    }

    pub fn needs_entry(&self) -> bool {
        matches!(self.slot, Slot::Argument(_) | Slot::Caller)
            || self.route.as_ref().is_some_and(Route::needs_entry)
    }
}

pub(super) enum Name<'a> {
    Shared(&'a Rc<[u8]>),
    Fixed(&'static str),
}

/// A record, or the start or end of a trace.
pub(super) struct Moment<'a> {
    pub trace: &'a Trace,
    pub probe: Name<'a>,
    pub time_ns: u64,
    pub context: &'a Context,
    pub record: Option<&'a Record<'a>>,
    /// The call that a return ends.
    pub call: Option<&'a Call<'a>>,
    pub inputs: &'a [Option<Input>],
    pub doubts: &'a Doubts,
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
                life: 0,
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
            (Slot::Argument(_) | Slot::Caller, Some(call)) => Some((input, call.entry())),
            _ => Some((input, *self.record?)),
        }
    }

    fn argument(&self, input: usize) -> Option<Argument<'a>> {
        let (input, record) = self.locate(input)?;
        record.arguments().nth(match input.slot {
            Slot::Argument(index) => index,
            Slot::Result => 0,
            _ => return None,
        })
    }

    /// What the trace has of an input, if that is one in memory.
    fn in_memory(&self, input: usize) -> Option<Option<Held<'a>>> {
        let (route, record) = (
            self.inputs.get(input)?.as_ref()?.route.as_ref()?,
            self.record?,
        );
        Some(route.follow(&self.call.map_or(*record, Call::entry), record))
    }
}

/// An argument as a script sees it.
#[inline]
pub(super) fn as_s64(argument: &Argument<'_>) -> i64 {
    number_of(&argument.value).unwrap_or(0)
}

#[inline]
pub(super) fn number_of(value: &Value<'_>) -> Option<i64> {
    Some(match value.decode() {
        Decoded::Signed(number) | Decoded::Enum { number, .. } => number as i64,
        Decoded::Unsigned(number) => number as i64,
        Decoded::Pointer(address) => address as i64,
        Decoded::Bool(truth) => truth.into(),
        Decoded::Float(number) => number as i64,
        _ => return None,
    })
}

/// The string in an array of characters, or one that was captured as such.
fn text_of(held: Held<'_>) -> Option<Text<'_>> {
    match held {
        Held::Text(text) => Some(text),
        Held::Value(value) if let Some(Contents { text, .. }) = value.contents() => {
            let bytes = text.bytes.split(|&byte| byte == 0).next()?;
            Some(Text { bytes, ..text })
        }
        Held::Value(array) => {
            let bytes = array
                .element_type()
                .and(array.bytes().split(|&byte| byte == 0).next())?;
            let cut = array.is_cut() && bytes.len() == array.bytes().len();
            Some(Text { bytes, cut })
        }
    }
}

impl Firing for Moment<'_> {
    fn probe(&self) -> Rc<[u8]> {
        match self.probe {
            Name::Shared(name) => name.clone(),
            Name::Fixed(name) => name.as_bytes().into(),
        }
    }

    fn task_name(&self) -> Rc<[u8]> {
        match self.trace.task_name(self.context.task()) {
            Some(name) => name.into(),
            None => format!("{:08x}", self.context.task).as_bytes().into(),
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
            None if let Some(held) = self.in_memory(index) => {
                let number = held.and_then(|held| match held {
                    // It stands for the address of a string, and only has to differ from null.
                    _ if text_of(held).is_some() => Some(1),
                    Held::Value(value) => number_of(&value),
                    Held::Text(_) => None,
                });
                self.doubts
                    .unread
                    .update(|count| count + u64::from(number.is_none()));
                number.unwrap_or(0)
            }
            None if input.slot == Slot::Caller => {
                let word = record.caller().and(record.caller_word());
                (record.probe_index as i64) << 32 | i64::from(word.unwrap_or(0))
            }
            None => self.argument(index).map_or(0, |argument| as_s64(&argument)),
        }
    }

    fn text(&self, input: Option<usize>, address: u64) -> Rc<[u8]> {
        let note = |count: &Cell<u64>| count.set(count.get() + 1);
        let handle = input.and_then(|input| self.argument(input));
        if let Some(name) = handle.and_then(|it| it.value.kernel_name()) {
            return name.into();
        }
        // An address that was computed or kept may still be that of one of this call's strings.
        let entry = self.call.map(Call::entry);
        let records = entry.iter().chain(self.record);
        let captured = match input {
            Some(input) if let Some(held) = self.in_memory(input) => held.and_then(text_of),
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
