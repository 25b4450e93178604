//! A function that is traced, and how its calls are intercepted.

use super::candidates::FunctionId;
use super::variadics::Rest;
use crate::abi::{Passing, Signature};

/// Before a symbol that has no `--wrap`, this names the real function in generated code, where
/// the plain name could clash with a header's declaration. It is taken off the compiled object.
pub const UNWRAPPED: &str = "__tld_real_";

/// A function with a shim.
#[derive(Clone, Debug)]
pub struct Traced {
    pub id: FunctionId,
    pub interception: Interception,
    /// Its symbol, with any version spelt as an identifier.
    pub symbol: String,
    /// The symbol that [`UNWRAPPED`] before that stands for.
    pub callee: String,
    /// Its index in the schema.
    pub probe: usize,
    /// The shim's signature. One that a thunk calls only to record the entry seldom has a result.
    pub signature: Signature,
    pub passing: Passing,
    /// The symbol that the program's references lead to: the shim, or a thunk before it.
    pub entry: String,
    /// The symbol of the shim, and of what the shim calls.
    pub shim: String,
    pub real: String,
    /// Whether the linker is given `--wrap` for it.
    pub wrap: bool,
    pub rest: Rest,
    pub records_caller: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interception {
    /// A shim records the entry, calls the function, and records the exit.
    Shim(Body),
    /// A thunk has a shim record the entry, and jumps to the function.
    Thunk(Body),
}

/// What a shim is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    C,
    Rust,
    /// C that also runs a script's clauses.
    Script,
    /// The C of a generator in the configuration.
    Generator,
}

/// The traced functions, by the generated file that holds their shims.
#[derive(Default)]
pub struct Sources<'a> {
    pub c: Vec<&'a Traced>,
    pub rust: Vec<&'a Traced>,
    pub generator: Vec<&'a Traced>,
}

impl<'a> Sources<'a> {
    pub fn of(functions: &'a [Traced]) -> Self {
        let mut sources = Self::default();
        for function in functions {
            let (Interception::Shim(body) | Interception::Thunk(body)) = function.interception;
            let source = match body {
                Body::C | Body::Script => &mut sources.c,
                Body::Rust => &mut sources.rust,
                Body::Generator => &mut sources.generator,
            };
            source.push(function);
        }
        sources
    }
}
