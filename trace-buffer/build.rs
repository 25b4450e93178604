//! Lists the crate's files for the `source` feature, so that a new one cannot be forgotten.
//! Also tells `tld::Build` how the recorder is to mask interrupts.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let is_bare = env::var_os("CARGO_CFG_TARGET_OS").is_some_and(|system| system == "none");
    if is_bare && env::var_os("CARGO_FEATURE_CRITICAL_SECTION").is_some() {
        println!("cargo::metadata=critical_section=1");
    }
    let mut list = String::new();
    for (name, folder) in [("RUST", "src"), ("HEADERS", "include")] {
        println!("cargo::rerun-if-changed={folder}");
        list += &format!("/// Each file in `{folder}`: its path there, and its text.\n");
        list += &format!("pub const {name}: &[(&str, &str)] = &[\n");
        list_files(folder, "", &mut list)?;
        list += "];\n";
    }
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("files.rs"), list)
}

/// The list holds no absolute path: cargo keeps it when the crate moves, or another copy shares the target folder.
fn list_files(folder: &str, prefix: &str, list: &mut String) -> io::Result<()> {
    let entries = fs::read_dir(format!("{folder}/{prefix}"))?;
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            list_files(folder, &format!("{name}/"), list)?;
        } else {
            let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{folder}/\", {name:?})");
            *list += &format!("({name:?}, include_str!({path})),\n");
        }
    }
    Ok(())
}
