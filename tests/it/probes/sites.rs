//! The probe macros, with each compiler and on each target.

use std::process::Command;

use super::{list, program};
use crate::support::{Program, Running, Target, Variant, repository};

fn assert_records_types(program: &Program) {
    let traced = program.trace(&["--trace", "demo:*,members,linux:", "--strings", "32"]);
    assert_eq!(traced.warnings, "");
    let run = traced.run();
    run.assert_same_as(&program.plain().run());
    assert_eq!(run.console.trim(), "2");
    let (calls, events) = (run.calls(), run.events());
    assert_eq!(calls.len(), 5, "{calls:?}");
    assert_eq!(calls[0], "* nothing()");
    let twelve = "-8, 200, -1600, 65000, -320000, 4000000000, -6400000000000, 18000000000000000000, true, 1.5, -2.25, \"0x1234\"";
    assert_eq!(calls[1], format!("* twelve({twelve})"));
    assert_eq!(
        events[2]["strings"],
        serde_json::json!(["/index", "100% \"{a|b}\", $0\n", "abc"])
    );
    assert_eq!(calls[3..], ["* members(5, 17, 1, -2)", "* order(1, 2)"]);
    assert_eq!(events[3]["provider"], "http-client");
}

#[test]
fn every_type_is_recorded_on_every_target() {
    for target in Target::ALL {
        assert_records_types(
            &program(target)
                .cflags(&["-std=c99"])
                .source("probes/types.c"),
        );
    }
}

#[test]
fn floats_are_recorded_where_the_rest_of_the_recorder_has_no_fpu() {
    let code = r#"#include <tld.h>
        __attribute__((noipa)) double half(int n, double x) { TLD_PROBE(app, got, INFO, n, x); return x / 2; }
        int main(void) {
        #ifdef __arm__
            *(volatile unsigned *)0xE000ED88 = 15 << 20;
        #endif
            return half(1, 3) != 1.5;
        }"#;
    let include = format!("-I{}", repository("trace-buffer/include").display());
    for variant in [Variant::CORTEX_M4, Target::AArch64.into()] {
        let program = variant.program().cflags(&[&include]).code("main.c", code);
        let program = program.file("s.d", ":half:entry, app:got { @sum = sum(arg0) }");
        let flags = ["--trace", "half,app:*", "--script", "s.d"];
        let run = program
            .trace(&[&flags[..], &variant.link_flags()].concat())
            .run();
        assert_eq!(
            run.calls(),
            ["> half(1, 3.0)", "* got(1, 3.0)", "< half = 1.5"]
        );
    }
}

#[test]
fn compilers_linkers_and_lto_agree() {
    let builds: [(&str, &[&str], &[&str]); 5] = [
        (
            "gcc",
            &["-flto", "-fPIE"],
            &["-flto", "-pie", "-Wl,--gc-sections", "-s"],
        ),
        ("gcc", &["-O0", "-fno-pie", "-masm=intel"], &["-static"]),
        (
            "clang",
            &["-flto=thin"],
            &["-flto=thin", "-fuse-ld=lld", "-Wl,--gc-sections"],
        ),
        (
            "g++",
            &["-xc++", "-std=c++11"],
            &["-fuse-ld=mold", "-Wl,--gc-sections"],
        ),
        ("clang++", &["-xc++", "-O0"], &[]),
    ];
    for (compiler, cflags, ldflags) in builds {
        let program = program(Target::Linux).compiler(compiler).cflags(cflags);
        assert_records_types(&program.source("probes/types.c").ldflags(ldflags));
    }
}

#[test]
fn a_probe_whose_description_is_discarded_is_not_missed_in_silence() {
    const CODE: &str =
        "#include <tld.h>\nint main(void) { TLD_PROBE(app, hit, INFO); return 0; }\n";
    let discard = |script: String| script + "SECTIONS { /DISCARD/ : { *(.tld.probes) } }\n";
    for target in [Target::Mps2, Target::Riscv] {
        let build = |lto| {
            let program = program(target).cflags(&[lto]).code("main.c", CODE);
            let include = format!("-I{}", repository("targets").display());
            program.with_script(discard).ldflags(&[lto, &include])
        };
        let run = build("-fno-lto").trace(&["--trace", "hit"]).run();
        assert_eq!(run.calls(), ["* hit()"]);

        let optimised = build("-flto");
        let error = optimised.trace_command(&[], "app").fails();
        assert!(
            error.contains("`app:hit`") && error.contains("-fno-lto"),
            "{error}"
        );
        optimised.trace(&["--exclude", "app:hit"]);
        let object = optimised.directory().join("main.o");
        let flags = [object.to_str().unwrap(), "--match", "app:"];
        let listed = list(&optimised.plain().path, &flags);
        assert!(listed[0].starts_with("no app:hit"), "{listed:?}");
    }
}

#[test]
fn probes_work_in_templates_lambdas_and_inline_functions() {
    for (compiler, level) in [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")] {
        let include = format!(
            "#define FIRST\n#include {:?}\n",
            repository("tests/programs/probes/scopes.cpp")
        );
        let program = program(Target::Linux)
            .compiler(compiler)
            .cflags(&[level, "-ffunction-sections", "-Wold-style-cast"])
            .code("first.cpp", &include)
            .source("probes/scopes.cpp")
            .ldflags(&["-Wl,--gc-sections"]);
        let expected = [
            "* in_inline(41)",
            "* in_template(1)",
            "* in_lambda(42)",
            "* in_template(1)",
            "* in_template(8)",
            "* in_inline(1)",
            "* in_destructor(-1, \"0x0\")",
        ];
        assert_eq!(
            program.trace(&["--trace", "scopes:*"]).run().calls(),
            expected
        );
    }
}

