//! How a run ended.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    Reached(String),
    /// What the target's CPU or operating system gave as the reason.
    Faulted(String),
    /// A signal ended the program.
    Killed(i32),
    /// A signal came from a fault of the program's, as this text says.
    Crashed(i32, String),
    TimedOut(Duration),
    /// A signal asked tld to stop.
    Interrupted(i32),
}

impl Ending {
    /// As a shell and `timeout` give it. A fault counts as an abort.
    pub fn exit_code(&self) -> u8 {
        match *self {
            Self::Exited(code) => code,
            Self::Reached(_) => 0,
            Self::TimedOut(_) => 124,
            Self::Faulted(_) => 128 + libc::SIGABRT as u8,
            Self::Killed(signal) | Self::Crashed(signal, _) | Self::Interrupted(signal) => {
                128 + signal as u8
            }
        }
    }

    /// The text of the trace's end frame, which is empty if all went well.
    pub fn note(&self) -> String {
        match self {
            Self::Exited(0) => String::new(),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |signal: i32| match signal_hook::low_level::signal_name(signal) {
            Some(name) => name.to_owned(),
            None => format!("signal {signal}"),
        };
        match self {
            Self::Exited(code) => write!(out, "the program exited with code {code}"),
            Self::Reached(symbol) => write!(out, "the program reached `{symbol}`"),
            Self::Faulted(reason) => write!(out, "the target faulted: {reason}"),
            Self::Killed(signal) => write!(out, "the program was killed by {}", name(*signal)),
            Self::Crashed(_, text) => out.write_str(text),
            Self::TimedOut(limit) => write!(out, "the run timed out after {limit:?}"),
            Self::Interrupted(signal) => write!(out, "the run was stopped by {}", name(*signal)),
        }
    }
}
