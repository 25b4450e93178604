//! The ring against a simple model: a list of everything that was made.

use std::boxed::Box;
use std::vec::Vec;

use super::*;
use crate::drain::{HEADER_WORDS, Position};
use crate::format::frame;
use crate::sync::join;

#[cfg(not(loom))]
#[path = "protocol.rs"]
mod protocol;

/// Loom can follow only its own atomics, so it gets the two steps in Rust.
#[cfg(loom)]
mod protocol {
    use super::*;

    pub fn has_room(ring: &Ring, at: *const Word, _: usize) -> bool {
        at < ring.fast.limit.load(Relaxed)
    }

    pub fn publish(_: &Layout, ring: &Ring, record: &[Word], header: u32, counter: u32) {
        record[0].set(header);
        record[1].set(counter);
        let end = record.as_ptr_range().end;
        ring.fast.cursor.store(end.cast_mut(), Release);
        let count = &ring.fast.count;
        count.store(count.load(Relaxed) + 1, Relaxed);
    }
}

/// A ring with a writer that acts as a shim does.
struct Rig {
    ring: Box<Ring>,
    layout: Layout,
    words: Vec<Word>,
    /// Whether its slow path is a board's, and not that of Linux.
    is_board: bool,
}

// SAFETY: the tests have one writer, and readers use only what `read.rs` offers.
unsafe impl Sync for Rig {}
// SAFETY: the pointers lead into `words`, which does not move with the rig.
unsafe impl Send for Rig {}

#[derive(Clone, Debug, PartialEq)]
struct Record {
    ticks: u64,
    task: u32,
    values: Vec<u32>,
}

impl Rig {
    fn new(blocks: u32, block_words: u32, overwrite: bool, bits: u32, counts_down: bool) -> Self {
        let layout = Layout {
            identity: 7,
            blocks,
            block_words,
            overwrite: overwrite.into(),
            counter_mask: u32::MAX >> (32 - bits),
            counter_flip: if counts_down { u32::MAX } else { 0 },
            unkeyed_mask: u32::MAX >> (32 - bits + 4),
            head: record::Head::LONG,
        };
        let words = (0..blocks * block_words).map(|_| Word::default()).collect();
        let rig = Self {
            ring: Box::default(),
            layout,
            words,
            is_board: false,
        };
        rig.buffer().attach(0);
        rig
    }

    #[cfg(not(loom))]
    fn on_board(mut self, code_bits: u32) -> Self {
        (self.is_board, self.layout.head.code_bits) = (true, code_bits);
        self.layout.unkeyed_mask &= u32::MAX >> (32 - self.layout.head.gap_bits());
        self
    }

    /// Returns whether there is now room at the cursor.
    fn make_room(&self, sample: &Sample, words: usize, _key_holds: bool) -> bool {
        #[cfg(not(loom))]
        if self.is_board {
            let (ring, identity) = (&*self.ring, self.layout.identity);
            let is_settled = ring.own.settled.get() == identity || self.buffer().settle(0, || true);
            let parts = (&self.layout, ring, &self.words[..]);
            let has_room = protocol::step(parts, sample, words, _key_holds);
            if has_room && !is_settled {
                self.buffer().mark_gaps(0);
            }
            return has_room;
        }
        self.buffer().reserve(&Ram, sample, 0, words).is_some()
    }

    fn buffer(&self) -> Buffer<'_> {
        // SAFETY: `words` has that many blocks.
        unsafe { Buffer::new(&self.ring, &self.layout, self.words.as_ptr()) }
    }

    fn sample(&self, ticks: u64, task: u32) -> Sample {
        Sample {
            counter: (ticks as u32 ^ self.layout.counter_flip) & self.layout.counter_mask,
            rate: [1, 0],
            context: [record::CONTEXT.into(), task, 0, 0, 0],
            ..Sample::default()
        }
    }

    /// The code says how many values there are, as a schema would.
    fn write(
        &self,
        Record {
            ticks,
            task,
            values,
        }: &Record,
    ) {
        let (fast, sample) = (&self.ring.fast, self.sample(*ticks, *task));
        let key = [
            (sample.counter & !self.layout.unkeyed_mask) as usize,
            *task as usize,
        ];
        let head = self.layout.head.words();
        let words = head + values.len();
        let mut cursor = fast.cursor.load(Relaxed);
        let limit = fast.limit.load(Relaxed);
        let key_holds = words <= inline_words(size_of::<usize>())
            && !limit.is_null()
            && key == [fast.key[0].get(), fast.key[1].get()];
        if !key_holds || !protocol::has_room(&self.ring, cursor, words) {
            fast.key
                .iter()
                .zip(key)
                .for_each(|(place, word)| place.set(word));
            if !self.make_room(&sample, words, key_holds) {
                return;
            }
            cursor = fast.cursor.load(Relaxed);
        }
        let start = (cursor.addr() - self.words.as_ptr().addr()) / size_of::<Word>();
        let block_words = self.layout.block_words as usize;
        assert!(
            start % block_words + words <= block_words,
            "a record runs over its block"
        );
        let record = &self.words[start..][..words];
        let places = record[head..].iter();
        places
            .zip(values)
            .for_each(|(place, &word)| place.set(word));
        let header = record::entry(values.len()).into();
        protocol::publish(&self.layout, &self.ring, record, header, sample.counter);
    }
}

