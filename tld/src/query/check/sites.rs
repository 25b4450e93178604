//! Where a clause runs.

use crate::error::{Error, Result};
use crate::query::script::Site;
use crate::query::syntax::{Clause, Span, Syntax, error_at};
use crate::schema::{Probe, ProbeKind, providers};
use crate::select::{Pattern, Point};

/// How many probes are listed when a pattern matches none.
const EXAMPLES: usize = 5;

pub fn find(syntax: &Syntax, clause: &Clause, probes: &[Probe]) -> Result<Vec<Site>> {
    let mut sites = Vec::new();
    for (pattern, span) in &clause.patterns {
        let before = sites.len();
        sites.extend(matching(pattern, probes));
        if sites.len() == before {
            return Err(no_match(syntax, pattern, span, probes));
        }
    }
    sites.sort_by_key(|site| (site.probe, site.point == Point::Return));
    sites.dedup_by_key(|site| (site.probe, site.point));
    Ok(sites)
}

fn matching(pattern: &Pattern, probes: &[Probe]) -> Vec<Site> {
    let parts = pattern.among(providers(probes));
    let mut sites = Vec::new();
    for (index, probe) in probes.iter().enumerate() {
        if !probe.matches(&parts) {
            continue;
        }
        let aliased = probe.matches_alias(&parts);
        let points = probe.points().iter().filter(|&&at| parts.matches_point(at));
        sites.extend(points.map(|&point| Site {
            probe: index,
            point,
            aliased,
        }));
    }
    sites
}

fn no_match(syntax: &Syntax, pattern: &Pattern, span: &Span, probes: &[Probe]) -> Error {
    let typed = pattern.as_str();
    let error = error_at(&syntax.source, span, format!("no probe matches `{typed}`"));
    if let Some(probe) = probes
        .iter()
        .find(|probe| probe.matches(&pattern.among(providers(probes))))
    {
        let (name, full) = (&probe.name, probe.full_name(probe.points()[0]));
        return error.help(match probe.kind {
            ProbeKind::Static => format!("a static probe has two parts: write `{full}`"),
            _ => format!("the return of `{name}` is not traced: there is only `{full}`"),
        });
    }

    if let Some(start) = typed.strip_suffix(":exit") {
        return error.help(format!("did you mean `{start}:return`?"));
    }

    let examples = probes.iter().take(EXAMPLES);
    let examples: Vec<_> = examples.map(|p| p.full_name(p.points()[0])).collect();
    let help = match &examples[..] {
        [] => "nothing is traced".to_owned(),
        _ => format!("the probes include {}", examples.join(", ")),
    };
    let spellings = spellings(probes);
    let known = spellings.iter().map(String::as_str).chain(["BEGIN", "END"]);
    error.help(help).suggest(typed, known)
}

/// Every way to write every probe, so that one is near whichever way the user chose.
pub fn spellings(probes: &[Probe]) -> Vec<String> {
    let mut spellings = Vec::new();
    for probe in probes {
        let provider = &probe.provider;
        let alias = probe.alias.iter().map(|alias| &alias.name);
        for name in alias.chain([&probe.name]) {
            spellings.push(name.clone());
            for start in [
                format!("{provider}:{name}"),
                format!("{provider}:"),
                format!(":{name}"),
            ] {
                let points = probe.points().iter().map(|point| point.name());
                spellings.extend(points.chain([""]).map(|point| format!("{start}:{point}")));
                spellings.push(start);
            }
        }
    }
    spellings
}
