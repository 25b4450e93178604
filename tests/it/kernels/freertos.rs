//! Real FreeRTOS, with no board file and no flag that names it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use super::FreeRtos;
use crate::check::{assert_sound, findings, json, sorted};
use crate::support::{Running, Target, repository, tld};

const TARGETS: [Target; 2] = [Target::Mps2, Target::Riscv];
const FLAGS: &str = "--trace 'sched:*,lockstat:*,heap:*' --callers 'heap:*'";

/// The name of what an argument stands for.
fn named(event: &Value, argument: usize) -> &str {
    let key = match &event["args"][argument] {
        Value::String(address) => address.clone(),
        number => format!("{:#x}", number.as_u64().unwrap()),
    };
    event["names"][key].as_str().unwrap_or("?")
}

fn task_name(event: &Value) -> &str {
    event["task_name"].as_str().unwrap_or("")
}

/// The nanoseconds between the switches to and from the tasks of each name.
fn running_times(events: &[Value]) -> BTreeMap<&str, u64> {
    let switches: Vec<_> = events.iter().filter(|it| it["name"] == "switch").collect();
    let mut times = BTreeMap::new();
    for pair in switches.windows(2) {
        assert_eq!(pair[0]["args"][1], pair[1]["args"][0]);
        let [from, to] = [pair[0], pair[1]].map(|it| it["time_ns"].as_u64().unwrap());
        *times.entry(named(pair[0], 1)).or_default() += to - from;
    }
    times
}

fn names_the_planted_bugs(example: &FreeRtos) {
    let mut make = example.make(FLAGS);
    make.arg("BUGS=inversion leak deadlock").succeeds();
    let found = findings(&example.path("app.tld"), &[]);
    let [inversion, leak, deadlock] = &found[..] else {
        panic!("{found:#?}")
    };
    let kinds = [inversion, leak, deadlock].map(|it| &it["kind"]);
    assert_eq!(kinds, ["priority-inversion", "leak", "deadlock"]);
    let who = json!(["control", "housekeeping", "compress"]);
    assert_eq!(
        [&inversion["tasks"], &inversion["objects"]],
        [&who, &json!(["adc_lock"])]
    );
    assert!(
        inversion["inverted_ns"]
            .as_u64()
            .unwrap()
            .abs_diff(8_000_000)
            < 80_000
    );
    assert_eq!(leak["caller"]["function"], "send_packet");
    assert_eq!([&leak["count"], &leak["bytes"]], [20, 20 * 48]);
    assert_eq!(sorted(&deadlock["tasks"]), ["radio", "storage"]);
    assert_eq!(sorted(&deadlock["objects"]), ["flash_lock", "spi"]);
}

#[test]
fn the_example_has_its_names_times_and_bugs() {
    for target in TARGETS {
        let example = FreeRtos::new(target, &[]);
        let (said, events) =
            example.trace(&format!("{FLAGS} --trace xQueueReceive --buffer-size 15K"));
        let trace = &example.path("app.tld");
        assert!(said.stderr.contains("the kernel is FreeRTOS"), "{said:?}");
        assert!(!said.stderr.contains("warning"), "{said:?}");
        assert_sound(trace);
        let (rows, ..) = json("tasks", trace, &[]);
        let times = rows
            .iter()
            .map(|row| (&row["name"], row["running_ns"].as_u64().unwrap()));
        for (name, count, us) in [
            ("sensor", 1, 5_000),
            ("filter", 1, 15_000),
            ("logger", 1, 16_000),
            ("selftest", 2, 1_000),
        ] {
            let is_near = |ns: u64| ns.abs_diff(us * 1000) < us * 10;
            let near = times
                .clone()
                .filter(|&(own, ns)| own == name && is_near(ns));
            assert_eq!(near.count(), count, "{target} {name}: {rows:#?}");
        }
        let tick = rows.iter().find(|row| row["irq"] == true).unwrap();
        let ticks = events
            .iter()
            .filter(|it| it["probe"] == "sched:interrupt:entry" && it["irq"] == true);
        assert_eq!(tick["switches"], ticks.count());
        let of_logger = events.iter().filter(|it| task_name(it) == "logger");
        let priorities = of_logger.map(|it| format!("{}/{}", it["priority"], it["real_priority"]));
        assert_eq!(
            Vec::from_iter(BTreeSet::from_iter(priorities)),
            ["1/1", "2/1"]
        );
        let receive = events.iter().find(|it| it["name"] == "xQueueReceive");
        assert_eq!(named(receive.unwrap(), 0), "samples");
        let mut switches = events.iter().filter(|it| it["name"] == "switch").skip(1);
        assert!(switches.all(|it| it["irq"] == true && it["task"] == it["args"][1]));

        // The ring wraps many times, and no probe of the kernel's is there to tell the names.
        let (_, events) = example.trace("--trace work,xQueueSemaphoreTake --buffer-size 1K");
        assert_eq!(events[0]["kind"], "lost");
        assert!(json("check", trace, &[]).1.contains("--mode stop"));
        assert!(events[1..].iter().all(|it| !task_name(it).is_empty()));
        let mut takes = events
            .iter()
            .filter(|it| it["kind"] == "entry" && it["name"] != "work");
        assert!(takes.all(|it| matches!(named(it, 0), "bus" | "finished")));

        names_the_planted_bugs(&example);
    }
}

