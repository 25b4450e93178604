//! What `--script` adds to a plan: its tables, and a probe for each of its prints.

use std::sync::Arc;

use trace_buffer::control::setting;
use trace_buffer::format::record;
use trace_buffer::ring::longest_record;

use super::captures::{Accesses, Captures, Defined, Reading};
use super::choice::Chosen;
use super::selection::Names;
use crate::abi::TypeTable;
use crate::config::{Generator, Options, Selector, Tracer};
use crate::error::{Error, Result};
use crate::os::Scheduler;
use crate::query::arithmetic::Integer;
use crate::query::layout::{MAX_TEXT, lay_out};
use crate::query::paths::Unreadable;
use crate::query::script::{Builtin, Clause, Item, Print, Script, Type};
use crate::query::syntax::{Span, Syntax, error_at};
use crate::query::{Image, check};
use crate::schema::{self, Field, Probe, ProbeKind, Rings, TypeKind};
use crate::select::Level;
use crate::target::System;

/// The bytes that `(string)` reads, unless `--strings` is given.
const LONGEST_TEXT: u32 = 64;

/// The most room that the tables can take together.
const MAX_BYTES: u64 = 16 << 20;

/// The provider of the probes that prints record.
const PROVIDER: &str = "script";

/// What reads the tables on the target in one go.
const READERS: [&str; 4] = [
    "__tld_dump",
    "__tld_rtrace",
    "__tld_save",
    "rtems_shell_RTRACE_Command",
];

const ON_THE_HOST: &str = "`tld query` can do this over a full trace";

pub struct PlannedScript {
    pub script: Script,
    /// How the target makes each of the script's.
    pub readings: Vec<Reading>,
    /// What the schema says of it.
    pub linked: schema::Script,
    /// The size of the tables.
    pub words: u64,
    /// Whether the program can show, save or dump the tables itself.
    pub is_shown: bool,
    /// Whether `tld_drain` or `tld_drain_binary` is there to send them.
    pub is_drained: bool,
    /// For each print, the most words that its values take.
    print_words: Vec<u32>,
}

