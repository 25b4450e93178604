//! `tld list FILE...`

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use object::{Object, ObjectKind};

use super::reading::check_written;
use crate::abi::TypeTable;
use crate::config::{self, Options, Selector, Tracer};
use crate::error::{Error, Result};
use crate::export::line::printable;
use crate::plan::{self, Extent, Gap};
use crate::program::{Input, ObjectFile, Program, Usdt};
use crate::schema::{Probe, ProbeKind};
use crate::select::{Level, Pattern, Point};
use crate::users_c;

/// Show each function and static probe with its signature, and whether it can be traced
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tld list app.elf main.o liblfs.a --match 'lfs_*'")]
pub struct Arguments {
    /// A linked image, objects and archives. With both, it says all that a link would.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show only what matches
    #[arg(long = "match", value_name = "PATTERN")]
    patterns: Vec<Pattern>,
    /// Show only this level and more severe ones
    #[arg(long, value_name = "LEVEL")]
    loglevel: Option<String>,
    /// Show exactly this level
    #[arg(long, value_name = "LEVEL", conflicts_with = "loglevel")]
    loglevel_only: Option<String>,
    /// Show what a link with this --via could trace: auto, wrap or patch
    #[arg(long, value_name = "WAY")]
    via: Option<String>,
}

/// One probe's line, and those that go under it.
struct Row {
    status: &'static str,
    probe: String,
    level: &'static str,
    signature: String,
    notes: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut options = Options::default();
    for (key, value) in [
        ("loglevel", arguments.loglevel),
        ("loglevel-only", arguments.loglevel_only),
        ("via", arguments.via),
        // Each function shows the way in that it has when only a few are traced.
        ("optimize", Some("speed".into())),
    ] {
        value.iter().try_for_each(|value| options.set(key, value))?;
    }
    let everything = arguments.patterns.is_empty().then(|| Pattern::new("*"));
    let patterns = arguments.patterns.into_iter().chain(everything);
    options.traces.extend(patterns.map(|pattern| Selector {
        pattern: pattern.into(),
        optional: true,
    }));
    let tracer = config::load(options)?;

    let (mut images, mut inputs) = (Vec::new(), Vec::new());
    for path in arguments.files {
        match is_image(&path)? {
            true => images.push(path),
            false => inputs.push(Input {
                path,
                members: None,
            }),
        }
    }
    let mut rows = Vec::new();
    if let [image] = &images[..] {
        rows = functions(&tracer, &Program::inspect(Some(image), &inputs)?)?;
    } else {
        for image in &images {
            rows.extend(functions(&tracer, &Program::inspect(Some(image), &[])?)?);
        }
        if !inputs.is_empty() {
            rows.extend(functions(&tracer, &Program::inspect(None, &inputs)?)?);
        }
    }
    if rows.is_empty() {
        Error::new("nothing matches").warn();
    }
    check_written(print(&rows), "the list")?;
    Ok(ExitCode::SUCCESS)
}

pub fn is_image(path: &Path) -> Result<bool> {
    let file = ObjectFile::open(path)?;
    if file.is_archive() || file.is_bitcode() {
        return Ok(false);
    }
    Ok(file.parse()?.kind() != ObjectKind::Relocatable)
}

fn functions(tracer: &Tracer, program: &Program) -> Result<Vec<Row>> {
    let mut types = TypeTable::default();
    let is_hosted = program.cpu.runs_linux();
    let chosen = plan::choose(tracer, program, &[], is_hosted, |_, _| Ok(()), &mut types)?;
    let is_ours = program.recorders_own()?;
    let symbol = |probe: &'_ Probe| probe.symbol.clone().unwrap_or_else(|| probe.name.clone());
    let matched = chosen
        .matched
        .iter()
        .filter(|(_, probe)| !is_ours(&symbol(probe)));
    let unpatched = matched
        .clone()
        .filter(|(id, _)| !chosen.patched.contains_key(id));
    let symbols: Vec<_> = unpatched.map(|(_, probe)| symbol(probe)).collect();
    let mut signatures = program.signatures(symbols.iter().map(String::as_str), &mut types)?;
    program.add_standard_signatures(&mut signatures, &mut types);
    let shipped = users_c::written_signatures(tracer);
    let mut files: HashMap<&str, HashSet<_>> = HashMap::new();
    for (_, probe) in matched.clone() {
        files
            .entry(&probe.name)
            .or_default()
            .insert(&probe.definition.file);
    }
    // Code that has been patched no longer shows what it was.
    let earlier = program.patched_probes();
    let earlier: HashMap<_, _> =
        (earlier.iter().map(|probe| (symbol(probe), probe.kind))).collect();
    let rows = matched.map(|(id, probe)| {
        let (symbol, patched) = (symbol(probe), chosen.patched.get(id));
        let signature = patched.map_or_else(|| signatures[&symbol].as_ref().ok(), Option::as_ref);
        let mut gaps = chosen.account.of(*id);
        let mut way = if patched.is_some() {
            "by a patch"
        } else {
            "by a shim"
        };
        let declaration = match (signature, shipped.get(symbol.as_str())) {
            (Some(signature), _) => signature.declaration(&probe.name, &types),
            (None, Some((_, written))) => {
                if matches!(gaps, [Gap::Refused(_) | Gap::NoSignature]) {
                    (gaps, way) = (&[], "by a shim");
                }
                let parameters = written.value.parameters.join(", ");
                format!("{} {symbol}({parameters})", written.value.returns)
            }
            (None, None) => probe.name.clone(),
        };
        let never_returns = signature.is_some_and(|signature| signature.noreturn);
        let (status, mut notes) = match earlier.get(&symbol) {
            Some(kind) => verdict(
                &[],
                "by a patch, which it has",
                *kind == ProbeKind::EntryOnly,
            ),
            None => verdict(gaps, way, never_returns),
        };
        notes.extend((never_returns && status != "no").then(|| "it does not return".into()));
        if let also @ [_, ..] = &probe.definition.also[..] {
            notes.push(format!("its address is also that of {}", also.join(", ")));
        }
        Row {
            status,
            probe: title(probe, files[&*probe.name].len() > 1),
            level: probe.level.name(),
            signature: declaration,
            notes,
        }
    });
    Ok(rows.chain(static_probes(tracer, program)?).collect())
}

