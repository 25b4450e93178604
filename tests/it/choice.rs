//! Which way in each function takes, and the names by which patched functions go.

use std::process::Command;

use serde_json::json;

use crate::support::{Image, Program, Running, Target, tld};

fn has_shim(image: &Image, function: &str) -> bool {
    let symbols = Command::new("readelf")
        .arg("-sW")
        .arg(&image.path)
        .succeeds();
    let shim = format!(" __wrap_{function}");
    symbols.stdout.lines().any(|line| line.ends_with(&shim))
}

/// Forty plain functions, one that returns in memory, and one that ends in a tail call.
fn many() -> Program {
    let mut library = String::from(
        "struct wide { int a, b, c; };\nint elsewhere(int);\n\
         struct wide f_wide(int x) { return (struct wide){x, 2, 3}; }\n\
         int f_tail(int x) { return elsewhere(x + 1); }\n",
    );
    let mut main = String::from(
        "struct wide { int a, b, c; } f_wide(int);\nint f_tail(int);\n\
         int elsewhere(int x) { return 2 * x; }\n\
         int main(void) { int sum = f_wide(1).c; sum += f_tail(4);\n",
    );
    for index in 0..40 {
        library += &format!("int f_{index}(int x) {{ return x + {index}; }}\n");
        main += &format!("int f_{index}(int); sum += f_{index}(7);\n");
    }
    Program::new(Target::Mps2)
        .cflags(&["-ffunction-sections"])
        .code("library.c", &library)
        .code("main.c", &(main + "return !sum; }"))
}

#[test]
fn a_few_get_shims_and_many_get_patches_that_lose_nothing() {
    let program = many().file("patch.toml", "via = \"patch\"");
    let image = program.trace(&["--trace", "f_*"]);
    assert_eq!(image.warnings, "");
    let shims = ["f_1", "f_wide", "f_tail"].map(|name| has_shim(&image, name));
    assert_eq!(shims, [false, true, true]);
    let wrapped = program.trace(&["--trace", "f_*", "--via", "wrap"]);
    assert!(has_shim(&wrapped, "f_1"));
    assert_eq!(image.run().calls(), wrapped.run().calls());

    for (flags, is_shim) in [
        (&["--trace", "f_1"][..], true),
        (&["--trace", "f_1", "--optimize", "size"], false),
        (
            &["--trace", "f_1", "--optimize", "size", "-W", "kept"],
            true,
        ),
        (&["--trace", "f_1", "-C", "patch.toml"], false),
        (&["--trace", "f_*", "--optimize", "speed"], true),
    ] {
        assert_eq!(has_shim(&program.trace(flags), "f_1"), is_shim, "{flags:?}");
    }
    let forced = program.trace(&["--trace", "f_wide,f_tail", "--via", "patch"]);
    let expected = [
        "> f_wide(1)",
        "< f_wide = null",
        "> f_tail(4)",
        "< f_tail = null",
    ];
    assert_eq!(forced.run().calls(), expected);
}

#[test]
fn a_patch_takes_over_what_a_shim_would_miss() {
    let code = "#include <stdarg.h>\nvolatile int sink;\nint opaque();\n\
        __attribute__((noipa, visibility(\"hidden\"))) int inner(int x) { return sink = x; }\n\
        __attribute__((noipa)) int first(int n, ...) { va_list more; va_start(more, n); return va_arg(more, int); }\n\
        int main(void) { inner(5); first(1, 9); opaque(2); return 0; }";
    let program = Program::new(Target::Linux)
        .code("main.c", code)
        .cflags(&["-g0"]);
    let program = program.code("opaque.c", "int opaque(int x) { return x * 1000; }");
    let image = program.trace(&["--trace", "inner,first,opaque"]);
    assert!(
        image
            .warnings
            .contains("`opaque` is traced with unknown values"),
        "{}",
        image.warnings
    );
    let calls = image.run().calls();
    assert_eq!(
        calls[..4],
        ["> inner(5)", "< inner = 5", "> first(1)", "< first = 9"]
    );
    assert!(
        calls[4].starts_with("> opaque(") && calls[5].starts_with("< opaque"),
        "{calls:?}"
    );

    let error = (program.file("own.ini", "[tracer]\ngenerator = printf-generator"))
        .trace_command(
            &["-C", "own.ini", "--trace", "inner", "--via", "patch"],
            "a.elf",
        )
        .fails();
    assert!(
        error.contains("a generator written in C needs shims"),
        "{error}"
    );
}

