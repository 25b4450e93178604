//! Firmware that switches stacks.

use std::fs;

use super::program;
use crate::support::{Image, Program, Running, Target};

const WARNING: &str = "cannot tell tasks apart";

/// The calls in the tree that have a duration.
fn timed_calls(image: &Image) -> Vec<String> {
    let run = image.run();
    assert_eq!(run.code, 0, "{run:?}");
    let tree = run.read("report").args(["--format", "tree"]).succeeds();
    let calls = tree.stdout.lines().filter(|line| line.contains(") = "));
    let mut calls: Vec<String> = calls
        .map(|line| line[line.find("yield").unwrap()..].into())
        .collect();
    calls.sort();
    calls
}

fn returning(numbers: &[u32]) -> Vec<String> {
    numbers
        .iter()
        .map(|n| format!("yield(n={n}) = {n}"))
        .collect()
}

#[test]
fn a_switch_never_gives_a_call_the_exit_of_another() {
    for target in [Target::Mps2, Target::Riscv] {
        let program = program(target, "tasks.c", &[]);
        let image = program.trace(&["--trace", "yield"]);
        let warnings = &image.warnings;
        assert_eq!(warnings.matches(WARNING).count(), 1, "{warnings}");
        assert!(warnings.contains("`swap`"), "{warnings}");
        assert_eq!(timed_calls(&image), returning(&[0, 1, 2]), "{target}");

        let board = fs::read_to_string(target.directory().join("board.toml")).unwrap();
        let context = "[context]\ntask = 'current'\ndeclarations = 'extern int current;'\n";
        let program = program.file("own.toml", &(board + context));
        let image = program.trace(&["--trace", "yield", "--board", "own.toml"]);
        assert!(!image.warnings.contains(WARNING), "{}", image.warnings);
        assert_eq!(timed_calls(&image), returning(&[0, 1, 100, 101, 2]));
    }
}

#[test]
fn setting_the_process_stack_counts_even_with_a_frame_pointer() {
    let code = r#"void set(void *top) { __asm__ volatile("msr psp, %0" :: "r"(top)); }
        int main(void) { set(0); return 0; }"#;
    let program = Program::new(Target::Mps2)
        .cflags(&["-O0"])
        .code("psp.c", code);
    let warnings = program.trace(&["--trace", "main"]).warnings;
    assert!(warnings.contains("`set` switches stacks"), "{warnings}");
}

#[test]
fn start_up_arrays_on_the_stack_and_fault_handlers_are_not_switches() {
    let code = r#"
        __attribute__((noipa)) int use(volatile char *bytes) { return *bytes = 0; }
        __attribute__((noipa)) int arrays(int n) {
            while (n--) { char bytes[n + 1]; use(bytes); }
            return 0;
        }
        #ifdef __arm__
        void *faulted(void) { void *at; __asm__ volatile("mrs %0, psp" : "=r"(at)); return at; }
        void boot(void *top) { __asm__ volatile("msr msp, %0" :: "r"(top)); }
        #else
        void faulted(void) {}
        void boot(void) {}
        #endif
        void *volatile kept[2];
        int main(void) { kept[0] = faulted; kept[1] = boot; return arrays(3); }"#;
    for target in Target::BOARDS {
        let program = Program::new(target).code("plain.c", code);
        let warnings = program.trace(&["--trace", "use"]).warnings;
        assert!(!warnings.contains(WARNING), "{target}: {warnings}");
    }
}
