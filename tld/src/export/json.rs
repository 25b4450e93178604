//! One JSON object a line.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::View;
use super::filter::Filter;
use super::line::Line;
use super::notes::Detail;
use crate::decode::{
    Argument, CallSite, Decoded, Event, EventKind, Held, Jump, Record, Text, Trace, Value,
};
use crate::schema::Probe;
use crate::select::Point;

pub struct JsonLines<'a> {
    trace: &'a Trace,
    out: &'a mut dyn Write,
    filter: &'a Filter,
    /// By probe, the keys that never change: for its entry and for its exit.
    names: Vec<[String; 2]>,
    has_names: bool,
    line: Line,
}

impl<'a> JsonLines<'a> {
    pub fn new(trace: &'a Trace, filter: &'a Filter, out: &'a mut dyn Write) -> Self {
        let both = |(probe, file): (&Probe, _)| {
            [probe.points()[0], Point::Return].map(|point| names(probe, file, point))
        };
        let probes = trace.schema.probes.iter();
        Self {
            trace,
            out,
            filter,
            names: probes
                .zip(trace.schema.distinguishing_files())
                .map(both)
                .collect(),
            has_names: !trace.names.is_empty() || trace.schema.kernel.is_some(),
            line: Line::default(),
        }
    }

    fn record(&mut self, record: &Record<'_>) {
        let is_exit = record.point == Point::Return;
        let line = self
            .line
            .put(&self.names[record.probe_index][usize::from(is_exit)]);
        match is_exit {
            true if record.jump == Jump::Left => _ = line.put(",\"ret\":null,\"tail\":true"),
            true if record.probe.definition.unknown_signature => _ = line.put(",\"ret\":null"),
            true if record.probe.ret.is_none() => {}
            true => line.json_values(record, ",\"ret\":", ""),
            false => line.json_values(record, ",\"args\":[", "]"),
        }
        if !record.probe.extras.captures.is_empty() {
            line.json_captured(record);
        }
        if self.has_names {
            line.json_names(record);
        }
        if record.has_caller() {
            line.put(",\"caller\":").json_caller(record.caller());
        }
    }
}

/// The string that the record holds of a value, from C or from Rust.
fn string<'a>(argument: &Argument<'a>) -> Option<Text<'a>> {
    let from_rust = || argument.value.contents().filter(|it| it.is_string);
    argument.captured.or_else(|| Some(from_rust()?.text))
}

fn is_cut(argument: &Argument<'_>) -> bool {
    argument.value.is_cut() || argument.captured.is_some_and(|text| text.cut)
}

fn has_cut_contents(value: &Value<'_>) -> bool {
    value.contents().is_some_and(|it| it.text.cut)
        || value.members().any(|(_, part)| has_cut_contents(&part))
}

fn names(probe: &Probe, file: Option<&str>, point: Point) -> String {
    let kind = match point {
        Point::Entry => "entry",
        Point::Return => "exit",
        Point::Static => "probe",
    };
    Line::make(|line| {
        line.put(",\"kind\":").json_string(kind);
        line.put(",\"provider\":").json_string(&probe.provider);
        line.put(",\"name\":").json_string(&probe.name);
        if probe.alias.is_some() {
            line.put(",\"probe\":").json_string(&probe.full_name(point));
        }
        let definition = &probe.definition;
        line.json_definition(file, definition.clone.as_deref(), &definition.also);
        if definition.unknown_signature {
            line.put(",\"unknown_signature\":true");
        }
    })
}

