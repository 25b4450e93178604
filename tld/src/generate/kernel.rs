//! What the templates in `generators/kernel/` are told.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;
use trace_buffer::format::{name, record};
use trace_buffer::ring;

use super::probes::recorder_name;
use super::script;
use super::templates::c_string;
use crate::abi::Source;
use crate::arch::Cpu;
use crate::config::Hook;
use crate::error::Placed;
use crate::os::Kernel;
use crate::plan::{HookArgument, Plan};

/// Stands for the `#line` that leads back to the generated file, until that is whole.
const OWN_LINE: &str = "#line TLD_OWN";

/// C from a description, after a `#line` that makes the compiler's messages point there.
#[derive(Serialize)]
struct Piece<'a> {
    line: String,
    text: &'a str,
}

#[derive(Serialize)]
struct SchedProbe {
    recorder: String,
    probe: usize,
    gate_starts_open: bool,
    is_scripted: bool,
}

/// What runs at one patch's entry or exit.
#[derive(Default, Serialize)]
struct Case<'a> {
    code: u16,
    hooks: Vec<Call<'a>>,
    /// C for the handles among the arguments, and the probe whose record mentions them.
    handles: Vec<String>,
    probe: usize,
    gate_starts_open: bool,
}

#[derive(Serialize)]
struct Call<'a> {
    parameters: Vec<String>,
    body: Piece<'a>,
}

impl<'a> Piece<'a> {
    fn of(text: &'a Placed<String>) -> Self {
        let line = text.place.as_ref().map(|place| {
            let file = c_string(place.source.name.as_bytes());
            format!("#line {} {file}", place.line())
        });
        Self {
            line: line.unwrap_or_default(),
            text: &text.value,
        }
    }
}

/// The `kernel` of the templates.
pub(super) fn describe(plan: &Plan, cpu: &Cpu) -> Option<Value> {
    let kernel = plan.kernel.as_deref()?;
    let (description, declared) = (&kernel.description, &kernel.declarations);
    let expressions = description.expressions.iter().map(|(key, it)| (*key, it));
    let expressions = expressions.chain([("task", &description.task)]);
    let expressions: BTreeMap<_, _> = expressions.map(|(key, it)| (key, Piece::of(it))).collect();
    let holders = declared.holders.iter().map(|it| c_string(it.as_bytes()));
    Some(context! {
        name => &description.name.value,
        is_whole => kernel.is_whole(),
        has_own_ids => kernel.has_boards_ids(),
        tells_task => kernel.tells_task(),
        task_place => declared.place_of(&description.task.value),
        places => declared.places.len(),
        holders => holders.collect::<Vec<_>>(),
        expressions => Serde(&expressions),
        pieces => Serde(description.code.iter().map(Piece::of).collect::<Vec<_>>()),
        probes => Serde(sched_probes(plan)),
        cases => Serde(cases(plan, kernel, cpu)),
        mentions_objects => kernel.is_mentioned_by(&plan.schema),
        own_line => OWN_LINE,
        code => record::NAME,
        format => Serde([
            ("TASK", name::TASK),
            ("IDLE_TASK", name::IDLE_TASK),
            ("QUEUE", name::QUEUE),
            ("MUTEX", name::MUTEX),
            ("BINARY_SEMAPHORE", name::BINARY_SEMAPHORE),
            ("SEMAPHORE", name::SEMAPHORE),
            ("KIND_SHIFT", name::KIND_SHIFT),
            ("IS_NEW", name::IS_NEW),
            ("HAS_PRIORITIES", name::HAS_PRIORITIES),
            ("LENGTH_SHIFT", name::LENGTH_SHIFT),
        ]),
        longest_record => ring::longest_record(plan.schema.rings.block_words as usize),
        ..Value::from(Serde(declared))
    })
}

/// Makes what follows each piece of a description count as the generated file's again.
pub(super) fn restore_lines(text: String) -> String {
    let restore = |(number, line): (usize, &str)| match line == OWN_LINE {
        true => format!("#line {} __BASE_FILE__\n", number + 2),
        false => format!("{line}\n"),
    };
    match text.contains(OWN_LINE) {
        true => text.lines().enumerate().map(restore).collect(),
        false => text,
    }
}

fn sched_probes(plan: &Plan) -> BTreeMap<&str, SchedProbe> {
    let (starts_armed, scripted) = (plan.starts_armed(), script::hooks(plan));
    let recorders = plan.recorders.iter().enumerate();
    let hooked = recorders.filter(|(_, recorder)| recorder.symbol.is_none());
    let probes = hooked.map(|(number, recorder)| {
        let described = SchedProbe {
            recorder: recorder_name(number),
            probe: recorder.probe,
            gate_starts_open: plan.gate_starts_open(recorder.probe, starts_armed),
            is_scripted: scripted.contains_key(&recorder.probe),
        };
        (plan.schema.probes[recorder.probe].name.as_str(), described)
    });
    probes.collect()
}

fn cases<'a>(plan: &Plan, kernel: &'a Kernel, cpu: &Cpu) -> Vec<Case<'a>> {
    let mut cases: BTreeMap<u16, Case<'a>> = BTreeMap::new();
    for request in &plan.patches {
        let sites = plan.hooks.sites.iter();
        for site in sites.filter(|site| site.symbol_value == request.symbol_value) {
            let code = record::entry(request.probe) + u16::from(site.is_at_return);
            let hook = &kernel.description.hooks[site.hook];
            let call = call(hook, &site.arguments, cpu);
            cases.entry(code).or_default().hooks.push(call);
        }
        for handle in plan.handle_arguments(request) {
            let case = cases.entry(record::entry(request.probe)).or_default();
            case.handles.push(read(handle, cpu));
            case.probe = request.probe;
            case.gate_starts_open = plan.gate_starts_open(request.probe, plan.starts_armed());
        }
    }
    let numbered = cases.into_iter();
    numbered.map(|(code, case)| Case { code, ..case }).collect()
}

fn call<'a>(hook: &'a Hook, arguments: &[Option<HookArgument>], cpu: &Cpu) -> Call<'a> {
    let parameters = hook.parameters.iter().zip(arguments);
    let parameters = parameters.map(|(sought, argument)| match (sought.name(), *argument) {
        (name, Some(it)) if it.is_pointer => format!("void *{name} = (void *){}", read(it, cpu)),
        (name, Some(it)) => format!("uintptr_t {name} = {}", read(it, cpu)),
        (name, None) => format!("uintptr_t {name} = 0"),
    });
    Call {
        parameters: parameters.collect(),
        body: Piece::of(&hook.body),
    }
}

/// C that takes an argument from the registers that a patch has saved.
fn read(argument: HookArgument, cpu: &Cpu) -> String {
    let saved = |register| {
        let saved = cpu.patching().and_then(|patching| patching.saved(register));
        let offset = saved.map_or(0, |saved| saved.offset);
        format!("*(const uintptr_t *)(const void *)(tld_saved + {offset})")
    };
    let ty = format!("uint{}_t", 8 * argument.bytes);
    match argument.source {
        Source::Memory { base, offset } => {
            format!("(uintptr_t)*(const {ty} *)({} + {offset})", saved(base))
        }
        Source::Register(register) => format!("(uintptr_t)({ty}){}", saved(register)),
        _ => "0".into(),
    }
}
