//! `TLD_SELECT` on Linux: `rtrace` commands that choose probes before `main` runs.

use core::ffi::c_void;
use core::slice;

use super::super::linux::{Environment, complain};
use super::super::switch;
use super::commands::Shell;
use super::console::Console;
use super::{HOST, MAX_ARGUMENTS};

/// The start of what a command printed.
struct Reply {
    bytes: [u8; 256],
    length: usize,
}

/// A constructor calls this. A rule that is wrong is reported, and the program runs all the same.
#[unsafe(no_mangle)]
extern "C" fn __tld_select_from_environment() {
    let rules = Environment::find().and_then(|environment| environment.get(b"TLD_SELECT="));
    let rules = rules.unwrap_or_default();
    for rule in rules
        .split(|byte| b";\n".contains(byte))
        .map(<[u8]>::trim_ascii)
    {
        let mut words = [&[][..]; MAX_ARGUMENTS];
        let given = rule
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let count = words
            .iter_mut()
            .zip(given)
            .map(|(place, word)| *place = word)
            .count();
        match words.get(..count).unwrap_or_default() {
            [] => {}
            words @ [b"enable" | b"disable" | b"trigger", ..] => follow(rule, words),
            _ => refuse(rule, b"a rule starts with enable, disable or trigger"),
        }
    }
}

fn follow(rule: &[u8], words: &[&[u8]]) {
    let mut reply = Reply {
        bytes: [0; _],
        length: 0,
    };
    let mut shell = Shell {
        host: &HOST,
        // SAFETY: `collect` takes a `Reply`, and this one outlives the shell.
        out: unsafe { Console::new(collect, (&raw mut reply).cast()) },
    };
    if shell.run(words).is_err() {
        let text = reply.bytes.get(..reply.length).unwrap_or_default();
        let text = text.strip_prefix(b"error: ").unwrap_or(text);
        // The shell's advice, in brackets at the end, is about its other commands.
        let reason = text.rsplitn(2, |&byte| byte == b'(').last();
        refuse(rule, reason.unwrap_or(text).trim_ascii());
    } else if let [b"trigger", ..] = words {
        switch(|control| control.rearm());
    }
}

fn refuse(rule: &[u8], reason: &[u8]) {
    for part in [
        b"tld: ignoring `",
        rule,
        b"` in TLD_SELECT: ",
        reason,
        b"\n",
    ] {
        complain(part);
    }
}

/// # Safety
/// `reply` must point to a [`Reply`], and `text` to `length` bytes.
unsafe extern "C" fn collect(reply: *mut c_void, text: *const u8, length: usize) {
    // SAFETY: the caller's promise.
    let (reply, text) = unsafe {
        (
            &mut *reply.cast::<Reply>(),
            slice::from_raw_parts(text, length),
        )
    };
    for (place, &byte) in reply.bytes.iter_mut().skip(reply.length).zip(text) {
        *place = byte;
        reply.length += 1;
    }
}
