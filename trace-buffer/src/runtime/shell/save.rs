//! Writes the rings as a trace file.

use super::super::{CONFIG, platform};
use super::catalog::CATALOG;
use super::console::Console;
use super::cursor::Blocks;
use crate::checksum::crc32c;
use crate::format::{chunk, file_header, frame};
use crate::sync::split;

type Out<'a> = &'a mut dyn FnMut(&[u8]);

/// Recording must be stopped.
pub fn save(file: &mut Console) {
    file.put(&file_header(
        cfg!(target_endian = "big"),
        size_of::<usize>() as u8,
    ));
    chunks(frame::SCHEMA, CATALOG.schema.get(), file);
    for (buffer, _) in platform::buffers() {
        for block in Blocks::new(buffer) {
            let body = block.get(frame::HEADER_WORDS..).unwrap_or_default();
            write_frame(frame::BLOCK, file, &|out| {
                body.iter().for_each(|word| out(&word.get().to_ne_bytes()));
            });
        }
        if let Some(totals) = buffer.totals() {
            write_frame(frame::TAIL, file, &|out| {
                words(&[totals.stream, totals.blocks], out);
                words(&split(totals.made), out);
                words(&split(totals.lost), out);
            });
        }
    }
    #[cfg(tld_script)]
    if let Some(words) = crate::runtime::script::copy() {
        // SAFETY: a word is four plain bytes.
        let bytes =
            unsafe { core::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) };
        chunks(frame::TABLES, bytes, file);
    }
    // Twice, so that one damaged stretch cannot take it away.
    chunks(frame::SCHEMA, CATALOG.schema.get(), file);
    chunks(frame::END, b"", file);
    file.flush();
}

pub fn chunks(kind: u8, whole: &[u8], file: &mut Console) {
    let mut position = 0;
    loop {
        let end = whole.len().min(position + chunk::MAX_BYTES);
        let bytes = whole.get(position..end).unwrap_or_default();
        write_frame(kind, file, &|out| {
            words(
                &[position as u32, 0, bytes.len() as u32, whole.len() as u32],
                out,
            );
            out(bytes);
            out([0; 3]
                .get(..bytes.len().wrapping_neg() % 4)
                .unwrap_or_default());
        });
        if end == whole.len() {
            return;
        }
        position = end;
    }
}

/// There is no room to build a frame in, so `body` is run for its length, its checksum and itself.
#[inline(never)]
fn write_frame(kind: u8, file: &mut Console, body: &dyn Fn(Out<'_>)) {
    let mut length = 0;
    body(&mut |bytes| length += bytes.len());
    let header = [
        frame::shape(kind, frame::HEADER_WORDS + length / 4),
        CONFIG.layout.identity,
    ];
    let checked = |out: Out<'_>| {
        words(&header, out);
        body(out);
    };
    let mut crc = 0;
    checked(&mut |bytes| crc = crc32c(crc, bytes));
    words(&[frame::MAGIC, crc], &mut |bytes| _ = file.put(bytes));
    checked(&mut |bytes| _ = file.put(bytes));
}

fn words(words: &[u32], out: Out<'_>) {
    words.iter().for_each(|word| out(&word.to_ne_bytes()));
}
