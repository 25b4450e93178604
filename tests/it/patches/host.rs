//! Patches on Linux, against callgrind and on libraries that we did not write.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{EVERYTHING, patched_functions};
use crate::support::{Image, LINKERS, Program, Running, Target};

/// How often callgrind sees each function called, or jumped to from another.
fn calls_by_callgrind(program: &Program, plain: &Image) -> BTreeMap<String, u64> {
    // It cannot read all that clang's DWARF has.
    let mut strip = Command::new("objcopy");
    strip.arg("--strip-debug").arg(&plain.path).succeeds();
    let flags =
        "--tool=callgrind --compress-strings=no --separate-recs=1 --callgrind-out-file=counts";
    let mut valgrind = Command::new("valgrind");
    valgrind.args(flags.split(' ')).arg(&plain.path);
    valgrind.current_dir(program.directory()).succeeds();
    let (mut counts, mut callee) = (BTreeMap::new(), "");
    let text = fs::read_to_string(program.directory().join("counts")).unwrap();
    for line in text.lines() {
        callee = line.strip_prefix("cfn=").unwrap_or(callee);
        if let Some(calls) = line
            .strip_prefix("calls=")
            .filter(|_| callee.starts_with("t_") && !callee.contains('.'))
        {
            *counts.entry(callee.to_owned()).or_default() +=
                calls.split(' ').next().unwrap().parse::<u64>().unwrap();
        }
    }
    counts
}

fn count(events: &[Value], kind: &str) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for event in events.iter().filter(|event| event["kind"] == kind) {
        *counts
            .entry(event["name"].as_str().unwrap().to_owned())
            .or_default() += 1;
    }
    counts
}

#[test]
fn records_are_as_many_as_callgrind_counts_with_every_linker() {
    let builds = [
        ("gcc", "-O2"),
        ("gcc", "-O0"),
        ("clang", "-O2"),
        ("gcc", "-O2 -fno-pic -no-pie"),
    ];
    for (linker, (compiler, flags)) in LINKERS.into_iter().zip(builds) {
        let flags: Vec<_> = flags.split(' ').collect();
        let program = Program::new(Target::Linux)
            .compiler(compiler)
            .cflags(&flags);
        let program = program
            .source("patches/shapes.c")
            .ldflags(&flags)
            .ldflags(&[linker]);
        let (plain, image) = (program.plain(), program.trace(&EVERYTHING));
        let run = image.run();
        run.assert_same_as(&plain.run());
        let (events, mut expected) = (run.events(), calls_by_callgrind(&program, &plain));
        // It takes each turn of a loop that starts at the first instruction for a call.
        expected.insert("t_wait".into(), 1);
        assert_eq!(expected.len(), 21, "{linker}");
        let [entries, exits] = ["entry", "exit"].map(|kind| count(&events, kind));
        for (name, calls) in &expected {
            assert_eq!(entries.get(name), Some(calls), "{linker}: {name}");
            assert!(
                name == "t_threaded" || exits.get(name) == Some(calls),
                "{linker}: {name}"
            );
        }
        // A tail call through a pointer, and then one to a name, both end with the last result.
        let calls = run.calls();
        let first = calls
            .iter()
            .position(|call| call.starts_with("> t_through(0, "))
            .unwrap();
        let chain = [
            "> t_tail(1)",
            "> t_add(1, 7)",
            "< t_add = 8",
            "< t_tail = 8",
            "< t_through = 8",
        ];
        assert_eq!(calls[first + 1..first + 6], chain, "{linker}");
    }
}

#[test]
fn exceptions_pass_through_a_patched_cpp_library() {
    let program = Program::new(Target::Linux)
        .compiler("g++")
        .source("patches/exceptions.cc");
    let program = program.ldflags(&["-static-libstdc++", "-static-libgcc", "-Wl,--gc-sections"]);
    let run = program.trace(&EVERYTHING).run();
    run.assert_same_as(&program.plain().run());
    let events = run.events();
    let [entries, exits] = ["entry", "exit"].map(|kind| count(&events, kind));
    let parse = entries.keys().find(|name| name.ends_with("parse")).unwrap();
    assert_eq!(
        (entries[parse], exits[parse], entries["__cxa_throw"]),
        (12, 3, 3)
    );
}

#[test]
fn sqlite_runs_as_before_with_nearly_every_function_patched() {
    let program = Program::new(Target::Linux).source("patches/sqlite.c");
    let program = program.ldflags(&["-l:libsqlite3.a", "-lm"]);
    let image = program.trace(&EVERYTHING);
    let run = image.run();
    run.assert_same_as(&program.plain().run());
    assert!(run.console.contains("d=2020-02-01"), "{}", run.console);
    let listed = Command::new("nm")
        .args(["-S", "plain.elf"])
        .current_dir(program.directory())
        .succeeds();
    let functions = listed
        .stdout
        .lines()
        .filter(|line| line.len() > 36 && line[33..36].eq_ignore_ascii_case(" t "));
    let functions = functions.filter(|line| !line.ends_with(".cold")).count();
    let whole = patched_functions(Target::Linux, &image)
        .iter()
        .filter(|each| each.has_exit)
        .count();
    assert!(whole * 100 >= functions * 99, "{whole} of {functions}");
    let stats = run.read("stats").succeeds().stdout;
    assert!(stats.contains("sqlite3VdbeExec"), "{stats}");
}
