//! The sizes of the structs that are declared both here and in generated C.
//!
//! Each side asserts its own declaration against these, so a change to one alone does not compile.

use core::mem::offset_of;

use crate::format::{block, frame, record};
use crate::ring::{MARKER_WORDS, Ring};

/// The size of a struct on any target.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pointers: usize,
    other_bytes: usize,
}

impl Size {
    /// In bytes, padding included, on a target with such pointers.
    pub const fn on(self, pointer_size: usize) -> usize {
        match self.pointers {
            0 => self.other_bytes,
            pointers => pointers * pointer_size + self.other_bytes.next_multiple_of(pointer_size),
        }
    }

    /// Whether `T` has this size.
    pub const fn is_of<T>(self) -> bool {
        size_of::<T>() == self.on(size_of::<usize>())
    }
}

macro_rules! sizes {
    ($($name:ident = $pointers:literal pointers + $bytes:literal bytes;)*) => {
        $(
            #[doc = concat!("`struct tld_", stringify!($name), "`, in lower case.")]
            pub const $name: Size = Size { pointers: $pointers, other_bytes: $bytes };
        )*
        /// Each with its name.
        pub const ALL: &[(&str, Size)] = &[$((stringify!($name), $name)),*];
    };
}

sizes! {
    SAMPLE = 0 pointers + 44 bytes;
    POSITION = 0 pointers + 16 bytes;
    COMMON_CONFIG = 3 pointers + 44 bytes;
    BOARD_CONFIG = 4 pointers + 0 bytes;
    FIELD = 1 pointers + 6 bytes;
    PROBE = 5 pointers + 3 bytes;
    CATALOG = 4 pointers + 0 bytes;
    SHELL_HOST = 3 pointers + 0 bytes;
    TABLE = 1 pointers + 20 bytes;
}

macro_rules! words {
    ($($name:literal = $($field:ident).+,)*) => {
        /// The members of `struct tld_ring` after its key, each with its offset from the first.
        pub const RING_WORDS: &[(&str, usize)] =
            &[$(($name, offset_of!(Ring, $($field).+) - offset_of!(Ring, shared))),*];
    };
}

words! {
    "identity" = shared.identity,
    "stream" = shared.stream,
    "opened" = shared.opened,
    "drained" = shared.drained,
    "drained_stream" = shared.drained_stream,
    "version" = shared.version,
    "first" = shared.first,
    "dropped" = shared.dropped,
    "interrupted" = shared.interrupted,
    "interrupted_marked" = shared.interrupted_marked,
    "ticks" = own.clock.ticks,
    "origin" = own.clock.origin,
    "told_ticks" = own.clock.told_ticks,
    "told_rate" = own.clock.told_rate,
    "counter" = own.clock.counter,
    "told_counter" = own.clock.told_counter,
    "slot" = own.slot,
    "settled" = own.settled,
    "context" = own.context,
}

/// The constants that `steps.h` needs of the format, without their `TLD_`.
pub const CONSTANTS: &[(&str, u32)] = &[
    ("FRAME_MAGIC", frame::MAGIC),
    ("AT_SHAPE", frame::SHAPE as u32),
    ("AT_IDENTITY", frame::IDENTITY as u32),
    ("AT_STREAM", block::STREAM as u32),
    ("AT_SEQUENCE", block::SEQUENCE as u32),
    ("AT_FIRST", block::FIRST as u32),
    ("AT_ITEMS", block::HEADER_WORDS as u32),
    ("SHAPE_UNUSED", frame::shape(frame::UNUSED, 0)),
    ("SHAPE_CLOSED", frame::shape(frame::BLOCK, 0)),
    ("SHAPE_OPEN", frame::shape(frame::BLOCK, 0) | frame::OPEN),
    ("TIME_MARKER", record::TIME as u32),
    ("COUNTER_MARKER", record::COUNTER as u32),
    ("MARKER_WORDS", MARKER_WORDS as u32),
];
