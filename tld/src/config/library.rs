//! The files of a configuration: finding them, following includes, and looking sections up.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::built_in::{self, BUILT_IN};
use super::section::{Content, Section};
use super::value::{Text, Value};
use super::{ini, read_text, toml};
use crate::error::{Error, Placed, Result, Source};

/// How deep includes may nest, and sections that refer to sections.
pub const MAX_DEPTH: usize = 64;
/// How many files one configuration may read.
pub const MAX_FILES: usize = 1024;
/// The most bytes in all files. It also limits the sections, counted once for each reference.
pub const MAX_TOTAL_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Library {
    pub files: Vec<File>,
    /// Of the sections with one name, the first that was read.
    sections: HashMap<String, Rc<Section>>,
    pub search_path: Vec<PathBuf>,
    total_bytes: usize,
    referred_bytes: usize,
}

pub struct File {
    /// A built-in file has none.
    pub path: Option<PathBuf>,
    pub sections: Vec<Rc<Section>>,
    /// It is built in, or stands in for a file that is.
    pub is_library: bool,
    pub is_toml: bool,
    pub included_by: Option<usize>,
    name: String,
    /// The same for every path to the file.
    identity: PathBuf,
}

enum Found {
    OnDisk(PathBuf),
    BuiltIn(&'static str, &'static str),
}

impl Library {
    /// Reads a file, unless it has been read, and what it includes at once. Returns its index.
    pub fn load(&mut self, name: &Placed<PathBuf>, from: Option<usize>) -> Result<usize> {
        let found = self.find(name, from)?;
        self.add(found, from)
            .map_err(|error| error.or_at(&name.place))
    }

