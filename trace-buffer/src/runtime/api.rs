//! What `tld.h` calls.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::sync::atomic::AtomicU8;

use super::{control, platform, switch};
use crate::control::Phase;
use crate::drain::{Line, Position};
use crate::sync::Release;

#[unsafe(no_mangle)]
pub extern "C" fn __tld_start() {
    switch(|control| control.start());
}

#[unsafe(no_mangle)]
pub extern "C" fn __tld_stop() {
    switch(|control| control.stop());
}

#[unsafe(no_mangle)]
pub extern "C" fn __tld_resume() {
    switch(|control| control.resume());
}

#[unsafe(no_mangle)]
pub extern "C" fn __tld_restart() {
    switch(|control| {
        control.stop();
        platform::buffers().for_each(|(buffer, _)| buffer.ring.clear());
        control.rearm();
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn __tld_is_recording() -> bool {
    control().phase() == Phase::Running
}

/// The line that the drain is in the middle of handing out.
struct Drain {
    taken: AtomicU8,
    line: UnsafeCell<Line>,
    sent: UnsafeCell<usize>,
    /// The ring whose turn it is, so that a busy CPU cannot starve the others.
    turn: UnsafeCell<usize>,
    #[cfg(tld_script)]
    tables: UnsafeCell<super::script::Drained>,
}

// SAFETY: only the caller that has set `taken` touches the cells.
unsafe impl Sync for Drain {}

static DRAIN: Drain = Drain {
    taken: AtomicU8::new(0),
    line: UnsafeCell::new(Line::EMPTY),
    sent: UnsafeCell::new(0),
    turn: UnsafeCell::new(0),
    #[cfg(tld_script)]
    tables: UnsafeCell::new(super::script::Drained::NONE),
};

/// # Safety
/// `text` must have room for `size` bytes. On a board, only one CPU may drain.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tld_drain(text: *mut u8, size: usize) -> usize {
    if !platform::try_lock(&DRAIN.taken) {
        return 0;
    }
    // SAFETY: we hold `taken`.
    let (line, sent, turn) = unsafe {
        (
            &mut *DRAIN.line.get(),
            &mut *DRAIN.sent.get(),
            &mut *DRAIN.turn.get(),
        )
    };
    let mut written = 0;
    while written < size {
        match line.text().get(*sent).copied() {
            Some(byte) => {
                // SAFETY: `written` is below `size`.
                unsafe { text.add(written).write(byte) };
                written += 1;
                *sent += 1;
            }
            None if next_line(line, turn) => *sent = 0,
            None => break,
        }
    }
    DRAIN.taken.store(0, Release);
    written
}

fn next_line(line: &mut Line, turn: &mut usize) -> bool {
    for first in [*turn, 0] {
        for (index, (buffer, position)) in platform::buffers().enumerate().skip(first) {
            // SAFETY: the positions belong to the holder of `taken`.
            if let Some(piece) = unsafe { (*position).take(&buffer) } {
                line.encode(&piece);
                *turn = index + 1;
                return true;
            }
        }
    }
    // SAFETY: this too belongs to the holder of `taken`.
    #[cfg(tld_script)]
    if let Some(piece) = unsafe { (*DRAIN.tables.get()).next() } {
        line.encode(&piece);
        return true;
    }
    false
}

/// # Safety
/// `write` must be safe to call with `context` and a line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tld_dump(
    write: unsafe extern "C" fn(*mut c_void, *const u8, usize),
    context: *mut c_void,
) {
    // The callback may call traced functions, which would overwrite what is being printed.
    let was_stopped = control().phase() == Phase::Stopped;
    __tld_stop();
    let mut line = Line::EMPTY;
    for (buffer, _) in platform::buffers() {
        let mut position = Position::default();
        while let Some(piece) = position.next(&buffer) {
            line.encode(&piece);
            // SAFETY: the caller's promise.
            unsafe { write(context, line.text().as_ptr(), line.text().len()) };
        }
    }
    #[cfg(tld_script)]
    for piece in super::script::pieces() {
        line.encode(&piece);
        // SAFETY: the caller's promise.
        unsafe { write(context, line.text().as_ptr(), line.text().len()) };
    }
    if !was_stopped {
        __tld_resume();
    }
}
