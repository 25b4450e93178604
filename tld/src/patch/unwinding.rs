//! What the unwinder's tables show: where exceptions land, and where a function has a frame.

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EndianSlice, Pointer, Reader, RunTimeEndian, UnwindContext,
    UnwindSection,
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

/// No branch leads to them.
pub fn landing_pads(image: &Image<'_>, patching: &dyn Patching) -> LandingPads {
    let mut tables = patching.exception_tables(&image.elf);
    tables.extend(tables_in_eh_frame(image));
    let mut pads = LandingPads::default();
    for (function, table) in tables {
        let bytes = Bytes::new(image.text(&(table..u64::MAX)).bytes, endian(image));
        match offsets(bytes, image.cpu.pointer_size() as u8) {
            Some(offsets) => {
                (pads.known).extend(offsets.iter().map(|offset| function.wrapping_add(*offset)))
            }
            None => pads.unknown_in.push(function),
        }
    }
    pads
}

/// Whether the stack at `address` is known to differ from that at the function's `start`.
pub fn has_frame(image: &Image<'_>, start: u64, address: u64) -> bool {
    let Some((frames, bases)) = eh_frame(image) else {
        return false;
    };
    let [before, now] = [start, address].map(|place| {
        let mut context = UnwindContext::new();
        let row =
            frames.unwind_info_for_address(&bases, &mut context, place, EhFrame::cie_from_offset);
        row.ok().map(|row| row.cfa().clone())
    });
    before.is_some() && now.is_some() && before != now
}

fn endian(image: &Image<'_>) -> RunTimeEndian {
    match image.cpu.big_endian {
        true => RunTimeEndian::Big,
        false => RunTimeEndian::Little,
    }
}

fn eh_frame<'a>(image: &Image<'a>) -> Option<(EhFrame<Bytes<'a>>, BaseAddresses)> {
    let mut sections = image.sections.iter();
    let section = sections.find(|section| section.name == ".eh_frame")?;
    let mut frames = EhFrame::new(section.bytes, endian(image));
    frames.set_address_size(image.cpu.pointer_size() as u8);
    Some((
        frames,
        BaseAddresses::default().set_eh_frame(section.address),
    ))
}

/// Each function's start, and its language-specific data area.
fn tables_in_eh_frame(image: &Image<'_>) -> Vec<(u64, u64)> {
    let Some((frames, bases)) = eh_frame(image) else {
        return Vec::new();
    };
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
