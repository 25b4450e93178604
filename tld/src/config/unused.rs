//! Finds what a user wrote and nothing took notice of.

use super::keys;
use super::library::{File, Library};
use super::section::{Content, Entry, Section, plain_key};
use super::value::Text;
use crate::error::{Error, Result, Warning};

/// How many of these warnings are given before the rest are left out.
const MAX_WARNINGS: usize = 50;

/// INI files get warnings, as rtems-tld took them in silence. In TOML the first is an error.
pub fn check(library: &Library) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    for file in library.files.iter().filter(|file| !file.is_library) {
        let before = warnings.len();
        for section in &file.sections {
            check_section(file, section, &mut warnings);
        }
        if file.is_toml && warnings.len() > before {
            return Err(warnings.swap_remove(before));
        }
    }
    Ok(warnings)
}

fn check_section(file: &File, section: &Section, warnings: &mut Vec<Warning>) {
    // An included file may offer more than this tracer takes.
    let must_be_used = file.included_by.is_none();
    if !section.used.get() {
        if must_be_used && !section.entries.is_empty() && warnings.len() < MAX_WARNINGS {
            warnings.push(unused_section(file, section));
        }
        return;
    }
    for entry in &section.entries {
        match &entry.content {
            _ if warnings.len() >= MAX_WARNINGS => return,
            Content::Tables(tables) if entry.used.get() => {
                tables
                    .iter()
                    .for_each(|table| check_section(file, table, warnings));
            }
            _ if entry.used.get() => {}
            _ if !keys::all_names().any(|key| entry.is(key)) => {
                warnings.push(unknown_key(&entry.key));
            }
            _ if must_be_used => warnings.push(misplaced_key(section, entry)),
            _ => {}
        }
    }
}

fn unknown_key(key: &Text) -> Error {
    Error::new(format!("unknown key `{}`", key.value))
        .at(&key.place)
        .help("remove it; docs/configuration.md lists the keys")
        .suggest(&plain_key(&key.value), keys::all_names())
}

fn unused_section(file: &File, section: &Section) -> Error {
    if file.is_toml {
        return unknown_key(&section.name);
    }
    Error::new(format!("nothing refers to `[{}]`", section.name.value))
        .at(&section.name.place)
        .help("it has no effect until a key such as `traces` or `options` lists it")
        .suggest(&section.name.value, ["includes"])
}

fn misplaced_key(section: &Section, entry: &Entry) -> Error {
    let (key, section) = (plain_key(&entry.key.value), &section.name.value);
    let list = match key.strip_suffix('s').unwrap_or(&key) {
        "trace" | "generator" => Some("traces".into()),
        "signature" | "header" => Some("functions".into()),
        one @ ("exclude" | "enable" | "trigger" | "stop-trigger" | "define") => {
            Some(format!("{one}s"))
        }
        _ => keys::option_names()
            .any(|name| name == key)
            .then(|| "options".into()),
    };
    let help = match list {
        Some(list) => format!("add `{list} = {section}` to `[tracer]`"),
        None => "it belongs in another kind of section".into(),
    };
    Error::new(format!("`{key}` has no effect in `[{section}]`"))
        .at(&entry.key.place)
        .help(help)
}
