//! Recording and reading on Linux, beside uftrace and babeltrace2.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::process::measure;
use crate::support::{Program, Running, Target, tld};
use crate::{heading, row};

const CALLS: u64 = 1_000_000;
const QUERY: &str = ":f:entry if arg0 & 1 { @sum[arg1] = sum(arg0) }";

fn caller(calls: u64) -> Program {
    let program = Program::new(Target::Linux).cflags(&[&format!("-DCALLS={calls}"), "-DWARM_UP=0"]);
    program.source("cost/loop.c")
}

fn program(calls: u64, flags: &[&str]) -> Program {
    caller(calls)
        .cflags(flags)
        .source("cost/callee.c")
        .ldflags(flags)
}

/// How many lines of a command's output hold `mark`.
fn count_lines(command: &mut Command, mark: &str) -> u64 {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let count = lines
        .filter(|line| line.as_ref().unwrap().contains(mark))
        .count();
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    count as u64
}

pub fn run() {
    let ours = program(CALLS, &[]);
    let (image, folder) = (ours.trace(&["--trace", "f"]), ours.directory());
    let command = |name: &str, arguments: &[&str]| {
        let mut command = if name == "tld" {
            tld()
        } else {
            Command::new(name)
        };
        command.current_dir(folder).args(arguments);
        command
    };

    heading("linux: CPU time to record, whole process");
    let plain = measure(&mut Command::new(ours.plain().path)).cpu_seconds;
    let added_ns =
        |command: &mut Command| (measure(command).cpu_seconds - plain) * 1e9 / CALLS as f64;
    let timed = caller(CALLS).source("cost/timed-callee.c");
    let floor = added_ns(&mut Command::new(timed.plain().path));
    row("two bare rdtsc", floor, "ns a call");
    let recording = |what, command: &mut Command| {
        let ns = added_ns(command);
        row(
            what,
            ns,
            &format!("ns a call, {:.2} times that", ns / floor),
        )
    };
    let overwriting = ours.trace(&["--trace", "f", "--mode", "overwrite"]);
    recording(
        "tld --mode overwrite",
        Command::new(&overwriting.path).env("TLD_OUTPUT", folder.join("last.tld")),
    );
    recording(
        "tld, with TLD_OUTPUT",
        Command::new(&image.path).env("TLD_OUTPUT", folder.join("own.tld")),
    );
    recording(
        "tld run",
        command("tld", &["run", "-o", "run.tld"]).arg(&image.path),
    );
    let small = ours.trace(&["--trace", "f", "--via", "patch"]);
    recording(
        "tld --via patch",
        Command::new(&small.path).env("TLD_OUTPUT", folder.join("small.tld")),
    );
    assert_eq!(
        count_lines(&mut command("tld", &["report", "small.tld"]), "< f => "),
        CALLS
    );
    let peer = program(CALLS, &["-pg"]);
    let mut uftrace = command(
        "uftrace",
        &[
            "record",
            "--no-libcall",
            "--no-event",
            "-A",
            "^f$@arg1/i32,arg2/i32",
            "-R",
            "^f$@retval/i32",
        ],
    );
    recording("uftrace record", uftrace.arg(peer.plain().path));

    heading("linux: reading 2 million records");
    command(
        "tld",
        &["export", "run.tld", "--format", "ctf", "-o", "ctf"],
    )
    .succeeds();
    assert_eq!(
        count_lines(&mut command("tld", &["report", "own.tld"]), "< f => "),
        CALLS
    );
    for (what, mut reader, mark) in [
        (
            "tld report",
            command("tld", &["report", "run.tld"]),
            "< f => ",
        ),
        (
            "tld report --format json",
            command("tld", &["report", "run.tld", "--format", "json"]),
            "\"ret\"",
        ),
        (
            "uftrace replay",
            command("uftrace", &["replay", "--no-pager"]),
            ", 7) = ",
        ),
        ("babeltrace2", command("babeltrace2", &["ctf"]), "return"),
    ] {
        assert_eq!(
            count_lines(&mut reader, mark),
            CALLS,
            "{what} does not show every call"
        );
        let cost = measure(&mut reader);
        row(
            what,
            2.0 * CALLS as f64 / cost.wall_seconds / 1e6,
            &format!("million records a second, {:.1} MiB", cost.peak_mib),
        );
    }
    let query = measure(&mut command("tld", &["query", "run.tld", QUERY]));
    row(
        "tld query, a predicate and an aggregation",
        2.0 * CALLS as f64 / query.wall_seconds / 1e6,
        "million records a second",
    );

    let long = program(10 * CALLS, &[]);
    let mut report = long.trace(&["--trace", "f"]).run().read("report");
    assert_eq!(count_lines(&mut report, "< f => "), 10 * CALLS);
    row(
        "tld report on 20 million records",
        measure(&mut report).peak_mib,
        "MiB",
    );
}
