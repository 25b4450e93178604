//! Images of RAM.

#![no_main]

use tld_fuzz::{accept, prepared, written};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    accept(tld::fuzzing::memory(
        &prepared("firmware.elf"),
        &written("memory", bytes),
    ));
});
