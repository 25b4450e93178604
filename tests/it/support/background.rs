//! A process that runs beside the test, and does not outlive it.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// Whether `holds` comes to be true, in a time that only a hang exceeds.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > Duration::from_secs(90) {
            return false;
        }
        thread::sleep(Duration::from_millis(10));
    }
    true
}

pub struct Background {
    child: Child,
    outputs: [NamedTempFile; 2],
}

impl Background {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let outputs = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [stdout, stderr] = outputs.each_ref().map(|file| file.reopen().unwrap());
        match command
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
        {
            Ok(child) => Self { child, outputs },
            Err(reason) => panic!("cannot start {command:?}: {reason}; run ci/install"),
        }
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.outputs[0]).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.outputs[1]).unwrap()).into()
    }

    /// Waits until either output has `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let said = || self.stdout() + &self.stderr();
        assert!(
            eventually(|| said().contains(text)),
            "no {text:?} in:\n{}",
            said()
        );
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
