//! `.tld` and stock RTEMS files.

#![no_main]

use trace_buffer::format::frame;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    for start in 0..bytes.len() {
        reseal(&mut bytes[start..]);
    }
    tld_fuzz::accept(tld::fuzzing::trace(&bytes));
});

/// Mends the checksum of a frame at the start of `bytes`, or no change would get past it.
fn reseal(bytes: &mut [u8]) -> Option<()> {
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?));
    let order = match word(0)? {
        frame::MAGIC => std::convert::identity,
        magic if magic.swap_bytes() == frame::MAGIC => u32::swap_bytes,
        _ => return None,
    };
    let length = 4 * frame::words(order(word(frame::SHAPE)?));
    let check = order(crc32c::crc32c(bytes.get(4 * frame::SHAPE..length)?));
    bytes[4 * frame::CHECK..][..4].copy_from_slice(&check.to_le_bytes());
    Some(())
}
