//! How GDB servers differ. Each halts its target for a new client, but the protocol has no way to
//! ask whether it was running before, and they disagree on what a client's leaving means.

use std::io;
use std::net::TcpStream;

use super::gdb::Stop;
use crate::error::{Warning, say};

type Gdb = super::gdb::Gdb<TcpStream>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum State {
    Running,
    Halted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Qemu,
    OpenOcd,
    PyOcd,
    Other,
}

impl Server {
    /// Asks only what changes nothing.
    pub fn identify(gdb: &mut Gdb) -> io::Result<Self> {
        Ok(if gdb.request("qqemu.sstepbits")?.starts_with("ENABLE") {
            Self::Qemu
        } else if gdb.monitor("version")?.contains("Open On-Chip Debugger") {
            Self::OpenOcd
        } else if (gdb.monitor("show option persist")?).starts_with("Option 'persist'") {
            Self::PyOcd
        } else {
            Self::Other
        })
    }

    /// The state that the target was in before we came, if the server shows it.
    pub fn found(self, gdb: &mut Gdb) -> io::Result<Option<State>> {
        let was_at_breakpoint = match self {
            Self::Qemu => return found_by_qemu(gdb),
            Self::OpenOcd => matches!(
                Stop::parse(&gdb.request("?")?),
                Some(Stop::Signal { signal, .. }) if signal != Stop::INTERRUPT
            ),
            // It reports a trap for its own halt too, but the core's DFSR has a bit for each cause.
            Self::PyOcd => {
                const DFSR: u64 = 0xE000_ED30;
                const BREAKPOINT_WATCHPOINT_OR_VECTOR_CATCH: u8 = 0b1110;
                let mut causes = [0; 4];
                gdb.read(DFSR, &mut causes)?;
                causes[0] & BREAKPOINT_WATCHPOINT_OR_VECTOR_CATCH != 0
            }
            Self::Other => {
                let stop = gdb.request("?")?;
                let mut causes = ["swbreak", "hwbreak", "watch"].into_iter();
                causes.any(|cause| stop.contains(cause))
            }
        };
        Ok(was_at_breakpoint.then_some(State::Halted))
    }

    /// Leaves the target as `asked`, or else as it was `found`, and says where that cannot be done.
    pub fn leave(self, gdb: &mut Gdb, found: Option<State>, asked: Option<State>) {
        match (asked.or(found), self) {
            (Some(State::Halted), Self::PyOcd) => {
                Warning::new("the target cannot be left halted: pyOCD resumes it when its last client leaves")
                    .help("to keep it halted, attach GDB to pyOCD before the dump")
                    .warn();
            }
            // The others take a plain hang-up to mean that the target is to stay as it is.
            (Some(State::Halted), _) => {}
            (wanted, _) => match self.resume(gdb) {
                Err(reason) => Warning::new(format!("the target may still be halted: {reason}"))
                    .help("resume it from the server or a debugger")
                    .warn(),
                Ok(()) if wanted.is_none() => say(
                    "the target is running; this server does not show whether it had been halted by hand",
                ),
                Ok(()) => {}
            },
        }
    }

    fn resume(self, gdb: &mut Gdb) -> io::Result<()> {
        if self != Self::OpenOcd {
            return gdb.order("D").or_else(|_| gdb.send("c"));
        }
        // It leaves the target halted after `D`, and gives no answer to `c`.
        let said = gdb.monitor("resume")?;
        match gdb.monitor("[target current] curstate")?.trim() {
            "running" => Ok(()),
            state => Err(io::Error::other(format!(
                "OpenOCD gives its state as {state:?}, after saying {:?}",
                said.trim()
            ))),
        }
    }
}

/// QEMU would answer `?` by forgetting all breakpoints. Up to version 7 it tells of the halt unasked.
/// A later one does not, and names a cause only if the target had stopped by itself.
fn found_by_qemu(gdb: &mut Gdb) -> io::Result<Option<State>> {
    let version = gdb.monitor("info version")?;
    let major = version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok());
    Ok(if gdb.stopped_unasked {
        Some(State::Running)
    } else if major >= Some(8u32) && !gdb.monitor("info status")?.contains('(') {
        None
    } else {
        Some(State::Halted)
    })
}
