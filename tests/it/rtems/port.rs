//! What a record says of its task and its time.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Rtems;
use crate::shell::listing;
use crate::support::cost::{Reading, assert_recorded};
use crate::support::{Running, events, tld};

/// Reading the uptime and making the record are this close, at one instruction a nanosecond.
const TOLERANCE_NS: u64 = 5_000;

fn check(rtems: Rtems, (cpus, real_cpus): (u32, u32), also_traced: &str) -> Vec<Value> {
    let objects = rtems.compile_tasks(cpus);
    let flags = [
        "--trace",
        "stamp",
        "--trace",
        also_traced,
        "--buffer-size",
        "256K",
        // The host gives a patched tail call its exit after the callee's, and `rtrace` before.
        "--via",
        "wrap",
    ];
    rtems.link(&flags, &objects).succeeds();
    let console = rtems
        .run()
        .args(["--qemu", &format!("-smp {real_cpus}")])
        .succeeds()
        .stdout
        .replace('\r', "");
    assert!(
        console.contains("finished 1, then 0, triggered 1, present 1, used 1"),
        "{console}"
    );
    let report = tld()
        .arg("report")
        .arg(rtems.path("app.tld"))
        .args(["+1000"])
        .succeeds();
    // Only the host knows the program's constants, so its lines may say more.
    let calls = |text| {
        listing(text)
            .into_iter()
            .map(|line| line.split('"').next().unwrap())
    };
    let (listed, reported): (Vec<_>, Vec<_>) = (listing(&console), calls(&report.stdout).collect());
    assert_eq!(listed.len(), reported.len());
    // It also knows a task's name from an earlier block.
    let unnamed = |line: &str| line.replace(" <UI1>", "");
    for (listed, reported) in listed.iter().zip(reported) {
        assert!(
            unnamed(listed).starts_with(unnamed(reported).trim_end()),
            "{listed}\n{reported}"
        );
    }

    let events = events(&rtems.path("app.tld"));
    let stamps = |place: &'static str| {
        let events = events.iter();
        events.filter(move |event| event["name"] == "stamp" && event["args"][0] == place)
    };
    let context = |place| {
        let event = stamps(place).next().expect(place);
        json!([
            event["task"],
            event["priority"],
            event["real_priority"],
            event["irq"]
        ])
    };
    assert_eq!(context("EARLY"), json!([0, 0, 0, false]));
    assert_eq!(context("INIT"), json!([0x0a01_0001, 10, 10, false]));
    assert_eq!(
        context("INTEGER_TASK"),
        json!([0x0a01_0002, 100, 100, false])
    );
    assert_eq!(context("RAISED"), json!([0x0a01_0001, 5, 10, false]));
    assert_eq!(context("INTERRUPT")[3], true);
    assert_eq!(stamps("INTEGER_TASK").count(), 300);
    assert_eq!(stamps("UNRECORDED").count(), 0);
    for place in ["INIT", "INTEGER_TASK", "INTERRUPT", "RAISED", "LATE"] {
        for event in stamps(place) {
            let (time, uptime) = (event["time_ns"].as_u64(), event["args"][1].as_u64());
            assert!(
                time.unwrap().abs_diff(uptime.unwrap()) < TOLERANCE_NS,
                "{event}"
            );
        }
    }
    assert!(
        events
            .iter()
            .map(|event| event["time_ns"].as_u64())
            .is_sorted()
    );
    assert!(events.iter().all(|event| event["kind"] != "lost"));
    events
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn tracing_the_clock_records_only_the_programs_calls_of_it() {
    let clock = "rtems_clock_get_uptime_nanoseconds";
    let events = check(Rtems::uniprocessor(), (1, 1), clock);
    let entries = |name| {
        events
            .iter()
            .filter(move |event| event["name"] == name && event["kind"] == "entry")
    };
    assert_eq!(entries(clock).count(), entries("stamp").count() - 1);
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn the_whole_api_and_the_dispatcher_can_be_traced() {
    let events = check(
        Rtems::uniprocessor(),
        (1, 1),
        "rtems_*,_Thread_Do_dispatch,lockstat:*",
    );
    for name in [
        "_Thread_Do_dispatch",
        "rtems_timer_fire_after",
        "rtems_semaphore_release",
    ] {
        assert!(events.iter().any(|event| event["name"] == name), "{name}");
    }
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SMP_PREFIX"]
fn an_smp_build_records_on_a_board_with_one_cpu() {
    check(Rtems::smp(), (2, 1), "rtems_event_*");
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX, TLD_RTEMS_SMP_PREFIX, QEMU 9"]
fn two_leon3_cpus_record_side_by_side() {
    let events = check(Rtems::smp(), (2, 2), "rtems_event_*,sched:*");
    let cpus = |place| {
        events
            .iter()
            .find(|event| event["args"][0] == place)
            .unwrap()["cpu"]
            .as_u64()
    };
    assert_ne!(cpus("INIT"), cpus("INTEGER_TASK"));
}

/// Checks a trace of `contexts.c`.
pub fn assert_contexts_are_as_claimed(events: &[Value]) {
    let mut contexts = HashSet::new();
    assert_eq!(events.len(), 40 * 12 * 4);
    for call in events.chunks(2) {
        let (uptime, claimed) = call[0]["args"].as_array().unwrap().split_last().unwrap();
        for event in call {
            let parts = ["task", "priority", "real_priority", "state", "irq"];
            assert_eq!(parts.map(|part| event[part].clone()), claimed, "{event}");
            let time = event["time_ns"].as_u64().unwrap();
            assert!(
                time.abs_diff(uptime.as_u64().unwrap()) < TOLERANCE_NS,
                "{event}"
            );
        }
        contexts.insert(claimed);
    }
    assert_eq!(contexts.len(), 6, "{contexts:?}");
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn a_change_in_any_one_part_of_the_context_is_recorded() {
    let rtems = Rtems::uniprocessor();
    rtems.compile_programs(&["rtems/contexts.c"]);
    for goal in ["speed", "size"] {
        let flags = ["--trace=claim", "--buffer-size=256K", "--optimize", goal];
        rtems.link(&flags, &["contexts.o"]).succeeds();
        rtems.run().succeeds();
        assert_contexts_are_as_claimed(&events(&rtems.path("app.tld")));
    }
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn a_call_adds_few_instructions() {
    let rtems = Rtems::uniprocessor();
    rtems.compile_programs(&["cost/loop.c", "cost/callee.c"]);
    let reading = |flags: &[&str]| {
        rtems.link(flags, &["loop.o", "callee.o"]).succeeds();
        Reading::parse(&rtems.run().succeeds().stdout)
    };
    let without = reading(&["--trace", "never"]);
    let added = reading(&["--trace", "f"]).added_to(without);
    assert_recorded(&events(&rtems.path("app.tld")));
    assert!(added <= 133.0, "{added}");
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn an_application_without_a_clock_driver_is_timed_by_the_cpu_counter() {
    let rtems = Rtems::uniprocessor();
    rtems.compile_programs(&["rtems/clockless.c", "rtems/stamp.c"]);
    let objects = ["clockless.o", "stamp.o"];
    rtems.link(&["--trace", "stamp"], &objects).succeeds();
    rtems.run().succeeds();
    let events = events(&rtems.path("app.tld"));
    let times = events
        .iter()
        .map(|event| event["time_ns"].as_u64().unwrap());
    let [_, before, after, _] = times.collect::<Vec<_>>()[..] else {
        panic!("{events:?}");
    };
    assert!(
        (after - before).abs_diff(300_000) < TOLERANCE_NS,
        "{events:?}"
    );
}