impl View for JsonLines<'_> {
    fn event(&mut self, event: &Event<'_>) -> io::Result<()> {
        if matches!(event.kind, EventKind::Pause | EventKind::Reset) || !self.filter.takes(event) {
            return Ok(());
        }
        let (line, context) = (&mut self.line, &event.context);
        line.put("{\"time_ns\":").integer(event.time_ns);
        line.put(",\"cpu\":").integer(context.cpu);
        line.put(",\"task\":").integer(context.task);
        if let Some(name) = self.trace.task_name(context.task()) {
            line.put(",\"task_name\":").json_string(&name);
        }
        line.put(if context.irq {
            ",\"irq\":true"
        } else {
            ",\"irq\":false"
        });
        if let Some(task) = context.state {
            line.put(",\"priority\":").integer(task.priority);
            line.put(",\"real_priority\":").integer(task.real_priority);
            line.put(",\"state\":").integer(task.state);
        }
        match event.kind {
            EventKind::Record(record) => self.record(&record),
            EventKind::Lost(count) => _ = line.put(",\"kind\":\"lost\",\"count\":").integer(count),
            EventKind::Pause | EventKind::Reset => {}
        }
        self.line.put("}").end(self.out)
    }

    fn detail(&self) -> Detail {
        Detail::Listing
    }

    fn flush(&mut self) -> io::Result<()> {
        self.line.flush(self.out)
    }
}

impl Line {
    #[inline]
    fn json_values(&mut self, record: &Record<'_>, open: &str, close: &str) {
        let has_captures = !record.probe.extras.captures.is_empty();
        let is_cut = |it: &Argument<'_>| is_cut(it) || has_captures && has_cut_contents(&it.value);
        let (mut has_text, mut has_cut) = (false, false);
        self.put(open).list(record.arguments(), |line, argument| {
            has_text |= argument.field.text > 0 || has_captures && string(&argument).is_some();
            has_cut |= is_cut(&argument);
            line.json_value(&argument.value);
        });
        self.put(close);
        if has_text {
            self.put(",\"strings\":[")
                .list(record.arguments(), |line, argument| {
                    match string(&argument) {
                        Some(text) => line.json_text(text),
                        None => line.put("null"),
                    };
                });
            self.put("]");
        }
        if has_cut {
            let cut = record
                .arguments()
                .enumerate()
                .filter(|(_, argument)| is_cut(argument));
            self.put(",\"cut\":[")
                .list(cut, |line, (index, _)| _ = line.integer(index));
            self.put("]");
        }
    }

    fn json_text(&mut self, text: Text<'_>) -> &mut Self {
        self.json_string(&String::from_utf8_lossy(text.bytes))
    }

    /// The keys `captured` and `captured_cut`, where they apply.
    fn json_captured(&mut self, record: &Record<'_>) {
        if record.captured().next().is_none() {
            return;
        }
        self.put(",\"captured\":{")
            .list(record.captured(), |line, (expression, held)| {
                line.json_string(expression).put(":");
                match held {
                    Some(Held::Value(value)) => line.json_value(&value),
                    Some(Held::Text(text)) => _ = line.json_text(text),
                    None => _ = line.put("null"),
                }
            });
        self.put("}");
        let cut = record.captured().filter(|(_, held)| match held {
            Some(Held::Value(value)) => value.is_cut() || has_cut_contents(value),
            Some(Held::Text(text)) => text.cut,
            None => false,
        });
        let mut cut = cut.peekable();
        if cut.peek().is_some() {
            self.put(",\"captured_cut\":[")
                .list(cut, |line, (expression, _)| {
                    _ = line.json_string(expression)
                });
            self.put("]");
        }
    }

    /// The key `names`, if any of the record's pointers or handles has one.
    fn json_names(&mut self, record: &Record<'_>) {
        let mut names = BTreeMap::new();
        record.each_pointer(&mut |address, pointer| {
            names.extend(pointer.target_name().map(|name| (address, name.into())));
        });
        for argument in record.arguments() {
            let handle = argument.value.kernel_name();
            names.extend(handle.map(|name| (argument.value.bits() as u64, name)));
        }
        if !names.is_empty() {
            self.put(",\"names\":{")
                .list(names.into_iter(), |line, (address, name)| {
                    line.put("\"")
                        .pointer(address)
                        .put("\":")
                        .json_string(&name);
                });
            self.put("}");
        }
    }

    /// The object of a call site, or null.
    pub fn json_caller(&mut self, site: Option<CallSite<'_>>) -> &mut Self {
        let Some(site) = site else {
            return self.put("null");
        };
        self.open_call_site(site);
        if site.inlined_in().next().is_some() {
            self.put(",\"inlined_in\":[")
                .list(site.inlined_in(), |line, outer| {
                    _ = line.open_call_site(outer).put("}")
                });
            self.put("]");
        }
        self.put("}")
    }

