//! Reading a string or a value through a pointer that may lead anywhere.

use core::ptr::with_exposed_provenance;
use core::slice;

use super::CONFIG;
use super::sys::{self, PAGE};

/// Copies up to `most` bytes, stopping after a zero byte or before one that cannot be read. Returns
/// how many it copied.
///
/// # Safety
/// `to` must have room for `most` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_read_text(to: *mut u8, from: usize, most: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { read(to, from, most, true) }
}

/// Copies all of the `bytes`, or returns 0.
///
/// # Safety
/// `to` must have room for them.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tld_read_bytes(to: *mut u8, from: usize, bytes: usize) -> i32 {
    // SAFETY: the caller's promise.
    (unsafe { read(to, from, bytes, false) } == bytes).into()
}

/// # Safety
/// `to` must have room for `most` bytes.
unsafe fn read(to: *mut u8, from: usize, most: usize, is_text: bool) -> usize {
    let mut done = 0;
    while done < most {
        let place = from.wrapping_add(done);
        let length = (most - done).min(PAGE - place % PAGE);
        // SAFETY: the caller's promise.
        let piece = unsafe { slice::from_raw_parts_mut(to.add(done), length) };
        if !read_in_page(piece, place, is_text) {
            break;
        }
        match piece.iter().position(|&byte| is_text && byte == 0) {
            Some(end) => return done + end + 1,
            None => done += length,
        }
    }
    done
}

/// Fills `piece`, or for text at least up to its first zero byte.
///
/// The kernel's copy is safe whatever other threads do, but is a call that sandboxes forbid. So
/// where there may be one, the page is only tested, with a call that every C library needs.
fn read_in_page(piece: &mut [u8], place: usize, is_text: bool) -> bool {
    let constants = super::constants().as_ptr_range();
    if !constants.contains(&with_exposed_provenance(place)) {
        if super::clock::is_forgone() {
            return false;
        }
        if !CONFIG.platform.may_confine
            && !sys::has_seccomp_filter()
            && let Some(is_read) = sys::copy_by_kernel(piece, place)
        {
            return is_read;
        }
        if !sys::is_readable(place) {
            return false;
        }
    }
    for (byte, place) in piece.iter_mut().zip(place..) {
        // SAFETY: the page can be read.
        *byte = unsafe { with_exposed_provenance::<u8>(place).read_volatile() };
        if is_text && *byte == 0 {
            break;
        }
    }
    true
}
