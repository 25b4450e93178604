//! Whatever works through a shim works through a patch, and gives the same records.

use serde_json::Value;

use crate::support::{Program, Run, Running, Target};

fn program(target: Target) -> Program {
    let callees = format!(
        "#define CALLEES\n#include \"{}\"",
        crate::support::repository("tests/programs/patches/features.c").display()
    );
    Program::new(target)
        .source("patches/features.c")
        .code("callees.c", &callees)
}

/// A run by each way in.
fn both_ways(program: &Program, flags: &[&str]) -> [Run; 2] {
    ["wrap", "patch"].map(|via| {
        let chosen = ["--via", via, "--trace", "open_file,widen,step,finish"];
        program.trace(&[&chosen, flags].concat()).run()
    })
}

/// Without what differs from one link to the next.
fn records(run: &Run) -> Vec<Value> {
    let mut events = run.events();
    for event in &mut events {
        (event["time_ns"], event["task"], event["cpu"]) = Default::default();
        if event.get("strings").is_some() {
            event["args"][0].take();
        }
    }
    events
}

#[test]
fn values_strings_triggers_and_enables_are_as_through_shims() {
    let cases: [(&[&str], usize); 3] = [
        (&["--strings", "3"], 24),
        (
            &[
                "--strings",
                "8",
                "--trigger",
                "widen",
                "--enable",
                "open_file,step,finish",
            ],
            14,
        ),
        (
            &[
                "--strings",
                "1",
                "--trigger",
                "step",
                "--stop-trigger",
                "finish",
                "--stop-after",
                "1",
                "--enable",
                "step,widen,finish",
            ],
            6,
        ),
    ];
    for target in Target::ALL {
        let program = program(target);
        for (flags, count) in cases {
            let [shims, patches] = both_ways(&program, flags);
            patches.assert_same_as(&shims);
            assert_eq!(records(&patches), records(&shims), "{target} {flags:?}");
            assert_eq!(patches.calls().len(), count, "{target} {flags:?}");
        }
    }
}

#[test]
fn a_script_has_at_a_return_what_came_in_at_the_entry() {
    let script = r#"
        :open_file:entry if arg1 < 0 { @negative = sum(arg1) }
        :open_file:return { @opened[(string)arg0, arg1] = sum(retval) }
        :widen:return if duration < 60000000000 { @wide[arg0] = max(retval) }
        :step:entry if arg0 == 1 { printf("step %d\n", arg0) }
    "#;
    for target in Target::ALL {
        let program = program(target).file("s.d", script);
        let [shims, patches] = both_ways(&program, &["--script", "s.d"])
            .map(|run| (run.calls().len(), run.read("query").succeeds().stdout));
        assert_eq!(patches, shims, "{target}");
        for expected in ["girst", "-3", "4886718543", "step 1"] {
            assert!(patches.1.contains(expected), "{target}: {}", patches.1);
        }
    }
}

#[test]
fn every_register_and_flag_is_kept() {
    // On the board the first goes by a tuned routine, and a trigger by the general one.
    for (target, flags) in [
        (Target::Mps2, &[][..]),
        (Target::Mps2, &["--trigger", "untouched"]),
        (Target::Linux, &[]),
    ] {
        let program = Program::new(target).source("patches/registers.c");
        let chosen = ["--via", "patch", "--trace", "untouched"];
        let run = program.trace(&[&chosen, flags].concat()).run();
        assert_eq!(
            (&*run.console, run.calls().len()),
            ("0\n", 1000),
            "{target} {flags:?}"
        );
    }
}
