//! A process that runs beside the test, and does not outlive it.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::{Outcome, Running};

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

    pub fn stdout_bytes(&self) -> Vec<u8> {
        fs::read(&self.outputs[0]).unwrap()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout_bytes()).into()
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
            "no {text:?} came:\n{}",
            self.stderr()
        );
    }

    pub fn type_in(&mut self, text: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(text.as_bytes()).unwrap();
    }

    /// Presses Ctrl-C, and waits for its end.
    #[track_caller]
    pub fn interrupt(self) -> Outcome {
        let kill = format!("kill -INT {}", self.child.id());
        Command::new("sh").args(["-c", &kill]).succeeds();
        self.end()
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn end(mut self) -> Outcome {
        let has_ended = eventually(|| self.child.try_wait().unwrap().is_some());
        assert!(has_ended, "it does not end:\n{}", self.stderr());
        Outcome {
            stdout: self.stdout(),
            stderr: self.stderr(),
            code: self.child.wait().unwrap().code().unwrap_or(-1),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
