//! Joining a simulator's console to our terminal.

use std::io::{self, IsTerminal, Read};
use std::os::fd::AsRawFd;
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use super::Recipient;
use super::drained::Drained;
use crate::error::Result;

/// A `#` that nothing follows for this long is a prompt, and not the start of a line of the trace.
const PROMPT_DELAY: Duration = Duration::from_secs(1);
/// A UART drops what comes before it is set up. Input waits for the first output, or this long.
const INPUT_DELAY: Duration = Duration::from_millis(500);

/// While this lives, keys go to the firmware as they are typed, and only the firmware echoes them.
pub struct Keyboard {
    saved: Option<libc::termios>,
}

impl Keyboard {
    /// Input is held back until the sender that this gives is dropped, or for [`INPUT_DELAY`].
    pub fn connect(mut console: ChildStdin) -> (Self, Sender<()>) {
        let (awake, wait) = mpsc::channel();
        if is_in_background() {
            return (Self { saved: None }, awake);
        }
        thread::spawn(move || {
            let _ = wait.recv_timeout(INPUT_DELAY);
            // If our input or the console is closed, the run goes on without.
            let _ = io::copy(&mut io::stdin(), &mut console);
        });
        (
            Self {
                saved: io::stdin().is_terminal().then(unbuffer_terminal).flatten(),
            },
            awake,
        )
    }
}

/// Whether we are a background job, which would be stopped if it touched its terminal.
pub fn is_in_background() -> bool {
    // SAFETY: these only ask for numbers.
    io::stdin().is_terminal() && unsafe { libc::tcgetpgrp(0) != libc::getpgrp() }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some(saved) = &self.saved {
            // SAFETY: `saved` is what `tcgetattr` gave.
            unsafe { libc::tcsetattr(0, libc::TCSANOW, saved) };
        }
    }
}

/// Gives the settings that it replaced. Ctrl-C still raises its signal.
fn unbuffer_terminal() -> Option<libc::termios> {
    // SAFETY: all zeros are a valid `termios`, and both calls get a valid pointer to one.
    unsafe {
        let mut saved: libc::termios = std::mem::zeroed();
        if libc::tcgetattr(0, &mut saved) != 0 {
            return None;
        }
        let mut raw = saved;
        raw.c_lflag &= !(libc::ICANON | libc::ECHO);
        raw.c_iflag &= !libc::ICRNL;
        (raw.c_cc[libc::VMIN], raw.c_cc[libc::VTIME]) = (1, 0);
        libc::tcsetattr(0, libc::TCSANOW, &raw);
        Some(saved)
    }
}

/// What has come over the console so far.
#[derive(Default)]
pub struct Traffic {
    /// The bytes that were no part of the trace.
    pub printed: AtomicU64,
    pub has_drained: AtomicBool,
}

/// Passes on what the firmware prints, until the simulator ends. With `drained`, the parts of the
/// trace are taken out of it.
pub fn show(
    mut console: ChildStdout,
    awake: Sender<()>,
    mut drained: Option<&mut Drained<'_>>,
    recipient: &mut Recipient<'_>,
    traffic: &Traffic,
) -> Result<()> {
    let (mut awake, mut result) = (Some(awake), Ok(()));
    let (mut buffer, mut text) = (vec![0; 1 << 16], Vec::new());
    loop {
        let holds_a_prompt = drained.as_deref().is_some_and(Drained::holds_a_prompt);
        let is_idle = holds_a_prompt && !speaks_soon(&console);
        let length = if is_idle {
            0
        } else {
            console.read(&mut buffer).unwrap_or(0)
        };
        awake.take();
        match &mut drained {
            Some(drained) if length == 0 => drained.release(&mut text),
            Some(drained) => drained.feed(&buffer[..length], &mut text, |text, part| {
                traffic.has_drained.store(true, Ordering::Relaxed);
                traffic.print(text, recipient);
                // After a failure the console must still be read, or the simulator would wait for ever.
                if result.is_ok() {
                    result = recipient.take(part);
                }
            }),
            None => text.extend(&buffer[..length]),
        }
        traffic.print(&mut text, recipient);
        if length == 0 && !is_idle {
            return result;
        }
    }
}

impl Traffic {
    fn print(&self, text: &mut Vec<u8>, recipient: &Recipient<'_>) {
        self.printed.fetch_add(text.len() as u64, Ordering::Relaxed);
        recipient.print(text);
        text.clear();
    }
}

fn speaks_soon(console: &ChildStdout) -> bool {
    let mut wanted = libc::pollfd {
        fd: console.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: the pointer is to one valid `pollfd`.
    unsafe { libc::poll(&mut wanted, 1, PROMPT_DELAY.as_millis() as i32) != 0 }
}
