//! `callers` and `capture` ask for more of some calls, and so for the calls themselves.

use std::sync::Arc;

use super::value::Value;
use super::{Selector, Tracer};
use crate::error::{Error, Result};
use crate::query::parse_captures;
use crate::query::syntax::CaptureList;

pub fn captures(value: &Value) -> Result<Vec<Arc<CaptureList>>> {
    // In a file that starts a comment, but on a command line it would drop the rest in silence.
    if matches!(value, Value::Exact(text) if text.place.is_none() && text.value.contains(';')) {
        return Err(Error::new("a capture has a `;`")
            .help("put `,` between its items, and between functions"));
    }
    let lists = value.names()?;
    // An empty flag is likely an unset shell variable.
    if lists.is_empty() && value.place().is_none() {
        return Err(Error::new("a capture is missing").help("write `FUNCTION(EXPRESSION, ...)`"));
    }
    lists
        .iter()
        .map(|text| parse_captures(text).map(Arc::new))
        .collect()
}

/// Traces what is named in full. A wildcard only chooses among what is traced, unless nothing is.
pub fn add(tracer: &mut Tracer) {
    let options = &mut tracer.options;
    // Beside a script, callers may be meant for it alone.
    let callers = options.callers.iter().filter(|_| options.script.is_none());
    let captured = options.captures.iter().map(|list| Selector {
        pattern: list.pattern.clone(),
        optional: false,
    });
    let is_all = options.traces.is_empty() && options.script.is_none();
    let named = callers.cloned().chain(captured);
    (options.traces)
        .extend(named.filter(|each| is_all || each.pattern.value.exact_name().is_some()));
}
