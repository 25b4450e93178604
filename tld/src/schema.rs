//! What the records of one traced image mean. It is stored as JSON in the ELF and in every trace.

pub mod call_sites;
mod extras;
mod locking;
mod members;
mod names;
mod packed;
mod titles;

use std::ops::Index;

use serde::{Deserialize, Serialize};
use trace_buffer::format::record::Head;

use self::call_sites::CallSites;
pub use self::extras::{Capture, CaptureForm, Extras};
pub use self::locking::Locking;
pub use self::names::providers;
use crate::select::{Level, Point};

/// The section of a traced ELF that holds the schema. It is never loaded.
pub const SECTION: &str = ".tld.schema";
/// The section that has a row for each instruction that a patch has moved: its start and end now,
/// and its address before. Each is 8 bytes, little-endian.
pub const MOVED_SECTION: &str = ".tld.moved";

/// The provider of functions that no other provider claims.
pub const DEFAULT_PROVIDER: &str = "fbt";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The version of the wire format.
    pub format: u16,
    /// A hash of the program and its probes, which every frame of its traces repeats.
    pub identity: u32,
    /// The tracer's name.
    pub name: String,
    pub big_endian: bool,
    pub pointer_size: u8,
    pub clock: Clock,
    pub rings: Rings,
    pub types: Types,
    /// A record's code is an index into these.
    pub probes: Vec<Probe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<Script>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub call_sites: CallSites,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Kernel>,
}

/// The name of the type of the `sched` probes' arguments.
pub const TASK_ID: &str = "task_id";

/// What follows an async task's path in the name of the function that polls it.
pub const POLL_SUFFIX: &str = "::{poll}";

/// The kernel that the link found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// Whether a task with a higher number for its priority runs first.
    pub higher_is_urgent: bool,
    /// The names of the types whose values stand for its tasks and objects.
    #[serde(default)]
    pub handles: Vec<String>,
}

/// A program of the tracing language that runs in the shims.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub name: String,
    pub text: String,
    /// The most bytes that it reads of a string.
    pub longest_text: u32,
    /// The most rows of a table.
    pub rows: u32,
    /// The probes from here on are its prints, in order.
    pub first_print: usize,
    pub tables: Vec<ScriptTable>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptTable {
    pub name: String,
    pub statistic: String,
    pub keys: Vec<ScriptColumn>,
    pub value: ScriptColumn,
    /// Where it starts, in words.
    pub offset: u64,
    pub rows: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScriptColumn {
    pub kind: String,
    pub words: u32,
}

/// How to read the raw counter in a record. Its rate is in the time markers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// How many low bits of the raw counter count, up to 32.
    pub bits: u8,
    pub counts_down: bool,
    /// The longest gap between records that is measured correctly, if there is such a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub longest_gap_ns: Option<u64>,
    /// If not zero, records have a short head: the raw counter lies above a code of this width.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code_bits: u8,
}

impl Schema {
    /// The words that stand for a string on a board's stack, unless captures follow it. A process
    /// copies it there, since its memory may go away.
    pub fn text_note_words(&self) -> Option<u32> {
        (self.rings.cpus > 0).then_some(1 + u32::from(self.pointer_size) / 4)
    }
}

impl Clock {
    pub fn head(&self) -> Head {
        let code_bits = self.code_bits.into();
        Head { code_bits }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rings {
    pub mode: Mode,
    /// How many rings a board has. Zero on Linux, where each thread has its own.
    pub cpus: u32,
    /// Blocks in each ring.
    pub blocks: u32,
    pub block_words: u32,
    /// Whether they survive a warm reset.
    #[serde(default)]
    pub noinit: bool,
}

/// What a full ring does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// It keeps the oldest records.
    Stop,
    /// It keeps the newest records.
    Overwrite,
    /// It is emptied as it fills: into the trace file on Linux, by the drain call on a board.
    Stream,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub kind: ProbeKind,
    pub provider: String,
    /// The function's own name (demangled, without parameters), or the static probe's.
    pub name: String,
    /// The linker's name for a function, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<Alias>,
    #[serde(with = "level_number")]
    pub level: Level,
    pub args: Vec<Field>,
    /// Whether more arguments follow that are not recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub variadic: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ret: Option<Field>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: Definition,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extras: Extras,
}

/// What the image says of a function's code. A static probe has the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    /// The source file, which tells statics of one name apart.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    /// What the compiler added to the name of this copy of the function, such as `constprop.0`.
    #[serde(skip_serializing_if = "is_default")]
    pub clone: Option<String>,
    /// The other functions that have this address. A record may be of a call to any of them.
    #[serde(skip_serializing_if = "is_default")]
    pub also: Vec<String>,
    /// Nothing says what it takes and returns, so empty `args` and `ret` do not mean none.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown_signature: bool,
    /// A patch and a shim see the stack at different depths, so their frame tags do not compare.
    #[serde(skip_serializing_if = "is_default")]
    pub patched: bool,
    /// Its shim may join an outer one's call, and others may join its own.
    #[serde(skip_serializing_if = "is_default")]
    pub may_loop: bool,
    /// Where callers enter it or its shim, which is what a tail call's record names.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Option<Address>,
}

/// The low 32 bits of an address as the ELF has it. Its JSON always has the same length, so that
/// it can be filled in after the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address(pub u32);

