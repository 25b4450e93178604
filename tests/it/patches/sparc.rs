//! Patches on SPARC V8.

use std::process::Command;

use super::oracle::{Registers, compare};
use super::patch_all;
use crate::support::cost::Workload;
use crate::support::{Program, Running, Target, repository};

const LEON: Target = Target::Leon3;

const SPARC: Registers = Registers {
    pc: "pc",
    sp: "o6",
    link: "o7",
    return_address: |call| call + 8,
    arguments: &["o0", "o1", "o2", "o3", "o4", "o5"],
    parse: |line| {
        let names = match line.split(':').next() {
            Some("pc") => &["pc"][..],
            Some("%o0-7") => &["o0", "o1", "o2", "o3", "o4", "o5", "o6", "o7"],
            _ => return Vec::new(),
        };
        let values = line.split_whitespace().skip(1);
        let pair =
            |(&name, digits): (&&str, _)| (name.into(), u64::from_str_radix(digits, 16).unwrap());
        names.iter().zip(values).map(pair).collect()
    },
};

fn compare_with_qemu(program: &Program) {
    let image = patch_all(program, &LEON.compiler(), &[]);
    compare(
        LEON,
        program,
        &image,
        "qemu-system-sparc -M leon3_generic",
        &SPARC,
    );
}

#[test]
fn gccs_code_records_what_qemu_logs() {
    for flags in [
        &["-O0"][..],
        &["-Os", "-mfix-gr712rc", "-mfix-ut700"],
        &["-O2"],
    ] {
        compare_with_qemu(&Program::new(LEON).cflags(flags).source("patches/shapes.c"));
    }
}

#[test]
fn clangs_code_records_what_qemu_logs() {
    let program = Program::new(LEON);
    let mut clang = Command::new("clang");
    clang.args(
        "--target=sparc-unknown-elf -mcpu=leon3 -fintegrated-as -O2 -g -c -isystem".split(' '),
    );
    clang.arg(LEON.directory().join("include"));
    clang.arg(repository("tests/programs/patches/shapes.c"));
    clang.current_dir(program.directory()).succeeds();
    compare_with_qemu(&program.ldflags(&["shapes.o"]));
}

#[test]
fn delay_slots_windows_and_flags_come_through() {
    let program = Program::new(LEON).source("patches/sparc.c");
    let plain = program.plain().run();
    assert!(
        plain.console.starts_with("5 6 0 22 10 22 8 10 5 6\n"),
        "{plain:?}"
    );
    let names = "triple,half,twice,annulled,delayed,from_window,from_leaf,exchange";
    let run = program.trace(&["--via", "patch", "--trace", names]).run();
    run.assert_same_as(&plain);
    let expected = "> triple(3); < triple = {\"a\":3,\"b\":4,\"c\":5}; > half(3); < half = 1.5; \
        > annulled(); < annulled = null; > annulled(); > twice(11); < twice = 22; < annulled = null; \
        > delayed(); < delayed = null; > delayed(); > twice(11); < twice = 22; < delayed = null; \
        > from_window(); > twice(4); < twice = 8; < from_window = null; \
        > from_leaf(); > twice(5); < twice = 10; < from_leaf = null; > exchange(); < exchange = null";
    assert_eq!(run.calls().join("; "), expected);

    // The first goes by a tuned routine, and a trigger by the general one.
    for flags in [&[][..], &["--trigger", "untouched"]] {
        let chosen = ["--via", "patch", "--trace", "untouched"];
        let run = program.trace(&[&chosen, flags].concat()).run();
        run.assert_same_as(&plain);
        assert_eq!(run.calls().len(), 2 * 8 * 72);
    }
}

#[test]
fn a_patched_call_costs_little() {
    let workload = Workload::new(LEON, &[]);
    let added = workload
        .recording(&["--via", "patch"])
        .added_to(workload.plain);
    let (each, _) = workload.code_bytes(&["--via", "patch"]);
    assert!(
        added <= 145.0 && each <= 110,
        "{added:.1} instructions, {each} bytes"
    );
}
