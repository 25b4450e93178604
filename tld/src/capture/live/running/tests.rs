//! The reader against the real writer, which runs between any two words that are read.

use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trace_buffer::ring::{self, Buffer, Ram, Sample, Word};

use super::*;
use crate::capture::live::timeline::Timeline;
use crate::decode::builder::Builder;
use crate::decode::{EventKind, Trace};
use crate::schema::TypeKind;

const BLOCKS: u32 = 3;
const BLOCK_WORDS: u32 = 48;

/// Its records hold their own number.
struct Board<'a> {
    buffer: Buffer<'a>,
    made: u32,
    /// How many records are made before each word that is read.
    pace: &'a mut dyn Iterator<Item = u32>,
}

impl Board<'_> {
    fn record(&mut self) {
        let sample = Sample {
            counter: self.made,
            rate: [1_000_000_000, 0],
            context: [record::CONTEXT.into(), 0, 0, 0, 0],
            ..Sample::default()
        };
        let words = [record::entry(0).into(), self.made, self.made];
        if let Some(place) = self.buffer.reserve(&Ram, &sample, 0, words.len()) {
            // SAFETY: `reserve` has made room for these words.
            let room = unsafe { std::slice::from_raw_parts(place.as_ptr(), words.len()) };
            room.iter()
                .zip(words)
                .for_each(|(place, word)| place.set(word));
            let fast = &self.buffer.ring.fast;
            fast.cursor
                .store(room.as_ptr_range().end.cast_mut(), Relaxed);
            fast.count.fetch_add(1, Relaxed);
        }
        self.made += 1;
    }

    fn word_at(&mut self, address: u64) -> &Word {
        (0..self.pace.next().unwrap_or(0)).for_each(|_| self.record());
        // SAFETY: the layout has the exposed addresses of the ring and its blocks, which are all words.
        unsafe { &*std::ptr::with_exposed_provenance(address as usize) }
    }
}

impl Memory for Board<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()> {
        for (bytes, address) in into.chunks_mut(4).zip((address..).step_by(4)) {
            bytes.copy_from_slice(&self.word_at(address).get().to_ne_bytes());
        }
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        for (bytes, address) in bytes.as_chunks().0.iter().zip((address..).step_by(4)) {
            self.word_at(address).set(u32::from_ne_bytes(*bytes));
        }
        Ok(())
    }
}

fn empty_trace(mode: Mode) -> Trace {
    let mut builder = Builder::new();
    let number = builder.add_type("unsigned", 4, TypeKind::Integer { signed: false });
    builder.schema.probes.clear();
    builder.static_probe("test", "record", &[("number", number)]);
    let schema = &mut builder.schema;
    (schema.big_endian, schema.pointer_size) =
        (cfg!(target_endian = "big"), size_of::<usize>() as u8);
    let rings = &mut schema.rings;
    (rings.mode, rings.cpus, rings.blocks, rings.block_words) = (mode, 1, BLOCKS, BLOCK_WORDS);
    builder.open()
}

fn addresses<T: ?Sized>(value: &T) -> std::ops::Range<u64> {
    let start = (&raw const *value).expose_provenance() as u64;
    start..start + size_of_val(value) as u64
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_record_shown_is_true_and_the_rest_are_counted(
        overwrites: bool,
        pace in prop::collection::vec(prop_oneof![1000 => Just(0), 10 => Just(1), 2 => 0..12u32, 1 => 0..60u32], 8000),
    ) {
        let trace = empty_trace(if overwrites { Mode::Overwrite } else { Mode::Stream });
        let state = Box::<ring::Ring>::default();
        let words: Vec<_> = (0..BLOCKS * BLOCK_WORDS).map(|_| Word::default()).collect();
        let layout = Layout {
            schema: &trace.schema,
            rings: addresses(&*state),
            blocks: addresses(&words[..]),
            tables: 0..0,
            config: None,
        };
        let shape = ring::Layout {
head: record::Head::LONG,
            overwrite: overwrites.into(),
            counter_mask: u32::MAX,
            ..layout.ring(&[], &[], 0).layout
        };
        // SAFETY: `words` has that many blocks.
        let buffer = unsafe { Buffer::new(&state, &shape, words.as_ptr()) };
        buffer.attach(0);
        let mut board = Board { buffer, made: 0, pace: &mut pace.into_iter() };

        let (mut rings, mut timeline) = (Rings::new(&layout), Timeline::new(&trace, None));
        let mut has_changed = true;
        while has_changed || board.pace.size_hint().0 > 0 {
            has_changed = rings.poll(&mut board, &mut |part| timeline.take(part)).unwrap();
            has_changed |= rings.poll(&mut board, &mut |part| timeline.take(part)).unwrap();
        }
        timeline.end("").unwrap();
        let (mut next, mut kept) = (0, 0);
        timeline.live.release(true, &mut |event| match event.kind {
            EventKind::Record(record) => {
                assert_eq!((u64::from(record.word(0)), event.time_ns), (next, next));
                (next, kept) = (next + 1, kept + 1);
            }
            EventKind::Lost(count) => next += count,
            EventKind::Pause | EventKind::Reset => panic!("there was neither a pause nor a reset"),
        });
        prop_assert_eq!(next, u64::from(board.made));
        // More than the ring holds at the end.
        prop_assert!(kept > 3 * 8);
    }
}
