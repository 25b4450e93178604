//! The C file that holds the rings, the port and the shims.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::mem::offset_of;

use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;
use trace_buffer::control::setting;
use trace_buffer::format::{doubt, record};
use trace_buffer::mirror;
use trace_buffer::ring::{self, Fast, Sample};

use super::c_types::{declarations, spelling};
use super::record::{REGISTER_WORDS, Record};
use super::script;
use super::templates::{c_string, render};
use crate::error::Result;
use crate::os::memory;
use crate::plan::{self, Plan, Rest, Traced};
use crate::program::Program;
use crate::schema::ProbeKind;
use crate::target::Target;

/// What `function.c.j2` is told.
#[derive(Serialize)]
pub(super) struct Shim<'a> {
    /// The function as its author declared it.
    declaration: String,
    shim: &'a str,
    real: &'a str,
    probe: usize,
    returns: Option<String>,
    parameters: Vec<String>,
    arguments: Vec<String>,
    variadic: bool,
    has_floats: bool,
    /// The variables for the unnamed arguments that are passed on.
    extras: Vec<String>,
    /// Whether `real` takes them as a `va_list` instead.
    passes_list: bool,
    gate_starts_open: bool,
    is_trigger: bool,
    may_loop: bool,
    has_caller: bool,
    entry: Record,
    exit: Option<Record>,
    script: Option<script::Hooks>,
}

pub fn wrapper(
    plan: &Plan,
    program: &Program,
    target: &Target,
    flags: &[OsString],
) -> Result<String> {
    let (schema, starts_armed) = (&plan.schema, plan.starts_armed());
    let mut hooks = script::hooks(plan);
    let system = target.system;
    let integer_only = !system.saves_floats();
    let (float_functions, functions): (Vec<_>, Vec<_>) = (plan.sources().c.into_iter())
        .map(|function| shim(plan, function, starts_armed, hooks.remove(&function.probe)))
        .partition(|shim| integer_only && shim.has_floats);
    let (float_recorders, recorders): (Vec<_>, Vec<_>) = (super::probes::functions(plan)
        .into_iter())
    .partition(|recorder| integer_only && recorder.has_floats);
    // A process writes its own trace file.
    let schema_text = system.is_process().then(|| plan.schema_text());
    let schema_text = schema_text.unwrap_or_default().into_bytes();
    let schema_lines: Vec<_> = schema_text.chunks(80).map(c_string).collect();
    let image = if system.is_process() {
        None
    } else {
        program.image_code()?
    };
    let image = image.as_ref().map(|image| &image.elf);
    let context = context! {
        name => &schema.name,
        identity => schema.identity,
        pointer_size => schema.pointer_size,
        format => format(schema.pointer_size.into()),
        rings => Serde(&schema.rings),
        overwrites => system.overwrites(schema.rings.mode),
        protocol => trace_buffer::source::PROTOCOL,
        steps => trace_buffer::source::STEPS,
        mirror => mirrored_sizes(schema.pointer_size.into()),
        cpu => target.cpu.folder(),
        memory => Serde(memory::readable(target, image)),
        ram_reach => memory::ram_reach(&target.cpu),
        execute_only => flags.iter().any(|flag| flag == "-mpure-code" || flag == "-mexecute-only"),
        avoids_errata => flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-mfix-")),
        may_be_shut_out => plan.port.may_be_shut_out(),
        runtime => system.runtime_folder(),
        noinit => Serde(&plan.noinit),
        board => Serde(&target.board),
        port => Serde(&plan.port),
        head_bytes => 4 * schema.clock.head().words(),
        counter => Serde(&plan.port.counter),
        settings => Serde(&plan.settings),
        starts_armed,
        stop_after => plan.stop_after,
        has_loops => schema.probes.iter().any(|probe| probe.definition.may_loop),
        big_endian => schema.big_endian,
        captures => super::captures::describe(plan),
        has_callers => schema.probes.iter().any(|probe| probe.extras.has_caller),
        tags_frames => plan.tags_frames,
        shows_constants => plan.shows_constants(),
        schema_lines,
        integer_only,
        script => plan.script.as_ref().map(script::describe),
        types => declarations(&plan.types),
        functions => Serde(&functions),
        float_functions => Serde(&float_functions),
        rust_word_counts => Serde(rust_word_counts(plan)),
        patches => super::patches::describe(plan, target)?,
        semaphores => Serde(&plan.semaphores),
        guards => Serde(&plan.guards),
        wanted => plan::WANTED,
        shares_semaphores => system.is_process(),
        recorders => Serde(&recorders),
        float_recorders => Serde(&float_recorders),
        kernel => super::kernel::describe(plan, &target.cpu),
    };
    render("wrapper.c.j2", context).map(super::kernel::restore_lines)
}

