//! Calls that come before the C library is ready, and images that are loaded in unusual ways.

use std::fs;
use std::process::Command;

use super::expected;
use crate::support::{Image, Program, Running, Target, calls, events};

const MAIN: &str = "int work(int, int); int main(void) { work(0, 1); }";

#[test]
fn a_call_before_the_c_library_is_ready_is_recorded_and_so_is_the_rest() {
    let preinit = r#"int work(int, int); static void early(void) { work(0, 0); }
        __attribute__((section(".preinit_array"), used)) static void (*entry)(void) = early;"#;
    let resolver = r#"int work(int, int); static void one(void) {}
        static void *choose(void) { work(0, 0); return one; }
        void chosen(void) __attribute__((ifunc("choose"))); void (*kept)(void) = chosen;"#;
    for early in [preinit, resolver] {
        let program = Program::new(Target::Linux).source("linux/work.c");
        let program = program.code("main.c", MAIN).code("early.c", early);
        let run = program.trace(&["--trace", "work"]).run();
        assert_eq!((run.code, run.calls()), (0, expected(0, 0..2)));
    }
}

#[test]
fn a_sanitized_program_is_recorded() {
    for sanitizer in ["address,undefined", "thread", "leak"] {
        let flag = format!("-fsanitize={sanitizer}");
        let program = Program::new(Target::Linux)
            .cflags(&[&flag])
            .ldflags(&[&flag]);
        let program = program.source("linux/work.c").code("main.c", MAIN);
        let run = program.trace(&["--trace", "*"]).run();
        let mut calls = run.calls();
        calls.retain(|call| call.contains("work"));
        assert_eq!((run.code, &*run.stderr), (0, ""), "{sanitizer}");
        assert_eq!(calls, expected(0, 1..2), "{sanitizer}");
    }
}

#[test]
fn constant_strings_are_shown_with_packed_relocations() {
    let code = r#"__attribute__((noipa)) int greet(const char *text) { return !*text; }
        int main(void) { return greet("hello"); }"#;
    let program = Program::new(Target::Linux).code("main.c", code);
    let image = program
        .ldflags(&["-Wl,-z,pack-relative-relocs"])
        .trace(&["--trace", "greet"]);
    let report = image.run().read("report").succeeds().stdout;
    assert!(report.contains("\"hello\""), "{report}");
}

/// `copies` of a traced library, and the command that loads them.
fn plugins(compiler: &str, copies: usize, unloads: bool) -> (Image, Image, Command) {
    let api = "int work(int, int); int api(int step) { return work(0, step); }";
    let library = Program::new(Target::Linux)
        .compiler(compiler)
        .cflags(&["-fPIC"]);
    let library = library.source("linux/work.c").code("api.c", api);
    let library = library.ldflags(&["-shared"]).trace(&["--trace", "work"]);
    let loader = Program::new(Target::Linux).compiler(compiler);
    let loader = loader.cflags(&[&format!("-DUNLOADS={}", u8::from(unloads))]);
    let loader = loader.source("linux/plugins.c").ldflags(&["-ldl"]).plain();
    let mut command = Command::new(&loader.path);
    for copy in 0..copies {
        let path = library.path.with_extension(format!("{copy}.so"));
        fs::copy(&library.path, &path).unwrap();
        command.arg(path);
    }
    (library, loader, command)
}

#[test]
fn any_number_of_traced_libraries_can_be_loaded() {
    for (compiler, copies) in [("cc", 300), ("musl-gcc", 2)] {
        let (_library, _loader, mut command) = plugins(compiler, copies, false);
        assert_eq!(command.succeeds().stdout, "");
    }
}

#[test]
fn a_library_that_is_closed_leaves_its_trace_and_no_mapping() {
    let (library, _loader, mut command) = plugins("cc", 5, true);
    assert_eq!(command.succeeds().stdout, "0\n");
    command.env("TLD_OUTPUT", library.trace_path());
    assert_eq!(command.succeeds().stdout, "0\n");
    let mut traces = super::others(&library);
    traces.sort();
    traces.insert(0, library.trace_path());
    let found: Vec<_> = traces
        .iter()
        .flat_map(|path| calls(&events(path)))
        .collect();
    assert_eq!(found, expected(0, 1..6));
}
