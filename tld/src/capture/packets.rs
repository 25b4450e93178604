//! Picks the drain's binary packets out of everything else that a console shows.

use trace_buffer::packet::{
    DISTANCES, END, ESCAPE, ESCAPE_BIT, MAX_WORDS, SHORT, START, difference_bytes, is_reserved,
};

/// Each word and the checksum may take five bytes, all escaped.
const MAX_BYTES: usize = START.len() + 10 * (MAX_WORDS + 1);

#[derive(Default)]
pub struct Packets {
    /// What came since a packet may have begun.
    held: Vec<u8>,
    /// Packets that began and did not end well.
    pub damaged: u64,
}

impl Packets {
    /// Takes the next byte, and gives the words of a packet that it ends if their checksum holds.
    /// Whatever belongs to no packet is added to `other`.
    pub fn feed(&mut self, byte: u8, other: &mut Vec<u8>) -> Option<Vec<u32>> {
        let fits = match START.get(self.held.len()) {
            Some(&wanted) => byte == wanted,
            None => (byte == ESCAPE || !is_reserved(byte)) && self.held.len() < MAX_BYTES,
        };
        if fits {
            self.held.push(byte);
            return None;
        }
        let body = self.held.get(START.len()..).filter(|_| byte == END);
        if let Some(words) = body.and_then(decode) {
            self.held.clear();
            return Some(words);
        }
        self.release(other);
        (if byte == START[0] {
            &mut self.held
        } else {
            other
        })
        .push(byte);
        None
    }

    /// Gives up on the packet that may have begun.
    pub fn release(&mut self, other: &mut Vec<u8>) {
        self.damaged += u64::from(self.held.len() >= START.len());
        other.append(&mut self.held);
    }
}

fn decode(escaped: &[u8]) -> Option<Vec<u32>> {
    let (mut bytes, mut body) = (escaped.iter(), Vec::with_capacity(escaped.len()));
    while let Some(&byte) = bytes.next() {
        body.push(match byte {
            ESCAPE => bytes.next()? ^ ESCAPE_BIT,
            _ => byte,
        });
    }
    let (mut rest, check) = body.split_last_chunk()?;
    if crc32c::crc32c(rest).to_le_bytes() != *check {
        return None;
    }
    let (mut words, mut distance) = (Vec::<u32>::new(), 0);
    while let Some(&first) = rest.split_off_first() {
        let mut difference = u32::from(first & !SHORT);
        if first & SHORT == 0 {
            distance = usize::from(first) % DISTANCES;
            let bytes = rest.split_off(..difference_bytes(first))?.iter();
            difference = bytes.rfold(0, |number, &byte| number << 8 | u32::from(byte));
        }
        let earlier = match distance {
            0 => 0,
            _ => words[words.len().checked_sub(distance)?],
        };
        words.push(earlier.wrapping_add(difference >> 1 ^ (difference & 1).wrapping_neg()));
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use trace_buffer::drain::{DATA_WORDS, HEADER_WORDS, Piece};
    use trace_buffer::format::{block, frame};
    use trace_buffer::packet::Encoder;

    use super::*;

    /// The packets of one block that has these words.
    fn encode(words: &[u32]) -> Vec<u8> {
        let offsets = (block::FIRST..).step_by(DATA_WORDS);
        let mut pieces = words.chunks(DATA_WORDS).zip(offsets).map(|(data, offset)| {
            let mut piece = Piece::new(0x1234_5678, 0, 3, frame::BLOCK, offset);
            piece.extend(data.iter().copied());
            piece
        });
        let (mut encoder, mut bytes) = (Encoder::NEW, Vec::new());
        loop {
            encoder.step(|| pieces.next());
            match encoder.bytes() {
                [] => return bytes,
                more => bytes.extend(more),
            }
        }
    }

    fn split(console: &[u8]) -> (Vec<Vec<u32>>, Vec<u8>) {
        let (mut packets, mut other) = (Packets::default(), Vec::new());
        let feed = |&byte| packets.feed(byte, &mut other);
        let found = console.iter().filter_map(feed).collect();
        packets.release(&mut other);
        (found, other)
    }

    #[test]
    fn the_example_in_the_specification_holds() {
        let bytes = encode(&[16, 1000, 16, 1001, 16, 1006]);
        let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let specification = include_str!("../../../docs/format.md");
        assert!(specification.contains(&hex.join(" ")), "{}", hex.join(" "));
    }

    fn words() -> impl Strategy<Value = Vec<u32>> {
        let word = prop_oneof![0..300u32, 0..70_000u32, any::<u32>(), Just(u32::MAX)];
        prop::collection::vec(word, 1..600)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_word_arrives_and_all_else_is_kept(
            words in words(),
            noise in prop::collection::vec(prop::sample::select(&[START[0], START[1], END, ESCAPE, b'\n', b'a'][..]), 0..12),
        ) {
            let (found, other) = split(&[&noise[..], &encode(&words), &noise].concat());
            let data: Vec<u32> = found.iter().flat_map(|packet| &packet[HEADER_WORDS..]).copied().collect();
            prop_assert_eq!(data, words);
            prop_assert_eq!(other, noise.repeat(2));
        }

        #[test]
        fn a_changed_byte_costs_its_packet_and_no_other(words in words(), at: prop::sample::Index, flip in 1..=255u8) {
            let mut bytes = encode(&words);
            let (whole, _) = split(&bytes);
            *at.get_mut(&mut bytes) ^= flip;
            let (found, _) = split(&bytes);
            prop_assert_eq!(found.len(), whole.len() - 1);
            prop_assert!(found.iter().all(|packet| whole.contains(packet)));
        }
    }
}
