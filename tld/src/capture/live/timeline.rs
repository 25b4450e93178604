//! Makes one trace of all the runs that a watch sees, and decodes the very bytes that it saves.
//!
//! After a reset the firmware counts blocks, records and time from zero again. Here they go on from
//! where the last run ended, after a block that marks the reset.

use std::collections::BTreeMap;

use trace_buffer::format::{block, frame, record};
use trace_buffer::ring::Totals;

use crate::capture::blocks::{Blocks, Fit, Part, Piece};
use crate::capture::file::{Order, TraceFile};
use crate::decode::{Live, Trace};
use crate::error::Result;

const NS_PER_SECOND: u64 = 1_000_000_000;

/// The bytes of a piece at the start of a block, before its items: the count of earlier records.
const COUNT_BYTES: usize = 4 * (block::HEADER_WORDS - block::FIRST);

pub struct Timeline<'a> {
    pub live: Live<'a>,
    order: Order,
    /// A Linux program is never reset.
    is_board: bool,
    file: Option<TraceFile<'a>>,
    /// As the firmware sent them in this run.
    blocks: Blocks,
    streams: BTreeMap<u32, Stream>,
    tables: Vec<u8>,
    /// When this run began.
    origin_ns: u64,
}

#[derive(Default)]
struct Stream {
    /// The blocks and the records of earlier runs.
    earlier_blocks: u32,
    earlier_records: u64,
    /// The most that a tail has told of, earlier runs included.
    made: u64,
    current: Option<Block>,
}

struct Block {
    /// In this run.
    sequence: u32,
    /// From [`block::FIRST`] on. The first `decoded` of them are as they will be saved.
    bytes: Vec<u8>,
    decoded: usize,
}

impl<'a> Timeline<'a> {
    pub fn new(trace: &'a Trace, file: Option<TraceFile<'a>>) -> Self {
        let schema = &trace.schema;
        Self {
            live: Live::new(trace),
            order: Order::of(schema),
            is_board: schema.rings.cpus > 0,
            file,
            blocks: Blocks::new(schema.rings.blocks),
            streams: BTreeMap::new(),
            tables: Vec::new(),
            origin_ns: 0,
        }
    }

    pub fn take(&mut self, part: Part) {
        match part {
            Part::Piece(piece) => self.piece(&piece),
            Part::Tail(totals) => {
                let stream = self.streams.entry(totals.stream).or_default();
                stream.made = (stream.made).max(stream.earlier_records.saturating_add(totals.made));
            }
            Part::Tables(bytes) => self.tables = bytes,
            Part::Reset => {
                self.blocks.clear();
                self.start_next_run();
            }
        }
    }

