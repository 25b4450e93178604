//! Programs in the tracing language.

#![no_main]

use tld_fuzz::{accept, prepared};

libfuzzer_sys::fuzz_target!(|program: &str| {
    accept(tld::fuzzing::query(&prepared("firmware.tld"), program));
});
