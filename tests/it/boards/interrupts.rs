//! Interrupts and other CPUs that record in the middle of a record.

use super::{Steps, program};
use crate::support::{Program, Target};

/// Requires that kept + lost = made. Also gives how many interrupts nested.
#[track_caller]
fn run(program: &Program, flags: &[&str]) -> (Steps, u64) {
    let run = program.trace(&[&["--trace", "step"], flags].concat()).run();
    assert_eq!((run.code, &*run.stderr), (0, ""), "{flags:?}");
    let (made, nested) = run.console.trim().split_once(' ').unwrap();
    let steps = Steps::of(&run.events());
    assert_eq!(steps.made().to_string(), made, "{flags:?}: {steps:?}");
    assert!(
        steps.spans[&0].1 > 10_000,
        "the interrupts left no time: {steps:?}"
    );
    (steps, nested.parse().unwrap())
}

fn every_mode(target: Target, cflags: &[&str]) {
    let quiet = program(target, "interrupts.c", &[cflags, &["-DDRAIN=0"]].concat());
    let (stop, nested) = run(&quiet, &["--mode", "stop", "--buffer-size", "1M"]);
    assert!(stop.kept > 20_000 && stop.lost > 0, "{stop:?}");
    let from_the_start: u64 = stop.spans.values().map(|(_, last)| last + 1).sum();
    assert_eq!(stop.kept, from_the_start, "{stop:?}");
    assert_eq!(nested > 100, target == Target::Mps2, "{nested}");

    let (overwrite, _) = run(&quiet, &["--mode", "overwrite", "--optimize", "size"]);
    let to_the_end: u64 = overwrite.spans.values().map(|(_, last)| last + 1).sum();
    assert_eq!(overwrite.made(), to_the_end, "{overwrite:?}");
    assert!(overwrite.spans[&1].1 >= 40_000, "{overwrite:?}");

    let draining = program(target, "interrupts.c", &[cflags, &["-DDRAIN=1"]].concat());
    let (stream, _) = run(&draining, &["--mode", "stream", "--buffer-size", "4K"]);
    assert!(stream.kept > 1000 && stream.lost > 0, "{stream:?}");
}

#[test]
fn kept_and_lost_add_up_on_leon3() {
    every_mode(Target::Leon3, &[]);
}

#[test]
fn kept_and_lost_add_up_on_powerpc() {
    every_mode(Target::PowerPc, &[]);
}

#[test]
fn kept_and_lost_add_up_on_aarch64() {
    every_mode(Target::AArch64, &[]);
}

#[test]
fn kept_and_lost_add_up_on_riscv() {
    every_mode(Target::Riscv, &[]);
}

#[test]
fn kept_and_lost_add_up_on_cortex_m_with_nested_interrupts() {
    every_mode(Target::Mps2, &["-DNESTED", "-DNMI=0"]);
}

#[test]
fn an_nmi_is_recorded_or_counted_and_harms_no_other_record() {
    let board = std::fs::read_to_string(Target::Mps2.directory().join("board.toml")).unwrap();
    let program = program(
        Target::Mps2,
        "interrupts.c",
        &["-DNESTED", "-DNMI=1", "-DDRAIN=0"],
    )
    .file("nmi.toml", &format!("{board}\n[context]\nnmi = true\n"));
    for board in ["mps2-an385", "nmi.toml"] {
        let (steps, _) = run(&program, &["--board", board, "--buffer-size", "256K"]);
        let span = |caller| steps.spans[&caller].1 + 1 - steps.spans[&caller].0;
        let of_nmis = steps.kept - span(0) - span(1) - span(2);
        assert!(0 < of_nmis && of_nmis < span(3), "{board}: {steps:?}");
    }
}

#[test]
fn two_harts_have_a_ring_each_and_merge_by_time() {
    let program = program(Target::Riscv, "harts.c", &[]);
    for (size, loses) in [("1M", false), ("4K", true)] {
        let run = program
            .trace(&["--trace", "step", "--cpus", "2", "--buffer-size", size])
            .run();
        let events = run.events();
        let steps = Steps::check(&events, |caller, event| {
            event["cpu"] == caller / 2 && event["irq"] == (caller % 2 == 1)
        });
        assert_eq!(steps.made().to_string(), run.console.trim(), "{steps:?}");
        assert_eq!(steps.lost > 0, loses, "{steps:?}");
        let turns = events
            .windows(2)
            .filter(|pair| pair[0]["cpu"] != pair[1]["cpu"]);
        assert!(loses || turns.count() > 20);
    }
}
