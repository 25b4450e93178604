//! PowerPC and AArch64, whose ports tell a handler from a critical section by what the last exception saved.

use std::fs;

use super::{EXACT_TIME, program};
use crate::support::{Program, Running, Target};

const TASK: &str = "[context]\ntask = 'current'\ndeclarations = 'extern volatile int current;'\n";

#[test]
fn handlers_critical_sections_and_tasks_are_told_apart_with_each_counter() {
    for (target, counter, other) in [
        (Target::PowerPc, "\"tb\"", "'mftb'"),
        (Target::AArch64, "\"cntvct_el0\"", "'pmccntr_el0'"),
    ] {
        let board = fs::read_to_string(target.directory().join("board.toml")).unwrap();
        let program = program(target, "masks.c", &[])
            .file("tasks.toml", &(board.replace(counter, other) + TASK))
            .file("narrow.toml", &board.replace("width = 64", "width = 32"));
        for (board, via) in [
            (target.name(), "wrap"),
            (target.name(), "patch"),
            ("tasks.toml", "wrap"),
            ("narrow.toml", "wrap"),
        ] {
            let image = program.trace(&["--trace", "here", "--board", board, "--via", via]);
            let run = image.run_with(&EXACT_TIME);
            let (events, context) = (run.events(), format!("{target}, {board}, {via}"));
            assert_eq!(events.len(), 10 * 6 * 4, "{context}");
            for call in events.chunks(2) {
                let (in_handler, task) = (call[0]["args"][0] == 1, &call[0]["args"][1]);
                for event in call {
                    assert_eq!(event["irq"], in_handler, "{context}: {event}");
                    assert!(
                        board != "tasks.toml" || event["task"] == *task,
                        "{context}: {event}"
                    );
                }
            }
            let times: Vec<_> = events
                .iter()
                .map(|event| event["time_ns"].as_u64())
                .collect();
            assert!(
                times.is_sorted() && times.first() < times.last(),
                "{context}"
            );
            let notes = run.read("report").succeeds().stderr;
            // On a PowerPC, a handler that has turned the FPU on again looks like a critical section.
            let is_doubted = notes.contains("cannot always tell");
            assert_eq!(is_doubted, target == Target::PowerPc, "{context}: {notes}");
        }
    }
}

#[test]
fn a_program_that_may_nest_exceptions_is_doubted() {
    for (target, code) in [
        (Target::PowerPc, "mfsrr0 3; mtsrr0 3"),
        (Target::AArch64, "mrs x0, elr_el1; msr elr_el1, x0"),
    ] {
        let main = "__attribute__((noipa)) void here(void) {} static void on_timer(void) {}
            int main(void) { board_timer_start(1000, on_timer); board_idle(); here(); }";
        for (code, is_doubted) in [("", false), (code, true)] {
            let text = format!("#include <board.h>\n__asm__(\".text\\n{code}\");\n{main}");
            let program = Program::new(target).code("main.c", &text);
            let image = program.trace(&["--trace", "here"]);
            let notes = image.run().read("report").succeeds().stderr;
            assert_eq!(
                notes.contains("cannot always tell"),
                is_doubted,
                "{target}: {notes}"
            );
        }
    }
}