/// The lengths of the records that Rust shims hand to the C file in registers, which is faster.
/// A frame tag is an address on the stack, so with tags the values stay there.
pub(super) fn rust_word_counts(plan: &Plan) -> BTreeSet<usize> {
    let (gains, starts_armed) = (plan.port.inlines && !plan.tags_frames, plan.starts_armed());
    let functions = plan.sources().rust.into_iter();
    functions
        .filter(|_| gains)
        .map(|function| shim(plan, function, starts_armed, None))
        .flat_map(|shim| [Some(shim.entry), shim.exit])
        .filter_map(|record| record?.register_words())
        .collect()
}

/// The size of each struct that C and the runtime both declare.
pub(super) fn mirrored_sizes(pointer_size: usize) -> Value {
    let sizes = mirror::ALL.iter();
    Value::from_pairs(sizes.map(|&(name, size)| (name, size.on(pointer_size))))
}

/// The numbers that the shims and the runtime must agree on.
fn format(pointer_size: usize) -> Value {
    // The members are all as wide as a pointer, here and on the target.
    let ring_offsets = [
        ("cursor", offset_of!(Fast, cursor)),
        ("count", offset_of!(Fast, count)),
        ("limit", offset_of!(Fast, limit)),
        ("key", offset_of!(Fast, key)),
    ]
    .map(|(name, offset)| (name, offset / size_of::<usize>() * pointer_size));
    let fast_bytes = size_of::<Fast>() / size_of::<usize>() * pointer_size;
    let words = mirror::RING_WORDS.iter();
    let words = words.map(|&(name, offset)| (name, fast_bytes + offset));
    context! {
        doubts => Serde([
            ("INTERRUPT_UNKNOWN", doubt::INTERRUPT_UNKNOWN),
            ("CLOCK_RESTARTED", doubt::CLOCK_RESTARTED),
            ("CLOCK_LACKS_TICKS", doubt::CLOCK_LACKS_TICKS),
            ("UNPRIVILEGED_LOSS", doubt::UNPRIVILEGED_LOSS),
            ("UNPRIVILEGED_UNSEEN", doubt::UNPRIVILEGED_UNSEEN),
            ("UNMASKED", doubt::UNMASKED),
        ]),
        ring_offsets => Value::from_pairs(ring_offsets.into_iter().chain(words)),
        constants => Value::from_pairs(mirror::CONSTANTS.iter().copied()),
        inline_words => ring::inline_words(pointer_size),
        ring_bytes => ring::ring_bytes(pointer_size),
        register_words => REGISTER_WORDS,
        key_words => ring::KEY_WORDS,
        has_ticks => Sample::HAS_TICKS,
        ask_again => Sample::ASK_AGAIN,
        context => record::CONTEXT,
        task_context => record::TASK_CONTEXT,
        tail_call => record::TAIL_CALL,
        joins => record::JOINS,
        text_cut => record::TEXT_CUT,
        text_null => record::TEXT_NULL,
        text_unreadable => record::TEXT_UNREADABLE,
    }
}

pub(super) fn shim<'a>(
    plan: &Plan,
    function: &'a Traced,
    starts_armed: bool,
    script: Option<script::Hooks>,
) -> Shim<'a> {
    let (index, signature) = (function.probe, &function.signature);
    let probe = &plan.schema.probes[index];
    let arguments: Vec<_> = (0..signature.parameters.len())
        .map(|number| format!("a{number}"))
        .collect();
    let parameters = signature.parameters.iter().zip(&arguments);
    let exit = || {
        Record::new(
            plan,
            record::exit(index),
            probe.ret.as_slice(),
            &["result".into()],
        )
    };
    Shim {
        declaration: signature.declaration(&probe.name, &plan.types),
        shim: &function.shim,
        real: &function.real,
        probe: index,
        returns: signature.returns.map(|ty| spelling(&plan.types, ty)),
        parameters: parameters
            .map(|(parameter, name)| {
                format!("{} {name}", spelling(&plan.types, parameter.ty)).replace("* ", "*")
            })
            .collect(),
        has_floats: function.passing.has_floats,
        variadic: signature.variadic && !arguments.is_empty(),
        extras: (0..function.rest.words())
            .map(|number| format!("extra{number}"))
            .collect(),
        passes_list: matches!(function.rest, Rest::List(_)),
        gate_starts_open: plan.gate_starts_open(index, starts_armed),
        may_loop: probe.definition.may_loop,
        has_caller: probe.extras.has_caller,
        is_trigger: plan.settings[index] & (setting::TRIGGER | setting::STOP_TRIGGER) != 0,
        entry: Record::new(plan, record::entry(index), &probe.args, &arguments),
        exit: (probe.kind == ProbeKind::Function).then(exit),
        arguments,
        script,
    }
}
