//! What `script/patch.c.j2` is told.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use trace_buffer::format::record;

use super::{Hooks, hooks};
use crate::plan::Plan;
use crate::query::script::Slot;
use crate::schema::{Field, Probe, TypeKind};
use crate::select::Point;

#[derive(Serialize)]
pub struct Scripted {
    functions: Vec<Function>,
    /// The most that a call keeps for a clause at its return, if any has to.
    pub kept_words: Option<usize>,
    kept_texts: usize,
}

#[derive(Serialize)]
struct Function {
    probe: usize,
    entry_code: u16,
    hooks: Hooks,
    /// The variables that its clauses use: at the entry, and at the return.
    arguments: Vec<Variable>,
    kept: Vec<Variable>,
    result: Vec<Variable>,
    /// Whether its return needs anything of its entry.
    remembers: bool,
    kept_words: usize,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    #[serde(rename = "type")]
    ty: String,
    /// Where its bytes are among the record's values.
    offset: usize,
}

/// `None` if the script names no patched function.
pub fn scripted(plan: &Plan) -> Option<Scripted> {
    let mut used = BTreeMap::<_, BTreeSet<_>>::new();
    for clause in plan
        .script
        .iter()
        .flat_map(|planned| &planned.script.clauses)
    {
        for (index, site) in clause.sites.iter().enumerate() {
            let is_return = site.point == Point::Return;
            let slots = clause.slots(index).flatten();
            let readings = plan
                .script
                .as_ref()
                .map(|planned| &planned.script.readings)?;
            let slots = slots.filter(|slot| match *slot {
                Slot::Memory(number) => readings[number].path.reads(&|root| root != Slot::Result),
                _ => true,
            });
            used.entry((site.probe, is_return))
                .or_default()
                .extend(slots);
        }
    }
    let mut all_hooks = hooks(plan);
    let functions = plan.patches.iter().filter_map(|request| {
        let (index, hooks) = (request.probe, all_hooks.remove(&request.probe)?);
        let probe = &plan.schema.probes[index];
        let [at_entry, mut at_return] =
            [false, true].map(|point| used.remove(&(index, point)).unwrap_or_default());
        let result = BTreeSet::from_iter(at_return.take(&Slot::Result));
        let variables = |slots: &BTreeSet<Slot>| {
            Vec::from_iter(slots.iter().filter_map(|&slot| variable(plan, probe, slot)))
        };
        let is_timed = hooks.exit.as_ref().is_some_and(|exit| exit.is_timed);
        let mut arguments = variables(&at_entry.union(&at_return).copied().collect());
        let at_entry = variables(&at_entry);
        arguments.retain(|each| {
            hooks.kept_texts.contains(&each.name)
                || at_entry.iter().any(|used| used.name == each.name)
        });
        let kept_words = at_return.last().map_or(0, |&slot| match slot {
            Slot::Argument(number) => probe.args[..=number].iter().map(Field::words).sum(),
            _ => probe.value_words(Point::Entry),
        });
        Some(Function {
            probe: index,
            entry_code: record::entry(index),
            arguments,
            kept: variables(&at_return),
            result: variables(&result),
            remembers: is_timed || !at_return.is_empty(),
            kept_words,
            hooks,
        })
    });
    let functions: Vec<_> = functions.collect();
    let remembering = functions.iter().filter(|function| function.remembers);
    Some(Scripted {
        kept_words: remembering.map(|function| function.kept_words).max(),
        kept_texts: functions
            .iter()
            .map(|function| function.hooks.kept_texts.len())
            .max()?,
        functions,
    })
}

fn variable(plan: &Plan, probe: &Probe, slot: Slot) -> Option<Variable> {
    let (name, before) = match slot {
        Slot::Argument(number) => (format!("a{number}"), &probe.args[..number]),
        Slot::Result => ("result".into(), &[][..]),
        Slot::Memory(_) | Slot::Unknown => return None,
        Slot::Caller => {
            return Some(Variable {
                name: "caller".into(),
                ty: "uint32_t".into(),
                offset: 4 * (probe.value_words(Point::Entry) - 1),
            });
        }
    };
    let ty = &plan.schema.types[slot.field(probe)?.ty];
    let is_low_last = plan.schema.big_endian && ty.is_widened();
    let skipped = if is_low_last { 4 - ty.size as usize } else { 0 };
    let bits = 8 * ty.size.min(8);
    Some(Variable {
        name,
        ty: match ty.kind {
            TypeKind::Pointer { .. } => "const char *".into(),
            TypeKind::Integer { signed: true } | TypeKind::Enum { signed: true, .. } => {
                format!("int{bits}_t")
            }
            _ => format!("uint{bits}_t"),
        },
        offset: 4 * before.iter().map(Field::words).sum::<usize>() + skipped,
    })
}
