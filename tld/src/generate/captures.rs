//! What the templates in `generators/capture/` are told: the C that follows pointers on the target.

use std::collections::BTreeSet;

use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;
use trace_buffer::format::record;

use super::script::{binary, wrap};
use crate::plan::Plan;
use crate::plan::captures::{Load, Number, Place, Reading, Way};
use crate::query::arithmetic::Integer;
use crate::query::script::Slot;
use crate::schema::{Capture, CaptureForm, Field, Probe};
use crate::select::Point;

/// The captures of one kind of record.
#[derive(Serialize)]
struct Function {
    code: u16,
    name: String,
    captures: Vec<Statement>,
}

#[derive(Serialize)]
struct Statement {
    expression: String,
    /// Evaluated before `call`, which tests whether they could be read.
    address: String,
    count: String,
    call: String,
}

/// A patched function that has captures.
#[derive(Serialize)]
struct Patched {
    entry_code: u16,
    at_entry: bool,
    at_return: bool,
    /// The words of its arguments, if they are needed at its return.
    kept_words: Option<usize>,
}

fn code(probe: usize, point: Point) -> u16 {
    match point {
        Point::Return => record::exit(probe),
        _ => record::entry(probe),
    }
}

/// The `captures` of `capture/captures.c.j2`, if anything reads memory.
pub fn describe(plan: &Plan) -> Option<Value> {
    let mut functions = Vec::new();
    for (&index, ways) in &plan.captures.ways {
        let (probe, mut ways) = (&plan.schema.probes[index], ways.iter());
        let writer = Writer { plan, probe };
        for &point in probe.points() {
            let captures = probe.captures(point).iter().zip(&mut ways);
            let captures: Vec<_> = captures
                .map(|(it, way)| writer.statement(it, way))
                .collect();
            functions.extend((!captures.is_empty()).then(|| Function {
                code: code(index, point),
                name: probe.full_name(point),
                captures,
            }));
        }
    }
    let scripted = plan
        .script
        .iter()
        .flat_map(|it| it.script.readings.iter().zip(&it.readings));
    let readings = scripted.map(|(written, reading)| {
        let writer = Writer {
            plan,
            probe: &plan.schema.probes[written.site.probe],
        };
        match reading {
            Reading::Number(load) => writer.load(load),
            // A null pointer to a string is no failure.
            Reading::Address(Place::Behind(pointer)) => writer.number(pointer),
            Reading::Address(place) => writer.address(place),
            Reading::Contents { pointer, length } => {
                format!(
                    "*length = (uintptr_t){}, {}",
                    writer.number(length),
                    writer.number(pointer)
                )
            }
        }
    });
    let readings: Vec<_> = readings.collect();
    (!functions.is_empty() || !readings.is_empty()).then(|| {
        context! {
            functions => Serde(&functions),
            readings,
            variables => plan.captures.variables.len(),
        }
    })
}

/// The `patches.captures` of `capture/patch.c.j2`, and the most words that one of those keeps.
pub fn patched(plan: &Plan) -> (Value, Option<usize>) {
    let probes: BTreeSet<_> = plan.patches.iter().map(|request| request.probe).collect();
    let patched = plan
        .captures
        .ways
        .keys()
        .filter(|it| probes.contains(it))
        .map(|&index| {
            let probe = &plan.schema.probes[index];
            Patched {
                entry_code: record::entry(index),
                at_entry: !probe.captures(Point::Entry).is_empty(),
                at_return: !probe.captures(Point::Return).is_empty(),
                kept_words: (plan.captures.remembers(index))
                    .then(|| probe.value_words(Point::Entry)),
            }
        });
    let patched: Vec<_> = patched.collect();
    let most = patched.iter().filter_map(|it| it.kept_words).max();
    (Serde(&patched).into(), most)
}

/// Writes expressions over `arguments` and `result`, which clear `*ok` at what cannot be read.
struct Writer<'a> {
    plan: &'a Plan,
    probe: &'a Probe,
}

