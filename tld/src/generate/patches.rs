//! The routines that patches call, and the room for their trampolines.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use minijinja::value::Serde;
use minijinja::{Value, context};
use trace_buffer::control::setting;
use trace_buffer::format::record;

use super::templates::render;
use super::thunks::assembly_context;
use super::{captures, script};
use crate::arch::patches::Event;
use crate::error::Result;
use crate::patch::{Probed, Recording};
use crate::plan::Plan;
use crate::program::Program;
use crate::target::Target;

/// How many calls can keep something for their returns at once: on a board, and with a ring for each thread.
const OPEN_CALLS: [usize; 2] = [32, 4096];

pub fn recording(plan: &Plan, target: &Target) -> Result<Recording> {
    let (starts_armed, hooks) = (plan.starts_armed(), script::hooks(plan));
    let in_memory = plan
        .patches
        .iter()
        .filter(|it| it.result_address().is_some());
    let in_memory: BTreeSet<_> = in_memory.map(|request| request.probe).collect();
    let probed = |probe: usize| Probed {
        gate_starts_open: plan.gate_starts_open(probe, starts_armed),
        is_trigger: plan.settings[probe] & (setting::TRIGGER | setting::STOP_TRIGGER) != 0,
        is_scripted: hooks.contains_key(&probe),
        has_captures: !plan.schema.probes[probe].extras.captures.is_empty(),
        remembers: plan.captures.remembers(probe),
        returns_in_memory: in_memory.contains(&probe),
    };
    let may_tune = plan
        .port
        .writing()
        .is_some_and(|writing| writing.fast_path.tunes_patches());
    Recording::new(&plan.patches, probed, &plan.schema, &target.cpu, may_tune)
}

/// The `patches` of `patch.c.j2`, if there are any.
pub(super) fn describe(plan: &Plan, target: &Target) -> Result<Option<Value>> {
    if plan.patches.is_empty() {
        return Ok(None);
    }
    let recording = recording(plan, target)?;
    let steps = recording.recipes.iter().flat_map(|recipe| &recipe.steps);
    let kinds: BTreeSet<_> = steps
        .map(|step| step.kind)
        .filter(|&kind| kind != "WORDS")
        .collect();
    let starts = recording.recipes.iter().scan(0, |next, recipe| {
        Some(std::mem::replace(next, *next + 1 + recipe.steps.len()))
    });
    let (scripted, (captures, kept_words)) = (script::scripted(plan), captures::patched(plan));
    let kept_words = kept_words.max(scripted.as_ref().and_then(|it| it.kept_words));
    let kept_words = kept_words.max(
        recording
            .result_address
            .map(|_| usize::from(plan.schema.pointer_size) / 4),
    );
    let count = OPEN_CALLS[usize::from(plan.schema.rings.cpus == 0)];
    Ok(Some(context! {
        captures,
        open_calls => kept_words.map(|words| context! { count, words }),
        kinds => Serde(&kinds),
        starts => starts.collect::<Vec<_>>(),
        recipe_shift => Event::RECIPE_SHIFT,
        has_triggers => recording.recipes.iter().any(|recipe| recipe.probed.is_trigger),
        scripted => Serde(scripted),
        first_code => record::FIRST_PROBE,
        tail_call_code => record::TAIL_CALL,
        result_lost => record::RESULT_LOST,
        tail_call_flag => Event::TAIL_CALL,
        ..Value::from(Serde(&recording))
    }))
}

/// The assembly file. `wide_vectors` says whether the generated C may use such registers.
pub fn patches(
    plan: &Plan,
    program: &Program,
    target: &Target,
    wide_vectors: bool,
) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), &plan.patches).hash(&mut hasher);
    let fingerprint = hasher.finish();
    let context = context! {
        wide_vectors,
        patches => describe(plan, target)?,
        fingerprint => vec![fingerprint >> 32, fingerprint & 0xFFFF_FFFF],
        floats => Event::FLOATS,
        ..assembly_context(program, target)
    };
    render("patches.s.j2", context)
}
