//! Time, order and loss.

use trace_buffer::format::{frame, record};

use super::{open, summary};
use crate::decode::Body;
use crate::decode::builder::{Builder, INT};

/// The place of the first block among the parts, after the header and the schema.
const FIRST_BLOCK: usize = 2;

fn with_probe() -> (Builder, usize) {
    let mut builder = Builder::new();
    let probe = builder.static_probe("test", "p", &[("n", INT)]);
    (builder, probe)
}

#[test]
fn time_is_right_over_wraps_of_any_counter() {
    for (bits, counts_down) in [(16, false), (24, true), (32, false), (32, true)] {
        let (mut builder, p) = with_probe();
        builder.schema.clock.bits = bits;
        builder.schema.clock.counts_down = counts_down;
        builder.rate = 32_768;
        let ticks = (0..20).map(|step| 5 + step * ((1 << bits) - 3));
        let mut expected = Vec::new();
        for ticks in ticks.chain([1 << 44]) {
            builder.at(ticks).entry(p, &[0]);
            expected.push(format!(
                "{} p(0)",
                u128::from(ticks) * 1_000_000_000 / 32_768
            ));
        }
        assert_eq!(summary(&builder.open()), expected, "{bits} bits");
    }
}

#[test]
fn a_very_fast_clock_does_not_overflow() {
    let (mut builder, p) = with_probe();
    builder.rate = 1 << 40;
    builder.at(3 << 39).entry(p, &[0]);
    assert_eq!(summary(&builder.open()), ["1500000000 p(0)"]);
}

#[test]
fn thousands_of_streams_merge_by_time_from_frames_in_any_order() {
    let (mut builder, p) = with_probe();
    let mut expected = Vec::new();
    for time in 0..9000 {
        builder
            .cpu((time * 7 % 3000) as u16)
            .at(time)
            .entry(p, &[time as i64])
            .end_block();
        expected.push(format!("{time} p({time})"));
    }
    let mut parts = builder.parts();
    assert_eq!(summary(&open(parts.concat()).unwrap()), expected);
    parts[1..].reverse();
    let reversed = open(parts.concat()).unwrap();
    assert_eq!(summary(&reversed), expected);
    assert_eq!(reversed.warnings(), [""; 0]);
}

#[test]
fn the_index_does_not_grow_with_the_number_of_blocks() {
    let (mut builder, p) = with_probe();
    for time in 0..3000 {
        builder
            .cpu(time as u16 % 3)
            .at(time)
            .entry(p, &[0])
            .end_block();
    }
    let trace = builder.open();
    let Body::Streams(streams) = &trace.body else {
        panic!("not a .tld file")
    };
    assert_eq!(
        streams
            .iter()
            .map(|stream| stream.runs.len())
            .collect::<Vec<_>>(),
        [1, 1, 1]
    );
    assert_eq!(summary(&trace).len(), 3000);
}

#[test]
fn loss_is_counted_before_inside_between_and_after_blocks() {
    let (mut builder, p) = with_probe();
    builder
        .lost(7)
        .at(10)
        .entry(p, &[1])
        .lost(2)
        .at(20)
        .entry(p, &[2])
        .end_block();
    builder.lost(3).at(30).entry(p, &[3]).lost(5);
    builder.cpu(1).lost(4);
    let expected = [
        "0 lost 4",
        "10 lost 7",
        "10 p(1)",
        "10 lost 2",
        "20 p(2)",
        "20 lost 3",
        "30 p(3)",
        "30 lost 5",
    ];
    assert_eq!(summary(&builder.open()), expected);
}

#[test]
fn the_tail_counts_a_missing_last_block() {
    let (mut builder, p) = with_probe();
    builder
        .at(10)
        .entry(p, &[1])
        .end_block()
        .entry(p, &[2])
        .entry(p, &[3])
        .lost(5);
    let mut parts = builder.parts();
    parts.remove(FIRST_BLOCK + 1);
    assert_eq!(
        summary(&open(parts.concat()).unwrap()),
        ["10 p(1)", "10 lost 7"]
    );
}

/// A frame as a Linux program leaves it while writing: no checksum, and room to spare.
fn reopened(builder: &Builder, kind: u8, finished: &[u8]) -> Vec<u8> {
    let shape = frame::shape(kind, finished.len() / 4 + 8) | frame::OPEN;
    [
        &builder.words(&[frame::MAGIC, 0, shape]),
        &finished[12..],
        &[0; 32],
    ]
    .concat()
}

#[test]
fn of_two_copies_of_a_block_the_fuller_counts() {
    let (mut early, p) = with_probe();
    let early_parts = early.entry(p, &[1]).parts();
    let stale = reopened(&early, frame::BLOCK, &early_parts[FIRST_BLOCK]);
    let (mut builder, _) = with_probe();
    let parts = builder
        .entry(p, &[1])
        .entry(p, &[2])
        .end_block()
        .entry(p, &[3])
        .parts();
    for place in FIRST_BLOCK..parts.len() {
        let mut parts = parts.clone();
        parts.splice(
            place..place,
            [stale.clone(), early_parts[FIRST_BLOCK + 1].clone()],
        );
        let trace = open(parts.concat()).unwrap();
        assert_eq!(
            summary(&trace),
            ["0 p(1)", "0 p(2)", "0 p(3)"],
            "at {place}"
        );
        assert_eq!(trace.warnings(), [""; 0]);
    }
}

#[test]
fn a_frame_with_no_checksum_cannot_hide_the_next() {
    let (mut builder, p) = with_probe();
    let mut parts = builder.entry(p, &[1]).parts();
    let too_long = frame::shape(frame::UNUSED, 4 + parts[FIRST_BLOCK].len() / 4);
    parts.insert(
        FIRST_BLOCK,
        builder.words(&[frame::MAGIC, 0, too_long, builder.schema.identity]),
    );
    let trace = open(parts.concat()).unwrap();
    assert_eq!(summary(&trace), ["0 p(1)"]);
    assert!(trace.warnings()[0].contains("skipped 16 bytes"));
}

#[test]
fn a_block_ends_at_what_is_not_a_whole_record() {
    for (code, values) in [
        (record::entry(9), &[0; 4][..]),
        (record::exit(0), &[]),
        (14, &[]),
        (record::entry(0), &[]),
    ] {
        let (mut builder, p) = with_probe();
        builder
            .entry(p, &[1])
            .record(code, values)
            .end_block()
            .entry(p, &[3]);
        let trace = builder.open();
        assert_eq!(summary(&trace), ["0 p(1)", "0 lost 1", "0 p(3)"]);
        assert!(trace.warnings()[0].contains("not whole records"));
    }
}

#[test]
fn frames_of_another_program_or_an_unknown_kind_are_passed_over() {
    let (mut other, p) = with_probe();
    other.schema.identity += 1;
    let foreign = other
        .entry(p, &[8])
        .entry(p, &[9])
        .parts()
        .remove(FIRST_BLOCK);
    let (mut builder, _) = with_probe();
    let mut parts = builder.entry(p, &[1]).end_block().entry(p, &[2]).parts();
    parts.splice(
        FIRST_BLOCK + 1..FIRST_BLOCK + 1,
        [foreign, builder.frame(99, &[0; 8])],
    );
    let trace = open(parts.concat()).unwrap();
    assert_eq!(summary(&trace), ["0 p(1)", "0 p(2)"]);
    assert_eq!(
        trace.warnings(),
        ["warning: skipped 1 frame in `trace.tld` that another program wrote"]
    );
}
