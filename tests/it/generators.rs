//! Generators that are C in a configuration file: the user's own, and the built-in printf one.

use std::fs;

use crate::support::{Program, Running, Target};

const MAIN: &str = r#"
#include <stdio.h>
#include "api.h"
static int twice(int value) { return 2 * value; }
int main(void) {
  idle();
  printf("got %d\n", apply(twice, (struct pair){ 3, 4 }));
  return 0;
}"#;

const API_H: &str =
    "struct pair { int x, y; };\nint apply(int (*)(int), struct pair);\nvoid idle(void);";
const API: &str = "#include \"api.h\"\nvoid idle(void) {}\n\
                   int apply(int (*f)(int), struct pair p) { return f(p.x) + p.y; }";

const OWN: &str = include_str!("../programs/generators/own.ini");

fn program(target: Target) -> Program {
    let program = Program::new(target).file("api.h", API_H);
    program.code("main.c", MAIN).code("api.c", API)
}

fn console(program: Program, configuration: &str) -> String {
    let program = program.file("t.ini", configuration);
    program.trace_printing(&["-C", "t.ini"]).run().console
}

#[test]
fn every_piece_macro_and_table_works() {
    let expected = "\
        lock 1\nunlock 0\n> idle 0 of 0, 1\nidle/2: 2 void, enabled 1, trigger 0\n\
        lock 1\nunlock 0\n< idle 0\n\
        lock 1\nunlock 0\n> apply 12 of 16, 1\napply/2: 3 int (*)(int), enabled 0, trigger 1\n\
        1 int (*)(int) 4 0\n2 struct pair 8 1\n\
        lock 1\nunlock 0\n< apply 4\nint 4 = 10\ngot 10\n";
    for target in [Target::Leon3, Target::Mps2, Target::Riscv, Target::PowerPc] {
        assert_eq!(console(program(target), OWN), expected, "{target}");
    }
}

#[test]
fn the_trace_lock_model_holds_the_lock_over_the_record() {
    let console = console(
        program(Target::Linux),
        &format!("{OWN}\n[own]\nlock-model = trace"),
    );
    assert!(
        console.ends_with(
            "2 struct pair 8 1\nunlock 0\nlock 1\n< apply 4\nint 4 = 10\nunlock 0\ngot 10\n"
        ),
        "{console}"
    );
}

#[test]
fn the_gen_options_set_the_tables_or_leave_them_out() {
    let all_on = format!("{OWN}\n[tracer]\ngen-enables = global-on\ngen-triggers = global-on");
    let console = console(program(Target::Linux), &all_on);
    assert_eq!(
        console.matches("enabled 1, trigger 1").count(),
        2,
        "{console}"
    );

    let none = "[tracer]\ntrace = idle\ngenerator = printf-generator\nwrapper = kept\ngen-names = disable\n\
                gen-sigs = disable\ngen-enables = disable\ngen-triggers = disable";
    let program = program(Target::Linux).file("t.ini", none);
    program.trace(&["-C", "t.ini"]);
    let wrapper = fs::read_to_string(program.directory().join("kept.c")).unwrap();
    assert!(
        wrapper.contains("__wrap_idle") && !wrapper.contains("__rtld_trace"),
        "{wrapper}"
    );
}

#[test]
fn the_printf_generator_survives_tracing_what_printf_calls() {
    let configuration = "[tracer]\ngenerator = printf-generator\ntrace = apply\ntraces = libc-heap-all\nfunctions = libc, libc-heap";
    for target in Target::ALL {
        let console = console(program(target), configuration);
        let (pair, ten) = match target {
            Target::Leon3 | Target::PowerPc => ("0000000300000004", "0000000a"),
            _ => ("0300000004000000", "0a000000"),
        };
        assert!(
            console.contains(&format!("  2] struct pair(8) = {pair}\n<<< apply (0x")),
            "{console}"
        );
        assert!(
            console.ends_with(&format!(" rt] int(4) = {ten}\ngot 10\n")),
            "{console}"
        );
    }
}

#[test]
fn the_program_may_call_a_generators_code_which_has_a_buffer_size() {
    let program = Program::new(Target::Linux).code(
        "main.c",
        "int size(void);\nint main(void) { return size(); }",
    );
    let configuration = "trace = 'main'\n[generator]\ncode = 'int size(void) { return RTLD_TRACE_BUFFER_SIZE >> 10; }'";
    let program = program.file("t.toml", configuration);
    assert_eq!(program.trace_printing(&["-C", "t.toml"]).run().code, 16);
    assert_eq!(
        program
            .trace_printing(&["-C", "t.toml", "--buffer-size", "3K"])
            .run()
            .code,
        3
    );
}

#[test]
fn a_compiler_error_names_the_line_of_the_configuration() {
    for (right, wrong) in [
        ("@RET_LABEL@", "@RET_LABLE@"),
        ("signature->argc", "signature->count"),
    ] {
        let line = 1 + OWN.lines().position(|line| line.contains(right)).unwrap();
        let program = program(Target::Linux).file("t.ini", &OWN.replace(right, wrong));
        let error = program.trace_command(&["-C", "t.ini"], "a.elf").fails();
        assert!(error.contains(&format!("t.ini:{line}:")), "{error}");
        assert!(!program.directory().join("a.elf").exists());
    }
}

#[test]
fn rtems_4_is_refused_with_a_way_out() {
    let kernel = "char _Per_CPU_Information[64];\nvoid rtems_initialize_data_structures(void) {}";
    let program = program(Target::Leon3).code("kernel.c", kernel);
    let error = program.trace_command(&["--trace", "idle"], "none").fails();
    for part in ["needs RTEMS 5 or later", "-P PREFIX", "printk-generator"] {
        assert!(error.contains(part), "{error}");
    }
    let printing = "[tracer]\ntrace = idle\ngenerator = printf-generator";
    assert!(console(program, printing).contains(">>> idle"));
}
