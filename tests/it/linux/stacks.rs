//! Writers that share a thread's identity, or vanish in the middle of a record.

use std::collections::BTreeMap;

use super::{by_task, expected, lost, record, report};
use crate::support::{Image, Program, Target, calls};

fn link(clone: &str) -> Image {
    let program = Program::new(Target::Linux).cflags(&[&format!("-DCLONE={clone}")]);
    let program = program.source("linux/stacks.c").source("linux/work.c");
    program.ldflags(&["-pthread"]).trace(&["--trace", "work"])
}

#[test]
fn a_child_of_clone_that_shares_memory_is_a_task_of_its_own() {
    let events = record(&link("clone"), &["clone", "10000"]).1;
    let both = [expected(0, 0..10_000), expected(1, 0..10_000)];
    assert!(by_task(events) == both);
}

#[test]
fn such_a_child_damages_nothing_where_the_link_cannot_foresee_it() {
    let hidden = "({ extern int __clone(int (*)(void *), void *, int, void *); __clone; })";
    let image = link(hidden);
    let mut found = calls(&record(&image, &["clone", "10000"]).1);
    let mut made = [expected(0, 0..10_000), expected(1, 0..10_000)].concat();
    found.sort();
    made.sort();
    assert!(found == made);
    assert!(!report(&image).stderr.contains("damaged"));
}

#[test]
fn a_cancelled_thread_costs_at_most_the_record_that_it_was_writing() {
    let image = link("clone");
    let events = record(&image, &["cancel", "100"]).1;
    assert!(!report(&image).stderr.contains("damaged"));
    assert!(lost(&events) <= 100);
    let mut steps = BTreeMap::new();
    for event in events.iter().filter(|event| event["kind"] != "lost") {
        let (who, records) = steps
            .entry(event["task"].as_u64())
            .or_insert((event["args"][0].as_u64(), 0));
        let (who, step) = (who.unwrap(), *records / 2 % 100);
        let call = &expected(who, step..step + 1)[*records as usize % 2];
        assert_eq!(&calls(std::slice::from_ref(event))[0], call);
        *records += 1;
    }
    assert_eq!(steps.len(), 100);
}
