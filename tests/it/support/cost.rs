//! What tracing costs, in figures that repeat exactly. The tests guard them, and the benchmark prints them.

use std::fs;

use serde_json::Value;

use super::{Image, Program, Running, Target};

/// As in `tests/programs/cost/loop.c`.
pub const CALLS: u64 = 20_000;
const WARM_UP: u64 = 2_000;

/// What the program measured of itself.
#[derive(Clone, Copy)]
pub struct Reading {
    instructions: u64,
    pub stack: u64,
}

impl Reading {
    pub fn parse(console: &str) -> Self {
        let after = |word: &str| {
            let mut words = console
                .split_whitespace()
                .skip_while(|found| *found != word);
            words
                .nth(1)
                .unwrap_or_else(|| panic!("no `{word}` in {console:?}"))
                .parse()
                .unwrap()
        };
        Self {
            instructions: after("elapsed"),
            stack: after("stack"),
        }
    }

    /// The instructions that each call has gained since `plain`.
    pub fn added_to(self, plain: Self) -> f64 {
        (self.instructions - plain.instructions) as f64 / CALLS as f64
    }
}

/// Requires that every call was counted, and that the last ones are there with the right values.
pub fn assert_recorded(events: &[Value]) {
    let lost: u64 = events
        .iter()
        .filter_map(|event| event["count"].as_u64())
        .sum();
    let calls = super::calls(events);
    assert_eq!(lost + calls.len() as u64 - 1, 2 * (WARM_UP + CALLS));
    assert_eq!(
        calls[calls.len() - 2..],
        [format!("> f({}, 1)", CALLS - 1), format!("< f = {CALLS}")]
    );
}

pub struct Workload {
    pub program: Program,
    pub plain: Reading,
    target: Target,
}

impl Workload {
    /// With `SAME_OBJECT` among the `defines`, the caller has `f` itself.
    pub fn new(target: Target, defines: &[&str]) -> Self {
        let program = Program::new(target)
            .cflags(&["-ffunction-sections"])
            .cflags(defines)
            .source("cost/loop.c");
        let program = match defines.contains(&"-DSAME_OBJECT") {
            true => program.code("never.c", "void never(void) {}"),
            false => program.source("cost/callee.c"),
        };
        let kept: Vec<_> = (1..=8)
            .map(|number| format!("-Wl,-u,more{number}"))
            .collect();
        let program = program
            .ldflags(&["-Wl,--gc-sections"])
            .ldflags(&kept.iter().map(String::as_str).collect::<Vec<_>>());
        let plain = Reading::parse(&program.plain().run().console);
        Self {
            program,
            plain,
            target,
        }
    }

    fn trace(&self, flags: &[&str]) -> Image {
        self.program.trace(&[&["--trace", "f"], flags].concat())
    }

    /// A run in which every call is recorded.
    pub fn recording(&self, flags: &[&str]) -> Reading {
        let run = self.trace(flags).run();
        assert_recorded(&run.events());
        Reading::parse(&run.console)
    }

    /// A run in which the trigger never comes. A disabled or stopped shim runs the same code.
    pub fn idle(&self) -> Reading {
        let run = self
            .trace(&["--trace", "never", "--trigger", "never"])
            .run();
        assert_eq!(run.calls(), [""; 0]);
        Reading::parse(&run.console)
    }

    /// The bytes of the default ring for each call that it holds when it is full.
    pub fn buffer_bytes(&self) -> f64 {
        let events = self.trace(&["--mode", "stop"]).run().events();
        let kept = events
            .iter()
            .filter(|event| event["kind"] != "lost")
            .count();
        2.0 * 16384.0 / kept as f64
    }

    /// The code and constants that each traced function adds, and those that are there once.
    pub fn code_bytes(&self, flags: &[&str]) -> (u64, u64) {
        // The linker would drop the shims that nothing calls.
        let kept: String = (1..=8)
            .map(|number| format!("-Wl,-u,__wrap_more{number}\n"))
            .collect();
        fs::write(self.program.directory().join("kept"), kept).unwrap();
        let mut link = self
            .program
            .trace_command(&[&["--trace", "f,more*"], flags].concat(), "nine.elf");
        link.arg("@kept").succeeds();
        let size = |path: &std::path::Path| {
            let table = self.target.tool("size").arg(path).succeeds().stdout;
            table
                .split_whitespace()
                .nth(6)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        let (none, one) = (
            size(&self.program.plain().path),
            size(&self.trace(flags).path),
        );
        let each = (size(&self.program.directory().join("nine.elf")) - one) / 8;
        (each, one - none - each)
    }
}
