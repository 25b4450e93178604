//! System calls, made directly: the C library may be traced, and `errno` belongs to the program.

use core::arch::asm;
use core::ptr::NonNull;

#[cfg(target_arch = "x86_64")]
mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const CLOSE: usize = 3;
    pub const MMAP: usize = 9;
    pub const MUNMAP: usize = 11;
    pub const RT_SIGPROCMASK: usize = 14;
    pub const PWRITE: usize = 18;
    pub const SCHED_YIELD: usize = 24;
    pub const MADVISE: usize = 28;
    pub const NANOSLEEP: usize = 35;
    pub const GETPID: usize = 39;
    pub const FLOCK: usize = 73;
    pub const FTRUNCATE: usize = 77;
    pub const GETCWD: usize = 79;
    pub const GETRLIMIT: usize = 97;
    pub const SIGALTSTACK: usize = 131;
    pub const GETTID: usize = 186;
    pub const CLOCK_GETTIME: usize = 228;
    pub const TGKILL: usize = 234;
    pub const OPENAT: usize = 257;
    pub const GETCPU: usize = 309;
}

pub const PAGE: usize = 4096;

/// # Safety
/// The arguments must be right for that system call.
#[cfg(target_arch = "x86_64")]
unsafe fn syscall<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    let argument = |index: usize| given.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: the caller's promise, and the kernel's calling convention.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    usize::try_from(result).ok()
}

/// A system call that touches no memory.
fn plain<const N: usize>(number: usize, arguments: [usize; N]) -> Option<usize> {
    // SAFETY: callers pass only numbers.
    unsafe { syscall(number, arguments) }
}

/// A system call that fills in `T`, whose address is the argument at `index`.
fn fill<T: Default, const N: usize>(number: usize, mut arguments: [usize; N], index: usize) -> T {
    let mut value = T::default();
    if let Some(argument) = arguments.get_mut(index) {
        *argument = (&raw mut value).expose_provenance();
        // SAFETY: callers name the type that the call writes.
        unsafe { syscall(number, arguments) };
    }
    value
}

pub fn process_id() -> u32 {
    plain(number::GETPID, []).unwrap_or(0) as u32
}

pub fn thread_id() -> u32 {
    plain(number::GETTID, []).unwrap_or(0) as u32
}

pub fn thread_exists(thread: u32) -> bool {
    plain(number::TGKILL, [process_id() as usize, thread as usize, 0]).is_some()
}

pub fn yield_now() {
    plain(number::SCHED_YIELD, []);
}

/// Sleeps for less than a second.
pub fn nap(nanoseconds: u64) {
    let time = [0, nanoseconds];
    // SAFETY: the kernel reads a `timespec`.
    unsafe { syscall(number::NANOSLEEP, [time.as_ptr().expose_provenance()]) };
}

pub fn cpu() -> u32 {
    fill(number::GETCPU, [0], 0)
}

pub fn monotonic_ns() -> u64 {
    const CLOCK_MONOTONIC: usize = 1;
    let [seconds, nanoseconds]: [u64; 2] = fill(number::CLOCK_GETTIME, [CLOCK_MONOTONIC, 0], 1);
    seconds * 1_000_000_000 + nanoseconds
}

/// The size beyond which a write would kill the program.
pub fn file_size_limit() -> u64 {
    const RLIMIT_FSIZE: usize = 1;
    let [soft, _]: [u64; 2] = fill(number::GETRLIMIT, [RLIMIT_FSIZE, 0], 1);
    soft
}

pub fn on_alternate_stack() -> bool {
    const SS_ONSTACK: u32 = 1;
    let stack: [u32; 6] = fill(number::SIGALTSTACK, [0, 0], 1);
    stack[2] & SS_ONSTACK != 0
}

/// The length of the working directory's name, which is written to `name`.
pub fn working_directory(name: &mut [u8]) -> Option<usize> {
    // SAFETY: the kernel writes at most that many bytes.
    unsafe {
        syscall(
            number::GETCWD,
            [name.as_mut_ptr().expose_provenance(), name.len()],
        )
    }?
    .checked_sub(1)
}

pub fn complain(text: &[u8]) {
    // SAFETY: the kernel reads that many bytes.
    unsafe {
        syscall(
            number::WRITE,
            [2, text.as_ptr().expose_provenance(), text.len()],
        )
    };
}

