//! Captures and scripts find what random functions were given, on every target and from both compilers.

use crate::support::{PointerProgram, Program, Running, Target};

const FUNCTIONS: usize = 16;

/// `TLD_TEST_SEEDS=20` tries more programs than the one, each through both ways in.
fn compare(first: u64, build: impl Fn(&PointerProgram, Target, &str) -> Program) {
    let rounds = std::env::var("TLD_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    for round in 0..rounds {
        for (seed, target) in (first + 100 * round..).zip(Target::ALL) {
            let random = PointerProgram::new(seed, FUNCTIONS);
            let level = ["-O2", "-Os", "-O0"][seed as usize % 3];
            let program = build(&random, target, level).file("s.d", &random.script);
            let plain = program.plain().run();
            for via in ["wrap", "patch"] {
                let context = format!("{target} {level} by {via}, seed {seed}");
                let mut flags = vec!["--trace", "random_*", "--via", via, "--script", "s.d"];
                flags.extend(["--buffer-size", "128K"]);
                flags.extend(random.captures.iter().flat_map(|list| ["--capture", list]));
                let run = program.trace(&flags).run();
                run.assert_same_as(&plain);
                random.assert_captured(&run.events(), &context);
                for script in [&[][..], &["--file", "s.d"]] {
                    let mut query = run.read("query");
                    query.current_dir(program.directory()).args(script);
                    assert_eq!(
                        query.succeeds().stdout,
                        random.printed,
                        "{context} {script:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn random_pointers_from_gcc() {
    compare(1, |random, target, level| {
        random.program.add_to(Program::new(target).cflags(&[level]))
    });
}
