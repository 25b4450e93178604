//! A block device in RAM, for littlefs.

use core::ffi::{c_int, c_void};
use core::ptr;

use littlefs2_sys::lfs_config;

const BLOCK_BYTES: usize = 256;
const BLOCKS: usize = 32;
pub const CACHE_BYTES: usize = 64;

pub struct Ramdisk {
    blocks: [[u8; BLOCK_BYTES]; BLOCKS],
    /// For reading, for programming, and for finding free blocks.
    caches: [[u8; CACHE_BYTES]; 3],
}

impl Ramdisk {
    pub const EMPTY: Self = Self {
        blocks: [[0; BLOCK_BYTES]; BLOCKS],
        caches: [[0; CACHE_BYTES]; 3],
    };

    pub fn config(&'static mut self) -> lfs_config {
        let [read, prog, lookahead] = &mut self.caches;
        lfs_config {
            context: self.blocks.as_mut_ptr().cast(),
            read: Some(ramdisk_read),
            prog: Some(ramdisk_prog),
            erase: Some(ramdisk_erase),
            sync: Some(ramdisk_sync),
            read_size: 16,
            prog_size: 16,
            block_size: BLOCK_BYTES as u32,
            block_count: BLOCKS as u32,
            block_cycles: 100,
            cache_size: CACHE_BYTES as u32,
            lookahead_size: CACHE_BYTES as u32,
            read_buffer: read.as_mut_ptr().cast(),
            prog_buffer: prog.as_mut_ptr().cast(),
            lookahead_buffer: lookahead.as_mut_ptr().cast(),
            ..lfs_config::default()
        }
    }
}

/// # Safety
/// `config` must come from [`Ramdisk::config`], and the place must be on the disk.
unsafe fn place(config: *const lfs_config, block: u32, offset: u32) -> *mut c_void {
    let start = block as usize * BLOCK_BYTES + offset as usize;
    // SAFETY: the caller's promise.
    unsafe { (*config).context.add(start) }
}

// `no_mangle` and `extern "C"` are what make a Rust function traceable.

#[unsafe(no_mangle)]
unsafe extern "C" fn ramdisk_read(
    config: *const lfs_config,
    block: u32,
    offset: u32,
    to: *mut c_void,
    size: u32,
) -> c_int {
    // SAFETY: littlefs stays within the disk and its buffer.
    unsafe { ptr::copy(place(config, block, offset), to, size as usize) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ramdisk_prog(
    config: *const lfs_config,
    block: u32,
    offset: u32,
    from: *const c_void,
    size: u32,
) -> c_int {
    // SAFETY: littlefs stays within the disk and its buffer.
    unsafe { ptr::copy(from, place(config, block, offset), size as usize) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ramdisk_erase(config: *const lfs_config, block: u32) -> c_int {
    // SAFETY: littlefs stays within the disk.
    unsafe { place(config, block, 0).write_bytes(0xFF, BLOCK_BYTES) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn ramdisk_sync(_config: *const lfs_config) -> c_int {
    0
}
