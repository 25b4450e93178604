//! The script that `--script` names.

use super::{Selector, Tracer, read_text};
use crate::error::{Place, Placed, Result};
use crate::query::parse;

/// Reads the script, if there is one, and adds the probes that it names to what is traced.
pub fn add(tracer: &mut Tracer) -> Result<()> {
    let Some(path) = &tracer.options.script else {
        return Ok(());
    };
    let syntax = parse(read_text(&path.value)?)?;
    for clause in &syntax.clauses {
        let reads_caller = syntax.reads_caller(clause);
        for (pattern, span) in &clause.patterns {
            let place = Place {
                source: syntax.source.clone(),
                range: span.clone(),
            };
            let selector = Selector {
                pattern: Placed {
                    value: pattern.clone(),
                    place: Some(place),
                },
                optional: false,
            };
            tracer
                .options
                .callers
                .extend(reads_caller.then(|| selector.clone()));
            tracer.options.traces.push(selector);
        }
    }
    tracer.script = Some(syntax);
    Ok(())
}
