//! The number, size and mode of the rings.

use object::{Object, ObjectSection, ObjectSymbol};

use crate::config::Options;
use crate::error::{Error, Placed, Result};
use crate::program::Program;
use crate::schema::Rings;
use crate::target::Target;

const MIN_BYTES: u64 = 1 << 10;
const MAX_BYTES: u64 = 1 << 30;
const MAX_CPUS: u32 = 256;

/// `size` is what the user asked each ring to have.
pub fn shape(
    options: &Options,
    size: Option<Placed<u64>>,
    has_trigger: bool,
    program: &Program,
    target: &Target,
) -> Result<Rings> {
    let system = target.system;
    let asked = options.mode.as_ref().map(|mode| mode.value);
    let mode = asked.unwrap_or(system.default_mode(has_trigger));
    let sizes = system.ring_sizes(mode);
    let Placed {
        value: bytes,
        place,
    } = size.unwrap_or(sizes.default.into());
    if !(MIN_BYTES..=MAX_BYTES).contains(&bytes) {
        return Err(Error::new(format!("a buffer cannot have {bytes} bytes"))
            .at(&place)
            .help("give a size from 1K to 1G"));
    }
    // With eight blocks or more, overwriting gives up an eighth of the ring at most.
    let block_bytes = (1 << (bytes / 8).ilog2()).clamp(256, sizes.largest_block);
    let cpus = match &options.cpus {
        Some(cpus) if !(1..=MAX_CPUS).contains(&cpus.value) => {
            return Err(Error::new(format!("there cannot be {} CPUs", cpus.value))
                .at(&cpus.place)
                .help(format!("give a number from 1 to {MAX_CPUS}")));
        }
        cpus => system
            .ring_count(cpus.as_ref().map(|cpus| cpus.value), program)
            .min(MAX_CPUS),
    };
    if u64::from(cpus) * bytes > MAX_BYTES {
        return Err(
            Error::new(format!("{cpus} buffers of {bytes} bytes are too much"))
                .at(&place)
                .help("keep them to 1G together"),
        );
    }
    Ok(Rings {
        mode,
        cpus,
        blocks: (bytes / block_bytes) as u32,
        block_words: (block_bytes / 4) as u32,
        noinit: options.noinit.is_some(),
    })
}

/// A schedule fills the usual ring in a tenth of a second. So it gets up to an eighth of the RAM
/// that the board has after the image's, and before the next place that the linker script marks.
pub fn size_for_schedule(program: &Program, target: &Target) -> Option<u64> {
    const SIZES: std::ops::RangeInclusive<u64> = 32 << 10..=512 << 10;
    let board = target.board.as_ref()?;
    let image = object::File::parse(program.image_bytes()?).ok()?;
    let zeroed = image.section_by_name(".bss")?.address();
    let simulated = board.simulator.iter().flat_map(|it| &it.ram);
    let regions = board.memory.iter().chain(simulated);
    let mut regions = regions.map(|it| it.address..=it.address.saturating_add(it.size));
    let ram = regions.find(|ram| ram.contains(&zeroed))?;
    let ends = image.sections().filter(|it| ram.contains(&it.address()));
    let end = ends.map(|it| it.address() + it.size()).max()?;
    let marks = image.symbols().map(|symbol| symbol.address());
    // What only aligns the end is no bound.
    let next = marks
        .filter(|&at| at > end + 64 && ram.contains(&at))
        .min()?;
    let bytes: u64 = 1 << ((next - end) / 8).ilog2();
    (bytes >= *SIZES.start()).then_some(bytes.min(*SIZES.end()))
}

pub fn noinit_section(options: &Options, target: &Target) -> Result<Option<String>> {
    let Some(Placed { value: name, place }) = &options.noinit else {
        return Ok(None);
    };
    if target.system.is_process() {
        return Err(Error::new("Linux has no no-init RAM")
            .at(place)
            .help("leave `noinit` out: the trace file survives a crash"));
    }
    if name.is_empty()
        || !name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte))
    {
        return Err(Error::new(format!("`{name}` is not the name of a section"))
            .at(place)
            .help("name a section that start-up code leaves alone, such as .noinit"));
    }
    Ok(Some(name.clone()))
}
