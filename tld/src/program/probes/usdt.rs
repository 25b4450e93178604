//! USDT probes, from the notes that any `sys/sdt.h` leaves in an ELF file.

use std::collections::BTreeSet;

use object::{Object, ObjectSection};

use crate::error::Result;
use crate::program::Program;

const SECTION: &str = ".note.stapsdt";
const OWNER: &[u8] = b"stapsdt\0";
const NOTE_TYPE: usize = 3;
/// A note starts with the addresses of the probe, of `.stapsdt.base` and of the semaphore.
const ADDRESSES: usize = 3;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usdt {
    pub provider: String,
    pub name: String,
    /// The C type of each argument, as far as the note tells.
    pub types: Vec<String>,
}

impl Program {
    /// Sites that agree count as one.
    pub fn usdt_probes(&self) -> Result<BTreeSet<Usdt>> {
        let mut found = BTreeSet::new();
        for file in self.elf_files() {
            let elf = file.parse()?;
            for section in elf
                .sections()
                .filter(|section| section.name() == Ok(SECTION))
            {
                let mut notes = section.data().map_err(|why| file.damaged(why))?;
                while !notes.is_empty() {
                    let probe = next_note(&mut notes, elf.is_little_endian(), elf.is_64());
                    found.extend(probe.ok_or_else(|| file.damaged("a USDT note is cut short"))?);
                }
            }
        }
        Ok(found)
    }
}

/// Takes one note off `notes`. The inner `None` is for a note of another kind.
fn next_note(notes: &mut &[u8], is_little_endian: bool, is_64: bool) -> Option<Option<Usdt>> {
    let mut take = |length: usize| {
        let taken = notes.get(..length)?;
        *notes = notes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(taken)
    };
    let mut word = || {
        let bytes = take(4)?.try_into().ok()?;
        let read = if is_little_endian {
            u32::from_le_bytes
        } else {
            u32::from_be_bytes
        };
        Some(read(bytes) as usize)
    };
    let (owner_size, size, note_type) = (word()?, word()?, word()?);
    let (owner, contents) = (take(owner_size)?, take(size)?);
    if (owner, note_type) != (OWNER, NOTE_TYPE) {
        return Some(None);
    }
    let text = String::from_utf8_lossy(contents.get(ADDRESSES * if is_64 { 8 } else { 4 }..)?);
    let mut strings = text.split('\0');
    Some(Some(Usdt {
        provider: strings.next()?.replace(' ', ""),
        name: strings.next()?.replace(' ', ""),
        types: argument_types(strings.next().unwrap_or_default()),
    }))
}

/// Reads `SIZE@PLACE ...`. A place can hold spaces, as `[sp, #4]` does, and old notes have
/// no sizes.
fn argument_types(arguments: &str) -> Vec<String> {
    let type_of = |argument: &str| {
        let size = argument.split_once('@').map_or("", |(size, _)| size);
        match (size, size.parse::<i8>()) {
            ("4f", _) => "float".into(),
            ("8f", _) => "double".into(),
            (_, Ok(bytes @ ..0)) => format!("int{}_t", i32::from(bytes) * -8),
            (_, Ok(bytes)) => format!("uint{}_t", i32::from(bytes) * 8),
            _ => "long".into(),
        }
    };
    let joined = arguments.replace(", ", ",");
    let words = joined.split_whitespace();
    words
        .filter(|word| word.contains('@') || !joined.contains('@'))
        .map(type_of)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_become_types() {
        assert_eq!(
            argument_types("-4@[sp, #4] 8f@%xmm0 1@$3"),
            ["int32_t", "double", "uint8_t"]
        );
        assert_eq!(argument_types("%eax [sp, #4]"), ["long", "long"]);
    }

    #[test]
    fn a_big_endian_note_is_read_and_a_cut_one_refused() {
        let note = b"\0\0\0\x08\0\0\0\x18\0\0\0\x03stapsdt\0addrbasesemaa\0b\0-2@%o10\0";
        let probe = next_note(&mut &note[..], false, false).unwrap().unwrap();
        assert_eq!((&*probe.provider, &*probe.name), ("a", "b"));
        assert_eq!(probe.types, ["int16_t"]);
        assert!(
            (0..note.len()).all(|length| next_note(&mut &note[..length], false, false).is_none())
        );
    }
}
