//! How a shim writes one record: what `record.c.j2` is told.

use serde::Serialize;
use trace_buffer::format::record;
use trace_buffer::ring::inline_words;

use crate::plan::Plan;
use crate::schema::{Field, TypeKind};
use crate::select::Point;

/// The most values that `tld_write0` and its kin take.
pub const REGISTER_WORDS: usize = 6;

#[derive(Serialize)]
pub struct Record {
    code: u16,
    route: Route,
    /// The words of the values, and the most that are gathered on the stack.
    words: usize,
    most_words: usize,
    values: Vec<Value>,
    texts: Vec<Text>,
    /// How many of them are only noted on the stack.
    notes: usize,
    /// The variables that stand for objects of the kernel.
    handles: Vec<String>,
    has_captures: bool,
    /// For an exit whose captures start from the arguments, how to store those again.
    entry: Option<Box<Record>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Route {
    /// Every value is a word, and goes to the port's routine for that many.
    Words,
    /// The shim stores straight into the ring.
    Inline,
    /// The shim gathers the values on its stack for the shared routine.
    Stack,
}

#[derive(Serialize)]
struct Value {
    variable: String,
    /// Where it starts among the record's values.
    word: usize,
    bytes: u32,
    /// What makes it a word. Without this its bytes are copied.
    cast: Option<&'static str>,
}

#[derive(Serialize)]
struct Text {
    variable: String,
    most: u32,
}

impl Record {
    /// How many words it has, if it can be written from registers.
    pub fn register_words(&self) -> Option<usize> {
        matches!(self.route, Route::Words).then_some(self.words)
    }

    /// `variables` are the C expressions that hold the `fields`.
    pub fn new(plan: &Plan, code: u16, fields: &[Field], variables: &[String]) -> Self {
        let (mut values, mut texts, mut words, mut text_words) = (Vec::new(), Vec::new(), 0, 0);
        for (field, variable) in fields
            .iter()
            .zip(variables)
            .filter(|(field, _)| field.kept > 0)
        {
            let ty = &plan.schema.types[field.ty];
            let cast = match ty.kind {
                TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. }
                    if ty.size <= 4 =>
                {
                    Some("(uint32_t)")
                }
                TypeKind::Pointer { .. } if ty.size == 4 => Some("(uint32_t)(uintptr_t)"),
                _ => None,
            };
            values.push(Value {
                variable: variable.clone(),
                word: words,
                bytes: field.kept,
                cast,
            });
            words += field.words();
            if field.text > 0 {
                texts.push(Text {
                    variable: variable.clone(),
                    most: field.text,
                });
                text_words += 1 + field.text.div_ceil(4) as usize;
            }
        }
        let probe = &plan.schema.probes[record::probe(code)];
        if probe.extras.has_caller && !record::is_exit(code) {
            values.push(Value {
                variable: "caller".into(),
                word: words,
                bytes: 4,
                cast: Some("(uint32_t)"),
            });
            words += 1;
        }
        let is_exit = record::is_exit(code);
        let capture_words = probe.capture_words(if is_exit { Point::Return } else { Point::Entry });
        let entry = (is_exit && plan.captures.remembers(record::probe(code))).then(|| {
            let arguments: Vec<_> = (0..probe.args.len()).map(|it| format!("a{it}")).collect();
            Self::new(
                plan,
                record::entry(record::probe(code)),
                &probe.args,
                &arguments,
            )
            .into()
        });
        let note_words = plan.schema.text_note_words().filter(|_| capture_words == 0);
        let notes = note_words.map_or(0, |_| texts.len());
        let text_words = note_words.map_or(text_words, |each| notes * each as usize);
        let is_short =
            record::HEADER_WORDS + words <= inline_words(plan.schema.pointer_size.into());
        let are_words = words <= REGISTER_WORDS && values.iter().all(|value| value.cast.is_some());
        let route = match texts.is_empty() && capture_words == 0 {
            true if are_words => Route::Words,
            true if is_short && plan.port.inlines => Route::Inline,
            _ => Route::Stack,
        };
        let is_handle = |field: &Field| {
            (plan.kernel.as_ref()).is_some_and(|it| it.is_handle(&plan.schema.types[field.ty]))
        };
        let handles = fields.iter().zip(variables).filter(|it| is_handle(it.0));
        Self {
            handles: handles.map(|(_, variable)| variable.clone()).collect(),
            code,
            route,
            words,
            most_words: words + text_words + capture_words,
            has_captures: capture_words > 0,
            entry,
            values,
            texts,
            notes,
        }
    }
}
