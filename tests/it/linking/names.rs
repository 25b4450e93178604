//! Functions that a program calls by another name than the one that their code has.

use crate::support::{Program, Running, Target, calls, events};

const LINKERS: [&str; 3] = ["bfd", "gold", "lld"];

fn linked_by(program: &Program, linker: &str, flags: &[&str]) -> (Vec<String>, String) {
    let mut command = program.trace_command(flags, "app");
    let said = command.arg(format!("-fuse-ld={linker}")).succeeds().stderr;
    (program.calls_of("app"), said)
}

#[test]
fn a_call_that_is_pinned_to_a_version_keeps_it_and_is_recorded() {
    let versions = r#"__attribute__((symver("pick@V1.0"))) int before(int x) { return x + 100; }
        __attribute__((symver("pick@@V2"))) int now(int x) { return x + 200; }"#;
    let library = Program::new(Target::Linux)
        .cflags(&["-fPIC"])
        .code("versions.c", versions);
    let library = library.file(
        "map",
        "V1.0 { global: pick; local: *; }; V2 { global: pick; } V1.0;",
    );
    let library = library
        .ldflags(&["-shared", "-Wl,--version-script=map"])
        .plain();
    let main = r#"int pick(int), other(void); __asm__(".symver pick, pick@V1.0");
        int main(void) { return pick(1) != 101 || other() != 202; }"#;
    let calls = ["> pick(1)", "< pick = 101", "> pick(2)", "< pick = 202"];
    for (other, count) in [("pick(2)", 4), ("202", 2)] {
        let other = format!("int pick(int); int other(void) {{ return {other}; }}");
        let program = Program::new(Target::Linux)
            .code("main.c", main)
            .code("other.c", &other);
        let program = program.ldflags(&[library.path.to_str().unwrap()]);
        for linker in LINKERS {
            let (found, said) = linked_by(&program, linker, &["--trace", "pick"]);
            assert_eq!(
                (found, &*said),
                (calls[..count].iter().map(|&call| call.into()).collect(), ""),
                "{linker}"
            );
        }
    }
}

#[test]
fn a_name_that_a_linker_script_gives_is_traced_by_every_linker() {
    let main =
        "int given(int), real(int); int main(void) { return given(1) != 2 || real(2) != 3; }";
    let program = Program::new(Target::Linux).code("main.c", main);
    let program = program.code("real.c", "int real(int x) { return x + 1; }");
    let program = program
        .file("names.ld", "PROVIDE(given = real);")
        .ldflags(&["names.ld"]);
    for linker in LINKERS {
        for (names, entries) in [
            ("given", &["> given(1)"][..]),
            ("real", &["> real(1)", "> real(2)"]),
            ("given,real", &["> given(1)", "> real(2)"]),
        ] {
            let mut found = linked_by(&program, linker, &["--trace", names]).0;
            found.retain(|call| call.starts_with('>'));
            assert_eq!(found, entries, "{linker} {names}");
        }
    }
}

#[test]
fn a_function_in_rom_is_traced_and_an_address_that_is_never_called_is_left_alone() {
    let main = r#"int in_rom(int); void stack_top(void); void (*volatile top)(void) = stack_top;
        int code(int x) { return 3 * x; }
        int main(void) { return in_rom(2) != 6 || (unsigned long)top != 0x20001000; }"#;
    let program = Program::new(Target::Mps2)
        .code("main.c", main)
        .with_script(|script| {
            script + "EXTERN(code) PROVIDE(in_rom = ABSOLUTE(code) | ABSOLUTE(code) | 1); stack_top = 0x20001000;"
        });
    let run = program
        .trace(&["--trace", "in_*"])
        .run_with(&["--timeout", "30"]);
    assert_eq!(
        (run.code, run.calls()),
        (0, vec!["> in_rom(2)".into(), "< in_rom = 6".into()])
    );
    let said = program
        .trace_command(&["--trace", "stack_top"], "app")
        .fails();
    assert!(said.contains("`stack_top` is only an address"), "{said}");
}

