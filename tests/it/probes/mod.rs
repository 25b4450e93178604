//! Providers, static probes and levels.

pub mod providers;
mod selection;
mod sites;
mod usdt;

use std::path::Path;

use crate::support::{Program, Running, Target, repository, tld};

/// A program without debug information that has what `tld headers` writes, and allows no warning.
fn program(target: Target) -> Program {
    let program = Program::new(target);
    tld()
        .arg("headers")
        .arg(program.directory().join("include"))
        .succeeds();
    program.cflags(&[
        "-g0",
        "-Iinclude",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Wshadow",
        "-Wconversion",
        "-Werror",
    ])
}

/// The example server, without its `main`.
fn server_library(target: Target) -> Program {
    let folder = repository("examples/server");
    program(target)
        .cflags(&["-g", &format!("-I{}", folder.display())])
        .source("../../examples/server/server.c")
}

fn server(target: Target) -> Program {
    server_library(target).source("../../examples/server/main.c")
}

/// The lines of `tld list`, with single spaces.
fn list(file: &Path, flags: &[&str]) -> Vec<String> {
    let text = tld().arg("list").arg(file).args(flags).succeeds().stdout;
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    text.lines().skip(1).map(squeeze).collect()
}
