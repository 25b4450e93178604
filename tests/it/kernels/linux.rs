//! The names of Linux's threads.

use crate::support::{Program, Running, Target};

#[test]
fn threads_keep_their_names_when_the_ring_wraps() {
    let program = Program::new(Target::Linux).source("kernels/names.c");
    let program = program.file("sum.d", ":work:entry { @calls[task_name] = count() }");
    let flags = [
        "--trace",
        "work",
        "--mode",
        "overwrite",
        "--buffer-size",
        "4K",
    ];
    let run = program
        .trace(&[&flags[..], &["--script", "sum.d", "--enable", "work"]].concat())
        .run();
    assert_eq!(run.code, 0);
    let events = run.events();
    assert!(events.iter().any(|it| it["kind"] == "lost"));
    for (who, name) in [(1, Some("longer than the")), (2, Some("reader")), (3, None)] {
        let own = events.iter().filter(|it| it["args"][0] == who);
        let mut names: Vec<_> = own.map(|it| it["task_name"].as_str()).collect();
        names.dedup();
        assert_eq!(names, [name]);
    }

    let taken = run
        .read("report")
        .args(["--task", "reader"])
        .succeeds()
        .stdout;
    assert_eq!(taken.matches("> work").count(), 2, "{taken}");
    let report = run.read("report").succeeds().stdout;
    let is_counted = |line: &str| line.contains(" longer than the ") && line.ends_with(" 2000");
    assert!(report.lines().any(is_counted), "{report}");
    let error = run.read("stats").args(["--task", "raeder"]).fails();
    assert!(error.contains("did you mean `reader`?"), "{error}");
}
