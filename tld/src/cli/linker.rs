//! `tld LINK-ARGS...`, as rustc runs its linker.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::ExitCode;

use crate::cargo::is_disabled;
use crate::cargo::linker::Link;
use crate::error::{Error, Result};

/// Whether `arguments` are a linker's, with none of our own before them.
pub fn is_meant(arguments: &[OsString], ours: &clap::Command) -> bool {
    let Some(first) = arguments.first().map(|first| first.to_string_lossy()) else {
        return false;
    };
    let name = first.split('=').next().unwrap_or_default();
    let is_ours = ours.find_subcommand(name).is_some()
        || ours.get_arguments().any(|flag| {
            let long = flag.get_long().map(|long| format!("--{long}"));
            let short = flag.get_short().map(|short| format!("-{short}"));
            [long, short].iter().flatten().any(|known| known == name)
        });
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let may_start_link = first.starts_with(['-', '@']) || Path::new(&*first).is_file();
    let has_file_of_arguments =
        (arguments.last()).is_some_and(|last| last.as_encoded_bytes().starts_with(b"@"));
    may_start_link && !is_ours && !has("--") && (has("-o") || has_file_of_arguments)
}

pub fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    let link = Link::new(arguments)?;
    let tracer = link.tracer()?;
    if !link.is_for_the_build() {
        link.tell_cargo_dependencies(tracer.as_ref())?;
    }
    match tracer {
        Some(tracer) if !is_disabled() => {
            let arguments = link.arguments.clone();
            with_warnings_shown(|| super::link::trace_link(&tracer, arguments))
                .map_err(|error| link.with_cause(error))
        }
        tracer => {
            let mut command = link.plain_command(tracer.as_ref())?;
            let why = command.exec();
            Err(Error::io("run", command.get_program().as_ref(), why))
        }
    }
}

/// rustc shows what a linker says only if the link fails. But the user must hear which calls are
/// missing, so what a successful link says goes to rustc's own standard error, which cargo shows.
fn with_warnings_shown(link: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    let own = io::stderr().as_fd().try_clone_to_owned();
    let (Some(mut shown), Ok(own), Ok(mut kept)) = (rustc_stderr(), own, tempfile::tempfile())
    else {
        return link();
    };
    send_stderr_to(&kept);
    let result = link();
    send_stderr_to(&own);
    let mut said = Vec::new();
    let _ = kept.rewind().and_then(|()| kept.read_to_end(&mut said));
    let _ = match result {
        Ok(ExitCode::SUCCESS) => shown.write_all(&said),
        _ => io::stderr().write_all(&said),
    };
    result
}

fn rustc_stderr() -> Option<File> {
    let parent = Path::new("/proc").join(parent_id().to_string());
    let name = fs::read_to_string(parent.join("comm")).ok()?;
    let stderr = (name.trim_end() == "rustc").then(|| parent.join("fd/2"))?;
    OpenOptions::new().append(true).open(stderr).ok()
}

fn send_stderr_to(file: &impl AsRawFd) {
    // SAFETY: both descriptors are open, and standard error stays so.
    unsafe { libc::dup2(file.as_raw_fd(), libc::STDERR_FILENO) };
}
