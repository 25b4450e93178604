//! The reasons that a trace lacks calls, returns or values, and their remedies.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use crate::mangling::demangle;
use crate::patch::Doubt;
use crate::program::{Refusal, method_behind};

/// The most callers or clones that one message names.
const NAMED: usize = 4;

/// One reason that calls or returns are missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    Static,
    OnlyInlined,
    OnlyCloned,
    LostToLto,
    NotInImage,
    Undefined,
    Refused(Refusal),
    Startup,
    BeforeStack,
    TrapHandler,
    Naked,
    RunsFromRam,
    Label,
    BeyondReach(String),
    CompilerHelper,
    WeakImport,
    OddSymbol,
    NoThunk,
    NoPatch(Doubt),
    Resolver,
    CalledEarly,

    Inlined(u32),
    Clones(BTreeSet<String>),
    NoRelocation(BTreeSet<String>),
    Namesake,
    FromStartup,
    BeforeTls,
    FromLto,
    Exported,
    FromOwnFile(&'static str),
    FileNotReplaced(String),

    UnreadArgument(usize),

    Variadic,
    ReturnsTwice,
    SwitchesContext,
    Assembly,
    NoExitPatch(Doubt),

    NoSignature,
    /// Arguments are counted from 1.
    DroppedArgument(usize),
    UnknownArgument(usize),
    UnknownResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    NotTraced,
    SomeCalls,
    SomeValues,
    EntryOnly,
    /// The trace says which.
    UnknownValues,
}

impl Gap {
    pub fn extent(&self) -> Extent {
        use Gap::*;
        match self {
            Inlined(_) | Clones(_) | NoRelocation(_) | Namesake | FromStartup | BeforeTls
            | FromLto | Exported | FromOwnFile(_) | FileNotReplaced(_) => Extent::SomeCalls,
            UnreadArgument(_) => Extent::SomeValues,
            Variadic | ReturnsTwice | SwitchesContext | Assembly | NoExitPatch(_) => {
                Extent::EntryOnly
            }
            NoSignature | DroppedArgument(_) | UnknownArgument(_) | UnknownResult => {
                Extent::UnknownValues
            }
            _ => Extent::NotTraced,
        }
    }

    /// Whether a patch would not have it.
    pub fn is_of_shim(&self) -> bool {
        use Gap::*;
        matches!(
            self,
            Static
                | LostToLto
                | Refused(_)
                | CompilerHelper
                | OddSymbol
                | NoThunk
                | NoRelocation(_)
                | FromLto
                | Exported
                | FromOwnFile(_)
                | UnreadArgument(_)
                | Variadic
                | Assembly
                | BeyondReach(_)
        )
    }

    /// Its words in the summary, and its remedy.
    pub(super) fn label_and_remedy(&self) -> (&'static str, &'static str) {
        use Gap::*;
        const NO_INLINE: &str = "mark it `__attribute__((noinline))`, or compile with -fno-inline";
        const NO_LTO: &str = "compile its file without LTO (-fno-lto, or `lto = false`)";
        const NEIGHBOURS: &str = "trace a function that it calls, or one that calls it";
        match self {
            Static | Namesake => (
                "static",
                "patch the linked image (`--via auto`), or remove `static`",
            ),
            OnlyInlined => (
                "inlined",
                "mark it `__attribute__((noinline))` or `#[inline(never)]`",
            ),
            Inlined(_) => ("inlined", NO_INLINE),
            LostToLto | FromLto => ("hidden by LTO", NO_LTO),
            Undefined => ("not in the image", "link the file that defines it"),
            NotInImage => ("not in the image", "call it from code that is linked"),
            Refused(refusal @ (Refusal::RustAbi | Refusal::MaybeRustAbi)) => {
                ("with the Rust ABI", refusal.remedy())
            }
            Refused(refusal) => ("without a usable signature", refusal.remedy()),
            Startup => (
                "in start-up code",
                "if it does not, name it without a wildcard",
            ),
            BeforeStack => ("in start-up code", "trace a function that it calls later"),
            BeforeTls => (
                "in start-up code",
                "link without -static; later calls are recorded either way",
            ),
            FromStartup => (
                "in start-up code",
                "make the call after .data and .bss are initialised",
            ),
            TrapHandler => ("handling traps", "trace the C function that it calls"),
            Naked => (
                "naked or stack-switching",
                "name it without a wildcard to record its entry",
            ),
            RunsFromRam => (
                "running from RAM",
                "name it without a wildcard, if its shim can run from flash",
            ),
            Label => (
                "bare labels",
                "if it is a function, give it `.type NAME, %function`",
            ),
            CompilerHelper => ("called by the compiler", NEIGHBOURS),
            WeakImport => ("weak", "refer to it once without `weak`"),
            CalledEarly => (
                "in start-up code",
                "give it a shim, which needs a global symbol and a signature",
            ),
            NoPatch(_) | Resolver => ("that cannot be patched", NEIGHBOURS),
            NoSignature => (
                "without debug information",
                "compile it with -g, or in Rust with `debug = 2`",
            ),
            DroppedArgument(_) | UnknownArgument(_) | UnknownResult => (
                "with unknown values",
                "optimise it less; or, in C, make it global, so that it can have a shim",
            ),
            OddSymbol | NoThunk => ("unsupported", NEIGHBOURS),
            Clones(_) | OnlyCloned => ("cloned", "mark it `__attribute__((noipa))`"),
            NoRelocation(callers) if callers.iter().all(|name| method_behind(name).is_some()) => (
                "called with no relocation",
                "to see calls through its other base classes, trace `*thunk to *` too",
            ),
            NoRelocation(_) => (
                "called with no relocation",
                "compile its file with -ffunction-sections",
            ),
            Exported => (
                "exported",
                "patch the linked image (`--via auto`), or trace it in the link that calls it",
            ),
            FromOwnFile(_) => ("called within a file", "move it to a file of its own"),
            FileNotReplaced(_) | BeyondReach(_) => (
                "called within a file",
                "name that file on the link line, and not in a script",
            ),
            UnreadArgument(_) => (
                "with an unused argument",
                "mark it `__attribute__((weak))`, or move it to a file of its own",
            ),
            Variadic => (
                "entry only",
                "to see the result, trace a function that takes its `va_list`",
            ),
            ReturnsTwice | SwitchesContext | Assembly | NoExitPatch(_) => {
                ("entry only", "to see when it returns, trace its caller")
            }
        }
    }

