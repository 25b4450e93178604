//! Chooses the C compiler, the linker and their flags.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::rtems::{self, Bsp};
use crate::config::Options;
use crate::error::{Error, Placed, Result};

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub compiler: Tool,
    pub linker: Tool,
    /// The BSP's flags, then the user's.
    pub cflags: Vec<OsString>,
}

/// A program, and arguments that always come first, as in `ccache gcc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Tool {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// Whether it is clang, perhaps behind a launcher.
    pub fn is_clang(&self) -> bool {
        let is_word = |word: &&OsString| !word.as_encoded_bytes().starts_with(b"-");
        let launched = self.arguments.iter().take_while(is_word).map(Path::new);
        let mut names = [&*self.program]
            .into_iter()
            .chain(launched)
            .filter_map(Path::file_name);
        names.any(|name| name.to_string_lossy().contains("clang"))
    }

    /// The tool that a user named. `role` and `key` are for the error.
    fn named(text: &Placed<OsString>, folders: &[PathBuf], role: &str, key: &str) -> Result<Self> {
        if let Some(program) = find_program(&text.value, folders) {
            return Ok(program.into());
        }
        let words = text.value.to_str().and_then(shlex::split);
        let mut words = words.into_iter().flatten().map(OsString::from);
        let program = words.next().and_then(|name| find_program(&name, folders));
        let program = program.ok_or_else(|| {
            Error::new(format!("cannot find the {role} `{}`", text.value.display()))
                .at(&text.place)
                .help(format!("install it, or give its whole path with {key}"))
        })?;
        Ok(Self {
            program,
            arguments: words.collect(),
        })
    }
}

impl From<PathBuf> for Tool {
    fn from(program: PathBuf) -> Self {
        let arguments = Vec::new();
        Self { program, arguments }
    }
}

impl Toolchain {
    /// `fallback_compiler` is the board's usual one, for when nothing else names a compiler.
    pub fn choose(options: &Options, fallback_compiler: Option<&str>) -> Result<Self> {
        let folders = prefix_folders(options);
        let named = |tool: &Option<_>, role, key| {
            let tool = tool.as_ref();
            tool.map(|tool| Tool::named(tool, &folders, role, key))
                .transpose()
        };
        let compiler = named(&options.compiler, "compiler", "`cc` (-c)")?;
        let linker = named(&options.linker, "linker", "`ld` (-l)")?;
        let bsp = options.rtems_bsp.as_ref().map(|name| {
            let root = rtems_root(options, name, compiler.as_ref())?;
            Bsp::find(&root, name)
        });
        let bsp = bsp.transpose()?;
        let compiler = match compiler {
            Some(compiler) => compiler,
            None => default_compiler(options, &folders, bsp.as_ref(), fallback_compiler)?.into(),
        };
        let bsp_cflags = bsp.iter().flat_map(|bsp| &bsp.cflags);
        Ok(Self {
            linker: linker.unwrap_or_else(|| compiler.clone()),
            compiler,
            cflags: bsp_cflags.chain(&options.cflags).cloned().collect(),
        })
    }
}

/// Where `prefix` says that tools are, if it is a folder.
fn prefix_folders(options: &Options) -> Vec<PathBuf> {
    let prefix = options.exec_prefix.iter();
    prefix
        .map(|prefix| Path::new(&prefix.value))
        .filter(|prefix| prefix.is_dir())
        .flat_map(|prefix| [prefix.join("bin"), prefix.into()])
        .collect()
}

/// `rtems-path`, or else the installation that the tools, or `tld` itself, are part of.
fn rtems_root(
    options: &Options,
    bsp: &Placed<String>,
    compiler: Option<&Tool>,
) -> Result<Placed<PathBuf>> {
    if let Some(path) = &options.rtems_path {
        return Ok(path.clone());
    }
    let arch = bsp.value.split(['/', '-']).next().unwrap_or_default();
    let programs = [
        compiler.map(|tool| in_path(tool.program.as_os_str()).unwrap_or(tool.program.clone())),
        newest_rtems_compiler(arch),
        env::current_exe().ok(),
    ];
    let installations = programs.into_iter().flatten();
    let installations = installations.filter_map(|path| Some(path.parent()?.parent()?.into()));
    let root = prefix_folders(options)
        .into_iter()
        .chain(installations)
        .find(|root| rtems::is_installation(root));
    root.map(Placed::from).ok_or_else(|| {
        Error::new(format!("nothing says where the BSP `{}` is", bsp.value))
            .at(&bsp.place)
            .help("set `rtems-path` (-r) to the folder that holds lib/pkgconfig")
    })
}

