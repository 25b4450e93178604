//! Patches, against what a simulator or a profiler sees of the same image without them.

mod aarch64;
mod features;
mod host;
mod image;
mod littlefs;
mod oracle;
mod powerpc;
mod riscv;
mod sparc;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Image, Program, Running, Target};

const EVERYTHING: [&str; 4] = ["--via", "patch", "--trace", "*"];

/// Patches every function. The link also leaves `unpatched.elf`, which has the same addresses.
fn patch_all(program: &Program, linker: &str, flags: &[&str]) -> Image {
    let keeper = program.directory().join("keep-cc");
    let script = format!(
        "#!/bin/sh\n{linker} \"$@\" || exit\n\
         for image in traced-*.elf; do [ ! -f \"$image\" ] || cp \"$image\" unpatched.elf; done\n"
    );
    fs::write(&keeper, script).unwrap();
    fs::set_permissions(&keeper, fs::Permissions::from_mode(0o755)).unwrap();
    let kept = ["--buffer-size", "32K", "-l", "./keep-cc"];
    program.trace(&[&EVERYTHING, &kept, flags].concat())
}

/// A patched function, as the schema has it.
struct Patched {
    name: String,
    address: u64,
    has_exit: bool,
}

fn patched_functions(target: Target, image: &Image) -> Vec<Patched> {
    let text = image.path.with_extension("json");
    let section = format!(".tld.schema={}", text.display());
    let mut objcopy = target.tool("objcopy");
    objcopy.args(["--dump-section", &section]).arg(&image.path);
    objcopy.arg(image.path.with_extension("copy")).succeeds();
    let schema: Value = serde_json::from_slice(&fs::read(text).unwrap()).unwrap();
    let probes = schema["probes"].as_array().unwrap().iter();
    let patched = probes.filter(|probe| probe["definition"]["patched"] == true);
    patched
        .map(|probe| Patched {
            name: probe["name"].as_str().unwrap().into(),
            address: u64::from_str_radix(probe["definition"]["address"].as_str().unwrap(), 16)
                .unwrap(),
            has_exit: probe["kind"] == "function",
        })
        .collect()
}
