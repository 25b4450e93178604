//! What a counter's width and direction mean for records and for the key.

use serde::Serialize;
use trace_buffer::format::record::Head;

use crate::schema::Clock;

/// The raw counter in records.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Counter {
    #[serde(skip)]
    pub clock: Clock,
    pub mask: u32,
    /// All ones if it counts down.
    pub flip: u32,
    /// The bits that count of the word above it, where there is one.
    pub high_mask: u32,
    /// The width of the code in a short head, or zero.
    pub code_bits: u32,
    /// How many low bits can change without the runtime being told.
    pub unkeyed_bits: u32,
    pub unkeyed_mask: u32,
    /// Whether the runtime has to see every wrap.
    pub needs_ticks: bool,
}

impl Counter {
    pub fn new(width: u32, counts_down: bool, rate: Option<u64>) -> Self {
        Self::in_head(Head::LONG, width, counts_down, rate)
    }

    pub fn in_head(head: Head, width: u32, counts_down: bool, rate: Option<u64>) -> Self {
        let low_bits = |bits: u32| ((1u64 << bits.min(32)) - 1) as u32;
        let needs_ticks = width <= 32;
        // A change in the top bits sends a record to the runtime, which is how that sees each wrap.
        let unkeyed_bits = match width {
            33.. => 32,
            24.. => width - 8,
            _ => width - 4,
        };
        let unkeyed_bits = unkeyed_bits.min(head.gap_bits());
        let longest_gap = |rate: u64| {
            let ticks = (1u128 << width) - (1 << unkeyed_bits);
            u64::try_from(ticks * 1_000_000_000 / u128::from(rate)).ok()
        };
        Self {
            clock: Clock {
                bits: width.min(32) as u8,
                counts_down,
                longest_gap_ns: rate.filter(|_| needs_ticks).and_then(longest_gap),
                code_bits: head.code_bits as u8,
            },
            code_bits: head.code_bits,
            mask: low_bits(width),
            flip: if counts_down { u32::MAX } else { 0 },
            high_mask: low_bits(width.saturating_sub(32)),
            unkeyed_bits,
            unkeyed_mask: low_bits(unkeyed_bits),
            needs_ticks,
        }
    }
}
