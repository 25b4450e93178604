//! Lists the crate's files for the `source` feature, so that a new one cannot be forgotten.
//! Also tells `tld::Build` how the recorder is to mask interrupts.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .ok_or(io::ErrorKind::NotFound)
    };
    let is_bare = env::var_os("CARGO_CFG_TARGET_OS").is_some_and(|system| system == "none");
    if is_bare && env::var_os("CARGO_FEATURE_CRITICAL_SECTION").is_some() {
        println!("cargo::metadata=critical_section=1");
    }
    let root = variable("CARGO_MANIFEST_DIR")?;
    let mut list = String::new();
    for (name, folder) in [("RUST", "src"), ("HEADERS", "include")] {
        println!("cargo::rerun-if-changed={folder}");
        list += &format!("/// Each file in `{folder}`: its path there, and its text.\n");
        list += &format!("pub const {name}: &[(&str, &str)] = &[\n");
        list_files(&root.join(folder), "", &mut list)?;
        list += "];\n";
    }
    fs::write(variable("OUT_DIR")?.join("files.rs"), list)
}

fn list_files(folder: &Path, prefix: &str, list: &mut String) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (
            entry.path(),
            format!("{prefix}{}", entry.file_name().display()),
        );
        if path.is_dir() {
            list_files(&path, &format!("{name}/"), list)?;
        } else {
            *list += &format!("({name:?}, include_str!({path:?})),\n");
        }
    }
    Ok(())
}
