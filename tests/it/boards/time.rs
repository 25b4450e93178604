//! Time over counters that wrap.

use super::{EXACT_TIME, program};
use crate::support::{Program, Running, Target, repository};

#[test]
fn narrow_counters_up_and_down_give_the_true_time() {
    let counters = [16, 24, 32]
        .into_iter()
        .flat_map(|width| [(width, "up"), (width, "down")]);
    for ((width, direction), target) in counters.zip(Target::BOARDS.into_iter().cycle()) {
        let built_in = std::fs::read_to_string(target.directory().join("board.toml")).unwrap();
        let simulator = built_in
            .lines()
            .find(|line| line.starts_with("command"))
            .unwrap();
        let board = format!(
            "[clock]\nfunction = 'read_counter'\nrate = 1_000_000\nwidth = {width}\n\
             direction = '{direction}'\n[simulator]\n{simulator}\n"
        );
        let cflags = [
            &format!("-DWIDTH={width}"),
            &*format!("-DDOWN={}", u8::from(direction == "down")),
        ];
        let program = program(target, "wraps.c", &cflags).file("mine.toml", &board);
        let run = program
            .trace(&[
                "--trace",
                "mark",
                "--board",
                "mine.toml",
                "--buffer-size",
                "64K",
            ])
            .run();

        let events = run.events();
        let entries = events.iter().filter(|event| event["kind"] == "entry");
        let errors: Vec<_> = entries
            .map(|event| {
                event["time_ns"].as_i64().unwrap() - 1000 * event["args"][0].as_i64().unwrap()
            })
            .collect();
        assert_eq!(
            errors, [errors[0]; 600],
            "{target}, {width} bits {direction}"
        );
        let notes = run.read("report").succeeds().stderr;
        assert_eq!(notes.matches("longest gap").count(), 1, "{notes}");
    }
}

#[test]
fn each_boards_clock_agrees_with_another_timer_over_two_idle_wraps() {
    for (target, ticks) in [
        (Target::Leon3, 18_000),
        (Target::Mps2, 700),
        (Target::Riscv, 20),
        (Target::PowerPc, 50),
        (Target::AArch64, 300),
    ] {
        let image =
            program(target, "idle.c", &[&format!("-DTICKS={ticks}")]).trace(&["--trace", "mark"]);
        let events = image.run_with(&EXACT_TIME).events();
        let gap = |time: fn(&serde_json::Value) -> Option<f64>| {
            time(&events[2]).unwrap() - time(&events[0]).unwrap()
        };
        let measured = gap(|event| event["time_ns"].as_f64()) / 1e9;
        let truth = gap(|event| event["args"][0].as_f64()) / 100.0;
        assert!(truth >= f64::from(ticks / 2), "{target}: {truth}");
        assert!(
            (measured - truth).abs() < 0.02,
            "{target}: {measured}, not {truth}"
        );
    }
}

#[test]
fn the_manuals_board_file_works() {
    let manual = std::fs::read_to_string(repository("docs/boards.md")).unwrap();
    let board = manual
        .split("```")
        .find_map(|block| block.strip_prefix("toml"))
        .unwrap();
    let code = "struct task { int id; } *current_task = (struct task *)0x1234;
        __attribute__((noipa)) void spin(void) { for (volatile int i = 0; i < 100000; i++); }
        int main(void) { spin(); }";
    let program = Program::new(Target::Mps2)
        .code("main.c", code)
        .file("mine.toml", board);
    let [built_in, mine] = ["mps2-an385", "mine.toml"].map(|board| {
        program
            .trace(&["--trace", "spin", "--board", board])
            .run()
            .events()
    });
    let duration = |events: &[serde_json::Value]| {
        events[1]["time_ns"].as_u64().unwrap() - events[0]["time_ns"].as_u64().unwrap()
    };
    assert!(
        duration(&mine) > 100_000 && duration(&mine).abs_diff(duration(&built_in)) < 1000,
        "{mine:?} {built_in:?}"
    );
    assert_eq!(mine[0]["task"], 0x1234);
}
