//! A ring in no-init RAM, and stop triggers: two ways to keep what led up to a failure.

use super::{Steps, program};
use crate::support::{Program, Running, Target, repository};

const NOINIT: [&str; 6] = [
    "--trace",
    "boot",
    "--noinit",
    ".noinit",
    "--buffer-size",
    "1K",
];
const LAST_BOOT: [&str; 2] = ["> boot(2)", "< boot = 2"];

#[test]
fn a_ring_in_noinit_ram_survives_a_warm_reset() {
    for target in Target::BOARDS {
        let run = program(target, "resets.c", &["-DDRAIN"])
            .trace(&NOINIT)
            .run();
        assert_eq!((run.code, &*run.stderr), (0, ""), "{target}");
        assert_eq!(
            run.calls(),
            ["> boot(1)", "> boot(2)", "< boot = 2"],
            "{target}"
        );
        let notes = run.read("report").succeeds().stderr;
        let open = "at that reset in cpu 0, the innermost first:\n    boot(number=1)";
        assert!(notes.contains(open), "{target}: {notes}");
    }
}

#[test]
fn without_noinit_ram_two_boots_are_not_taken_for_one() {
    for (target, flags) in [
        (Target::Leon3, &["-DDRAIN"][..]),
        (Target::Mps2, &["-DDRAIN"]),
        (Target::Mps2, &[]),
        (Target::Riscv, &[]),
    ] {
        let run = program(target, "resets.c", flags).trace(&NOINIT[..2]).run();
        assert_eq!(run.calls(), LAST_BOOT, "{target}");
        for said in [&run.stderr, &run.read("report").succeeds().stderr] {
            assert_eq!(said.matches("started 2 times").count(), 1, "{said}");
        }
    }
}

#[test]
fn tables_that_a_reset_emptied_are_not_taken_for_the_whole_run() {
    let run = program(Target::Mps2, "resets.c", &[])
        .file("boots.d", ":boot:entry { @boots = count() }")
        .trace(&[&NOINIT[..], &["--script", "boots.d"]].concat())
        .run();
    for said in [&run.stderr, &run.read("query").succeeds().stderr] {
        assert!(said.contains("only what followed the last reset"), "{said}");
    }
}

#[test]
fn garbage_in_noinit_ram_is_recognised() {
    for (seed, target) in Target::BOARDS.into_iter().enumerate() {
        let program = program(target, "resets.c", &[&format!("-DGARBAGE={seed}")]);
        // Only the traced link has the symbols that the program scribbles on.
        let run = program
            .ldflags(&["-Wl,--unresolved-symbols=ignore-all"])
            .trace(&NOINIT)
            .run();
        assert_eq!((run.code, &*run.stderr), (0, ""), "{target}");
        assert_eq!(run.calls(), LAST_BOOT, "{target}");
    }
}

#[test]
fn a_stop_trigger_keeps_what_led_up_to_it() {
    let code = r#"
        __attribute__((noipa)) void alarm_raised(void) {}
        int main(void) { for (int i = 0; i < 900; i++) { if (i == 500) alarm_raised(); call_step(0); } }"#;
    let step = repository("tests/programs/boards/step.h");
    for (target, after) in Target::ALL.into_iter().zip([7, 0, 7, 21, 0, 7]) {
        let program = Program::new(target).cflags(&["-include", step.to_str().unwrap()]);
        let flags = [
            "--trace",
            "step,alarm_raised",
            "--stop-trigger",
            "alarm_raised",
            "--stop-after",
        ];
        let image = program
            .code("main.c", code)
            .trace(&[&flags[..], &[&after.to_string(), "--buffer-size", "4K"]].concat());
        let mut events = image.run().events();
        assert_eq!(
            events[events.len() - 1 - after]["name"],
            "alarm_raised",
            "{target}"
        );
        events.retain(|event| event["name"] != "alarm_raised");
        let steps = Steps::of(&events);
        assert_eq!(
            steps.made(),
            1000 + (after as u64).saturating_sub(1),
            "{target}"
        );
        assert!(steps.kept > 100, "{target}");
    }
}

#[test]
fn a_noinit_section_that_the_script_does_not_set_apart_is_refused() {
    const SCRIPT: &str = "SECTIONS { .text : { *(.text*) *(.rodata*) }
        .bss : { _sbss = .; *(.bss .bss.*) _ebss = .; _end = .; } }";
    let program = Program::new(Target::Mps2)
        .own_startup()
        .code("main.c", "int f(void); int main(void) { return f(); }")
        .code("f.c", "int f(void) { return 0; }")
        .file("link.ld", SCRIPT)
        .ldflags(&["-nostdlib", "-Wl,-e,main", "-T", "link.ld"]);
    for (section, fault) in [
        (".noinit", "where the heap starts"),
        (".bss.kept", "start-up code clears"),
    ] {
        let error = program
            .trace_command(&["--trace", "f", "--noinit", section], "app")
            .fails();
        assert!(
            error.contains(fault) && error.contains("(NOLOAD)"),
            "{error}"
        );
        assert!(!program.directory().join("app").exists());
    }
}
