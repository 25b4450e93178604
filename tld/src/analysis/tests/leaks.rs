//! Leaks, and what only looks like them.

use std::collections::VecDeque;

use super::recording::{ALLOC, FREE, Gap, REALLOC, Recording};
use super::{assert_sound, check, findings};

const TURNS: usize = 60;

#[derive(Default)]
struct Program {
    out: Recording,
    next_address: i64,
    kept: VecDeque<i64>,
}

impl Program {
    fn address(&mut self) -> i64 {
        self.next_address += 16;
        self.next_address
    }

    fn alloc(&mut self, site: i64) -> i64 {
        let address = self.address();
        self.out.entry(ALLOC, &[8, site]).exit(ALLOC, &[address]);
        address
    }

    fn keep(&mut self, site: i64) {
        let address = self.alloc(site);
        self.kept.push_back(address);
    }

    fn free(&mut self, address: i64) {
        self.out.entry(FREE, &[address]).exit(FREE, &[]);
    }

    fn free_down_to(&mut self, count: usize) {
        while self.kept.len() > count {
            let oldest = self.kept.pop_front().unwrap();
            self.free(oldest);
        }
    }

    /// As a C library does it, with its own `malloc` and `free`.
    fn realloc(&mut self, old: i64, site: i64) -> i64 {
        self.out.entry(REALLOC, &[old, 16, site]);
        let new = self.alloc(7);
        self.free(old);
        self.out.exit(REALLOC, &[new]);
        new
    }
}

/// After a set-up, each turn also uses a block and frees it.
fn run(mut turn: impl FnMut(&mut Program, usize)) -> Recording {
    let program = &mut Program::default();
    (0..10).for_each(|_| _ = program.alloc(0));
    for number in 0..TURNS {
        program.out.now_ns += 1_000_000;
        let scratch = program.alloc(1);
        turn(program, number);
        program.free(scratch);
    }
    std::mem::take(&mut program.out)
}

fn on_an_error_path(program: &mut Program, turn: usize) {
    let block = program.alloc(2);
    if !turn.is_multiple_of(5) {
        program.free(block);
    }
}

#[test]
fn a_site_whose_blocks_keep_growing_is_named() {
    assert_eq!(findings(&run(|it, _| it.keep(2))), ["leak of 60 at 2"]);
    assert_eq!(findings(&run(on_an_error_path)), ["leak of 12 at 2"]);
    let from_late_on = run(|it, turn| (40..turn + 1).take(1).for_each(|_| it.keep(2)));
    assert_eq!(findings(&from_late_on), ["leak of 20 at 2"]);
    let one_of_each_batch = run(|it, turn| {
        (0..4).for_each(|_| it.keep(2));
        it.free_down_to(turn + 1);
    });
    assert_eq!(findings(&one_of_each_batch), ["leak of 60 at 2"]);
}

#[test]
fn a_block_stays_with_the_site_that_asked_for_it() {
    let resized = run(|it, _| {
        let block = it.alloc(2);
        it.realloc(block, 3);
    });
    assert_eq!(findings(&resized), ["leak of 60 at 2"]);
    assert_eq!(
        findings(&run(|it, _| _ = it.realloc(0, 3))),
        ["leak of 60 at 3"]
    );
    let not_resized = run(|it, _| {
        let block = it.alloc(2);
        it.out
            .entry(REALLOC, &[block, 1 << 30, 3])
            .exit(REALLOC, &[0]);
    });
    assert_eq!(findings(&not_resized), ["leak of 60 at 2"]);
}

#[test]
fn a_leak_is_a_finding_while_the_ring_holds_most_of_the_run() {
    let recording = run(|it, _| it.keep(2));
    let length = recording.records.len();
    let counts = |lost| {
        let report = check(&recording.trace(Some(&Gap::Lost(lost))), &[]);
        (report.findings.len(), report.suspicions.len())
    };
    assert_eq!(counts(0..length / 5), (1, 0));
    assert_eq!(counts(0..length * 3 / 5), (0, 1));
    assert_eq!(counts(length - 1..length), (0, 1));
}

#[test]
fn pools_queues_and_batches_are_no_leaks() {
    assert_sound(&run(|it, turn| (turn..25).take(1).for_each(|_| it.keep(2))));
    for depth in [5, 25] {
        assert_sound(&run(|it, _| {
            it.keep(2);
            it.free_down_to(depth);
        }));
    }
    // The run ends while the last batch grows.
    for size in [16, 31] {
        assert_sound(&run(|it, turn| match (turn + 1) % size {
            0 => it.free_down_to(0),
            _ => it.keep(2),
        }));
    }
    assert_sound(&run(|it, turn| {
        (0..30 * usize::from(turn == TURNS - 1)).for_each(|_| it.keep(2))
    }));
}

#[test]
fn resizing_failing_and_unseen_frees_are_no_leaks() {
    let mut buffer = 0;
    assert_sound(&run(|it, _| buffer = it.realloc(buffer, 3)));
    assert_sound(&run(|it, _| {
        let block = it.alloc(2);
        it.out.entry(REALLOC, &[block, 0, 3]).exit(REALLOC, &[0]);
        it.out.entry(ALLOC, &[8, 4]).exit(ALLOC, &[0]);
    }));
    // A shared library frees them, and one address comes round again.
    let unseen = run(|it, turn| {
        _ = it
            .out
            .entry(ALLOC, &[8, 2])
            .exit(ALLOC, &[turn.max(1) as i64 * 16 + 8])
    });
    assert_eq!(findings(&unseen), [""; 0]);
}
