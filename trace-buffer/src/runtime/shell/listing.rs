//! `rtrace trace`: the records of all rings in order of time, in the columns of `tld report`.

use core::ops::Range;

use super::super::platform;
use super::catalog::{Field, Form, Probe};
use super::console::Console;
use super::cursor::{Cursor, Item, Record, text_bytes, word, words_for};
use crate::format::{name, record};
use crate::ring::Word;
use crate::table::escape;

/// The most rings that can be listed on the target, where their cursors are on the stack.
pub const MAX_RINGS: usize = 32;

/// Lists the records with these numbers. False if there are too many rings.
pub fn list(wanted: Range<u32>, out: &mut Console) -> bool {
    match platform::buffers().count() {
        ..=2 => with_cursors::<2>(wanted, out),
        3..=MAX_RINGS => with_cursors::<MAX_RINGS>(wanted, out),
        _ => return false,
    }
    true
}

#[inline(never)]
fn with_cursors<const RINGS: usize>(wanted: Range<u32>, out: &mut Console) {
    let mut cursors = [const { None }; RINGS];
    for (cursor, (buffer, _)) in cursors.iter_mut().zip(platform::buffers()) {
        *cursor = Some(Cursor::new(buffer));
    }
    merge(&mut cursors, wanted, out);
}

#[inline(never)]
fn merge(cursors: &mut [Option<Cursor>], wanted: Range<u32>, out: &mut Console) {
    let shows_cpu = cfg!(not(target_os = "linux")) && cursors.iter().flatten().count() > 1;
    let (mut number, mut previous_ns) = (0, None);
    loop {
        let waiting = cursors
            .iter_mut()
            .flatten()
            .filter(|cursor| cursor.item.is_some());
        let earliest = waiting.reduce(|best, next| if next.is_before(best) { next } else { best });
        let Some((item, cursor)) = earliest.and_then(|cursor| Some((cursor.item?, cursor))) else {
            return;
        };
        let is_record = matches!(item, Item::Record(_));
        if is_record && number >= wanted.end {
            return;
        }
        if number >= wanted.start {
            let time_ns = cursor.time_ns();
            out.clock_time(time_ns);
            show(
                item,
                cursor,
                time_ns.saturating_sub(previous_ns.unwrap_or(time_ns)),
                out,
            );
            if shows_cpu {
                let cpu = (cursor.context[0] >> 16) as u16 & !record::IN_INTERRUPT;
                let cpu = if cfg!(target_os = "linux") {
                    cpu
                } else {
                    cpu & !crate::format::doubt::ALL
                };
                out.put(b"  [cpu ").number(cpu.into()).put(b"]");
            }
            out.line(b"");
        }
        number += u32::from(is_record);
        // Skipped records are not worth a conversion, except the last.
        if is_record && number >= wanted.start {
            previous_ns = Some(cursor.time_ns());
        }
        cursor.advance();
    }
}

fn show(item: Item, cursor: &Cursor, delta_ns: u64, out: &mut Console) {
    const GAP: &[u8] = b"             -- ";
    match item {
        Item::Record(record) => return show_record(record, cursor, delta_ns, out),
        Item::Lost(count) => out.put(GAP).counted(count, b"record").put(b" lost"),
        Item::Pause => out.put(GAP).put(b"a pause in the recording"),
        Item::Reset => out.put(GAP).put(b"the target was reset"),
    }
    .put(b" --");
}

fn show_record(record: Record, cursor: &Cursor, delta_ns: u64, out: &mut Console) {
    let [first, task, mut priority, mut real_priority, _] = cursor.context;
    let introduction = cursor.introduction(task);
    if word(introduction, 0) & name::HAS_PRIORITIES != 0 {
        (priority, real_priority) = (word(introduction, 2), word(introduction, 3));
    }
    let in_interrupt = (first >> 16) as u16 & record::IN_INTERRUPT != 0;
    out.put(b" ").padded(delta_ns, 10, b' ');
    out.put(if in_interrupt { b" *" } else { b"  " });
    out.hex(task, 8).put(b" [").padded(priority.into(), 3, b' ');
    out.put(b"/").padded(real_priority.into(), 3, b' ');
    let (mark, open, close): (_, &[u8], &[u8]) = match record.is_exit {
        false if record.probe.is_static => (b"] ! ", b"(", b")"),
        false => (b"] > ", b"(", b")"),
        true if record.is_jump => (b"] < ", b"", b"  (tail call)"),
        true if record.fields().is_empty() && !record.probe.has_unknown_signature => {
            (b"] < ", b"", b"")
        }
        true => (b"] < ", b" => ", b""),
    };
    title(record.probe, out.put(mark));
    values(&record, cursor, out.put(open));
    show_name(introduction, b"  [", b"]", out.put(close));
}

