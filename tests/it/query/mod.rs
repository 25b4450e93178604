//! The tracing language, over traces and on targets.

mod arithmetic;
mod examples;
mod script;

use crate::support::{Program, Run, Running, Target};

/// The program `main`, with the functions of `device.h`.
fn with_device(target: Target, main: &str) -> Program {
    Program::new(target)
        .source("script/device.c")
        .source(&format!("script/{main}"))
}

/// Links with `--script`, and runs.
#[track_caller]
fn run_script(program: &Program, script: &str, flags: &[&str]) -> Run {
    std::fs::write(program.directory().join("script.d"), script).unwrap();
    program
        .trace(&[&["--script", "script.d"], flags].concat())
        .run()
}

/// What `tld query` prints, which must come with no warning.
#[track_caller]
fn query(run: &Run, program: &str) -> String {
    let answer = run.read("query").arg(program).succeeds();
    assert!(!answer.stderr.contains("warning"), "{}", answer.stderr);
    answer.stdout
}

/// What `tld report` prints, which must come with no warning.
#[track_caller]
fn report(run: &Run) -> String {
    let report = run.read("report").succeeds();
    assert!(!report.stderr.contains("warning"), "{}", report.stderr);
    report.stdout
}

/// Like `assert_eq!`, but it shows only the first line that differs.
#[track_caller]
fn assert_same_lines(found: &str, expected: &str, context: impl std::fmt::Display) {
    for (found, expected) in found.lines().zip(expected.lines()) {
        assert_eq!(found, expected, "{context}");
    }
    assert_eq!(found.len(), expected.len(), "{context}");
}
