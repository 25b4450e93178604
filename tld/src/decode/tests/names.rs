use trace_buffer::format::name;

use crate::decode::builder::Builder;
use crate::decode::{Kind, Trace};

/// The life and the name of each record's task.
fn tasks(trace: &Trace) -> Vec<(u32, String)> {
    let (mut events, mut found) = (trace.events(), Vec::new());
    while let Some(event) = events.next_event().unwrap() {
        let name = trace.task_name(event.context.task());
        found.push((event.context.life, name.as_deref().unwrap_or("").into()));
    }
    found
}

#[test]
fn a_reused_control_block_is_a_new_task_on_every_reading() {
    let mut builder = Builder::new();
    let tick = builder.static_probe("app", "tick", &[]);
    builder.task(7).name(7, name::TASK, "old");
    builder.at(10).entry(tick, &[]).end_block();
    builder.name(7, name::TASK, "old").at(20).entry(tick, &[]);
    builder.task(8).new_task(7, "new").at(30).entry(tick, &[]);
    builder.task(7).at(40).entry(tick, &[]);
    builder.new_task(7, "new").at(50).entry(tick, &[]);
    let trace = builder.open();
    let expected = [(0, "old"), (0, "old"), (0, ""), (1, "new"), (2, "new")];
    let expected = expected.map(|(life, name)| (life, name.to_owned()));
    assert_eq!(tasks(&trace), expected);
    assert_eq!(tasks(&trace), expected);
}

#[test]
fn an_object_has_the_name_and_kind_of_its_time() {
    let mut builder = Builder::new();
    let tick = builder.static_probe("app", "tick", &[]);
    builder
        .name(0x40, name::MUTEX, "bus")
        .at(10)
        .entry(tick, &[]);
    builder.name(0x40, name::QUEUE, "").at(20).entry(tick, &[]);
    let trace = builder.open();
    tasks(&trace);
    assert_eq!(trace.object_name(0x40, 19), "bus");
    assert_eq!(trace.object_name(0x40, 20), "0x40");
    assert_eq!(trace.object(0x40, 20).unwrap().kind, Kind::Queue);
    assert_eq!(trace.object(0x44, 20), None);
}