/// Keeps this thread's signals blocked while it lives.
#[repr(transparent)]
pub struct Mask(u64);

impl Mask {
    pub fn new() -> Self {
        Self(Self::set(!0))
    }

    fn set(mask: u64) -> u64 {
        const SIG_SETMASK: usize = 2;
        fill(
            number::RT_SIGPROCMASK,
            [SIG_SETMASK, (&raw const mask).expose_provenance(), 0, 8],
            2,
        )
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        Self::set(self.0);
    }
}

const READ_WRITE: usize = 3;
const MAP_SHARED: usize = 1;
const MAP_PRIVATE: usize = 2;
const MAP_ANONYMOUS: usize = 0x20;

fn map(size: usize, flags: usize, descriptor: usize, offset: usize) -> Option<NonNull<u8>> {
    let address = plain(
        number::MMAP,
        [0, size, READ_WRITE, flags, descriptor, offset],
    )?;
    NonNull::new(core::ptr::with_exposed_provenance_mut(address))
}

/// Zeroed memory that a forked child shares.
pub fn map_shared(size: usize) -> Option<NonNull<u8>> {
    map(size, MAP_SHARED | MAP_ANONYMOUS, usize::MAX, 0)
}

/// Zeroed memory that a forked child finds zeroed again, however it was forked.
pub fn map_private(size: usize) -> Option<NonNull<u8>> {
    const MADV_WIPEONFORK: usize = 18;
    let memory = map(size, MAP_PRIVATE | MAP_ANONYMOUS, usize::MAX, 0)?;
    if plain(
        number::MADVISE,
        [memory.addr().get(), size, MADV_WIPEONFORK],
    )
    .is_none()
    {
        // SAFETY: nobody has seen it yet.
        unsafe { unmap(memory, size) };
        return None;
    }
    Some(memory)
}

/// # Safety
/// Nothing may use the memory again.
pub unsafe fn unmap(memory: NonNull<u8>, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { syscall(number::MUNMAP, [memory.addr().get(), size]) };
}

/// An open file. We never keep one: the program may close or count on any descriptor.
pub struct File(usize);

impl File {
    pub const READ: usize = 0;
    pub const UPDATE: usize = 2;
    pub const CREATE: usize = Self::UPDATE | 0o100;

    /// `path` must end in a zero byte.
    pub fn open(path: &[u8], flags: usize) -> Option<Self> {
        const AT_FDCWD: isize = -100;
        const NONBLOCK_CLOEXEC: usize = 0o2004000;
        path.contains(&0).then_some(())?;
        let path = path.as_ptr().expose_provenance();
        // SAFETY: the path is terminated.
        unsafe {
            syscall(
                number::OPENAT,
                [AT_FDCWD as usize, path, flags | NONBLOCK_CLOEXEC, 0o666],
            )
        }
        .map(Self)
    }

    /// Takes a lock, which lasts as long as a mapping of this file does.
    pub fn try_lock(&self) -> bool {
        const LOCK_EX_NB: usize = 2 | 4;
        plain(number::FLOCK, [self.0, LOCK_EX_NB]).is_some()
    }

    pub fn truncate(&self) -> Option<()> {
        plain(number::FTRUNCATE, [self.0, 0]).map(drop)
    }

    pub fn read<'a>(&self, bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: the kernel writes at most that many bytes.
        let length = unsafe {
            syscall(
                number::READ,
                [self.0, bytes.as_mut_ptr().expose_provenance(), bytes.len()],
            )
        }?;
        bytes.get(..length)
    }

    pub fn write_at(&self, mut bytes: &[u8], mut offset: usize) -> Option<()> {
        while !bytes.is_empty() {
            let start = bytes.as_ptr().expose_provenance();
            // SAFETY: the kernel reads that many bytes.
            let written = unsafe { syscall(number::PWRITE, [self.0, start, bytes.len(), offset]) }
                .filter(|&count| count > 0)?;
            bytes = bytes.get(written..)?;
            offset += written;
        }
        Some(())
    }

    /// Maps `size` bytes at `offset`, which need not be the start of a page.
    pub fn map(&self, offset: usize, size: usize) -> Option<NonNull<u8>> {
        let lead = offset % PAGE;
        // SAFETY: the mapping includes the lead.
        map(lead + size, MAP_SHARED, self.0, offset - lead).map(|start| unsafe { start.add(lead) })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        plain(number::CLOSE, [self.0]);
    }
}
