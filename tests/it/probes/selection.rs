//! Patterns and levels: at the link, on the running target, and when reading.

use std::process::Command;

use super::{list, program, server, server_library};
use crate::support::{Image, Run, Running, Target, repository};

fn names(run: &Run) -> Vec<String> {
    let events = run.events();
    events
        .iter()
        .map(|event| event["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn the_example_follows_a_transaction_on_every_target() {
    for target in Target::ALL {
        let build = tempfile::tempdir().unwrap();
        let make = |trace: &str| {
            Command::new("make")
                .args(["-s", "run", "-C"])
                .arg(repository("examples/server"))
                .args([
                    format!("BOARD={target}"),
                    format!("BUILD={}", build.path().display()),
                ])
                .args([
                    format!("TLD={}", env!("CARGO_BIN_EXE_tld")),
                    format!("TRACE={trace}"),
                ])
                .succeeds()
                .stdout
        };
        let plain = make("");
        assert!(plain.contains("2: 200 all systems nominal"), "{plain}");
        assert_eq!(make("milestone_*"), plain);
        let mut events = crate::support::events(&build.path().join("server.tld"));
        events.retain(|event| event["args"][0] == 3);
        let steps = [
            "start(3)",
            "read_header(3)",
            "cache_lookup(3)",
            "fetch(3)",
            "finish(3, 404)",
        ];
        assert_eq!(
            crate::support::calls(&events),
            steps.map(|step| format!("* milestone_{step}"))
        );
    }
}

#[test]
fn an_operator_drills_down_on_a_running_target() {
    for target in Target::FEW {
        let program = server_library(target).source("probes/drill.c");
        let run = program
            .trace(&["--trace", "server_stop", "--enable", "http:up"])
            .run();
        let rounds: [&[&str]; 5] = [
            &["* refused(2, 404)"],
            &[
                "* milestone_start(3)",
                "* refused(3, 404)",
                "* milestone_finish(3, 404)",
            ],
            &[
                "* milestone_start(4)",
                "* miss(4)",
                "* refused(4, 404)",
                "* milestone_finish(4, 404)",
            ],
            &[
                "* packet(5, 16)",
                "* packet(5, 5)",
                "* miss(5)",
                "* refused(5, 404)",
            ],
            &["> server_stop()", "* down(5)", "< server_stop"],
        ];
        assert_eq!(run.calls(), rounds.concat(), "{target}: {}", run.console);
        for error in ["no probe matches htp:*", "unknown level: LOUD"] {
            assert!(run.console.contains(error), "{}", run.console);
        }
    }
}

#[test]
fn the_link_selects_by_pattern_and_level() {
    let program = server(Target::Mps2);
    let cases: [(&[&str], &[&str]); 7] = [
        (&[], &[]),
        (
            &["--loglevel", "system"],
            &["up", "refused", "refused", "down"],
        ),
        (&["--trace", "*", "--loglevel-only", "7"], &["up", "down"]),
        (&["--trace", "up,down", "--exclude", "down"], &["up"]),
        (
            &["--trace", "up,server_start"],
            &["server_start", "up", "server_start"],
        ),
        (
            &["--trace", "up,down,refused", "--trigger", "refused"],
            &["refused", "refused", "down"],
        ),
        (
            &[
                "--trace",
                "up,down,refused",
                "--trigger",
                "http:milestone_start",
                "--stop-trigger",
                "refused",
            ],
            &["refused"],
        ),
    ];
    for (flags, expected) in cases {
        assert_eq!(names(&program.trace(flags).run()), expected, "{flags:?}");
    }
}

#[test]
fn a_link_that_will_record_nothing_says_so() {
    let program = server(Target::Linux);
    for pattern in ["server_*", "cache:miss"] {
        let said = program
            .trace(&["--trace", pattern, "--loglevel", "ERR"])
            .warnings;
        let expected = format!("`{pattern}` matches nothing at the chosen level");
        assert!(said.contains(&expected), "{said}");
    }
    let bare = super::program(Target::Linux).code("main.c", "int main(void) { return 0; }\n");
    assert!(bare.trace(&[]).warnings.contains("nothing is traced"));
    let excluded = program.trace(&["--trace", "server_st*", "--exclude", "server_*"]);
    assert!(excluded.warnings.contains("all that matches is excluded"));
    for (flags, reason) in [
        (&["--trace", ""][..], "a pattern is missing"),
        (&["--trace", "main exit"], "commas"),
        (&["--trace", "[a-m]*"], "only wildcards"),
        (&["--trace", "sched:*"], "RTEMS only"),
        (
            &["--loglevel", "1", "--loglevel-only", "1"],
            "cannot be used with",
        ),
    ] {
        let said = bare.trace_command(flags, "a.elf").fails();
        assert!(said.contains(reason), "{said}");
    }
}

#[test]
fn a_traced_image_lists_what_the_plain_one_does() {
    for target in [Target::Linux, Target::Riscv] {
        let source = "#include <tld.h>\nint main(int count, char **words) {\n  \
                      TLD_PROBE(app, up, INFO, count, (char)count);\n  return !words;\n}\n";
        let program = program(target).cflags(&["-g"]).code("main.c", source);
        let probes = |image: Image| {
            let rows = list(&image.path, &[]);
            assert!(
                rows.iter()
                    .any(|row| row.contains("up(int32_t count, ") && row.contains("8_t arg1)"))
            );
            let names = rows
                .iter()
                .map(|row| row.split(' ').nth(1).unwrap().to_owned());
            // Both the program and the recorder may take helpers from libgcc.
            names
                .filter(|name| !name.starts_with("fbt:_"))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            probes(program.trace(&["--trace", "up"])),
            probes(program.plain()),
            "{target}"
        );
    }
}

#[test]
fn the_environment_selects_on_linux() {
    let image = server(Target::Linux).trace(&["--trace", "up,server_stop"]);
    let run = |rules: &str| {
        let outcome = image.run_command(&[]).env("TLD_SELECT", rules).succeeds();
        (
            crate::support::calls(&crate::support::events(&image.trace_path())),
            outcome.stderr,
        )
    };
    let (calls, _) =
        run("disable *; enable http: --loglevel-only warning\n enable cache:miss;disable miss");
    assert_eq!(calls, ["* refused(4, 400)", "* refused(3, 404)"]);
    let (calls, _) = run("enable down; trigger down");
    assert_eq!(calls, ["* down(5)"]);

    let (calls, said) = run("enable nothing; trigger ::return; enable * --loglevel LOUD; http:*");
    assert_eq!(calls, ["* up()", "> server_stop()", "< server_stop"]);
    for complaint in [
        "tld: ignoring `enable nothing` in TLD_SELECT: no probe matches nothing\n",
        "no probe matches ::return\n",
        "unknown level: LOUD\n",
        "a rule starts with enable, disable or trigger\n",
    ] {
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
fn every_reader_selects_by_pattern_and_level() {
    let run = server(Target::Linux)
        .trace(&["--trace", "http:*,cache:*"])
        .run();
    let out = run.trace.with_extension("perfetto");
    let export = ["--format", "perfetto", "-o", out.to_str().unwrap()];
    for (verb, flags) in [("report", &[][..]), ("stats", &[]), ("export", &export)] {
        let rule = ["--match", "http:milestone_*", "--loglevel", "PROGRAM"];
        let mut text = run.read(verb).args(flags).args(rule).succeeds().stdout;
        text += &String::from_utf8_lossy(&std::fs::read(&out).unwrap_or_default());
        assert!(text.contains("milestone_finish"), "{verb}: {text}");
        assert!(
            !text.contains("milestone_fetch") && !text.contains("refused"),
            "{verb}: {text}"
        );
        let said = run
            .read(verb)
            .args(flags)
            .args(["--loglevel", "MODUL"])
            .fails();
        assert!(said.contains("did you mean `MODULE`"), "{said}");
        let said = run
            .read(verb)
            .args(flags)
            .args(["--match", "htp:*"])
            .fails();
        assert!(said.contains("htp:*"), "{said}");
    }
}

#[test]
fn mistakes_get_clear_errors() {
    let linking = |second: &str| {
        let source = format!(
            "#include <tld.h>\nint main(int count, char **words) {{\n  TLD_PROBE(web, request, INFO, count);\n  \
             TLD_PROBE({second});\n  return !words;\n}}\n"
        );
        program(Target::Linux).code("web.c", &source)
    };
    let cases: [(&str, &[&str], &[&str]); 6] = [
        (
            "web, request, INFO, count, words",
            &[],
            &[
                "`web:request` is declared with two different argument lists",
                "web.c:3 has request(int32_t count) at INFO",
                "web.c:4 has request(int32_t count, void* words) at INFO",
            ],
        ),
        (
            "web, request, INFO, 1.5",
            &[],
            &["two different argument lists"],
        ),
        ("web, request, DEBUG, count", &[], &["two different levels"]),
        ("proc, exit, INFO", &[], &["`proc` is reserved", "web.c:4"]),
        (
            "web, reply, INFO",
            &["--trace", "web:reqest"],
            &[
                "no function or probe `web:reqest`",
                "did you mean `web:request`",
            ],
        ),
        (
            "web, reply, INFO",
            &["--loglevel", "16"],
            &["unknown level `16`"],
        ),
    ];
    for (second, flags, complaints) in cases {
        let said = linking(second).trace_command(flags, "web.elf").fails();
        assert!(
            complaints.iter().all(|complaint| said.contains(complaint)),
            "{said}"
        );
    }
    linking("web, request, INFO").trace(&["--exclude", "web:request"]);

    let unconventional = linking("My_Provider, reply, INFO");
    assert_eq!(unconventional.trace(&[]).warnings, "");
    assert!(
        unconventional
            .trace(&["-w"])
            .warnings
            .contains("`My_Provider` is unconventional")
    );
}

#[test]
fn a_script_on_the_target_runs_at_static_probes() {
    let script = "http:milestone_finish { @replies[status] = count() }\n\
                  cache:hit { print id, (string)path }\n";
    for target in [Target::Linux, Target::Leon3] {
        let program = server(target).file("count.d", script);
        let full = program.trace(&["--trace", "http:*,cache:*"]).run();
        let expected = full.read("query").arg(script).succeeds().stdout;
        assert!(
            expected.starts_with("5 /\n") && expected.contains("404"),
            "{expected}"
        );
        let run = program.trace(&["--script", "count.d"]).run();
        assert_eq!(run.read("report").succeeds().stdout, expected, "{target}");
    }
}
