//! The number, size and mode of the rings.

use crate::config::Options;
use crate::error::{Error, Placed, Result};
use crate::program::Program;
use crate::schema::{Mode, Rings};
use crate::target::{System, Target};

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
    let is_linux = target.system == System::Linux;
    let mode = match (&options.mode, is_linux, has_trigger) {
        (Some(mode), ..) => mode.value,
        (None, true, _) => Mode::Stream,
        (None, false, true) => Mode::Stop,
        (None, false, false) => Mode::Overwrite,
    };
    let (default_bytes, largest_block) = match (is_linux, mode) {
        // Each running thread's ring takes this much of the file.
        (true, Mode::Stream) => (64 << 10, 4096),
        (true, _) => (1 << 20, 4096),
        (false, _) => (16 << 10, 2048),
    };
    let Placed {
        value: bytes,
        place,
    } = size.unwrap_or(default_bytes.into());
    if !(MIN_BYTES..=MAX_BYTES).contains(&bytes) {
        return Err(Error::new(format!("a buffer cannot have {bytes} bytes"))
            .at(&place)
            .help("give a size from 1K to 1G"));
    }
    // With eight blocks or more, overwriting gives up an eighth of the ring at most.
    let block_bytes = (1 << (bytes / 8).ilog2()).clamp(256, largest_block);
    let cpus = match &options.cpus {
        Some(cpus) if !(1..=MAX_CPUS).contains(&cpus.value) => {
            return Err(Error::new(format!("there cannot be {} CPUs", cpus.value))
                .at(&cpus.place)
                .help(format!("give a number from 1 to {MAX_CPUS}")));
        }
        _ if is_linux => 0,
        Some(cpus) => cpus.value,
        None => program
            .constant("_SMP_Processor_configured_maximum")
            .map_or(1, |cpus| cpus.clamp(1, MAX_CPUS)),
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

pub fn noinit_section(options: &Options, target: &Target) -> Result<Option<String>> {
    let Some(Placed { value: name, place }) = &options.noinit else {
        return Ok(None);
    };
    if target.system == System::Linux {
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
