//! Compiles the shims of `--shim rust` to objects that export nothing else.

use std::collections::HashSet;
use std::path::PathBuf;

use super::elf_edit::Elf;
use super::fitting::{bypass_shims, use_plain_section_names, wrapper_path};
use super::runtime;
use super::rustc::Rustc;
use super::scratch::{self, Scratch};
use crate::arch::{RustFloats, RustTarget};
use crate::config::Options;
use crate::error::Result;
use crate::generate;
use crate::plan::{Plan, Traced};
use crate::target::Target;

/// What the runtime and the C part were built as.
pub struct Companions<'a> {
    pub soft_float: &'a RustTarget,
    pub floats: RustFloats,
    pub c_object: &'a Elf,
}

/// A shim without floats is always soft-float code, so it is safe where the FPU is off.
pub fn build(
    plan: &Plan,
    target: &Target,
    companions: &Companions<'_>,
    options: &Options,
    scratch: &Scratch,
) -> Result<Vec<PathBuf>> {
    let (hard_float, float_flag) = match &companions.floats {
        RustFloats::Target(target) => (Some(target), None),
        RustFloats::WithFlag(flag) => (Some(companions.soft_float), Some(*flag)),
        RustFloats::AsRecorder | RustFloats::Unavailable => (None, None),
    };
    let functions = plan.sources().rust.into_iter();
    let (hard, soft): (Vec<&Traced>, _) =
        functions.partition(|function| hard_float.is_some() && function.passing.has_floats);
    if hard.is_empty() && soft.is_empty() {
        return Ok(Vec::new());
    }
    let text = generate::rust_wrapper(plan, !hard.is_empty())?;
    scratch::write(&wrapper_path(options, "rs", scratch), &text)?;
    // The object names its source, and must not depend on -W.
    let source = scratch.unique("wrapper.rs")?;
    scratch::write(&source, text)?;

    let parts = [
        ("shims", soft, Some(companions.soft_float), None),
        ("float_shims", hard, hard_float, Some("--cfg=floats")),
    ];
    let mut objects = Vec::new();
    for (name, functions, rust, cfg) in parts {
        let Some(rust) = rust.filter(|_| !functions.is_empty()) else {
            continue;
        };
        // An exception can pass through a shim only if there are tables to unwind it with.
        let tables = target
            .system
            .is_process()
            .then_some("-Cforce-unwind-tables=yes");
        let flags = [cfg, tables, cfg.and(float_flag)];
        let flags: Vec<_> = flags.into_iter().flatten().map(str::to_owned).collect();
        let path = scratch.folder().join(name).with_extension("o");
        Rustc::new(rust, scratch)?.compile(name, &source, &flags, &path, "the shims")?;
        let mut object = Elf::parse(scratch::read(&path)?, "the Rust shims")?;
        keep_the_rest_private(&mut object, name, &functions);
        runtime::lend_memory_routines(&mut object);
        bypass_shims(&mut object, plan);
        runtime::fit_in(&mut object, companions.c_object, target);
        use_plain_section_names(&mut object, plan);
        scratch::write(&path, object.finish())?;
        objects.push(path);
    }
    Ok(objects)
}

/// The panic handler would otherwise meet that of a Rust program.
fn keep_the_rest_private(object: &mut Elf, crate_name: &str, functions: &[&Traced]) {
    let shims: HashSet<&str> = functions.iter().map(|function| &*function.shim).collect();
    for symbol in object.globals() {
        if symbol.is_defined && !shims.contains(&*symbol.name) {
            object.rename(symbol.index, &format!("__tld_{crate_name}_{}", symbol.name));
            object.hide(symbol.index);
        }
    }
}
