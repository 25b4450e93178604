//! Controlling the recorder from Rust: the calls of `tld.h`.

use core::ffi::CStr;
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
#[inline]
pub fn start() {
    call(weak::start());
}

/// Stops recording. The records stay.
#[inline]
pub fn stop() {
    call(weak::stop());
}

/// Undoes [`stop`]: records again, or goes on waiting for a trigger.
#[inline]
pub fn resume() {
    call(weak::resume());
}

/// Forgets all records and begins again, waiting for a trigger if there is one.
#[inline]
pub fn restart() {
    call(weak::restart());
}

/// Whether calls are being recorded now. They never are in a program linked without `tld`.
#[inline]
pub fn is_recording() -> bool {
    weak::is_recording().is_some_and(|is_recording| is_recording())
}

/// Says that the board's counter now ticks `hertz` times a second. Call it on each CPU, just after
/// the change. Under Linux and RTEMS it does nothing.
#[inline]
pub fn set_clock_rate(hertz: u32) {
    if let Some(set) = weak::set_clock_rate() {
        set(hertz as usize);
    }
}

/// Keeps the time right over long gaps between records.
///
/// Call it on each CPU, at least twice for every wrap of the board's counter.
#[inline]
pub fn tick() {
    call(weak::tick());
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
#[inline]
pub fn enable(pattern: &CStr, levels: Levels) -> usize {
    select(pattern, levels, setting::ENABLED, true)
}

/// The opposite of [`enable`].
#[inline]
pub fn disable(pattern: &CStr, levels: Levels) -> usize {
    select(pattern, levels, setting::ENABLED, false)
}

/// Makes the matching probes triggers, and returns how many match.
///
/// If recording has begun, they count from the next [`restart`].
#[inline]
pub fn trigger(pattern: &CStr, levels: Levels) -> usize {
    select(pattern, levels, setting::TRIGGER, true)
}

#[inline]
fn select(pattern: &CStr, levels: Levels, bits: u8, on: bool) -> usize {
    let levels = (0..u8::MAX)
        .map_while(Level::new)
        .filter(|&level| levels.contains(level))
        .fold(0, |set, level| set | 1 << level.number());
    // SAFETY: `pattern` is a C string.
    weak::select().map_or(0, |select| unsafe {
        select(pattern.as_ptr(), levels, bits, on)
    })
}

/// Moves some of the trace into `text`, as ASCII for `tld watch` or `tld dump --log`, and returns
/// how many bytes.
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
#[inline]
pub fn drain(text: &mut [u8]) -> usize {
    drain_with(weak::drain(), text)
}

/// As [`drain`], but in binary packets, which take about a quarter of the bytes. Use one or the other.
#[inline]
pub fn drain_binary(bytes: &mut [u8]) -> usize {
    drain_with(weak::drain_binary(), bytes)
}

fn drain_with(drain: Option<weak::Drain>, into: &mut [u8]) -> usize {
    // The recorder keeps out only other callers on the same CPU.
    #[cfg(target_has_atomic = "8")]
    static TAKEN: AtomicBool = AtomicBool::new(false);
    #[cfg(target_has_atomic = "8")]
    if TAKEN.swap(true, Ordering::Acquire) {
        return 0;
    }
    // SAFETY: `into` has room for its length, and no other CPU is draining.
    let length = drain.map_or(0, |drain| unsafe { drain(into.as_mut_ptr(), into.len()) });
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
    // SAFETY: the recorder passes a line of ASCII.
    let write = &mut |line: &[u8]| write(unsafe { str::from_utf8_unchecked(line) });
    if let Some(dump) = weak::dump() {
        // SAFETY: the writer takes this context.
        weak::with_writer(write, |writer, context| unsafe { dump(writer, context) });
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
        assert_eq!(drain_binary(&mut [0; 64]), 0);
        dump(|line| panic!("there is nothing to dump, but got {line}"));
    }
}
