//! Why a function has no signature that a shim could rely on.

use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoDwarf,
    /// It is only declared, and as `f()`.
    NoPrototype,
    RustAbi,
    /// A Rust function that takes or returns what its own ABI and C's pass differently.
    MaybeRustAbi,
    CallingConvention,
    /// How a value of this type is passed is not known.
    Type {
        name: String,
        why: &'static str,
    },
    /// Its DWARF could not be read.
    Damaged(String),
}

impl Refusal {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NoDwarf | Self::NoPrototype => {
                "compile it with -g, name its header with --header, or write its signature"
            }
            Self::RustAbi => "declare it `#[unsafe(no_mangle)] extern \"C\"`",
            Self::MaybeRustAbi => {
                "if it is `extern \"C\"`, name its header with --header or write its signature"
            }
            Self::CallingConvention => "trace its callers or what it calls",
            Self::Type { .. } => "pass the value by pointer",
            Self::Damaged(_) => "compile it again, or write its signature",
        }
    }
}

impl Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDwarf => formatter.write_str("no signature: there is no DWARF for it"),
            Self::NoPrototype => {
                formatter.write_str("no signature: it is declared without a prototype")
            }
            Self::RustAbi => formatter.write_str("it has the Rust ABI"),
            Self::MaybeRustAbi => {
                formatter.write_str("it may have the Rust ABI, and passes more than scalars")
            }
            Self::CallingConvention => {
                formatter.write_str("it has a calling convention of its own, or passes a struct whose packing DWARF hides")
            }
            Self::Type { name, why } => write!(formatter, "it passes `{name}`, {why}"),
            Self::Damaged(why) => write!(formatter, "no signature: its DWARF is damaged ({why})"),
        }
    }
}

impl From<gimli::Error> for Refusal {
    fn from(why: gimli::Error) -> Self {
        Self::Damaged(why.to_string())
    }
}
