//! Version 2 of the wire format, as `docs/format.md` specifies it.
//!
//! Everything is counted in 32-bit words of the target's byte order. A block in a ring is laid out
//! as it is in a trace file, so saving one only fills in its length and checksum.

/// The version of the wire format and the trace file.
pub const VERSION: u16 = 2;

/// The first bytes of a trace file.
pub const FILE_MAGIC: [u8; 8] = *b"\x89TLD\r\n\x1a\n";

/// The size of the header that [`file_header`] makes.
pub const FILE_HEADER_BYTES: usize = 16;

/// The start of a trace file.
pub const fn file_header(big_endian: bool, pointer_size: u8) -> [u8; FILE_HEADER_BYTES] {
    let [a, b, c, d, e, f, g, h] = FILE_MAGIC;
    let [low, high] = VERSION.to_le_bytes();
    let order = if big_endian { b'B' } else { b'L' };
    [
        a,
        b,
        c,
        d,
        e,
        f,
        g,
        h,
        low,
        high,
        order,
        pointer_size,
        0,
        0,
        0,
        0,
    ]
}

/// What follows the file header: self-contained frames, each of which can be found and checked
/// whatever happened to its neighbours.
pub mod frame {
    /// The first word of every frame.
    pub const MAGIC: u32 = 0xF17D_1D01;

    /// Word index of the CRC-32C of everything from [`SHAPE`] to the end of the frame.
    pub const CHECK: usize = 1;
    /// Word index of the kind, flags and length: see [`shape`].
    pub const SHAPE: usize = 2;
    /// Word index of the identity of the traced image.
    pub const IDENTITY: usize = 3;
    /// The words that every frame starts with.
    pub const HEADER_WORDS: usize = 4;
    /// The longest frame, header included.
    pub const MAX_WORDS: usize = 16 * 1024;

    /// Records: see [`block`](super::block).
    pub const BLOCK: u8 = 1;
    /// How a stream ends: see [`tail`](super::tail).
    pub const TAIL: u8 = 2;
    /// A [`chunk`](super::chunk) of the schema's JSON text.
    pub const SCHEMA: u8 = 3;
    /// A [`chunk`](super::chunk) of read-only data, at its address on the target.
    pub const READ_ONLY: u8 = 4;
    /// A [`chunk`](super::chunk) of a script's variables and tables.
    pub const TABLES: u8 = 5;
    /// A [`chunk`](super::chunk) of text that says how the run ended. It marks a finished file.
    pub const END: u8 = 6;
    /// Room that holds nothing. It has no checksum.
    pub const UNUSED: u8 = 7;
    /// A [`chunk`](super::chunk) of JSON that names addresses. The host adds it.
    pub const NAMES: u8 = 8;
    /// A [`chunk`](super::chunk) that says where a process had its schema, and so where it was loaded.
    pub const SCHEMA_ADDRESS: u8 = 9;
    /// A [`chunk`](super::chunk) that describes the fault which ended a process, in place of an [`END`].
    pub const SIGNAL: u8 = 10;

    /// Set in the shape of a frame that is still being written, and so has no checksum.
    pub const OPEN: u32 = 0x00A5_0000;

    /// The [`SHAPE`] word of a finished frame of `words` words, header included.
    pub const fn shape(kind: u8, words: usize) -> u32 {
        (kind as u32) << 24 | words as u32
    }

    /// The kind in a [`SHAPE`] word.
    pub const fn kind(shape: u32) -> u8 {
        (shape >> 24) as u8
    }

    /// The flags in a [`SHAPE`] word: zero or [`OPEN`].
    pub const fn flags(shape: u32) -> u32 {
        shape & 0x00FF_0000
    }

    /// The length in a [`SHAPE`] word.
    pub const fn words(shape: u32) -> usize {
        (shape & 0xFFFF) as usize
    }
}

/// Word indices in a block. A 64-bit number is two words, the low one first.
pub mod block {
    /// The stream that the block belongs to.
    pub const STREAM: usize = 4;
    /// The block's number in its stream, from 0.
    pub const SEQUENCE: usize = 5;
    /// How many records the stream made before this block, kept or lost (64 bits).
    pub const FIRST: usize = 6;
    /// Where the records start.
    pub const HEADER_WORDS: usize = 8;
}

/// Word indices in a tail.
pub mod tail {
    /// The stream that it ends.
    pub const STREAM: usize = 4;
    /// How many blocks the stream made.
    pub const BLOCKS: usize = 5;
    /// How many records the stream made, kept or lost (64 bits).
    pub const MADE: usize = 6;
    /// How many of those were lost after the last record of the last block (64 bits).
    pub const LOST: usize = 8;
    /// The length of a tail.
    pub const WORDS: usize = 10;
}

