//! Deadlocks and priority inversions, and what only looks like them.

use proptest::prelude::*;

use super::kernel::Op::{self, Give, Sleep, Take, TakeWithin, Wait, Work};
use super::kernel::{EMPTY, FULL, POOL, run};
use super::recording::{ACQUIRE, FOREVER, Gap, RELEASE, Recording};
use super::{assert_sound, check, findings};
use crate::analysis::check::{Bug, Doubt, Outcome};

fn both(first: u32, second: Op) -> [Op; 5] {
    let (Take(lock) | TakeWithin(lock, _)) = second else {
        unreachable!()
    };
    [Take(first), Sleep(10), second, Give(lock), Give(first)]
}

#[test]
fn a_cycle_of_mutexes_or_of_binary_semaphores_is_a_deadlock() {
    for (lock, handle) in [(0, 256), (FULL, 266)] {
        let scripts = [0, 1, 2].map(|index| both(lock + index, Take(lock + (index + 1) % 3)));
        let ring = run(&[(3, &scripts[0]), (2, &scripts[1]), (1, &scripts[2])]);
        let waits = [(1, handle + 1), (2, handle + 2), (3, handle)];
        assert_eq!(findings(&ring), [format!("deadlock {waits:?}")]);
    }
}

#[test]
fn a_deadlock_of_mutexes_is_found_between_gaps() {
    let late = |first, second| [&[Sleep(50)], &both(first, Take(second))[..], &[]].concat();
    let recording = run(&[(2, &late(0, 1)), (2, &late(1, 0)), (1, &[Sleep(99)])]);
    let length = recording.records.len();
    for gap in [Gap::Lost(0..5), Gap::Lost(length - 3..length)] {
        assert_eq!(check(&recording.trace(Some(&gap)), &[]).findings.len(), 1);
    }
}

#[test]
fn a_task_that_waits_for_a_condition_needs_its_mutex_back() {
    let waiter = [Take(0), Take(1), Wait(1, 20), Give(1), Give(0)];
    let recording = run(&[(2, &waiter), (1, &both(1, Take(0)))]);
    assert_eq!(findings(&recording), ["deadlock [(1, 257), (2, 256)]"]);
}

#[test]
fn a_cycle_with_a_timeout_is_only_suspected() {
    let recording = run(&[(2, &both(0, Take(1))), (2, &both(1, TakeWithin(0, 30)))]);
    assert_sound(&recording);
    let suspicions = check(&recording.trace(None), &[]).suspicions;
    assert!(matches!(
        suspicions[..],
        [(Bug::Deadlock(_), Doubt::Timeout)]
    ));
}

#[test]
fn the_result_of_the_last_wait_says_whether_a_cycle_was_one() {
    let ending_in = |result| {
        let mut r = Recording {
            kinds: run(&[]).kinds,
            ..Recording::default()
        };
        for (task, lock) in [(1, 256), (2, 257), (1, 257), (2, 256)] {
            r.context.task = task;
            r.entry(ACQUIRE, &[lock, FOREVER]);
            if r.records.len() < 4 {
                r.exit(ACQUIRE, &[1]);
            }
        }
        r.exit(ACQUIRE, &[result]).entry(RELEASE, &[257]);
        check(&r.trace(None), &[]).findings
    };
    // The first mutex was released where nothing records it.
    assert!(ending_in(1).is_empty());
    let [Bug::Deadlock(refused)] = &ending_in(0)[..] else {
        panic!()
    };
    assert!(matches!(refused.outcome, Outcome::Broken { record: 6, .. }));
}

fn contended(lock: u32, holder_does: Op) -> Recording {
    run(&[
        (3, &[Sleep(10), Take(lock), Give(lock)]),
        (2, &[Sleep(20), Work(500)]),
        (1, &[Take(lock), holder_does, Work(50), Give(lock)]),
    ])
}

