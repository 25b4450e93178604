//! Splits what a console shows into the parts of a trace, as lines or packets, and all the rest.

use std::collections::BTreeMap;

use trace_buffer::drain::HEADER_WORDS;
use trace_buffer::format::frame;
use trace_buffer::ring::Totals;

use super::blocks::{Part, Piece};
use super::file::Order;
use super::lines::Lines;
use super::packets::Packets;
use crate::error::Warning;
use crate::schema::Schema;

pub struct Drained<'a> {
    schema: &'a Schema,
    lines: Lines,
    packets: Packets,
    /// For each stream, the block and the offset at which its last packet ended.
    sent_to: BTreeMap<u32, (u32, usize)>,
    /// The start of a script's tables.
    tables: Vec<u8>,
    /// Whether any line or packet has been this image's.
    pub has_ours: bool,
    /// The identity of another image that has lines or packets here.
    pub foreign: Option<u32>,
}

impl<'a> Drained<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            lines: Lines::default(),
            packets: Packets::default(),
            sent_to: BTreeMap::new(),
            tables: Vec::new(),
            has_ours: false,
            foreign: None,
        }
    }

    /// Adds whatever is not part of the trace to `other`, which `take` gets with each part, so that it
    /// can show the two in the order in which they came.
    pub fn feed(
        &mut self,
        bytes: &[u8],
        other: &mut Vec<u8>,
        mut take: impl FnMut(&mut Vec<u8>, Part),
    ) {
        let (mut text, order) = (Vec::new(), Order::of(self.schema));
        for &byte in bytes {
            let packet = self.packets.feed(byte, &mut text);
            if let Some(part) = packet.and_then(|words| self.part(&order.words(&words))) {
                if matches!(&part, Part::Piece(piece) if self.goes_back(piece)) {
                    take(other, Part::Reset);
                }
                take(other, part);
            }
            for byte in text.drain(..) {
                let line = self.lines.feed(byte, other);
                if let Some(part) = line.and_then(|line| self.part(&line)) {
                    take(other, part);
                }
            }
        }
    }

    /// Whether all that is held back could as well be a shell's prompt.
    pub fn holds_a_prompt(&self) -> bool {
        self.lines.holds_a_prompt()
    }

    /// Gives up on the line or packet that may have begun.
    pub fn release(&mut self, other: &mut Vec<u8>) {
        self.lines.release(other);
        self.packets.release(other);
    }

    /// Lines and packets that began and did not end well.
    pub fn damaged(&self) -> u64 {
        self.lines.damaged + self.packets.damaged
    }

    /// `stranded` is how many good ones followed a gap in their block.
    pub fn warn_of_damage(&self, stranded: u64) {
        let damaged = self.damaged();
        if self.has_ours && damaged + stranded > 0 {
            Warning::new(format!("pieces of the trace were skipped: {damaged} damaged, and {stranded} that follow a gap in their block"))
                .note("their records count as lost")
                .warn();
        }
    }

    /// Only the drain sends packets, and it repeats nothing until it is reset. Even then a ring in
    /// no-init RAM goes on, and marks the reset itself.
    fn goes_back(&mut self, piece: &Piece) -> bool {
        let goes_back = self.sent_to.get(&piece.stream) > Some(&(piece.sequence, piece.offset));
        if goes_back {
            self.sent_to.clear();
        }
        let end = piece.offset + piece.bytes.len() / 4;
        self.sent_to.insert(piece.stream, (piece.sequence, end));
        goes_back && !self.schema.rings.noinit
    }

    /// `bytes` are the words of a line or a packet, in the target's order.
    fn part(&mut self, bytes: &[u8]) -> Option<Part> {
        let word = |index| Order::of(self.schema).word(bytes, index);
        let pair = |index| Order::of(self.schema).pair(bytes, index);
        let [identity, stream, sequence, place] = [word(0)?, word(1)?, word(2)?, word(3)?];
        if identity != self.schema.identity {
            self.foreign = Some(identity);
            return None;
        }
        self.has_ours = true;
        let data = &bytes[4 * HEADER_WORDS..];
        match (place >> 16) as u8 {
            frame::BLOCK => Some(Part::Piece(Piece {
                stream,
                sequence,
                offset: usize::from(place as u16),
                bytes: data.to_owned(),
            })),
            frame::TAIL => Some(Part::Tail(Totals {
                stream,
                blocks: sequence,
                made: pair(HEADER_WORDS)?,
                lost: pair(HEADER_WORDS + 2)?,
            })),
            frame::TABLES => self.tables(stream, sequence, data),
            _ => None,
        }
    }

    /// Adds `bytes` at word `position` of tables that have `words` in all, unless that leaves a gap.
    fn tables(&mut self, words: u32, position: u32, bytes: &[u8]) -> Option<Part> {
        if position == 0 {
            self.tables.clear();
        }
        if self.tables.len() != position as usize * 4 {
            return None;
        }
        self.tables.extend(bytes);
        (self.tables.len() == words as usize * 4).then(|| Part::Tables(self.tables.clone()))
    }
}
