//! Damage stays local: every intact block is reported, nothing is invented, and a warning says so.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use trace_buffer::format::frame;

use super::{open, summary};
use crate::decode::builder::{Builder, INT, LONG_LONG};
use crate::decode::frames::Frame;

const CPUS: u16 = 3;

#[derive(Clone, Debug)]
enum Damage {
    Cut,
    Flip(u8),
    Fill(u8, usize),
    Remove(usize),
    Insert(Vec<u8>),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            Just(Self::Cut),
            (0..8u8).prop_map(Self::Flip),
            (prop_oneof![Just(0), Just(0xFF), any::<u8>()], 1..700usize)
                .prop_map(|(byte, length)| Self::Fill(byte, length)),
            (1..300usize).prop_map(Self::Remove),
            vec(any::<u8>(), 1..40).prop_map(Self::Insert),
        ]
    }

    fn apply(&self, bytes: &mut Vec<u8>, at: usize) {
        let size = bytes.len();
        let stretch = |length: &usize| at..size.min(at + length);
        match self {
            Self::Cut => bytes.truncate(at),
            Self::Flip(bit) => bytes[stretch(&1)]
                .iter_mut()
                .for_each(|byte| *byte ^= 1 << bit),
            Self::Fill(byte, length) => bytes[stretch(length)].fill(*byte),
            Self::Remove(length) => drop(bytes.drain(stretch(length))),
            Self::Insert(noise) => drop(bytes.splice(at..at, noise.iter().copied())),
        }
    }
}

/// A block's worth of work: its CPU, the records lost before it, and the gaps between its own.
fn blocks() -> impl Strategy<Value = Vec<(u16, u32, Vec<u64>)>> {
    let lost = prop_oneof![3 => Just(0), 1 => 1..50u32];
    vec((0..CPUS, lost, vec(1..1u64 << 33, 1..6)), 1..30)
}

proptest! {
    #![proptest_config(Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn exactly_the_intact_blocks_are_reported(
        big_endian: bool,
        blocks in blocks(),
        damage in vec((Damage::any(), any::<prop::sample::Index>()), 1..4),
    ) {
        let mut builder = Builder::new();
        builder.schema.big_endian = big_endian;
        let probe = builder.static_probe("test", "p", &[("gap", LONG_LONG), ("magic", INT)]);
        let (mut time, mut made, mut records) = (0, 0, Vec::new());
        for (cpu, lost, gaps) in &blocks {
            builder.cpu(*cpu).lost(*lost);
            made += u64::from(*lost) + gaps.len() as u64;
            let lines = gaps.iter().map(|&gap| {
                time += gap;
                // A value that looks like the start of a frame must not mislead the search for one.
                builder.at(time).entry(probe, &[gap as i64, frame::MAGIC.into()]);
                format!("{time} p({gap}, {})", frame::MAGIC)
            });
            records.push(lines.collect::<Vec<_>>());
            builder.end_block();
        }
        let parts = builder.parts();
        let mut bytes = parts.concat();
        for (damage, at) in &damage {
            let at = at.index(bytes.len() + 1);
            damage.apply(&mut bytes, at);
        }
        let survival = |kind: u8| -> Vec<bool> {
            let of_kind = parts.iter().filter(|part| Frame::parse(part).is_some_and(|found| found.kind() == kind));
            of_kind.map(|part| memchr::memmem::find(&bytes, part).is_some()).collect()
        };

        let trace = match open(bytes.clone()) {
            Ok(trace) => trace,
            Err(error) => {
                let claims_a_newer_version = error.to_string().contains("format version") && bytes[8..10] != [1, 0];
                prop_assert!(claims_a_newer_version || !survival(frame::SCHEMA).contains(&true), "{error}");
                return Ok(());
            }
        };
        let (lost, reported): (Vec<_>, Vec<_>) = summary(&trace).into_iter().partition(|line| line.contains("lost"));
        let intact = records.iter().zip(survival(frame::BLOCK)).filter(|(_, survives)| *survives);
        prop_assert_eq!(&reported, &intact.flat_map(|(lines, _)| lines.clone()).collect::<Vec<_>>());

        let lost: u64 = lost.iter().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum();
        let accounted = lost + reported.len() as u64;
        if survival(frame::TAIL).contains(&false) {
            prop_assert!(accounted <= made);
        } else {
            prop_assert_eq!(accounted, made);
        }
        prop_assert_eq!(trace.warnings().is_empty(), bytes == parts.concat());
    }
}

#[test]
fn a_trace_survives_the_loss_of_its_header_and_first_schema() {
    let mut builder = Builder::new();
    builder.schema.big_endian = true;
    let f = builder.function("f", &[("n", INT)], None);
    let mut parts = builder.at(5).entry(f, &[1]).parts();
    let length = parts[0].len() + parts[1].len();
    parts[..2].iter_mut().for_each(|part| part.fill(0));
    let trace = open(parts.concat()).unwrap();
    assert_eq!(summary(&trace), ["5 f(1)"]);
    let warning = trace.warnings().concat();
    assert!(
        warning.contains(&format!("skipped {length} bytes in 1 place")),
        "{warning}"
    );
    assert!(
        warning.contains(&format!("bytes 0 to {}", length - 1)),
        "{warning}"
    );
}

#[test]
fn a_frame_is_found_wherever_a_long_stretch_of_damage_ends() {
    let mut builder = Builder::new();
    let f = builder.function("f", &[], None);
    let parts = builder.entry(f, &[]).parts();
    for length in frame::MAX_WORDS * 4 - 8..frame::MAX_WORDS * 4 + 4 {
        let mut parts = parts.clone();
        parts.insert(2, vec![0; length]);
        assert_eq!(
            summary(&open(parts.concat()).unwrap()),
            ["0 f()"],
            "{length}"
        );
    }
}