/// A reader of drained pieces, written from `docs/format.md`.
#[derive(Default)]
struct Reader {
    position: Position,
    /// Each block's sequence number, and its words from `block::FIRST` on.
    blocks: Vec<(u32, Vec<u32>)>,
    made: u64,
}

impl Reader {
    fn drain(&mut self, rig: &Rig, pieces: usize) {
        for _ in 0..pieces {
            let Some(piece) = self.position.take(&rig.buffer()) else {
                return;
            };
            let (header, data) = piece.words().split_at(HEADER_WORDS);
            let (sequence, offset) = (header[2], header[3] as u16 as usize);
            if header[3] >> 16 == frame::TAIL.into() {
                self.made = join(data[0], data[1]);
            } else if offset == block::FIRST {
                self.blocks.push((sequence, data.to_vec()));
            } else {
                let (last, words) = self.blocks.last_mut().unwrap();
                assert_eq!((*last, block::FIRST + words.len()), (sequence, offset));
                words.extend(data);
            }
        }
    }

    /// Each whole record, with its number among all that were made.
    fn records(&self, layout: &Layout) -> Vec<(usize, Record)> {
        let mut records = Vec::new();
        for (_, words) in &self.blocks {
            let (mut number, mut rest) = (join(words[0], words[1]) as usize, &words[2..]);
            let (mut counter, mut ticks, mut task) = (0, None, None);
            while let [first, ..] = *rest {
                let (bits, head) = (layout.head.code_bits, layout.head.words());
                let code = Some(first % (1 << bits)).filter(|&code| code >= 15);
                let code = code.unwrap_or(first) as u16;
                let length = match code {
                    record::TIME => record::TIME_WORDS,
                    record::CONTEXT | record::LOST | record::COUNTER => 2,
                    record::RESET => 1,
                    code => head + record::probe(code),
                };
                let Some((item, after)) = rest.split_at_checked(length) else {
                    break;
                };
                let before = counter ^ layout.counter_flip;
                let mut count_on = |raw: u32| {
                    let step = (raw ^ layout.counter_flip).wrapping_sub(counter);
                    let step = step & layout.counter_mask;
                    counter = step.wrapping_add(counter);
                    ticks = ticks.map(|ticks: u64| ticks + u64::from(step));
                };
                match code {
                    record::TIME => {
                        counter = item[1] ^ layout.counter_flip;
                        ticks = Some(join(item[2], item[3]));
                    }
                    record::COUNTER => count_on(item[1]),
                    record::CONTEXT => task = Some(item[1]),
                    record::LOST => number += item[1] as usize,
                    record::RESET => {}
                    _ => {
                        count_on(layout.head.counter(before, item[head - 1]));
                        records.push((
                            number,
                            Record {
                                ticks: ticks.unwrap(),
                                task: task.unwrap(),
                                values: item[head..].to_vec(),
                            },
                        ));
                        number += 1;
                    }
                }
                rest = after;
            }
        }
        records
    }
}

#[cfg(not(loom))]
mod model {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[derive(Clone, Debug)]
    enum Step {
        /// The gap before it, in thousandths of the longest that can be measured.
        Record {
            gap: u64,
            task: u32,
            values: usize,
        },
        /// Time passes, with a tick in each half of a wrap.
        Idle {
            half_wraps: u64,
        },
        Drain {
            pieces: usize,
        },
        Interrupted,
    }

    fn step() -> impl Strategy<Value = Step> {
        let gap = prop_oneof![8 => 0..3u64, 1 => 0..1000u64];
        let task = prop_oneof![8 => Just(0), 1 => 0..3u32];
        let values =
            prop_oneof![8 => 0..4usize, 1 => 0..=longest_record(64) - record::HEADER_WORDS];
        prop_oneof![
            30 => (gap, task, values).prop_map(|(gap, task, values)| Step::Record { gap, task, values }),
            1 => (0..9u64).prop_map(|half_wraps| Step::Idle { half_wraps }),
            2 => (0..12usize).prop_map(|pieces| Step::Drain { pieces }),
            1 => Just(Step::Interrupted),
        ]
    }

