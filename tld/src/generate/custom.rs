//! The C file for a generator that a configuration defines, as rtems-tld would lay it out.

use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;
use trace_buffer::control::setting;

use super::c_types::{declarations, spelling};
use super::templates::{c_string, render};
use crate::config::{CustomGenerator, FunctionSet, Generate, LockModel, Tracer, WrittenSignature};
use crate::error::{Placed, Result};
use crate::plan::{Plan, Traced};
use crate::schema::{ProbeKind, TypeId};
use crate::users_c::Origins;
use crate::users_c::{self, BUFFER_SIZE, as_specifier};

/// For a generator that wants `RTLD_TRACE_BUFFER_SIZE`, where nothing gives a size.
const DEFAULT_BUFFER_BYTES: u64 = 16 << 10;

#[derive(Serialize)]
struct Shim<'a> {
    /// The function's symbol, and its name as a C string.
    label: &'a str,
    name: String,
    shim: &'a str,
    real: &'a str,
    /// It declares the label, unless a header has.
    declaration: String,
    returns: Option<String>,
    parameters: Vec<String>,
    arguments: Vec<String>,
    extra_words: u32,
    /// The size and type of the return value, then of each argument.
    signature: Vec<(u32, String)>,
    entry_size: u32,
    return_size: u32,
    locals: [Option<String>; 2],
    entry: Pieces,
    exit: Option<Pieces>,
}

/// The generator's C for one record.
#[derive(Serialize)]
struct Pieces {
    acquire: Option<String>,
    alloc: Option<String>,
    release: Option<String>,
    trace: Option<String>,
    each_value: Vec<Option<String>>,
}

/// An argument or a return value.
struct Slot {
    variable: String,
    /// Its type in the shim, and as a C string in the words of the user or the DWARF.
    ty: String,
    type_name: String,
    size: u32,
}

/// The sets that have a signature for a traced function. The generator may rely on their headers.
pub fn used_sets<'a>(plan: &Plan, tracer: &'a Tracer) -> Vec<&'a FunctionSet> {
    let written = users_c::written_signatures(tracer);
    let functions = plan.functions.iter();
    functions
        .filter_map(|function| Some(written.get(function.symbol.as_str())?.0))
        .collect()
}

/// All that follows the defines and headers, marked with `origins`.
pub fn custom(
    plan: &Plan,
    tracer: &Tracer,
    generator: &CustomGenerator,
    origins: &mut Origins,
) -> Result<String> {
    let options = &tracer.options;
    let written = users_c::written_signatures(tracer);
    let functions = plan
        .sources()
        .generator
        .into_iter()
        .enumerate()
        .map(|(index, function)| {
            let own = written
                .get(function.symbol.as_str())
                .filter(|(set, _)| !set.is_library);
            let written = own.map(|(_, written)| &written.value);
            Expander {
                plan,
                generator,
                function,
                index,
                origins,
            }
            .shim(written)
        });
    let functions: Vec<_> = functions.collect();

    let is_wanted = |option: Option<Generate>| option != Some(Generate::Disable);
    // With no trigger, the first call must start the recording.
    let all_trigger = !plan.starts_armed();
    let wants_size = generator
        .code
        .iter()
        .any(|code| code.value.contains(BUFFER_SIZE));
    let size = options.buffer_size.as_ref().map(|size| size.value);
    let context = context! {
        types => declarations(&plan.types),
        functions => Serde(&functions),
        code => generator.code.iter().map(|code| origins.line(code)).collect::<Vec<_>>(),
        locks_trace => generator.lock_model == LockModel::Trace,
        has_names => is_wanted(options.gen_names),
        has_signatures => is_wanted(options.gen_sigs),
        enables => Serde(is_wanted(options.gen_enables).then(|| bitmap(plan, setting::ENABLED, false))),
        triggers => Serde(is_wanted(options.gen_triggers).then(|| bitmap(plan, setting::TRIGGER, all_trigger))),
        buffer_bytes => Serde(wants_size.then_some(size.unwrap_or(DEFAULT_BUFFER_BYTES))),
        is_freestanding => plan.port.system.is_freestanding(),
        size_overrides => size.is_some(),
    };
    render("custom.c.j2", context)
}

fn bitmap(plan: &Plan, bit: u8, all: bool) -> Vec<u32> {
    let is_set = |function: &Traced| all || plan.settings[function.probe] & bit != 0;
    let word = |functions: &[Traced]| {
        let bits = functions.iter().rev().map(is_set);
        bits.fold(0, |word, bit| word << 1 | u32::from(bit))
    };
    plan.functions.chunks(32).map(word).collect()
}

/// Puts one function's names and values into the generator's pieces.
struct Expander<'a, 'o> {
    plan: &'a Plan,
    generator: &'a CustomGenerator,
    function: &'a Traced,
    index: usize,
    origins: &'o mut Origins,
}

