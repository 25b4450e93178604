//! `tld_drain` and `tld_drain_binary`: handing out the trace a few bytes at a time, without waiting.

use core::cell::UnsafeCell;
use core::sync::atomic::AtomicU8;

use super::platform;
use crate::drain::{DATA_WORDS, Line, Piece};
use crate::packet::{self, Encoder};
use crate::sync::Release;

/// Set while a caller is draining.
static TAKEN: AtomicU8 = AtomicU8::new(0);

/// What only the holder of [`TAKEN`] may touch.
struct Guarded<T>(UnsafeCell<T>);

// SAFETY: `drain` is the only way in, and takes `TAKEN` first.
unsafe impl<T> Sync for Guarded<T> {}

/// Where the pieces come from.
struct Source {
    /// The ring whose turn it is, so that a busy CPU cannot starve the others.
    turn: usize,
    pieces_in_turn: usize,
    /// How many calls in a row have had nothing to hand out.
    empty_calls: u8,
    #[cfg(tld_script)]
    tables: super::script::Drained,
}

static SOURCE: Guarded<Source> = Guarded(UnsafeCell::new(Source {
    turn: 0,
    pieces_in_turn: 0,
    empty_calls: 0,
    #[cfg(tld_script)]
    tables: super::script::Drained::NONE,
}));

impl Source {
    fn next(&mut self) -> Option<Piece> {
        // A turn is long enough to fill a packet.
        if self.pieces_in_turn >= packet::MAX_WORDS / DATA_WORDS {
            (self.turn, self.pieces_in_turn) = (self.turn + 1, 0);
        }
        for first in [self.turn, 0] {
            for (index, (buffer, position)) in platform::buffers().enumerate().skip(first) {
                // SAFETY: the positions belong to the holder of `TAKEN`, as `self` does.
                if let Some(piece) = unsafe { (*position).take(&buffer) } {
                    (self.turn, self.pieces_in_turn) = (index, self.pieces_in_turn + 1);
                    return Some(piece);
                }
            }
        }
        cfg_select! {
            tld_script => self.tables.next(),
            _ => None,
        }
    }

    /// A reader can start only at a block. So once the line is quiet, the next record opens one, and
    /// shows even to a reader who has just come. A ring that keeps its history cannot spare the room.
    fn note_call(&mut self, was_empty: bool) {
        self.empty_calls = if was_empty {
            self.empty_calls.saturating_add(1)
        } else {
            0
        };
        // One empty call is only the end of a loop that drains all.
        if self.empty_calls == 2 {
            let emptied = platform::buffers().filter(|(buffer, _)| buffer.layout.overwrite == 0);
            emptied.for_each(|(buffer, _)| buffer.ring.ask_for_block());
        }
    }
}

/// A way to send pieces.
trait Form {
    /// The bytes that are being handed out.
    fn bytes(&self) -> &[u8];

    /// Replaces them with the next, or with none.
    fn refill(&mut self, source: &mut Source);
}

impl Form for Line {
    fn bytes(&self) -> &[u8] {
        self.text()
    }

    fn refill(&mut self, source: &mut Source) {
        match source.next() {
            Some(piece) => self.encode(&piece),
            None => self.clear(),
        }
    }
}

impl Form for Encoder {
    fn bytes(&self) -> &[u8] {
        self.bytes()
    }

    fn refill(&mut self, source: &mut Source) {
        self.step(|| source.next());
    }
}

/// # Safety
/// `text` must have room for `size` bytes. On a board, only one CPU may drain.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_drain(text: *mut u8, size: usize) -> usize {
    static LINE: Guarded<(Line, usize)> = Guarded(UnsafeCell::new((Line::EMPTY, 0)));
    // SAFETY: the caller's promise.
    unsafe { drain(&LINE, text, size) }
}

/// # Safety
/// As [`__tld_drain`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_drain_binary(bytes: *mut u8, size: usize) -> usize {
    static ENCODER: Guarded<(Encoder, usize)> = Guarded(UnsafeCell::new((Encoder::NEW, 0)));
    // SAFETY: the caller's promise.
    unsafe { drain(&ENCODER, bytes, size) }
}

/// `state` has a form, and how many of its bytes have been handed out.
///
/// # Safety
/// As [`__tld_drain`].
unsafe fn drain(state: &Guarded<(impl Form, usize)>, into: *mut u8, size: usize) -> usize {
    if !platform::try_lock(&TAKEN) {
        return 0;
    }
    // SAFETY: we hold `TAKEN`.
    let ((form, sent), source) = unsafe { (&mut *state.0.get(), &mut *SOURCE.0.get()) };
    let mut written = 0;
    while written < size {
        if *sent == form.bytes().len() {
            form.refill(source);
            *sent = 0;
        }
        let Some(&byte) = form.bytes().get(*sent) else {
            break;
        };
        // SAFETY: `written` is below `size`.
        unsafe { into.add(written).write(byte) };
        (written, *sent) = (written + 1, *sent + 1);
    }
    source.note_call(written == 0 && size != 0);
    TAKEN.store(0, Release);
    written
}
