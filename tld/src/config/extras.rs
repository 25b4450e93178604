//! `callers` asks for more of some calls, and so for the calls themselves.

use super::Tracer;

/// Traces what is named in full. A wildcard only chooses among what is traced, unless nothing is.
pub fn add(tracer: &mut Tracer) {
    let options = &mut tracer.options;
    // Beside a script, they may be meant for it alone.
    let callers = options.callers.iter().filter(|_| options.script.is_none());
    let is_all = options.traces.is_empty() && options.script.is_none();
    let implied = callers.filter(|each| is_all || each.pattern.value.exact_name().is_some());
    options.traces.extend(implied.cloned());
}
