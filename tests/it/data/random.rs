//! Captures and scripts find what random functions were given, on every target and from both compilers.

use std::process::Command;

use crate::support::{PointerProgram, Program, Running};
use crate::values::cpus::{Cpu, USUAL};

const FUNCTIONS: usize = 16;

/// The functions of which a patch cannot find all arguments. Clang often hides some.
fn doubted(listing: &str) -> Vec<&str> {
    let lines = listing.lines().filter(|line| line.contains(" argument "));
    let probes = lines.filter_map(|line| line.split_whitespace().nth(1));
    probes
        .map(|probe| probe.trim_start_matches("fbt:"))
        .collect()
}

/// Each target gets one way in. `TLD_TEST_SEEDS=20` tries more programs, each through both.
fn compare(first: u64, build: impl Fn(&PointerProgram, &Cpu, &str) -> Program) {
    let rounds = std::env::var("TLD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    let (mut in_doubt, mut patched) = (0, 0);
    for (seed, cpu) in (0..rounds).flat_map(|round| (first + 100 * round..).zip(&USUAL)) {
        let random = PointerProgram::new(seed, FUNCTIONS);
        let level = ["-O2", "-Os", "-O0"][seed as usize % 3];
        let mut program = build(&random, cpu, level);
        let plain = program.plain().run();
        let ways = ["wrap", "patch"]
            .into_iter()
            .cycle()
            .skip(seed as usize % 2);
        for via in ways.take(rounds.min(2) as usize) {
            let context = format!("{} {level} by {via}, seed {seed}", cpu.variant.target);
            let list = ["list", "plain.elf", "--via", "patch", "--match", "random_*"];
            let listing = (via == "patch").then(|| program.tld(&list).succeeds().stdout);
            let doubted = doubted(listing.as_deref().unwrap_or_default());
            in_doubt += doubted.len();
            patched += listing.as_ref().map_or(0, |_| FUNCTIONS);
            let (script, printed) = random.script(&doubted);
            println!(
                "{context}: {} in doubt, {} lines printed",
                doubted.len(),
                printed.lines().count()
            );
            program = program.file("s.d", &format!(":random_0:entry {{ print 0 }}\n{script}"));

            let mut flags = vec!["--trace", "random_*", "--via", via, "--script", "s.d"];
            flags.extend(["--buffer-size", "128K"]);
            flags.extend(random.captures.iter().flat_map(|list| ["--capture", list]));
            let run = program.trace(&flags).run();
            run.assert_same_as(&plain);
            random.assert_captured(&run.events(), &doubted, &context);
            for script in [&[][..], &["--file", "s.d"]] {
                let mut query = run.read("query");
                let answer = query
                    .current_dir(program.directory())
                    .args(script)
                    .succeeds();
                assert_eq!(
                    answer.stdout,
                    format!("0\n{printed}"),
                    "{context} {script:?}"
                );
            }
        }
    }
    println!("{in_doubt} of {patched} patched functions lack an argument");
    assert!(2 * in_doubt < patched);
}

#[test]
fn random_pointers_from_gcc() {
    compare(1, |random, cpu, level| {
        (random.program).add_to(Program::new(cpu.variant.target).cflags(&[level]))
    });
}

#[test]
fn random_pointers_from_clang() {
    compare(12, |random, cpu, level| {
        let program = random.program.write_to(Program::new(cpu.variant.target));
        Command::new("clang")
            .current_dir(program.directory())
            .args([level, "-g", "-w", "-ffreestanding", "-ffunction-sections"])
            .args(["-c", "functions.c", "main.c"])
            .args(cpu.clang.split_whitespace())
            .succeeds();
        program.ldflags(&["functions.o", "main.o"])
    });
}
