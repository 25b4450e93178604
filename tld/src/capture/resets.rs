//! Counting the machine's resets, which QEMU tells on its monitor and not to a debugger.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};

use serde_json::Value;

pub struct Resets(JoinHandle<u64>);

impl Resets {
    /// `monitor` speaks QMP, for a QEMU that is still halted. Any reset after this is counted.
    pub fn watch(mut monitor: UnixStream) -> io::Result<Self> {
        monitor.write_all(b"{\"execute\": \"qmp_capabilities\"}\n")?;
        let lines = BufReader::new(monitor).lines().map_while(io::Result::ok);
        let mut messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        // No event is sent before this answer.
        (messages.find(|message| message.get("return").is_some()))
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        let resets = messages.filter(|message| message["event"] == "RESET");
        Ok(Self(thread::spawn(|| resets.count() as u64)))
    }

    /// Waits until QEMU has ended.
    pub fn count(self) -> u64 {
        self.0.join().expect("counting does not panic")
    }
}
