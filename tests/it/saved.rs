//! Every reading verb over every trace in `tests/traces/`. They hold the format still: never remake one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Running, Target, events, repository, tld};

fn check(trace: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let read = |verb: &str, arguments: &[&str]| {
        let outcome = tld()
            .current_dir(&folder)
            .arg(verb)
            .arg(trace)
            .args(arguments)
            .succeeds();
        assert!(!outcome.stderr.contains("skipped"), "{}", outcome.stderr);
        outcome.stdout
    };
    let expected = fs::read_to_string(trace.with_extension("jsonl")).unwrap();
    assert_eq!(read("report", &["--format", "json"]), expected);

    let events = events(trace);
    let count = |kinds: &[&str]| {
        events
            .iter()
            .filter(|event| kinds.iter().any(|&kind| event["kind"] == kind))
            .count()
    };
    let (records, calls) = (
        count(&["entry", "exit", "probe"]),
        count(&["entry", "probe"]),
    );
    assert_eq!(read("report", &[]).lines().count(), events.len());
    assert_eq!(
        read("report", &["--format", "tree"])
            .lines()
            .skip(1)
            .count(),
        calls + count(&["lost"])
    );
    assert_eq!(
        read("query", &["::: { print time }"]).lines().count(),
        records
    );

    let stats = read("stats", &["--format", "json"]);
    let rows: Vec<Value> = stats
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let sum = |key: &str| rows.iter().filter_map(|row| row[key].as_u64()).sum::<u64>();
    assert_eq!(sum("calls"), calls as u64);
    let folded = read("export", &["--format", "folded", "-o", "-"]);
    let times = folded
        .lines()
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(times.sum::<u64>(), sum("self_ns"));

    let slowest = rows[0]["name"].as_str().unwrap();
    assert!(
        read("export", &["--format", "flamegraph", "-o", "-"])
            .contains(&format!("<title>{slowest} ("))
    );
    assert!(read("export", &["--format", "perfetto", "-o", "-"]).contains(slowest));
    read("export", &["--format", "ctf", "-o", "ctf"]);
    let viewed = Command::new("babeltrace2")
        .arg(folder.path().join("ctf"))
        .succeeds();
    assert_eq!(viewed.stdout.lines().count(), records);
}

fn check_all(folder: &str, version: u8, targets: &[Target]) {
    let entries = fs::read_dir(repository(folder)).unwrap();
    let is_trace = |path: &PathBuf| {
        path.extension()
            .is_some_and(|end| end == "tld" || end == "bin")
    };
    let traces = entries.map(|entry| entry.unwrap().path()).filter(is_trace);
    for target in targets {
        let bytes = fs::read(repository(&format!("{folder}/{target}.tld"))).unwrap();
        assert_eq!(bytes[8..10], [version, 0], "{target}");
    }
    for trace in traces {
        println!("{}", trace.display());
        check(&trace);
    }
}

#[test]
fn every_verb_reads_every_saved_trace_of_format_1() {
    check_all("tests/traces", 1, &Target::FEW);
}

#[test]
fn every_verb_reads_every_saved_trace_of_format_2() {
    check_all("tests/traces/format-2", 2, &Target::ALL);
}

#[test]
fn a_saved_trace_keeps_its_tasks_and_its_bugs() {
    let trace = repository("tests/traces/format-2/freertos.tld");
    let tasks = tld().arg("tasks").arg(&trace).succeeds().stdout;
    assert!(tasks.contains("housekeeping"), "{tasks}");
    let findings = tld().arg("check").arg(&trace).outcome().stdout;
    let inversion = "for adc_lock, while compress kept housekeeping from running";
    assert!(findings.contains(inversion), "{findings}");
}
