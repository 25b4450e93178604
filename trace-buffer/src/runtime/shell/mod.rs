//! The `rtrace` command, and choosing probes by name. Only an image that uses them has them.

mod arithmetic;
mod catalog;
mod commands;
mod console;
mod cursor;
#[cfg(target_os = "linux")]
mod environment;
mod listing;
mod save;
mod status;

use core::ffi::{CStr, c_char, c_int, c_void};

use self::catalog::List;
use self::commands::Shell;
use self::console::{Console, Writer};
use self::status::Status;
use super::{api, control};
use crate::control::Phase;

/// More words than any subcommand takes.
const MAX_ARGUMENTS: usize = 6;

/// `struct tld_shell_host`: what differs between RTEMS's shell and a bare console.
#[repr(C)]
pub struct Host {
    title: List<u8>,
    /// Writes a trace file at the path, or says why it cannot.
    save: Option<unsafe extern "C" fn(*const u8) -> bool>,
}

const _: () = assert!(crate::mirror::SHELL_HOST.is_of::<Host>());

unsafe extern "C" {
    #[link_name = "__tld_shell_host"]
    safe static HOST: Host;
}

/// # Safety
/// `argv` must hold `argc` C strings, and `write` must be safe to call with `context`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_rtrace(
    argc: c_int,
    argv: *const *const c_char,
    write: Writer,
    context: *mut c_void,
) -> c_int {
    let mut words = [&[][..]; MAX_ARGUMENTS];
    let count = (argc.max(1) as usize - 1).min(MAX_ARGUMENTS);
    for (index, word) in words.iter_mut().enumerate().take(count) {
        // SAFETY: the caller's promise.
        *word = unsafe { CStr::from_ptr(*argv.add(1 + index)) }.to_bytes();
    }
    let mut shell = Shell {
        host: &HOST,
        // SAFETY: the caller's promise.
        out: unsafe { Console::new(write, context) },
    };
    shell
        .run(words.get(..count).unwrap_or_default())
        .is_err()
        .into()
}

/// # Safety
/// `pattern` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_select(
    pattern: *const c_char,
    levels: u32,
    bits: u8,
    on: bool,
) -> usize {
    // SAFETY: the caller's promise.
    catalog::select(
        unsafe { CStr::from_ptr(pattern) }.to_bytes(),
        levels,
        bits,
        on,
    )
}

/// # Safety
/// `write` must be safe to call with `context`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_save(write: Writer, context: *mut c_void) {
    let was_stopped = __tld_is_stopped();
    api::__tld_stop();
    // SAFETY: the caller's promise.
    save::save(&mut unsafe { Console::new(write, context) });
    if !was_stopped {
        api::__tld_resume();
    }
}

// What RTEMS's `rtems_trace_` calls are made of.

#[unsafe(no_mangle)]
extern "C" fn __tld_is_stopped() -> bool {
    control().phase() == Phase::Stopped
}

#[unsafe(no_mangle)]
extern "C" fn __tld_is_triggered() -> bool {
    control().is_triggered()
}

#[unsafe(no_mangle)]
extern "C" fn __tld_words_used() -> u32 {
    Status::now().words
}

#[unsafe(no_mangle)]
extern "C" fn __tld_settings(probe: usize) -> u8 {
    control().settings(probe)
}
