//! POSIX threads and glibc's heap.

use super::{FLAGS, assert_sound, findings, json, sorted};
use crate::support::{Program, Running, Target, events, tld};

fn program() -> Program {
    Program::new(Target::Linux).source("check/threads.c")
}

#[test]
fn bugs_of_threads_are_named_and_sound_threads_have_none() {
    let image = program().trace(
        &[
            &FLAGS[..],
            &["--trace", "handle_request", "--buffer-size", "32K"],
        ]
        .concat(),
    );
    let trace = &image.trace_path();
    let run = |bugs| image.run_command(&[]).env("BUGS", bugs).succeeds();
    run("");
    assert_sound(trace);
    assert!(findings(trace, &["--limit", "handle_*<100s"]).is_empty());
    let over = findings(
        trace,
        &[
            "--limit",
            "handle_*<100s",
            "--limit",
            "handle_request < 1ns",
        ],
    );
    assert_eq!(
        (over.len(), &over[0]["kind"], &over[0]["count"]),
        (1, &"limit".into(), &150.into())
    );

    run("leak deadlock");
    let [leak, deadlock] = &findings(trace, &[])[..] else {
        panic!("{:#?}", findings(trace, &[]))
    };
    assert_eq!(
        [&leak["kind"], &leak["caller"]["function"]],
        ["leak", "handle_request"]
    );
    assert_eq!([&leak["count"], &leak["bytes"]], [38, 38 * 40]);
    assert_eq!(sorted(&deadlock["objects"]), ["accounts", "journal"]);
    assert_eq!(sorted(&deadlock["tasks"]).len(), 2);
    let events = events(trace);
    let probe_of = |finding: &serde_json::Value| {
        &events[finding["record"].as_u64().unwrap() as usize]["probe"]
    };
    assert_eq!(
        [leak, deadlock].map(probe_of),
        ["heap:alloc:entry", "lockstat:acquire:entry"]
    );

    run("relock");
    let text = tld().arg("check").arg(trace).outcome().stdout;
    assert!(
        text.contains("waits for journal, which it holds itself"),
        "{text}"
    );
    assert!(
        text.ends_with("1 finding; checked deadlocks and leaks\n"),
        "{text}"
    );
}

#[test]
fn what_a_trace_lacks_is_said_with_the_flags_that_add_it() {
    let run = program().trace(&["--trace", "handle_request,heap:*"]).run();
    let (found, notes, code) = json("check", &run.trace, &[]);
    assert_eq!((found.len(), code), (0, 0));
    for note in [
        "deadlocks were not checked: link with --trace 'lockstat:*'\n",
        "priority inversions were not checked: they need sched:*",
        "leaks were not checked: link with --callers 'heap:*'\n",
    ] {
        assert!(notes.contains(note), "{notes}");
    }
    assert!(
        run.read("tasks")
            .fails()
            .contains("task switches are not recorded")
    );
    assert!(
        run.read("stats")
            .succeeds()
            .stderr
            .contains("task switches are not recorded")
    );
    for (limit, error) in [
        ("handle_requets<1ms", "did you mean `handle_request`?"),
        ("handle_request", "'control_step<2ms'"),
        ("handle_request<soon", "a time is a number"),
    ] {
        let said = run.read("check").args(["--limit", limit]).outcome();
        assert!(
            said.stderr.contains(error) && ![0, 3].contains(&said.code),
            "{said:?}"
        );
    }
}
