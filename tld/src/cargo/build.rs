//! The API for build scripts.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::libraries::Libraries;
use super::{DISABLE, is_disabled, manifest, manifest_as_config, path_in};
use crate::config::{self, Options};
use crate::error::{Error, Result, Warning};
use crate::link::{self, Prepared};
use crate::program::Program;
use crate::target::board::Board;
use crate::target::toolchain::{Tool, Toolchain};

/// Set by the build script of `trace-buffer` when its feature of this name is on.
const CRITICAL_SECTION: &str = "DEP_TRACE_BUFFER_CRITICAL_SECTION";

/// Traces the C libraries of a package, from its build script.
///
/// ```no_run
/// fn main() -> Result<(), tld::Error> {
///     cc::Build::new().file("src/lfs.c").debug(true).compile("lfs");
///     tld::Build::new().trace("lfs_*").emit()
/// }
/// ```
///
/// The package's binaries, examples and tests are then traced. What is set here wins over the
/// configuration file, which is the package's `[package.metadata.tld]` unless
/// [`config`](Self::config) names another. Paths start from the package's folder.
///
/// `TLD_DISABLE=1 cargo build` leaves tracing out altogether.
#[derive(Clone, Debug, Default)]
pub struct Build {
    config: Option<PathBuf>,
    libraries: Vec<PathBuf>,
    options: Vec<(String, String)>,
}

impl Build {
    /// Starts with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also traces the functions that match `pattern`, such as `lfs_file_*`.
    pub fn trace(&mut self, pattern: impl Display) -> &mut Self {
        self.option("trace", pattern)
    }

    /// Leaves out the functions that match `pattern`.
    pub fn exclude(&mut self, pattern: impl Display) -> &mut Self {
        self.option("exclude", pattern)
    }

    /// Names the board, which firmware needs: a built-in one, or a TOML file.
    pub fn board(&mut self, board: impl Display) -> &mut Self {
        self.option("board", board)
    }

    /// Sets any key of a configuration file, as in `.option("buffer-size", "64K")`.
    ///
    /// A key that takes a list is added to. [`emit`](Self::emit) reports a wrong key or value.
    pub fn option(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.options.push((key.into(), value.to_string()));
        self
    }

    /// Reads this INI or TOML configuration file.
    pub fn config(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.config = Some(path.as_ref().into());
        self
    }

    /// Also looks for functions in a static library that `cc` did not build in this script.
    ///
    /// The script links it as before, with `cargo::rustc-link-search` and `cargo::rustc-link-lib`.
    /// A file outside `OUT_DIR` is never changed.
    pub fn library(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.libraries.push(path.as_ref().into());
        self
    }

    /// Builds the shims, and tells cargo how to link them and when to run the script again.
    ///
    /// Call it once, after the libraries are built. Calls that cannot be seen become warnings.
    ///
    /// # Errors
    ///
    /// If the configuration is wrong, a pattern matches nothing, a function that is named has no
    /// signature, or a compiler fails. The error's `Debug` form is its whole message.
    pub fn emit(&self) -> Result<(), Error> {
        let out_dir = path_in("OUT_DIR").ok_or_else(|| {
            Error::new("OUT_DIR is not set").help("call `tld::Build::emit` from a build script")
        })?;
        tell("rerun-if-env-changed", DISABLE);
        let libraries = Libraries::find(&out_dir, &self.libraries)?;
        if is_disabled() {
            return Ok(());
        }
        let tracer = config::load(self.options()?)?;
        tracer.warnings.iter().for_each(warn);
        let watched = link::dependencies::files(&tracer).into_iter();
        for file in watched.chain(libraries.outside()).chain(manifest()) {
            // A file that this script writes would have it run at every build.
            if !file.starts_with(&out_dir) {
                tell("rerun-if-changed", file.display());
            }
        }

        let program = libraries.inspect().map(with_rust_part)?;
        let board = tracer.options.board.as_ref().map(Board::load).transpose()?;
        let (toolchain, cflags) = compiler(&tracer.options, board.as_ref())?;
        let folder = libraries.folder();
        let prepared = link::prepare(&tracer, &program, board, &toolchain, cflags, folder);
        let prepared = libraries.blame_missing_dwarf(&program, prepared)?;
        if let Some(folder) = libraries.replace(&prepared.copies)? {
            tell("rustc-link-search", format!("native={}", folder.display()));
        }
        tell_link(&prepared);
        Ok(())
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        for (key, value) in &self.options {
            let named = |error: Error| error.note(format!("the build script sets `{key}`"));
            options.set(key, value).map_err(named)?;
        }
        options.config = match &self.config {
            Some(path) => Some(path.clone()),
            None => manifest_as_config()?,
        };
        Ok(options)
    }
}

