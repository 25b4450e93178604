//! The recorder as an object that exports only its own symbols, and takes none of the program's.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::cache;
use super::elf_edit::Elf;
use super::rustc::Rustc;
use super::scratch::{self, Scratch};
use crate::arch::RustTarget;
use crate::config::Options;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::target::{self, Target};

const OBJECT: &str = "trace-buffer.o";
/// The runtime's optional parts: `rtrace`, and what shows a script's tables.
pub const PARTS: [&str; 2] = ["tld_shell", "tld_script"];

/// The runtime. `cfgs` turn on its optional parts.
pub fn object(rust: &RustTarget, cfgs: &[&str], scratch: &Scratch) -> Result<Elf> {
    let path = match shipped(rust, cfgs) {
        Some(path) => path,
        None => built(rust, cfgs, scratch)?,
    };
    let damaged = |error: Error| {
        error.help(format!(
            "delete `{}`, and it will be built again",
            path.parent().unwrap_or(&path).display()
        ))
    };
    let mut elf = scratch::read(&path)
        .and_then(|bytes| Elf::parse(bytes, &path.display().to_string()))
        .map_err(damaged)?;
    keep_to_itself(&mut elf);
    Ok(elf)
}

/// The target for `program`'s recorder, given the one for its CPU.
pub fn with_landing_pads(mut rust: RustTarget, program: &Program) -> RustTarget {
    let pads = program.landing_pads().and_then(|pads| pads.rustc_flag);
    rust.codegen.extend(pads.map(str::to_owned));
    rust
}

/// Puts every form of the runtime that a link of `program` may need into `folder`.
pub fn prebuild(program: &Program, folder: &Path) -> Result<()> {
    let flags: Vec<_> = program
        .compiler_flags()
        .into_iter()
        .map(Into::into)
        .collect();
    let rust = with_landing_pads(target::for_rust(&program.cpu, &flags)?, program);
    let scratch = Scratch::new(&Options::default())?;
    for chosen in 0..1 << PARTS.len() {
        let parts = (0..).zip(PARTS).filter(|(bit, _)| chosen >> bit & 1 != 0);
        let cfgs: Vec<_> = parts.map(|(_, part)| part).collect();
        let path = folder.join(shipped_name(rust.triples[0], &rust, &cfgs));
        let home = path.parent().unwrap_or(folder);
        fs::create_dir_all(home).map_err(|error| Error::io("make", home, error))?;
        scratch::write(&path, scratch::read(&built(&rust, &cfgs, &scratch)?)?)?;
    }
    Ok(())
}

/// One that came with tld, in `lib/tld` beside its `bin`.
fn shipped(rust: &RustTarget, cfgs: &[&str]) -> Option<PathBuf> {
    let folder = env::current_exe().ok()?.parent()?.with_file_name("lib/tld");
    let names = rust.triples.iter();
    names
        .map(|triple| folder.join(shipped_name(triple, rust, cfgs)))
        .find(|path| path.is_file())
}

fn shipped_name(triple: &str, rust: &RustTarget, cfgs: &[&str]) -> PathBuf {
    let key = (&rust.codegen, cfgs, trace_buffer::source::RUST);
    Path::new(&cache::name(triple, &key)).join(OBJECT)
}

fn built(rust: &RustTarget, cfgs: &[&str], scratch: &Scratch) -> Result<PathBuf> {
    let key = (rust, cfgs, trace_buffer::source::RUST);
    let entry = cache::entry(rust.triples[0], &key, scratch, |folder| {
        compile(rust, cfgs, &folder.join(OBJECT), scratch)
    })?;
    Ok(entry.join(OBJECT))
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
