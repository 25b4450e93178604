//! The recorder on Linux: threads, signals, children, and a program that saves its own trace.

mod harm;
mod stacks;
mod starting;
mod strings;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Image, Outcome, Program, Running, Target, calls, events, tld};

fn link(flags: &[&str]) -> Image {
    link_with("linux/process.c", flags)
}

fn link_with(main: &str, flags: &[&str]) -> Image {
    let program = Program::new(Target::Linux)
        .source(main)
        .source("linux/work.c");
    program
        .ldflags(&["-pthread"])
        .trace(&[&["--trace", "work,in_handler"], flags].concat())
}

/// The program on its own, with a relative `TLD_OUTPUT`.
fn alone(image: &Image, arguments: &[&str]) -> Command {
    let mut command = Command::new(&image.path);
    command
        .current_dir(image.path.parent().unwrap())
        .args(arguments);
    command.env("TLD_OUTPUT", image.trace_path().file_name().unwrap());
    command
}

fn record(image: &Image, arguments: &[&str]) -> (String, Vec<Value>) {
    let outcome = alone(image, arguments).succeeds();
    assert_eq!(outcome.stderr, "");
    let events = events(&image.trace_path());
    assert!(events.is_sorted_by_key(|event| event["time_ns"].as_u64()));
    (outcome.stdout, events)
}

fn report(image: &Image) -> Outcome {
    tld().arg("stats").arg(image.trace_path()).succeeds()
}

fn expected(who: u64, steps: std::ops::Range<u64>) -> Vec<String> {
    steps
        .flat_map(|step| {
            [
                format!("> work({who}, {step})"),
                format!("< work = {}", who + step),
            ]
        })
        .collect()
}

fn by_task(events: Vec<Value>) -> Vec<Vec<String>> {
    let mut tasks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for event in events {
        tasks.entry(event["task"].as_u64()).or_default().push(event);
    }
    let mut tasks: Vec<_> = tasks.values().map(|events| calls(events)).collect();
    tasks.sort();
    tasks
}

fn sorted(mut tasks: Vec<Vec<String>>) -> Vec<Vec<String>> {
    tasks.sort();
    tasks
}

/// The traces that lie beside the image's own.
fn others(image: &Image) -> Vec<PathBuf> {
    let files = fs::read_dir(image.path.parent().unwrap()).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    paths
        .filter(|path| path.with_extension("") == image.trace_path())
        .collect()
}

fn lost(events: &[Value]) -> usize {
    events
        .iter()
        .filter_map(|event| event["count"].as_u64())
        .sum::<u64>() as usize
}

#[test]
fn each_thread_and_child_keeps_all_of_its_calls() {
    let image = link(&[]);
    let together = record(&image, &["together", "3000"]).1;
    assert_eq!(
        by_task(together),
        sorted((0..16).map(|who| expected(who, 0..3000)).collect())
    );

    let in_turn = record(&image, &["in-turn", "3"]).1;
    assert_eq!(
        by_task(in_turn),
        sorted((0..600).map(|who| expected(who, 0..3)).collect())
    );
    assert!(
        fs::metadata(image.trace_path()).unwrap().len() < 8 << 20,
        "ended threads' rings are not reused"
    );

    let family = record(&image, &["fork", "3000"]).1;
    let parent = [expected(0, 0..3000), expected(3, 0..3000)].concat();
    assert_eq!(
        by_task(family),
        [parent, expected(1, 0..3000), expected(2, 0..3000)]
    );
}

#[test]
fn a_handler_that_interrupts_a_record_loses_nothing() {
    let (console, events) = record(&link(&[]), &["signals", "1000"]);
    let (steps, signals) = console.trim().split_once(' ').unwrap();
    let (work, handler): (Vec<_>, Vec<_>) = calls(&events)
        .into_iter()
        .partition(|call| call.contains("work"));
    assert_eq!(work, expected(0, 0..steps.parse().unwrap()));
    let counts = 0..signals.parse::<u32>().unwrap();
    let made: Vec<_> = counts
        .flat_map(|count| {
            [
                format!("> in_handler({count})"),
                format!("< in_handler = {count}"),
            ]
        })
        .collect();
    assert_eq!(handler, made);
}

#[test]
fn a_handler_that_jumps_out_of_a_record_costs_only_that_record() {
    let (console, events) = record(&link(&[]), &["jumps", "1000"]);
    let signals: usize = console.split_whitespace().nth(1).unwrap().parse().unwrap();
    let calls = calls(&events);
    assert_eq!(
        calls
            .iter()
            .filter(|call| call.contains("in_handler"))
            .count(),
        2 * signals
    );
    assert!(lost(&events) <= signals);
    let entries = events
        .iter()
        .filter(|event| event["name"] == "work" && event["kind"] == "entry");
    assert!(entries.is_sorted_by(|one, next| one["args"][1].as_u64() < next["args"][1].as_u64()));
}

