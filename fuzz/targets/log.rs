//! Console logs.

#![no_main]

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use tld_fuzz::{accept, prepared, written};
use trace_buffer::drain::{PREFIX, SUFFIX};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let log: Vec<u8> = lines
        .flat_map(|line| resealed(line).unwrap_or(line.to_vec()))
        .collect();
    accept(tld::fuzzing::log(
        &prepared("firmware.elf"),
        &written("log", &log),
    ));
});

/// A line of the trace with its checksum mended, or no change would get past it.
fn resealed(line: &[u8]) -> Option<Vec<u8>> {
    let digits = line
        .strip_prefix(PREFIX)?
        .trim_ascii_end()
        .strip_suffix(&[SUFFIX])?;
    let mut words = BASE64.decode(digits).ok()?;
    let (checked, check) = words.split_last_chunk_mut()?;
    *check = crc32c::crc32c(checked).to_le_bytes();
    Some([PREFIX, BASE64.encode(words).as_bytes(), &[SUFFIX, b'\n']].concat())
}
