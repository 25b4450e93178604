//! Fits a generated object into the program: its path, its sections and what it calls.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::elf_edit::Elf;
use super::scratch::Scratch;
use crate::config::Options;
use crate::plan::{Plan, UNWRAPPED};

/// Where the shim's file with this extension goes. `-W` names it with or without one.
pub fn wrapper_path(options: &Options, extension: &str, scratch: &Scratch) -> PathBuf {
    let stem = options
        .wrapper
        .clone()
        .unwrap_or_else(|| scratch.folder().join("wrapper"));
    match stem.extension().and_then(|given| given.to_str()) {
        Some("c" | "rs" | "o") => stem.with_extension(extension),
        _ => stem.with_added_extension(extension),
    }
}

/// Any linker script places `.text` and `.bss`, but not every one places `.text.f` or `.sbss`.
/// Sections of one name stay apart, so those that are not used can still be dropped.
pub fn use_plain_section_names(object: &mut Elf, plan: &Plan) {
    if plan.port.system.is_process() {
        return;
    }
    for (section, name) in object.section_names().iter().enumerate() {
        let plain = match name.split('.').nth(1) {
            _ if plan.noinit.as_ref() == Some(name) => continue,
            Some("text") => ".text",
            Some("rodata" | "srodata") => ".rodata",
            Some("data" | "sdata") => ".data",
            Some("bss" | "sbss") => ".bss",
            _ => continue,
        };
        object.rename_section(section, plain);
    }
}

/// Makes the port call the real functions, so that tracing its clock does not recurse. And keeps
/// the shims of two traced images in one process apart, though their names are the same.
pub fn bypass_shims(shim: &mut Elf, plan: &Plan) {
    let wrapped = plan.functions.iter().filter(|function| function.wrap);
    let wrapped: HashSet<&str> = wrapped.map(|function| function.symbol.as_str()).collect();
    let callees = plan
        .functions
        .iter()
        .map(|each| (&*each.symbol, &*each.callee));
    let callees: HashMap<&str, &str> = callees.collect();
    for symbol in shim.globals() {
        let plain = match symbol.name.strip_prefix(UNWRAPPED) {
            Some(name) => callees.get(name).copied().unwrap_or(name),
            None => &symbol.name,
        };
        if !symbol.is_defined && wrapped.contains(plain) {
            shim.rename(symbol.index, &format!("__real_{plain}"));
        } else if plain != symbol.name {
            shim.rename(symbol.index, plain);
        } else if symbol.is_defined && plan.port.system.is_process() && is_ours(plain) {
            shim.protect(symbol.index);
        }
    }
}

/// A generator's own symbols are left as it made them.
fn is_ours(symbol: &str) -> bool {
    symbol.starts_with("__wrap_") || symbol.starts_with("__tld_")
}