#[test]
fn a_lock_that_lends_no_priority_lets_a_third_task_in() {
    let report = check(&contended(FULL, Work(50)).trace(None), &[]);
    let [Bug::Inversion(inversion)] = &report.findings[..] else {
        panic!("{report:#?}")
    };
    assert_eq!(
        super::short(&report.findings[0]),
        "inversion of 1 by [2] over [3]"
    );
    assert_eq!(inversion.inverted_ns(), 500_000);
    assert_eq!(inversion.waited_ns / 1000, 590);
    // The holder wakes, but cannot preempt.
    assert_eq!(
        findings(&contended(FULL, Sleep(50))),
        ["inversion of 1 by [2] over [3]"]
    );
}

#[test]
fn inheritance_and_a_holder_that_sleeps_are_no_inversion() {
    assert_sound(&contended(0, Work(50)));
    assert_sound(&contended(0, Sleep(50)));
    assert_sound(&contended(FULL, Sleep(900)));
}

#[test]
fn an_inversion_is_followed_through_a_chain_of_locks() {
    let recording = run(&[
        (5, &[Sleep(20), Take(0), Give(0)]),
        (3, &[Sleep(30), Work(500)]),
        (2, &[Sleep(10), Take(0), Take(FULL), Give(FULL), Give(0)]),
        (1, &[Take(FULL), Work(100), Give(FULL)]),
    ]);
    assert_eq!(findings(&recording), ["inversion of 1 by [2] over [3, 4]"]);
}

#[test]
fn semaphores_that_signal_or_count_are_no_locks() {
    let (one, two) = (EMPTY, EMPTY + 1);
    let signaller = [Sleep(100), Give(one), Give(two)].repeat(6);
    // Each takes one signal, and then waits for the one that the other took.
    assert_sound(&run(&[
        (3, &[Take(one), Sleep(10), Take(two)].repeat(3)),
        (2, &[Take(two), Sleep(10), Take(one)].repeat(3)),
        (1, &signaller),
    ]));
    // The last to take it is preempted while a more urgent task waits for the next.
    assert_sound(&run(&[
        (4, &[Sleep(110), Take(one)].repeat(2)),
        (3, &signaller),
        (2, &[Sleep(120), Work(50)].repeat(3)),
        (1, &[Take(one), Work(90)].repeat(3)),
    ]));
    assert_sound(&run(&[
        (2, &both(POOL, Take(0)).repeat(3)),
        (2, &both(0, Take(POOL)).repeat(3)),
        (1, &[Take(POOL), Sleep(30), Give(POOL)].repeat(3)),
    ]));
}

/// Mutexes are taken in their order, but for recursion, tries and waits that time out.
fn sound_script() -> impl Strategy<Value = Vec<Op>> {
    let step = (0..7, 0..3u32, 1..40u64).prop_map(|(shape, lock, us)| match shape {
        0 => vec![
            Take(lock),
            Work(us),
            Take(lock + 1),
            Work(us),
            Give(lock),
            Give(lock + 1),
        ],
        1 => vec![
            Take(lock),
            Take(lock),
            Sleep(us),
            Give(lock),
            Work(us),
            Give(lock),
        ],
        2 => vec![
            Take(lock + 1),
            Work(us),
            TakeWithin(lock, us),
            Give(lock),
            Give(lock + 1),
        ],
        3 => vec![
            Take(lock + 1),
            Sleep(us),
            TakeWithin(lock, 0),
            Give(lock),
            Give(lock + 1),
        ],
        4 => vec![Take(lock), Wait(lock, us), Work(us), Give(lock)],
        5 => vec![Sleep(us)],
        _ => vec![Work(us)],
    });
    prop::collection::vec(step, 3..6).prop_map(|steps| steps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_gap_makes_a_finding_of_sound_locking(tasks in prop::collection::vec((1..5u32, sound_script()), 3..6)) {
        let scripts: Vec<_> = tasks.iter().map(|(priority, script)| (*priority, &script[..])).collect();
        assert_sound(&run(&scripts));
    }
}
