//! Configuration files through a whole link, with the mistakes that rtems-tld took badly.

use std::fs;

use crate::support::{Program, Running, Target, repository, tld};

const MAIN: &str = "#include <stdlib.h>\nint each(int (*)(int, int), int);\n\
                    static int add(int a, int b) { return a + b; }\n\
                    int main(void) { void *volatile block = malloc(24); free(block); return each(add, 2) != 4; }";
const EACH: &str = "int each(int (*f)(int, int), int n) { return f(n, n); }";

fn program(target: Target, debug: &str) -> Program {
    Program::new(target)
        .cflags(&[debug])
        .code("main.c", MAIN)
        .code("each.c", EACH)
}

#[test]
fn what_gave_raw_compiler_errors_links_and_traces() {
    // An inline function pointer, a function twice, libc with libc-heap, a comma in a define, no size.
    let configuration = "\
        [tracer]\ninclude = \"my lists/é.ini\", libc.ini, libc-heap.ini\ntraces = mine, libc-heap-all\n\
        functions = mine, libc, libc-heap\ndefine = '#define BINARY(a, b) int (*)(a, b)'\n";
    let included = "[mine]\ntrace = each, each, malloc\nsignatures = written\n\
                    [written]\neach = int, BINARY(int, int), int";
    for target in [Target::Linux, Target::Mps2] {
        let program = program(target, "-g0").file("t.ini", configuration);
        fs::create_dir(program.directory().join("my lists")).unwrap();
        let run = program
            .file("my lists/é.ini", included)
            .trace(&["-C", "t.ini"])
            .run();
        let calls = run.calls();
        assert!(calls.contains(&"> malloc(24)".into()), "{calls:?}");
        assert!(calls.contains(&"< each = 4".into()), "{calls:?}");
    }
}

#[test]
fn the_heap_provider_means_the_same_with_every_c_library() {
    for target in Target::ALL {
        let events = program(target, "-g")
            .trace(&["--trace", "heap:alloc"])
            .run()
            .events();
        let first = &events[0];
        assert_eq!(
            (&first["provider"], &first["probe"]),
            (&"heap".into(), &"heap:alloc:entry".into()),
            "{first}"
        );
        assert_eq!(
            first["args"].as_array().unwrap().last().unwrap(),
            24,
            "{target}"
        );
    }
}

#[test]
fn a_stable_name_needs_its_provider() {
    let flags = ["--trace", "alloc"];
    let error = program(Target::Linux, "-g")
        .trace_command(&flags, "a.elf")
        .fails();
    assert!(error.contains("no function `alloc`"), "{error}");
}

#[test]
fn mistakes_are_errors_at_their_line() {
    for (lines, said) in [
        ("enable = malloc", "malloc"),
        ("trigger = eahc", "did you mean `each`?"),
        ("trace = eech", "did you mean `each`?"),
        ("include = t.ini", "include cycle"),
        ("ld = no-such-linker", "cannot find the linker"),
        ("define = '#define RTLD_TRACE_BUFFER_SIZE LOTS'", "LOTS"),
        (
            "[written]\neach = int, int",
            "DWARF: int each(int (*f)(int, int), int n)",
        ),
        ("[written]\neach = int, callback_t, int", "callback_t"),
    ] {
        let configuration =
            format!("[written]\n[tracer]\ntrace = each\nsignatures = written\n{lines}");
        let program = program(Target::Linux, "-g").file("t.ini", &configuration);
        let error = program.trace_command(&["-C", "t.ini"], "a.elf").fails();
        let place = format!("t.ini:{}:", configuration.lines().count());
        assert!(error.contains(said) && error.contains(&place), "{error}");
    }
}

#[test]
fn a_wrong_command_line_gets_a_tip() {
    for (words, tip) in [
        (&["lsit", "a.elf"][..], "did you mean `tld list`?"),
        (&["--trace", "f", "main.o"], "go after `--`"),
        (&["--trace", "f", "-o", "app"], "go after `--`"),
        (&["--trcae", "f", "--", "main.o"], "'--trace'"),
    ] {
        let outcome = tld().args(words).outcome();
        assert!(
            outcome.code == 2 && outcome.stderr.contains(tip),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_clock_beyond_the_address_space_is_refused() {
    let board = "[clock]\naddress = 0x1_4000_1004\nrate = 1000\nwidth = 32";
    let program = program(Target::Mps2, "-g").file("b.toml", board);
    let flags = ["--board", "b.toml", "--trace", "each"];
    let error = program.trace_command(&flags, "a.elf").fails();
    assert!(error.contains("register at 0x140001004"), "{error}");
}

#[test]
fn dump_on_error_shows_what_was_read() {
    let program = program(Target::Linux, "-g").file(
        "t.ini",
        "[tracer]\ndump-on-error = true\ntrace = each, gone",
    );
    let error = program.trace_command(&["-C", "t.ini"], "a.elf").fails();
    assert!(
        error.contains("trace = each, gone\n")
            && error.contains("generator = trace-buffer-generator"),
        "{error}"
    );
}

#[test]
fn the_manual_has_every_key() {
    let read = |path| fs::read_to_string(repository(path)).unwrap();
    let (keys, manual) = (
        read("tld/src/config/keys.rs"),
        read("docs/configuration.md"),
    );
    let tables = &keys[keys.find("const KEYS").unwrap()..keys.find("const SHIMS").unwrap()];
    let names: Vec<_> = tables
        .split('"')
        .skip(1)
        .step_by(2)
        .filter(|name| name.len() > 1)
        .collect();
    assert!(names.len() > 60);
    for name in names {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
