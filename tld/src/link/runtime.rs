//! The recorder as an object that exports only its own symbols, and takes none of the program's.

use std::fs;
use std::path::Path;

use super::cache;
use super::elf_edit::Elf;
use super::rustc::Rustc;
use super::scratch::{self, Scratch};
use crate::arch::RustTarget;
use crate::error::{Error, Result};
use crate::target::Target;

const OBJECT: &str = "trace-buffer.o";

/// The runtime. `cfgs` turn on its optional parts.
pub fn object(rust: &RustTarget, cfgs: &[&str], scratch: &Scratch) -> Result<Elf> {
    let key = (rust, cfgs, trace_buffer::source::RUST);
    let entry = cache::entry(rust.triples[0], &key, scratch, |folder| {
        compile(rust, cfgs, &folder.join(OBJECT), scratch)
    })?;
    let path = entry.join(OBJECT);
    let damaged = |error: Error| {
        error.help(format!(
            "delete `{}`, and it will be built again",
            entry.display()
        ))
    };
    let mut elf = scratch::read(&path)
        .and_then(|bytes| Elf::parse(bytes, &path.display().to_string()))
        .map_err(damaged)?;
    keep_to_itself(&mut elf);
    Ok(elf)
}

fn compile(rust: &RustTarget, cfgs: &[&str], object: &Path, scratch: &Scratch) -> Result<()> {
    let rustc = Rustc::new(rust, scratch)?;
    let sources = scratch.unique("src")?;
    for (name, text) in trace_buffer::source::RUST {
        let path = sources.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&sources))
            .map_err(|error| Error::io("make a folder for", &path, error))?;
        scratch::write(&path, text)?;
    }
    let flags: Vec<_> = ["tld_runtime"]
        .iter()
        .chain(cfgs)
        .map(|cfg| format!("--cfg={cfg}"))
        .collect();
    rustc.compile(
        "trace_buffer",
        &sources.join("lib.rs"),
        &flags,
        object,
        "the recorder",
    )
}

/// The routine in `runtime/memory.rs` that does the job of one which compilers call unasked.
fn memory_routine(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(['4', '8']);
    match stem.strip_prefix("__aeabi_") {
        Some(plain @ ("memcpy" | "memmove")) => Some(plain),
        Some("memset" | "memclr") => Some(stem),
        _ if name == "bcmp" => Some("memcmp"),
        _ => ["memcpy", "memmove", "memset", "memcmp", "strlen"]
            .contains(&name)
            .then_some(name),
    }
}

fn private(name: &str) -> String {
    format!("__tld_own_{name}")
}

fn keep_to_itself(elf: &mut Elf) {
    let globals = elf.globals();
    for symbol in &globals {
        let routine = memory_routine(&symbol.name);
        let definition = globals
            .iter()
            .find(|other| other.is_defined && Some(other.name.as_str()) == routine);
        match definition {
            Some(definition) if !symbol.is_defined => {
                elf.define_like(symbol.index, definition.index)
            }
            _ if !symbol.is_defined => continue,
            _ => {}
        }
        if !symbol.name.starts_with("__tld_") {
            elf.rename(symbol.index, &private(&symbol.name));
        }
        elf.hide(symbol.index);
    }
}

/// Makes a shim call the runtime's `memcpy` and the like, since the program's may be traced.
pub fn lend_memory_routines(shim: &mut Elf) {
    for symbol in shim.globals().iter().filter(|symbol| !symbol.is_defined) {
        if let Some(routine) = memory_routine(&symbol.name) {
            shim.rename(symbol.index, &private(routine));
        }
    }
}

/// Drops what would make a linker refuse a Rust object, or find no place for it. `model` is an
/// object from the program's own compiler.
pub fn fit_in(elf: &mut Elf, model: &Elf, target: &Target) {
    // An older linker does not know a newer compiler's attributes, and ours say "soft float".
    let objects = target.cpu.objects();
    let mut unwanted = vec![".debug_"];
    unwanted.extend(objects.attributes);
    if !target.system.is_process() {
        unwanted.extend(objects.unwind_tables.iter().chain(&[".eh_frame"]));
    }
    // GNU ld warns if only some objects have this.
    const STACK_NOTE: &str = ".note.GNU-stack";
    if !model.section_names().iter().any(|name| name == STACK_NOTE) {
        unwanted.push(STACK_NOTE);
    }
    elf.empty_sections(|name| unwanted.iter().any(|start| name.starts_with(start)));
    elf.edit_flags(|flags| flags & !objects.float_flags | target.cpu.flags & objects.float_flags);
}
