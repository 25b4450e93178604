//! A trace file to events, and events to calls.
//!
//! ```text
//! input -> frames -> index -> stream -> blocks -> tail_calls -> events -> calls
//!       -> rtems_format ------------------------^
//! ```
//!
//! Opening a trace checks every frame and notes where the blocks lie. Reading it goes back for
//! them, a window at a time, so memory does not grow with the number of records.

mod blocks;
#[cfg(test)]
pub mod builder;
mod call_site;
mod calls;
mod captures;
mod chunks;
pub mod collector;
mod coverage;
mod doubts;
mod events;
pub mod frames;
mod index;
pub mod input;
mod item;
mod joins;
mod jumps;
mod lane;
mod live;
mod other_lanes;
mod polls;
mod record;
mod roster;
mod rtems_format;
mod signal;
mod silent_cpus;
mod stream;
mod tail_calls;
mod tasks;
#[cfg(test)]
mod tests;
mod validate;
mod value;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::path::Path;

pub use call_site::CallSite;
pub use calls::{Call, Calls, Pairing};
pub use captures::{Contents, Held};
pub use coverage::Coverage;
pub use doubts::Doubts;
pub use events::{Event, EventKind, Events};
pub use item::{Context, Jump, TaskState};
pub use lane::Lane;
pub use live::Live;
pub use record::{Argument, Record, Text};
pub use roster::{Kind, Task, TaskNames};
pub use signal::Signal;
pub use value::{Decoded, Value};

use crate::error::{Result, Warning};
use crate::schema::Schema;
use chunks::ReadOnly;
use index::Stream;
use input::Input;
use record::Layouts;

/// An open trace file. Its schema has been validated, so every index in it holds.
pub struct Trace {
    pub schema: Schema,
    /// By probe: see [`Schema::titles`].
    pub titles: Vec<String>,
    pub ending: Ending,
    pub signal: Option<Signal>,
    /// The bytes of a script's variables and tables, if the trace has all of them.
    pub tables: Option<Vec<u8>>,
    /// What the addresses in its records lead to.
    pub names: BTreeMap<u64, String>,
    /// Where a process had its schema.
    pub schema_address: Option<u64>,
    roster: std::rc::Rc<roster::Roster>,
    input: Input,
    layouts: Layouts,
    read_only: ReadOnly,
    body: Body,
    warnings: Vec<Warning>,
    /// What the latest reading could not make sense of, though no checksum spoke against it.
    malformed: Cell<Malformed>,
    doubts: Cell<Doubts>,
    tasks: OnceCell<tasks::Tasks>,
    hindsight: OnceCell<jumps::Hindsight>,
}

enum Body {
    Streams(Vec<Stream>),
    /// A file from RTEMS's `rtrace save`, whose records start at this offset.
    Rtems(u64),
}

/// How the run that made a trace ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Normal,
    /// A fault, a signal, a timeout or a dump, in the words of whatever saved the trace.
    Told(String),
    /// The file was cut, or its writer was killed.
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct Malformed {
    stretches: u64,
    bytes: u64,
    first_offset: u64,
}

impl Trace {
    fn new(input: Input, schema: Schema, body: Body) -> Self {
        Self {
            titles: schema.titles(),
            layouts: Layouts::new(&schema),
            schema,
            ending: Ending::Normal,
            signal: None,
            tables: None,
            names: BTreeMap::new(),
            schema_address: None,
            roster: Default::default(),
            input,
            read_only: ReadOnly::default(),
            body,
            warnings: Vec::new(),
            malformed: Cell::default(),
            doubts: Cell::default(),
            tasks: OnceCell::new(),
            hindsight: OnceCell::new(),
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        Self::read(Input::open(path)?)
    }

    pub fn read(input: Input) -> Result<Self> {
        if rtems_format::recognises(&input)? {
            rtems_format::open(input)
        } else {
            index::open(input)
        }
    }

    /// Everything that happened, in time order. It can be read more than once.
    pub fn events(&self) -> Events<'_> {
        self.malformed.take();
        Events::new(self)
    }

    /// Whether RTEMS's own `rtrace save` wrote the file.
    pub fn is_rtems_format(&self) -> bool {
        matches!(self.body, Body::Rtems(_))
    }

    /// What a viewer calls it: the tracer's name, or the file's if the tracer has none.
    pub fn title(&self) -> &str {
        match self.schema.name.as_str() {
            "" => self.input.name().rsplit('/').next().unwrap_or_default(),
            name => name,
        }
    }

    /// The file's name, as the user gave it.
    pub fn file_name(&self) -> &str {
        self.input.name()
    }

    /// The size of the file, which [`Events::bytes_read`] approaches.
    pub fn size(&self) -> u64 {
        self.input.size()
    }

    /// The string at `address` among the program's constants.
    pub fn constant_string(&self, address: u64) -> Option<Text<'_>> {
        self.read_only.string(address)
    }

    /// What was skipped, as text. Ask after reading the events, which may find more.
    pub fn warnings(&self) -> Vec<String> {
        let Malformed {
            stretches,
            bytes,
            first_offset,
        } = self.malformed.get();
        let malformed = (stretches > 0).then(|| {
            Warning::new(format!(
                "`{}` is damaged: skipped {bytes} bytes that are not whole records",
                self.input.name()
            ))
            .note(format!(
                "they lie in {}, the first at byte {first_offset}",
                counted(stretches, "place")
            ))
        });
        let all = self.warnings.iter().chain(&malformed);
        all.map(Warning::as_warning).collect()
    }

    /// Reads the events without adding to the findings of a reading that is under way.
    pub fn read_aside<T>(&self, read: impl FnOnce(&mut Events<'_>) -> T) -> T {
        let (malformed, now_ns) = (self.malformed.get(), self.roster.now_ns.get());
        let result = read(&mut Events::new(self));
        self.malformed.set(malformed);
        self.roster.now_ns.set(now_ns);
        result
    }

    /// What the events that have been read so far give reason to doubt.
    pub fn doubts(&self) -> Doubts {
        self.doubts.get()
    }

    fn note_doubts(&self, doubts: Doubts) {
        self.doubts.update(|known| known.union(doubts));
    }

    fn note_malformed(&self, offset: u64, bytes: u64) {
        let mut malformed = self.malformed.get();
        if malformed.stretches == 0 {
            malformed.first_offset = offset;
        }
        malformed.stretches += 1;
        malformed.bytes += bytes;
        self.malformed.set(malformed);
    }
}

/// "1 record", "2 records".
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// The word at `index`, which `bytes` must hold.
#[inline]
fn word(bytes: &[u8], index: usize, big_endian: bool) -> u32 {
    let mut word = [0; 4];
    word.copy_from_slice(&bytes[index * 4..index * 4 + 4]);
    if big_endian {
        u32::from_be_bytes(word)
    } else {
        u32::from_le_bytes(word)
    }
}

/// The 64-bit number in the two words from `index`, the low one first.
#[inline]
fn double_word(bytes: &[u8], index: usize, big_endian: bool) -> u64 {
    u64::from(word(bytes, index, big_endian)) | u64::from(word(bytes, index + 1, big_endian)) << 32
}