#[test]
fn a_reused_control_block_is_a_new_task_and_none_runs_before_the_scheduler() {
    let example = FreeRtos::new(Target::Mps2, &[]);
    let flags = "--trace work,vTaskDelete,xTaskCreate,xPortStartScheduler --buffer-size 64K";
    let (_, events) = example.trace(flags);
    let start = events
        .iter()
        .position(|it| it["name"] == "xPortStartScheduler");
    let (before, after) = events.split_at(start.unwrap() + 1);
    assert!(before.len() > 4 && before.iter().all(|it| it["task"] == 0));
    assert_eq!(task_name(&after[0]), "supervisor");

    let id_of = |name| &events.iter().find(|it| task_name(it) == name).unwrap()["task"];
    assert_eq!(id_of("selftest"), id_of("sensor"));
    // Each earlier owner of the block ended inside vTaskDelete, which no later call may nest in.
    let mut flame = tld();
    flame.arg("export").arg(example.path("app.tld"));
    let stacks = flame
        .args(["--format", "folded", "--by-task", "-o", "-"])
        .succeeds()
        .stdout;
    assert!(stacks.contains("[selftest];work ") && stacks.contains("[sensor];work "));
    assert!(!stacks.contains("vTaskDelete;"), "{stacks}");

    // A board's own ids come first. They keep their values, and still get names.
    let board = "extends = 'mps2-an385'\n[context]\ntask = '1 + (uintptr_t)pxCurrentTCB'\ndeclarations = 'extern int *pxCurrentTCB;'";
    fs::write(example.path("own.toml"), board).unwrap();
    let own = example.path("own.toml");
    let mut make = example.make("");
    let tld = env!("CARGO_BIN_EXE_tld");
    let link = format!(
        "LINK={tld} --board {} --trace work,sched:switch --",
        own.display()
    );
    make.arg(link).succeeds();
    let events = crate::support::events(&example.path("app.tld"));
    let work = events.iter().find(|it| it["name"] == "work").unwrap();
    assert_eq!(
        (task_name(work), work["task"].as_u64().unwrap() % 4),
        ("selftest", 1)
    );
    assert!(running_times(&events)["sensor"].abs_diff(5_000_000) < 50_000);
}

#[test]
fn every_way_to_block_and_wake_is_recorded_once() {
    let folder = format!("VPATH={}", repository("tests/programs/kernels").display());
    for (target, optimize) in [
        (Target::Mps2, "OPTIMIZE=-O0"),
        (Target::Riscv, "OPTIMIZE=-Os"),
    ] {
        let example = FreeRtos::new(target, &["APP=wakes.c", &folder, optimize]);
        let flags = "--trace step,sched:wake,sched:block,sched:exit,xQueueGenericSend --strings 40";
        let (said, events) = example.trace(flags);
        assert!(!said.stderr.contains("warning"), "{said:?}");
        let told = events.iter().filter(|it| it["kind"] != "exit").map(|it| {
            match it["name"].as_str().unwrap() {
                "step" => format!("\n{}:", it["strings"][0].as_str().unwrap()),
                name => format!(" {name} {}", named(it, 0)),
            }
        });
        let expected = " block sleeper
resume one that waits:
notify: wake sleeper block sleeper
notify one that does not wait:
give: xQueueGenericSend ports[1].locks[0] wake sleeper block sleeper
resume: wake sleeper block sleeper
tick: wake sleeper block sleeper
tick while suspended: wake sleeper
resume all: block sleeper
time out: wake sleeper block sleeper
suspend another: block bystander
delete another: exit bystander";
        assert_eq!(told.collect::<String>(), expected, "{target}");
        let raised = events
            .iter()
            .find(|it| it["strings"][0] == "suspend another");
        assert_eq!(raised.unwrap()["priority"], 4);
    }
}

#[test]
fn what_keeps_the_schedule_from_being_recorded_is_named() {
    let example = FreeRtos::new(Target::Mps2, &["OPTIMIZE=-O1"]);
    let refusal = example.make("--trace 'sched:*' --via wrap").fails();
    assert!(
        refusal.contains("`vTaskSwitchContext` needs a patch"),
        "{refusal}"
    );

    let mut strip = Target::Mps2.tool("strip");
    strip.arg("-g").arg(example.path("tasks.c.o")).succeeds();
    let refusal = example.make("--trace 'sched:*'").fails();
    let remedy = "compile FreeRTOS's own source files with -g";
    assert!(
        refusal.contains("lacks the struct `tskTaskControlBlock`"),
        "{refusal}"
    );
    assert!(refusal.contains(remedy), "{refusal}");

    // Tasks are still told apart.
    let (said, events) = example.trace("--trace work");
    assert!(said.stderr.contains(remedy), "{said:?}");
    let ids: BTreeSet<_> = events.iter().map(|it| it["task"].as_u64()).collect();
    assert_eq!(ids.len(), 3);
}
