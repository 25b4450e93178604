//! `--callers`

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Program, Run, Running, Target, events};

fn program(target: Target) -> Program {
    let program = Program::new(target).cflags(&["-ffunction-sections"]);
    let program = program.source("data/callers.c").source("data/leaves.c");
    program.ldflags(&["-Wl,--gc-sections"])
}

/// The function that each recorded caller names, once its file and line have been checked.
#[track_caller]
fn callers(events: &[Value]) -> Vec<&str> {
    let entries = events.iter().filter(|event| event.get("caller").is_some());
    let functions = entries.map(|entry| {
        let (caller, line) = (&entry["caller"], entry["args"][0].as_i64().unwrap());
        if !caller.is_null() {
            assert_eq!(caller["line"], line.abs(), "{entry}");
            assert!(caller["file"].as_str().unwrap().ends_with("data/callers.c"));
        }
        caller["function"].as_str().unwrap_or("?")
    });
    functions.collect()
}

const EXPECTED: [&str; 11] = [
    "main",
    "inner",
    "jumps",
    "jumps",
    "?",
    "main",
    "jumps_through_pointer",
    "main",
    "main",
    "main",
    "main",
];

#[test]
fn each_call_site_is_right_or_unknown() {
    for target in Target::ALL {
        let program = program(target);
        for (via, also) in [("wrap", "jumps*"), ("patch", "leaf")] {
            let flags = ["--callers", "leaf,hook,near", "--via", via, "--trace", also];
            let run = program.trace(&flags).run();
            assert_eq!(run.code, 0, "{}", run.stderr);
            let events = run.events();
            let mut found = callers(&events);
            // Not every compiler makes a tail call through a pointer, or one of two.
            if found[4] == "jumps_either_way" {
                found[4] = "?";
            }
            assert_eq!(found, EXPECTED, "{target} by {via}");
            let inlined = events.iter().find(|it| it["caller"]["function"] == "inner");
            let outer = &inlined.unwrap()["caller"]["inlined_in"][0];
            assert_eq!(
                (&outer["function"], &outer["line"]),
                (&json!("main"), &json!(32))
            );
        }
    }
}

#[test]
fn a_stripped_program_writes_its_own_call_sites() {
    let program = Program::new(Target::Linux).compiler("clang");
    let program = program
        .cflags(&["-w"])
        .source("data/callers.c")
        .source("data/leaves.c");
    let image = program.ldflags(&["-s"]).trace(&["--callers", "hook"]);
    let mut command = Command::new(&image.path);
    command.env("TLD_OUTPUT", image.trace_path()).succeeds();
    let events = events(&image.trace_path());
    assert_eq!(callers(&events), ["main", "jumps_through_pointer"]);
}

fn output(run: &Run, verb: &str, arguments: &[&str]) -> String {
    run.read(verb).args(arguments).succeeds().stdout
}

#[test]
fn readers_and_scripts_name_the_caller() {
    const SCRIPT: &str = r#"
        :leaf:return if line > 30 { @n[caller] = count(); @mean[caller] = avg(line); @last = caller }
        :near:entry { printf "%s\n", caller }"#;
    const PRINTED: &str = "\
main (callers.c:38)
main (callers.c:39)
n  main (callers.c:31)  1
n  main (callers.c:40)  2
mean  main (callers.c:31)  31.000
mean  main (callers.c:40)  40.000
last  main (callers.c:40)
";
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let program = program(Target::Mps2).file("s.d", SCRIPT);
    let run = program.trace(&["--callers", "leaf,near"]).run();
    assert_eq!(words(&output(&run, "query", &[SCRIPT])), words(PRINTED));
    for via in ["wrap", "patch"] {
        let run = program.trace(&["--script", "s.d", "--via", via]).run();
        assert_eq!(words(&output(&run, "query", &[])), words(PRINTED), "{via}");
    }

    let tree = output(&run, "report", &["--format", "tree"]);
    let inlined = "leaf(line=12) from inner (callers.c:12), inlined in main (callers.c:32) = 13";
    assert!(tree.contains(inlined), "{tree}");
    let rows = output(&run, "stats", &["--by-caller", "--format", "json"]);
    let rows = rows
        .lines()
        .map(|row| serde_json::from_str::<Value>(row).unwrap());
    let mut counts: Vec<_> = rows
        .map(|row| {
            (
                row["caller"]["line"].as_u64(),
                row["calls"].as_u64().unwrap(),
            )
        })
        .collect();
    counts.sort();
    let known = [(12, 1), (17, 2), (31, 1), (38, 1), (39, 1), (40, 2)];
    assert_eq!(counts[0], (None, 1));
    assert_eq!(counts[1..], known.map(|(line, calls)| (Some(line), calls)));

    let run = program.trace(&["--trace", "leaf"]).run();
    for (verb, argument) in [("stats", "--by-caller"), ("query", "leaf { print caller }")] {
        let error = run.read(verb).arg(argument).fails();
        assert!(error.contains("link with --callers"), "{error}");
    }
}
