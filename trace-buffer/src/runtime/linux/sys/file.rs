//! Files and their locks.

use super::{Limit, address, limit, number, plain, syscall};

/// An open file. The program's threads never keep one: it may close or count on any descriptor.
pub struct File(usize);

/// `struct flock`
#[repr(C)]
struct Lock {
    kind: u16,
    whence: u16,
    start: u64,
    /// Zero for no end.
    length: u64,
    process: u32,
}

const F_OFD_GETLK: usize = 36;
const F_OFD_SETLK: usize = 37;
const F_WRLCK: u16 = 1;
const F_UNLCK: u16 = 2;

impl File {
    pub const READ: usize = 0;
    pub const CREATE: usize = 0o102;

    /// `path` must end in a zero byte.
    pub fn open(path: &[u8], flags: usize) -> Option<Self> {
        const AT_FDCWD: isize = -100;
        const NONBLOCK_CLOEXEC: usize = 0o2004000;
        path.contains(&0).then_some(())?;
        let flags = flags | NONBLOCK_CLOEXEC;
        let arguments = [AT_FDCWD as usize, address(path), flags, 0o666];
        plain(number::OPENAT, arguments).ok().map(Self)
    }

    /// A descriptor that is ready once the process has ended.
    pub fn of_process(id: u32) -> Option<Self> {
        plain(number::PIDFD_OPEN, [id as usize]).ok().map(Self)
    }

    /// Waits for less than a second. Returns whether the descriptor is ready.
    pub fn wait(&self, nanoseconds: u64) -> bool {
        const POLLIN: u32 = 1;
        let (mut poll, mut time) = ([self.0 as u32, POLLIN], [0, nanoseconds]);
        let (poll, time) = (&raw mut poll, &raw mut time);
        let arguments = [poll.expose_provenance(), 1, time.expose_provenance()];
        // SAFETY: the kernel updates a `pollfd` and a `timespec`.
        unsafe { syscall(number::PPOLL, arguments) != Ok(0) }
    }

    /// Closes every descriptor of this process but this one.
    pub fn close_all_others(&self) {
        for others in [0..self.0, self.0 + 1..i32::MAX as usize] {
            let Some(last) = others.clone().next_back() else {
                continue;
            };
            if plain(number::CLOSE_RANGE, [others.start, last]).is_err() {
                let end = others.end.min(limit(Limit::Descriptors));
                (others.start..end).for_each(|other| drop(Self(other)));
            }
        }
    }

    /// Takes the lock of the whole file that `flock` gives.
    pub fn try_lock(&self) -> bool {
        const LOCK_EX_NB: usize = 2 | 4;
        plain(number::FLOCK, [self.0, LOCK_EX_NB]).is_ok()
    }

    /// Locks all bytes from `start` on, and none before.
    pub fn lock_from(&self, start: u64) {
        self.control(F_OFD_SETLK, F_WRLCK, start, 0);
        self.control(F_OFD_SETLK, F_UNLCK, 0, start);
    }

    /// Where another's lock on any of these bytes starts.
    pub fn find_lock(&self, start: u64, length: u64) -> Option<u64> {
        let found = self.control(F_OFD_GETLK, F_WRLCK, start, length)?;
        (found.kind != F_UNLCK).then_some(found.start)
    }

    fn control(&self, command: usize, kind: u16, start: u64, length: u64) -> Option<Lock> {
        let mut lock = Lock {
            kind,
            whence: 0,
            start,
            length,
            process: 0,
        };
        let place = (&raw mut lock).expose_provenance();
        // SAFETY: both commands take that structure.
        unsafe { syscall(number::FCNTL, [self.0, command, place]) }.ok()?;
        Some(lock)
    }

    pub fn size(&self) -> Option<usize> {
        const SEEK_END: usize = 2;
        plain(number::LSEEK, [self.0, 0, SEEK_END]).ok()
    }

    pub fn truncate(&self, size: usize) -> Option<()> {
        plain(number::FTRUNCATE, [self.0, size]).ok().map(drop)
    }

    pub fn read<'a>(&self, bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        self.read_by(number::READ, bytes)
    }

    pub fn read_start<'a>(&self, bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        self.read_by(number::PREAD, bytes)
    }

    fn read_by<'a>(&self, call: usize, bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        let place = bytes.as_mut_ptr().expose_provenance();
        // SAFETY: the kernel writes at most that many bytes.
        let length = unsafe { syscall(call, [self.0, place, bytes.len(), 0]) }.ok()?;
        bytes.get(..length)
    }

    /// Returns how many bytes it could write.
    pub fn write_at(&self, bytes: &[u8], offset: usize) -> usize {
        let mut done = 0;
        while let Some(rest @ [_, ..]) = bytes.get(done..) {
            let arguments = [self.0, address(rest), rest.len(), offset + done];
            match plain(number::PWRITE, arguments) {
                Ok(count @ 1..) => done += count,
                _ => break,
            }
        }
        done
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let _ = plain(number::CLOSE, [self.0]);
    }
}
