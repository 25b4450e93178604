//! Recording and reading on Linux, beside uftrace and babeltrace2.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::process::measure;
use crate::support::{Program, Running, Target, tld};
use crate::{heading, row};

const CALLS: u64 = 1_000_000;
/// Enough calls that the milliseconds of starting and ending do not count.
const LONG_RUN: u64 = 10_000_000;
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
    record();
    read();
}

/// The command that records the calls of a program that was built with `-pg`, in its folder.
fn uftrace(program: &Program) -> Command {
    let mut command = Command::new("uftrace");
    command.current_dir(program.directory());
    command.args(["record", "--no-libcall", "--no-event"]);
    command.args(["-A", "^f$@arg1/i32,arg2/i32", "-R", "^f$@retval/i32"]);
    command.arg(program.plain().path);
    command
}

fn record() {
    heading("linux: CPU time to record, whole process");
    let ours = program(LONG_RUN, &[]);
    let plain = measure(&mut Command::new(ours.plain().path)).cpu_seconds;
    let added_ns =
        |command: &mut Command| (measure(command).cpu_seconds - plain) * 1e9 / LONG_RUN as f64;
    let timed = caller(LONG_RUN).source("cost/timed-callee.c");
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
    for (what, flags, kept) in [
        (
            "tld --mode overwrite",
            ["--mode", "overwrite"],
            1000..=LONG_RUN / 10,
        ),
        (
            "tld, into a file",
            ["--mode", "stream"],
            LONG_RUN..=LONG_RUN,
        ),
        (
            "tld --via patch, into a file",
            ["--via", "patch"],
            LONG_RUN..=LONG_RUN,
        ),
    ] {
        let image = ours.trace(&[&["--trace", "f"], &flags[..]].concat());
        let trace = image.trace_path();
        recording(what, Command::new(&image.path).env("TLD_OUTPUT", &trace));
        let calls = count_lines(tld().arg("report").arg(trace), "< f => ");
        assert!(kept.contains(&calls), "{what} has {calls} calls");
    }
    recording("uftrace record", &mut uftrace(&program(LONG_RUN, &["-pg"])));
}

fn read() {
    let peer = program(CALLS, &["-pg"]);
    uftrace(&peer).succeeds();
    let command = |name: &str, arguments: &[&str]| {
        let mut command = if name == "tld" {
            tld()
        } else {
            Command::new(name)
        };
        command.current_dir(peer.directory()).args(arguments);
        command
    };
    let ours = program(CALLS, &[]);
    let mut run = command("tld", &["run", "-o", "run.tld"]);
    run.arg(ours.trace(&["--trace", "f"]).path).succeeds();

    heading("linux: reading 2 million records");
    command(
        "tld",
        &["export", "run.tld", "--format", "ctf", "-o", "ctf"],
    )
    .succeeds();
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

    let long = program(LONG_RUN, &[]);
    let mut report = long.trace(&["--trace", "f"]).run().read("report");
    assert_eq!(count_lines(&mut report, "< f => "), LONG_RUN);
    row(
        "tld report on 20 million records",
        measure(&mut report).peak_mib,
        "MiB",
    );
}