#[test]
fn every_mode_counts_what_it_loses_even_when_killed() {
    for (mode, keeps_first, keeps_last) in [
        ("stream", true, true),
        ("stop", true, false),
        ("overwrite", false, true),
    ] {
        let image = link(&["--mode", mode, "--buffer-size", "4K"]);
        for (ending, code) in [("one", 0), ("kill", 137)] {
            assert_eq!(alone(&image, &[ending, "1000"]).outcome().code, code);
            let events = events(&image.trace_path());
            let kept: Vec<_> = calls(&events)
                .into_iter()
                .filter(|call| !call.starts_with("lost"))
                .collect();
            let made = expected(0, 0..1000);
            assert_eq!(kept.len() + lost(&events), made.len(), "{mode} {ending}");
            assert_eq!(
                (made.starts_with(&kept), made.ends_with(&kept)),
                (keeps_first, keeps_last),
                "{mode} {ending}"
            );
        }
    }
}

#[test]
fn a_file_that_cannot_grow_costs_counted_records() {
    let image = link(&[]);
    let mut limited = Command::new("prlimit");
    limited
        .arg("--fsize=300000")
        .arg(&image.path)
        .args(["limit", "20000"]);
    limited.env("TLD_OUTPUT", image.trace_path()).succeeds();
    let events = events(&image.trace_path());
    let kept = events
        .iter()
        .filter(|event| event["kind"] != "lost")
        .count();
    assert!(kept > 0 && lost(&events) > 40_000);
    assert_eq!(kept + lost(&events), 80_000);
}

#[test]
fn the_program_keeps_its_errno_and_descriptors_and_may_change_folder() {
    let (console, events) = record(&link(&[]), &["undisturbed", "10000"]);
    assert_eq!(console, "errno 33, descriptor 3\n");
    assert_eq!(calls(&events), expected(0, 0..10_000));
}

#[test]
fn without_a_file_it_is_silent_and_with_a_bad_one_it_says_so() {
    let image = link(&[]);
    let outcome = alone(&image, &["one", "10000"])
        .env_remove("TLD_OUTPUT")
        .succeeds();
    assert_eq!(outcome.stdout + &outcome.stderr, "");
    assert!(!image.trace_path().exists());
    let outcome = alone(&image, &["one", "10"])
        .env("TLD_OUTPUT", "no/such/folder")
        .succeeds();
    assert!(
        outcome
            .stderr
            .contains("cannot write the trace to `no/such/folder`")
    );
}

#[test]
fn a_traced_program_that_it_starts_or_becomes_takes_a_file_of_its_own() {
    let image = link(&[]);
    let child = format!("'{}' one 2", image.path.display());
    for how in ["nested", "exec"] {
        assert_eq!(
            calls(&record(&image, &[how, "5", &child]).1),
            expected(0, 0..5)
        );
        let others = others(&image);
        assert_eq!(
            others
                .iter()
                .map(|path| calls(&events(path)))
                .collect::<Vec<_>>(),
            [expected(0, 0..2)]
        );
        fs::remove_file(&others[0]).unwrap();
    }
}

#[test]
fn traced_libraries_take_files_of_their_own_and_leave_the_program_its() {
    let libraries = ["one", "two"].map(|name| {
        let code = format!(
            "__attribute__((noipa)) void {name}(void) {{}} void call_{name}(void) {{ {name}(); }}"
        );
        let program = Program::new(Target::Linux).cflags(&["-fPIC"]);
        let program = program.code("library.c", &code).ldflags(&["-shared"]);
        program.trace(&["--trace", name])
    });
    let code = "void call_one(void), call_two(void); __attribute__((noipa)) void own(void) {}
        int main(void) { call_one(); own(); call_two(); }";
    let paths = libraries
        .each_ref()
        .map(|image| image.path.to_str().unwrap());
    let program = Program::new(Target::Linux).code("main.c", code);
    let image = program.ldflags(&paths).trace(&["--trace", "own"]);
    let run = image.run();
    assert!(run.stderr.ends_with("` and 1 more\n"), "{}", run.stderr);
    assert_eq!(run.read("report").succeeds().stderr, "");
    assert_eq!(run.calls(), ["> own()", "< own"]);
    let theirs = others(&image).into_iter().map(|path| calls(&events(&path)));
    assert_eq!(
        sorted(theirs.collect()),
        [["> one()", "< one"], ["> two()", "< two"]]
    );
}

#[test]
fn times_are_those_of_the_monotonic_clock() {
    /// The counter's rate is measured in one millisecond, and this run takes dozens.
    const DRIFT_NS: u64 = 500_000;
    let (console, events) = record(&link(&[]), &["clock"]);
    assert_eq!((console.lines().count(), events.len()), (3, 6));
    for (line, call) in console.lines().zip(events.chunks(2)) {
        let (before, after) = line.split_once(' ').unwrap();
        let window =
            before.parse::<u64>().unwrap() - DRIFT_NS..after.parse::<u64>().unwrap() + DRIFT_NS;
        assert!(
            call.iter()
                .all(|event| window.contains(&event["time_ns"].as_u64().unwrap())),
            "{line} {call:?}"
        );
    }
}