    fn add(&mut self, found: Found, from: Option<usize>) -> Result<usize> {
        let identity = match &found {
            Found::OnDisk(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
            Found::BuiltIn(name, _) => name.into(),
        };
        if let Some(known) = self.files.iter().position(|file| file.identity == identity) {
            return self.refuse_cycle(known, from).map(|()| known);
        }
        let (source, path) = match found {
            Found::OnDisk(path) => (read_text(&path)?, Some(path)),
            Found::BuiltIn(name, text) => (built_in::source(name, text), None),
        };
        self.total_bytes += source.text.len();
        self.check_limits(from)?;

        let index = self.files.len();
        let is_toml = identity
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        let sections = match is_toml {
            false => ini::parse(&source, index)?,
            true if identity.ends_with("Cargo.toml") => manifest_sections(&source, index)?,
            true => toml::parse(&source, index)?,
        };
        for section in &sections {
            let name = section.name.value.to_lowercase();
            self.sections.entry(name).or_insert_with(|| section.clone());
        }
        self.files.push(File {
            is_library: from.is_some() && BUILT_IN.iter().any(|(name, _)| identity.ends_with(name)),
            path,
            sections: sections.clone(),
            is_toml,
            included_by: from,
            name: source.name.clone(),
            identity,
        });
        // The first file's `[tracer]` includes files only later: its options may add to the search path.
        let is_eager = |name: &str| name == "includes" || (name == "tracer" && from.is_some());
        let eager = sections.iter();
        for section in eager.filter(|section| is_eager(&section.name.value.to_lowercase())) {
            self.enter(section)?;
        }
        Ok(index)
    }

    /// Marks a section as used, and reads the files that it includes.
    pub fn enter(&mut self, section: &Section) -> Result<()> {
        if !section.used.replace(true) {
            for name in section.items("include", Value::list)? {
                self.load(&name.with(name.value.clone().into()), Some(section.file))?;
            }
        }
        Ok(())
    }

    /// The section with this name, in the files read so far.
    pub fn get(&self, name: &str) -> Option<Rc<Section>> {
        self.sections.get(&name.to_lowercase()).cloned()
    }

    /// The section that `name` refers to. A built-in one needs no include.
    pub fn section(&mut self, name: &Text, key: &str) -> Result<Rc<Section>> {
        if let Some(section) = self.get(&name.value) {
            return Ok(section);
        }
        let heading = format!("\n[{}]\n", name.value.to_lowercase());
        let home = BUILT_IN.iter().find(|(_, text)| text.contains(&heading));
        if let Some((file, text)) = home {
            let index = self.add(Found::BuiltIn(file, text), None)?;
            self.files[index].is_library = true;
        }
        self.get(&name.value)
            .ok_or_else(|| self.missing_section(name, key))
    }

    /// The sections that `key` in `section` names or, in TOML, holds.
    pub fn named_by(&mut self, section: &Section, key: &str) -> Result<Vec<(Text, Rc<Section>)>> {
        let mut named = Vec::new();
        for entry in section.take(key) {
            match &entry.content {
                Content::Tables(tables) => {
                    named.extend(
                        tables
                            .iter()
                            .map(|table| (table.name.clone(), table.clone())),
                    );
                }
                Content::Value(value) => {
                    for name in value.names()? {
                        let section = self.section(&name, key)?;
                        self.count_reference(&name, &section)?;
                        named.push((name, section));
                    }
                }
            }
        }
        Ok(named)
    }

    /// Counts a reference, so that many references to one large section cannot exhaust memory.
    fn count_reference(&mut self, name: &Text, section: &Section) -> Result<()> {
        self.referred_bytes += section.bytes;
        if self.referred_bytes > MAX_TOTAL_BYTES {
            let limit = MAX_TOTAL_BYTES >> 20;
            return Err(Error::new(format!(
                "the sections referred to add up to over the limit of {limit} MiB"
            ))
            .at(&name.place)
            .help("refer to large sections less often"));
        }
        Ok(())
    }

    pub fn is_library(&self, section: &Section) -> bool {
        self.files[section.file].is_library
    }

    fn find(&self, name: &Placed<PathBuf>, from: Option<usize>) -> Result<Found> {
        let beside = from.and_then(|file| self.files[file].path.as_ref()?.parent());
        let searched = self
            .search_path
            .iter()
            .flat_map(|folder| match folder.is_dir() {
                true => vec![folder.clone()],
                false => env::split_paths(folder).collect(),
            });
        let folders = beside.into_iter().chain([Path::new("")]).map(PathBuf::from);
        let mut folders: Vec<_> = folders.chain(searched).collect();
        folders.dedup();
        let typed = name.value.to_string_lossy();
        let spellings = [name.value.clone(), typed.replace('\\', "/").into()];
        let paths = folders.iter();
        let mut paths = paths.flat_map(|folder| spellings.iter().map(|name| folder.join(name)));
        if let Some(path) = paths.find(|path| path.exists() && !path.is_dir()) {
            return Ok(Found::OnDisk(path));
        }
        let built_in = BUILT_IN
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&typed));
        built_in
            .map(|(name, text)| Found::BuiltIn(name, text))
            .ok_or_else(|| {
                let shown = folders
                    .iter()
                    .map(|folder| match folder.as_os_str().is_empty() {
                        true => "the current folder".into(),
                        false => format!("`{}`", folder.display()),
                    });
                let shown = shown.collect::<Vec<_>>().join(", ");
                Error::new(format!("cannot find the configuration file `{typed}`"))
                    .at(&name.place)
                    .note(format!("looked in {shown} and the built-in files"))
                    .help("correct the name, or add its folder with -P")
                    .suggest(&typed, BUILT_IN.iter().map(|(name, _)| *name))
            })
    }

    fn includers(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&file| self.files[file].included_by)
    }

    fn refuse_cycle(&self, file: usize, from: Option<usize>) -> Result<()> {
        let includers: Vec<_> = self.includers(from).collect();
        let Some(start) = includers.iter().position(|&includer| includer == file) else {
            return Ok(());
        };
        let cycle = includers[..=start].iter().rev().chain([&file]);
        let names: Vec<_> = cycle.map(|&file| self.files[file].name.as_str()).collect();
        Err(Error::new(format!("include cycle: {}", names.join(" -> ")))
            .help("remove this include"))
    }

    fn check_limits(&self, from: Option<usize>) -> Result<()> {
        let excess = if self.includers(from).count() > MAX_DEPTH {
            format!("includes nest deeper than the limit of {MAX_DEPTH}")
        } else if self.files.len() >= MAX_FILES {
            format!("the configuration is over the limit of {MAX_FILES} files")
        } else if self.total_bytes > MAX_TOTAL_BYTES {
            format!(
                "the configuration is over the limit of {} MiB",
                MAX_TOTAL_BYTES >> 20
            )
        } else {
            return Ok(());
        };
        Err(Error::new(excess).help("include fewer files"))
    }

    fn missing_section(&self, name: &Text, key: &str) -> Error {
        let help = match key {
            "traces" | "excludes" | "enables" | "triggers" | "stop-triggers" | "headers"
            | "defines" => format!(
                "`{key}` lists sections: did you mean the key `{}`?",
                &key[..key.len() - 1]
            ),
            _ => "write the section, or include the file that has it".into(),
        };
        let lines = BUILT_IN.iter().flat_map(|(_, text)| text.lines());
        let built_in = lines.filter_map(|line| line.strip_prefix('[')?.strip_suffix(']'));
        let known = self.sections.keys().map(String::as_str);
        let message = match key {
            "generator" => format!(
                "unknown generator `{0}`: there is no section `[{0}]`",
                name.value
            ),
            _ => format!("no section `[{}]`", name.value),
        };
        Error::new(message).at(&name.place).help(help).suggest(
            &name.value,
            known.chain(built_in.map(|name| -> &str { name })),
        )
    }
}

fn manifest_sections(source: &Arc<Source>, file: usize) -> Result<Vec<Rc<Section>>> {
    toml::parse_manifest(source, file)?.ok_or_else(|| {
        Error::new(format!("`{}` has no `[package.metadata.tld]`", source.name))
            .help("add that table, with a line such as `trace = [\"my_function\"]`")
    })
}
