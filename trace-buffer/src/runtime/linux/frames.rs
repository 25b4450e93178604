//! Making frames of the trace file, with the CPU's own instructions for checksums and copies.

use core::arch::asm;
use core::arch::x86_64::{__cpuid, _mm_crc32_u64};
use core::slice;
use core::sync::atomic::AtomicBool;

use super::CONFIG;
use crate::checksum::crc32c;
use crate::format::{frame, tail};
use crate::ring::{Totals, Word};
use crate::sync::{Relaxed, Release, split};

static HAS_CRC32: AtomicBool = AtomicBool::new(false);

pub fn detect_instructions() {
    HAS_CRC32.store(__cpuid(1).ecx >> 20 & 1 != 0, Relaxed);
}

/// Continues the checksum `crc` of earlier bytes.
fn checksum(crc: u32, bytes: &[u8]) -> u32 {
    #[target_feature(enable = "sse4.2")]
    fn by_instruction(crc: u32, groups: &[[u8; 8]]) -> u32 {
        let add = |crc, group: &[u8; 8]| _mm_crc32_u64(crc, u64::from_ne_bytes(*group));
        !(groups.iter().fold(u64::from(!crc), add) as u32)
    }
    if !HAS_CRC32.load(Relaxed) {
        return crc32c(crc, bytes);
    }
    let (groups, rest) = bytes.as_chunks();
    // SAFETY: `detect_instructions` has seen SSE 4.2.
    crc32c(unsafe { by_instruction(crc, groups) }, rest)
}

/// Stores `values` at the start of `words`.
pub fn store(words: &[Word], values: &[u32]) {
    let pairs = words.iter().zip(values);
    pairs.for_each(|(word, &value)| word.set(value));
}

/// Copies as many of the `size` bytes at `from` as fit.
///
/// # Safety
/// They must be mapped. They may be changing.
pub unsafe fn copy(to: &[Word], from: *const u8, size: usize) {
    // SAFETY: the caller's promise, and words can be written through a shared reference.
    unsafe {
        asm!(
            "rep movsb",
            inout("rdi") to.as_ptr() => _, inout("rsi") from => _,
            inout("rcx") size.min(size_of_val(to)) => _,
            options(nostack),
        );
    }
}

pub fn zero(words: &[Word]) {
    // SAFETY: words can be written through a shared reference.
    unsafe {
        asm!(
            "rep stosb",
            inout("rdi") words.as_ptr() => _, inout("rcx") size_of_val(words) => _, in("al") 0u8,
            options(nostack),
        );
    }
}

/// Writes the header that all frames share, for a frame that has no checksum.
pub fn start(frame: &[Word], kind: u8, flags: u32) {
    let shape = frame::shape(kind, frame.len()) | flags;
    store(frame, &[frame::MAGIC, 0, shape, CONFIG.layout.identity]);
}

/// Makes an open tail.
pub fn write_tail(frame: &[Word; tail::WORDS], totals: &Totals) {
    start(frame, frame::TAIL, frame::OPEN);
    store(&frame[tail::STREAM..], &[totals.stream, totals.blocks]);
    store(&frame[tail::MADE..], &split(totals.made));
    store(&frame[tail::LOST..], &split(totals.lost));
}

/// Gives a frame its length and checksum. Its shape changes last, so it is valid at every moment.
pub fn seal(frame: &[Word], kind: u8) {
    if let [_, check, shape, rest @ ..] = frame {
        let sealed = frame::shape(kind, frame.len());
        check.set(checksum(crc32c(0, &sealed.to_ne_bytes()), bytes(rest)));
        shape.0.store(sealed, Release);
    }
}

/// Only for words that no other thread is writing.
pub fn bytes(words: &[Word]) -> &[u8] {
    // SAFETY: a word is four plain bytes.
    unsafe { slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) }
}
