//! How a link's cost grows with the number of traced functions.

use std::process::Command;

use crate::process::once;
use crate::support::{Program, Target};
use crate::{heading, row};

pub fn run() {
    heading("linux: linking many functions");
    for count in [200, 2000] {
        let each = |text: fn(u32) -> String| (0..count).map(text).collect::<String>();
        let library = each(|n| format!("int step{n}(int a, long b) {{ return a + b + {n}; }}\n"));
        let declarations = each(|n| format!("int step{n}(int, long);\n"));
        let calls = each(|n| format!("step{n}(1, 2);\n"));
        let caller = format!("{declarations} int main(void) {{ {calls} }}");
        let program = Program::new(Target::Linux)
            .code("main.c", &caller)
            .code("steps.c", &library);
        // This also fills the cache.
        let flags = ["--trace", "step*"];
        assert_eq!(
            program.trace(&flags).run().calls().len(),
            2 * count as usize
        );
        let mut plain = Command::new(Target::Linux.compiler());
        plain
            .args(program.link_arguments("timed"))
            .current_dir(program.directory());
        let shims = [&flags[..], &["--optimize", "speed"]].concat();
        for (name, mut link) in [
            ("plain", plain),
            ("patches", program.trace_command(&flags, "timed")),
            ("shims", program.trace_command(&shims, "timed")),
        ] {
            let cost = once(&mut link);
            let unit = format!("ms of CPU time, {:.0} MiB", cost.peak_mib);
            row(
                &format!("{count} functions, {name}"),
                cost.cpu_seconds * 1e3,
                &unit,
            );
        }
    }
}
