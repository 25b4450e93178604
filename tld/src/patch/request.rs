//! What the plan asks of the patcher, and what it can ask about.

use std::fmt::{self, Display};

use crate::abi::{Source, Value};

/// One function to patch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    /// The value of its symbol in the plain link's image.
    pub symbol_value: u64,
    /// One that the schema lacks makes no records: the patch is only for hooks.
    pub probe: usize,
    /// One for each of the probe's arguments, as they lie before the function's first instruction.
    pub arguments: Vec<Value>,
    /// The result as it lies at a return, if the probe has one.
    pub result: Value,
    /// Whether its exits are patched too, which takes [`Reach::Whole`].
    pub has_exit: bool,
    /// Whether a kernel's hooks run at its entry, and at its exits.
    pub hooked: [bool; 2],
}

impl Request {
    /// The register that has the address for its result at the entry.
    pub fn result_address(&self) -> Option<u16> {
        match self.result.first()?.source {
            Source::BehindEntry(register) => Some(register),
            _ => None,
        }
    }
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
    /// It is a prologue or an epilogue that functions share.
    Fragment,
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
    /// The recorder calls it.
    PartOfRecorder,
    /// The traced link has no such function, or has other code for it.
    Changed,
}

impl Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Cpu => "there are no patches for its instruction set".into(),
            Self::NotAFunction => "its symbol is not that of a function with a size".into(),
            Self::PartOf(name) => format!("it is a part of `{name}`"),
            Self::Fragment => "it is a piece of code that other functions share".into(),
            Self::Undecodable(at) => format!("its code cannot be decoded at +{at:#x}"),
            Self::SharesCode(name) => format!("it shares code with `{name}`"),
            Self::RunsOn => "it runs on past its end".into(),
            Self::UnknownJump(at) => format!("the jump at +{at:#x} may or may not leave it"),
            Self::OddExit(at) => format!("a patch cannot follow how it leaves at +{at:#x}"),
            Self::NoRoom(at) => format!("there is no room for a patch at +{at:#x}"),
            Self::OutOfReach => "no branch reaches the trampolines from it".into(),
            Self::RunsFromRam => "it is copied to RAM, and the recorder is not".into(),
            Self::Relocated => "the loader changes its code".into(),
            Self::PartOfRecorder => "the recorder calls it".into(),
            Self::Changed => "its code is not the same in the traced link".into(),
        };
        formatter.write_str(&text)
    }
}
