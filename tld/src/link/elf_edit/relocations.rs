//! Edits an object's relocations.

use std::collections::{HashMap, HashSet};

use object::read::elf::CrelIterator;

use super::{
    Elf, Encoding, R_ADDEND, R_INFO, R_OFFSET, SH_ALIGN, SH_ENTSIZE, SH_INFO, SH_TYPE, SHT_CREL,
    SHT_REL, SHT_RELA,
};

impl Encoding {
    fn relocation_size(self, has_addend: bool) -> usize {
        (if self.is_64 { 8 } else { 4 }) * if has_addend { 3 } else { 2 }
    }

    /// How many bits of `r_info` lie below the symbol.
    fn type_bits(self) -> u32 {
        if self.is_64 { 32 } else { 8 }
    }
}

impl Elf {
    /// Changes the relocations that have one of these sections, offsets and symbols. Each gets a
    /// new symbol, and loses so much of its addend. Returns whether it found them all.
    pub fn retarget(&mut self, changes: &HashMap<(usize, u64, usize), (usize, i64)>) -> bool {
        let (encoding, type_bits) = (self.encoding, self.encoding.type_bits());
        let mut missing: HashSet<_> = changes.keys().copied().collect();
        let sections: HashSet<_> = changes.keys().map(|&(section, ..)| section).collect();
        for table in 0..self.sections.len() {
            let section = self.header(table, SH_INFO) as usize;
            if !sections.contains(&section) {
                continue;
            }
            if self.header(table, SH_TYPE) == SHT_CREL {
                self.expand(table);
            }
            let has_addend = match self.header(table, SH_TYPE) {
                SHT_REL => false,
                SHT_RELA => true,
                _ => continue,
            };
            let size = encoding.relocation_size(has_addend);
            for entry in self.data_mut(table).chunks_exact_mut(size) {
                let (offset, info) = (encoding.get(entry, R_OFFSET), encoding.get(entry, R_INFO));
                let key = (section, offset, (info >> type_bits) as usize);
                let Some(&(symbol, distance)) = changes.get(&key) else {
                    continue;
                };
                missing.remove(&key);
                let kind = info & ((1 << type_bits) - 1);
                encoding.set(entry, R_INFO, (symbol as u64) << type_bits | kind);
                if has_addend {
                    let addend = encoding.get(entry, R_ADDEND).wrapping_sub(distance as u64);
                    encoding.set(entry, R_ADDEND, addend);
                }
            }
        }
        missing.is_empty()
    }

    /// Turns a table of compact relocations into an ordinary one, whose entries can be changed.
    fn expand(&mut self, table: usize) -> Option<()> {
        let (encoding, compact) = (self.encoding, CrelIterator::new(self.data(table)?).ok()?);
        let has_addend = compact.is_rela();
        let size = encoding.relocation_size(has_addend);
        let mut data = Vec::new();
        for relocation in compact {
            let (relocation, mut entry) = (relocation.ok()?, vec![0; size]);
            let symbol = u64::from(relocation.r_sym) << encoding.type_bits();
            encoding.set(&mut entry, R_OFFSET, relocation.r_offset);
            encoding.set(&mut entry, R_INFO, symbol | u64::from(relocation.r_type.0));
            if has_addend {
                encoding.set(&mut entry, R_ADDEND, relocation.r_addend as u64);
            }
            data.extend(entry);
        }
        self.sections[table].data = Some(data);
        self.set_header(table, SH_TYPE, if has_addend { SHT_RELA } else { SHT_REL });
        self.set_header(table, SH_ENTSIZE, size as u64);
        self.set_header(table, SH_ALIGN, if encoding.is_64 { 8 } else { 4 });
        Some(())
    }
}
