//! Gathers what the firmware prints into lines, so that records do not cut through them.

use std::time::{Duration, Instant};

use memchr::memmem;
use trace_buffer::packet::{END, START};

use crate::query::host::terminal::safe_text;

/// An unfinished line, such as a prompt, shows after this long.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
const MAX_LINE_BYTES: usize = 4096;

/// How the console's text is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Console {
    /// Byte for byte, as it cannot have been damaged on its way.
    Exact,
    /// Without what is left of damaged packets, and with nothing that could command a terminal.
    Cleaned,
}

pub struct Lines {
    console: Console,
    pending: Vec<u8>,
    since: Instant,
}

impl Lines {
    pub fn new(console: Console) -> Self {
        Self {
            console,
            pending: Vec::new(),
            since: Instant::now(),
        }
    }

    /// Adds `text`, and gives the lines that it finishes.
    pub fn add(&mut self, text: &[u8]) -> Vec<u8> {
        self.since = Instant::now();
        self.pending.extend(text);
        match memchr::memrchr(b'\n', &self.pending) {
            _ if self.pending.len() > MAX_LINE_BYTES => self.rest(),
            Some(end) => self.take(end + 1),
            None => Vec::new(),
        }
    }

    /// The unfinished line, if it has waited long enough.
    pub fn overdue(&mut self) -> Vec<u8> {
        match self.since.elapsed() >= PROMPT_DELAY {
            true => self.rest(),
            false => Vec::new(),
        }
    }

    pub fn rest(&mut self) -> Vec<u8> {
        self.take(self.pending.len())
    }

    fn take(&mut self, length: usize) -> Vec<u8> {
        let text: Vec<u8> = self.pending.drain(..length).collect();
        match self.console {
            Console::Exact => text,
            Console::Cleaned => {
                let stretches = text.split_inclusive(|&byte| matches!(byte, b'\n' | END));
                let text: Vec<u8> = stretches.flat_map(without_packet).copied().collect();
                safe_text(&text, true).into()
            }
        }
    }
}

/// `stretch` ends with a line or with a packet, whose start may have been missed.
fn without_packet(stretch: &[u8]) -> &[u8] {
    // No text has these beside `END`: Latin-1 lacks the one, and UTF-8 the other.
    let is_binary = stretch.iter().any(|byte| (0x80..0xA0).contains(byte));
    match stretch.last() {
        Some(&END) if is_binary => &stretch[..memmem::find(stretch, &START).unwrap_or(0)],
        _ => stretch,
    }
}
