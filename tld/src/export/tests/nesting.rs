//! `--depth`, `--within` and `--min-duration`.

use crate::decode::Trace;
use crate::decode::builder::Builder;
use crate::export::View;
use crate::export::filter::Selection;
use crate::export::flame::Flame;
use crate::export::nesting::Nesting;
use crate::export::stats::Stats;

/// `main` never returns. It calls `leaf`, and then `work`, which calls `leaf` twice.
fn sample() -> Trace {
    let mut b = Builder::new();
    let [main, work, leaf] = ["main", "work", "leaf"].map(|name| b.function(name, &[], None));
    let mark = b.static_probe("app", "mark", &[]);
    b.entry(main, &[]).entry(leaf, &[]).at(50).exit(leaf, &[]);
    b.entry(work, &[]).entry(mark, &[]);
    b.entry(leaf, &[]).entry(mark, &[]).at(51).exit(leaf, &[]);
    // Another task's call is not inside it, nor is that time its own.
    b.task(1).entry(leaf, &[]).at(52).exit(leaf, &[]).task(0);
    b.entry(leaf, &[]).at(80).exit(leaf, &[]);
    b.at(150).exit(work, &[]).open()
}

/// The records that are taken, the calls in the statistics, and the folded stacks.
fn views(selection: Selection) -> (String, u64, Vec<String>) {
    let trace = &sample();
    let filter = &selection.filter(&trace.schema);
    let mut nesting = Nesting::new(trace, filter).unwrap().unwrap();
    let mut stats = Stats::new(trace, filter, false);
    let mut flame = Flame::new(trace, filter, false);
    let (mut events, mut taken) = (trace.events(), Vec::new());
    while let Some(event) = events.next_event().unwrap() {
        nesting.judge(&event);
        stats.event(&event).unwrap();
        flame.event(&event).unwrap();
        taken.extend(filter.takes(&event).then(|| event.number.to_string()));
    }
    let calls = stats.figures().iter().map(|(_, row)| row.calls).sum();
    (taken.join(" "), calls, flame.folded())
}

#[test]
fn depth_counts_from_the_outermost_call_of_each_task() {
    let (taken, calls, folded) = views(Selection {
        depth: Some(2),
        ..Selection::default()
    });
    assert_eq!((&*taken, calls), ("0 1 2 3 8 9 12", 4));
    assert_eq!(folded, ["leaf 1", "main;leaf 50", "main;work 99"]);
}

#[test]
fn within_takes_a_function_and_what_it_calls() {
    let within = |depth| Selection {
        within: vec!["work".parse().unwrap()],
        depth,
        ..Selection::default()
    };
    let (taken, calls, folded) = views(within(None));
    assert_eq!((&*taken, calls), ("3 4 5 6 7 10 11 12", 5));
    assert_eq!(folded, ["work 70", "work;leaf 29"]);
    assert_eq!(views(within(Some(1))).0, "3 12");
}

#[test]
fn a_least_duration_takes_both_ends_of_a_call_and_its_probes() {
    let (taken, calls, folded) = views(Selection {
        min_duration_ns: Some(28),
        ..Selection::default()
    });
    assert_eq!((&*taken, calls), ("0 1 2 3 4 10 11 12", 5));
    assert_eq!(
        folded,
        ["main;leaf 50", "main;work 71", "main;work;leaf 28"]
    );
}
