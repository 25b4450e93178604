//! Options that are each well written, but cannot do what they seem to ask for.

use super::{Options, Selector};
use crate::error::{Error, Result, Warning};
use crate::select::Point;

/// Refuses what would do something else, and warns of what would do nothing.
pub fn check(options: &Options) -> Result<Vec<Warning>> {
    let takes = |rule: &Selector, point| rule.pattern.value.parts().matches_point(point);
    let refuse = |rule: &Selector, why: &str, help: String| {
        let message = format!("`{}` {why}", rule.pattern.value.as_str());
        Err(Error::new(message).at(&rule.pattern.place).help(help))
    };
    for (rules, action) in [
        (&options.triggers, "start"),
        (&options.stop_triggers, "stop"),
    ] {
        if let Some(rule) = rules.iter().find(|rule| !takes(rule, Point::Entry)) {
            let pattern = rule.pattern.value.as_str();
            let help =
                format!("leave out `:return`, or use a script: `{pattern} {{ {action}() }}`");
            return refuse(rule, "is a return, and a trigger acts on entry", help);
        }
    }
    let is_half = |rule: &&Selector| takes(rule, Point::Entry) != takes(rule, Point::Return);
    if let Some(rule) = options.excludes.iter().find(is_half) {
        let help = "exclude the whole function, or read the trace with --match".into();
        return refuse(rule, "is one end of a call, and a shim records both", help);
    }

    let needless = |key: &str, needed: &str| {
        Error::new(format!("`{key}` has no effect without `{needed}`"))
            .help(format!("add a `{needed}`, or take it out"))
    };
    let mut warnings = Vec::new();
    if options.stop_after.is_some() && options.stop_triggers.is_empty() {
        warnings.push(needless("stop-after", "stop-trigger"));
    }
    if let (Some(rows), None) = (&options.table_rows, &options.script) {
        warnings.push(needless("table-rows", "script").at(&rows.place));
    }
    Ok(warnings)
}
