//! A `const char *` that leads nowhere.

use crate::support::{Program, Running, Target};

#[test]
fn what_cannot_be_read_is_shown_as_such_and_the_program_runs_on() {
    for flags in [&[][..], &["-DCONFINED"]] {
        let program = Program::new(Target::Linux)
            .cflags(flags)
            .source("linux/strings.c");
        let run = program.trace(&["--trace", "take", "--strings", "8"]).run();
        assert_eq!(run.code, 0, "{}", run.stderr);
        let tree = run
            .read("report")
            .args(["--format", "tree"])
            .succeeds()
            .stdout;
        let arguments = tree
            .lines()
            .filter_map(|line| line.split_once("take(text="));
        let shown: Vec<_> = arguments
            .map(|(_, rest)| &rest[..rest.rfind(')').unwrap()])
            .map(|text| text.rsplit(' ').next().unwrap())
            .collect();
        let readable = [
            "\"constant\"",
            "\"stack\"",
            "\"heap\"",
            "\"across\"",
            "0x0",
            "\"xxx\"...",
            "\"xxxxxxxx\"...",
        ];
        assert_eq!(shown, [&readable[..], &["(unreadable)"; 5]].concat());
    }
}

#[test]
fn a_script_reads_them_as_safely() {
    let script = ":take:entry { @seen[(string)arg0] = count() } :take:return { @after[(string)arg0] = count() }";
    let program = Program::new(Target::Linux).source("linux/strings.c");
    let run = program
        .file("s.tls", script)
        .trace(&["--script", "s.tls"])
        .run();
    assert_eq!(run.code, 0, "{}", run.stderr);
    let report = run.read("report").succeeds().stdout;
    let counts = report.lines().filter(|line| line.contains("(unreadable)"));
    let counts: Vec<_> = counts
        .map(|line| line.rsplit(' ').next().unwrap())
        .collect();
    assert_eq!(counts, ["5", "5"], "{report}");
}
