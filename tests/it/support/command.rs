//! Running a command and judging what came of it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

/// The `tld` under test.
pub fn tld() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tld"))
}

/// What a command said, and how it ended.
#[derive(Debug)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    /// As a shell gives it: 128 plus the number of a signal.
    pub code: i32,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let signal = output.status.signal().unwrap_or(0);
        Self {
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            code: output.status.code().unwrap_or(128 + signal),
        }
    }
}

pub trait Running {
    /// Runs it to its end, however that is.
    fn outcome(&mut self) -> Outcome;
    /// Runs it, and requires success.
    fn succeeds(&mut self) -> Outcome;
    /// Runs it, requires a failure that is not a panic, and gives its standard error.
    fn fails(&mut self) -> String;
}

impl Running for Command {
    #[track_caller]
    fn outcome(&mut self) -> Outcome {
        match self.output() {
            Ok(output) => output.into(),
            Err(reason) => panic!("cannot start {self:?}: {reason}; run ci/install"),
        }
    }

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        let outcome = self.outcome();
        let Outcome {
            stdout,
            stderr,
            code,
        } = &outcome;
        assert_eq!(*code, 0, "{self:?} failed:\n{stdout}{stderr}");
        outcome
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let Outcome { stderr, code, .. } = self.outcome();
        assert_ne!(code, 0, "{self:?} should have failed:\n{stderr}");
        assert!(
            code < 128 && !stderr.contains("panicked"),
            "{self:?} crashed:\n{stderr}"
        );
        stderr
    }
}
