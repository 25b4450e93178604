//! Guards what a traced call costs. Under `-icount` these figures repeat exactly.

use crate::support::Target;
use crate::support::cost::Workload;

#[track_caller]
fn assert_at_most(what: &str, figure: f64, limit: f64) {
    assert!(figure <= limit, "{what}: {figure:.1} is more than {limit}");
}

#[test]
fn a_call_adds_few_instructions() {
    for (target, recording, idle) in [
        (Target::Mps2, 50.0, 6.0),
        (Target::Riscv, 55.0, 6.0),
        (Target::PowerPc, 70.0, 6.0),
        (Target::AArch64, 70.0, 6.0),
        (Target::Leon3, 120.0, 8.0),
    ] {
        let workload = Workload::new(target, &[]);
        assert_at_most(
            target.name(),
            workload.recording(&[]).added_to(workload.plain),
            recording,
        );
        // The timers that count the instructions tick less often than that.
        assert_at_most(
            target.name(),
            workload.idle().added_to(workload.plain),
            idle + 0.06,
        );
    }
}

#[test]
fn a_call_and_its_shim_take_little_room() {
    let workload = Workload::new(Target::Mps2, &[]);
    assert_at_most("buffer bytes", workload.buffer_bytes(), 30.0);
    let stack = workload.recording(&[]).stack - workload.plain.stack;
    assert_at_most("stack", stack as f64, 300.0);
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
    assert_at_most("Rust shims", reading.added_to(workload.plain), 70.0);
}
