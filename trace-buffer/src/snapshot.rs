//! Finds the frames of a ring in the memory of a halted target, trusting none of it.

use core::mem::offset_of;

use crate::format::{block, frame};
use crate::ring::{Fast, Layout, Shared, Totals, is_cleared, ring_bytes};
use crate::sync::join;

/// The memory of one ring, as a debugger reads it.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    /// The ring's element of `__tld_rings`: [`ring_bytes`] bytes.
    pub ring: &'a [u8],
    /// The ring's part of `__tld_blocks`.
    pub blocks: &'a [u8],
    /// The address of `blocks` on the target.
    pub address: u64,
    /// Only the identity and the number and size of the blocks matter.
    pub layout: Layout,
    /// The target's byte order.
    pub big_endian: bool,
    /// The size of the target's pointers: 4 or 8.
    pub pointer_size: usize,
}

impl<'a> Snapshot<'a> {
    /// The identity that the ring holds. Zero if it was never used; anything at all if it is garbage.
    pub fn identity(&self) -> u32 {
        self.shared(offset_of!(Shared, identity))
    }

    /// The committed part of each block, in the order of memory. Its shape and checksum are still
    /// to be set.
    pub fn blocks(&self) -> impl Iterator<Item = &'a [u8]> {
        let this = *self;
        let size = (self.layout.block_words as usize).max(block::HEADER_WORDS) * 4;
        let slots = self.blocks.chunks_exact(size).enumerate();
        slots.filter_map(move |(slot, bytes)| {
            this.committed(bytes, this.address.wrapping_add((slot * size) as u64))
        })
    }

    /// What the stream's tail says, if there is a stream.
    pub fn totals(&self) -> Option<Totals> {
        let (stream, blocks) = self.stream()?;
        let marked = self.shared(offset_of!(Shared, interrupted_marked));
        let unmarked = self
            .shared(offset_of!(Shared, interrupted))
            .wrapping_sub(marked);
        let lost = self
            .shared_pair(offset_of!(Shared, dropped))
            .wrapping_add(unmarked.into());
        let counted = self
            .shared_pair(offset_of!(Shared, first))
            .wrapping_add(self.fast(offset_of!(Fast, count)));
        // Halted amid a change of block, the sum may hold a block twice. The blocks then speak alone.
        let settled = self.shared(offset_of!(Shared, version)).is_multiple_of(2);
        let made = if settled {
            counted.wrapping_add(lost)
        } else {
            0
        };
        Some(Totals {
            stream,
            blocks,
            made,
            lost,
        })
    }

    /// The stream's number and how many blocks it has opened.
    fn stream(&self) -> Option<(u32, u32)> {
        let stream = self.shared(offset_of!(Shared, stream));
        let opened = self.shared(offset_of!(Shared, opened));
        let usable = self.ring.len() == ring_bytes(self.pointer_size)
            && self.identity() == self.layout.identity
            && !is_cleared(stream, self.shared(offset_of!(Shared, restarts)));
        (usable && opened != 0).then_some((stream, opened))
    }

    fn committed(&self, bytes: &'a [u8], address: u64) -> Option<&'a [u8]> {
        let (stream, opened) = self.stream()?;
        let word = |index: usize| self.number(bytes, index * 4, 4) as u32;
        let shape = word(frame::SHAPE);
        let current = word(0) == frame::MAGIC
            && frame::kind(shape) == frame::BLOCK
            && word(frame::IDENTITY) == self.layout.identity
            && word(block::STREAM) == stream
            && (opened.saturating_sub(self.layout.blocks)..opened).contains(&word(block::SEQUENCE));
        let length = match frame::flags(shape) {
            0 => frame::words(shape) * 4,
            _ => usize::try_from(self.fast(offset_of!(Fast, cursor)).wrapping_sub(address)).ok()?,
        };
        bytes
            .get(..length)
            .filter(|_| current && length >= block::HEADER_WORDS * 4 && length.is_multiple_of(4))
    }

    /// A field of [`Fast`], given its offset on this machine.
    fn fast(&self, offset: usize) -> u64 {
        self.number(
            self.ring,
            offset / size_of::<usize>() * self.pointer_size,
            self.pointer_size,
        )
    }

    fn shared(&self, offset: usize) -> u32 {
        let start = size_of::<Fast>() / size_of::<usize>() * self.pointer_size;
        self.number(self.ring, start + offset, 4) as u32
    }

    fn shared_pair(&self, offset: usize) -> u64 {
        join(self.shared(offset), self.shared(offset + 4))
    }

    fn number(&self, bytes: &[u8], offset: usize, size: usize) -> u64 {
        let bytes = bytes.get(offset..offset + size).unwrap_or_default().iter();
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian {
            bytes.fold(0, append)
        } else {
            bytes.rev().fold(0, append)
        }
    }
}