/// Allows for the package's Rust code, which is not compiled yet.
fn with_rust_part(mut program: Program) -> Program {
    // The linker drops the probes' names if `trace_buffer::enable` is not called after all.
    program.assume_reference("__tld_select");
    if env::var_os(CRITICAL_SECTION).is_some() {
        program.assume_definition("tld_port_critical_mask");
        program.assume_definition("tld_port_critical_unmask");
    }
    program
}

/// The compiler and flags that `cc` uses, unless the configuration names a compiler.
fn compiler(
    options: &Options,
    board: Option<&Board>,
) -> Result<(Toolchain, Vec<std::ffi::OsString>)> {
    let is_named = options.compiler.is_some() || options.exec_prefix.is_some();
    let is_cross = env::var_os("TARGET") != env::var_os("HOST");
    let found = cc::Build::new().try_get_compiler().ok();
    // For a target that it does not know, `cc` gives the host's compiler.
    let found = found.filter(|tool| !(is_cross && tool.path() == Path::new("cc")));
    match found.filter(|_| !is_named && options.rtems_bsp.is_none()) {
        Some(found) => {
            let compiler = Tool::from(found.path().to_owned());
            let toolchain = Toolchain {
                linker: compiler.clone(),
                compiler,
                cflags: options.cflags.clone(),
            };
            Ok((toolchain, found.args().to_vec()))
        }
        None => {
            let usual = board.and_then(|board| board.compiler.as_deref());
            Ok((Toolchain::choose(options, usual)?, Vec::new()))
        }
    }
}

fn tell_link(prepared: &Prepared) {
    prepared.warnings.iter().for_each(warn);
    for object in &prepared.objects {
        tell("rustc-link-arg", object.display());
    }
    let prefix = if links_through_compiler() { "-Wl," } else { "" };
    for symbol in &prepared.wrapped {
        tell("rustc-link-arg", format!("{prefix}--wrap={symbol}"));
    }
}

/// Whether rustc will give its arguments to a C compiler, and not to a linker itself.
fn links_through_compiler() -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let codegen = |key: &str| {
        let mut flags = flags.rsplit('\x1f');
        flags.find_map(|flag| flag.trim_start_matches("-C").strip_prefix(key))
    };
    if let Some(flavor) = codegen("linker-flavor=") {
        return flavor.ends_with("cc");
    }
    let linker = codegen("linker=").map_or(variable("RUSTC_LINKER"), str::to_owned);
    let name = Path::new(&linker).file_stem().unwrap_or_default();
    let name = name.to_string_lossy();
    // As rustc does, go by the linker's name, and else by the target.
    let mut parts = name.rsplit('-');
    match parts.find(|part| part.parse::<u32>().is_err()) {
        Some("gcc" | "g++" | "clang" | "clang++") => true,
        Some("ld" | "lld") => false,
        _ => {
            variable("CARGO_CFG_TARGET_OS") != "none"
                || crate::arch::rustc_links_with_gcc(&variable("CARGO_CFG_TARGET_ARCH"))
        }
    }
}

fn tell(key: &str, value: impl Display) {
    println!("cargo::{key}={value}");
}

fn warn(warning: &Warning) {
    let text = warning.as_warning();
    let lines = text.strip_prefix("warning: ").unwrap_or(&text).lines();
    for line in lines.filter(|line| line.trim() != "|") {
        tell("warning", line);
    }
}
