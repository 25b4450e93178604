//! Exports of real traces, read back by babeltrace2 and by Perfetto's own definitions.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Program, Run, Running, Target, repository, tld};

const TRACED: &str = "scalars,mirror,greet,descend,escape,on_tick";
const GREETING: &str = "say \"hi\"\n<script>\x1b[2J";

fn record(target: Target, cflags: &[&str], flags: &[&str]) -> Run {
    let program = Program::new(target)
        .cflags(cflags)
        .source("reading/main.c")
        .source("reading/work.c");
    let run = program.trace(&[&["--trace", TRACED], flags].concat()).run();
    assert_eq!(run.code, 0, "{target}: {}", run.stderr);
    run
}

fn lines_of_json(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Requires that babeltrace2 finds the records and losses of `run`, and gives each event's fields.
fn read_ctf(run: &Run) -> Vec<String> {
    let folder = run.trace.with_extension("ctf");
    run.read("export")
        .args(["--format", "ctf", "-o"])
        .arg(&folder)
        .succeeds();
    let read = Command::new("babeltrace2")
        .args(["--clock-cycles", "--no-delta", "--fields=loglevel"])
        .arg(&folder)
        .succeeds();
    let (lost, records): (Vec<_>, Vec<_>) = run
        .events()
        .into_iter()
        .partition(|event| event["kind"] == "lost");

    let discarded = read.stderr.lines().map(|line| {
        let count = line.strip_prefix("WARNING: Tracer discarded ").expect(line);
        count.split(' ').next().unwrap().parse::<u64>().unwrap()
    });
    assert_eq!(
        discarded.sum::<u64>(),
        lost.iter()
            .map(|event| event["count"].as_u64().unwrap())
            .sum::<u64>()
    );

    assert_eq!(read.stdout.lines().count(), records.len());
    let fields = |(line, event): (&str, &Value)| {
        let start = format!(
            "[{:020}] TRACE_DEBUG_FUNCTION (12) fbt:{}:{}: {{ cpu_id = {} }}, {{ task = {}, irq = {} }}, ",
            event["time_ns"].as_u64().unwrap(),
            event["name"].as_str().unwrap(),
            if event["kind"] == "entry" {
                "entry"
            } else {
                "return"
            },
            event["cpu"],
            event["task"],
            u8::from(event["irq"] == true),
        );
        let fields = line.strip_prefix(&start);
        fields
            .unwrap_or_else(|| panic!("{line}\ndoes not start with\n{start}"))
            .to_owned()
    };
    read.stdout.lines().zip(&records).map(fields).collect()
}

/// Requires that Perfetto's definitions find an item for each event of `run`, and gives the items.
fn read_perfetto(run: &Run) -> Vec<Value> {
    let file = run.trace.with_extension("pftrace");
    run.read("export")
        .args(["--format", "perfetto", "-o"])
        .arg(&file)
        .succeeds();
    let items = lines_of_json(&perfetto_json(&file));
    let times = |events: &[Value]| {
        events
            .iter()
            .map(|event| event["time_ns"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(times(&items), times(&run.events()));
    items
}

fn perfetto_json(file: &Path) -> String {
    let packages = repository("target/python");
    assert!(
        packages.join("perfetto").exists(),
        "Perfetto's definitions are missing; run ci/install"
    );
    let mut python = Command::new("python3");
    python
        .env("PYTHONPATH", packages)
        .arg(repository("tests/perfetto_json.py"));
    python.arg(file).succeeds().stdout
}

fn check_ctf(run: &Run) {
    let fields = read_ctf(run);
    let scalars = "{ event = -7, stream = 18446744073709551615, integer = 1, \
                   trace = ( \"BLUE\" : container = -2 ), align = 1.5, clock = -0.25 }";
    let point =
        "low = 5, high = -200, grid = [ [0] = [ [0] = 1, [1] = 2 ], [1] = [ [0] = 3, [1] = 4 ] ]";
    assert_eq!(fields[..2], [scalars, "{ ret = -30064771072 }"]);
    assert_eq!(fields[2], format!("{{ point = {{ x = -3, {point} }} }}"));
    assert_eq!(fields[3], format!("{{ ret = {{ x = 3, {point} }} }}"));
    assert!(
        fields[4].ends_with(r#", string_text = "say \"hi\"\n<script>\e[2J" }"#),
        "{}",
        fields[4]
    );
}

fn check_perfetto(run: &Run, target: Target) {
    let items = read_perfetto(run);
    let short = |item: &Value| match item["type"].as_str().unwrap() {
        "SLICE_BEGIN" => format!("{}(", item["name"].as_str().unwrap()),
        "SLICE_END" => ")".into(),
        _ => format!("{}!", item["name"].as_str().unwrap()),
    };
    let nesting: String = items.iter().map(short).collect();
    assert_eq!(
        nesting,
        "scalars()mirror()greet()descend(descend(escape!descend()))on_tick()"
    );
    assert_eq!(
        items[0]["names"],
        json!(["event", "stream", "integer", "trace", "align", "clock"])
    );
    assert_eq!(
        items[0]["values"],
        json!([-7, u64::MAX, true, "BLUE", 1.5, -0.25])
    );
    assert_eq!(
        (&items[1]["names"], &items[1]["values"]),
        (&json!(["return"]), &json!([-7i64 << 32]))
    );
    assert_eq!(
        items[3]["values"],
        json!([{"x": 3, "low": 5, "high": -200, "grid": [[1, 2], [3, 4]]}])
    );
    assert_eq!(items[4]["values"], json!([GREETING]));
    if target != Target::Linux {
        assert_eq!(
            [&items[0]["track"], &items[13]["track"]],
            ["cpu 0", "cpu 0 interrupts"]
        );
    }
}

#[test]
fn the_viewers_read_what_each_target_recorded() {
    for target in Target::ALL {
        let run = record(target, &[], &[]);
        check_ctf(&run);
        check_perfetto(&run, target);
        let tree = run
            .read("report")
            .args(["--format", "tree"])
            .succeeds()
            .stdout;
        let call = "scalars(event=-7, stream=18446744073709551615, integer=true, trace=BLUE, align=1.5, clock=-0.25) = -30064771072\n";
        assert!(
            tree.contains(call)
                && tree.contains(r#"greet(string="say \"hi\"\n<script>\x1b[2J") = 115"#),
            "{tree}"
        );
    }
}

#[test]
fn the_viewers_are_told_what_was_lost_at_either_end() {
    for (target, mode) in [(Target::Leon3, "overwrite"), (Target::Riscv, "stop")] {
        let run = record(
            target,
            &["-DFLOOD=3000"],
            &["--mode", mode, "--buffer-size", "40K"],
        );
        let fields = read_ctf(&run);
        let kept = fields.len() as u64;
        let empty = fields
            .iter()
            .filter(|fields| fields.contains("(empty)"))
            .count();
        assert_eq!(empty, if mode == "stop" { 0 } else { 5 });
        let items = read_perfetto(&run);
        let gap = if mode == "stop" {
            items.last()
        } else {
            items.first()
        }
        .unwrap();
        assert_eq!(gap["track"], "gaps in the trace");
        assert_eq!(gap["values"], json!([15 + 2 * 3000 - kept]));
    }
}

#[test]
fn a_functions_name_cannot_break_the_ctf_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let mut stock = fs::read(repository("tests/traces/rtems-stock.bin")).unwrap();
    let name = stock
        .windows(7)
        .position(|bytes| bytes == b"malloc\0")
        .unwrap();
    stock.splice(name..name + 6, *b"a\";\n}\\\x1b");
    fs::write(folder.path().join("odd.bin"), stock).unwrap();
    let mut export = tld();
    export
        .current_dir(&folder)
        .args(["export", "odd.bin", "--format", "ctf", "-o", "ctf"])
        .succeeds();
    let read = Command::new("babeltrace2")
        .arg(folder.path().join("ctf"))
        .succeeds()
        .stdout;
    assert_eq!(read.lines().count(), 249);
    assert_eq!(
        read.matches(r#"fbt:a";\n}\\x1b:entry"#).count(),
        74,
        "{read}"
    );
}

/// Under QEMU an instruction is a nanosecond, and this board's clock counts each one.
#[test]
fn statistics_match_a_known_number_of_instructions() {
    let program = Program::new(Target::Riscv)
        .source("reading/spin_main.c")
        .source("reading/spin.c");
    let run = program
        .trace(&["--trace", "brief,lengthy,interrupted,handler"])
        .run();
    let rows = lines_of_json(
        &run.read("stats")
            .args(["--format", "json"])
            .succeeds()
            .stdout,
    );
    let figure = |name: &str, key: &str| {
        rows.iter().find(|row| row["name"] == name).unwrap()[key]
            .as_u64()
            .unwrap()
    };
    let near = |name: &str, key: &str, instructions: u64| {
        let found = figure(name, key);
        assert!(
            found.abs_diff(instructions) * 100 < instructions,
            "{name} {key}: {found}, not {instructions}"
        );
    };

    let cost = figure("brief", "min_ns");
    assert_eq!(figure("lengthy", "calls"), 101);
    assert_eq!(figure("lengthy", "min_ns"), cost + 20_000);
    near("lengthy", "mean_ns", 20_000 * 51);
    near("lengthy", "median_ns", 20_000 * 51);
    near("lengthy", "p99_ns", 20_000 * 100);
    near("lengthy", "max_ns", 20_000 * 101);
    near("lengthy", "total_ns", 20_000 * 101 * 51);
    assert_eq!(figure("lengthy", "slowest_record"), 2 * (9 + 100));

    assert!(figure("handler", "calls") >= 10);
    near("interrupted", "self_ns", 1_000_000);
    assert_eq!(
        figure("interrupted", "self_ns") + figure("handler", "total_ns"),
        figure("interrupted", "total_ns")
    );
}
