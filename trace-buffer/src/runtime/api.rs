//! What `tld.h` calls.

use core::ffi::c_void;

use super::{control, platform, switch};
use crate::control::Phase;
use crate::drain::{Line, Position};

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
