//! Seeded random expressions and formats: against a C compiler, and on each target against the host.

use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{assert_same_lines, query, report, run_script};
use crate::support::{Program, Target};

const TYPES: [&str; 8] = ["u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64"];

#[rustfmt::skip]
const OPERATORS: [&str; 22] = [
    "*", "/", "%", "+", "-", "<<", ">>", "<", "<=", ">", ">=", "==", "!=", "&", "^", "|", "&&", "||",
    "*", "/", "%", "-",
];

#[rustfmt::skip]
const CONSTANTS: [&str; 20] = [
    "0", "1", "2", "3", "7", "31", "32", "33", "63", "64", "017", "'a'", "255u", "5l", "2147483647",
    "2147483648", "0x80000000", "0xffffffffffffffff", "1000000007ull", "sizeof(u16)",
];

/// The calls of `mix` that every expression is tried on.
const CALLS: &str = "
    mix(0, 1, -1); mix(5, 3, 2); mix(-7, 2, 31); mix(200, -129, 70000); mix(INT32_MIN, -1, 32);
    mix(INT64_MIN, -1, 63); mix(INT64_MAX, 10, 64); mix(0x123456789abcdef, 0xfedcba98, -0x100000001);";

struct Dice(TestRng);

impl Dice {
    fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.next_u32() as usize % choices.len()]
    }

    /// Operands mostly get no parentheses, so that precedence is tested too.
    fn expression(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            let (ty, argument) = (self.pick(&TYPES), self.pick(&["arg0", "arg1", "arg2"]));
            return match self.pick(&[0, 1, 2]) {
                0 => self.pick(&CONSTANTS).into(),
                1 => argument.into(),
                _ => format!("({ty}){argument}"),
            };
        };
        let [a, b, c] = [depth, depth / 2, 0].map(|depth| self.expression(depth));
        match self.pick(&[0, 1, 2, 3, 4, 4, 4, 5, 5, 6, 6, 6]) {
            0 => format!("{} ({a})", self.pick(&["-", "+", "~", "!"])),
            1 => format!("({})({a})", self.pick(&TYPES)),
            2 => format!("{c} ? {a} : {b}"),
            3 => format!("{} {b}", self.pick(&["-", "~", "!"])),
            4 => format!("({a}) {} {b}", self.pick(&OPERATORS)),
            5 => format!("{b} {} ({a})", self.pick(&OPERATORS)),
            _ => format!("{a} {} {b}", self.pick(&OPERATORS)),
        }
    }

    fn expressions(&mut self, count: u32) -> Vec<String> {
        (0..count).map(|at| self.expression(1 + at % 4)).collect()
    }

    /// A conversion that C defines, without its size and its letter.
    fn modifiers(&mut self) -> String {
        let flags = ["", "", "-", "+", " ", "0", "#", "-0", "+0", "#0", "+ "];
        let (widths, precisions) = (["", "1", "7", "24"], ["", "", ".", ".0", ".3", ".20"]);
        [&flags[..], &widths, &precisions]
            .map(|choices| self.pick(choices))
            .concat()
    }
}

/// A program whose `mix` has this body.
fn mixing(program: Program, declarations: &str, body: &str) -> Program {
    let start = "#include <stdint.h>\nvoid mix(int64_t arg0, int64_t arg1, int64_t arg2)";
    program
        .code(
            "mix.c",
            &format!("{declarations}\n{start} {{\n{body}\n}}\n"),
        )
        .code(
            "main.c",
            &format!("{start};\nint main(void) {{{CALLS}\nreturn 0; }}\n"),
        )
}

fn printing(expressions: &[String]) -> String {
    let prints = expressions.iter().enumerate();
    let prints = prints.map(|(at, each)| format!("print {at}, {each}, sizeof({each});\n"));
    format!(":mix:entry {{\n{}}}", prints.collect::<String>())
}

/// The sanitizer traps wherever C leaves the result undefined.
const ORACLE: &str = r#"
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef int8_t s8; typedef int16_t s16; typedef int32_t s32; typedef int64_t s64;
static sigjmp_buf escape;
static void trapped(int number) { siglongjmp(escape, number); }
#define TRY(at, expression) \
  signal(SIGILL, trapped); \
  if (sigsetjmp(escape, 1)) puts("undefined"); \
  else { \
    __typeof__(expression) value = (expression); \
    printf(value < 0 ? "%d %lld %zu\n" : "%d %llu %zu\n", at, (long long)value, sizeof value); \
  }
