//! After a fault, the run and the report say where it was and why.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::support::chip::{self, Chip};
use crate::support::{Image, Program, Running, Target, repository, tld};

const CORTEX_M: &str = "faults/cortex-m.c";

/// As a report gives the line of a test program that has `text`.
fn line_of(source: &str, text: &str) -> String {
    let lines = fs::read_to_string(repository("tests/programs").join(source)).unwrap();
    let number = 1 + lines.lines().position(|line| line.contains(text)).unwrap();
    format!("{}:{number})", source.rsplit('/').next().unwrap())
}

#[track_caller]
fn assert_reported(image: &Image, said: &str, parts: &[&str]) {
    let report = tld().arg("report").arg(image.trace_path()).succeeds();
    for part in parts {
        assert!(said.contains(part), "no {part} in {said}");
        assert!(report.stderr.contains(part), "no {part} in {report:?}");
    }
}

#[test]
fn a_fault_has_its_line_and_cause_also_in_a_moved_instruction() {
    let text = "static inline int inner(volatile int *at) {\n return *at * 3;\n}\n\
                __attribute__((noipa)) int peek(volatile int *at) { return inner(at) + *at; }\n\
                int main(void) { return peek((int *)0xf0000002ul) + 1; }";
    for (target, cause) in [
        (Target::Linux, "nothing is mapped at 0xf0000002"),
        (Target::Mps2, "precise bus error, the address was 0xf000000"),
        (Target::Riscv, "the address was 0xf000000"),
        (Target::PowerPc, "the address was 0xf000000"),
        (Target::AArch64, "the address was 0xf000000"),
        (Target::Leon3, "misaligned access at 0x"),
    ] {
        let program = Program::new(target).code("peek.c", text);
        for via in ["wrap", "patch"] {
            let image = program.trace(&["--via", via, "--trace", "peek"]);
            let parts = [" in `inner` (", "peek.c:2), inlined in `peek` (", cause];
            assert_reported(&image, &image.run().stderr, &parts);
        }
    }
}

#[test]
fn a_cortex_m_fault_is_found_on_either_stack_from_deep_in_its_handler() {
    let divides = ("usage fault at", "/* divides", "division by zero");
    let reads = ("bus fault at", "/* reads", "the address was 0xf0000010");
    for (flags, (name, line, cause)) in [
        (&["-DIN_TASK=1", "-DDIVIDES"][..], divides),
        (&["-DIN_TASK=0", "-O0"], reads),
        (&["-DIN_TASK=0"], reads),
    ] {
        let program = Program::new(Target::Mps2).cflags(flags).source(CORTEX_M);
        let image = program.trace(&["--trace", "work"]);
        let parts = [name, " in `work` (", &line_of(CORTEX_M, line), cause];
        assert_reported(&image, &image.run().stderr, &parts);
    }
}

#[test]
fn a_dump_through_a_debug_server_says_where_the_fault_was() {
    let flags = ["-DIN_TASK=1", &format!("-DMODEL={}", chip::CORE)];
    let program = Program::new(Target::Mps2).cflags(&flags).source(CORTEX_M);
    let program = chip::in_shared_ram(program);
    let image = program.trace(&["--trace", "work"]);
    for is_openocd in [true, false] {
        let mut chip = Chip::start(&image.path);
        chip.qemu.wait_for("faulted");
        let server = match is_openocd {
            true => chip.openocd("").gdb,
            false => chip.pyocd(),
        };
        let mut dump = tld();
        dump.arg("dump").arg(&image.path).args(["--gdb", &server]);
        let said = dump.arg("-o").arg(image.trace_path()).succeeds().stderr;
        let line = line_of(CORTEX_M, "/* reads");
        assert_reported(&image, &said, &["bus fault at", &line, "0xf0000010"]);
    }
}

#[test]
fn a_linux_program_never_sees_the_handler_and_dies_as_it_would() {
    let text = r#"#include <signal.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        static void own(int number) { write(1, "own\n", 4); signal(number, SIG_DFL); }
        __attribute__((noipa)) int crash(char how, volatile int zero) {
            if (how == 'k') kill(getpid(), SIGSEGV);
            if (how == 'l') return puts((char *)8);
            return how == 'd' ? 7 / zero : *(volatile int *)16;
        }
        int main(int count, char **arguments) {
            struct sigaction action;
            sigaction(SIGSEGV, NULL, &action);
            printf("%p %x %p\n", action.sa_handler, action.sa_flags, signal(SIGBUS, SIG_IGN));
            fflush(stdout);
            if (*arguments[1] == 'o') signal(SIGSEGV, own);
            return crash(*arguments[1], 0);
        }"#;
    for linking in ["-pie", "-static"] {
        let program = Program::new(Target::Linux).cflags(&["-fPIE", "-Wno-unused-result"]);
        let program = program.code("crash.c", text).ldflags(&[linking]);
        let (plain, image) = (program.plain(), program.trace(&["--trace", "crash"]));
        let library = match linking {
            "-pie" => "outside the program's own code: nothing is mapped at",
            _ => "strlen",
        };
        for (how, reason) in [
            ("o", "crash.c:9): nothing is mapped at 0x10"),
            ("d", "crash.c:9): integer division by zero"),
            ("k", "killed by SIGSEGV, which was sent to it"),
            ("l", library),
        ] {
            let untraced = Command::new(&plain.path).arg(how).output().unwrap();
            let traced = image.run_command(&["--", how]).outcome();
            let expected = (128 + untraced.status.signal().unwrap(), &*untraced.stdout);
            assert_eq!((traced.code, traced.stdout.as_bytes()), expected);
            assert_reported(&image, &traced.stderr, &[reason]);
        }
        let mut alone = Command::new(&image.path);
        alone.env("TLD_OUTPUT", image.trace_path()).arg("d");
        assert_eq!(alone.output().unwrap().status.signal(), Some(8));
        let report = tld().arg("report").arg(image.trace_path()).succeeds();
        let reason = "of its ELF: integer division by zero";
        assert!(report.stderr.contains(reason), "{report:?}");
    }
}
