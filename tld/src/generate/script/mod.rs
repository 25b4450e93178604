//! What the templates in `generators/script/` are told.

mod clause;
mod patches;

use std::collections::{BTreeMap, BTreeSet};

use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;
use trace_buffer::table::state;

pub use self::clause::{binary, wrap};
pub use self::patches::scripted;
use super::templates::c_string;
use crate::error::Place;
use crate::plan::Plan;
use crate::plan::script::PlannedScript;
use crate::query::layout::site_number;
use crate::query::script::{Builtin, Clause, Input, NULL_TEXT, Slot};
use crate::schema::TypeKind;
use crate::select::Point;

/// What a shim does for the script.
#[derive(Clone, Default, Serialize)]
pub struct Hooks {
    entry: Option<Site>,
    exit: Option<Site>,
    /// The arguments whose strings are copied on entry, since the call may change or free them.
    kept_texts: BTreeSet<String>,
}

#[derive(Clone, Serialize)]
struct Site {
    name: String,
    number: usize,
    observes: bool,
    is_timed: bool,
    /// Whether it reads memory, for which it needs the values as a record has them.
    reads: bool,
    calls: Vec<String>,
}

fn observes(clause: &Clause) -> bool {
    let mut builtins = clause.builtins.iter();
    builtins.any(|(builtin, _)| *builtin != Builtin::Duration)
}

/// An input in memory is given as the function that reads it, and then only if it is used.
fn takes_text(input: &Input) -> bool {
    input.as_text.is_some() && !input.is_in_memory()
}

/// A call of a clause's function. `given` has the number and the string of each input that is there.
fn call(name: &str, clause: &Clause, given: impl Iterator<Item = Option<[String; 2]>>) -> String {
    let mut arguments = vec!["&event".to_owned()];
    for (input, given) in clause.inputs.iter().zip(given) {
        let given = given.unwrap_or_else(|| ["0".into(), "NULL".into()]);
        arguments.extend(given.into_iter().take(1 + usize::from(takes_text(input))));
    }
    format!("{name}({})", arguments.join(", "))
}

/// The hooks of each probe that the script names. Arguments are `a0`, `a1` and so on, or `result`.
pub fn hooks(plan: &Plan) -> BTreeMap<usize, Hooks> {
    let mut all = BTreeMap::<_, Hooks>::new();
    let clauses = plan.script.iter().flat_map(|plan| &plan.script.clauses);
    for (number, clause) in clauses.enumerate() {
        for (index, site) in clause.sites.iter().enumerate() {
            let (probe, hooks) = (
                &plan.schema.probes[site.probe],
                all.entry(site.probe).or_default(),
            );
            let is_return = site.point == Point::Return;
            let given = clause
                .slots(index)
                .zip(&clause.inputs)
                .map(|(slot, input)| {
                    let variable = match slot? {
                        Slot::Argument(index) => format!("a{index}"),
                        Slot::Result => "result".into(),
                        Slot::Memory(number) => {
                            return Some([format!("tld_reading_{number}"), "NULL".into()]);
                        }
                        Slot::Unknown => return None,
                        Slot::Caller => {
                            return Some([
                                format!("tld_join({}, caller)", site.probe),
                                "NULL".into(),
                            ]);
                        }
                    };
                    let number = match plan.schema.types[slot?.field(probe)?.ty].kind {
                        TypeKind::Pointer { .. } => format!("(uintptr_t){variable}"),
                        _ => format!("(uint64_t){variable}"),
                    };
                    if is_return && slot != Some(Slot::Result) && input.as_text.is_some() {
                        hooks.kept_texts.insert(variable.clone());
                        return Some([number, format!("text_of_{variable}")]);
                    }
                    Some([number, format!("(const char *){variable}")])
                });
            let call = call(&format!("tld_clause_{number}"), clause, given);
            let hook = if is_return {
                &mut hooks.exit
            } else {
                &mut hooks.entry
            };
            let hook = hook.get_or_insert_with(|| Site {
                name: c_string(probe.full_name(site.point).as_bytes()),
                number: site_number(site.probe, site.point),
                observes: false,
                is_timed: false,
                reads: false,
                calls: Vec::new(),
            });
            hook.observes |= observes(clause);
            hook.is_timed |= is_return && clause.uses(Builtin::Duration);
            hook.reads |= clause.inputs.iter().any(Input::is_in_memory);
            hook.calls.push(call);
        }
    }
    all
}

/// The `script` of `script/script.c.j2`.
pub fn describe(plan: &PlannedScript) -> Value {
    let (script, linked) = (&plan.script, &plan.linked);
    let (mut functions, mut begin) = (Vec::new(), Vec::new());
    for (number, clause) in script.clauses.iter().enumerate() {
        if clause.begin {
            let name = format!("tld_begin_{number}");
            begin.push(call(&name, clause, std::iter::repeat(None)));
            functions.push(function(plan, clause, name, true));
        }
        if !clause.sites.is_empty() {
            functions.push(function(
                plan,
                clause,
                format!("tld_clause_{number}"),
                false,
            ));
        }
    }
    let tables = script.tables.iter().zip(&linked.tables).map(|(table, place)| {
        let columns = table.keys.iter().chain([&table.value]);
        context! {
            name => &table.name,
            offset => place.offset,
            rows => place.rows,
            key_words => table.shape().key_words(),
            value_words => table.shape().value_words(),
            is_shown => table.is_shown(),
            title => c_string(table.title().as_bytes()),
            statistic => table.statistic as u32,
            columns => columns.map(|column| vec![column.kind as u32, column.words]).collect::<Vec<_>>(),
        }
    });
    context! {
        name => &linked.name,
        words => plan.words,
        is_shown => plan.is_shown,
        is_drained => plan.is_drained,
        longest_text => linked.longest_text,
        longest_name => trace_buffer::format::name::MOST_BYTES,
        null_text => c_string(NULL_TEXT.as_bytes()),
        observes => script.clauses.iter().any(observes),
        reads_time => script.clauses.iter().any(|clause| clause.uses(Builtin::Time)),
        tables => tables.collect::<Vec<_>>(),
        clauses => functions,
        begin,
        state => context! {
            flags => state::FLAGS,
            missed => state::MISSED,
            begun => state::BEGUN,
            busy => state::BUSY,
            exited => state::EXITED,
            cut => state::CUT,
            unread => state::UNREAD,
        },
    }
}

fn function(plan: &PlannedScript, clause: &Clause, name: String, is_begin: bool) -> Value {
    let mut parameters = Vec::new();
    for (index, input) in clause.inputs.iter().enumerate() {
        let ty = if input.is_in_memory() {
            "tld_reading *"
        } else {
            "uint64_t "
        };
        parameters.push(format!("{ty}input{index}"));
        parameters.extend(takes_text(input).then(|| format!("const char *text{index}")));
    }
    let place = Place {
        source: plan.script.source.clone(),
        range: clause.span.clone(),
    };
    context! {
        name,
        line => place.line(),
        parameters,
        body => Serde(&clause::render(plan, clause, is_begin)),
    }
}
