//! Pairing entries with exits.

use trace_buffer::format::record;

use crate::decode::builder::{Builder, INT, UNSIGNED};
use crate::decode::{Call, Calls};
use crate::schema::ProbeKind;

const F: usize = 0;
const G: usize = 1;
const SWITCH: usize = 2;

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.function("f", &[("n", INT)], None);
    builder.function("g", &[("n", INT)], None);
    builder.static_probe("sched", "switch", &[("from", UNSIGNED), ("to", UNSIGNED)]);
    builder
}

/// What became of each call: `f(1) DURATION/SELF`, `f(1) abandoned` or `f(1) open`.
fn fates(builder: &mut Builder) -> Vec<String> {
    let name = |call: &Call<'_>| {
        let entry = call.entry();
        format!(
            "{}({})",
            entry.probe.name,
            entry.arguments().next().unwrap().value.bits()
        )
    };
    let trace = builder.open();
    let (mut events, mut calls, mut fates) = (trace.events(), Calls::new(&trace), Vec::new());
    while let Some(event) = events.next_event().unwrap() {
        let pairing = calls.pair(&event);
        fates.extend(
            pairing
                .abandoned
                .iter()
                .map(|call| name(call) + " abandoned"),
        );
        let timed = |call: &Call<'_>| {
            format!(
                "{} {}/{}",
                name(call),
                event.time_ns - call.time_ns,
                call.self_ns
            )
        };
        fates.extend(pairing.returned.map(timed));
    }
    fates.extend(
        calls
            .open()
            .flat_map(|(_, open)| open)
            .map(|call| name(call) + " open"),
    );
    fates
}

#[test]
fn recursion_pairs_from_the_inside_out_in_a_ring_that_begins_in_mid_call() {
    let b = &mut builder();
    b.lost(9)
        .at(0)
        .exit(F, &[])
        .at(10)
        .entry(F, &[2])
        .at(20)
        .entry(F, &[1])
        .at(50)
        .exit(F, &[]);
    b.at(100)
        .exit(F, &[])
        .at(110)
        .exit(G, &[])
        .at(120)
        .entry(G, &[3]);
    assert_eq!(fates(b), ["f(1) 30/30", "f(2) 90/60", "g(3) open"]);
}

#[test]
fn the_frame_tag_finds_the_call_that_a_longjmp_lands_in() {
    let b = &mut builder();
    b.tag(9)
        .at(0)
        .entry(F, &[3])
        .tag(8)
        .at(10)
        .entry(F, &[2])
        .tag(7)
        .at(20)
        .entry(F, &[1]);
    b.tag(9).at(70).exit(F, &[]);
    assert_eq!(fates(b), ["f(1) abandoned", "f(2) abandoned", "f(3) 70/10"]);
}

#[test]
fn a_loop_of_longjmps_does_not_pile_calls_up() {
    let b = &mut builder();
    b.tag(9)
        .entry(F, &[1])
        .tag(8)
        .entry(G, &[1])
        .tag(9)
        .at(10)
        .entry(F, &[2])
        .at(15)
        .exit(F, &[]);
    assert_eq!(fates(b), ["g(1) abandoned", "f(1) abandoned", "f(2) 5/5"]);
}

#[test]
fn a_call_is_over_once_any_other_has_its_frame() {
    let b = &mut builder();
    b.tag(9).entry(F, &[1]).at(10).entry(G, &[2]);
    b.at(15).exit(G, &[]);
    assert_eq!(fates(b), ["f(1) abandoned", "g(2) 5/5"]);
}

#[test]
fn a_call_is_over_once_another_lies_above_it_unless_it_then_returns() {
    let passed = || {
        let mut b = builder();
        b.tag(500).entry(F, &[1]).tag(600).at(10).entry(G, &[2]);
        b.at(15).exit(G, &[]);
        b
    };
    assert_eq!(fates(&mut passed()), ["f(1) abandoned", "g(2) 5/5"]);
    // The second was a handler on a stack of its own.
    let returned = fates(passed().tag(500).at(20).exit(F, &[]));
    assert_eq!(returned, ["g(2) 5/5", "f(1) 20/15"]);
    let mut crashed = passed();
    crashed.ending = "a crash".into();
    assert_eq!(fates(&mut crashed), ["g(2) 5/5", "f(1) open"]);
}

