//! Patches record each argument and result as the source has it, or as unknown.

mod model;
mod source;

use std::process::Command;

use serde_json::Value;

use self::model::Function;
use self::source::Language;
use crate::support::{Program, Random, Running, Target, agrees};

const FUNCTIONS: usize = 40;
const LEVELS: [&str; 3] = ["0", "s", "2"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Compiler {
    Gcc,
    Clang,
    Rustc,
}

/// How many values are known, of how many.
#[derive(Clone, Copy, Debug, Default)]
struct Share(usize, usize);

impl Share {
    fn count(&mut self, value: &Value) {
        self.0 += usize::from(!value.is_null());
        self.1 += 1;
    }

    fn percent(self) -> usize {
        100 * self.0 / self.1
    }
}

/// The program with the functions compiled into it. `None` where that compiler lacks the target.
fn build(
    functions: &[Function],
    (compiler, level, target): (Compiler, &str, Target),
    has_lto: bool,
) -> Option<Program> {
    let program = Program::new(target).source("values/main.c");
    let optimise = format!("-O{level}");
    let c = Language::C.program(functions);
    let (program, mut command) = match (compiler, target) {
        (Compiler::Gcc, _) => {
            let flags = [
                &*optimise,
                "-w",
                "-fipa-cp-clone",
                if has_lto { "-flto" } else { "-fno-lto" },
            ];
            return Some(program.cflags(&flags).code("random.c", &c).ldflags(&flags));
        }
        (Compiler::Clang, _) => {
            let mut clang = Command::new("clang");
            clang.args(["-g", "-w", "-ffreestanding", "-c", "random.c", &optimise]);
            clang.args(match target {
                Target::Linux => &[][..],
                Target::Leon3 => &["--target=sparc-none-elf", "-mcpu=leon3", "-fintegrated-as"],
                Target::Mps2 => &["--target=thumbv7m-none-eabi", "-fshort-enums"],
                Target::Riscv => &["--target=riscv32-none-elf", "-march=rv32imac"],
            });
            (program.file("random.c", &c).ldflags(&["random.o"]), clang)
        }
        (Compiler::Rustc, Target::Leon3) => return None,
        (Compiler::Rustc, _) => {
            let mut rustc = Command::new("rustc");
            rustc.args([
                "--edition=2024",
                "--crate-type=staticlib",
                "-g",
                "random.rs",
            ]);
            rustc.args(["-Cpanic=abort", "-Cdebug-assertions=off"]);
            rustc.arg(format!("-Copt-level={level}"));
            rustc.args(has_lto.then_some("-Clto"));
            rustc.args(match target {
                Target::Mps2 => &["--target=thumbv7m-none-eabi"][..],
                Target::Riscv => &["--target=riscv32imac-unknown-none-elf"],
                _ => &[],
            });
            let program = program.file("random.rs", &Language::Rust.program(functions));
            (
                program.ldflags(&["librandom.a", "-Wl,--gc-sections"]),
                rustc,
            )
        }
    };
    command.current_dir(program.directory()).succeeds();
    Some(program)
}

/// Gives the known shares of the arguments and the results of the plain functions.
fn check(functions: &[Function], program: &Program, context: &str) -> [Share; 2] {
    let flags = [
        "--via",
        "patch",
        "--trace",
        "*random_*,*tick",
        "--exclude",
        "*systick",
        "--buffer-size",
        "256K",
    ];
    let run = program.trace(&flags).run();
    let [hash, rounds, cells] = run.console.lines().collect::<Vec<_>>()[..] else {
        panic!("{context}: {run:?}");
    };
    assert_eq!(
        program.plain().run().console.lines().next(),
        Some(hash),
        "{context}"
    );
    let cells = u64::from_str_radix(cells, 16).unwrap();
    let is_named = |event: &Value, name: &str| {
        event["name"]
            .as_str()
            .and_then(|path| path.rsplit("::").next())
            == Some(name)
    };
    let (ticks, events): (Vec<_>, Vec<_>) =
        (run.events().into_iter()).partition(|event| is_named(event, "tick"));
    assert!(!ticks.is_empty(), "{context}: no interrupt arrived");
    for (count, entry) in (0_u32..).zip(ticks.iter().step_by(2)) {
        assert_eq!(
            entry["args"],
            serde_json::json!([count, !count]),
            "{context}"
        );
    }

    let [mut arguments, mut results] = [Share::default(); 2];
    let mut events = events.iter();
    let calls = functions
        .iter()
        .flat_map(|function| function.calls.iter().map(move |call| (function, call)));
    for (function, samples) in (0..rounds.parse().unwrap()).flat_map(|_: u32| calls.clone()) {
        let [entry, exit] = ["entry", "exit"].map(|kind| {
            let event = events.next().unwrap_or(&Value::Null);
            assert!(
                event["kind"] == kind && is_named(event, &function.name),
                "{context}: {event}"
            );
            event
        });
        let require = |recorded: &Value, expected: Value, share: &mut Share| {
            let is_sound = recorded.is_null() || agrees(recorded, &expected);
            assert!(
                is_sound,
                "{context}: {recorded} is not {expected}\n{entry}\n{exit}\n{function:?}"
            );
            if function.is_plain() {
                share.count(recorded);
            }
        };
        let recorded = entry["args"].as_array().unwrap();
        assert_eq!(recorded.len(), samples.len(), "{context}: {entry}");
        for ((recorded, parameter), sample) in
            recorded.iter().zip(&function.parameters).zip(samples)
        {
            require(recorded, parameter.ty.shown(sample, cells), &mut arguments);
        }
        assert_eq!(
            exit.get("ret").is_some(),
            function.result.is_some(),
            "{context}: {exit}"
        );
        if let Some((ty, sample)) = &function.result {
            require(&exit["ret"], ty.shown(sample, cells), &mut results);
        }
    }
    assert_eq!(events.next(), None, "{context}");
    [arguments, results]
}

/// Each target meets one level, and `TLD_TEST_SEEDS=12` tries them all, with LTO too.
fn compare(compiler: Compiler, least_arguments: usize, least_results: usize) {
    let rounds: usize = std::env::var("TLD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    for round in 0..rounds {
        for (index, target) in Target::ALL.into_iter().enumerate() {
            let (seed, turn) = (
                100 * round + 10 * compiler as usize + index,
                round + compiler as usize,
            );
            let (level, has_lto) = (LEVELS[(turn + index) % 3], (round / 3 + index) % 2 == 1);
            let mut random = Random(seed as u64);
            let functions: Vec<_> = (0..FUNCTIONS)
                .map(|at| Function::random(at, &mut random))
                .collect();
            let Some(program) = build(&functions, (compiler, level, target), has_lto) else {
                continue;
            };
            let context = format!("{compiler:?} -O{level} on {target}, LTO {has_lto}, seed {seed}");
            let [arguments, results] = check(&functions, &program, &context).map(Share::percent);
            println!("{context}: {arguments}% of arguments and {results}% of results are known");
            assert!(
                arguments >= least_arguments && results >= least_results,
                "{context}"
            );
        }
    }
}

#[test]
fn random_functions_from_gcc() {
    compare(Compiler::Gcc, 0, 0);
}

#[test]
fn random_functions_from_clang() {
    compare(Compiler::Clang, 0, 0);
}

#[test]
fn random_functions_from_rustc() {
    compare(Compiler::Rustc, 0, 0);
}
