//! Which memory of a board is RAM or flash, and so can be read without harm.

use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind, elf};

use crate::arch::Cpu;
use crate::target::Target;

/// The table in the image: pairs of a start and a size. Unused ones are zeros.
pub const TABLE: &str = "__tld_memory";

/// No memory map has a hole this small, so a gap like it between sections is padding.
const PADDING: u64 = 4096;

pub(super) fn is_allocated(section: &object::Section<'_, '_>) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_ALLOC))
}

/// How far above a program's data its stack or heap is taken to lie in the same RAM.
pub fn ram_reach(cpu: &Cpu) -> u64 {
    cpu.port().map_or(16 << 20, |port| port.ram_reach)
}

/// What the board's file and the image show, in order, with neighbours joined.
pub fn readable(target: &Target, image: Option<&object::File<'_>>) -> Vec<Range<u64>> {
    let declared = target.board.iter().flat_map(|board| {
        let simulated = board.simulator.as_ref().and_then(|simulator| simulator.ram);
        board.memory.iter().copied().chain(simulated)
    });
    let declared = declared.map(|ram| Span {
        range: ram.address..ram.address.saturating_add(ram.size),
        is_certain: true,
        is_writable: false,
    });
    let shown = image
        .into_iter()
        .flat_map(|image| in_image(image, &target.cpu));
    let spans = join(declared.chain(shown).collect());
    spans.into_iter().map(|span| span.range).collect()
}

struct Span {
    range: Range<u64>,
    /// A section without contents may stand for a device's registers.
    is_certain: bool,
    is_writable: bool,
}

fn in_image(image: &object::File<'_>, cpu: &Cpu) -> Vec<Span> {
    let devices = cpu.port().map_or(&[][..], |port| port.devices);
    let is_device = |address: u64| devices.iter().any(|range| range.contains(&address));
    let sections = || {
        image
            .sections()
            .filter(|section| is_allocated(section) && section.size() > 0)
    };
    let span = |section: object::Section<'_, '_>| {
        let (start, size) = (section.address(), section.size());
        let is_empty = section.file_range().is_none();
        Span {
            range: start..start.saturating_add(size),
            is_certain: match devices.is_empty() {
                true => !is_empty || size > PADDING,
                false => !is_empty || !is_device(start),
            },
            is_writable: is_empty || section.kind() == object::SectionKind::Data,
        }
    };
    let mut spans = join(sections().map(span).collect());
    spans.retain(|span| span.is_certain);

    // Most linker scripts give the heap and the stack no section, only symbols above the data.
    let lowest = sections().min_by_key(|section| section.address());
    let initial_stack = lowest.and_then(|section| cpu.initial_stack(section.data().ok()?));
    let bounds = image.symbols().filter(|symbol| {
        let name = symbol.name().unwrap_or_default().to_ascii_lowercase();
        symbol.kind() != SymbolKind::Text && (name.contains("stack") || name.contains("heap"))
    });
    let bounds: Vec<_> = bounds
        .map(|symbol| symbol.address())
        .chain(initial_stack)
        .collect();
    for span in spans.iter_mut().filter(|span| span.is_writable) {
        let reach = span.range.end..=span.range.start.saturating_add(ram_reach(cpu));
        let tops = bounds
            .iter()
            .filter(|&&top| reach.contains(&top) && !is_device(top));
        span.range.end = tops.copied().max().unwrap_or(span.range.end);
    }
    spans
}

fn join(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| span.range.start);
    spans.dedup_by(|next, last| {
        let is_near = next.range.start < last.range.end.saturating_add(PADDING);
        if is_near {
            last.range.end = last.range.end.max(next.range.end);
            last.is_certain |= next.is_certain;
            last.is_writable |= next.is_writable;
        }
        is_near
    });
    spans
}