fn default_compiler(
    options: &Options,
    folders: &[PathBuf],
    bsp: Option<&Bsp>,
    fallback: Option<&str>,
) -> Result<PathBuf> {
    let prefix = options.exec_prefix.as_ref();
    let by_name = prefix.filter(|_| folders.is_empty());
    if let Some(compiler) = by_name.and_then(|prefix| with_name_prefix(&prefix.value, bsp)) {
        return Ok(compiler);
    }
    // rtems-tld lets a BSP override `prefix`, so working configurations may hold a stale one.
    if let Some(bsp) = bsp {
        let name = bsp.compiler();
        let beside_bsp = || find_program(bsp.root.join("bin").join(&name).as_os_str(), &[]);
        let found = find_program(name.as_ref(), folders).or_else(beside_bsp);
        let place = prefix.and_then(|prefix| prefix.place.as_ref());
        let place = place.or(options
            .rtems_bsp
            .as_ref()
            .and_then(|bsp| bsp.place.as_ref()));
        return found.ok_or_else(|| {
            Error::new(format!("cannot find the BSP's compiler `{name}`"))
                .at(place)
                .help("add it to PATH, or set `prefix` (-E) to the RTEMS tools' folder")
        });
    }
    if let Some(prefix) = prefix {
        return only_compiler(folders, fallback).ok_or_else(|| {
            let text = prefix.value.display();
            Error::new(format!("the prefix `{text}` does not lead to one compiler"))
                .at(&prefix.place)
                .help("give the tools' folder or the start of their names, or set `cc` (-c)")
        });
    }
    let name = fallback.unwrap_or("cc");
    find_program(name.as_ref(), &[]).ok_or_else(|| {
        Error::new(format!("cannot find the compiler `{name}`"))
            .at(options.board.as_ref().and_then(|name| name.place.as_ref()))
            .help("install it, or name another with `cc` (-c)")
    })
}

/// The compiler for a triple, with or without its last dash, or, as rtems-tld has it, for a CPU.
fn with_name_prefix(prefix: &OsStr, bsp: Option<&Bsp>) -> Option<PathBuf> {
    let for_bsp = bsp.map(|bsp| format!("-rtems{}-gcc", bsp.version));
    let endings = [Some("gcc"), Some("-gcc"), for_bsp.as_deref()];
    let mut endings = endings.into_iter().flatten();
    endings
        .find_map(|ending| find_program(&[prefix, ending.as_ref()].join(OsStr::new("")), &[]))
        .or_else(|| newest_rtems_compiler(prefix.to_str().filter(|_| bsp.is_none())?))
}

fn newest_rtems_compiler(arch: &str) -> Option<PathBuf> {
    let version = |path: &Path| {
        let name = path.file_name()?.to_str()?.strip_prefix(arch)?;
        let version = name.strip_prefix("-rtems")?.strip_suffix("-gcc")?;
        Some(rtems::version_order(version))
    };
    let programs = path_folders().into_iter().rev().flat_map(files_in);
    let versions = programs.filter_map(|path| Some((version(&path)?, path)));
    let newest = versions.max_by(|a, b| a.0.cmp(&b.0));
    newest.map(|(_, path)| path)
}

/// The board's compiler if `folders` hold it, else their native one, else their only cross compiler.
fn only_compiler(folders: &[PathBuf], fallback: Option<&str>) -> Option<PathBuf> {
    let names = fallback.map_or(vec!["gcc", "cc"], |name| vec![name]);
    let mut usual = names.into_iter();
    usual
        .find_map(|name| in_folders(name.as_ref(), folders))
        .or_else(|| {
            let files = folders.iter().flat_map(files_in);
            let mut compilers = files.filter(|path| path.to_string_lossy().ends_with("-gcc"));
            compilers.next().filter(|_| compilers.next().is_none())
        })
}

/// Looks in `folders`, then in PATH. A name found in PATH stays bare, as the user would type it.
fn find_program(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let path = Path::new(name);
    if path.components().count() > 1 {
        return is_program(path).then(|| path.into());
    }
    in_folders(name, folders).or_else(|| in_path(name).map(|_| path.into()))
}

pub fn in_path(name: &OsStr) -> Option<PathBuf> {
    in_folders(name, &path_folders())
}

fn in_folders(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let mut paths = folders.iter().map(|folder| folder.join(name));
    paths.find(|path| is_program(path))
}

fn path_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn files_in(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn is_program(path: &Path) -> bool {
    let suffixed = [path.as_os_str(), env::consts::EXE_SUFFIX.as_ref()].join(OsStr::new(""));
    path.is_file() || Path::new(&suffixed).is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A folder whose name has a space, holding empty files.
    fn tools(names: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let root = tempfile::tempdir().unwrap();
        let prefix = root.path().join("my tools");
        fs::create_dir_all(prefix.join("bin")).unwrap();
        for name in names {
            fs::write(prefix.join("bin").join(name), "").unwrap();
        }
        (root, prefix)
    }

    fn placed(text: impl Into<OsString>) -> Option<Placed<OsString>> {
        Some(text.into().into())
    }

    #[test]
    fn a_prefix_is_a_folder_or_the_start_of_a_name() {
        let (_root, prefix) = tools(&["m68k-elf-gcc", "m68k-elf-ld"]);
        for ending in ["", "bin", "bin/m68k-elf", "bin/m68k-elf-"] {
            let options = Options {
                exec_prefix: placed(prefix.join(ending)),
                ..Options::default()
            };
            let toolchain = Toolchain::choose(&options, None).unwrap();
            assert_eq!(toolchain.compiler.program, prefix.join("bin/m68k-elf-gcc"));
        }
    }

    #[test]
    fn the_compiler_is_also_the_linker_and_may_carry_arguments() {
        let (_root, prefix) = tools(&["cache", "link"]);
        let mut options = Options {
            exec_prefix: placed(&prefix),
            compiler: placed("cache gcc -m32"),
            ..Options::default()
        };
        let toolchain = Toolchain::choose(&options, None).unwrap();
        assert_eq!(toolchain.linker.program, prefix.join("bin/cache"));
        assert_eq!(toolchain.linker.arguments, ["gcc", "-m32"]);

        options.linker = placed(prefix.join("bin/link"));
        let toolchain = Toolchain::choose(&options, None).unwrap();
        assert_eq!(toolchain.linker, prefix.join("bin/link").into());
    }
}
