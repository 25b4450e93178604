//! Compiles `no_std` Rust for a target by calling rustc itself: no cargo, and so no network.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cache;
use super::scratch::{self, Scratch};
use crate::arch::RustTarget;
use crate::error::{Error, Result, say};

/// Every crate is linked with one of this name. Ours needs nothing from it.
const NO_BUILTINS: &str =
    "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_builtins]\n#![no_std]\n";

/// A compiler, and a target that it has `core` for.
pub struct Rustc<'a> {
    target: &'a RustTarget,
    triple: &'static str,
    /// The folder of a `core` that we built, if the toolchain has none.
    own_core: Option<PathBuf>,
    scratch: &'a Scratch,
}

impl<'a> Rustc<'a> {
    pub fn new(target: &'a RustTarget, scratch: &'a Scratch) -> Result<Self> {
        let sysroot = PathBuf::from(query(scratch, "--print=sysroot")?.trim_end());
        let libraries = sysroot.join("lib/rustlib");
        let installed = target
            .triples
            .iter()
            .find(|triple| libraries.join(triple).join("lib").is_dir());
        let mut rustc = Self {
            target,
            triple: installed.unwrap_or(&target.triples[0]),
            own_core: None,
            scratch,
        };
        if installed.is_none() {
            rustc.own_core =
                Some(rustc.build_core(&libraries.join("src/rust/library/core/src/lib.rs"))?);
        }
        Ok(rustc)
    }

    fn build_core(&self, source: &Path) -> Result<PathBuf> {
        let triple = self.triple;
        let key = (query(self.scratch, "-vV")?, triple, &self.target.codegen);
        cache::entry(&format!("core-{triple}"), &key, self.scratch, |folder| {
            if !source.is_file() {
                let alternative = match self.target.is_prebuilt {
                    true => format!(", or `rustup target add {triple}`"),
                    false => String::new(),
                };
                return Err(Error::new(format!(
                    "Rust's `core` library is not installed for `{triple}`"
                ))
                .help(format!("run `rustup component add rust-src`{alternative}")));
            }
            say(&format!(
                "building Rust's core library for {triple}, which is done once"
            ));
            let builtins = self.scratch.unique("compiler_builtins.rs")?;
            scratch::write(&builtins, NO_BUILTINS)?;
            for (name, source) in [("core", source), ("compiler_builtins", &builtins)] {
                let mut command = self.command(name, source);
                command
                    .env("RUSTC_BOOTSTRAP", "1")
                    .args(["--crate-type=rlib", "-Zforce-unstable-if-unmarked"]);
                self.run(
                    command.arg("-L").arg(folder).arg("--out-dir").arg(folder),
                    "Rust's core library",
                )?;
            }
            Ok(())
        })
    }

    /// Compiles the crate at `root`, with all that it uses of `core`, to one object. `what` is for an error.
    pub fn compile(
        &self,
        name: &str,
        root: &Path,
        flags: &[String],
        object: &Path,
        what: &str,
    ) -> Result<()> {
        let mut command = self.command(name, root);
        if let Some(core) = &self.own_core {
            command.arg("-L").arg(core).env("RUSTC_BOOTSTRAP", "1");
        }
        // Link-time optimisation brings in `core` only when a library is made as well.
        let library = self.scratch.unique(name)?;
        command
            .args(["--crate-type=staticlib", "--emit=obj,link", "-Clto=fat"])
            .args(flags);
        self.run(command.arg("--out-dir").arg(&library), what)?;
        let made = library.join(name).with_extension("o");
        fs::copy(&made, object)
            .map(drop)
            .map_err(|error| Error::io("copy", &made, error))
    }

    fn command(&self, name: &str, source: &Path) -> Command {
        let mut command = Command::new(program());
        command.args([
            "--edition=2024",
            "--cap-lints=allow",
            "--crate-name",
            name,
            "--target",
            self.triple,
        ]);
        command.args([
            "-Copt-level=s",
            "-Cpanic=abort",
            "-Ccodegen-units=1",
            "-Cdebuginfo=0",
        ]);
        for option in &self.target.codegen {
            match option.starts_with("-Z") {
                true => command.arg(option).env("RUSTC_BOOTSTRAP", "1"),
                false => command.arg(format!("-C{option}")),
            };
        }
        let mut remap = OsString::from("--remap-path-prefix=");
        remap.extend([
            source.parent().unwrap_or(source).as_os_str(),
            "=".as_ref(),
            name.as_ref(),
        ]);
        command.arg(remap).arg(source);
        command
    }

    fn run(&self, command: &mut Command, what: &str) -> Result<()> {
        let output = self.scratch.output(command)?;
        if output.status.success() {
            return Ok(());
        }
        let said: Vec<_> = String::from_utf8_lossy(&output.stderr)
            .lines()
            .take(30)
            .map(str::to_owned)
            .collect();
        Err(Error::new(format!(
            "rustc could not compile {what} for `{}`",
            self.triple
        ))
        .note(said.join("\n"))
        .help(concat!(
            "tld needs Rust ",
            env!("CARGO_PKG_RUST_VERSION"),
            " or later: try `rustup update`"
        )))
    }
}

fn program() -> OsString {
    env::var_os("RUSTC").unwrap_or("rustc".into())
}

fn query(scratch: &Scratch, option: &str) -> Result<String> {
    let help = "Rust shims, and a recorder that did not come with tld, are compiled on first use: install Rust from rustup.rs, or set RUSTC";
    let output = scratch
        .output(Command::new(program()).arg(option))
        .map_err(|error| error.help(help))?;
    if !output.status.success() {
        return Err(Error::new("rustc does not run")
            .note(String::from_utf8_lossy(&output.stderr).trim_end())
            .help(help));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
