//! The routines that compilers call unasked. `tld` renames them before the link, so they serve the
//! runtime and the shims alone: the program keeps its own, and tracing those cannot recurse.
//!
//! The accesses are volatile so that the loops are not turned back into calls.

/// # Safety
/// As C's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, size: usize) -> *mut u8 {
    let aligned = (to.addr() | from.addr()).is_multiple_of(4);
    let words = if aligned { size / 4 } else { 0 };
    for index in 0..words {
        // SAFETY: the caller's promise, and both are aligned.
        unsafe {
            to.cast::<u32>()
                .add(index)
                .write_volatile(from.cast::<u32>().add(index).read_volatile())
        };
    }
    for index in words * 4..size {
        // SAFETY: the caller's promise.
        unsafe {
            to.add(index)
                .write_volatile(from.add(index).read_volatile())
        };
    }
    to
}

/// # Safety
/// As C's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, size: usize) -> *mut u8 {
    for step in 0..size {
        let index = if to.cast_const() < from {
            step
        } else {
            size - 1 - step
        };
        // SAFETY: the caller's promise.
        unsafe {
            to.add(index)
                .write_volatile(from.add(index).read_volatile())
        };
    }
    to
}

/// # Safety
/// As C's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memset(to: *mut u8, byte: i32, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { fill(to, byte, size) };
    to
}

/// Arm's routines cannot call `memset` by name: the compiler would turn that into a call of them.
#[inline(always)]
unsafe fn fill(to: *mut u8, byte: i32, size: usize) {
    for index in 0..size {
        // SAFETY: as `memset`.
        unsafe { to.add(index).write_volatile(byte as u8) };
    }
}

/// # Safety
/// As C's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, size: usize) -> i32 {
    // SAFETY: the caller's promise.
    let at =
        |bytes: *const u8, index: usize| i32::from(unsafe { bytes.add(index).read_volatile() });
    (0..size)
        .map(|index| at(left, index) - at(right, index))
        .find(|&order| order != 0)
        .unwrap_or(0)
}

/// # Safety
/// As C's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut length = 0;
    // SAFETY: the caller's promise.
    while unsafe { text.add(length).read_volatile() } != 0 {
        length += 1;
    }
    length
}

/// # Safety
/// As C's `memset`, with the last two arguments swapped.
#[cfg(target_arch = "arm")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __aeabi_memset(to: *mut u8, size: usize, byte: i32) {
    // SAFETY: the caller's promise.
    unsafe { fill(to, byte, size) };
}

/// # Safety
/// As C's `memset` with zero.
#[cfg(target_arch = "arm")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __aeabi_memclr(to: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { fill(to, 0, size) };
}
