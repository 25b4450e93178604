//! Reading a script's tables on the target. `generators/script/reading.c.j2` is the other side.

use core::slice;

use super::CONFIG;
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

unsafe extern "C" {
    #[link_name = "__tld_script"]
    safe static SCRIPT: Script;
    safe fn __tld_copy_tables() -> *const u32;
}

/// The tables as they are now. The next call overwrites them, so only one task may read at a time.
pub fn copy() -> Option<&'static [u32]> {
    let words = __tld_copy_tables();
    // SAFETY: the generated file gives null, or a static array of that length.
    (!words.is_null()).then(|| unsafe { slice::from_raw_parts(words, SCRIPT.words) })
}

/// The tables as the pieces that `tld_dump` prints.
pub fn pieces() -> impl Iterator<Item = Piece> {
    let words = copy().unwrap_or_default();
    let parts = words.chunks(DATA_WORDS).enumerate();
    parts.map(|(index, part)| {
        let (total, position) = (words.len() as u32, (index * DATA_WORDS) as u32);
        let mut piece = Piece::new(CONFIG.layout.identity, total, position, frame::TABLES, 0);
        piece.extend(part.iter().copied());
        piece
    })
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