impl From<Address> for String {
    fn from(address: Address) -> Self {
        format!("{:08x}", address.0)
    }
}

impl TryFrom<String> for Address {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u32::from_str_radix(&digits, 16).map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeKind {
    /// A function whose entry and exit are recorded.
    Function,
    /// A function whose exit is never recorded: it does not return, or cannot be followed safely.
    EntryOnly,
    /// A static probe.
    Static,
}

/// A provider's stable name for a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alias {
    pub name: String,
    /// The alias's arguments, in order.
    pub args: Vec<AliasArg>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub locking: Locking,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AliasArg {
    pub name: String,
    /// Which of the function's arguments it is.
    pub index: usize,
}

/// An argument or return value as it is recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The parameter's name, which may be empty.
    pub name: String,
    #[serde(rename = "type")]
    pub ty: TypeId,
    /// How many of its bytes are recorded. Fewer than the type has means that it is cut.
    pub kept: u32,
    /// The most bytes that are captured of the string that it points to. Zero for none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: u32,
    /// The value cannot be known, and takes no room: `kept` and `text` are zero.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown: bool,
}

impl Field {
    /// A value that the function has, but that cannot be found.
    pub fn unknown(name: &str, ty: TypeId) -> Self {
        Self {
            name: name.into(),
            ty,
            kept: 0,
            text: 0,
            unknown: true,
        }
    }

    /// The words that the value takes in a record, captured text aside.
    pub fn words(&self) -> usize {
        self.kept.div_ceil(4) as usize
    }
}

impl Probe {
    /// Where this probe makes records.
    pub fn points(&self) -> &'static [Point] {
        match self.kind {
            ProbeKind::Function => &[Point::Entry, Point::Return],
            ProbeKind::EntryOnly => &[Point::Entry],
            ProbeKind::Static => &[Point::Static],
        }
    }

    /// The values that a record at `point` holds.
    pub fn fields(&self, point: Point) -> &[Field] {
        match point {
            Point::Return => self.ret.as_slice(),
            Point::Entry | Point::Static => &self.args,
        }
    }

    /// `provider:function:entry` or `provider:name`, under the alias if there is one.
    pub fn full_name(&self, point: Point) -> String {
        self.full_name_in(None, point)
    }

    /// [`Self::full_name`], with one of [`Schema::distinguishing_files`].
    pub fn full_name_in(&self, file: Option<&str>, point: Point) -> String {
        let alias = self.alias.as_ref().map(|alias| alias.name.clone());
        let name = alias.unwrap_or_else(|| self.name_in(file));
        match point {
            Point::Static => format!("{}:{name}", self.provider),
            _ => format!("{}:{name}:{}", self.provider, point.name()),
        }
    }
}

/// An index into [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TypeId(pub u32);

/// A table of types, in which a type refers only to earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Types(pub Vec<Type>);

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.0[id.0 as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    /// The type as C spells it, such as `const char*` or `rtems_id`.
    pub name: String,
    pub size: u32,
    #[serde(flatten)]
    pub kind: TypeKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum TypeKind {
    Bool,
    Integer {
        signed: bool,
    },
    /// IEEE 754 binary16, 32, 64 or 128, by size.
    Float,
    /// The 80-bit format of x87, padded to the type's size.
    ExtendedFloat,
    /// Any pointer or reference. `text` is set for `const char *`.
    Pointer {
        text: bool,
    },
    Enum {
        signed: bool,
        values: Vec<Enumerator>,
    },
    Struct(Aggregate),
    Union(Aggregate),
    Array {
        element: TypeId,
        count: u32,
    },
    /// A real and an imaginary part.
    Complex {
        part: TypeId,
    },
    /// A Rust enum with fields. One that can only be one variant has no tag.
    Variants {
        tag: Option<Member>,
        variants: Vec<Variant>,
    },
    /// Bytes whose meaning is not known.
    Opaque,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Enumerator {
    pub name: String,
    /// An unsigned value above `i64::MAX` wraps.
    pub value: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    /// The tag's bits, unsigned. `None` stands for any value that no other variant has.
    pub tag: Option<u64>,
    /// Their offsets count from the start of the enum. A tuple's are named `__0`, `__1` and so on.
    pub members: Vec<Member>,
}

impl Variant {
    pub fn is_tuple(&self) -> bool {
        self.members
            .iter()
            .all(|member| member.name.starts_with("__"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Aggregate {
    pub align: u32,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    /// Empty for an anonymous struct or union.
    pub name: String,
    #[serde(rename = "type")]
    pub ty: TypeId,
    /// Bits from the start of the aggregate, counted from a byte's most significant bit on a
    /// big-endian target and from its least on a little-endian one.
    pub bit_offset: u32,
    /// The width of a bit-field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits: Option<u32>,
}

impl Type {
    /// Whether a record holds the value widened to a word, and not as its bytes in memory.
    pub fn is_widened(&self) -> bool {
        self.size < 4
            && matches!(
                self.kind,
                TypeKind::Bool | TypeKind::Integer { .. } | TypeKind::Enum { .. }
            )
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

mod level_number {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::select::Level;

    pub fn serialize<S: Serializer>(level: &Level, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(level.number())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Level, D::Error> {
        Level::new(u8::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("a level is 0 to 15"))
    }
}
