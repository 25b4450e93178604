//! Calling conventions, as far as shims and thunks must know them.

use crate::abi::{Passing, Signature, TypeTable};
use crate::schema::TypeKind;

/// How a CPU's functions call each other.
pub trait Calls {
    fn convention(&self) -> Convention;
    /// Where a call's arguments and result lie.
    fn passing(&self, signature: &Signature, types: &TypeTable) -> Passing;
}

#[derive(Clone, Debug)]
pub struct Convention {
    /// The most that a scalar is aligned to.
    pub widest_alignment: u32,
    /// What a `long double` of 16 bytes is, if that is known.
    pub long_double: Option<TypeKind>,
    /// Whether vectors of 8 and 16 bytes go to the same place under any compiler flags.
    pub passes_vectors: bool,
    pub aggregates: Aggregates,
    /// How a C++ object that cannot be copied is returned, if C can express that.
    pub class_result: Option<ClassResult>,
    /// Whether constructors and destructors return `this`, though DWARF calls them `void`.
    pub constructors_return_this: bool,
    /// Whether DWARF always has an alignment that the source asked for.
    pub dwarf_states_alignment: bool,
    /// Whether GCC's callers rely on what they saw of a callee in the same file (`-fipa-ra`).
    pub callers_see_into_callees: bool,
    /// The compiler flag with which even a direct call loads the address first.
    pub far_call_flag: Option<&'static str>,
    /// How the names start of the compiler's helpers that have conventions of their own.
    pub helpers: &'static [&'static str],
    /// The most bytes of arguments that a thunk's instructions can reach. `None` means no thunks.
    pub largest_thunk_copy: Option<u32>,
}

/// How structs and unions are passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregates {
    /// As so many words, like scalars of their size.
    InWords,
    /// The same, but a result of more than one word goes in memory.
    ReturnedInOneWord,
    /// By what each eight bytes hold. Mere padding, or an empty class, takes no register.
    ByContent,
    /// As the address of a copy. Other arguments have their homes from `argument_area` bytes
    /// above the caller's stack pointer.
    ByAddress { argument_area: i64 },
}

impl Aggregates {
    pub fn go_by_address(self) -> bool {
        matches!(self, Self::ByAddress { .. })
    }
}

/// Where the address of a C++ result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassResult {
    FirstArgument,
    FirstArgumentAndResult,
}