impl PlannedScript {
    /// Checks the script against the probes of the image, which must all be there.
    pub fn new(
        (tracer, defined @ (program, _)): (&Tracer, Defined<'_>),
        (probes, types): (&[Probe], &TypeTable),
        captures: &mut Captures,
        system: System,
        settings: &mut [u8],
    ) -> Result<Option<Self>> {
        let Some(syntax) = &tracer.script else {
            return Ok(None);
        };
        if !matches!(tracer.generator, Generator::TraceBuffer) {
            let error = Error::new(
                "a script needs the trace buffer, and cannot run with another generator",
            );
            return Err(error.help("leave out the generator, or the script"));
        }
        let kernel = tracer.kernel_of(program);
        let has_priorities = system.scheduler() == Scheduler::Known
            || kernel.is_some_and(|kernel| kernel.expression("priority").is_some());
        let mut planned = captures.access(defined, probes, types, |memory| {
            memory.source = Some(syntax.source.clone());
            Self::check(syntax, &tracer.options, memory, system, has_priorities)
        })?;
        planned.is_shown = READERS.iter().any(|symbol| program.references(symbol));
        planned.is_drained = program.references_any("__tld_drain");
        planned.silence(&tracer.options, probes, settings);
        Ok(Some(planned))
    }

    fn check(
        syntax: &Syntax,
        options: &Options,
        memory: &mut Accesses<'_, '_, '_>,
        system: System,
        has_priorities: bool,
    ) -> Result<Self> {
        let (probes, types) = (memory.probes, memory.types);
        let strings = options.strings.as_ref().map(|strings| strings.value);
        let image = Image {
            probes,
            types: types.types(),
            longest_text: strings
                .filter(|&bytes| bytes > 0)
                .unwrap_or(LONGEST_TEXT)
                .min(MAX_TEXT),
        };
        let script = check(syntax, image, memory)?;
        let readings =
            (script.readings.iter()).map(|it| memory.reading(it.site, &it.path, it.as_text));
        let readings = readings
            .collect::<Result<_, _>>()
            .map_err(Unreadable::into_error)?;
        for clause in &script.clauses {
            refuse_what_cannot_run(&script, clause, image, has_priorities)?;
        }
        let whole = |message: String| error_at(&script.source, &script.clauses[0].span, message);
        if script.clauses.iter().all(|clause| clause.sites.is_empty()) {
            let help = "`BEGIN` and `END` alone have nothing to do on a target";
            return Err(whole("this script names no probe".into()).help(help));
        }
        for table in &script.tables {
            let mut columns = table.keys.iter().chain([&table.value]);
            if columns.any(|column| column.words > MAX_TEXT / 4 + 1) {
                let message = format!("`{}` has a string of over {MAX_TEXT} bytes", table.name);
                return Err(Error::new(message).help(ON_THE_HOST));
            }
        }

        let place = options
            .table_rows
            .as_ref()
            .and_then(|rows| rows.place.as_ref());
        let asked = options.table_rows.as_ref();
        let rows = asked.map_or(system.table_rows(), |rows| rows.value);
        let (tables, words) = lay_out(&script, rows);
        if rows == 0 {
            let error = Error::new("a table needs at least one row").at(place);
            return Err(error.help("raise --table-rows"));
        } else if words * 4 > MAX_BYTES {
            let message = format!("the script's tables would take {} bytes", words * 4);
            let help = format!(
                "keep them to {} MiB with a smaller --table-rows",
                MAX_BYTES >> 20
            );
            return Err(Error::new(message).at(place).help(help));
        }
        let name = std::path::Path::new(&syntax.source.name).file_name();
        Ok(Self {
            linked: schema::Script {
                name: name.unwrap_or_default().to_string_lossy().into(),
                text: syntax.source.text.clone(),
                longest_text: image.longest_text,
                rows,
                first_print: probes.len(),
                tables,
            },
            script,
            readings,
            words,
            is_shown: false,
            is_drained: false,
            print_words: Vec::new(),
        })
    }

    /// Switches off the records of the probes that are there only for the script.
    fn silence(&self, options: &Options, probes: &[Probe], settings: &mut [u8]) {
        let is_ours = |selector: &&Selector| {
            let mut place = selector.pattern.place.iter();
            place.any(|place| Arc::ptr_eq(&place.source, &self.script.source))
        };
        let names = Names::new(probes);
        let mut is_asked_for = vec![false; probes.len()];
        let traces = options.traces.iter().filter(|selector| !is_ours(selector));
        for selector in traces.chain(&options.enables) {
            let found = names.select(&selector.pattern.value);
            found
                .into_iter()
                .for_each(|probe| is_asked_for[probe] = true);
        }
        let sites = self.script.clauses.iter().flat_map(|clause| &clause.sites);
        for site in sites.filter(|site| !is_asked_for[site.probe]) {
            settings[site.probe] &= !setting::ENABLED;
        }
    }

    /// Adds a probe for each print, after all the others.
    pub fn add_prints(
        &mut self,
        probes: &mut Vec<Probe>,
        settings: &mut Vec<u8>,
        types: &mut TypeTable,
        rings: &Rings,
    ) -> Result<()> {
        let room = longest_record(rings.block_words as usize) - record::HEADER_WORDS;
        for print in &self.script.prints {
            let probe = print_probe(print, types);
            let text_words = |field: &Field| field.text.div_ceil(4) + u32::from(field.text > 0);
            let words = probe.args.iter();
            let words: u32 = words
                .map(|field| field.words() as u32 + text_words(field))
                .sum();
            let refuse =
                |message, help| Err(error_at(&self.script.source, &print.span, message).help(help));
            if words as usize > room {
                let (needed, room) = (words * 4, room * 4);
                let message = format!("this can need {needed} bytes, and a record holds {room}");
                return refuse(
                    message,
                    "print less at once, lower --strings or raise --buffer-size",
                );
            } else if probes.len() == record::MAX_PROBES {
                let message = format!(
                    "an image has at most {} probes and prints",
                    record::MAX_PROBES
                );
                return refuse(message, "trace fewer functions");
            }
            self.print_words.push(words);
            settings.push(setting::ENABLED | probe.level.number() << setting::LEVEL_SHIFT);
            probes.push(probe);
        }
        Ok(())
    }

    /// The code of a print's record, and the most words that its values take.
    pub fn print_record(&self, print: usize) -> (u16, u32) {
        let code = record::entry(self.linked.first_print + print);
        (code, self.print_words[print])
    }
}

/// Says why a pattern of the script, which matches a function of the program, has no shim to run in.
pub fn refuse_untraced(tracer: &Tracer, chosen: &Chosen, statics: &[Probe]) -> Result<()> {
    let Some(syntax) = &tracer.script else {
        return Ok(());
    };
    for (pattern, span) in syntax.clauses.iter().flat_map(|clause| &clause.patterns) {
        let known = chosen.matched.iter().map(|(_, probe)| probe).chain(statics);
        let parts = pattern.among(known.map(|probe| probe.provider.as_str()));
        let is_meant = |probe: &&Probe| probe.matches(&parts);
        if chosen
            .probes
            .iter()
            .chain(statics)
            .any(|probe| is_meant(&probe))
        {
            continue;
        }
        let mut meant = chosen.matched.iter().filter(|(_, probe)| is_meant(&probe));
        let gap =
            meant.find_map(|(id, probe)| Some((&probe.name, chosen.account.of(*id).first()?)));
        let (message, help) = match gap {
            Some((name, gap)) => (format!("cannot trace `{name}`: {gap}"), gap.remedy()),
            None => (
                format!("`{}` is left out of this link", pattern.as_str()),
                "check --exclude and --loglevel",
            ),
        };
        return Err(error_at(&syntax.source, span, message).help(help));
    }
    Ok(())
}

fn refuse_what_cannot_run(
    script: &Script,
    clause: &Clause,
    image: Image<'_>,
    has_priorities: bool,
) -> Result<()> {
    let refuse = |span: &Span, message: String, help| {
        Err(error_at(&script.source, span, message).help(help))
    };
    // `END` runs on the host, but with no more than the target has.
    if let Some(span) = clause.computed_texts.first() {
        let message = "the target cannot read a string at a computed address, which might trap";
        return refuse(span, message.into(), ON_THE_HOST);
    }
    for (builtin, span) in &clause.builtins {
        if matches!(builtin, Builtin::Priority | Builtin::RealPriority) && !has_priorities {
            return refuse(
                span,
                "this target has no priorities".into(),
                "only a kernel that the link knows has them",
            );
        }
    }
    for input in &clause.inputs {
        for (site, slot) in clause.sites.iter().zip(&input.slots) {
            let probe = &image.probes[site.probe];
            let Some(field) = slot.and_then(|slot| slot.field(probe)) else {
                continue;
            };
            let ty = &image.types[field.ty];
            let found = format!("in `{}` this is a `{}`", probe.name, ty.name);
            if ty.kind == TypeKind::Float {
                let message = format!("{found}, and a script on the target has no floating point");
                return refuse(&input.span, message, ON_THE_HOST);
            }
            if let Some(span) = input
                .as_text
                .as_ref()
                .filter(|_| ty.kind != TypeKind::Pointer { text: true })
            {
                let message = format!("{found}, so reading a string there might trap");
                return refuse(span, message, "the target reads only a `const char *`");
            }
        }
    }
    Ok(())
}

/// A print records what the host cannot know: all but its literals.
fn print_probe(print: &Print, types: &mut TypeTable) -> Probe {
    let mut field = |name: &str, ty: Type| {
        let (type_name, size, kind, text) = match ty {
            Type::Text(longest) => ("string", 0, TypeKind::Opaque, longest.max(1)),
            _ => {
                let integer @ Integer { bits, signed } = ty.integer().promoted();
                (integer.name(), bits / 8, TypeKind::Integer { signed }, 0)
            }
        };
        let ty = schema::Type {
            name: type_name.into(),
            size,
            kind,
        };
        Field {
            name: name.into(),
            ty: types.intern(ty),
            kept: size,
            unknown: false,
            text,
        }
    };
    let args = print.items.iter().filter_map(|item| match item {
        Item::Literal(_) => None,
        Item::Probe => Some(field("probe", Type::Integer(Integer::U32))),
        Item::Computed(ty) => Some(field("", *ty)),
    });
    Probe {
        kind: ProbeKind::Static,
        provider: PROVIDER.into(),
        name: "print".into(),
        symbol: None,
        alias: None,
        level: Level::FUNCTION,
        args: args.collect(),
        extras: Default::default(),
        variadic: false,
        definition: Default::default(),
        ret: None,
    }
}
