//! How full the rings are, and what they have lost.

use super::super::{CONFIG, platform};
use super::arithmetic::scale;
use super::console::Console;
use super::cursor::{Blocks, Cursor, Item};

#[derive(Default)]
pub struct Status {
    pub words: u32,
    pub records: u64,
    pub lost: u64,
    /// Of the fullest ring.
    pub percent: u64,
    is_full: bool,
}

impl Status {
    #[inline(never)]
    pub fn now() -> Self {
        let mut status = Self::default();
        let layout = &CONFIG.layout;
        for (buffer, _) in platform::buffers() {
            let words = Blocks::new(buffer).map(<[_]>::len).sum::<usize>() as u32;
            let room = layout.blocks.wrapping_mul(layout.block_words);
            let (_, held) = buffer.contents();
            let is_full = match layout.overwrite {
                0 => {
                    buffer.totals().is_some_and(|totals| totals.lost != 0)
                        && held.len() as u32 == layout.blocks
                }
                _ => held.start != 0,
            };
            let percent = if is_full {
                100
            } else {
                scale(words.into(), 100, room.into())
            };
            status.words = status.words.wrapping_add(words);
            status.percent = status.percent.max(percent);
            status.is_full |= is_full;

            let mut cursor = Cursor::new(buffer);
            while let Some(item) = cursor.item {
                match item {
                    Item::Record(_) => status.records += 1,
                    Item::Lost(count) => status.lost = status.lost.wrapping_add(count),
                    Item::Pause | Item::Reset => {}
                }
                cursor.advance();
            }
        }
        status
    }

    /// The lines that every summary ends with.
    pub fn write_counts(&self, indent: &[u8], width: usize, out: &mut Console) {
        out.put(indent)
            .put(b"    Records: ")
            .padded(self.records, width, b' ')
            .line(b"");
        if self.lost != 0 {
            out.put(indent)
                .put(b"       Lost: ")
                .padded(self.lost, width, b' ');
            out.line(match (self.is_full, CONFIG.layout.overwrite) {
                (false, _) => b"",
                (true, 0) => b" (the buffer is full)",
                (true, _) => b" (the buffer is full, and the oldest are overwritten)",
            });
        }
    }
}
