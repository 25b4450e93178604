//! What the running program can tell about itself.

use core::slice;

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
