//! The description in the manual, of a kernel that tld does not know.

use std::fs;

use crate::support::{Program, Running, Target, repository};

fn tiny(edit: impl FnOnce(&str) -> String) -> Program {
    let page = fs::read_to_string(repository("docs/kernels.md")).unwrap();
    let (description, _) = page
        .split_once("```ini\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap();
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let program = Program::new(Target::Mps2).cflags(&[&include]);
    (program.source("kernels/tiny.c")).file("tiny.ini", &edit(description))
}

const FLAGS: [&str; 4] = ["-C", "tiny.ini", "--trace", "work,sched:*"];

#[test]
fn a_users_description_names_tasks_for_the_host_and_for_rtrace() {
    let run = tiny(str::to_owned).trace(&FLAGS).run();
    let events = run.events();
    let works = events.iter().filter(|it| it["kind"] == "entry");
    let works = works.map(|it| format!("{} {} {}", it["task_name"], it["priority"], it["args"]));
    let expected = [r#""chores" 1 [1]"#, r#""alarm" 7 [2]"#, r#""chores" 1 [3]"#];
    assert_eq!(Vec::from_iter(works), expected);

    let report = run.read("report").succeeds().stdout;
    assert!(report.contains(" <alarm>)  [chores]\n"), "{report}");
    assert!(run.console.contains(&report), "{}\n{report}", run.console);
}

#[test]
fn a_script_has_names_and_priorities_on_the_target_as_on_the_host() {
    let script = ":work:entry { @amount[task_name, priority] = sum(amount) }";
    let program = tiny(str::to_owned).file("sum.d", script);
    let run = program
        .trace(&[&FLAGS[..], &["--script", "sum.d"]].concat())
        .run();
    let on_host = run.read("query").arg(script).succeeds().stdout;
    let words: Vec<_> = on_host.split_whitespace().collect();
    for row in [["chores", "1", "4"], ["alarm", "7", "2"]] {
        assert!(words.windows(3).any(|it| it == row), "{on_host}");
    }
    assert!(run.read("report").succeeds().stdout.contains(&on_host));
    let woken = run
        .read("query")
        .arg("sched:wake { print (string)id }")
        .succeeds();
    assert_eq!(woken.stdout, "chores\nalarm\n");
}

#[test]
fn a_mistake_in_a_description_is_shown_where_it_stands() {
    for (right, wrong, message) in [
        (
            "(label, rank",
            "(label, rnak",
            "lacks the member `job.rnak`",
        ),
        ("task->rank", "task->rnak", "tiny.ini:"),
        ("tld_switched(); }", "tld_switched();", "C in braces"),
    ] {
        let program = tiny(|text| text.replace(right, wrong));
        let error = program.trace_command(&FLAGS, "out.elf").fails();
        assert!(
            error.contains(message) && error.contains("tiny.ini:"),
            "{error}"
        );
    }
}
