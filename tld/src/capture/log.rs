//! Taking a trace from a log of what the firmware printed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Decoder, X_USER_DEFINED};

use super::assemble::Assembler;
use super::drained::Drained;
use super::file::TraceFile;
use super::{Ending, Image, Output, interrupt};
use crate::error::{Error, Result, Warning};

const READ_BYTES: usize = 1 << 16;

pub fn dump(image: &Image, path: &Path, output: Output) -> Result<()> {
    let cannot_read = |reason| Error::io("read", path, reason);
    let mut source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(cannot_read)?),
    };
    // A Linux program may have been loaded anywhere, and its lines do not say where.
    let mut assembler = Assembler::new(TraceFile::start(output, image, image.fixed_load_bias())?);
    let (mut drained, mut decoder) = (Drained::new(image.schema()?), X_USER_DEFINED.new_decoder());
    let (mut buffer, mut other, mut has_wide_prefix) = (vec![0; READ_BYTES], Vec::new(), false);
    interrupt::catch_in_reads();
    let stopped = loop {
        if let Some(signal) = interrupt::caught() {
            break Some(Ending::Interrupted(signal));
        }
        let bytes = match source.read(&mut buffer) {
            Ok(0) => break None,
            Ok(length) => as_sent(&mut decoder, &buffer[..length]),
            Err(reason) if reason.kind() == io::ErrorKind::Interrupted => continue,
            Err(reason) => return Err(cannot_read(reason)),
        };
        let mut parts = Vec::new();
        drained.feed(&bytes, &mut other, |_, part| parts.push(part));
        parts
            .into_iter()
            .try_for_each(|part| assembler.take(part))?;
        has_wide_prefix |= memchr::memmem::find(&other, b"#\0t\0l\0d\0:").is_some();
        other.clear();
    };
    // Ctrl-C is the only way to end a serial port or a pipe, but it leaves a file half read.
    if let Some(ending) = stopped.as_ref().filter(|_| path.is_file()) {
        return Err(Error::new(ending.to_string()));
    }
    drained.release(&mut other);

    let name = format!("`{}`", path.display());
    match (drained.has_ours, drained.foreign) {
        (false, Some(identity)) => return Err(image.mismatch(&name, Some(identity))),
        (false, None) if has_wide_prefix => {
            return Err(
                Error::new(format!("{name} is UTF-16 with no byte order mark"))
                    .help("save it as UTF-8, or as UTF-16 with the mark (BOM)"),
            );
        }
        (false, None) => {
            return Err(Error::new(format!("{name} holds no whole line or packet of a trace"))
                .note("such lines start with `#tld:`")
                .help("have the firmware send what `tld_drain`, `tld_drain_binary` or `tld_dump` gives it"));
        }
        (true, Some(_)) => Warning::new(format!(
            "{name} also has lines of another image, which were left out"
        ))
        .warn(),
        (true, None) => {}
    }
    drained.warn_of_damage(assembler.stranded);
    let note = if assembler.is_caught_up() {
        "the trace was taken from a log"
    } else {
        "the log ends before the last records"
    };
    assembler.finish(note)
}

/// The bytes that the firmware sent, though a terminal may have saved them in the encoding of a BOM.
/// With no BOM each byte is a character whose low half is that byte, so packets come through.
fn as_sent(decoder: &mut Decoder, saved: &[u8]) -> Vec<u8> {
    let mut text = vec![
        0;
        decoder
            .max_utf16_buffer_length(saved.len())
            .unwrap_or_default()
    ];
    let (_, _, length, _) = decoder.decode_to_utf16(saved, &mut text, false);
    text[..length].iter().map(|&unit| unit as u8).collect()
}