impl Writer<'_> {
    fn statement(&self, capture: &Capture, way: &Way) -> Statement {
        let (mut most, unit) = (capture.most, way.unit);
        if capture.form == CaptureForm::Elements && most > unit {
            most -= most % unit;
        }
        let is_own = u8::from(way.place.is_own() && way.count.is_none());
        let call = match (capture.form, &way.holder) {
            (CaptureForm::Text, _) => format!(
                "tld_keep_text(to, *ok, at, {most}, {})",
                u8::from(most == unit)
            ),
            (_, Some(holder)) => {
                let is_own = u8::from(holder.is_own());
                let (holder, bytes) = (
                    self.address(holder),
                    self.plan.schema.types[capture.ty].size,
                );
                format!(
                    "tld_keep_contents(to, *ok, at, count, {most}, {is_own}, {holder}, {bytes})"
                )
            }
            _ => format!(
                "tld_keep(to, *ok, {is_own}, at, count, {unit}, {}, {most})",
                most / unit.max(1)
            ),
        };
        Statement {
            expression: capture.expression.clone(),
            address: self.address(&way.place),
            count: way
                .count
                .as_ref()
                .map_or("1".into(), |count| self.number(count)),
            call,
        }
    }

    fn address(&self, place: &Place) -> String {
        match place {
            Place::Value(slot) => self.value(*slot).unwrap_or("tld_behind(ok, 0)".into()),
            Place::Unbounded(place) => self.address(place),
            Place::Variable(number) => format!("tld_variable(ok, {number})"),
            Place::Behind(pointer) => format!("tld_behind(ok, {})", self.number(pointer)),
            Place::Beyond(start, bytes) => format!(
                "{} + (uintptr_t){}",
                self.address(start),
                self.number(bytes)
            ),
            Place::Element(first, index, size, count) => {
                format!(
                    "{} + tld_element(ok, {}, {size}, {count})",
                    self.address(first),
                    self.number(index)
                )
            }
        }
    }

    /// `None` if the record has not all of it.
    fn value(&self, slot: Slot) -> Option<String> {
        let field = slot.field(self.probe)?;
        let (schema, ty) = (&self.plan.schema, &self.plan.schema.types[field.ty]);
        let (values, before) = match slot {
            Slot::Argument(index) => ("arguments", &self.probe.args[..index]),
            _ => ("result", &[][..]),
        };
        let skipped = if schema.big_endian && ty.is_widened() {
            4 - ty.size as usize
        } else {
            0
        };
        let offset = 4 * before.iter().map(Field::words).sum::<usize>() + skipped;
        (field.kept == ty.size).then(|| format!("tld_behind(ok, (uintptr_t){values}) + {offset}"))
    }

    fn number(&self, number: &Number) -> String {
        match number {
            Number::Constant(value) => format!("UINT64_C({})", *value as u64),
            Number::Leaf(load) => self.load(load),
            Number::Binary(operator, both) => binary(
                *operator,
                Integer::S64,
                &self.number(&both[0]),
                &self.number(&both[1]),
            ),
            Number::Convert(ty, inner) => wrap(*ty, self.number(inner)),
        }
    }

    fn load(
        &self,
        Load {
            place,
            bytes,
            signed,
            bits,
        }: &Load,
    ) -> String {
        let loaded = format!(
            "tld_integer_at(ok, {}, {}, {bytes})",
            u8::from(place.is_own()),
            self.address(place)
        );
        let Some((offset, width)) =
            bits.map(|(offset, width)| (u32::from(offset), u32::from(width)))
        else {
            return wrap(Integer::new(8 * bytes, *signed), loaded);
        };
        let above = match self.plan.schema.big_endian {
            true => 64 - 8 * bytes + offset,
            false => 64 - offset - width,
        };
        let sign = if *signed { "signed" } else { "unsigned" };
        format!(
            "tld_shift_right_{sign}(tld_shift_left({loaded}, {above}), {})",
            64 - width
        )
    }
}
