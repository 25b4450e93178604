//! The variadic functions that a shim can call, and so see return. Of any other, nothing says how
//! much of the stack holds its arguments.

use crate::abi::Signature;
use crate::program::{Function, Program, Signatures};

/// Those that read few further arguments: the name, how many are named, and the most words that follow.
const BOUNDED: &[(&str, usize, u32)] = &[
    ("fcntl", 2, 2),
    ("ioctl", 2, 2),
    ("mq_open", 2, 2),
    ("mremap", 4, 1),
    ("open", 2, 1),
    ("openat", 3, 1),
    ("prctl", 1, 4),
    ("ptrace", 1, 3),
    ("sem_open", 2, 2),
    ("semctl", 3, 1),
    ("ulimit", 1, 1),
];

/// Those that a C library also has with a `v` in front and a `va_list`. The `i` ones are newlib's.
#[rustfmt::skip]
const WITH_TWIN: &[&str] = &[
    "printf", "fprintf", "sprintf", "snprintf", "dprintf", "asprintf", "scanf", "fscanf", "sscanf",
    "iprintf", "fiprintf", "siprintf", "sniprintf",
];

/// What glibc's headers put around those names.
const DISGUISES: &[(&str, &str)] = &[
    ("", ""),
    ("__", "_chk"),
    ("__isoc99_", ""),
    ("__isoc23_", ""),
];

/// How a shim passes on the arguments that have no names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rest {
    /// As this many words, which is none unless the function is variadic.
    Words(u32),
    /// As a `va_list`, to this function in place of the traced one.
    List(String),
}

impl Rest {
    pub fn words(&self) -> u32 {
        match self {
            Self::Words(count) => *count,
            Self::List(_) => 0,
        }
    }
}

pub struct Variadics<'a> {
    program: &'a Program,
    may_use_twins: bool,
}

impl<'a> Variadics<'a> {
    /// `traced` are the signatures of all that may get a shim, and `patchable` may get a patch. A
    /// user's generator names the real function, so `is_custom` rules twins out.
    pub fn new<'f>(
        program: &'a Program,
        traced: &Signatures,
        patchable: impl Iterator<Item = &'f Function>,
        is_custom: bool,
    ) -> Self {
        // A twin may take another path through these, and so leave records that the program would not.
        let is_helper = |(symbol, found): (&String, &Result<Signature, _>)| {
            (symbol.contains("printf") || symbol.contains("scanf"))
                && found.as_ref().is_ok_and(|signature| !signature.variadic)
                && program
                    .function(symbol)
                    .is_some_and(|function| program.is_from_c_library(function))
        };
        // A patch would show the twin itself, or newlib's reentrant form of it.
        let mut twins = patchable
            .filter(|function| function.value.is_some())
            .filter(|function| {
                let name = function
                    .symbol
                    .trim_start_matches('_')
                    .trim_end_matches("_r");
                name.strip_prefix('v')
                    .is_some_and(|name| WITH_TWIN.contains(&name))
            });
        Self {
            program,
            may_use_twins: !is_custom && !traced.iter().any(is_helper) && twins.next().is_none(),
        }
    }

    /// `None` if no shim can call it.
    pub fn rest(&self, function: &Function, signature: &Signature) -> Option<Rest> {
        if !signature.variadic {
            return Some(Rest::Words(0));
        }
        let name = function
            .symbol
            .trim_start_matches('_')
            .trim_end_matches("64");
        let mut bounded = BOUNDED.iter();
        match bounded
            .find(|&&(known, named, _)| name == known && signature.parameters.len() == named)
        {
            Some(&(.., words)) => Some(Rest::Words(words)),
            None => self.twin(function).map(Rest::List),
        }
    }

    fn twin(&self, function: &Function) -> Option<String> {
        let program = self.program;
        let twin = DISGUISES.iter().find_map(|(before, after)| {
            let name = function.symbol.strip_prefix(before)?.strip_suffix(after)?;
            WITH_TWIN
                .contains(&name)
                .then(|| format!("{before}v{name}{after}"))
        })?;
        let is_wrapped = |symbol| program.wrapped_by_user.contains(symbol);
        (self.may_use_twins
            && (program.is_from_c_library(function) || program.is_from_shared_c_library(function))
            && !program.may_replace_in_c_library(&twin)
            && !is_wrapped(&function.symbol)
            && !is_wrapped(&twin))
        .then_some(twin)
    }
}
