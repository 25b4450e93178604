//! What the running program can tell about itself.

use core::arch::asm;
use core::ops::Range;
use core::ptr::{NonNull, with_exposed_provenance};
use core::slice;

use super::sys::{self, File};
use crate::checksum::crc32c;
use crate::runtime::memory::strlen;

/// Linux's part of `struct tld_config`.
#[repr(C)]
pub struct Config {
    schema: *const u8,
    schema_bytes: usize,
    /// The size of the script's tables. Zero without a script.
    pub table_words: usize,
    /// In a library: pages of its own for the arena, so that `dlclose` takes that along.
    pub arena: Option<NonNull<u8>>,
    pub arena_bytes: usize,
    /// Whether every block is to be saved.
    pub streams: bool,
    /// Whether the program's constants are wanted in the file.
    pub shows_constants: bool,
    /// Whether the program calls `clone`, whose child may pass for its parent in the C library.
    pub clones: bool,
    /// Whether the program calls `mlockall`, which would make all of the arena resident.
    pub locks_memory: bool,
    /// Whether the program has the means to install a seccomp filter.
    pub may_confine: bool,
    /// Whether all its calls that deal with signal handlers are guarded.
    pub catches_faults: bool,
}

impl Config {
    pub fn schema(&self) -> &'static [u8] {
        // SAFETY: the generated file defines that many bytes.
        unsafe { slice::from_raw_parts(self.schema, self.schema_bytes) }
    }

    /// The loaded segment that holds the constants, or nothing. The schema is one of them.
    pub fn constants(&self) -> &'static [u8] {
        const WRITABLE: u32 = 2;
        let schema = self.schema.addr();
        let found =
            segments().find(|(at, segment)| segment.flags & WRITABLE == 0 && at.contains(&schema));
        // SAFETY: the segment is loaded, and nothing changes it.
        found.map_or(&[], |(at, _)| unsafe { bytes_at(at) })
    }
}

#[repr(C)]
struct ElfHeader {
    _before: [u64; 4],
    segments_offset: usize,
    _between: [u64; 2],
    segments: u16,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    _physical_address: usize,
    _file_size: usize,
    size: usize,
    _align: usize,
}

/// The addresses and description of each of the image's loaded segments, if its header is loaded too.
fn segments() -> impl Iterator<Item = (Range<usize>, &'static Segment)> {
    const LOAD: u32 = 1;
    let header: *const ElfHeader;
    // SAFETY: the linker loads the program headers along with the ELF header.
    let segments = unsafe {
        // Not through a pointer in data: GNU ld drops its relocation when it packs them.
        asm!(
            ".weak __ehdr_start", ".hidden __ehdr_start", "lea {}, [rip + __ehdr_start]",
            out(reg) header, options(pure, nomem, nostack),
        );
        header.as_ref().map_or(&[][..], |fields| {
            let first = header.byte_add(fields.segments_offset).cast::<Segment>();
            slice::from_raw_parts(first, fields.segments.into())
        })
    };
    let loaded = segments.iter().filter(|segment| segment.kind == LOAD);
    let first = loaded.clone().find(|segment| segment.offset == 0);
    let bias = header.addr() - first.map_or(0, |first| first.address);
    loaded.map(move |segment| {
        let start = bias + segment.address;
        (start..start + segment.size, segment)
    })
}

/// The address that the ELF has for this one, if it is in the image.
pub fn link_address(address: usize) -> Option<usize> {
    let (at, segment) = segments().find(|(at, _)| at.contains(&address))?;
    Some(address - at.start + segment.address)
}

/// The addresses that the image takes, if they can be told.
pub fn image() -> Option<Range<usize>> {
    let ranges = segments().map(|(range, _)| range);
    ranges.reduce(|first, last| first.start..last.end)
}

/// # Safety
/// The bytes must be mapped for good.
unsafe fn bytes_at(range: Range<usize>) -> &'static [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(with_exposed_provenance(range.start), range.len()) }
}

pub enum Environment {
    /// The C library's list.
    Current(NonNull<*const u8>),
    /// The strings that the kernel gave the program.
    Initial(&'static [u8]),
}

impl Environment {
    /// A resolver of an indirect function, or a sanitizer, runs before the C library has its list.
    pub fn find() -> Option<Self> {
        const ENV_START: usize = 50;
        unsafe extern "C" {
            static __environ: *mut *const u8;
        }
        // SAFETY: it is a plain pointer.
        if let Some(list) = NonNull::new(unsafe { __environ }) {
            return Some(Self::Current(list));
        }
        let range = status(ENV_START)?..status(ENV_START + 1)?;
        // SAFETY: those addresses lie in the first stack.
        (range.start != 0).then(|| Self::Initial(unsafe { bytes_at(range) }))
    }

    /// The value of a variable, given its name and `=`, unless it is empty.
    pub fn get(&self, prefix: &[u8]) -> Option<&'static [u8]> {
        let value = |entry: &'static [u8]| entry.strip_prefix(prefix);
        let found = match *self {
            // SAFETY: the C library keeps this a null-terminated list of strings.
            Self::Current(list) => unsafe {
                (0..)
                    .map(|index| list.add(index).read())
                    .take_while(|entry| !entry.is_null())
                    .find_map(|entry| value(slice::from_raw_parts(entry, strlen(entry))))
            },
            Self::Initial(strings) => strings.split(|&byte| byte == 0).find_map(value),
        };
        found.filter(|value| !value.is_empty())
    }
}

/// A number of `/proc/self/stat`, counted as `proc(5)` does.
fn status(field: usize) -> Option<usize> {
    const NAME: usize = 2;
    let mut text = [0; 1200];
    let text = File::open(b"/proc/self/stat\0", File::READ)?.read(&mut text)?;
    let after_name = text.rsplit(|&byte| byte == b')').next()?;
    let digits = after_name.split(|&byte| byte == b' ').nth(field - NAME)?;
    digits.iter().try_fold(0, |number: usize, &digit| {
        Some(number.wrapping_mul(10) + char::from(digit).to_digit(10)? as usize)
    })
}

/// A number for this process that `exec` keeps, and that a later process with its id does not get.
pub fn process_mark() -> u32 {
    const START_TIME: usize = 22;
    // Where the start time is hidden, every program counts as a new run.
    status(START_TIME).map_or(sys::monotonic_ns() as u32, |time| {
        // As the first value of the sum, the id would cancel out against the time.
        let id = crc32c(0, &sys::process_id().to_ne_bytes());
        crc32c(id, &time.to_ne_bytes())
    })
}
