//! Console logs.

#![no_main]

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use tld_fuzz::{accept, prepared, written};
use trace_buffer::drain::{PREFIX, SUFFIX};
use trace_buffer::packet::{END, ESCAPE, ESCAPE_BIT, START, is_reserved};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let log: Vec<u8> = lines
        .flat_map(|line| resealed(line).or(packet(line)).unwrap_or(line.to_vec()))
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

/// A line that starts with the first byte of a packet stands for a packet with the rest as its words.
fn packet(line: &[u8]) -> Option<Vec<u8>> {
    let words = line.strip_prefix(&START[..1])?.trim_ascii_end();
    let check = crc32c::crc32c(words).to_le_bytes();
    let mut packet = START.to_vec();
    for &byte in words.iter().chain(&check) {
        match is_reserved(byte) {
            true => packet.extend([ESCAPE, byte ^ ESCAPE_BIT]),
            false => packet.push(byte),
        }
    }
    packet.push(END);
    Some(packet)
}