#[test]
fn a_function_that_the_programs_wrapper_replaces_is_traced() {
    let program = Program::new(Target::Linux).code(
        "main.c",
        "int absent(); int main(void) { return absent(1) != 2; }",
    );
    let program = program.code("own.c", "int __wrap_absent(int x) { return x + 1; }");
    let program = program.ldflags(&["-Wl,--wrap=absent"]);
    for linker in LINKERS {
        let found = linked_by(&program, linker, &["--trace", "absent"]).0;
        assert_eq!(found, ["> absent(1)", "< absent = 2"], "{linker}");
    }
    let said = program
        .trace_command(&["--trace", "__wrap_absent"], "app")
        .fails();
    assert!(said.contains("trace `absent`"), "{said}");
}

#[test]
fn a_librarys_exports_and_its_calls_to_its_host_are_traced() {
    let code = "int host(int); int api(int x) { return host(x) * 2; }";
    let library = Program::new(Target::Linux)
        .cflags(&["-fPIC"])
        .code("api.c", code);
    let library = library.ldflags(&["-shared"]);
    let traced = library.trace(&["--trace", "api,host"]);
    let main =
        "int api(int); int host(int x) { return x + 1; } int main(void) { return api(1) != 4; }";
    let program = Program::new(Target::Linux).code("main.c", main);
    let program = program.ldflags(&[traced.path.to_str().unwrap()]);
    let plain = program.plain();
    let mut command = std::process::Command::new(&plain.path);
    command.env("TLD_OUTPUT", traced.trace_path()).succeeds();
    let found = calls(&events(&traced.trace_path()));
    assert_eq!(found, ["> api(1)", "> host(1)", "< host = 2", "< api = 4"]);

    let called_back = program.trace(&["--trace", "host"]).run().calls();
    assert_eq!(called_back, ["> host(1)", "< host = 2"]);
    let said = library
        .trace(&["-w", "--trace", "api", "--via", "wrap"])
        .warnings;
    assert!(
        said.contains("calls from other images go past its shim"),
        "{said}"
    );
}

#[test]
fn the_c_librarys_variants_go_by_the_names_in_the_source() {
    let main = r#"#include <fcntl.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(int count, char **words) {
            char bytes[16]; int number, file = open("/dev/zero", O_RDONLY);
            return read(file, bytes, count) != 1 || read(file, bytes, 2) != 2 || lseek(file, 0, SEEK_SET)
                || sscanf(words[0], "%d", &number);
        }"#;
    let flags = ["-D_FILE_OFFSET_BITS=64", "-D_FORTIFY_SOURCE=2"];
    let names = |program: &Program, flags: &[&str]| {
        let events = program.trace(flags).run().events();
        let entries = events.iter().filter(|event| event["kind"] == "entry");
        entries
            .map(|event| event["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let program = Program::new(Target::Linux)
        .cflags(&flags)
        .code("main.c", main);
    let named = names(&program, &["--trace", "open,read,sscanf"]);
    assert_eq!(named, ["open64", "__read_chk", "read", "__isoc99_sscanf"]);

    let program = Program::new(Target::Linux)
        .cflags(&flags)
        .cflags(&["-g0"])
        .code("main.c", main);
    let program = program.file(
        "io.ini",
        "[tracer]\ntraces = libc-io-all\nfunctions = libc\n",
    );
    assert_eq!(
        names(&program, &["-C", "io.ini"]),
        ["open64", "__read_chk", "read", "lseek64"]
    );
}

#[test]
fn a_name_that_is_no_function_is_explained() {
    let main = r#"#include "queue.h"
        int counter, labelled(void) __asm__("other_name");
        int labelled(void) { return 0; }
        int generic_send(int item, int where) { return item + where; }
        int main(void) { return send(counter); }"#;
    let header = "int generic_send(int, int);\n#define send_to(item, where) generic_send(item, where)\n#define send(item) send_to(item, 0)\n";
    for (compiler, flags) in [
        ("cc", &["-g3"][..]),
        ("cc", &["-g3", "-gdwarf-4"]),
        ("clang", &["-fdebug-macro"]),
    ] {
        let program = Program::new(Target::Linux).compiler(compiler).cflags(flags);
        let program = program.file("queue.h", header).code("main.c", main);
        for (name, words) in [
            (
                "send",
                &[
                    "`send` is a macro",
                    "#define send(item) send_to(item, 0)",
                    "calls: `generic_send`",
                ][..],
            ),
            ("labelled", &["linked under the name `other_name`"]),
            ("counter", &["`counter` is a variable"]),
        ] {
            let said = program.trace_command(&["--trace", name], "app").fails();
            assert!(words.iter().all(|words| said.contains(words)), "{said}");
        }
    }
}