#[test]
fn a_providers_function_needs_no_signature_for_a_patch() {
    let main =
        "#include <stdlib.h>\nvoid *volatile kept;\nint main(void) { kept = malloc(8); return 0; }";
    let own = "void *malloc(__SIZE_TYPE__ size) { static char heap[64]; return heap + size; }";
    let program = Program::new(Target::Linux)
        .code("main.c", main)
        .cflags(&["-g0"]);
    let image = (program.code("heap.c", own)).trace(&["--trace", "heap:alloc", "--via", "patch"]);
    let entry = &image.run().events()[0];
    assert_eq!(
        (&entry["provider"], &entry["unknown_signature"]),
        (&json!("heap"), &json!(true))
    );
}

#[test]
fn statics_go_by_their_files_and_clones_by_their_functions() {
    let file = |name: &str, factor: u32| {
        format!(
            "extern volatile int sink;\n\
             static __attribute__((noinline)) int helper(int x, int mode) {{ return sink = x * mode; }}\n\
             int {name}(int x) {{ return helper(x, {factor}) + 1; }}"
        )
    };
    let main =
        "volatile int sink; int a(int), b(int);\nint main(void) { a(1); b(2); a(3); return 0; }";
    let program = Program::new(Target::Mps2)
        .code("a.c", &file("a", 3))
        .code("b.c", &file("b", 5))
        .code("main.c", main);
    let events = program.trace(&["--trace", "helper"]).run().events();
    let shown = events
        .iter()
        .step_by(2)
        .map(|entry| json!([entry["name"], entry["file"], entry["args"]]));
    let expected = [("a.c", [1, 3]), ("b.c", [2, 5]), ("a.c", [3, 3])];
    assert!(
        shown.eq(expected.map(|(file, args)| json!(["helper", file, args]))),
        "{events:?}"
    );
    assert_eq!(events[0]["clone"], "constprop.0");

    let only_b = program.trace(&["--trace", "helper", "--exclude", "helper@a.c"]);
    assert_eq!(only_b.run().calls()[0], "> helper(2, 5)");
    let again = tld()
        .arg("list")
        .arg(&only_b.path)
        .args(["--match", "helper@b.c"])
        .succeeds();
    assert!(
        again.stdout.contains("by a patch, which it has"),
        "{}",
        again.stdout
    );
    let triggered = program.trace(&["--trace", "help*,a", "--trigger", "helper@b.c"]);
    assert_eq!(triggered.run().calls()[0], "> helper(2, 5)");

    let listed = tld()
        .arg("list")
        .arg(program.plain().path)
        .args(["--match", "helper"])
        .succeeds();
    let rows: Vec<_> = listed.stdout.lines().skip(1).collect();
    assert!(
        matches!(rows[..], [a, b] if a.contains("helper@a.c[") && b.contains("helper@b.c[")),
        "{rows:?}"
    );
    assert!(
        rows[0].starts_with("yes ") && rows[0].contains("by a patch"),
        "{rows:?}"
    );
}

#[test]
fn rust_functions_go_by_their_paths() {
    for mangling in [None, Some("-Csymbol-mangling-version=v0")] {
        let program = Program::new(Target::Mps2)
            .code(
                "main.c",
                "void run(void);\nint main(void) { run(); return 0; }",
            )
            .ldflags(&["libapp.a", "-Wl,--gc-sections"]);
        Command::new("rustc")
            .current_dir(program.directory())
            .args([
                "--edition=2024",
                "--crate-type=staticlib",
                "-gO",
                "-Cpanic=abort",
            ])
            .args(["--target=thumbv7m-none-eabi"].into_iter().chain(mangling))
            .arg(crate::support::repository("tests/programs/values/app.rs"))
            .succeeds();
        let image = program.trace(&["--trace", "app::*,open_valve"]);
        let run = image.run();
        let entries = |pattern: &str| -> Vec<String> {
            let report = run
                .read("report")
                .args(["--format", "json", "--match", pattern])
                .succeeds();
            let events = report
                .stdout
                .lines()
                .map(|line| serde_json::from_str(line).unwrap());
            let entries = events.filter(|event: &serde_json::Value| event["kind"] == "entry");
            entries
                .map(|entry| {
                    entry["args"]
                        .as_array()
                        .unwrap()
                        .last()
                        .unwrap()
                        .to_string()
                })
                .collect()
        };
        assert_eq!(entries("app::*").len(), 6, "{:?}", run.calls());
        assert_eq!(entries("app::Meter::add"), ["5"]);
        assert_eq!(entries("app::Meter::scale"), ["3"]);
        assert_eq!(entries("app::widen"), ["7", "-300"]);
        let text = run.read("report").succeeds().stdout;
        for shown in ["Some(0000000c)", "open_valve|close_valve"] {
            assert!(text.contains(shown), "{shown} is not in\n{text}");
        }
        assert!(
            run.calls().contains(&"< app::Meter::add = 6".into()),
            "{:?}",
            run.calls()
        );
    }
}
