//! Controlling the recorder from Rust: the calls of `tld.h`.

use core::ffi::{CStr, c_void};
use core::slice;
#[cfg(target_has_atomic = "8")]
use core::sync::atomic::{AtomicBool, Ordering};

use crate::control::setting;
use crate::level::{Level, Levels};
use crate::weak;

fn call(function: Option<extern "C" fn()>) {
    if let Some(function) = function {
        function();
    }
}

/// Records from now on, without waiting for a trigger. Earlier records stay.
pub fn start() {
    call(weak::START);
}

/// Stops recording. The records stay.
pub fn stop() {
    call(weak::STOP);
}

/// Undoes [`stop`]: records again, or goes on waiting for a trigger.
pub fn resume() {
    call(weak::RESUME);
}

/// Forgets all records and begins again, waiting for a trigger if there is one.
pub fn restart() {
    call(weak::RESTART);
}

/// Whether calls are being recorded now. They never are in a program linked without `tld`.
pub fn is_recording() -> bool {
    weak::IS_RECORDING.is_some_and(|is_recording| is_recording())
}

/// Keeps the time right over long gaps between records.
///
/// Call it on each CPU, at least twice for every wrap of the board's counter.
pub fn tick() {
    call(weak::TICK);
}

/// Makes the probes that match `pattern` at one of `levels` record, and returns how many match.
///
/// Patterns are those of `--trace`, and only what the link traced can match. Any use of this,
/// [`disable`] or [`trigger`] puts the probes' names in the image.
///
/// ```
/// use trace_buffer::{Level, Levels};
///
/// trace_buffer::disable(c"*", Levels::All);
/// trace_buffer::enable(c"lfs_file_*", Levels::UpTo(Level::FUNCTION));
/// ```
pub fn enable(pattern: &CStr, levels: Levels) -> usize {
    select(pattern, levels, setting::ENABLED, true)
}

/// The opposite of [`enable`].
pub fn disable(pattern: &CStr, levels: Levels) -> usize {
    select(pattern, levels, setting::ENABLED, false)
}

/// Makes the matching probes triggers, and returns how many match.
///
/// If recording has begun, they count from the next [`restart`].
pub fn trigger(pattern: &CStr, levels: Levels) -> usize {
    select(pattern, levels, setting::TRIGGER, true)
}

fn select(pattern: &CStr, levels: Levels, bits: u8, on: bool) -> usize {
    let levels = (0..u8::MAX)
        .map_while(Level::new)
        .filter(|&level| levels.contains(level))
        .fold(0, |set, level| set | 1 << level.number());
    // SAFETY: `pattern` is a C string.
    weak::SELECT.map_or(0, |select| unsafe {
        select(pattern.as_ptr(), levels, bits, on)
    })
}

/// Moves some of the trace into `text`, as ASCII for `tld dump --log`, and returns how many bytes.
///
/// That is 0 when there is nothing to send. It never waits, so it suits an idle loop or a UART's
/// interrupt in `stream` mode. Where CPUs have no atomic swap, only one of them may call it.
///
/// ```
/// # fn send(_: &[u8]) {}
/// let mut text = [0; 64];
/// while let length @ 1.. = trace_buffer::drain(&mut text) {
///     send(&text[..length]);
/// }
/// ```
pub fn drain(text: &mut [u8]) -> usize {
    // The recorder keeps out only other callers on the same CPU.
    #[cfg(target_has_atomic = "8")]
    static TAKEN: AtomicBool = AtomicBool::new(false);
    #[cfg(target_has_atomic = "8")]
    if TAKEN.swap(true, Ordering::Acquire) {
        return 0;
    }
    // SAFETY: `text` has room for its length, and no other CPU is draining.
    let length = weak::DRAIN.map_or(0, |drain| unsafe { drain(text.as_mut_ptr(), text.len()) });
    #[cfg(target_has_atomic = "8")]
    TAKEN.store(false, Ordering::Release);
    length
}

/// Gives `write` the whole buffer as text for `tld dump --log`, a line at a time with its newline.
///
/// Recording pauses meanwhile, and the records stay. This suits a panic or fault handler.
///
/// ```
/// trace_buffer::dump(|line| print!("{line}"));
/// ```
pub fn dump(mut write: impl FnMut(&str)) {
    unsafe extern "C" fn forward(context: *mut c_void, text: *const u8, length: usize) {
        // SAFETY: `context` is the one below, and the recorder passes a line of ASCII.
        let (write, line) = unsafe {
            (
                &mut *context.cast::<&mut dyn FnMut(&str)>(),
                str::from_utf8_unchecked(slice::from_raw_parts(text, length)),
            )
        };
        write(line);
    }
    let mut write: &mut dyn FnMut(&str) = &mut write;
    if let Some(dump) = weak::DUMP {
        // SAFETY: `forward` takes this context, which outlives the call.
        unsafe { dump(forward, (&raw mut write).cast()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_tld_there_is_no_recorder() {
        start();
        assert!(!is_recording());
        assert_eq!(enable(c"*", Levels::All), 0);
        assert_eq!(drain(&mut [0; 64]), 0);
        dump(|line| panic!("there is nothing to dump, but got {line}"));
    }
}
