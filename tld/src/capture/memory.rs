//! Taking a trace from an image of RAM or a core file.

use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;

use memchr::memmem;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, elf};
use trace_buffer::format::frame;

use super::assemble::Assembler;
use super::file::{Order, TraceFile};
use super::rings::{Layout, Snapshot};
use super::{Image, Output};
use crate::decode::frames::Scanner;
use crate::decode::input::{Input, Window};
use crate::error::{Error, Result, Warning};

const WINDOW_BYTES: usize = 1 << 20;
/// How many places that hold the identity, outside any frame, are tried as the rings.
const MAX_CANDIDATES: usize = 64;

pub fn dump(image: &Image, path: &Path, output: Output) -> Result<()> {
    let input = Input::open(path)?;
    if image.schema()?.rings.cpus == 0 {
        return dump_process(image, &input, path, output);
    }
    let layout = Layout::of(image)?;
    let snapshot = find_rings(&layout, &input)?.ok_or_else(|| not_found(image, &input))?;
    let mut assembler = Assembler::new(TraceFile::start(output, image, Some(0))?);
    snapshot.save(&mut assembler)?;
    assembler.finish("the trace was taken from an image of memory")
}

/// A process's rings have no fixed address, so its core file is searched for frames.
fn dump_process(image: &Image, input: &Input, path: &Path, output: Output) -> Result<()> {
    let load_bias = auxiliary_vector(path).and_then(|vector| image.load_bias(&vector));
    let mut file = TraceFile::start(output, image, load_bias.or(image.fixed_load_bias()))?;
    let (mut scanner, mut blocks) = (Scanner::new(input), 0);
    while let Some((_, found)) = scanner.next_frame()? {
        if found.identity() == file.schema().identity
            && matches!(found.kind(), frame::BLOCK | frame::TAIL)
        {
            blocks += u64::from(found.kind() == frame::BLOCK);
            file.frame(found.kind(), &[], &found.bytes[4 * frame::HEADER_WORDS..]);
        }
    }
    if blocks == 0 {
        return Err(not_found(image, input)
            .note("a program that ran with TLD_OUTPUT has its trace in that file"));
    }
    file.finish("the trace was taken from a core file")
}

/// The file does not say at which address it starts, but a ring starts with the image's identity.
fn find_rings<'a>(layout: &'a Layout<'a>, input: &Input) -> Result<Option<Snapshot<'a>>> {
    let order = Order::of(layout.schema);
    let mut places = Vec::new();
    search(
        input,
        order.bytes(layout.schema.identity),
        |offset, window| {
            let header = window.get(offset.saturating_sub(4 * frame::IDENTITY as u64), 4)?;
            if order.word(header, 0) != Some(frame::MAGIC) {
                places.push(offset);
            }
            Ok(if places.len() < MAX_CANDIDATES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        },
    )?;

    let identities = layout
        .rings
        .clone()
        .skip(layout.fast_bytes())
        .step_by(layout.ring_bytes());
    let guesses =
        identities.flat_map(|address| places.iter().map(move |place| place.wrapping_sub(address)));
    let mut best: Option<(Snapshot<'a>, bool)> = None;
    for shift in guesses.take(MAX_CANDIDATES * MAX_CANDIDATES) {
        let (snapshot, whole) = read_shifted(layout, input, shift)?;
        if snapshot.block_count() > best.as_ref().map_or(0, |(best, _)| best.block_count()) {
            best = Some((snapshot, whole));
        }
    }
    Ok(best.map(|(mut snapshot, whole)| {
        if !whole {
            snapshot.forget_tables();
            Warning::new(format!(
                "`{}` holds only a part of the trace's memory",
                input.name()
            ))
            .note(format!("the blocks are at {:#x?}", layout.blocks))
            .warn();
        }
        snapshot
    }))
}

/// Reads the rings as if each address were at offset `address + shift` of the file. Also gives
/// whether the file was long enough for all of them.
fn read_shifted<'a>(
    layout: &'a Layout<'a>,
    input: &Input,
    shift: u64,
) -> Result<(Snapshot<'a>, bool)> {
    let (mut window, mut whole) = (Window::new(input, WINDOW_BYTES), true);
    let snapshot = layout.read(|address, into| {
        // A block that the file has only a part of is left out, as a record may be cut.
        let offsets = (0..)
            .step_by(layout.block_bytes())
            .map(|start| address.wrapping_add(shift).wrapping_add(start));
        for (piece, offset) in into.chunks_mut(layout.block_bytes()).zip(offsets) {
            match window
                .get(offset, piece.len())
                .map_err(std::io::Error::other)?
            {
                bytes if bytes.len() == piece.len() => piece.copy_from_slice(bytes),
                _ => whole = false,
            }
        }
        Ok(())
    });
    let snapshot = snapshot.map_err(|reason| {
        reason
            .downcast()
            .unwrap_or_else(|other| Error::new(other.to_string()))
    })?;
    Ok((snapshot, whole))
}

/// The error for a file without this image's rings, which says so if it has another image's.
fn not_found(image: &Image, input: &Input) -> Error {
    let name = format!("`{}`", input.name());
    let mut seen = None;
    let searched = image.schema().and_then(|schema| {
        Order::BOTH.into_iter().try_for_each(|order| {
            search(input, order.bytes(frame::MAGIC), |offset, window| {
                let header = window.get(offset, 4 * frame::HEADER_WORDS)?;
                if seen != Some(schema.identity)
                    && order
                        .shape(header)
                        .is_some_and(|shape| frame::kind(shape) == frame::BLOCK)
                {
                    seen = order.word(header, frame::IDENTITY);
                }
                Ok(ControlFlow::Continue(()))
            })
        })?;
        Ok(seen.filter(|&identity| identity != schema.identity))
    });
    match searched {
        Err(error) => error,
        Ok(Some(identity)) => image.mismatch(&name, Some(identity)),
        Ok(None) => Error::new(format!("{name} holds no trace of `{}`", image.path.display()))
            .help("it must cover `__tld_rings` and `__tld_blocks`, after the program has recorded something"),
    }
}

/// Calls `found` with each offset at which the file has `word`.
fn search(
    input: &Input,
    word: [u8; 4],
    mut found: impl FnMut(u64, &mut Window<'_>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let (mut window, mut nearby) = (Window::new(input, 0), Window::new(input, 4096));
    for start in (0..input.size()).step_by(WINDOW_BYTES) {
        for at in memmem::find_iter(window.get(start, WINDOW_BYTES + word.len() - 1)?, &word) {
            if found(start + at as u64, &mut nearby)?.is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// What the kernel told a process at its start, if `path` is its core file.
fn auxiliary_vector(path: &Path) -> Option<Vec<u8>> {
    let file = ReadCache::new(path.is_file().then(|| File::open(path).ok())??);
    let header = elf::FileHeader64::<Endianness>::parse(&file).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, &file).ok()?;
    let notes = segments
        .iter()
        .filter_map(|segment| segment.notes(endian, &file).ok()?);
    let mut notes = notes.flatten().map_while(|note| note.ok());
    let note = notes
        .find(|note| note.name() == elf::ELF_NOTE_CORE && note.n_type(endian) == elf::NT_AUXV)?;
    Some(note.desc().to_owned())
}