/// Word indices in a chunk: a run of bytes out of something larger.
pub mod chunk {
    /// The offset or address of the first byte (64 bits).
    pub const POSITION: usize = 4;
    /// How many bytes this chunk holds.
    pub const LENGTH: usize = 6;
    /// How many bytes the whole has. Zero for read-only data.
    pub const TOTAL: usize = 7;
    /// Where the bytes start. They are padded with zeros to a whole word.
    pub const HEADER_WORDS: usize = 8;
    /// The most bytes that writers put in one chunk.
    pub const MAX_BYTES: usize = 4096 - HEADER_WORDS * 4;
}

/// The contents of a block. Each item starts with a word whose low bits are a code.
pub mod record {
    /// Nothing follows in this block.
    pub const END: u16 = 0;
    /// Marker: the raw counter, the ticks that it stands for (64 bits), ticks a second (64 bits).
    pub const TIME: u16 = 1;
    /// Marker: the task. The high half of the first word is the CPU and [`IN_INTERRUPT`].
    pub const CONTEXT: u16 = 2;
    /// Marker: as [`CONTEXT`], then the current priority, the real priority and the task's state.
    pub const TASK_CONTEXT: u16 = 3;
    /// Marker: how many records were lost here (32 bits).
    pub const LOST: u16 = 4;
    /// Marker: recording was off here, so calls began and ended unseen.
    pub const PAUSE: u16 = 5;
    /// Marker: the target was reset here. How long that took is not known.
    pub const RESET: u16 = 6;
    /// Marker: the raw counter, after a gap that a short head cannot span.
    pub const COUNTER: u16 = 7;
    /// Marker: what a task or one of a kernel's objects is called. See [`name`](super::name).
    pub const NAME: u16 = 8;
    /// A record in place of an exit, where a function leaves by a jump. Its values are the index
    /// of the function's probe, and the low 32 bits of the jump's target as the ELF has it.
    pub const TAIL_CALL: u16 = 15;
    /// The target of a [`TAIL_CALL`] by which a shim says that its call ends with an outer shim's.
    pub const JOINS: u32 = 0xFFFF_FFFE;
    /// The target of one that stands for a return whose result could not be found.
    pub const RESULT_LOST: u32 = 0xFFFF_FFFC;
    /// The code of probe 0's entry. Its exit is one more, and probe 1 follows.
    pub const FIRST_PROBE: u16 = 16;

    /// The most probes that one image can have.
    pub const MAX_PROBES: usize = (0x1_0000 - FIRST_PROBE as usize) / 2;
    /// The most words of a record before its values. See [`Head`].
    pub const HEADER_WORDS: usize = 2;
    /// How many values a [`TAIL_CALL`] has.
    pub const TAIL_CALL_VALUES: usize = 2;
    /// The length of a [`TIME`] marker.
    pub const TIME_WORDS: usize = 6;
    /// The length of a [`CONTEXT`] marker.
    pub const CONTEXT_WORDS: usize = 2;
    /// The length of a [`TASK_CONTEXT`] marker.
    pub const TASK_CONTEXT_WORDS: usize = 5;
    /// The length of a [`LOST`] marker.
    pub const LOST_WORDS: usize = 2;
    /// The length of a [`COUNTER`] marker.
    pub const COUNTER_WORDS: usize = 2;

    /// Set in the high half of a context marker's first word, above the CPU.
    pub const IN_INTERRUPT: u16 = 0x8000;

    /// Set in a captured string's length word if the string goes on.
    pub const TEXT_CUT: u32 = 1 << 31;
    /// A captured string's length word if the pointer was null.
    pub const TEXT_NULL: u32 = 1 << 30;
    /// The same if the pointer led to nothing that may be read.
    pub const TEXT_UNREADABLE: u32 = TEXT_NULL | 1 << 29;
    /// The bits of a captured string's length word that count its bytes.
    pub const TEXT_LENGTH: u32 = !(TEXT_CUT | TEXT_UNREADABLE);

