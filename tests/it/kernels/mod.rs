//! Kernels that a description finds: real FreeRTOS, and one of the user's own.

mod freertos;
mod linux;
mod own;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Outcome, Running, Target, events, repository};

/// examples/freertos, built by its own Makefile. The objects last from one link to the next.
pub struct FreeRtos {
    target: Target,
    build: TempDir,
    variables: Vec<String>,
}

impl FreeRtos {
    /// `variables` are for `make`.
    pub fn new(target: Target, variables: &[&str]) -> Self {
        Self {
            target,
            build: tempfile::tempdir().unwrap(),
            variables: variables.iter().map(|&it| it.into()).collect(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.build.path().join(name)
    }

    /// Links with these flags of tld's, as a shell would split them, and runs.
    pub fn make(&self, flags: &str) -> Command {
        let mut make = Command::new("make");
        make.current_dir(repository("examples/freertos"))
            .args(["-s", "TRACE=1", "run"])
            .arg(format!("BOARD={}", self.target))
            .arg(format!("BUILD={}", self.build.path().display()))
            .arg(format!("TLD={}", env!("CARGO_BIN_EXE_tld")))
            .arg(format!("TLD_FLAGS={flags}"))
            .args(&self.variables);
        make
    }

    /// What the link and the run said, and the trace's events.
    #[track_caller]
    pub fn trace(&self, flags: &str) -> (Outcome, Vec<Value>) {
        let outcome = self.make(flags).succeeds();
        assert!(outcome.stdout.contains("done"), "{outcome:?}");
        (outcome, events(&self.path("app.tld")))
    }
}
