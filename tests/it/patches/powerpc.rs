//! Patches on PowerPC.

use std::process::Command;

use serde_json::{Value, json};

use super::oracle::{Registers, compare_on, with_clang, with_gcc};
use crate::support::{Program, Running, Target};

const E500: Target = Target::PowerPc;

const POWERPC: Registers = Registers {
    pc: "pc",
    sp: "r1",
    link: "lr",
    return_address: |link| link,
    arguments: &["r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10"],
    parse: |line| {
        let names = match line.get(..4) {
            Some("NIP ") => &["pc", "lr"][..],
            Some("GPR0") if line.starts_with("GPR00") => &["r0", "r1", "r2", "r3"],
            Some("GPR0") if line.starts_with("GPR04") => &["r4", "r5", "r6", "r7"],
            Some("GPR0") => &["r8", "r9", "r10"],
            _ => return Vec::new(),
        };
        let words = line.split_whitespace();
        let values = words.filter_map(|word| u64::from_str_radix(word, 16).ok());
        names.iter().map(|&name| name.into()).zip(values).collect()
    },
};

#[test]
fn compiled_code_records_what_qemu_logs() {
    // Under -Os, functions share their epilogues.
    for flags in ["-O0", "-Os", "-O2"] {
        compare_on(E500.into(), &POWERPC, with_gcc(flags));
    }
    let clang = "--target=powerpc-linux-gnu -mcpu=e500mc -mlong-double-64 -fno-pic -O2";
    let headers = E500.directory().join("include");
    compare_on(E500.into(), &POWERPC, with_clang(clang, headers));
}

#[test]
fn conditions_floats_and_special_registers_come_through() {
    let program = Program::new(E500).source("patches/powerpc.c");
    let plain = program.plain().run();
    assert!(
        plain.console.starts_with("4.000 0 0 0 11 2 2 3 1\n"),
        "{plain:?}"
    );
    let names = "blend,if_*,count_down,own_address,twice";
    let run = program.trace(&["--via", "patch", "--trace", names]).run();
    run.assert_same_as(&plain);
    let expected = "> blend(1.25, 2.75); < blend = 4.0; \
        > if_zero(); < if_zero = null; > if_positive(); < if_positive = null; \
        > if_pointer(); < if_pointer = null; > if_zero(); < if_zero = null; \
        > if_positive(); > twice(1); < twice = 2; < if_positive = null; \
        > if_pointer(); > twice(1); < twice = 2; < if_pointer = null; \
        > count_down(); < count_down = null; > own_address(); < own_address = null";
    assert_eq!(run.calls().join("; "), expected);

    // The first goes by a tuned routine, and a trigger by the general one.
    for flags in [&[][..], &["--trigger", "untouched"]] {
        let chosen = ["--via", "patch", "--trace", "untouched"];
        let run = program.trace(&[&chosen, flags].concat()).run();
        run.assert_same_as(&plain);
        assert_eq!(run.calls().len(), 2 * 576);
    }
}

/// The arguments with which `main` calls `pick`.
fn arguments_from_clang(code: &str) -> Value {
    let program = Program::new(E500).file("main.c", code);
    let mut clang = Command::new("clang");
    clang.args("--target=powerpc-linux-gnu -mcpu=e500mc -fno-pic -Os -g -c main.c".split(' '));
    clang.current_dir(program.directory()).succeeds();
    let program = program.ldflags(&["main.o"]);
    let run = program.trace(&["--via", "patch", "--trace", "pick"]).run();
    run.events()[0]["args"].take()
}

#[test]
fn a_struct_that_clangs_caller_leaves_unfilled_is_unknown() {
    let code = "struct pair { int a, b; };
        volatile int seven = 7;
        __attribute__((noinline)) int pick(struct pair unread, struct pair read) { return read.a + seven; }
        int main(void) { return pick((struct pair){seven, seven}, (struct pair){seven, 1}) != 14; }";
    assert_eq!(arguments_from_clang(code), json!([null, {"a": 7, "b": 1}]));
}

#[test]
fn a_bool_on_the_stack_is_not_taken_from_its_neighbour() {
    let code = "volatile int n, all = -1;
        __attribute__((noinline)) void pick(int a, int b, int c, int d, int e, int f, int g, int h, _Bool flag, int last) {
            n = a; n = b; n = c; n = d; n = e; n = f; n = g; n = h; n = flag; n = last;
        }
        int main(void) { pick(n, n, n, n, n, n, n, n, n, all); return 0; }";
    let flag = &arguments_from_clang(code)[8];
    assert!(flag.is_null() || flag == false, "{flag}");
}