#[test]
fn names_types_and_levels_are_listed() {
    let program = program(Target::Mps2).source("probes/types.c");
    let lines = list(
        &program.plain().path,
        &[
            "--match",
            "demo:*",
            "--match",
            "http-client:",
            "--loglevel",
            "unit",
        ],
    );
    let starts = [
        "yes demo:nothing EMERG nothing() // static, in ",
        "yes demo:twelve MODULE twelve(int8_t tiny, uint8_t byte, int16_t small, uint16_t port, int32_t offset, \
         uint32_t mask, int64_t debt, uint64_t total, bool ready, float ratio, double mean, void* address)",
        "yes http-client:members UNIT members(uint8_t kind, int32_t length, uint8_t colour, int32_t arg3)",
    ];
    assert_eq!(lines.len(), starts.len(), "{lines:#?}");
    for (line, start) in lines.iter().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn the_compiler_refuses_what_cannot_be_recorded() {
    for (arguments, complaint) in [
        ("LOUD", "TLD_LEVEL_LOUD"),
        (
            "INFO, pair",
            "must be an integer, a bool, a float or a pointer",
        ),
        (
            "INFO, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13",
            "a_probe_takes_at_most_12_arguments",
        ),
    ] {
        let source = format!(
            "#include <tld.h>\nstruct {{ int a, b; }} pair;\nvoid f(void) {{ TLD_PROBE(a, b, {arguments}); }}"
        );
        let program = program(Target::Linux).file("bad.c", &source);
        for compiler in ["gcc", "g++"] {
            let said = Command::new(compiler)
                .current_dir(program.directory())
                .args(["-Iinclude", "-c", "bad.c"])
                .fails();
            assert!(said.contains(complaint), "{said}");
        }
    }
}

#[test]
fn rust_probes_record_beside_c() {
    for (target, triple) in [
        (Target::Linux, "x86_64-unknown-linux-gnu"),
        (Target::Mps2, "thumbv7m-none-eabi"),
        (Target::Riscv, "riscv32imac-unknown-none-elf"),
        (Target::AArch64, "aarch64-unknown-none"),
    ] {
        let program = program(target).code(
            "main.c",
            "void run(short);\nint main(void) { run(-5); return 0; }\n",
        );
        let rustc = |source: &str, flags: &[&str]| {
            Command::new("rustc")
                .current_dir(program.directory())
                .args([
                    "--edition=2024",
                    "--crate-type=rlib",
                    "-Cpanic=abort",
                    "--target",
                    triple,
                ])
                .arg(repository(source))
                .args(flags)
                .succeeds()
        };
        rustc("trace-buffer/src/lib.rs", &["--crate-name=trace_buffer"]);
        rustc(
            "tests/programs/probes/site.rs",
            &[
                "-O",
                "--emit=obj",
                "--extern=trace_buffer=libtrace_buffer.rlib",
            ],
        );
        let program = program.ldflags(&["site.o"]);
        let traced = program.trace(&["--trace", "rust:*,typed", "--strings", "8"]);
        let run = traced.run();
        run.assert_same_as(&program.plain().run());
        let calls = run.calls();
        assert_eq!(
            [&calls[..1], &calls[2..]].concat(),
            ["* nothing()", "* generic(2)", "* generic(8)"]
        );
        assert!(
            calls[1].starts_with("* typed(7, -5, 18446744073709551615, 0.5, true, -2.25, "),
            "{calls:?}"
        );
        assert_eq!(run.events()[1]["strings"][6], "GET");
        let declared = "yes http-client:typed MODULE typed(uint32_t id, int16_t offset, uint64_t total, float ratio, \
                        bool arg4, double mean, const char* arg6)";
        let listed = list(&traced.path, &["--match", "typed"]);
        assert!(listed[0].starts_with(declared), "{listed:?}");
        if target == Target::Linux {
            let said = super::usdt::gdb(
                &traced.path,
                "http-client:typed",
                &[],
                "$_probe_arg0, $_probe_arg1",
            );
            assert_eq!(said, "7 -5");
        }
    }
}

#[test]
fn static_probes_record_beside_rust_shims() {
    for target in [Target::Linux, Target::Riscv] {
        let run = super::server(target)
            .trace(&["--shim", "rust", "--trace", "server_stop,down"])
            .run();
        assert_eq!(
            run.calls(),
            ["> server_stop()", "* down(5)", "< server_stop"]
        );
    }
}

#[test]
fn a_probe_costs_no_more_than_the_manual_says() {
    let manual =
        std::fs::read_to_string(crate::support::repository("docs/performance.md")).unwrap();
    let program = program(Target::Riscv).source("probes/cost.c");
    for (row, image) in [
        ("| Without `tld` |", program.plain()),
        ("| Disabled |", program.trace(&[])),
        ("| Recording |", program.trace(&["--trace", "cost:add"])),
    ] {
        let numbers = |text: &str| -> Vec<u32> {
            text.split_whitespace()
                .filter_map(|word| word.parse().ok())
                .collect()
        };
        let stated = numbers(manual.lines().find(|line| line.starts_with(row)).unwrap());
        let found = numbers(&image.run().console);
        assert!(
            found[0] <= stated[0] && found[1] <= stated[1],
            "{row} {found:?}"
        );
    }
}
