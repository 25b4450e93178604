//! What the running program can tell about itself.

use core::slice;

use super::sys::{self, File};
use crate::checksum::crc32c;
use crate::runtime::memory::strlen;

/// Linux's part of `struct tld_config`.
#[repr(C)]
pub struct Config {
    /// Not zero if full rings are copied to the file.
    streams: usize,
    schema: *const u8,
    schema_bytes: usize,
    /// The program's ELF header, if its constants are wanted in the file.
    header: *const ElfHeader,
    /// The size of the script's tables. Zero without a script.
    pub table_words: usize,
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
    size: usize,
    _after: [usize; 2],
}

impl Config {
    pub fn streams(&self) -> bool {
        self.streams != 0
    }

    pub fn schema(&self) -> &'static [u8] {
        // SAFETY: the generated file defines that many bytes.
        unsafe { slice::from_raw_parts(self.schema, self.schema_bytes) }
    }

    /// The loaded segment that holds the constants.
    pub fn read_only_data(&self) -> impl Iterator<Item = &'static [u8]> {
        const LOAD: u32 = 1;
        const WRITABLE: u32 = 2;
        let base = self.header.cast::<u8>();
        // SAFETY: the linker loads the program headers along with the ELF header.
        let segments = unsafe {
            self.header.as_ref().map_or(&[][..], |header| {
                slice::from_raw_parts(
                    base.add(header.segments_offset).cast::<Segment>(),
                    header.segments.into(),
                )
            })
        };
        let loaded = segments.iter().filter(|segment| segment.kind == LOAD);
        let linked_base = loaded
            .clone()
            .find(|segment| segment.offset == 0)
            .map_or(0, |first| first.address);
        // The schema is a constant, so its segment is the one that holds the program's.
        let schema = self.schema;
        loaded
            .filter(|segment| segment.flags & WRITABLE == 0)
            // SAFETY: the segment is loaded, at that distance from the header.
            .map(move |segment| unsafe {
                slice::from_raw_parts(base.add(segment.address - linked_base), segment.size)
            })
            .filter(move |data| data.as_ptr_range().contains(&schema))
    }
}

/// The value of an environment variable, given its name and `=`, unless it is empty.
pub fn variable(prefix: &[u8]) -> Option<&'static [u8]> {
    unsafe extern "C" {
        static __environ: *const *const u8;
    }
    // SAFETY: the C library keeps this null, or a null-terminated list of strings.
    unsafe {
        let list = __environ.as_ref().map(|_| __environ)?;
        (0..)
            .map(|index| list.add(index).read())
            .take_while(|entry| !entry.is_null())
            .find_map(|entry| slice::from_raw_parts(entry, strlen(entry)).strip_prefix(prefix))
            .filter(|value| !value.is_empty())
    }
}

/// A number for this process that `exec` keeps, and that a later process with its id does not get.
pub fn process_mark() -> u32 {
    /// Fields of `stat` between the name and the start time.
    const BEFORE_START_TIME: usize = 19;
    let mut text = [0; 1024];
    let stat = File::open(b"/proc/self/stat\0", File::READ).and_then(|file| file.read(&mut text));
    let after_name = stat.and_then(|stat| stat.rsplit(|&byte| byte == b')').next());
    let start_time = after_name.and_then(|fields| {
        fields
            .split(|&byte| byte == b' ')
            .nth(1 + BEFORE_START_TIME)
    });
    // Where the start time is hidden, every program counts as a new run.
    start_time.map_or(sys::monotonic_ns() as u32, |time| {
        crc32c(sys::process_id(), time)
    })
}
