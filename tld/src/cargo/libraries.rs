//! The static libraries of a build script: finding them, and putting copies in their place.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use object::Object;

use crate::error::{Error, Result, Warning};
use crate::link::Prepared;
use crate::program::{Input, ObjectFile, Program};

pub struct Libraries {
    paths: Vec<PathBuf>,
    out_dir: PathBuf,
    /// Our part of `OUT_DIR`.
    folder: PathBuf,
}

impl Libraries {
    /// Those that `cc` has left in `out_dir`, and the `named` ones. What an earlier run of the
    /// script did to them is undone.
    pub fn find(out_dir: &Path, named: &[PathBuf]) -> Result<Self> {
        let whole =
            |path: &Path| fs::canonicalize(path).map_err(|why| Error::io("read", path, why));
        let out_dir = whole(out_dir)?;
        let entries = fs::read_dir(&out_dir).map_err(|why| Error::io("read", &out_dir, why))?;
        let built = entries.flatten().map(|entry| entry.path());
        let mut paths: BTreeSet<_> = built
            .filter(|path| path.extension().is_some_and(|extension| extension == "a"))
            .collect();
        for path in named {
            // A link is searched for by its own name, so only its folder is resolved.
            let path = std::path::absolute(path).map_err(|why| Error::io("read", path, why))?;
            let folder = whole(path.parent().unwrap_or(&path))?;
            paths.insert(folder.join(path.file_name().unwrap_or_default()));
        }
        let libraries = Self {
            paths: paths.into_iter().collect(),
            folder: out_dir.join("tld"),
            out_dir,
        };
        libraries.start_afresh()?;
        Ok(libraries)
    }

    fn start_afresh(&self) -> Result<()> {
        for path in self.paths.iter().filter(|path| self.is_ours(path)) {
            let original = self.original_of(path)?;
            if original.is_file() {
                rename(&original, path)?;
            }
        }
        let _ = fs::remove_dir_all(&self.folder);
        fs::create_dir_all(&self.folder).map_err(|why| Error::io("make", &self.folder, why))
    }

    /// Where the original of a copy is kept. A library that has been built again has none.
    fn original_of(&self, copy: &Path) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        hasher.write(ObjectFile::open(copy)?.bytes());
        Ok(self
            .folder
            .join(format!("{:016x}.original", hasher.finish())))
    }

    fn is_ours(&self, path: &Path) -> bool {
        path.starts_with(&self.out_dir)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Those that this script did not build.
    pub fn outside(&self) -> impl Iterator<Item = PathBuf> {
        self.paths
            .iter()
            .filter(|path| !self.is_ours(path))
            .cloned()
    }

    pub fn inspect(&self) -> Result<Program> {
        if self.paths.is_empty() {
            return Err(Error::new("there is no library to trace")
                .note("for a `-sys` dependency or the package's own functions, make tld cargo's linker")
                .help("call `emit` after `cc::Build::compile`, or name one with `.library(path)`"));
        }
        let (mut inputs, mut names) = (Vec::new(), BTreeSet::new());
        // Cargo keeps each script's OUT_DIR in build/PACKAGE/out.
        let all_scripts = self.out_dir.ancestors().nth(2).unwrap_or(&self.out_dir);
        for path in &self.paths {
            let refuse = |why: &str, help: &str| {
                Err(Error::new(format!("`{}` {why}", path.display())).help(help))
            };
            const AS_LINKER: &str = "make tld cargo's linker to trace it";
            if !ObjectFile::open(path)?.is_archive() {
                return refuse("is not a static library", AS_LINKER);
            } else if path.starts_with(all_scripts) && !self.is_ours(path) {
                return refuse("is already part of another crate", AS_LINKER);
            } else if !names.insert(path.file_name()) {
                return refuse("has the name of another library", "rename one of them");
            }
            inputs.push(Input {
                path: path.clone(),
                members: None,
            });
        }
        Program::inspect(None, &inputs)
    }

    /// Adds the cause to a failure or a gap, if a library was compiled without DWARF.
    pub fn blame_missing_dwarf(
        &self,
        program: &Program,
        prepared: Result<Prepared>,
    ) -> Result<Prepared> {
        let has_dwarf = |file: &&ObjectFile| {
            file.parse()
                .is_ok_and(|elf| elf.section_by_name(".debug_info").is_some())
        };
        let with_dwarf = program.objects().iter().filter(has_dwarf);
        let with_dwarf: BTreeSet<_> = with_dwarf.map(|file| &file.path).collect();
        let without = self.paths.iter().filter(|path| !with_dwarf.contains(path));
        let names = without.filter_map(|path| Some(format!("`{}`", path.file_name()?.display())));
        let names = names.collect::<Vec<_>>().join(", ");
        if names.is_empty() {
            return prepared;
        }
        let cause = format!("there is no DWARF in {names}: give `cc::Build` a `.debug(true)`");
        match prepared {
            Err(error) => Err(error.note(cause)),
            Ok(prepared) if prepared.warnings.is_empty() => Ok(prepared),
            Ok(prepared) if prepared.wrapped.is_empty() => {
                Err(Error::new("no function can be traced").help(cause))
            }
            Ok(mut prepared) => {
                prepared.warnings.push(Warning::new(cause));
                Ok(prepared)
            }
        }
    }

    /// Puts the copies of our own libraries in their place. The others stay in the folder that is
    /// returned, which cargo has rustc search first because it is in the target folder.
    pub fn replace(&self, copies: &[(PathBuf, PathBuf)]) -> Result<Option<&Path>> {
        let (ours, others): (Vec<_>, Vec<_>) =
            copies.iter().partition(|(path, _)| self.is_ours(path));
        for (path, copy) in ours {
            rename(path, &self.original_of(copy)?)?;
            rename(copy, path)?;
        }
        Ok((!others.is_empty()).then_some(&self.folder))
    }
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(|why| Error::io("move", from, why))
}