/// Whether a function can be traced, then its way in and what would be missing.
fn verdict(gaps: &[Gap], way: &str, lacks_exit: bool) -> (&'static str, Vec<String>) {
    let has = |extent| gaps.iter().any(|gap| gap.extent() == extent);
    let reasons = gaps.iter().map(|gap| format!("{gap}: {}", gap.remedy()));
    if has(Extent::NotTraced) {
        return ("no", reasons.collect());
    }
    let status = if lacks_exit || has(Extent::EntryOnly) {
        "entry only"
    } else if has(Extent::SomeCalls) || has(Extent::SomeValues) {
        "partly"
    } else {
        "yes"
    };
    (status, [way.into()].into_iter().chain(reasons).collect())
}

/// As the readers show it, with the provider.
fn title(probe: &Probe, has_namesakes: bool) -> String {
    let name = probe
        .alias
        .as_ref()
        .map_or(&probe.name, |alias| &alias.name);
    let file = probe.definition.file.as_ref().filter(|_| has_namesakes);
    let file = file.map(|file| format!("@{file}")).unwrap_or_default();
    let clone = probe
        .definition
        .clone
        .as_ref()
        .map(|clone| format!("[{clone}]"));
    format!(
        "{}:{name}{file}{}",
        probe.provider,
        clone.unwrap_or_default()
    )
}

fn static_probes(tracer: &Tracer, program: &Program) -> Result<Vec<Row>> {
    let is_wanted = |provider: &str, name: &str, level: Level| {
        let mut patterns = tracer
            .options
            .traces
            .iter()
            .map(|rule| rule.pattern.value.parts());
        tracer.options.levels.unwrap_or_default().contains(level)
            && patterns.any(|parts| {
                parts.matches(provider.as_bytes(), name.as_bytes())
                    && parts.matches_point(Point::Static)
            })
    };
    let (own, usdt) = (program.static_probes()?, program.usdt_probes()?);
    let mut rows = Vec::new();
    let kernel = tracer.kernel_of(program);
    let sched = kernel.map(|kernel| plan::sched_probes(kernel, program));
    for probe in own.iter().chain(sched.iter().flatten()) {
        let (site, fault) = (&probe.sites[0], plan::check_probe(probe).err());
        let is_usdt = usdt
            .iter()
            .any(|note| (&note.provider, &note.name) == (&probe.provider, &probe.name));
        let kind = if is_usdt { "static and USDT" } else { "static" };
        if is_wanted(&probe.provider, &probe.name, site.level) {
            rows.push(Row {
                status: if fault.is_some() { "no" } else { "yes" },
                probe: format!("{}:{}", probe.provider, probe.name),
                level: site.level.name(),
                signature: probe.declaration(site),
                notes: [format!("{kind}, in {}", site.place())]
                    .into_iter()
                    .chain(fault.map(|fault| fault.message().into()))
                    .collect(),
            });
        }
    }
    for Usdt {
        provider,
        name,
        types,
    } in &usdt
    {
        let is_own = own
            .iter()
            .any(|probe| (&probe.provider, &probe.name) == (provider, name));
        if !is_own && is_wanted(provider, name, Level::DEFAULT) {
            rows.push(Row {
                status: "no",
                probe: format!("{provider}:{name}"),
                level: Level::DEFAULT.name(),
                signature: format!("{name}({})", types.join(", ")),
                notes: vec!["USDT only: compile it with the sys/sdt.h of `tld headers`".into()],
            });
        }
    }
    Ok(rows)
}

fn print(rows: &[Row]) -> io::Result<()> {
    /// A longer name pushes only its own line out.
    const WIDEST: usize = 40;
    let mut out = BufWriter::new(io::stdout().lock());
    let width = rows
        .iter()
        .map(|row| row.probe.len())
        .filter(|&width| width <= WIDEST)
        .max()
        .unwrap_or(WIDEST);
    if !rows.is_empty() {
        writeln!(
            out,
            "{:<10}  {:<width$}  {:<8}  SIGNATURE",
            "TRACEABLE", "PROBE", "LEVEL"
        )?;
    }
    for Row {
        status,
        probe,
        level,
        signature,
        notes,
    } in rows
    {
        // On one line, so that `grep` finds a function's reasons with it.
        let notes = if notes.is_empty() {
            String::new()
        } else {
            format!("  // {}", notes.join("; "))
        };
        let line = format!("{status:<10}  {probe:<width$}  {level:<8}  {signature}{notes}");
        writeln!(out, "{}", printable(&line))?;
    }
    out.flush()
}
