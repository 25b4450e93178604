//! Watching a Linux program, by following the file that it writes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use trace_buffer::format::{FILE_HEADER_BYTES, block, frame, tail};
use trace_buffer::ring::Totals;

use super::Feed;
use crate::capture::blocks::{Part, Piece};
use crate::capture::file::Order;
use crate::capture::{Ending, Image, Output, Request, interrupt, process};
use crate::error::{Error, Result};
use crate::schema::Schema;

const REST: Duration = Duration::from_millis(10);
const LAST_READS: Duration = Duration::from_secs(1);

/// As [`process::run`], which saves the trace.
pub fn run(image: &Image, request: &Request, output: Output, feed: &Feed) -> Result<Ending> {
    let mut follower = Follower {
        file: output.file()?,
        schema: image.schema()?,
        feed,
        offset: FILE_HEADER_BYTES as u64,
        constants: Some(Vec::new()),
        tails: Vec::new(),
    };
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        let following = scope.spawn(|| follower.follow(&has_ended));
        let ending = process::run(image, request, Some(output));
        has_ended.store(true, Ordering::Release);
        let followed = following.join().expect("following does not panic");
        followed.map_err(|reason| Error::new(format!("cannot follow the trace: {reason}")))?;
        ending
    })
}

struct Follower<'a> {
    file: File,
    schema: &'a Schema,
    feed: &'a Feed,
    /// Of the next frame.
    offset: u64,
    /// The frames of constants, until the first block starts the watch.
    constants: Option<Vec<u8>>,
    /// The offsets of the tails, which are rewritten in place.
    tails: Vec<u64>,
}

impl Follower<'_> {
    fn follow(&mut self, has_ended: &AtomicBool) -> io::Result<()> {
        loop {
            let (is_last, caught_up) = (has_ended.load(Ordering::Acquire), Instant::now());
            while let Some(bytes) = self.frame_at(self.offset)? {
                // A busy program is far ahead of the screen, and Ctrl-C must not wait for all that.
                let is_given_up = interrupt::caught().is_some() && caught_up.elapsed() > LAST_READS;
                if is_given_up || !self.feed.is_wanted() {
                    self.start();
                    self.feed
                        .notice("the rest of the records are not shown".into());
                    return Ok(());
                }
                self.take(&bytes);
                self.offset += bytes.len() as u64;
            }
            if is_last {
                break;
            }
            thread::sleep(REST);
        }
        self.start();
        let order = Order::of(self.schema);
        for &offset in &self.tails {
            let bytes = self.frame_at(offset)?.unwrap_or_default();
            if let Some((stream, made)) = order
                .word(&bytes, tail::STREAM)
                .zip(order.pair(&bytes, tail::MADE))
            {
                self.feed.part(Part::Tail(Totals {
                    stream,
                    made,
                    ..Totals::default()
                }));
            }
        }
        Ok(())
    }

    /// `None` until all of it has been written.
    fn frame_at(&self, offset: u64) -> io::Result<Option<Vec<u8>>> {
        let read = |length| {
            let mut bytes = vec![0; length];
            match self.file.read_exact_at(&mut bytes, offset) {
                Err(reason) if reason.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
                result => result.map(|()| Some(bytes)),
            }
        };
        let header = read(4 * frame::HEADER_WORDS)?;
        match header.and_then(|header| Order::of(self.schema).shape(&header)) {
            Some(shape) => read(4 * frame::words(shape)),
            None => Ok(None),
        }
    }

    fn take(&mut self, bytes: &[u8]) {
        let word = |index| {
            Order::of(self.schema)
                .word(bytes, index)
                .unwrap_or_default()
        };
        match frame::kind(word(frame::SHAPE)) {
            _ if word(frame::IDENTITY) != self.schema.identity => {}
            frame::READ_ONLY => self.constants.iter_mut().for_each(|all| all.extend(bytes)),
            frame::TAIL => self.tails.push(self.offset),
            frame::BLOCK => {
                let piece = Piece::of_frame(word(block::STREAM), word(block::SEQUENCE), bytes);
                self.start();
                self.feed.part(Part::Piece(piece));
            }
            _ => {}
        }
    }

    fn start(&mut self) {
        if let Some(constants) = self.constants.take() {
            self.feed.start(constants);
        }
    }
}
