//! Running a linked program, and reading its trace.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::Value;
use tempfile::TempDir;

use super::{Outcome, Running, Target, tld};

/// Far longer than any test needs, so that a hang fails instead of lasting.
const TIMEOUT_SECONDS: &str = "120";

pub struct Image {
    pub path: PathBuf,
    /// The line in which the link said what tracing adds, and all else that it printed.
    pub footprint: String,
    pub warnings: String,
    /// The target, if the image does not name it itself.
    pub(super) untraced: Option<Target>,
    pub(super) directory: Rc<TempDir>,
}

impl Image {
    pub fn run(&self) -> Run {
        self.run_with(&[])
    }

    /// Runs `tld run ELF FLAGS`. A second run replaces the trace of the first.
    pub fn run_with(&self, flags: &[&str]) -> Run {
        let Outcome {
            stdout,
            stderr,
            code,
        } = self.run_command(flags).outcome();
        Run {
            console: stdout,
            stderr,
            code,
            trace: self.trace_path(),
            _directory: Rc::clone(&self.directory),
        }
    }

    /// The command behind [`Self::run_with`].
    pub fn run_command(&self, flags: &[&str]) -> Command {
        let mut command = tld();
        command
            .current_dir(self.directory.path())
            .arg("run")
            .arg(&self.path);
        match self.untraced {
            Some(target) => command.args(["--board", target.name()]),
            None => command.arg("-o").arg(self.trace_path()),
        };
        if !flags.contains(&"--timeout") {
            command.args(["--timeout", TIMEOUT_SECONDS]);
        }
        let junk = super::junk::qemu_options(&self.path);
        if !junk.is_empty() {
            command.args(["--qemu", &junk]);
        }
        command.args(flags);
        command
    }

    pub fn trace_path(&self) -> PathBuf {
        self.path.with_extension("tld")
    }
}

#[derive(Debug)]
pub struct Run {
    pub console: String,
    /// What `tld run` said, and a Linux program's standard error.
    pub stderr: String,
    pub code: i32,
    pub trace: PathBuf,
    _directory: Rc<TempDir>,
}

impl Run {
    /// Requires that the program printed and returned what it did in `plain`.
    #[track_caller]
    pub fn assert_same_as(&self, plain: &Self) {
        assert_eq!(
            (&self.console, self.code),
            (&plain.console, plain.code),
            "{}",
            self.stderr
        );
    }

    /// `tld VERB TRACE`, to add to and run.
    pub fn read(&self, verb: &str) -> Command {
        assert!(self.trace.exists(), "no trace was saved: {self:#?}");
        let mut command = tld();
        command.arg(verb).arg(&self.trace);
        command
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        assert!(self.trace.exists(), "no trace was saved: {self:#?}");
        events(&self.trace)
    }

    /// See [`calls`].
    #[track_caller]
    pub fn calls(&self) -> Vec<String> {
        calls(&self.events())
    }
}

/// The objects of `tld report --format json`.
#[track_caller]
pub fn events(trace: &Path) -> Vec<Value> {
    let report = tld()
        .arg("report")
        .arg(trace)
        .args(["--format", "json"])
        .succeeds();
    let parse = |line| serde_json::from_str(line).unwrap();
    report.stdout.lines().map(parse).collect()
}

/// Each event in short: `> f(1, "0x20")`, `< f = 3`, `< g`, `* probe(1)` or `lost 12`.
pub fn calls(events: &[Value]) -> Vec<String> {
    let short = |event: &Value| {
        let name = event["name"].as_str().unwrap_or_default();
        let arguments = event["args"].as_array().into_iter().flatten();
        let arguments = arguments
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        match (event["kind"].as_str().unwrap(), event.get("ret")) {
            ("entry", _) => format!("> {name}({arguments})"),
            ("exit", Some(value)) => format!("< {name} = {value}"),
            ("exit", None) => format!("< {name}"),
            ("probe", _) => format!("* {name}({arguments})"),
            _ => format!("lost {}", event["count"]),
        }
    };
    events.iter().map(short).collect()
}
