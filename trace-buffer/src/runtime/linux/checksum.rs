//! CRC-32C, by the CPU's own instruction where it has one.

use core::arch::x86_64::__cpuid;

pub struct Checksum {
    by_instruction: bool,
}

impl Checksum {
    pub const PORTABLE: Self = Self {
        by_instruction: false,
    };

    pub fn detect() -> Self {
        Self {
            by_instruction: __cpuid(1).ecx >> 20 & 1 != 0,
        }
    }

    /// Continues the checksum `crc` of earlier bytes.
    pub fn append(&self, crc: u32, bytes: &[u8]) -> u32 {
        #[target_feature(enable = "sse4.2")]
        fn by_instruction(crc: u32, groups: &[[u8; 8]]) -> u32 {
            let add = |crc, group: &[u8; 8]| {
                core::arch::x86_64::_mm_crc32_u64(crc, u64::from_ne_bytes(*group))
            };
            !(groups.iter().fold(u64::from(!crc), add) as u32)
        }
        if !self.by_instruction {
            return crate::checksum::crc32c(crc, bytes);
        }
        let (groups, rest) = bytes.as_chunks();
        // SAFETY: `detect` has seen SSE 4.2.
        crate::checksum::crc32c(unsafe { by_instruction(crc, groups) }, rest)
    }
}
