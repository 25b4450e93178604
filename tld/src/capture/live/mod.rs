//! Following a program while it runs.
//!
//! ```text
//! ports                 a serial or TCP port, to which the firmware drains
//! openocd  -> running   rings that are being written, as `session` reads them under QEMU
//!          -> switches  turning probes on and off
//! growing               a Linux program's file
//! ```
//!
//! A source has a thread of its own, and sends what it gets through a [`Feed`]. The [`Watch`] puts that
//! on one `timeline`, which it shows and saves.

pub mod growing;
pub mod openocd;
pub mod ports;
mod reconnect;
pub mod running;
mod switches;
mod timeline;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use trace_buffer::format::file_header;

pub use self::switches::Rule;
use self::timeline::Timeline;
use super::blocks::Part;
use super::file::{TraceFile, description};
use super::{Image, Output};
use crate::decode::{Event, Trace};
use crate::error::Result;

/// How often the screen is brought up to date.
const TICK: Duration = Duration::from_millis(40);
/// How many arrivals may wait for a slow screen, before their source has to.
const QUEUE_LENGTH: usize = 256;
/// Loss shows in its place when the next block comes. If none does for this long, it is mentioned.
const MENTION_LOSS_AFTER: Duration = Duration::from_secs(1);

/// Where a watch is shown.
pub trait Screen {
    fn event(&mut self, event: &Event<'_>);
    /// What the firmware has printed beside its trace.
    fn console(&mut self, text: &[u8]);
    /// A line of tld's own.
    fn notice(&mut self, text: &str);
    /// Shows all that it has been given. False if it wants no more.
    fn refresh(&mut self) -> bool;
}

enum Arrival {
    /// Comes first, with any frames of constants that only the source can know.
    Start(Vec<u8>),
    Part(Part),
    Console(Vec<u8>),
    Notice(String),
    /// The text of the trace's end frame.
    End(String),
}

/// A source's way to the [`Watch`].
pub struct Feed {
    sender: SyncSender<Arrival>,
    is_wanted: Arc<AtomicBool>,
}

impl Feed {
    pub(super) fn start(&self, constants: Vec<u8>) {
        self.send(Arrival::Start(constants));
    }

    pub(super) fn part(&self, part: Part) {
        self.send(Arrival::Part(part));
    }

    pub(super) fn console(&self, text: &[u8]) {
        if !text.is_empty() {
            self.send(Arrival::Console(text.to_owned()));
        }
    }

    pub(super) fn end(&self, note: String) {
        self.send(Arrival::End(note));
    }

    /// Whether the screen still shows anything.
    fn is_wanted(&self) -> bool {
        self.is_wanted.load(Ordering::Relaxed)
    }

    fn notice(&self, text: String) {
        self.send(Arrival::Notice(text));
    }

    /// A watch that has failed takes nothing, and has its own error to tell.
    fn send(&self, arrival: Arrival) {
        if self.sender.send(arrival).is_err() {
            self.is_wanted.store(false, Ordering::Relaxed);
        }
    }
}

pub struct Watch<'scope, T> {
    source: ScopedJoinHandle<'scope, Result<T>>,
    arrivals: Receiver<Arrival>,
    is_wanted: Arc<AtomicBool>,
    file: Option<TraceFile<'scope>>,
}

impl<'scope, T: Send + 'scope> Watch<'scope, T> {
    /// Waits until `source` is under way. Also gives the trace, with no records, that views need.
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        image: &'scope Image,
        output: Option<Output>,
        source: impl FnOnce(&Feed) -> Result<T> + Send + 'scope,
    ) -> Result<(Self, Trace)> {
        let schema = image.schema()?;
        let mut start = file_header(schema.big_endian, schema.pointer_size).to_vec();
        start.extend(description(image, image.fixed_load_bias())?);
        // These may fail, so they come before there is a program to leave running.
        Trace::described_by(start.clone())?;
        let file = output.map(|output| TraceFile::start(output, image, Some(0)));
        let file = file.transpose()?;

        let (sender, arrivals) = mpsc::sync_channel(QUEUE_LENGTH);
        let is_wanted = Arc::new(AtomicBool::new(true));
        let feed = Feed {
            sender,
            is_wanted: Arc::clone(&is_wanted),
        };
        let source = scope.spawn(move || source(&feed));
        let Ok(Arrival::Start(constants)) = arrivals.recv() else {
            let failure = source.join().expect("a source does not panic").err();
            return Err(failure.expect("a source starts or fails"));
        };
        start.extend(constants);
        let watch = Self {
            source,
            arrivals,
            is_wanted,
            file,
        };
        Ok((watch, Trace::described_by(start)?))
    }

    /// Shows and saves what comes, until the source ends.
    pub fn run(self, trace: &Trace, screen: &mut dyn Screen) -> Result<T> {
        let mut timeline = Timeline::new(trace, self.file);
        let (mut note, mut ticked, mut has_caught_up) = (None, Instant::now(), false);
        let (mut last_event, mut has_mentioned_loss) = (Instant::now(), false);
        loop {
            let arrival = self.arrivals.try_recv().or_else(|_| {
                has_caught_up = true;
                self.arrivals
                    .recv_timeout(TICK.saturating_sub(ticked.elapsed()))
            });
            match arrival {
                Ok(Arrival::Part(part)) => timeline.take(part),
                Ok(Arrival::Console(text)) => screen.console(&text),
                Ok(Arrival::Notice(text)) => screen.notice(&text),
                Ok(Arrival::End(text)) => note = Some(text),
                Ok(Arrival::Start(_)) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let mut has_shown = false;
            timeline.live.release(false, &mut |event| {
                has_shown = true;
                screen.event(event);
            });
            if has_shown || !timeline.has_unplaced_loss() {
                last_event = Instant::now();
            }
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                timeline.flush();
                if std::mem::take(&mut has_caught_up) {
                    timeline.live.tick();
                }
                if !has_mentioned_loss && last_event.elapsed() >= MENTION_LOSS_AFTER {
                    has_mentioned_loss = true;
                    screen.notice("records are being lost: the ring is full, or the start of their block was missed");
                }
                self.is_wanted
                    .fetch_and(screen.refresh(), Ordering::Relaxed);
            }
        }

        let outcome = self.source.join().expect("a source does not panic");
        // A failure before any record leaves an earlier trace as it was.
        if outcome.is_err() && timeline.is_empty() {
            return outcome;
        }
        let saved = timeline.end(note.as_deref().unwrap_or("the watch failed"));
        timeline
            .live
            .release(true, &mut |event| screen.event(event));
        saved.and(outcome)
    }
}
