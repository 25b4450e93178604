//! Patches on RV32 and RV64.

use std::fs;
use std::process::Command;

use super::oracle::{Registers, compare};
use super::patch_all;
use crate::support::cost::Workload;
use crate::support::{Program, Running, Target, repository};

const VIRT: Target = Target::Riscv;

const RISCV: Registers = Registers {
    pc: "pc",
    sp: "sp",
    link: "ra",
    return_address: |link| link,
    arguments: &["a0", "a1", "a2", "a3", "a4", "a5"],
    parse: |line| {
        if !["pc ", "x0/", "x8/", "x12/"]
            .iter()
            .any(|first| line.trim_start().starts_with(first))
        {
            return Vec::new();
        }
        let words: Vec<_> = line.split_whitespace().collect();
        // RV64 extends the sign of a word.
        let pair = |pair: &[&str]| {
            let value = u64::from_str_radix(pair[1], 16).unwrap() & 0xFFFF_FFFF;
            (pair[0].rsplit('/').next().unwrap().into(), value)
        };
        words.chunks(2).map(pair).collect()
    },
};

/// The shapes for QEMU's `virt`, with `cpu` in place of its RV32IMAC.
fn on_virt(cpu: &str, compile: impl Fn(Program) -> Program) {
    let bits = if cpu.contains("rv64") {
        "riscv64"
    } else {
        "riscv32"
    };
    let board = fs::read_to_string(VIRT.directory().join("board.toml")).unwrap();
    let flags: Vec<_> = cpu.split(' ').collect();
    let fpu = "__attribute__((constructor)) static void fpu(void) { __asm__(\"csrs mstatus, %0\" : : \"r\"(1 << 13)); }";
    let program = Program::new(VIRT)
        .own_startup()
        .cflags(&flags)
        .code("fpu.c", fpu);
    let mut program = program.file("own.toml", &board.replace("riscv32", bits));
    for source in ["start.S", "board.c"] {
        let object = program.compile(&VIRT.directory().join(source));
        program = program.ldflags(&[object.to_str().unwrap()]);
    }
    let script = VIRT.ldflags();
    let script: Vec<_> = script.iter().map(String::as_str).collect();
    let program = compile(program).ldflags(&flags).ldflags(&script);
    let image = patch_all(
        &program,
        &VIRT.compiler(),
        &["--board", "own.toml", "-f", cpu],
    );
    let qemu = format!("qemu-system-{bits} -M virt -bios none");
    compare(VIRT, &program, &image, &qemu, &RISCV);
}

fn with_gcc(flags: &[&str]) -> impl Fn(Program) -> Program {
    move |program| program.cflags(flags).source("patches/shapes.c")
}

fn with_clang(flags: &str) -> impl Fn(Program) -> Program {
    move |program| {
        let mut clang = Command::new("clang");
        clang.args(flags.split(' ')).args(["-g", "-c"]);
        clang.args(["-isystem", "/usr/lib/picolibc/riscv64-unknown-elf/include"]);
        clang.arg(repository("tests/programs/patches/shapes.c"));
        clang.current_dir(program.directory()).succeeds();
        program.ldflags(&["shapes.o"])
    }
}

#[test]
fn rv32_records_what_qemu_logs() {
    on_virt("-march=rv32imac", with_gcc(&["-Os", "-msave-restore"]));
    on_virt(
        "-march=rv32imac",
        with_clang("--target=riscv32 -march=rv32imac -O2"),
    );
    on_virt("-march=rv32im", with_gcc(&["-O0"]));
    on_virt(
        "-march=rv32imafc -mabi=ilp32f",
        with_gcc(&["-O2", "-mno-relax"]),
    );
}

#[test]
fn rv64_records_what_qemu_logs() {
    on_virt(
        "-march=rv64imafdc -mabi=lp64d -mcmodel=medany",
        with_gcc(&["-O2"]),
    );
    let clang = "--target=riscv64 -march=rv64imac -mcmodel=medany -Os -msave-restore";
    on_virt(
        "-march=rv64imac -mabi=lp64 -mcmodel=medany",
        with_clang(clang),
    );
}

#[test]
fn handlers_other_links_and_every_register_come_through() {
    let program = Program::new(VIRT).source("patches/riscv.c");
    let plain = program.plain().run();
    assert_eq!(plain.console, "0 3 1 1 0\n");
    let names = "twice,unless_zero,by_t0,own_address";
    let run = program
        .trace(&["--via", "patch", "--trace", names, "--trace", "handler"])
        .run();
    run.assert_same_as(&plain);
    let expected = "> handler(); < handler; > unless_zero(); < unless_zero = null; \
        > unless_zero(); > by_t0(); > twice(1); < twice = 2; < by_t0 = null; < unless_zero = null; \
        > own_address(); < own_address = null";
    assert_eq!(run.calls().join("; "), expected);

    // The first goes by a tuned routine, and a trigger by the general one.
    for flags in [
        &[][..],
        &["--optimize", "size"],
        &["--trigger", "untouched"],
    ] {
        let chosen = ["--via", "patch", "--trace", "untouched"];
        let run = program.trace(&[&chosen, flags].concat()).run();
        run.assert_same_as(&plain);
        assert_eq!(run.calls().len(), 1000);
    }
}

#[test]
fn code_beyond_the_reach_of_a_jump_is_left_alone() {
    // `middle` is within reach of the trampolines, but the target of its tail call is not.
    let text = r#"
        __asm__(".section .text.apart, \"ax\"\n"
                ".globl distant\n.type distant, @function\ndistant: addi a0, a0, 100\n ret\n.size distant, . - distant\n"
                ".skip 600000\n"
                ".globl middle\n.type middle, @function\nmiddle: addi a0, a0, 100\n j distant\n.size middle, . - middle\n"
                ".section .text.near, \"ax\"\n.section .text.rest, \"axR\"\n.skip 600000\n.text");
        int middle(int);
        __attribute__((section(".text.near"), noipa)) int near(int a) { return middle(a) + 1; }
        __attribute__((section(".text.near"))) int main(void) { return near(1) - 202; }
    "#;
    let program = Program::new(VIRT).code("apart.c", text);
    let image = program.trace(&["--via", "patch", "--trace", "distant*,middle*,near*", "-w"]);
    let run = image.run();
    assert_eq!(
        (run.code, run.calls()),
        (0, vec!["> near(1)".into(), "< near = 202".into()]),
        "{}",
        image.warnings
    );
    assert!(
        image.warnings.contains("no branch reaches"),
        "{}",
        image.warnings
    );
}

#[test]
fn a_patched_call_costs_little() {
    let workload = Workload::new(VIRT, &[]);
    let added = workload
        .recording(&["--via", "patch"])
        .added_to(workload.plain);
    let (each, _) = workload.code_bytes(&["--via", "patch"]);
    assert!(
        added <= 114.0 && each <= 90,
        "{added:.1} instructions, {each} bytes"
    );
}