    pub fn remedy(&self) -> &'static str {
        self.label_and_remedy().1
    }
}

impl Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Gap::*;
        let text = match self {
            Static => "it is static",
            OnlyInlined => "it is inlined wherever it is called",
            OnlyCloned => "all its calls go to clones or inlined copies",
            LostToLto => "LTO inlined it or made it local",
            Undefined => "it is weak, and nothing defines it",
            NotInImage => "it is not in the image, as nothing calls it",
            Refused(refusal) => return refusal.fmt(formatter),
            Startup => "it is start-up code, which runs before memory is initialised",
            BeforeStack => {
                "it is start-up code: the entry point, or called before there is a stack"
            }
            BeforeTls => "a static program may call it before there is thread-local storage",
            TrapHandler => "it is a trap handler",
            Naked => "it is naked, or works on the stack pointer or return address",
            RunsFromRam => "it runs from RAM, perhaps while flash cannot be read",
            Label => "it is a bare label whose address is taken, and so may be a table or data",
            CompilerHelper => "the compiler or linker calls it with a convention of its own",
            WeakImport => "it is weak, and its library may lack it at run time",
            OddSymbol => "its symbol is not a C identifier",
            NoThunk => {
                "it needs an assembly thunk, and there is none for this CPU or so many arguments"
            }
            Inlined(1) => "it is inlined in 1 place",
            Inlined(count) => &format!("it is inlined in {count} places"),
            Clones(clones) => &format!("some calls go to a clone: {}", some_of(clones)),
            NoRelocation(callers) => &format!("calls from {} have no relocation", some_of(callers)),
            Namesake => "a static function has the same name",
            FromStartup => "start-up code calls it before memory is initialised",
            FromLto => "calls from files compiled with LTO, and through pointers, go past its shim",
            Exported => "it is exported, and calls from other images go past its shim",
            FromOwnFile(why) => {
                &format!("calls from its own file are left as they are, since {why}")
            }
            FileNotReplaced(file) => &format!(
                "the linker found `{file}` by itself, so that file's calls are not redirected"
            ),
            BeyondReach(file) => &format!(
                "`{file}` relies on its address or registers, and the linker finds that file by itself"
            ),
            UnreadArgument(number) => &format!(
                "it never reads argument {number}, so calls from its own file may pass anything"
            ),
            NoPatch(doubt) | NoExitPatch(doubt) => return doubt.fmt(formatter),
            CalledEarly => "start-up code may call it, and no call can go past a patch",
            Resolver => "its symbol is at the resolver that picks it when the program is loaded",
            NoSignature => "there is no DWARF for its arguments and result",
            DroppedArgument(number) => {
                &format!("it never reads argument {number}, or DWARF has lost track of that")
            }
            UnknownArgument(number) => &format!("DWARF has no sure place for argument {number}"),
            UnknownResult => "nothing shows where its result is, or that the compiler kept it",
            Variadic => "it is variadic",
            ReturnsTwice => "it returns twice",
            SwitchesContext => {
                "it switches context, or works on the stack pointer or return address"
            }
            Assembly => "it is written in assembly, and may switch context",
        };
        formatter.write_str(text)
    }
}

pub fn some_of(symbols: &BTreeSet<String>) -> String {
    let names: Vec<_> = symbols
        .iter()
        .take(NAMED)
        .map(|symbol| format!("`{}`", demangle(symbol)))
        .collect();
    match symbols.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
