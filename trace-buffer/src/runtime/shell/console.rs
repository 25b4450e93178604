//! Text for a console, without `core::fmt`.

use core::ffi::c_void;

use super::arithmetic::{NS_PER_SECOND, divide};

/// `tld_writer`
pub type Writer = unsafe extern "C" fn(*mut c_void, *const u8, usize);

/// Gathers bytes, so that the writer is not called for each.
pub struct Console {
    pub write: Writer,
    pub context: *mut c_void,
    pending: [u8; 128],
    length: usize,
}

impl Console {
    /// # Safety
    /// `write` must be safe to call with `context` and any bytes.
    pub unsafe fn new(write: Writer, context: *mut c_void) -> Self {
        Self {
            write,
            context,
            pending: [0; 128],
            length: 0,
        }
    }

    #[inline(never)]
    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        for &byte in bytes {
            if self.length == self.pending.len() {
                self.flush();
            }
            if let Some(place) = self.pending.get_mut(self.length) {
                *place = byte;
                self.length += 1;
            }
        }
        self
    }

    /// Ends a line with `bytes`.
    pub fn line(&mut self, bytes: &[u8]) {
        self.put(bytes).put(b"\n").flush();
    }

    #[inline(never)]
    pub fn flush(&mut self) {
        if self.length != 0 {
            // SAFETY: `new`'s promise.
            unsafe { (self.write)(self.context, self.pending.as_ptr(), self.length) };
            self.length = 0;
        }
    }

    /// In at least `width` columns.
    #[inline(never)]
    pub fn padded(&mut self, mut number: u64, width: usize, fill: u8) -> &mut Self {
        let mut text = [fill; 20];
        let mut length = 0;
        for place in text.iter_mut().rev() {
            let (rest, digit) = divide(number, 10);
            (*place, number, length) = (b'0' + digit as u8, rest, length + 1);
            if number == 0 {
                break;
            }
        }
        let start = text.len().saturating_sub(width.max(length));
        self.put(text.get(start..).unwrap_or_default())
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.padded(number, 0, b' ')
    }

    /// The low `digits` of `word`.
    #[inline(never)]
    pub fn hex(&mut self, word: u32, digits: u32) -> &mut Self {
        for digit in (0..digits.min(8)).rev() {
            self.put(&[b"0123456789abcdef"[(word >> (4 * digit) & 15) as usize]]);
        }
        self
    }

    pub fn pointer(&mut self, address: usize) -> &mut Self {
        self.put(b"0x");
        for digit in (0..usize::BITS / 4).rev() {
            if digit == 0 || address >> (4 * digit) != 0 {
                self.hex((address >> (4 * digit)) as u32, 1);
            }
        }
        self
    }

    /// `H:MM:SS.NNNNNNNNN`, with the hours in five columns.
    pub fn clock_time(&mut self, time_ns: u64) -> &mut Self {
        let (seconds, nanoseconds) = divide(time_ns, NS_PER_SECOND.into());
        let (minutes, seconds) = divide(seconds, 60);
        let (hours, minutes) = divide(minutes, 60);
        self.padded(hours, 5, b' ').put(b":");
        self.padded(minutes, 2, b'0').put(b":");
        self.padded(seconds, 2, b'0').put(b".");
        self.padded(nanoseconds, 9, b'0')
    }

    /// `1 record` or `2 records`.
    pub fn counted(&mut self, count: u64, noun: &[u8]) -> &mut Self {
        let ending: &[u8] = if count == 1 { b"" } else { b"s" };
        self.number(count).put(b" ").put(noun).put(ending)
    }
}