#[inline(never)]
fn show_name(marker: &[Word], open: &[u8], close: &[u8], out: &mut Console) {
    let first = word(marker, 0);
    let text = split(marker, name::words_before_text(first)).1;
    if name::length(first) > 0 && word(text, 0) != 0 {
        let text = bytes(text).take(name::length(first));
        out.put(open);
        escape(text.take_while(|&byte| byte != 0), false, &mut |escaped| {
            out.put(escaped);
        });
        out.put(close);
    }
}

/// A function's name, or a static probe's with its provider.
pub fn title(probe: &Probe, out: &mut Console) {
    let names = probe.names();
    if probe.is_static {
        out.put(names.provider).put(b":");
    }
    out.put(match names.title {
        [] => names.name,
        title => title,
    });
}

fn values(record: &Record, cursor: &Cursor, out: &mut Console) {
    let (mut values, mut texts) = split(record.words, record.value_words());
    let mut separator: &[u8] = b"";
    for field in record.fields() {
        out.put(core::mem::replace(&mut separator, b", "));
        out.put(b"(").put(field.type_name()).put(b") ");
        let own;
        (own, values) = split(values, words_for(field.kept.into()));
        value(field, own, out);
        if field.is_handle {
            show_name(cursor.introduction(word(own, 0)), b" <", b">", out);
        }
        if field.text != 0 {
            texts = text(texts, out);
        }
    }
    if record.probe.has_unknown_signature && !record.is_jump {
        out.put(b"?");
    } else if record.probe.is_variadic && !record.is_exit {
        out.put(separator).put(b"...");
    }
}

fn value(field: &Field, words: &[Word], out: &mut Console) {
    let is_whole = field.is_whole;
    match field.form {
        Form::Unknown => _ = out.put(b"?"),
        Form::Pointer if is_whole => {
            let mut address = [0; size_of::<usize>()];
            address
                .iter_mut()
                .zip(bytes(words))
                .for_each(|(place, byte)| *place = byte);
            out.pointer(usize::from_ne_bytes(address));
        }
        Form::Number if is_whole => {
            for index in 0..words.len() {
                let index = if cfg!(target_endian = "big") {
                    index
                } else {
                    words.len() - 1 - index
                };
                out.hex(word(words, index), 2 * u32::from(field.kept));
            }
        }
        _ => {
            bytes(words)
                .take(field.kept as usize)
                .for_each(|byte| _ = out.hex(byte.into(), 2));
            out.put(if is_whole { b"" } else { b"..." });
        }
    }
}

/// Shows the captured text that `words` start with, and returns what follows it.
fn text<'a>(words: &'a [Word], out: &mut Console) -> &'a [Word] {
    let length = word(words, 0);
    let (text, rest) = split(split(words, 1).1, words_for(text_bytes(length)));
    if length & record::TEXT_NULL == 0 {
        out.put(b" \"");
        let text = bytes(text).take(text_bytes(length) as usize);
        escape(text, true, &mut |escaped| _ = out.put(escaped));
        out.put(if length & record::TEXT_CUT == 0 {
            b"\""
        } else {
            b"\"..."
        });
    }
    rest
}

fn bytes(words: &[Word]) -> impl Iterator<Item = u8> + Clone {
    words.iter().flat_map(|word| word.get().to_ne_bytes())
}

fn split(words: &[Word], at: usize) -> (&[Word], &[Word]) {
    words.split_at_checked(at).unwrap_or((words, &[]))
}
