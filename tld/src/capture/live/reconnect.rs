//! Staying with a board through pulled cables and restarted servers, until the user has had enough.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use super::Feed;
use crate::capture::interrupt;
use crate::decode::counted;
use crate::error::{Error, Result};

const RETRY_AFTER: Duration = Duration::from_millis(100);
/// How long a server that was started together with tld may take to listen.
const FIRST_CONTACT_WITHIN: Duration = Duration::from_secs(2);

/// Why a connection was given up.
pub enum Break {
    /// It may come back.
    Lost(io::Error),
    Failed(Error),
}

impl From<io::Error> for Break {
    fn from(reason: io::Error) -> Self {
        Self::Lost(reason)
    }
}

pub struct Contact<'a> {
    pub feed: &'a Feed,
    /// The device or the address, as the user gave it.
    name: &'a str,
    deadline: Option<Instant>,
    is_broken: bool,
    breaks: u64,
}

impl<'a> Contact<'a> {
    pub fn new(feed: &'a Feed, name: &'a str, timeout: Option<Duration>) -> Self {
        Self {
            feed,
            name,
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            is_broken: false,
            breaks: 0,
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.feed.is_wanted()
            && interrupt::caught().is_none()
            && self.deadline.is_none_or(|end| Instant::now() < end)
    }

    /// The board has been heard from. A server may take connections while its board is away.
    pub fn confirm(&mut self) {
        if std::mem::take(&mut self.is_broken) {
            self.feed.notice(format!("`{}` is back", self.name));
        }
    }

    /// Calls `follow` with each connection that `open` makes, until that returns `Ok` because no more
    /// is wanted. `help` is for when there is not even a first.
    pub fn keep<C>(
        &mut self,
        help: &str,
        open: impl Fn() -> io::Result<C>,
        mut follow: impl FnMut(C, &mut Self) -> Result<(), Break>,
    ) -> Result<()> {
        interrupt::catch();
        let (start, mut opened) = (Instant::now(), open());
        while opened.is_err() && self.is_wanted() && start.elapsed() < FIRST_CONTACT_WITHIN {
            thread::sleep(RETRY_AFTER);
            opened = open();
        }
        if let Err(reason) = opened {
            return Err(Error::new(format!("cannot open `{}`: {reason}", self.name)).help(help));
        }
        self.feed.start(Vec::new());
        (self.feed).notice(format!("watching `{}`; Ctrl-C ends it", self.name));
        loop {
            match opened.map_err(Break::Lost).and_then(|it| follow(it, self)) {
                Ok(()) => break,
                Err(Break::Failed(error)) => return Err(error),
                Err(Break::Lost(_)) if self.is_broken => {}
                Err(Break::Lost(reason)) => {
                    (self.is_broken, self.breaks) = (true, self.breaks + 1);
                    let name = self.name;
                    (self.feed).notice(format!(
                        "lost `{name}`: {reason}; waiting for it to come back"
                    ));
                }
            }
            thread::sleep(RETRY_AFTER);
            if !self.is_wanted() {
                break;
            }
            opened = open();
        }
        self.feed.end(match self.breaks {
            0 => "the trace ends where the watch did".into(),
            breaks => format!(
                "the trace ends where the watch did; the connection was lost {}",
                counted(breaks, "time")
            ),
        });
        Ok(())
    }
}