"#;

#[test]
fn expressions_agree_with_c_wherever_it_defines_them() {
    let expressions = Dice::new(1).expressions(1000);
    let tries = expressions.iter().enumerate();
    let body: String = tries
        .map(|(at, each)| format!("TRY({at}, {each})\n"))
        .collect();
    // Each sanitizer overlooks some undefined cases, which the other finds.
    let [gcc, clang] = ["gcc", "clang"].map(|compiler| {
        let flags = [
            "-O0",
            "-w",
            "-fsanitize=undefined",
            "-fsanitize-undefined-trap-on-error",
        ];
        let program = Program::new(Target::Linux)
            .compiler(compiler)
            .cflags(&flags);
        mixing(program, ORACLE, &body)
            .trace(&["--trace", "mix"])
            .run()
    });

    let answer = query(&gcc, &printing(&expressions));
    assert_eq!(answer.lines().count(), 8 * expressions.len());
    let theirs = gcc.console.lines().zip(clang.console.lines());
    let results = answer.lines().zip(theirs).zip(expressions.iter().cycle());
    let defined = results.filter(|((_, (gcc, clang)), _)| ![gcc, clang].contains(&&"undefined"));
    let defined: Vec<_> = defined.collect();
    assert!(defined.len() > 6000, "C defines only {}", defined.len());
    for ((ours, theirs), expression) in defined {
        assert_eq!((ours, ours), theirs, "{expression}");
    }
}

#[test]
fn formats_agree_with_c() {
    let mut dice = Dice::new(2);
    let (mut c, mut script) = (String::new(), String::new());
    for _ in 0..500 {
        let (modifiers, letter) = (dice.modifiers(), dice.pick(&["d", "i", "u", "x", "X", "o"]));
        let (size, ours, c_type) = dice.pick(&[
            ("l", "", "arg0"),
            ("", "(s32)", "(int)arg0"),
            ("", "(s8)", "(int8_t)arg0"),
            ("", "(u16)", "(uint16_t)arg0"),
        ]);
        let plan_9 = if letter == "u" { "d" } else { "" };
        writeln!(c, r#"printf("[%{modifiers}{size}{letter}]\n", {c_type});"#).unwrap();
        writeln!(
            script,
            r#"printf "[%{modifiers}{letter}{plan_9}]\n", {ours}arg0;"#
        )
        .unwrap();
    }
    let shared = r#"printf("[%5s|%-5s|%.2s|%3c|%%|%hhx|%hd|%lu|%#lb]\n", "ab", "cd", "efg", 'h', 511, 98304, arg1, arg1);
        printf("[%*d|%*d|%.*s|%.*d]\n", 4, 1, -4, 2, 1, "xy", -1, 0);"#;
    let program = mixing(
        Program::new(Target::Linux),
        "#include <stdio.h>",
        &(c + shared),
    );
    let run = program.trace(&["--trace", "mix"]).run();
    let answer = query(&run, &format!(":mix:entry {{ {script}{shared} }}"));
    assert_same_lines(&answer, &run.console, "printf");
}

#[test]
fn every_target_computes_what_the_host_does() {
    let mut expressions = Dice::new(3).expressions(80);
    for operator in ["/", "%", "<<", ">>", "*"] {
        for ty in ["s32", "u32", "s64", "u64"] {
            expressions.push(format!("({ty})arg0 {operator} ({ty})arg1"));
            expressions.push(format!("({ty})arg0 {operator} ({ty})arg2"));
            expressions.push(format!("({ty})arg1 {operator} ({ty})arg0"));
        }
    }
    let script = printing(&expressions);
    for target in Target::ALL {
        let program = mixing(Program::new(target), "", "");
        let expected = query(&program.trace(&["--trace", "mix"]).run(), &script);
        assert_eq!(expected.lines().count(), 8 * expressions.len());
        for goal in ["speed", "size"] {
            let run = run_script(
                &program,
                &script,
                &["--buffer-size", "128K", "--optimize", goal],
            );
            assert_same_lines(&report(&run), &expected, format!("{target}, for {goal}"));
        }
    }
}
