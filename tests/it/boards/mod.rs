//! Running programs on each target, and getting their traces off it.

mod daemons;
mod doubts;
mod endings;
mod exits;
mod fileio;
mod gdb;
mod harm;
mod interrupts;
mod log;
mod masks;
mod packets;
mod released;
mod resets;
mod rules;
mod servers;
mod startup;
mod tasks;
mod time;
mod watch;

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::support::{Program, Running, Target, repository};

/// Keeps the real time out of the simulated one, and skips any time in which the CPU sleeps.
const EXACT_TIME: [&str; 2] = ["--qemu", "-icount shift=0,sleep=off"];

/// A program of `tests/programs/boards/`, which may include `<tld.h>`.
fn program(target: Target, name: &str, cflags: &[&str]) -> Program {
    let include = format!("-I{}", repository("trace-buffer/include").display());
    let program = Program::new(target).cflags(&[&include]).cflags(cflags);
    program.source(&format!("boards/{name}"))
}

fn send(signal: &str, process: impl ToString) {
    Command::new("sh")
        .args(["-c", &format!("kill -{signal} {}", process.to_string())])
        .succeeds();
}

/// The records of `step.h`, once they have been found whole and in order.
#[derive(Debug, Default, PartialEq)]
struct Steps {
    kept: u64,
    lost: u64,
    /// For each caller, its first and last record. Call `n` makes records `2n` and `2n + 1`.
    spans: BTreeMap<u64, (u64, u64)>,
}

impl Steps {
    /// `fits` tells whether an event has the context of its caller.
    #[track_caller]
    fn check(events: &[Value], fits: impl Fn(u64, &Value) -> bool) -> Self {
        let (mut steps, mut time, mut skipped) = (Self::default(), 0, 0);
        for event in events {
            let number = |value: &Value| value.as_u64().unwrap_or_else(|| panic!("{event}"));
            assert!(
                number(&event["time_ns"]) >= time,
                "time runs back at {event}"
            );
            time = number(&event["time_ns"]);
            let (caller, record) = match event["kind"].as_str().unwrap() {
                "lost" => {
                    steps.lost += number(&event["count"]);
                    continue;
                }
                "entry" => {
                    let [caller, n, check] = [0, 1, 2].map(|index| number(&event["args"][index]));
                    assert_eq!(check, (n * 2_654_435_761 % (1 << 32)) ^ caller, "{event}");
                    (caller, 2 * n)
                }
                _ => (
                    number(&event["ret"]) >> 28,
                    2 * (number(&event["ret"]) % (1 << 28)) + 1,
                ),
            };
            assert!(fits(caller, event), "{event}");
            let expected = steps.spans.get(&caller).map_or(0, |&(_, last)| last + 1);
            assert!(record >= expected, "{event} is out of order");
            skipped += record - expected;
            steps.spans.entry(caller).or_insert((record, record)).1 = record;
            steps.kept += 1;
        }
        assert!(
            skipped <= steps.lost,
            "{skipped} are missing, but {steps:?}"
        );
        steps
    }

    /// For a program in which only caller 0 is not an interrupt.
    #[track_caller]
    fn of(events: &[Value]) -> Self {
        Self::check(events, |caller, event| event["irq"] == (caller != 0))
    }

    fn made(&self) -> u64 {
        self.kept + self.lost
    }
}