    pub fn flush(&mut self) {
        self.file.iter_mut().for_each(TraceFile::flush);
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    /// Whether a tail has counted records that come after all those which have arrived.
    pub fn has_unplaced_loss(&self) -> bool {
        let mut streams = self.streams.iter();
        streams.any(|(&id, stream)| stream.made > self.live.reached(id).0)
    }

    /// Saves the trace with `note`.
    pub fn end(&mut self, note: &str) -> Result<()> {
        for id in self.end_run() {
            let stream = &self.streams[&id];
            let tail = Totals {
                stream: id,
                blocks: stream.earlier_blocks,
                made: stream.made,
                lost: 0,
            };
            self.live.end(id, tail.made);
            self.file.iter_mut().for_each(|file| file.tail(&tail));
        }
        let Some(mut file) = self.file.take() else {
            return Ok(());
        };
        if !self.tables.is_empty() {
            file.chunks(frame::TABLES, 0, &self.tables);
        }
        file.finish(note)
    }

    fn piece(&mut self, piece: &Piece) {
        if self.is_board && self.is_from_the_past(piece) {
            self.take(Part::Reset);
        }
        match self.blocks.add(piece) {
            Fit::Stranded => return,
            Fit::NextRun if self.is_board => self.start_next_run(),
            Fit::NextRun | Fit::Fitted => {}
        }
        let id = piece.stream;
        let current = self.streams.entry(id).or_default().current.as_ref();
        let unread = self
            .blocks
            .of(id, current.map_or(0, |block| block.sequence));
        let unread: Vec<_> = unread
            .map(|(sequence, bytes)| (sequence, bytes.to_owned()))
            .collect();
        for (sequence, bytes) in unread {
            self.read(id, sequence, &bytes);
        }
        while self.blocks.retire(id).is_some() {}
    }

    /// Whether `piece` starts a later block with an earlier count or time. Then the target was reset
    /// while nothing came from it, and has since made more blocks than in its last run.
    fn is_from_the_past(&self, piece: &Piece) -> bool {
        let Some(stream) = self.streams.get(&piece.stream) else {
            return false;
        };
        let is_later = |current: &Block| current.sequence < piece.sequence;
        if piece.offset != block::FIRST || !stream.current.as_ref().is_some_and(is_later) {
            return false;
        }
        let (made, time_ns) = self.live.reached(piece.stream);
        let first = self.order.pair(&piece.bytes, 0);
        let marker = piece.bytes.get(COUNT_BYTES..).unwrap_or_default();
        let begun_ns = self.shifted_time(marker).and_then(|(ticks, rate)| {
            (u128::from(ticks) * u128::from(NS_PER_SECOND)).checked_div(rate.into())
        });
        first.is_some_and(|first| first.saturating_add(stream.earlier_records) < made)
            || begun_ns.is_some_and(|begun_ns| begun_ns < time_ns.into())
    }

    /// Decodes what is new in `sent`, which is all that has come of a block from [`block::FIRST`] on.
    fn read(&mut self, id: u32, sequence: u32, sent: &[u8]) {
        let Some(first) = self.order.pair(sent, 0) else {
            return;
        };
        let stream = self.streams.entry(id).or_default();
        let first = first.saturating_add(stream.earlier_records);
        let mut block = match stream.current.take() {
            Some(block) if block.sequence == sequence => block,
            earlier => {
                earlier.inspect(|earlier| self.save(id, earlier));
                self.live.begin(id, first);
                Block {
                    sequence,
                    bytes: self.order.words(&Order::halves(first)),
                    decoded: COUNT_BYTES,
                }
            }
        };
        (block.bytes).extend(sent.get(block.bytes.len()..).unwrap_or_default());
        while let Some((code, length)) = self.live.measure(&block.bytes[block.decoded..]) {
            let item = &mut block.bytes[block.decoded..][..length];
            if let Some((ticks, _)) = self.shifted_time(item) {
                item[8..16].copy_from_slice(&self.order.words(&Order::halves(ticks)));
            }
            if !self.live.read(id, code, item) {
                break;
            }
            block.decoded += length;
        }
        self.streams.entry(id).or_default().current = Some(block);
    }

    /// If `item` is a time marker of this run, its ticks since the first run began, and its rate.
    fn shifted_time(&self, item: &[u8]) -> Option<(u64, u64)> {
        (self.order.word(item, 0)? as u16 == record::TIME).then_some(())?;
        let (ticks, rate) = (self.order.pair(item, 2)?, self.order.pair(item, 4)?);
        let origin = (u128::from(self.origin_ns) * u128::from(rate)).div_ceil(NS_PER_SECOND.into());
        Some((ticks.saturating_add(origin.try_into().ok()?), rate))
    }

    fn save(&mut self, id: u32, block: &Block) {
        let sequence = (self.streams[&id].earlier_blocks).saturating_add(block.sequence);
        if let Some(file) = &mut self.file {
            file.frame(frame::BLOCK, &[id, sequence], &block.bytes[..block.decoded]);
        }
    }

    /// Saves each stream's last block, counts this run among the earlier ones, and lists the streams.
    fn end_run(&mut self) -> Vec<u32> {
        let ids: Vec<u32> = self.streams.keys().copied().collect();
        ids.iter().for_each(|&id| self.end_stream(id));
        ids
    }

    fn end_stream(&mut self, id: u32) {
        let last = self.streams.entry(id).or_default().current.take();
        last.as_ref().inspect(|last| self.save(id, last));
        let (stream, (made, time_ns)) =
            (self.streams.entry(id).or_default(), self.live.reached(id));
        let blocks = last.map_or(0, |last| last.sequence.saturating_add(1));
        stream.earlier_blocks = stream.earlier_blocks.saturating_add(blocks);
        stream.made = stream.made.max(made);
        stream.earlier_records = stream.made;
        self.origin_ns = self.origin_ns.max(time_ns);
    }

    fn start_next_run(&mut self) {
        let Some(&id) = self.end_run().first() else {
            return;
        };
        // A reader merges streams by time, and must find the reset between the two runs.
        self.origin_ns = self.origin_ns.saturating_add(1);
        let rate = NS_PER_SECOND as u32;
        let markers = [
            &[0, 0][..],
            &[record::TIME.into(), 0, 0, 0, rate, 0],
            &[u32::from(record::CONTEXT) | id << 16, 0],
            &[record::RESET.into()],
        ];
        self.read(id, 0, &self.order.words(&markers.concat()));
        self.end_stream(id);
        self.origin_ns = self.origin_ns.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::decode::EventKind;
    use crate::decode::builder::Builder;

    fn board() -> Trace {
        let mut builder = Builder::new();
        builder.schema.probes.clear();
        builder.static_probe("test", "mark", &[]);
        (builder.schema.rings.cpus, builder.schema.rings.blocks) = (1, 4);
        builder.open()
    }

    /// A block with one record, at `ns`.
    fn block(trace: &Trace, sequence: u32, first: u32, ns: u32) -> Part {
        let items = [
            &[first, 0][..],
            &[record::TIME.into(), 0, ns, 0, NS_PER_SECOND as u32, 0],
            &[record::CONTEXT.into(), 0],
            &[record::entry(0).into(), 0],
        ];
        Part::Piece(Piece {
            stream: 0,
            sequence,
            offset: block::FIRST,
            bytes: Order::of(&trace.schema).words(&items.concat()),
        })
    }

    fn show(trace: &Trace, parts: impl IntoIterator<Item = Part>) -> Vec<String> {
        let (mut timeline, mut shown) = (Timeline::new(trace, None), Vec::new());
        parts.into_iter().for_each(|part| timeline.take(part));
        timeline.end("").unwrap();
        timeline.live.release(true, &mut |event| {
            shown.push(match event.kind {
                EventKind::Record(_) => event.time_ns.to_string(),
                EventKind::Lost(count) => format!("lost {count}"),
                EventKind::Reset | EventKind::Pause => "reset".into(),
            });
        });
        shown
    }

    #[test]
    fn a_reset_in_a_gap_shows_if_the_count_or_the_time_goes_back() {
        let trace = &board();
        for (first, ns, expected) in [
            (20, 900, &["lost 9", "900"][..]),
            (20, 100, &["reset", "lost 20", "602"]),
            (5, 900, &["reset", "lost 5", "1402"]),
        ] {
            let shown = show(
                trace,
                [block(trace, 2, 10, 500), block(trace, 9, first, ns)],
            );
            assert_eq!(shown, [&["lost 10", "500"], expected].concat());
        }
    }

    #[test]
    fn what_a_run_had_not_sent_is_lost_before_its_reset() {
        let trace = &board();
        let tail = Part::Tail(Totals {
            made: 4,
            ..Totals::default()
        });
        let parts = [
            block(trace, 0, 0, 500),
            tail,
            Part::Reset,
            block(trace, 0, 0, 500),
        ];
        assert_eq!(show(trace, parts), ["500", "lost 3", "reset", "1002"]);
    }

    fn any_part() -> impl Strategy<Value = Part> {
        let word = || prop_oneof![4 => 0..18u32, 1 => Just(u32::MAX), 1 => any::<u32>()];
        let piece = (
            word(),
            word(),
            5..12usize,
            prop::collection::vec(word(), 0..30),
        )
            .prop_map(|(stream, sequence, offset, words)| {
                let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                Part::Piece(Piece {
                    stream: stream % 3,
                    sequence,
                    offset,
                    bytes,
                })
            });
        let tail = (0..3u32, any::<u64>()).prop_map(|(stream, made)| {
            Part::Tail(Totals {
                stream,
                made,
                ..Totals::default()
            })
        });
        prop_oneof![10 => piece, 1 => tail, 1 => (0..1).prop_map(|_| Part::Reset)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn after_any_nonsense_the_next_run_shows(parts in prop::collection::vec(any_part(), 0..30)) {
            let trace = &board();
            let next_run = [Part::Reset, block(trace, 0, 0, 0)];
            let shown = show(trace, parts.into_iter().chain(next_run));
            prop_assert!(shown.iter().any(|event| event.parse::<u64>().is_ok()));
        }
    }
}