#[test]
fn an_exit_never_ends_a_call_on_another_stack() {
    let b = &mut builder();
    b.tag(9).entry(F, &[1]).tag(500).at(10).entry(F, &[2]);
    b.tag(9).at(20).exit(F, &[]).at(30).entry(F, &[3]);
    b.tag(500).at(40).exit(F, &[]).tag(9).at(55).exit(F, &[]);
    assert_eq!(fates(b), ["f(2) abandoned", "f(1) 20/10", "f(3) 25/25"]);
}

#[test]
fn no_call_is_paired_across_a_loss_a_pause_or_a_reset() {
    let gaps: [fn(&mut Builder) -> &mut Builder; 3] = [
        |b| b.lost(2),
        |b| b.marker(record::PAUSE),
        |b| b.marker(record::RESET),
    ];
    for gap in gaps {
        let b = &mut builder();
        b.task(1).entry(F, &[1]).task(2).entry(G, &[2]);
        gap(b).at(50).exit(G, &[]).task(1).exit(F, &[]);
        assert_eq!(fates(b), ["g(2) abandoned", "f(1) abandoned"]);
    }
}

#[test]
fn loss_in_one_thread_leaves_the_others_alone() {
    let b = &mut builder();
    b.schema.rings.cpus = 0;
    b.task(1)
        .entry(F, &[1])
        .cpu(1)
        .task(2)
        .at(5)
        .entry(G, &[2])
        .lost(2);
    b.cpu(0).task(1).at(50).exit(F, &[]);
    assert_eq!(fates(b), ["g(2) abandoned", "f(1) 50/50"]);
}

#[test]
fn loss_finds_a_thread_that_waits_whether_or_not_there_was_loss_before() {
    let b = &mut builder();
    b.schema.rings.cpus = 0;
    for (time, n) in [(0, 1), (100, 2)] {
        b.cpu(0).task(1).at(time).entry(F, &[n]);
        b.cpu(1).task(2).at(time + 10).entry(G, &[n]);
        b.cpu(0).task(1).at(time + 20).marker(record::PAUSE);
        b.at(time + 30).exit(F, &[]);
        b.cpu(1).task(2).at(time + 40).exit(G, &[]);
    }
    let expected = [
        "f(1) abandoned",
        "g(1) 30/30",
        "f(2) abandoned",
        "g(2) 30/30",
    ];
    assert_eq!(fates(b), expected);
}

#[test]
fn a_task_may_move_to_another_cpu_but_bare_cpus_keep_apart() {
    let b = &mut builder();
    b.task(5).entry(F, &[1]).cpu(1).at(30).exit(F, &[]);
    b.task(0)
        .cpu(0)
        .at(40)
        .entry(F, &[2])
        .cpu(1)
        .at(41)
        .entry(F, &[3]);
    b.cpu(0).at(50).exit(F, &[]).cpu(1).at(61).exit(F, &[]);
    assert_eq!(fates(b), ["f(1) 30/30", "f(2) 10/10", "f(3) 20/20"]);
}

#[test]
fn a_task_that_may_have_run_on_a_cpu_whose_records_are_missing_gets_no_duration() {
    for is_at_start in [true, false] {
        let b = &mut builder();
        b.schema.rings.cpus = 2;
        if !is_at_start {
            b.cpu(1).task(3).entry(SWITCH, &[0, 3]);
        }
        b.cpu(1).lost(100).task(3).at(100).entry(SWITCH, &[0, 3]);
        b.cpu(0).task(1).at(10).entry(F, &[1]).at(15).exit(F, &[]);
        // One gives up its CPU in mid-call, and another is known to move.
        b.at(20)
            .entry(F, &[2])
            .task(2)
            .at(30)
            .entry(SWITCH, &[1, 2]);
        b.task(1).at(40).exit(F, &[]);
        b.task(3).at(50).entry(F, &[3]).at(60).exit(F, &[]);
        b.at(70).entry(F, &[4]).at(110).exit(F, &[]);
        b.at(120).entry(F, &[5]).cpu(1).at(150).exit(F, &[]);
        let abandoned = ["f(2) abandoned", "f(3) abandoned", "f(4) abandoned"];
        let expected = [&["f(1) 5/5"][..], &abandoned, &["f(5) 30/30"]].concat();
        assert_eq!(fates(b), expected);
    }
}