impl<'a> Expander<'a, '_> {
    /// The user's own types, where there are any, let a generator look inside its arguments.
    fn shim(&mut self, written: Option<&WrittenSignature>) -> Shim<'a> {
        let (function, generator) = (self.function, self.generator);
        let signature = &function.signature;
        let arguments = signature
            .parameters
            .iter()
            .enumerate()
            .map(|(index, parameter)| {
                let written = written
                    .and_then(|written| written.parameters.get(index))
                    .filter(|ty| *ty != "...");
                self.slot(format!("a{}", index + 1), parameter.ty, written)
            });
        let arguments: Vec<_> = arguments.collect();
        let returns = written.map(|written| &written.returns);
        let result = signature
            .returns
            .map(|ty| self.slot("ret".into(), ty, returns));

        let parameters = arguments
            .iter()
            .map(|slot| format!("{} {}", slot.ty, slot.variable));
        let rest = (signature.variadic && !arguments.is_empty()).then(|| "...".into());
        let parameters: Vec<_> = parameters.chain(rest).collect();
        let declaration = format!(
            "{} ({})({});",
            result.as_ref().map_or("void", |slot| &slot.ty),
            function.symbol,
            if parameters.is_empty() {
                "void".into()
            } else {
                parameters.join(", ")
            }
        );
        let described = |slot: Option<&Slot>| {
            slot.map_or((0, c_string(b"void")), |slot| {
                (slot.size, slot.type_name.clone())
            })
        };
        let listed = [result.as_ref(), arguments.first()]
            .into_iter()
            .chain(arguments.iter().skip(1).map(Some));
        let has_exit = self.plan.schema.probes[function.probe].kind == ProbeKind::Function;
        Shim {
            label: &function.symbol,
            name: self.name(),
            shim: &function.shim,
            real: &function.real,
            declaration: self.origins.attempt(&declaration),
            returns: result.as_ref().map(|slot| slot.ty.clone()),
            parameters,
            arguments: arguments.iter().map(|slot| slot.variable.clone()).collect(),
            extra_words: function.rest.words(),
            signature: listed.map(described).collect(),
            entry_size: arguments.iter().map(|slot| slot.size).sum(),
            return_size: generator
                .ret_trace
                .as_ref()
                .and(result.as_ref())
                .map_or(0, |slot| slot.size),
            locals: [&generator.lock_local, &generator.buffer_local]
                .map(|local| self.expand(local, &[])),
            entry: self.pieces(
                [
                    &generator.entry_alloc,
                    &generator.entry_trace,
                    &generator.arg_trace,
                ],
                "ARG",
                &arguments,
            ),
            exit: has_exit.then(|| {
                self.pieces(
                    [
                        &generator.exit_alloc,
                        &generator.exit_trace,
                        &generator.ret_trace,
                    ],
                    "RET",
                    result.as_slice(),
                )
            }),
        }
    }

    fn name(&self) -> String {
        c_string(self.plan.schema.probes[self.function.probe].name.as_bytes())
    }

    fn slot(&self, variable: String, id: TypeId, written: Option<&String>) -> Slot {
        let types = &self.plan.types;
        Slot {
            variable,
            ty: written.map_or_else(|| spelling(types, id), |ty| as_specifier(ty)),
            type_name: c_string(written.unwrap_or(&types[id].name).as_bytes()),
            size: types[id].size,
        }
    }

    fn pieces(
        &mut self,
        [alloc, trace, value]: [&Option<Placed<String>>; 3],
        kind: &str,
        slots: &[Slot],
    ) -> Pieces {
        let each_value = slots.iter().zip(1..).map(|(slot, number): (_, u32)| {
            let macros = [
                ("NUM", number.to_string()),
                ("TYPE", slot.type_name.clone()),
                ("SIZE", format!("sizeof({})", slot.variable)),
                ("LABEL", slot.variable.clone()),
            ];
            self.expand(
                value,
                &macros.map(|(name, text)| (format!("@{kind}_{name}@"), text)),
            )
        });
        Pieces {
            each_value: each_value.collect(),
            acquire: self.expand(&self.generator.lock_acquire, &[]),
            alloc: self.expand(alloc, &[]),
            release: self.expand(&self.generator.lock_release, &[]),
            trace: self.expand(trace, &[]),
        }
    }

    fn expand(
        &mut self,
        piece: &Option<Placed<String>>,
        more: &[(String, String)],
    ) -> Option<String> {
        let label = &self.function.symbol;
        let macros = [
            ("@FUNC_NAME@", self.name()),
            ("@FUNC_INDEX@", self.index.to_string()),
            ("@FUNC_LABEL@", label.clone()),
            ("@FUNC_DATA_SIZE@", format!("FUNC_DATA_SIZE_{label}")),
            (
                "@FUNC_DATA_ENTRY_SIZE@",
                format!("FUNC_DATA_ENTRY_SIZE_{label}"),
            ),
            (
                "@FUNC_DATA_RET_SIZE@",
                format!("FUNC_DATA_RET_SIZE_{label}"),
            ),
        ];
        let macros = macros.iter().map(|(name, text)| (*name, text));
        let macros = macros.chain(more.iter().map(|(name, text)| (name.as_str(), text)));
        let marked = self.origins.line(piece.as_ref()?);
        Some(macros.fold(marked, |text, (name, value)| text.replace(name, value)))
    }
}
