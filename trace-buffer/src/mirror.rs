//! The sizes of the structs that are declared both here and in generated C.
//!
//! Each side asserts its own declaration against these, so a change to one alone does not compile.

use core::mem::offset_of;

use crate::ring::Shared;

/// The size of a struct on any target.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pointers: usize,
    other_bytes: usize,
}

impl Size {
    /// In bytes, padding included, on a target with such pointers.
    pub const fn on(self, pointer_size: usize) -> usize {
        match self.pointers {
            0 => self.other_bytes,
            pointers => pointers * pointer_size + self.other_bytes.next_multiple_of(pointer_size),
        }
    }

    /// Whether `T` has this size.
    pub const fn is_of<T>(self) -> bool {
        size_of::<T>() == self.on(size_of::<usize>())
    }
}

macro_rules! sizes {
    ($($name:ident = $pointers:literal pointers + $bytes:literal bytes;)*) => {
        $(
            #[doc = concat!("`struct tld_", stringify!($name), "`, in lower case.")]
            pub const $name: Size = Size { pointers: $pointers, other_bytes: $bytes };
        )*
        /// Each with its name.
        pub const ALL: &[(&str, Size)] = &[$((stringify!($name), $name)),*];
    };
}

sizes! {
    SAMPLE = 0 pointers + 44 bytes;
    POSITION = 0 pointers + 16 bytes;
    COMMON_CONFIG = 3 pointers + 40 bytes;
    BOARD_CONFIG = 4 pointers + 0 bytes;
    FIELD = 1 pointers + 6 bytes;
    PROBE = 5 pointers + 3 bytes;
    CATALOG = 4 pointers + 0 bytes;
    SHELL_HOST = 3 pointers + 0 bytes;
    TABLE = 1 pointers + 20 bytes;
}

/// Where C finds the ring's identity, in `rest` of `struct tld_ring`.
pub const IDENTITY_OFFSET: usize = offset_of!(Shared, identity);
/// Where it finds the count of records that found the ring busy.
pub const INTERRUPTED_OFFSET: usize = offset_of!(Shared, interrupted);
/// Where it finds how many of those have a marker.
pub const MARKED_OFFSET: usize = offset_of!(Shared, interrupted_marked);