#[test]
fn nested_interrupts_are_not_self_time() {
    let b = &mut builder();
    b.entry(F, &[1])
        .irq(true)
        .at(10)
        .entry(G, &[1])
        .at(15)
        .entry(F, &[2])
        .at(18)
        .exit(F, &[]);
    b.at(30).exit(G, &[]).irq(false).at(100).exit(F, &[]);
    assert_eq!(fates(b), ["f(2) 3/3", "g(1) 20/17", "f(1) 100/80"]);
}

#[test]
fn time_switched_out_is_not_self_time_even_if_an_interrupt_switches() {
    let b = &mut builder();
    b.task(1)
        .entry(F, &[1])
        .at(10)
        .entry(SWITCH, &[1, 2])
        .task(2)
        .at(12)
        .entry(F, &[2]);
    b.irq(true)
        .at(40)
        .entry(G, &[0])
        .at(45)
        .entry(SWITCH, &[2, 1])
        .task(1)
        .at(50)
        .exit(G, &[]);
    b.irq(false)
        .at(57)
        .exit(F, &[])
        .at(60)
        .entry(SWITCH, &[1, 2])
        .task(2)
        .at(63)
        .exit(F, &[]);
    assert_eq!(fates(b), ["g(0) 10/10", "f(1) 57/17", "f(2) 51/31"]);
}

#[test]
fn another_task_s_records_end_self_time_where_switches_are_not_recorded() {
    let b = &mut builder();
    b.task(1).entry(F, &[1]).at(10).entry(G, &[1]);
    b.task(2).at(30).entry(F, &[2]).at(50).exit(F, &[]);
    b.task(1).at(90).exit(G, &[]).at(95).exit(F, &[]);
    assert_eq!(fates(b), ["f(2) 20/20", "g(1) 80/0", "f(1) 95/15"]);
}

#[test]
fn an_interrupt_shows_which_task_has_the_cpu() {
    let b = &mut builder();
    b.task(1).entry(F, &[1]).irq(true);
    for (time, task) in [(10, 1), (20, 2), (30, 2), (40, 1)] {
        b.task(task).at(time).entry(G, &[0]).exit(G, &[]);
    }
    b.irq(false).at(47).exit(F, &[]);
    assert_eq!(fates(b).last().unwrap(), "f(1) 47/17");
}

#[test]
fn a_task_that_has_moved_is_not_switched_out_by_its_old_cpu() {
    for has_switch in [false, true] {
        let b = &mut builder();
        b.task(1).entry(F, &[1]).cpu(1).at(10).entry(G, &[1]);
        b.cpu(0).task(2).at(20);
        match has_switch {
            true => b.entry(SWITCH, &[1, 2]),
            false => b.exit(F, &[]),
        };
        b.cpu(1).task(1).at(50).exit(G, &[]);
        assert_eq!(fates(b), ["g(1) 40/40", "f(1) open"]);
    }
}

#[test]
fn a_function_with_no_recorded_exit_is_never_open() {
    let b = &mut builder();
    b.schema.probes[G].kind = ProbeKind::EntryOnly;
    b.entry(F, &[1]).at(5).entry(G, &[2]).at(9).exit(F, &[]);
    assert_eq!(fates(b), ["f(1) 9/9"]);
}

#[test]
fn coroutines_whose_frames_have_one_tag_do_not_get_each_other_s_exits() {
    for depth in [1, 40] {
        let b = &mut builder();
        b.tag(500).entry(F, &[7]).at(1).exit(F, &[]);
        for coroutine in 0..2 {
            b.tag(100).entry(F, &[coroutine]);
            (1..=depth).for_each(|level| _ = b.tag(100 - level).entry(G, &[coroutine]));
        }
        for time in [10, 20] {
            b.at(time);
            (100 - depth..100).for_each(|tag| _ = b.tag(tag).exit(G, &[]));
            b.tag(100).exit(F, &[]);
        }
        b.tag(500).entry(F, &[8]).at(22).exit(F, &[]);
        let mut timed = fates(b);
        timed.retain(|fate| !fate.ends_with("abandoned"));
        assert_eq!(timed, ["f(7) 1/1", "f(8) 2/2"]);
    }
}
