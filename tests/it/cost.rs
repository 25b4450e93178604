//! Guards what a traced call costs. Under `-icount` these figures repeat exactly.

use crate::support::cost::{
    BOARDS, FEW_CALLS, Footprint, Reading, Workload, after_a_change, assert_recorded, sizes,
};
use crate::support::{Program, Target};

#[track_caller]
fn assert_at_most(what: &str, figure: f64, limit: f64) {
    assert!(figure <= limit, "{what}: {figure:.1} is more than {limit}");
}

/// Runs the workload, and returns the stack that the link stated and that which was used.
#[track_caller]
fn stacks(workload: &Workload, flags: &[&str]) -> (u64, u64) {
    let image = workload.trace(flags);
    let used = Reading::parse(&image.run().console).stack - workload.plain.stack;
    (Footprint::of(&image).stack, used)
}

#[test]
fn a_call_adds_few_instructions_and_what_the_link_says_that_it_adds() {
    for (target, recording) in BOARDS.into_iter().zip([45.0, 54.8, 75.5, 70.0, 70.0]) {
        let (workload, name) = (Workload::new(target, &[]), target.name());
        let image = workload.trace(&[]);
        let run = image.run();
        assert_recorded(&run.events());
        let reading = Reading::parse(&run.console);
        assert_at_most(name, reading.added_to(workload.plain), recording);
        // The timers that count the instructions tick less often than that.
        let idle = if target == Target::Leon3 { 8.06 } else { 6.06 };
        assert_at_most(name, workload.idle().added_to(workload.plain), idle);

        let stated = Footprint::of(&image);
        let plain = sizes(target, &workload.program.directory().join("plain.elf"));
        let added = (plain.0 + stated.code, plain.1 + stated.ram);
        assert_eq!(added, sizes(target, &image.path), "{target}");
        // Untraced, no register window is spilt, so the paint on the loop's own frame stays.
        let unseen = if target == Target::Leon3 { 96 } else { 0 };
        let general = ["--via", "patch", "--trigger", "f", "--mode", "overwrite"];
        let by_shim = (stated.stack, reading.stack - workload.plain.stack);
        for (stated, used) in [by_shim, stacks(&workload, &general)] {
            let is_true_and_near = used <= stated + unseen && stated <= 2 * used;
            assert!(is_true_and_near, "{target}: {used} of {stated}");
        }
    }
}

#[test]
fn a_call_in_a_task_costs_little_time_and_stack() {
    let workload = Workload::in_task(&[]);
    let added = workload.recording(&[]).added_to(workload.plain);
    assert_at_most("instructions", added, 56.0);
    assert_at_most("buffer bytes", workload.buffer_bytes(), 22.0);
    assert_eq!(stacks(&workload, &[]), (56, 56));
    assert_eq!(stacks(&workload, &["--via", "patch"]), (64, 64));
    let (stated, used) = stacks(&workload, &["--via", "wrap", "--optimize", "size"]);
    assert_eq!(stated, used);
}

#[test]
fn a_long_string_does_not_lie_on_a_tasks_stack() {
    let workload = Workload::in_task(&["-DSAYING", "-DCALLS=1"]);
    let (stated, used) = stacks(&workload, &["--trace", "say", "--strings", "1024"]);
    assert!(used <= stated && stated <= 128, "{used} of {stated}");
}

#[test]
fn a_string_is_whole_wherever_it_starts_and_ends() {
    let code = r#"__attribute__((noipa)) void say(const char *a, int n, const char *b) {}
        int main(void) {
            static char text[] __attribute__((aligned(4))) = "abcdefghijklmnopq";
            for (int end = 16; end >= 3; end--) {
                text[end] = 0;
                for (int start = 0; start < 4; start++) say(text + start, end, text + 3 - start);
            }
            return 0;
        }"#;
    let text = |start: usize, end: usize| &"abcdefghijklmnopq"[start..end.min(start + 11)];
    let calls = (3..=16)
        .rev()
        .flat_map(|end| (0..4).map(move |start| (start, end)));
    let expected =
        calls.map(|(start, end)| serde_json::json!([text(start, end), null, text(3 - start, end)]));
    let expected: Vec<_> = expected.collect();
    for (target, way) in [
        (Target::Mps2, "wrap"),
        (Target::Leon3, "patch"),
        (Target::AArch64, "wrap"),
    ] {
        let program = Program::new(target).code("say.c", code);
        let image = program.trace(&["--trace", "say", "--strings", "11", "--via", way]);
        let events = image.run().events();
        let entries = events.iter().filter(|event| event["kind"] == "entry");
        let strings: Vec<_> = entries.map(|event| event["strings"].clone()).collect();
        assert_eq!(strings, expected, "{target}");
    }
}

#[test]
fn interrupts_are_masked_briefly() {
    let bare = Workload::new(Target::Mps2, &FEW_CALLS).masked_stretches(&[]);
    assert_at_most("with no tasks", bare[bare.len() - 1] as f64, 120.0);
    let workload = Workload::in_task(&["-DSWITCHING", FEW_CALLS[0], FEW_CALLS[1]]);
    let switching = workload.masked_stretches(&[]);
    assert_at_most("after a switch", after_a_change(&switching) as f64, 62.0);
    assert_at_most("with names", switching[switching.len() - 1] as f64, 150.0);
}

#[test]
fn a_call_and_its_shim_take_little_room() {
    let workload = Workload::new(Target::Mps2, &[]);
    assert_at_most("buffer bytes", workload.buffer_bytes(), 21.2);
    let (each, fixed) = workload.code_bytes(&[]);
    assert_at_most("code for each function", each as f64, 168.0);
    assert_at_most("fixed code", fixed as f64, 2048.0);
    let small = ["--optimize", "size"];
    workload.recording(&small);
    assert_at_most(
        "code for each function, by size",
        workload.code_bytes(&small).0 as f64,
        64.0,
    );
}

#[test]
fn a_rust_shim_passes_its_values_in_registers() {
    let workload = Workload::new(Target::Mps2, &[]);
    let reading = workload.recording(&["--shim", "rust"]);
    assert_at_most("Rust shims", reading.added_to(workload.plain), 55.0);
}
