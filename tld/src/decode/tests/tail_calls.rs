//! Exits from the records of tail calls.

use trace_buffer::format::record;

use crate::decode::builder::{Builder, INT, LONG_LONG, POINTER, STRING};
use crate::decode::tail_calls::MAX_CHAIN;
use crate::decode::{Calls, Jump, Trace};
use crate::select::Point;

const F: usize = 0;
const G: usize = 1;
const H: usize = 2;
const UNTRACED: u32 = 0x900;

const fn address(probe: usize) -> u32 {
    0x100 * (probe as u32 + 1)
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    for (name, ret) in [("f", INT), ("g", POINTER), ("h", LONG_LONG)] {
        let probe = builder.function(name, &[], Some(ret));
        builder.patch(probe, address(probe));
    }
    builder.tag(9);
    builder
}

/// Each exit as `TIME name=RESULT/DURATION`. The result is `?` if unknown, and `tail` at a jump.
fn exits(trace: &Trace) -> Vec<String> {
    let (mut events, mut calls) = (trace.events(), Calls::new(trace));
    let (mut lines, mut time_ns) = (Vec::new(), 0);
    while let Some(event) = events.next_event().unwrap() {
        assert!(event.time_ns >= std::mem::replace(&mut time_ns, event.time_ns));
        let began = calls.pair(&event).returned.map(|call| call.time_ns);
        let Some(exit) = event.record().filter(|exit| exit.point == Point::Return) else {
            continue;
        };
        let result = exit.arguments().next().unwrap();
        let result = match (exit.jump, result.captured) {
            (Jump::Left, _) => "tail".into(),
            _ if result.value.is_unknown() => "?".into(),
            (_, Some(text)) => String::from_utf8_lossy(text.bytes).into(),
            _ => result.value.bits().to_string(),
        };
        let duration = began.map_or("-".into(), |began| (time_ns - began).to_string());
        lines.push(format!("{time_ns} {}={result}/{duration}", exit.title()));
    }
    lines
}

#[test]
fn a_caller_returns_with_the_function_that_it_jumped_to() {
    for (tag, big_endian) in [(9, false), (0, true)] {
        let b = &mut builder();
        b.schema.big_endian = big_endian;
        b.tag(tag).at(0).entry(F, &[]);
        b.at(10).tail_call(F, address(G) | 1).at(11).entry(G, &[]);
        // An ordinary call of the same function does not end the chain.
        b.tag(tag / 2).at(20).entry(G, &[]).at(25).exit(G, &[5]);
        b.tag(tag).at(50).exit(G, &[7]);
        assert_eq!(exits(&b.open()), ["25 g=5/5", "50 g=7/39", "50 f=7/50"]);
    }
}

#[test]
fn a_jump_to_code_that_is_not_recorded_ends_the_whole_chain() {
    let b = &mut builder();
    b.at(0).entry(F, &[]).tail_call(F, address(G));
    b.at(5).entry(G, &[]).at(10).tail_call(G, UNTRACED);
    // The caller's next call has the same frame, and is no part of it.
    b.at(20).entry(G, &[]).at(30).exit(G, &[1]);
    assert_eq!(
        exits(&b.open()),
        ["10 g=tail/5", "10 f=tail/10", "30 g=1/10"]
    );
}

#[test]
fn a_jump_to_a_disabled_function_keeps_its_place_in_time() {
    let b = &mut builder();
    b.task(1)
        .at(0)
        .entry(F, &[])
        .at(10)
        .tail_call(F, address(G));
    b.task(2).at(20).entry(G, &[]).at(25).exit(G, &[2]);
    b.task(1)
        .at(30)
        .entry(H, &[])
        .at(40)
        .tail_call(H, address(G));
    assert_eq!(
        exits(&b.open()),
        ["10 f=tail/10", "25 g=2/5", "40 h=tail/10"]
    );
}

#[test]
fn an_interrupt_and_another_cpu_may_come_between_jump_and_entry() {
    let b = &mut builder();
    b.schema.rings.cpus = 2;
    b.task(1)
        .at(0)
        .entry(F, &[])
        .at(10)
        .tail_call(F, address(G));
    b.irq(true).at(11).entry(G, &[]).at(12).exit(G, &[1]);
    b.irq(false)
        .cpu(1)
        .at(20)
        .entry(G, &[])
        .at(30)
        .exit(G, &[2]);
    assert_eq!(exits(&b.open()), ["12 g=1/1", "30 g=2/10", "30 f=2/30"]);
}

#[test]
fn a_result_of_another_size_is_not_passed_on() {
    let b = &mut builder();
    b.entry(F, &[]).tail_call(F, address(H));
    b.entry(H, &[]).at(5).exit(H, &[3]);
    assert_eq!(exits(&b.open()), ["5 h=3/5", "5 f=?/5"]);
}

#[test]
fn captured_text_is_passed_on_where_both_capture_it() {
    for (callee_text, shown) in [(8, "ok"), (0, "64")] {
        let b = &mut builder();
        for (probe, text) in [(F, 8), (G, callee_text)] {
            let ret = b.schema.probes[probe].ret.as_mut().unwrap();
            (ret.ty, ret.text) = (STRING, text);
        }
        let mut values = b.words(&[64]);
        values.extend(b.text(b"ok", 0).iter().take(callee_text as usize));
        b.entry(F, &[]).tail_call(F, address(G)).entry(G, &[]);
        b.record(record::exit(G), &values);
        assert_eq!(exits(&b.open())[1], format!("0 f={shown}/0"));
    }
}

#[test]
fn no_result_is_passed_on_across_a_loss_or_a_longjmp() {
    let b = &mut builder();
    b.entry(F, &[]).tail_call(F, address(G)).entry(G, &[]);
    b.lost(2).at(5).exit(G, &[1]);
    b.entry(F, &[]).tail_call(F, address(G)).entry(G, &[]);
    b.at(10).entry(G, &[]).at(12).exit(G, &[2]);
    assert_eq!(exits(&b.open()), ["5 g=1/-", "12 g=2/2"]);
}

#[test]
fn a_long_loop_of_tail_calls_gives_every_call_an_exit() {
    let (b, steps) = (&mut builder(), 3 * MAX_CHAIN);
    for step in 0..steps {
        b.entry(step % 2, &[])
            .tail_call(step % 2, address(1 - step % 2));
    }
    b.entry(F, &[]).at(7).exit(F, &[42]);
    let exits = exits(&b.open());
    let count = |end| exits.iter().filter(|exit| exit.ends_with(end)).count();
    assert_eq!(count("=tail/0"), steps - MAX_CHAIN);
    assert_eq!(count("=42/7"), MAX_CHAIN + 1);
}

#[test]
fn the_tags_of_patches_and_shims_are_not_compared() {
    let b = &mut builder();
    b.schema.probes[F].definition.patched = false;
    b.entry(F, &[]).entry(G, &[]);
    b.at(5).exit(G, &[1]).exit(F, &[2]);
    assert_eq!(exits(&b.open()), ["5 g=1/5", "5 f=2/5"]);
}

#[test]
fn a_tail_call_of_no_function_is_damage() {
    let trace = builder().entry(F, &[]).tail_call(99, UNTRACED).open();
    assert!(exits(&trace).is_empty());
    assert!(trace.warnings()[0].contains("not whole records"));
}