    fn seeded() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::with_cases(500)
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_read_was_made_and_the_rest_is_counted(
            blocks in 2..6u32,
            overwrite: bool,
            bits in prop::sample::select(&[8, 16, 24, 32]),
            counts_down: bool,
            code_bits in prop::option::weighted(0.8, prop::sample::select(&[0, 7, 11])),
            steps in prop::collection::vec(step(), 0..300),
        ) {
            let rig = Rig::new(blocks, 64, overwrite, bits, counts_down);
            let rig = code_bits.into_iter().fold(rig, Rig::on_board);
            let longest_gap = u64::from(rig.layout.counter_mask - rig.layout.unkeyed_mask);
            let (mut reader, mut made, mut ticks) = (Reader::default(), Vec::new(), 0);
            for step in steps {
                match step {
                    Step::Record { gap, task, values } => {
                        ticks += longest_gap * gap / 1000;
                        let record = Record { ticks, task, values: std::vec![made.len() as u32; values] };
                        rig.write(&record);
                        made.push(Some(record));
                    }
                    // Only a board has a clock that needs this.
                    Step::Idle { .. } if !rig.is_board => {}
                    Step::Idle { half_wraps } => for _ in 0..half_wraps {
                        ticks += 1 << (bits - 1);
                        protocol::pass_time(&rig.layout, &rig.ring, &rig.sample(ticks, 0));
                    },
                    Step::Drain { pieces } => reader.drain(&rig, pieces),
                    Step::Interrupted if !made.is_empty() => {
                        rig.ring.count_interrupted();
                        made.push(None);
                    }
                    Step::Interrupted => {}
                }
            }
            reader.drain(&rig, usize::MAX);

            prop_assert_eq!(reader.made, made.len() as u64);
            let records = reader.records(&rig.layout);
            prop_assert!(records.is_sorted_by(|one, next| one.0 < next.0));
            for (number, record) in &records {
                prop_assert_eq!(Some(record), made[*number].as_ref());
            }
            let kept_end = if overwrite { records.last() } else { records.first() };
            let made_end = if overwrite { made.iter().flatten().last() } else { made.iter().flatten().next() };
            prop_assert_eq!(kept_end.map(|(_, record)| record), made_end);
        }

        #[test]
        fn garbage_after_a_reset_is_never_an_index(damage in prop::collection::vec((0..40usize, any::<u32>()), 0..4)) {
            let rig = Rig::new(4, 64, true, 32, false).on_board(0);
            let record = |number| Record { ticks: number, task: 0, values: std::vec![number as u32] };
            (0..100).for_each(|number| rig.write(&record(number)));
            let words = ptr::from_ref::<Ring>(&rig.ring).cast::<u32>().cast_mut();
            // SAFETY: a ring is at least 40 words of cells and atomics, for which any bits are valid.
            damage.iter().for_each(|&(index, word)| unsafe { words.add(index).write(word) });
            rig.buffer().recover(0);
            rig.ring.own.context.tell(&rig.sample(0, 0).context);
            (100..200).for_each(|number| rig.write(&record(number)));

            let mut reader = Reader::default();
            reader.drain(&rig, 1000);
            let values: Vec<_> = reader.records(&rig.layout).into_iter().map(|(_, record)| record.values[0]).collect();
            prop_assert!(values.len() > 30 && values.into_iter().rev().zip((0..200).rev()).all(|(read, made)| read == made));
        }
    }
}

#[cfg(loom)]
mod interleavings {
    use std::ops::Range;
    use std::sync::Arc;

    use super::*;

    /// Two records fill a block, so the fifth finds a ring of two full.
    fn writer_against_drainer(overwrite: bool) {
        let mut explorer = loom::model::Builder::new();
        explorer.preemption_bound = Some(1);
        explorer.max_branches = 10_000;
        explorer.check(move || {
            let rig = Arc::new(Rig::new(2, 35, overwrite, 32, false));
            let record = |number: usize| Record {
                ticks: number as u64,
                task: 0,
                values: Vec::new(),
            };
            let write = move |rig: &Rig, numbers: Range<usize>| {
                numbers.for_each(|number| rig.write(&record(number)))
            };
            // Each word that both threads touch doubles the work, so the drainer is left just a record.
            let mut reader = Reader::default();
            write(&rig, 0..1);
            reader.drain(&rig, 1);
            write(&rig, 1..4);
            let writer = loom::thread::spawn({
                let rig = Arc::clone(&rig);
                move || write(&rig, 4..6)
            });
            reader.drain(&rig, if overwrite { 1 } else { 2 });
            writer.join().unwrap();
            reader.drain(&rig, 8);

            assert_eq!(reader.made, 6);
            let records = reader.records(&rig.layout);
            assert!(
                records.len() >= 4
                    && records
                        .iter()
                        .all(|(number, read)| *read == record(*number))
            );
        });
    }

    #[test]
    fn a_drainer_never_reads_a_block_that_is_being_overwritten() {
        writer_against_drainer(true);
    }

    #[test]
    fn a_writer_reuses_only_blocks_that_were_drained() {
        writer_against_drainer(false);
    }
}
