//! INI and TOML files.

#![no_main]

use tld_fuzz::{accept, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With no path separators, an `include` cannot leave the fuzzer's own folder.
    let confine = |&byte: &u8| {
        if byte == b'/' || byte == b'\\' {
            b'|'
        } else {
            byte
        }
    };
    let text: Vec<u8> = bytes.iter().map(confine).collect();
    for name in ["tracer.ini", "tracer.toml"] {
        accept(tld::fuzzing::configuration(&written(name, &text)));
    }
});
