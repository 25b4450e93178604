//! What the plan asks of the patcher, and what it can ask about.

use std::fmt::{self, Display};

/// One function to patch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The value of its symbol in the plain link's image.
    pub symbol_value: u64,
    pub probe: usize,
    /// One for each of the probe's arguments, as they lie before the function's first instruction.
    pub arguments: Vec<Value>,
    /// The result as it lies at a return, if the probe has one.
    pub result: Value,
    /// Whether its exits are patched too, which takes [`Reach::Whole`].
    pub has_exit: bool,
}

/// A value's bytes, in the order of memory. One that is not known has no pieces.
pub type Value = Vec<Piece>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub source: Source,
    pub bytes: u32,
}

/// Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The register's low bytes.
    Register(u16),
    /// Memory at an offset from a register, which is the stack pointer for an argument on the stack.
    Memory { base: u16, offset: i32 },
    /// Memory at `then` from where the pointer points that lies at `offset` from a register.
    Indirect { base: u16, offset: i32, then: i32 },
    /// The number's low bytes. It is never an address, as those change in the traced link.
    Constant(u64),
    /// Padding, which is recorded as zeros.
    Padding,
}

/// How much of a function patches can record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Its entry and every exit. A function that never returns has none.
    Whole,
    /// Its entry, and why not its exits.
    Entry(Doubt),
    Nothing(Doubt),
}

/// Why something is left unpatched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// There are no patches for its CPU or instruction set.
    Cpu,
    /// Its symbol is a bare label or data, or has no size.
    NotAFunction,
    /// It is a part of this function, which the compiler has set aside.
    PartOf(String),
    /// The bytes at this offset are no instruction, or a branch leads into the middle of one.
    Undecodable(u64),
    /// It shares code with this function.
    SharesCode(String),
    /// It runs on past its end.
    RunsOn,
    /// The jump at this offset may or may not leave the function.
    UnknownJump(u64),
    /// The instruction at this offset leaves in a way that a patch cannot follow.
    OddExit(u64),
    /// No branch to a trampoline fits at this offset.
    NoRoom(u64),
    /// The trampolines are further away than a branch reaches.
    OutOfReach,
    /// It is copied to where it runs, and the recorder is not.
    RunsFromRam,
    /// The program's loader changes its code.
    Relocated,
}

impl Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Cpu => "there are no patches for its instruction set".into(),
            Self::NotAFunction => "its symbol is not that of a function with a size".into(),
            Self::PartOf(name) => format!("it is a part of `{name}`"),
            Self::Undecodable(at) => format!("its code cannot be decoded at +{at:#x}"),
            Self::SharesCode(name) => format!("it shares code with `{name}`"),
            Self::RunsOn => "it runs on past its end".into(),
            Self::UnknownJump(at) => format!("the jump at +{at:#x} may or may not leave it"),
            Self::OddExit(at) => format!("a patch cannot follow how it leaves at +{at:#x}"),
            Self::NoRoom(at) => format!("there is no room for a patch at +{at:#x}"),
            Self::OutOfReach => "no branch reaches the trampolines from it".into(),
            Self::RunsFromRam => "it is copied to RAM, and the recorder is not".into(),
            Self::Relocated => "the loader changes its code".into(),
        };
        formatter.write_str(&text)
    }
}
