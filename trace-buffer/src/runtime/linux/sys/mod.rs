//! System calls, made directly: the C library may be traced, and `errno` belongs to the program.

mod file;
mod memory;
mod process;
mod signals;

use core::arch::asm;

pub use self::file::File;
pub use self::memory::*;
pub use self::process::*;
pub use self::signals::*;

mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const CLOSE: usize = 3;
    pub const LSEEK: usize = 8;
    pub const MMAP: usize = 9;
    pub const MUNMAP: usize = 11;
    pub const RT_SIGACTION: usize = 13;
    pub const RT_SIGPROCMASK: usize = 14;
    pub const RT_SIGRETURN: usize = 15;
    pub const PREAD: usize = 17;
    pub const PWRITE: usize = 18;
    pub const MADVISE: usize = 28;
    pub const SHMGET: usize = 29;
    pub const SHMAT: usize = 30;
    pub const SHMCTL: usize = 31;
    pub const NANOSLEEP: usize = 35;
    pub const GETPID: usize = 39;
    pub const CLONE: usize = 56;
    pub const EXIT: usize = 60;
    pub const WAIT4: usize = 61;
    pub const KILL: usize = 62;
    pub const SHMDT: usize = 67;
    pub const FCNTL: usize = 72;
    pub const FLOCK: usize = 73;
    pub const FTRUNCATE: usize = 77;
    pub const CHDIR: usize = 80;
    pub const GETRLIMIT: usize = 97;
    pub const SETSID: usize = 112;
    pub const SETPRIORITY: usize = 141;
    pub const PRCTL: usize = 157;
    pub const GETTID: usize = 186;
    pub const FUTEX: usize = 202;
    pub const CLOCK_GETTIME: usize = 228;
    pub const OPENAT: usize = 257;
    pub const PPOLL: usize = 271;
    pub const RT_TGSIGQUEUEINFO: usize = 297;
    pub const GETCPU: usize = 309;
    pub const PROCESS_VM_READV: usize = 310;
    pub const PIDFD_OPEN: usize = 434;
    pub const CLOSE_RANGE: usize = 436;
}

pub const SECOND: u64 = 1_000_000_000;
pub const MILLISECOND: u64 = SECOND / 1000;

/// What `errno` would be.
type Errno = usize;

/// # Safety
/// The arguments must be right for that system call.
unsafe fn syscall<const N: usize>(number: usize, given: [usize; N]) -> Result<usize, Errno> {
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
    usize::try_from(result).map_err(|_| result.unsigned_abs())
}

/// A system call that writes no memory. What it reads, it checks.
fn plain<const N: usize>(number: usize, arguments: [usize; N]) -> Result<usize, Errno> {
    // SAFETY: callers pass nothing to be written.
    unsafe { syscall(number, arguments) }
}

/// A system call that fills in `T`, whose address is the argument at `index`.
fn fill<T: Default, const N: usize>(number: usize, mut arguments: [usize; N], index: usize) -> T {
    let mut value = T::default();
    if let Some(argument) = arguments.get_mut(index) {
        *argument = (&raw mut value).expose_provenance();
        // SAFETY: callers name the type that the call writes.
        let _ = unsafe { syscall(number, arguments) };
    }
    value
}

fn address<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).expose_provenance()
}

/// Sleeps for less than a second.
pub fn nap(nanoseconds: u64) {
    let _ = plain(number::NANOSLEEP, [address(&[0, nanoseconds])]);
}

pub fn cpu() -> u32 {
    fill(number::GETCPU, [0], 0)
}

pub fn monotonic_ns() -> u64 {
    const CLOCK_MONOTONIC: usize = 1;
    let [seconds, nanoseconds]: [u64; 2] = fill(number::CLOCK_GETTIME, [CLOCK_MONOTONIC, 0], 1);
    seconds * SECOND + nanoseconds
}

#[derive(Clone, Copy)]
pub enum Limit {
    Descriptors = 7,
    LockedMemory = 8,
    AddressSpace = 9,
}

pub fn limit(which: Limit) -> usize {
    let [soft, _]: [usize; 2] = fill(number::GETRLIMIT, [which as usize, 0], 1);
    soft
}

pub fn complain(text: &[u8]) {
    let _ = plain(number::WRITE, [2, address(text), text.len()]);
}

/// Keeps this thread's signals blocked while it lives.
#[repr(transparent)]
pub struct BlockedSignals(u64);

impl BlockedSignals {
    pub fn new() -> Self {
        Self(Self::set(!0))
    }

    fn set(mask: u64) -> u64 {
        const SIG_SETMASK: usize = 2;
        let arguments = [SIG_SETMASK, address(&mask), 0, 8];
        fill(number::RT_SIGPROCMASK, arguments, 2)
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        Self::set(self.0);
    }
}
