//! Reading a board's rings out of its memory.

use std::io;
use std::ops::Range;

use trace_buffer::format::{block, frame};
use trace_buffer::ring::{self, Fast, ring_bytes};
use trace_buffer::snapshot;

use super::Image;
use super::assemble::Assembler;
use super::blocks::{Part, Piece};
use super::file::Order;
use crate::error::{Error, Result};
use crate::schema::Schema;
use crate::target::board::Ram;

/// The most memory that the rings and tables of one image may take.
const MAX_BYTES: u64 = 1 << 30;

/// Where an image keeps its trace.
pub struct Layout<'a> {
    pub schema: &'a Schema,
    pub rings: Range<u64>,
    pub blocks: Range<u64>,
    /// A script's variables and tables, or nothing.
    pub tables: Range<u64>,
    /// The recorder's constants, which start with the identity.
    pub config: Option<u64>,
}

/// A copy of that memory.
pub struct Snapshot<'a> {
    layout: &'a Layout<'a>,
    rings: Vec<u8>,
    blocks: Vec<u8>,
    tables: Vec<u8>,
}

impl<'a> Layout<'a> {
    pub fn of(image: &'a Image) -> Result<Self> {
        let (schema, path) = (image.schema()?, image.path.display());
        image.require_symbols()?;
        let variable = |name| {
            image.variable(name).ok_or_else(|| {
                Error::new(format!("`{path}` has no symbol `{name}`"))
                    .help("give the ELF as it was linked, before `strip`")
            })
        };
        let (rings, blocks) = (variable("__tld_rings")?, variable("__tld_blocks")?);
        let tables = image.variable("__tld_tables").unwrap_or_default();
        let this = Self {
            schema,
            rings,
            blocks,
            tables,
            config: image.variable("__tld_config").map(|config| config.start),
        };

        let shape = schema.rings;
        let size = |range: &Range<u64>| u128::from(range.end - range.start);
        let cpus = u128::from(shape.cpus);
        let fits = (block::HEADER_WORDS..=frame::MAX_WORDS).contains(&(shape.block_words as usize))
            && matches!(schema.pointer_size, 4 | 8)
            && shape.cpus != 0
            && shape.blocks != 0
            && size(&this.rings) == cpus * this.ring_bytes() as u128
            && size(&this.blocks) == cpus * u128::from(shape.blocks) * this.block_bytes() as u128;
        if !fits {
            return Err(
                Error::new(format!("the rings in `{path}` are not as its schema says"))
                    .help("link it again with this tld"),
            );
        }
        if this.parts().map(size).iter().sum::<u128>() > MAX_BYTES.into() {
            return Err(Error::new(format!(
                "the rings in `{path}` take more than {} MiB",
                MAX_BYTES >> 20
            ))
            .help("link it with a smaller `--buffer-size`"));
        }
        Ok(this)
    }

    pub fn ring_bytes(&self) -> usize {
        ring_bytes(self.schema.pointer_size.into())
    }

    /// The bytes of a ring's fast part, which is all pointers. Its shared part follows.
    pub fn fast_bytes(&self) -> usize {
        size_of::<Fast>() / size_of::<usize>() * usize::from(self.schema.pointer_size)
    }

    /// Whether the target that `read` reads has this image in it.
    pub fn is_loaded(
        &self,
        read: impl FnOnce(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<bool> {
        let mut identity = [0; 4];
        self.config
            .map(|config| read(config, &mut identity))
            .transpose()?;
        Ok(identity == Order::of(self.schema).bytes(self.schema.identity))
    }

    /// A ring with that `state`, and with `blocks` that lie at `address`.
    pub fn ring<'b>(
        &self,
        state: &'b [u8],
        blocks: &'b [u8],
        address: u64,
    ) -> snapshot::Snapshot<'b> {
        let schema = self.schema;
        snapshot::Snapshot {
            ring: state,
            blocks,
            address,
            layout: ring::Layout {
                head: self.schema.clock.head(),
                identity: schema.identity,
                blocks: schema.rings.blocks,
                block_words: schema.rings.block_words,
                overwrite: 0,
                counter_mask: 0,
                counter_flip: 0,
                unkeyed_mask: 0,
            },
            big_endian: schema.big_endian,
            pointer_size: schema.pointer_size.into(),
        }
    }

    pub fn block_bytes(&self) -> usize {
        self.schema.rings.block_words as usize * 4
    }

    pub fn lies_in(&self, ram: Ram) -> bool {
        let inside = |part: &Range<u64>| {
            part.is_empty() || ram.address <= part.start && part.end - ram.address <= ram.size
        };
        self.parts().into_iter().all(inside)
    }

    /// `read` fills a buffer from an address of a target that stands still.
    pub fn read(
        &self,
        mut read: impl FnMut(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<Snapshot<'_>> {
        let mut copy = |part: &Range<u64>| {
            let mut bytes = vec![0; (part.end - part.start) as usize];
            if !bytes.is_empty() {
                read(part.start, &mut bytes)?;
            }
            io::Result::Ok(bytes)
        };
        Ok(Snapshot {
            layout: self,
            rings: copy(&self.rings)?,
            blocks: copy(&self.blocks)?,
            tables: copy(&self.tables)?,
        })
    }

    pub fn parts(&self) -> [&Range<u64>; 3] {
        [&self.rings, &self.blocks, &self.tables]
    }
}

impl Snapshot<'_> {
    /// Whether this image has used any of the rings.
    pub fn is_ours(&self) -> bool {
        self.rings()
            .any(|ring| ring.identity() == self.layout.schema.identity)
    }

    pub fn block_count(&self) -> usize {
        self.rings().map(|ring| ring.blocks().count()).sum()
    }

    /// Leaves out the tables, which a memory image may not cover.
    pub fn forget_tables(&mut self) {
        self.tables.clear();
    }

    pub fn save(&self, assembler: &mut Assembler<'_>) -> Result<()> {
        self.parts().try_for_each(|part| assembler.take(part))
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let order = Order::of(self.layout.schema);
        let rings = self.rings().filter_map(|ring| Some((ring.totals()?, ring)));
        let of_rings = rings.flat_map(move |(totals, ring)| {
            let sequence =
                move |bytes: &[u8]| order.word(bytes, block::SEQUENCE).unwrap_or_default();
            let mut blocks: Vec<_> = ring.blocks().collect();
            blocks.sort_by_key(|bytes| sequence(bytes));
            let piece = move |bytes| Piece::of_frame(totals.stream, sequence(bytes), bytes);
            let pieces = blocks.into_iter().map(piece).map(Part::Piece);
            pieces.chain([Part::Tail(totals)])
        });
        of_rings.chain([Part::Tables(self.tables.clone())])
    }

    fn rings(&self) -> impl Iterator<Item = snapshot::Snapshot<'_>> {
        let Layout { schema, blocks, .. } = self.layout;
        let size = self.layout.block_bytes() * schema.rings.blocks as usize;
        let parts = self
            .rings
            .chunks(self.layout.ring_bytes())
            .zip(self.blocks.chunks(size));
        parts
            .zip((blocks.start..).step_by(size))
            .map(|((ring, blocks), address)| self.layout.ring(ring, blocks, address))
    }
}
