//! Reading a script's tables on the target. `generators/script/reading.c.j2` is the other side.

use core::slice;

use super::{CONFIG, control};
use crate::control::Phase;
use crate::drain::{DATA_WORDS, Piece};
use crate::format::frame;
use crate::table::Column;

/// `__tld_script`
#[repr(C)]
struct Script {
    /// The keys and then the value of each table that is shown.
    columns: *const Column,
    words: usize,
    count: usize,
    tables: [Table; 0],
}

#[repr(C)]
struct Table {
    name: *const u8,
    name_length: u32,
    statistic: crate::table::Statistic,
    keys: u32,
    offset: u32,
    rows: u32,
}

const _: () = assert!(crate::mirror::TABLE.is_of::<Table>());

unsafe extern "C" {
    #[link_name = "__tld_script"]
    safe static SCRIPT: Script;
    safe fn __tld_copy_tables() -> *const u32;
    safe fn __tld_copy_tables_to_drain() -> *const u32;
}

/// The tables as they are now. The next call overwrites them, so only one task may read at a time.
pub fn copy() -> Option<&'static [u32]> {
    copied(__tld_copy_tables())
}

fn copied(words: *const u32) -> Option<&'static [u32]> {
    // SAFETY: the generated file gives null, or a static array of that length.
    (!words.is_null()).then(|| unsafe { slice::from_raw_parts(words, SCRIPT.words) })
}

/// A copy of the tables, as the pieces that lines of text carry. All zeros is an empty one.
pub struct Pieces {
    words: Option<&'static [u32]>,
    position: usize,
}

/// What `tld_dump` prints.
pub fn pieces() -> Pieces {
    Pieces {
        words: copy(),
        position: 0,
    }
}

impl Iterator for Pieces {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let words = self.words?;
        let rest = words.get(self.position..).filter(|rest| !rest.is_empty())?;
        let (total, position) = (words.len() as u32, self.position as u32);
        let mut piece = Piece::new(CONFIG.layout.identity, total, position, frame::TABLES, 0);
        piece.extend(rest.iter().copied().take(DATA_WORDS));
        self.position += DATA_WORDS;
        Some(piece)
    }
}

/// What `tld_drain` sends of the tables: one copy for each stop. They have no end of their own, and
/// sending every change would keep a loop that drains from ever finishing.
pub struct Drained {
    pieces: Pieces,
    /// One more than the number of pauses when the copy was taken.
    stop: u32,
}

impl Drained {
    pub const NONE: Self = Self {
        pieces: Pieces {
            words: None,
            position: 0,
        },
        stop: 0,
    };

    pub fn next(&mut self) -> Option<Piece> {
        self.pieces.next().or_else(|| {
            let stop = control().pauses().wrapping_add(1);
            if control().phase() != Phase::Stopped || stop == self.stop {
                return None;
            }
            let words = Some(copied(__tld_copy_tables_to_drain())?);
            (self.pieces, self.stop) = (Pieces { words, position: 0 }, stop);
            self.pieces.next()
        })
    }
}

/// Writes the `@` tables as `tld report` does, and then what they lack.
#[cfg(tld_shell)]
pub fn show(words: &[u32], out: &mut dyn FnMut(&[u8])) {
    use crate::table::{Figure, Shape, state};

    let first = (&raw const SCRIPT.tables).cast::<Table>();
    // SAFETY: that many tables follow.
    let (tables, mut columns) = (
        unsafe { slice::from_raw_parts(first, SCRIPT.count) },
        SCRIPT.columns,
    );
    let tell = |count: u64, parts: [&[u8]; 2], out: &mut dyn FnMut(&[u8])| {
        if count != 0 {
            out(b"incomplete: ");
            parts.iter().for_each(|part| out(part));
            Figure::unsigned(count).write(out);
            out(b"\n");
        }
    };
    for table in tables {
        let keys = table.keys as usize;
        // SAFETY: the generated file has the name, and a column for each key and for the value.
        let shape = unsafe {
            Shape {
                name: slice::from_raw_parts(table.name, table.name_length as usize),
                statistic: table.statistic,
                keys: slice::from_raw_parts(columns, keys),
                value: *columns.add(keys),
            }
        };
        columns = columns.wrapping_add(keys + 1);
        let (dropped, rows) = shape.stored(words, table.offset as usize, table.rows as usize);
        shape.write(shape.sorted(rows), out);
        tell(dropped, [shape.name, b" is full; updates dropped: "], out);
    }
    let missed = words.get(state::MISSED).copied().unwrap_or(0);
    tell(missed.into(), [b"", b"events missed: "], out);
}
