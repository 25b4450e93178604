//! Puts chunks together again, from whichever of their copies survived.

use std::collections::BTreeMap;

use super::Text;
use super::frames::Chunk;

/// The most bytes of a schema, of read-only data or of a script's tables.
pub const MAX_BYTES: usize = 64 << 20;

/// The most bytes that are shown of a string among the program's constants.
const MAX_STRING_BYTES: usize = 256;

/// Chunks by position. Memory follows what the file holds, never what it claims.
#[derive(Default)]
pub struct Pieces {
    total: u32,
    held: usize,
    pieces: BTreeMap<u64, Vec<u8>>,
}

impl Pieces {
    /// A later copy replaces an earlier one, and a whole of another length replaces them all.
    pub fn add(&mut self, chunk: &Chunk<'_>) {
        if chunk.total != self.total {
            *self = Self {
                total: chunk.total,
                ..Self::default()
            };
        }
        let replaced = self.pieces.get(&chunk.position).map_or(0, Vec::len);
        let held = self.held - replaced + chunk.bytes.len();
        if held <= MAX_BYTES {
            self.held = held;
            self.pieces.insert(chunk.position, chunk.bytes.to_vec());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// How many bytes there are, counting any overlap twice.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The whole, if no part of it is missing.
    pub fn whole(&self) -> Option<Vec<u8>> {
        if self.held < self.total as usize {
            return None;
        }
        let (start, bytes) = self.stretches().into_iter().next()?;
        (start == 0 && bytes.len() == self.total as usize).then_some(bytes)
    }

    /// The unbroken stretches, each with its position.
    fn stretches(&self) -> Vec<(u64, Vec<u8>)> {
        let mut stretches: Vec<(u64, Vec<u8>)> = Vec::new();
        for (&position, piece) in &self.pieces {
            match stretches.last_mut() {
                Some((start, bytes)) if position - *start <= bytes.len() as u64 => {
                    let overlap = bytes.len() - (position - *start) as usize;
                    bytes.extend_from_slice(piece.get(overlap..).unwrap_or_default());
                }
                _ => stretches.push((position, piece.clone())),
            }
        }
        stretches
    }
}

/// The program's constants, by address.
#[derive(Default)]
pub struct ReadOnly(Vec<(u64, Vec<u8>)>);

impl ReadOnly {
    pub fn new(pieces: &Pieces) -> Self {
        Self(pieces.stretches())
    }

    pub fn string(&self, address: u64) -> Option<Text<'_>> {
        // Many boards have flash at zero, but a null pointer is no string.
        if address == 0 {
            return None;
        }
        let after = self.0.partition_point(|&(start, _)| start <= address);
        let (start, bytes) = &self.0[after.checked_sub(1)?];
        let rest = bytes.get(usize::try_from(address - start).ok()?..)?;
        let shown = &rest[..rest.len().min(MAX_STRING_BYTES)];
        let end = memchr::memchr(0, shown);
        (!rest.is_empty()).then(|| Text {
            bytes: &shown[..end.unwrap_or(shown.len())],
            cut: end.is_none() && rest.get(shown.len()) != Some(&0),
        })
    }
}
