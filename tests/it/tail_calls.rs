//! Tail calls between functions that have shims.

use crate::support::{Program, Running, Target};

fn program(target: Target, steps: u32) -> Program {
    let flags = [
        &format!("-DSTEPS={steps}"),
        "-ffunction-sections",
        "-fno-ipa-icf",
    ];
    Program::new(target)
        .cflags(&flags)
        .source("functions/tail_loops.c")
}

#[test]
fn a_loop_runs_in_constant_stack_and_a_short_chain_keeps_its_results() {
    // GCC makes no tail calls through pointers on SPARC.
    for target in [Target::Linux, Target::Mps2, Target::Riscv] {
        let program = program(target, 300_000);
        let run = program
            .trace(&[
                "--trace",
                "op_*,layer_*",
                "--via",
                "wrap",
                "--mode",
                "overwrite",
            ])
            .run();
        assert_eq!(
            (&*run.console, run.code),
            ("600002 600000\n9\n", 0),
            "{target}"
        );
        let calls = run.calls();
        let layers = [
            "> layer_outer(3)",
            "> layer_inner(4)",
            "< layer_inner = 9",
            "< layer_outer = 9",
        ];
        assert_eq!(calls[calls.len() - 4..], layers, "{target}");
    }
}

#[test]
fn every_call_of_a_short_loop_returns_with_the_last() {
    for target in [Target::Linux, Target::Mps2] {
        let run = program(target, 1)
            .trace(&["--trace", "op_add,op_loop", "--via", "wrap"])
            .run();
        let entries = [
            "> op_add(1, 0)",
            "> op_loop(1, 2)",
            "> op_add(0, 2)",
            "> op_loop(0, 4)",
        ];
        let exits = ["< op_loop = 4", "< op_add = 4"];
        assert_eq!(
            run.calls(),
            [&entries[..], &exits, &exits].concat(),
            "{target}"
        );
        let tree = run.read("report").args(["--format", "tree"]).succeeds();
        let innermost = "        op_loop(left=0, sum=4) = 4\n";
        assert!(tree.stdout.ends_with(innermost), "{target}: {tree:?}");
    }
}

#[test]
fn a_loop_runs_in_constant_stack_under_a_script_which_still_sees_a_short_chain_return() {
    let script = ":op_add:return { @returns = count() }\n\
                  :op_add:entry { @entries = count() }\n\
                  :layer_*:return { @results = sum(retval) }";
    for (target, kept) in [(Target::Linux, 129), (Target::Mps2, 3)] {
        let program = program(target, 300_000).file("count.d", script);
        let flags = [
            "--trace",
            "op_*,layer_*",
            "--via",
            "wrap",
            "--mode",
            "overwrite",
        ];
        let image = program.trace(&[&flags[..], &["--script", "count.d"]].concat());
        let run = image.run();
        assert_eq!(run.console, "600002 600000\n9\n", "{target}");
        let report = run.read("report").succeeds();
        let said = report.stdout + &report.stderr;
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        for figure in [
            "entries 300001".into(),
            "results 18".into(),
            format!("returns {kept}"),
            format!("{} events", 300_001 - kept),
        ] {
            assert!(
                said.contains(&figure),
                "{target}: no {figure} in {}",
                &said[said.len() - 600..]
            );
        }
    }
}

#[test]
fn a_function_that_may_loop_gets_no_rust_shim() {
    let program = program(Target::Mps2, 300_000);
    let image = program.trace(&["--trace", "op_*", "--shim", "rust"]);
    let warning = "a C shim is used for `op_add`, `op_loop`, `op_ping`, `op_pong`";
    assert!(image.warnings.contains(warning), "{}", image.warnings);
    assert_eq!(image.run().console, "600002 600000\n9\n");
}

#[test]
fn a_generator_is_warned_of() {
    let generator =
        "[tracer]\ngenerator = mine\ntrace = op_*\n[mine]\nentry-trace = \"(void)0;\"\n";
    let program = program(Target::Linux, 1).file("mine.ini", generator);
    let warnings = program.trace(&["-C", "mine.ini"]).warnings;
    let warning = "if the tail calls of `op_add`, `op_loop`, `op_ping`, `op_pong` form a loop";
    assert!(warnings.contains(warning), "{warnings}");
}
