//! dtracy's examples and the manual's recipes, over real traces.

use std::fs;

use super::{query, report, run_script, with_device};
use crate::support::{Program, Running, Target, repository};

#[test]
fn the_examples_of_dtracy_run() {
    let config = repository("tests/programs/script/sys.ini");
    let flags = ["-C", config.to_str().unwrap(), "--strings", "32"];
    let program = Program::new(Target::Linux).source("script/reads.c");
    let run = program
        .trace(&[&flags[..], &["--trace", "sys::"]].concat())
        .run();
    let numbers: Vec<u32> = run
        .console
        .split_whitespace()
        .flat_map(str::parse)
        .collect();
    let [parent, child, fd] = numbers[..] else {
        panic!("{run:?}")
    };

    let all = query(&run, "sys:: { print probe, pid, arg0, arg1 }");
    let lines: Vec<_> = all.lines().collect();
    assert_eq!(lines.len(), 10);
    assert!(lines[0].starts_with(&format!("sys:open:entry {parent} ")));
    assert!(lines[3].starts_with(&format!("sys:pread:return {parent} {fd} ")));
    assert_eq!(query(&run, "\"sys:*re?d:entry\" { @ = count() }"), "@  3\n");

    let time = &run.events()[8]["time_ns"];
    let one =
        format!(r#"sys:pread:entry if pid == {child} {{ printf "time %d, fd %d\n", time, arg0 }}"#);
    assert_eq!(query(&run, &one), format!("time {time}, fd {}\n", fd + 1));

    let names = "sys:open:entry { print (string)arg0 }";
    assert_eq!(query(&run, names), "/dev/zero\n/dev/null\n");
    assert_eq!(
        report(&run_script(&program, names, &flags)),
        "/dev/zero\n/dev/null\n"
    );

    let sizes = query(&run, "sys:pread:entry { @size[pid] = avg(arg2) }");
    let mut expected = [(parent, "3.500"), (child, "16.000")];
    expected.sort();
    let expected = expected.map(|(pid, mean)| format!("size {pid} {mean}"));
    assert_eq!(
        sizes.split_whitespace().collect::<Vec<_>>().join(" "),
        expected.join(" ")
    );
}

/// The program under the manual's `heading`.
fn recipe(heading: &str) -> String {
    let manual = fs::read_to_string(repository("docs/language.md")).unwrap();
    let (_, section) = manual.split_once(&format!("### {heading}")).unwrap();
    section.split("```").nth(1).unwrap().into()
}

#[test]
fn the_recipes_give_their_answers_in_both_places() {
    for target in Target::FEW {
        let program = with_device(target, "work.c");
        let traced = [
            "--trace",
            "heap::,flash_*,milestone_*,file_open",
            "--strings",
            "64",
            "--callers",
            "heap:*",
        ];
        let full = program.trace(&traced).run();
        let both = |heading| {
            let script = recipe(heading);
            [
                query(&full, &script),
                report(&run_script(&program, &script, &[])),
            ]
        };
        for leaks in both("Which allocations were never freed?") {
            let sizes = leaks.lines().flat_map(|row| row.split_whitespace().nth(2));
            let ours: Vec<_> = sizes
                .filter(|size| ["101", "102", "103"].contains(size))
                .collect();
            assert_eq!(ours, ["101", "103"], "{target}: {leaks}");
            assert_eq!(
                leaks.matches("main (work.c:26)").count(),
                2,
                "{target}: {leaks}"
            );
        }
        for steps in both("Follow one transaction") {
            let (steps, last) = steps.trim_end().rsplit_once('\n').unwrap();
            let steps = steps.lines().map(|line| line.split_once(' ').unwrap());
            let (names, times): (Vec<_>, Vec<_>) = steps.unzip();
            let expected =
                ["sm_start", "read", "sm_finish"].map(|step| format!("fbt:milestone_{step}:entry"));
            assert_eq!(names, expected, "{target}");
            let times: Vec<u64> = times.iter().map(|time| time.parse().unwrap()).collect();
            assert!(times[0] == 0 && times.is_sorted(), "{target}: {times:?}");
            assert_eq!(last, "transaction 7 is done");
        }
        for answer in both("How long does it take, and how does it end?") {
            let rows = answer
                .lines()
                .map(|row| row.split_whitespace().collect::<Vec<_>>());
            let buckets = rows.filter(|row| row[0] == "ns");
            assert_eq!(
                buckets
                    .map(|row| row[2].parse::<u32>().unwrap())
                    .sum::<u32>(),
                10
            );
            assert!(
                answer.ends_with("results  0  8\nresults  3  2\n"),
                "{target}: {answer}"
            );
        }
    }
}

#[test]
fn a_program_can_come_from_a_file_and_stop_early() {
    let program = with_device(Target::Linux, "work.c");
    let run = program.trace(&["--trace", "note,scale"]).run();
    let file = program.directory().join("first.d");
    let text = "\u{feff}# The first three\r\n:note:entry {\r\n  @n = count();\r\n  if @n == 3 { exit() }\r\n}\r\n";
    fs::write(&file, text).unwrap();
    let answer = run
        .read("query")
        .arg("-f")
        .arg(&file)
        .args(["--format", "csv"])
        .succeeds();
    assert_eq!(answer.stdout, "n,3\n");
    assert!(run.read("query").arg(&file).fails().contains("write `-f "));
    assert_eq!(query(&run, ":scale:return { print arg0, retval }"), "2 2\n");
}

#[test]
fn the_milestone_recipe_follows_static_probes() {
    let script = recipe("Follow one transaction")
        .replace(":entry", "")
        .replace(":milestone_sm_", ":milestone_")
        .replace(":milestone_", "http:milestone_");
    let include = format!("-I{}", repository("trace-buffer/include").display());
    for target in Target::ALL {
        let program = Program::new(target)
            .cflags(&[&include])
            .source("../../examples/server/server.c")
            .source("../../examples/server/main.c");
        let full = program.trace(&["--trace", "http:*"]).run();
        for answer in [
            query(&full, &script),
            report(&run_script(&program, &script, &[])),
        ] {
            let steps: Vec<_> = answer
                .lines()
                .flat_map(|line| line.split([' ', ':']).nth(1))
                .collect();
            let expected = ["start", "read_header", "cache_lookup", "fetch", "finish"];
            assert_eq!(
                steps[..5],
                expected.map(|step| format!("milestone_{step}")),
                "{target}"
            );
            assert_eq!(steps[5..], ["1"], "{target}: {answer}");
        }
    }
}
