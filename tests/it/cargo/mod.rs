//! Tracing from `cargo build`, in packages outside the checkout. Most share one target folder.

mod build_script;
mod firmware;
mod linker;
mod streaming;

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Outcome, Running, calls, events, repository, tld};

const HOST: &str = "x86_64-unknown-linux-gnu";
const CORTEX_M: &str = "thumbv7m-none-eabi";

struct Package {
    name: &'static str,
    folder: TempDir,
    target_folder: PathBuf,
}

impl Package {
    /// `rest` is the manifest after `[package]`, in which `REPOSITORY` stands for the checkout.
    fn new(name: &'static str, rest: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("my package ").tempdir();
        let folder = folder.unwrap();
        // The versions that are known to work, and are downloaded already.
        fs::copy(repository("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
        let package = Self {
            name,
            folder,
            target_folder: target_folder(),
        };
        package.manifest(rest);
        package
    }

    /// A copy of an example, so that the checkout stays as it is.
    fn example(name: &'static str, example: &str) -> Self {
        let package = Self::new(name, "");
        let files = ["Cargo.lock", "build.rs", "memory.x", "src", ".cargo"];
        let files = files.map(|file| repository("examples").join(example).join(file));
        let mut copy = Command::new("cp");
        copy.arg("-R")
            .args(files.iter().filter(|file| file.exists()));
        copy.arg(package.path("")).succeeds();
        let manifest = read(&format!("examples/{example}/Cargo.toml"));
        package.write("Cargo.toml", &manifest.replace("../..", "REPOSITORY"));
        package
    }

    fn manifest(&self, rest: &str) {
        let name = self.name;
        let text = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n{rest}");
        self.write("Cargo.toml", &text);
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("REPOSITORY", env!("CARGO_MANIFEST_DIR"))).unwrap();
        self
    }

    /// `cargo ARGUMENTS`, with the `tld` under test on its PATH.
    fn cargo(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.current_dir(&self.folder).args(arguments.split(' '));
        share_builds(command.env("PATH", path_with_tld()));
        command.env("CARGO_TARGET_DIR", &self.target_folder);
        command
    }

    /// The program of the last debug build for the host.
    fn program(&self) -> PathBuf {
        self.target_folder.join("debug").join(self.name)
    }

    /// Runs [`Self::program`], and gives its output and its calls.
    #[track_caller]
    fn run(&self) -> (String, Vec<String>) {
        let mut run = tld();
        run.arg("run").arg(self.program()).arg("-o");
        let console = run.arg(self.path("trace.tld")).succeeds().stdout;
        (console, self.calls())
    }

    #[track_caller]
    fn calls(&self) -> Vec<String> {
        calls(&events(&self.path("trace.tld")))
    }
}

pub fn path_with_tld() -> OsString {
    let ours = Path::new(env!("CARGO_BIN_EXE_tld")).parent().unwrap();
    let path = env::var_os("PATH").unwrap();
    env::join_paths([ours.to_owned()].into_iter().chain(env::split_paths(&path))).unwrap()
}

/// Has the cargo that `command` runs reuse what other tests have built.
pub fn share_builds(command: &mut Command) {
    command
        .env("CARGO_TARGET_DIR", target_folder())
        .env("CARGO_INCREMENTAL", "0")
        // Or cargo builds the build-dependencies again for each kind of target.
        .env("CARGO_PROFILE_DEV_BUILD_OVERRIDE_DEBUG", "false")
        .env("CARGO_TERM_COLOR", "never")
        .env_remove("RUSTFLAGS");
}

fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo")
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// The block of code in docs/cargo.md that has `text` in it.
fn from_manual(text: &str) -> String {
    let manual = read("docs/cargo.md");
    let mut blocks = manual.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(text)).unwrap();
    block.split_once('\n').unwrap().1.into()
}

#[track_caller]
fn assert_says(said: &str, expected: &str) {
    assert!(said.contains(expected), "no {expected:?} in:\n{said}");
}

#[track_caller]
fn assert_did_nothing(build: &Outcome) {
    assert!(!build.stderr.contains("Compiling"), "{}", build.stderr);
}

/// Whether a program has any of tracing in it.
fn is_traced(program: &Path) -> bool {
    let bytes = fs::read(program).unwrap();
    let has = |mark: &[u8]| bytes.windows(mark.len()).any(|window| window == mark);
    has(b"__wrap_") || has(b"__tld_config") || has(b".tld.")
}
