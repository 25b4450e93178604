//! The schema as a target carries it for `rtrace save`: a zlib stream, a tenth of the text's size.

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::Schema;
use crate::error::{Error, Result};

/// The first byte of such a stream. No JSON starts with it.
const ZLIB: u8 = 0x78;

impl Schema {
    /// It has one length whatever the addresses and call sites, which are filled in after the link.
    /// With those, the text has at most `text_room` bytes.
    pub fn packed(&self, text_room: usize) -> Result<Vec<u8>> {
        let text =
            |schema: &Self| serde_json::to_vec(schema).expect("a schema has only strings for keys");
        let deflate = |schema: &Self| compress_to_vec_zlib(&text(schema), 6);
        // No addresses pack worse than scattered ones.
        let (mut worst, mut scattered) = (self.clone(), 1u32);
        let probes = worst.probes.iter_mut();
        for address in probes.filter_map(|probe| probe.definition.address.as_mut()) {
            scattered = scattered
                .wrapping_mul(0x2C92_77B5)
                .wrapping_add(0xAC56_4B05);
            address.0 = scattered;
        }
        worst.call_sites = Default::default();
        let for_call_sites = text_room.saturating_sub(text(&worst).len()) / 3;
        let room = deflate(&worst).len() + for_call_sites + self.probes.len() + 32;
        let mut bytes = deflate(self);
        if bytes.len() > room {
            return Err(Error::new("the schema has outgrown its room in the image")
                .help("this is a fault in tld: please report it, and use --via wrap"));
        }
        bytes.resize(room, 0);
        Ok(bytes)
    }

    /// The text of a packed schema, if `bytes` are one and it has at most `limit` bytes.
    pub fn unpack(bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
        let inflate = || decompress_to_vec_zlib_with_limit(bytes, limit).ok();
        bytes.starts_with(&[ZLIB]).then(inflate)?
    }
}