    fn open_call_site(&mut self, site: CallSite<'_>) -> &mut Self {
        self.put("{\"function\":").json_string(site.function());
        match site.file() {
            Some(file) => self.put(",\"file\":").json_string(file),
            None => self.put(",\"file\":null"),
        };
        match site.line() {
            Some(line) => self.put(",\"line\":").integer(line),
            None => self.put(",\"line\":null"),
        }
    }

    /// The keys that say which function of its name this is, where they apply.
    pub fn json_definition(&mut self, file: Option<&str>, clone: Option<&str>, also: &[String]) {
        for (key, value) in [(",\"file\":", file), (",\"clone\":", clone)] {
            if let Some(value) = value {
                self.put(key).json_string(value);
            }
        }
        if !also.is_empty() {
            self.put(",\"also\":[")
                .list(also.iter(), |line, name| _ = line.json_string(name));
            self.put("]");
        }
    }

    #[inline]
    fn list<T>(&mut self, items: impl Iterator<Item = T>, put: impl FnMut(&mut Self, T)) {
        self.separated(items, ",", put);
    }

    fn json_value(&mut self, value: &Value<'_>) {
        match value.decode() {
            _ if let Some(contents) = value.contents() => match contents.is_string {
                true => self.json_text(contents.text),
                false => {
                    self.put("[")
                        .list(contents.text.bytes.iter(), |line, byte| {
                            _ = line.integer(*byte)
                        });
                    self.put("]")
                }
            },
            Decoded::Unsigned(_) if let Some(character) = value.character() => {
                self.json_string(character.encode_utf8(&mut [0; 4]))
            }
            Decoded::Bytes([]) if value.ty.name == "()" => self.put("[]"),
            Decoded::Members
                if value.ty.name.starts_with('(')
                    && let Some(fields) = value.tuple() =>
            {
                self.put("[").list(fields.iter(), Self::json_value);
                self.put("]")
            }
            Decoded::Bool(truth) => self.put(if truth { "true" } else { "false" }),
            Decoded::Enum {
                name: Some(name), ..
            } => self.json_string(name),
            Decoded::Signed(number) | Decoded::Enum { number, .. } => match i64::try_from(number) {
                Ok(narrow) => self.integer(narrow),
                Err(_) => self.integer(number),
            },
            Decoded::Unsigned(number) => match u64::try_from(number) {
                Ok(narrow) => self.integer(narrow),
                Err(_) => self.integer(number),
            },
            Decoded::Float(number) if number.is_nan() => self.json_string("NaN"),
            Decoded::Float(f64::INFINITY) => self.json_string("Infinity"),
            Decoded::Float(f64::NEG_INFINITY) => self.json_string("-Infinity"),
            Decoded::Float(number) => self.display(format_args!("{number:?}")),
            Decoded::Pointer(address) => self.put("\"").pointer(address).put("\""),
            Decoded::Bytes(bytes) => self.put("\"").hex_bytes(bytes).put("\""),
            Decoded::Missing | Decoded::Unknown => self.put("null"),
            Decoded::Variant(variant) if variant.members.is_empty() => {
                self.json_string(&variant.name)
            }
            Decoded::Variant(variant) => {
                self.put("{").json_string(&variant.name).put(":");
                let (open, close) = match variant.members.len() {
                    _ if !variant.is_tuple() => ("{", "}"),
                    1 => ("", ""),
                    _ => ("[", "]"),
                };
                self.put(open)
                    .list(value.members(), |line, (member, part)| {
                        if !variant.is_tuple() {
                            line.json_string(&member.name).put(":");
                        }
                        line.json_value(&part);
                    });
                self.put(close).put("}")
            }
            Decoded::Members => {
                self.put("{")
                    .list(value.named_members().into_iter(), |line, (name, part)| {
                        line.json_string(name).put(":").json_value(&part);
                    });
                self.put("}")
            }
            Decoded::Elements => {
                self.put("[")
                    .list(value.elements(), |line, part| line.json_value(&part));
                self.put("]")
            }
        };
    }
}
