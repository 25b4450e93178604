//! Shows a configuration as it was understood, for `dump-on-error` and `-vv`.

use std::io::{self, Write};

use super::tracer::{Selector, Tracer};

impl Tracer {
    pub fn dump_if_asked(&self, has_failed: bool) {
        if (has_failed && self.options.dump_on_error) || self.options.verbose > 1 {
            let _ = self.dump(&mut io::stderr().lock());
        }
    }

    fn dump(&self, out: &mut impl Write) -> io::Result<()> {
        let options = &self.options;
        for file in &self.files {
            writeln!(out, "; read from {}", file.display())?;
        }
        let generator = self.custom_generator();
        let generator = generator.map_or("trace-buffer-generator", |custom| &custom.name);
        writeln!(
            out,
            "[tracer]\nname = {}\ngenerator = {generator}",
            self.name
        )?;
        for (key, selectors) in [
            ("trace", &options.traces),
            ("exclude", &options.excludes),
            ("enable", &options.enables),
            ("trigger", &options.triggers),
            ("stop-trigger", &options.stop_triggers),
            ("callers", &options.callers),
        ] {
            let patterns = selectors
                .iter()
                .map(|Selector { pattern, .. }| pattern.value.as_str());
            if !selectors.is_empty() {
                writeln!(out, "{key} = {}", patterns.collect::<Vec<_>>().join(", "))?;
            }
        }
        for list in &options.captures {
            let expressions = list
                .expressions
                .iter()
                .map(|it| &list.source.text[it.span.clone()]);
            let (pattern, expressions) = (
                list.pattern.value.as_str(),
                Vec::from_iter(expressions).join(", "),
            );
            let point = if list.at_return { ":return" } else { "" };
            writeln!(out, "capture = {pattern}{point}({expressions})")?;
        }
        for define in &self.defines {
            writeln!(out, "define = {}", define.value)?;
        }
        for set in &self.function_sets {
            writeln!(out, "[{}]", set.name)?;
            for (key, lines) in [("define", &set.defines), ("header", &set.headers)] {
                for line in lines {
                    writeln!(out, "{key} = {}", line.value)?;
                }
            }
            for written in set.signatures.iter().filter(|_| !set.is_library) {
                writeln!(
                    out,
                    "{} = {}",
                    written.value.function,
                    written.value.types()
                )?;
            }
        }
        Ok(())
    }
}
