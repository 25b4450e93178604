//! The analyses against a model of a kernel, whose every nanosecond is known.

mod kernel;
mod leaks;
mod locks;
mod recording;
mod times;

use self::recording::{Gap, Recording};
use super::check::{Bug, Check, Limit, Report};
use crate::decode::{Task, Trace};

fn check(trace: &Trace, limits: &[Limit]) -> Report {
    let (mut events, mut check) = (trace.events(), Check::new(trace, limits));
    while let Some(event) = events.next_event().unwrap() {
        check.event(&event);
    }
    check.finish()
}

/// The bug in short, with the ids of its tasks and locks.
fn short(bug: &Bug) -> String {
    let ids = |tasks: &mut dyn Iterator<Item = Task>| tasks.map(|task| task.id).collect::<Vec<_>>();
    match bug {
        Bug::Deadlock(deadlock) => {
            let mut waits: Vec<_> = deadlock
                .cycle
                .iter()
                .map(|it| (it.waiter.id, it.lock))
                .collect();
            waits.sort_unstable();
            format!("deadlock {waits:?}")
        }
        Bug::Inversion(inversion) => format!(
            "inversion of {} by {:?} over {:?}",
            inversion.chain[0].waiter.id,
            ids(&mut inversion.runners.iter().map(|runner| runner.task)),
            ids(&mut inversion.chain.iter().map(|link| link.holder)),
        ),
        Bug::Leak(leak) => format!("leak of {} at {}", leak.blocks, leak.site.caller.unwrap()),
        Bug::Limit(overrun) => format!("{} of {} over", overrun.count, overrun.calls),
    }
}

fn findings(recording: &Recording) -> Vec<String> {
    check(&recording.trace(None), &[])
        .findings
        .iter()
        .map(short)
        .collect()
}

/// Requires that nothing is found, wherever a gap of any kind lies.
#[track_caller]
fn assert_sound(recording: &Recording) {
    assert_eq!(findings(recording), [""; 0]);
    let length = recording.records.len();
    let places = (1..length).step_by(length / 40 + 1);
    for (turn, place) in places.enumerate() {
        let end = length.min(place + [1, 2, 5, length / 4][turn % 4]);
        let gaps = [
            Gap::Lost(0..place),
            Gap::Lost(place..length),
            Gap::Lost(place..end),
            Gap::Pause(place..end),
            Gap::Reset(place),
        ];
        for gap in gaps {
            let found = check(&recording.trace(Some(&gap)), &[]).findings;
            assert!(found.is_empty(), "{gap:?} of {length}: {found:#?}");
        }
    }
}
