//! Each task's times, and limits on calls.

use std::ops::RangeInclusive;

use super::kernel::Op::{Give, Sleep, Take, Work};
use super::kernel::{IDLE, TICK_NS, run};
use super::recording::{BLOCK, EXIT, Gap, Recording, SWITCH};
use super::{check, short};
use crate::analysis::check::Limit;
use crate::analysis::usage::{Times, Usage, User};
use crate::decode::Trace;
use crate::select::Pattern;

/// The first task waits for the second's mutex, and the third for the CPU.
fn recording() -> Recording {
    run(&[
        (3, &[Sleep(100), Take(0), Work(50), Give(0)]),
        (2, &[Take(0), Work(300), Give(0), Sleep(1000)]),
        (1, &[Sleep(0), Work(200)]),
    ])
}

/// By task, with 0 for the interrupt.
fn times(trace: &Trace, window: RangeInclusive<u64>) -> Vec<(u32, Times)> {
    let (mut events, mut usage) = (trace.events(), Usage::new(trace, window).unwrap());
    while let Some(event) = events.next_event().unwrap() {
        usage.event(&event);
    }
    let id = |user| match user {
        User::Task(task) => task.id,
        User::Interrupt(_) | User::Executor => 0,
    };
    let mut rows: Vec<_> = usage
        .finish()
        .into_iter()
        .map(|(user, times)| (id(user), times))
        .collect();
    rows.sort_by_key(|&(id, _)| id);
    rows
}

#[test]
fn running_ready_and_blocked_add_up_to_each_task_s_life() {
    let recording = recording();
    let rows = times(&recording.trace(None), 0..=u64::MAX);
    let figures = |(id, it): &(u32, Times)| {
        (
            *id,
            [it.running_ns, it.ready_ns, it.blocked_ns],
            it.switches,
        )
    };
    let expected = [
        (0, [3 * TICK_NS, 0, 0], 3),
        (1, [50_000, TICK_NS, 300_000], 3),
        (2, [300_000, 50_000 + 2 * TICK_NS, 1_000_000], 4),
        (3, [200_000, 350_000 + 2 * TICK_NS, 0], 2),
        (IDLE, [800_000 - TICK_NS, 200_000 + 2 * TICK_NS, 0], 3),
    ];
    assert_eq!(rows.iter().map(figures).collect::<Vec<_>>(), expected);
    let running_ns: u64 = rows.iter().map(|(_, times)| times.running_ns).sum();
    assert_eq!(running_ns, recording.now_ns);
    assert_eq!(rows[1].1.worst_latency.unwrap().0, TICK_NS);
    assert_eq!(rows[3].1.worst_latency.unwrap().0, 350_000 + TICK_NS);
}

#[test]
fn a_window_or_a_gap_adds_nothing_to_any_time() {
    let recording = recording();
    let whole = times(&recording.trace(None), 0..=u64::MAX);
    let inside = times(&recording.trace(None), 50_000..=400_000);
    assert_eq!(
        inside.iter().map(|(_, it)| it.running_ns).sum::<u64>(),
        350_000
    );
    let length = recording.records.len();
    for lost in
        (0..length).flat_map(|place| [0..place, place..length, place..length.min(place + 3)])
    {
        for (id, part) in times(
            &recording.trace(Some(&Gap::Lost(lost.clone()))),
            0..=u64::MAX,
        ) {
            let (_, all) = whole.iter().find(|row| row.0 == id).unwrap();
            // An interrupt whose entry is lost counts as its task.
            assert!(
                part.running_ns <= all.running_ns + TICK_NS,
                "{lost:?}: {id} {part:?}"
            );
            assert!(part.ready_ns <= all.ready_ns, "{lost:?}: {id} {part:?}");
            assert!(part.blocked_ns <= all.blocked_ns, "{lost:?}: {id} {part:?}");
        }
    }
}

#[test]
fn a_limit_holds_calls_that_return_and_those_that_never_do() {
    let over = |recording: &Recording, gap: Option<&Gap>, most_ns| {
        let limits = [Limit {
            pattern: Pattern::new("lockstat:acquire"),
            most_ns,
        }];
        let report = check(&recording.trace(gap), &limits);
        (
            report.findings.iter().map(short).collect::<String>(),
            report.untimed_calls,
        )
    };
    assert_eq!(over(&recording(), None, 199_999), ("1 of 2 over".into(), 0));
    assert_eq!(over(&recording(), None, 200_000), (String::new(), 0));
    let stuck = run(&[(2, &[Take(0), Sleep(500)]), (1, &[Take(0)])]);
    assert_eq!(over(&stuck, None, 1000), ("1 of 2 over".into(), 0));
    let length = stuck.records.len();
    assert_eq!(
        over(&stuck, Some(&Gap::Lost(length - 1..length)), 1000),
        (String::new(), 1)
    );
}

#[test]
fn a_task_that_has_exited_is_not_blocked_even_if_it_runs_again_to_finish() {
    let mut recording = Recording::default();
    let steps: [(u32, usize, &[i64]); 7] = [
        (1, SWITCH, &[2, 1]),
        (1, EXIT, &[1]),
        (2, SWITCH, &[1, 2]),
        (1, SWITCH, &[2, 1]),
        (2, BLOCK, &[1]),
        (2, SWITCH, &[1, 2]),
        (2, EXIT, &[2]),
    ];
    for (task, probe, values) in steps {
        recording.now_ns += 100;
        recording.context.task = task;
        recording.entry(probe, values);
    }
    let (id, first) = times(&recording.trace(None), 0..=u64::MAX)[0];
    assert_eq!(
        (id, first.running_ns, first.ready_ns, first.blocked_ns),
        (1, 300, 0, 0)
    );
}
