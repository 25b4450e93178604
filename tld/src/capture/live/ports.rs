//! Watching what the firmware drains to a serial port, or to a server such as one for RTT.

use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use super::Feed;
use super::reconnect::{Break, Contact};
use crate::capture::drained::Drained;
use crate::capture::gdb::{POLL, is_transient};
use crate::capture::{Image, tcp};
use crate::decode::counted;
use crate::error::{Error, Result};

/// At the end, what has already reached this machine is still read, for this long at most.
const LAST_READS: Duration = Duration::from_millis(500);

pub enum Port {
    Serial { device: String, baud: u32 },
    Tcp(String),
}

impl Port {
    /// Its reads time out after [`POLL`].
    fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Serial { device, baud } => {
                Box::new(serialport::new(device, *baud).timeout(POLL).open_native()?)
            }
            Self::Tcp(server) => Box::new(tcp::connect(server)?),
        })
    }
}

pub fn watch(image: &Image, port: &Port, timeout: Option<Duration>, feed: &Feed) -> Result<()> {
    let (name, help) = match port {
        Port::Serial { device, .. } => (
            device,
            "give a device such as /dev/ttyACM0 that you may read, and close any terminal that has it",
        ),
        Port::Tcp(server) => (server, "start the server, and give its HOST:PORT"),
    };
    let (mut drained, mut received) = (Drained::new(image.schema()?), 0);
    let follow = |mut port: Box<dyn Read>, contact: &mut Contact<'_>| {
        let (mut buffer, mut text, mut last_wanted) = ([0; 4096], Vec::new(), Instant::now());
        while last_wanted.elapsed() < LAST_READS {
            let length = match port.read(&mut buffer) {
                Ok(0) => {
                    return Err(io::Error::new(ErrorKind::UnexpectedEof, "it was closed").into());
                }
                Ok(length) => length,
                Err(reason) if !is_transient(&reason) => return Err(reason.into()),
                Err(reason) if reason.kind() != ErrorKind::Interrupted && !contact.is_wanted() => {
                    break;
                }
                Err(_) => 0,
            };
            if length > 0 {
                contact.confirm();
            } else if drained.holds_a_prompt() {
                drained.release(&mut text);
            }
            received += length as u64;
            let was_alone = drained.foreign.is_none();
            drained.feed(&buffer[..length], &mut text, |text, part| {
                feed.console(&std::mem::take(text));
                feed.part(part);
            });
            feed.console(&std::mem::take(&mut text));
            match drained.foreign {
                Some(_) if !drained.has_ours => {
                    return Err(Break::Failed(image.mismatch("the board", drained.foreign)));
                }
                Some(_) if was_alone => feed
                    .notice("the board now runs another image, whose records are left out".into()),
                _ => {}
            }
            if contact.is_wanted() {
                last_wanted = Instant::now();
            }
        }
        Ok(())
    };
    Contact::new(feed, name, timeout).keep(help, || port.open(), follow)?;

    if !drained.has_ours {
        return Err(Error::new(format!("no trace came from `{name}`"))
            .note(format!("{} came", counted(received, "byte")))
            .help("check that the firmware sends what `tld_drain_binary` gives it, and a serial port's `--baud`"));
    }
    if drained.damaged() > 0 {
        let pieces = counted(drained.damaged(), "piece");
        feed.notice(format!(
            "{pieces} of the trace came damaged; their records count as lost"
        ));
    }
    Ok(())
}
