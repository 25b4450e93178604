//! Where exceptions land. No branch leads there, so only the unwinder's tables show it.

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EndianSlice, Pointer, Reader, RunTimeEndian, UnwindSection,
};

use super::image::Image;
use crate::arch::patches::Patching;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

#[derive(Default)]
pub struct LandingPads {
    pub known: Vec<u64>,
    /// The functions whose tables cannot be read.
    pub unknown_in: Vec<u64>,
}

pub fn find(image: &Image<'_>, patching: &dyn Patching) -> LandingPads {
    let endian = match image.cpu.big_endian {
        true => RunTimeEndian::Big,
        false => RunTimeEndian::Little,
    };
    let mut tables = patching.exception_tables(&image.elf);
    tables.extend(tables_in_eh_frame(image, endian));
    let mut pads = LandingPads::default();
    for (function, table) in tables {
        let bytes = Bytes::new(image.text(&(table..u64::MAX)).bytes, endian);
        match offsets(bytes, image.cpu.pointer_size() as u8) {
            Some(offsets) => {
                (pads.known).extend(offsets.iter().map(|offset| function.wrapping_add(*offset)))
            }
            None => pads.unknown_in.push(function),
        }
    }
    pads
}

/// Each function's start, and its language-specific data area.
fn tables_in_eh_frame(image: &Image<'_>, endian: RunTimeEndian) -> Vec<(u64, u64)> {
    let mut sections = image.sections.iter();
    let Some(section) = sections.find(|section| section.name == ".eh_frame") else {
        return Vec::new();
    };
    let mut frames = EhFrame::new(section.bytes, endian);
    frames.set_address_size(image.cpu.pointer_size() as u8);
    let bases = BaseAddresses::default().set_eh_frame(section.address);
    let (mut entries, mut tables) = (frames.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
            && let Some(Pointer::Direct(table @ 1..)) = frame.lsda()
        {
            tables.push((frame.initial_address(), table));
        }
    }
    tables
}

/// The landing pads in a table of call sites, from the function's start.
fn offsets(mut table: Bytes<'_>, pointer_size: u8) -> Option<Vec<u64>> {
    const OMITTED: u8 = gimli::DW_EH_PE_omit.0;
    if table.read_u8().ok()? != OMITTED {
        return None;
    }
    if table.read_u8().ok()? != OMITTED {
        table.read_uleb128().ok()?;
    }
    let encoding = gimli::DwEhPe(table.read_u8().ok()?);
    let length = table.read_uleb128().ok()?;
    let mut sites = table.split(length as usize).ok()?;
    let number = |sites: &mut Bytes<'_>| match encoding {
        gimli::DW_EH_PE_uleb128 => sites.read_uleb128().ok(),
        gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4 => sites.read_u32().ok().map(u64::from),
        gimli::DW_EH_PE_absptr => sites.read_address(pointer_size).ok(),
        _ => None,
    };
    let mut pads = Vec::new();
    while !sites.is_empty() {
        let [_start, _length, pad] = [(); 3].map(|()| number(&mut sites));
        sites.read_uleb128().ok()?;
        pads.extend(Some(pad?).filter(|&pad| pad != 0));
    }
    Some(pads)
}
