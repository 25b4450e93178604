//! The typed model of a tracer.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use super::{Generator, KernelDescription, Provider};
use crate::error::{Placed, Warning};
use crate::query::syntax::CaptureList;
use crate::schema::Mode;
use crate::select::{Levels, Pattern};

/// Everything that the user asked for.
#[derive(Debug, Default)]
pub struct Tracer {
    pub name: String,
    pub options: Options,
    /// Lines of C that come before everything else.
    pub defines: Vec<Placed<String>>,
    pub function_sets: Vec<FunctionSet>,
    pub generator: Generator,
    /// The user's, then the standard ones.
    pub providers: Vec<Provider>,
    /// The kernels to look for: the user's if there are any, or else the standard ones.
    pub kernels: Vec<Rc<KernelDescription>>,
    pub script: Option<crate::query::syntax::Syntax>,
    /// Every file that was read, for a build system to watch.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Tracer {
    /// Whether a pattern of what is traced spells out this provider.
    pub fn names_provider(&self, provider: &str) -> bool {
        let mut patterns = self.options.traces.iter().map(|it| &it.pattern.value);
        patterns.any(|pattern| pattern.parts().provider() == provider.as_bytes())
    }
}

/// What both a flag and a configuration key can say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub config: Option<PathBuf>,
    pub search_path: Vec<PathBuf>,

    pub traces: Vec<Selector>,
    pub excludes: Vec<Selector>,
    pub enables: Vec<Selector>,
    pub triggers: Vec<Selector>,
    pub stop_triggers: Vec<Selector>,
    /// How many more records are made after a stop trigger's entry.
    pub stop_after: Option<u32>,
    pub levels: Option<Levels>,
    pub script: Option<Placed<PathBuf>>,
    /// The rows of each of the script's tables that has keys.
    pub table_rows: Option<Placed<u32>>,
    /// Headers that declare functions which have no DWARF.
    pub headers: Vec<Placed<String>>,
    /// How many bytes to capture behind a `const char *`.
    pub strings: Option<Placed<u32>>,
    /// The functions whose entries say where they were called.
    pub callers: Vec<Selector>,
    pub captures: Vec<Arc<CaptureList>>,
    /// The most bytes that are captured of a counted array.
    pub capture_bytes: Option<Placed<u32>>,

    pub board: Option<Placed<String>>,
    pub via: Option<Placed<Via>>,
    pub shim: Option<ShimLanguage>,
    pub optimize: Option<Optimize>,
    pub buffer_size: Option<Placed<u64>>,
    pub mode: Option<Placed<Mode>>,
    pub cpus: Option<Placed<u32>>,
    /// The section that holds the rings, if they are to survive a reset.
    /// Ticks a second, in place of what the board's file says.
    pub clock_rate: Option<u64>,
    pub noinit: Option<Placed<String>>,

    pub compiler: Option<Placed<OsString>>,
    pub linker: Option<Placed<OsString>>,
    pub exec_prefix: Option<Placed<OsString>>,
    pub cflags: Vec<OsString>,
    pub rtems_path: Option<Placed<PathBuf>>,
    pub rtems_bsp: Option<Placed<String>>,

    /// Where to keep the shim, without an extension.
    pub wrapper: Option<PathBuf>,
    pub dependency_file: Option<PathBuf>,
    pub keep: bool,
    pub warn: bool,
    pub verbose: u8,
    pub dump_on_error: bool,
    pub gen_names: Option<Generate>,
    pub gen_sigs: Option<Generate>,
    pub gen_enables: Option<Generate>,
    pub gen_triggers: Option<Generate>,
}

/// One item of a `trace`, `exclude`, `enable` or `trigger` list.
#[derive(Clone, Debug)]
pub struct Selector {
    pub pattern: Placed<Pattern>,
    /// It came from a library set, so it is no error if the program lacks it.
    pub optional: bool,
}

/// How functions are entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Auto,
    Wrap,
    Patch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShimLanguage {
    #[default]
    C,
    Rust,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Optimize {
    /// Each shim writes its records itself.
    #[default]
    Speed,
    /// The shims share one routine.
    Size,
}

/// The value of a `gen-` option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generate {
    Enable,
    Disable,
    GlobalOn,
}

/// Written signatures, and the C that makes their types known.
#[derive(Clone, Debug, Default)]
pub struct FunctionSet {
    pub name: String,
    pub defines: Vec<Placed<String>>,
    pub headers: Vec<Placed<String>>,
    pub signatures: Vec<Placed<WrittenSignature>>,
    /// It comes with `tld` or rtems-tld, so the program's own DWARF overrules it in silence.
    pub is_library: bool,
}

/// A signature as C type names. `parameters` is empty for `void`, and may end in `...`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WrittenSignature {
    pub function: String,
    pub returns: String,
    pub parameters: Vec<String>,
}
