//! Clocks and contexts that would mislead are put right, or else the reader says so.

use serde_json::Value;

use super::{EXACT_TIME, program};
use crate::support::{Program, Run, Running, Target};

const MPS2: &str = "[simulator]\ncommand = ['qemu-system-arm', '-M', 'mps2-an385', '-semihosting']";

fn notes(run: &Run) -> String {
    run.read("report").succeeds().stderr
}

fn durations(events: &[Value]) -> Vec<u64> {
    let time = |event: &Value| event["time_ns"].as_u64().unwrap();
    events
        .chunks(2)
        .map(|call| time(&call[1]) - time(&call[0]))
        .collect()
}

/// Runs `systick.c`, and gives the most by which a mark's time is wrong, in nanoseconds.
fn sleep_by(clock: &str, cflags: &[&str]) -> (u64, String) {
    let board = format!("[clock]\nrate = 25_000_000\n{clock}\n{MPS2}");
    let program = program(Target::Mps2, "systick.c", cflags).file("mine.toml", &board);
    let run = program
        .trace(&["--trace", "mark", "--board", "mine.toml"])
        .run_with(&EXACT_TIME);
    let events = run.events();
    let entries = events.iter().filter(|event| event["kind"] == "entry");
    let offset = |event: &Value| {
        event["time_ns"].as_i64().unwrap() - 40 * event["args"][0].as_i64().unwrap()
    };
    let offsets: Vec<_> = entries.map(offset).collect();
    assert_eq!(offsets.len(), 24);
    let error = offsets
        .iter()
        .map(|offset| offset.abs_diff(offsets[0]))
        .max();
    (error.unwrap(), notes(&run))
}

#[test]
fn a_clock_that_stands_still_or_is_reloaded_is_noticed() {
    for (clock, note) in [
        ("address = 0xE000_1004\nwidth = 32", "stood still"),
        (
            "address = 0xE000_E018\nwidth = 24\ndirection = 'down'",
            "reloaded or set back",
        ),
        (
            "address = 0x4002_8018\nwidth = 32\ndirection = 'down'",
            "reloaded or set back",
        ),
        ("core = 'tick'", "call tld_tick() first"),
    ] {
        let (error, notes) = sleep_by(clock, &[]);
        assert!(
            error > 1_000_000 && notes.contains(note),
            "{clock}: {error} ns, {notes}"
        );
    }
}

#[test]
fn a_systick_that_the_kernel_reloads_gives_the_true_time() {
    // QEMU's core has no cycle counter, so both come to SysTick.
    for clock in ["core = 'tick'", "core = 'cycles'"] {
        let (error, notes) = sleep_by(clock, &["-DTICKS"]);
        assert!(
            error < 1000 && !notes.contains("cannot be trusted") && !notes.contains("too short"),
            "{clock}: {error} ns, {notes}"
        );
    }
}

#[test]
fn the_cycle_counter_is_unlocked_and_restarted_and_no_other_bit_changes() {
    let header = "volatile unsigned long *model(unsigned long);\n#define TLD_REGISTER(address) (*model(address))\n";
    let program = program(Target::Mps2, "dwt.c", &[]).file("model.h", header);
    let board = ["--board", "cortex-m", "--clock-rate", "168MHz"];
    let rest = [
        "--trace",
        "work",
        "--via",
        "wrap",
        "--optimize",
        "size",
        "-f",
        "-include model.h",
    ];
    let run = program
        .trace(&[&board[..], &rest].concat())
        .run_with(&["--board", "mps2-an385"]);
    assert_eq!(run.console, "1000401 20001\n", "{}", run.stderr);
    let durations = durations(&run.events());
    assert_eq!(
        (&durations[..100], durations[100], &durations[200..]),
        (&[1000; 100][..], 0, &[1000; 200][..])
    );
    assert!(notes(&run).contains("found stopped and was started again"));
}

#[test]
fn an_inhibited_counter_is_started_and_a_new_rate_is_followed() {
    let code = r#"#include <tld.h>
        __attribute__((noipa)) void spin(void) { for (volatile int i = 0; i < 20000; i++); }
        int main(void) {
            __asm__ volatile("csrsi 0x320, 1");
            spin();
            tld_set_clock_rate(250000000);
            spin();
            tld_set_clock_rate(2000000000);
            spin();
        }"#;
    let include = format!(
        "-I{}",
        crate::support::repository("trace-buffer/include").display()
    );
    let program = Program::new(Target::Riscv)
        .cflags(&[&include])
        .code("main.c", code);
    let unrated = ["--trace", "spin", "--board", "riscv"];
    assert!(
        program
            .trace_command(&unrated, "none")
            .fails()
            .contains("--clock-rate")
    );
    let image = program.trace(&[&unrated[..], &["--clock-rate", "1GHz"]].concat());
    let events = image.run_with(&["--board", "riscv32-virt"]).events();
    let [first, slow, fast] = durations(&events)[..] else {
        panic!("{events:?}");
    };
    let is_near = |ns: u64| ns.abs_diff(first) < first / 50;
    assert!(
        first > 50_000 && is_near(slow / 4) && is_near(fast * 2),
        "{first} {slow} {fast}"
    );
    let between = durations(&events[1..5]);
    assert!(between.iter().all(|&ns| ns < first / 2), "{between:?}");
}

#[test]
fn calls_shorter_than_a_tick_are_said_to_be() {
    let code = "__attribute__((noipa)) void quick(void) {} int main(void) { for (int i = 0; i < 50; i++) quick(); }";
    for (target, is_coarse) in [(Target::Leon3, true), (Target::Riscv, false)] {
        let run = Program::new(target)
            .code("main.c", code)
            .trace(&["--trace", "quick"])
            .run();
        assert_eq!(
            notes(&run).contains("resolution of 1.000 us"),
            is_coarse,
            "{}",
            notes(&run)
        );
    }
}

#[test]
fn a_first_task_and_a_nested_trap_have_the_right_context() {
    for (cflags, calls) in [(&[][..], 5), (&["-DNESTED"], 6)] {
        let run = program(Target::Riscv, "traps.c", cflags)
            .trace(&["--trace", "here"])
            .run();
        let events = run.events();
        assert_eq!(events.len(), 2 * calls);
        for call in events.chunks(2) {
            let in_trap = call[0]["args"][0] == 1;
            assert!(
                call.iter().all(|event| event["irq"] == in_trap),
                "{events:?}"
            );
        }
        assert_eq!(notes(&run).contains("cannot always tell"), calls == 6);
    }
}

#[test]
fn the_highest_level_is_not_passed_off_as_a_task() {
    let code = r#"__attribute__((noipa)) void here(void) {}
        int main(void) {
            unsigned psr;
            __asm__ volatile("rd %%psr, %0; andn %0, 0xf00, %0; wr %0, LEVEL, %%psr; nop; nop; nop" : "=&r"(psr));
            here();
        }"#;
    for (level, is_unknown) in [("0", false), ("0xf00", true)] {
        let program = Program::new(Target::Leon3).code("main.c", &code.replace("LEVEL", level));
        let notes = notes(&program.trace(&["--trace", "here"]).run());
        assert_eq!(notes.contains("cannot always tell"), is_unknown, "{notes}");
    }
}
