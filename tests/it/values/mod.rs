//! Patches record each argument and result as the source has it, or as unknown.

pub mod cpus;
mod model;
mod source;

use std::process::Command;

use serde_json::Value;

use self::cpus::{Cpu, OTHERS, USUAL};
use self::model::Function;
use self::source::Language;
use crate::support::{Program, Random, Run, Running, agrees};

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

/// Compiles the functions into the program.
fn build(
    program: Program,
    functions: &[Function],
    (compiler, cpu): (Compiler, &Cpu),
    level: &str,
    has_lto: bool,
) -> Program {
    let optimise = format!("-O{level}");
    let c = Language::C.program(functions);
    let (program, mut command) = match compiler {
        Compiler::Gcc => {
            let lto = if has_lto { "-flto" } else { "-fno-lto" };
            let flags = [&*optimise, "-w", "-fipa-cp-clone", lto];
            return program.cflags(&flags).code("random.c", &c).ldflags(&flags);
        }
        Compiler::Clang => {
            let mut clang = Command::new("clang");
            clang.args(["-g", "-w", "-ffreestanding", "-c", "random.c", &optimise]);
            clang.args(cpu.clang.split_whitespace());
            (program.file("random.c", &c).ldflags(&["random.o"]), clang)
        }
        Compiler::Rustc => {
            let mut rustc = Command::new("rustc");
            rustc.args([
                "--edition=2024",
                "--crate-type=staticlib",
                "-g",
                "random.rs",
            ]);
            rustc.args(["-Cpanic=abort", "-Cdebug-assertions=off"]);
            rustc
                .arg(format!("-Copt-level={level}"))
                .args(has_lto.then_some("-Clto"));
            rustc.args(["--target", cpu.rust.unwrap()]);
            let program = program.file("random.rs", &Language::Rust.program(functions));
            (
                program.ldflags(&["librandom.a", "-Wl,--gc-sections"]),
                rustc,
            )
        }
    };
    command.current_dir(program.directory()).succeeds();
    program
}

/// Gives the known shares of the arguments and the results of the plain functions.
fn check(functions: &[Function], run: &Run, context: &str) -> [Share; 2] {
    let [_, rounds, cells] = run.console.lines().collect::<Vec<_>>()[..] else {
        panic!("{context}: {run:?}");
    };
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

/// Seeds that have shown a wrong value: a register of SPARC's window that is used anew, swapped
/// arguments, and a copy that the caller does not fill.
const ONCE_WRONG: [usize; 3] = [201, 316, 320];

/// Each usual CPU and two others meet one level. `TLD_TEST_SEEDS=6` has all CPUs meet all levels, with
/// and without LTO. `TLD_TEST_ONLY` then picks one seed.
fn compare(compiler: Compiler, least_arguments: usize) {
    let rounds: usize = std::env::var("TLD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    let is_in_turn = |index: usize| rounds > 1 || index % 3 == compiler as usize || index == 0;
    let others = OTHERS
        .iter()
        .enumerate()
        .filter(|(index, _)| is_in_turn(*index));
    let cpus = USUAL.iter().chain(others.map(|(_, cpu)| cpu));
    let cpus: Vec<_> = cpus
        .filter(|cpu| compiler != Compiler::Rustc || cpu.rust.is_some())
        .collect();
    let [mut arguments, mut results] = [Share::default(); 2];
    for round in 0..rounds.max(4) {
        for (index, cpu) in cpus.iter().enumerate() {
            let seed = 100 * round + 10 * compiler as usize + index;
            let is_wanted = match std::env::var("TLD_TEST_ONLY") {
                Ok(only) => only == seed.to_string(),
                Err(_) => round < rounds || ONCE_WRONG.contains(&seed),
            };
            if !is_wanted {
                continue;
            }
            let level = LEVELS[(round + compiler as usize + index) % 3];
            let has_lto = compiler != Compiler::Clang && (round + index) % 2 == 1;
            let context = format!(
                "{compiler:?} -O{level} on {}, LTO {has_lto}, seed {seed}",
                cpu.variant
            );
            let mut random = Random(seed as u64);
            let functions: Vec<_> = (0..FUNCTIONS)
                .map(|at| Function::random(at, &mut random))
                .collect();
            let (linking, running) = (cpu.variant.link_flags(), cpu.variant.run_flags());
            let program = build(cpu.program(), &functions, (compiler, cpu), level, has_lto);
            let flags = [
                "--via",
                "patch",
                "--trace",
                if compiler == Compiler::Rustc {
                    "*random_*,*::tick"
                } else {
                    "random_*,tick"
                },
                "--buffer-size",
                "256K",
            ];
            let run = program.trace(&[&flags[..], &linking].concat()).run();
            program.plain();
            let plain = program
                .tld(&["run", "plain.elf", "--timeout", "60"])
                .args(running)
                .succeeds();
            assert_eq!(
                run.console.lines().next(),
                plain.stdout.lines().next(),
                "{context}"
            );
            let known = check(&functions, &run, &context);
            println!(
                "{context}: {:?}% of arguments and results are known",
                known.map(Share::percent)
            );
            for (total, share) in [&mut arguments, &mut results].into_iter().zip(known) {
                *total = Share(total.0 + share.0, total.1 + share.1);
            }
        }
    }
    assert!(
        arguments.percent() >= least_arguments && results.percent() >= 70,
        "{arguments:?} {results:?}"
    );
}

#[test]
fn random_functions_from_gcc() {
    compare(Compiler::Gcc, 95);
}

/// Clang 14 often has no location for a struct or a `double`.
#[test]
fn random_functions_from_clang() {
    compare(Compiler::Clang, 80);
}

#[test]
fn random_functions_from_rustc() {
    compare(Compiler::Rustc, 90);
}
