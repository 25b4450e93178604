//! Mappings, shared memory, and looking at memory that may not be there.

use core::ops::Range;
use core::ptr::{NonNull, with_exposed_provenance_mut};

use super::{address, fill, number, plain, syscall, thread_id};

pub const PAGE: usize = 4096;
const EFAULT: usize = 14;

#[derive(Clone, Copy)]
pub enum Sharing {
    WithChildren = 1,
    Private = 2,
}

/// Zeroed memory, which takes room only where it is touched.
///
/// # Safety
/// It replaces what is at `place`, if that is given.
pub unsafe fn map_at(
    place: Option<NonNull<u8>>,
    size: usize,
    sharing: Sharing,
) -> Option<NonNull<u8>> {
    const READ_WRITE: usize = 3;
    const MAP_FIXED: usize = 0x10;
    const MAP_ANONYMOUS_NORESERVE: usize = 0x4020;
    let (start, fixed) = place.map_or((0, 0), |place| (place.addr().get(), MAP_FIXED));
    let flags = sharing as usize | MAP_ANONYMOUS_NORESERVE | fixed;
    // SAFETY: the caller's promise.
    let mapped = unsafe { syscall(number::MMAP, [start, size, READ_WRITE, flags, usize::MAX]) };
    NonNull::new(with_exposed_provenance_mut(mapped.ok()?))
}

pub fn map(size: usize) -> Option<NonNull<u8>> {
    // SAFETY: it replaces nothing.
    unsafe { map_at(None, size, Sharing::Private) }
}

/// # Safety
/// Nothing may use the memory again.
pub unsafe fn unmap(range: Range<usize>) {
    // SAFETY: the caller's promise.
    let _ = unsafe { syscall(number::MUNMAP, [range.start, range.len()]) };
}

/// Makes a forked child find these private pages zeroed, however it was forked.
pub fn wipe_on_fork(start: usize, size: usize) -> Option<()> {
    const MADV_WIPEONFORK: usize = 18;
    let advised = plain(number::MADVISE, [start, size, MADV_WIPEONFORK]);
    advised.ok().map(drop)
}

/// System V shared memory. It needs no descriptor, nobody can shorten it, and the kernel counts
/// its users.
#[derive(Clone, Copy)]
pub struct Segment(pub u32);

impl Segment {
    /// Makes and attaches one that goes away with its last user, and is left out of core files.
    ///
    /// # Safety
    /// It replaces what is at `place`, if that is given.
    pub unsafe fn create(place: Option<NonNull<u8>>, size: usize) -> Option<(Self, NonNull<u8>)> {
        const OWNER_NORESERVE: usize = 0o10600;
        const SHM_REMAP: usize = 0o40000;
        const IPC_RMID: usize = 0;
        const MADV_DONTDUMP: usize = 16;
        let id = plain(number::SHMGET, [0, size, OWNER_NORESERVE]).ok()?;
        let (start, flags) = place.map_or((0, 0), |place| (place.addr().get(), SHM_REMAP));
        // SAFETY: the caller's promise.
        let attached = unsafe { syscall(number::SHMAT, [id, start, flags]) };
        let _ = plain(number::SHMCTL, [id, IPC_RMID]);
        let start = attached.ok()?;
        let _ = plain(number::MADVISE, [start, size, MADV_DONTDUMP]);
        let memory = NonNull::new(with_exposed_provenance_mut(start))?;
        Some((Self(id as u32), memory))
    }

    /// # Safety
    /// Nothing may use the memory again.
    pub unsafe fn detach(memory: NonNull<u8>) {
        // SAFETY: the caller's promise.
        let _ = unsafe { syscall(number::SHMDT, [memory.addr().get()]) };
    }

    /// How many processes have it. Zero if that cannot be told.
    pub fn users(self) -> usize {
        const IPC_STAT: usize = 2;
        const SHM_NATTCH: usize = 11;
        let status: [usize; 14] = fill(number::SHMCTL, [self.0 as usize, IPC_STAT, 0], 2);
        status[SHM_NATTCH]
    }
}

/// Has the kernel copy from one page of this process. It refuses a device's memory too.
/// `None` if it does not offer this; otherwise whether the page could be read.
pub fn copy_by_kernel(to: &mut [u8], from: usize) -> Option<bool> {
    let local = [to.as_mut_ptr().expose_provenance(), to.len()];
    let remote = [from, to.len()];
    let thread = thread_id() as usize;
    let arguments = [thread, address(&local), 1, address(&remote), 1];
    // SAFETY: the kernel writes only `to`.
    match unsafe { syscall(number::PROCESS_VM_READV, arguments) } {
        Ok(count) => Some(count == to.len()),
        Err(EFAULT) => Some(false),
        Err(_) => None,
    }
}

/// Whether the page at `place` can be read just now. It waits on a futex there, for no time.
pub fn is_readable(place: usize) -> bool {
    const FUTEX_WAIT_PRIVATE: usize = 128;
    const EAGAIN: usize = 11;
    const ETIMEDOUT: usize = 110;
    // With a value that is not there, the call returns before it joins the futex's queue.
    const UNLIKELY_VALUE: usize = 0x9E37_79B9;
    let time = [0u64; 2];
    let arguments = [
        place & !3,
        FUTEX_WAIT_PRIVATE,
        UNLIKELY_VALUE,
        address(&time),
    ];
    let waited = plain(number::FUTEX, arguments);
    matches!(waited, Ok(_) | Err(EAGAIN | ETIMEDOUT))
}