    /// How an image's records start. A short head is one word, with the raw counter above the code.
    /// A long one has the code and the frame tag in one word, and the raw counter in a second.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Head {
        /// The width of the code in a short head. Zero stands for a long one.
        pub code_bits: u32,
    }

    impl Head {
        /// The head of format 1, and of records with frame tags.
        pub const LONG: Self = Self { code_bits: 0 };
        /// What the width of a short head's code can be.
        pub const CODE_BITS: core::ops::RangeInclusive<u32> = 5..=11;

        /// The shortest that has a code for each of so many probes.
        pub fn fitting(probes: usize) -> Self {
            let fits = |bits: &u32| usize::from(FIRST_PROBE) + 2 * probes <= 1 << bits;
            let code_bits = Self::CODE_BITS.into_iter().find(fits).unwrap_or(0);
            Self { code_bits }
        }

        /// Its length.
        pub const fn words(self) -> usize {
            if self.code_bits == 0 { HEADER_WORDS } else { 1 }
        }

        /// The code of the record or marker that starts with this word.
        pub const fn code(self, first: u32) -> u16 {
            let short = (first & !(u32::MAX << self.code_bits)) as u16;
            if is_record(short) {
                short
            } else {
                first as u16
            }
        }

        /// A record's frame tag.
        pub const fn tag(self, first: u32) -> u16 {
            if self.code_bits == 0 {
                (first >> 16) as u16
            } else {
                0
            }
        }

        /// The raw counter of a record whose head ends with `last`. A short head lacks the top
        /// bits, and stands for the value nearest to the counter `before` it.
        pub const fn counter(self, before: u32, last: u32) -> u32 {
            let step = (last >> self.code_bits).wrapping_sub(before) << self.code_bits;
            before.wrapping_add_signed(step as i32 >> self.code_bits)
        }

        /// How many bits of a gap between records it can tell.
        pub const fn gap_bits(self) -> u32 {
            match self.code_bits {
                0 => 32,
                bits => 31 - bits,
            }
        }
    }

    /// The code of a probe's entry, or of a static probe.
    pub const fn entry(probe: usize) -> u16 {
        FIRST_PROBE + 2 * probe as u16
    }

    /// The code of a probe's exit.
    pub const fn exit(probe: usize) -> u16 {
        entry(probe) + 1
    }

    /// Whether a code is a record's, which is counted, and not a marker's.
    pub const fn is_record(code: u16) -> bool {
        code >= TAIL_CALL
    }

    /// The probe behind the code of an entry or an exit.
    pub const fn probe(code: u16) -> usize {
        ((code - FIRST_PROBE) / 2) as usize
    }

    /// Whether a code that is not a marker's stands for an exit or a tail call.
    pub const fn is_exit(code: u16) -> bool {
        code % 2 == 1
    }
}

/// The first word of a [`NAME`](record::NAME) marker, above its code. The id follows, then the
/// current and the real priority if it has them, then the text, padded to a word.
pub mod name {
    /// The [`kind`] of a task.
    pub const TASK: u32 = 1;
    /// The kind of the task that runs when no other can.
    pub const IDLE_TASK: u32 = 2;
    /// The kind of an object that carries data.
    pub const QUEUE: u32 = 3;
    /// The kind of a lock that has an owner.
    pub const MUTEX: u32 = 4;
    /// The kind of a semaphore that counts to one.
    pub const BINARY_SEMAPHORE: u32 = 5;
    /// The kind of a semaphore that counts further.
    pub const SEMAPHORE: u32 = 6;

    /// The most bytes of text that writers put in one.
    pub const MOST_BYTES: u32 = 24;

    /// Where the four bits of the kind start.
    pub const KIND_SHIFT: u32 = 16;
    /// Set if the task has just been made, and so is not the one that had its id before.
    pub const IS_NEW: u32 = 1 << 20;
    /// Set if two priorities follow the id.
    pub const HAS_PRIORITIES: u32 = 1 << 21;
    /// Where the length of the text starts.
    pub const LENGTH_SHIFT: u32 = 24;

    /// What the id stands for. Zero if that is not known.
    pub const fn kind(first: u32) -> u32 {
        first >> KIND_SHIFT & 0xF
    }

    /// The bytes of text. A zero among them ends it.
    pub const fn length(first: u32) -> usize {
        (first >> LENGTH_SHIFT) as usize
    }

    /// The index of the text's first word.
    pub const fn words_before_text(first: u32) -> usize {
        if first & HAS_PRIORITIES != 0 { 4 } else { 2 }
    }

    /// The length of the marker.
    pub const fn words(first: u32) -> usize {
        words_before_text(first) + length(first).div_ceil(4)
    }
}

/// What the high half of a board's context marker can warn of, between the CPU and
/// [`IN_INTERRUPT`](record::IN_INTERRUPT). On Linux these bits belong to the CPU.
pub mod doubt {
    /// Whether this is an interrupt is only a guess.
    pub const INTERRUPT_UNKNOWN: u16 = 0x4000;
    /// The counter has been found stopped, and started again.
    pub const CLOCK_RESTARTED: u16 = 0x2000;
    /// The counter is reloaded, and not every reload has been told to the recorder.
    pub const CLOCK_LACKS_TICKS: u16 = 0x1000;
    /// Records may be lost because some code cannot mask interrupts.
    pub const UNPRIVILEGED_LOSS: u16 = 0x0800;
    /// Such code's calls are neither recorded nor counted.
    pub const UNPRIVILEGED_UNSEEN: u16 = 0x0400;
    /// Masking had no effect here, which the link did not foresee.
    pub const UNMASKED: u16 = 0x0200;
    /// These, and one that is not used.
    pub const ALL: u16 = 0x7F00;
}
