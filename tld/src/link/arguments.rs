//! The linker's arguments. They are understood only as far as needed, and passed on as they came.

mod editing;
mod stripping;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::response_file;
use crate::error::Result;

/// Options of a compiler driver or a linker whose value is the next argument.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "-o", "-l", "-L", "-T", "-I", "-u", "-e", "-z", "-m", "-h", "-y", "-R", "-Map", "-mllvm", "--sysroot",
    "-flavor", "-plugin", "-soname", "-rpath", "-rpath-link", "-dynamic-linker", "--script", "--wrap",
    "--defsym", "--entry", "--undefined", "--version-script", "--output", "--just-symbols", "--library",
    "--in-implib", "--out-implib",
];

/// Those that a linker lacks, or takes without a value.
#[rustfmt::skip]
const WITH_VALUE_FOR_DRIVER: &[&str] = &[
    "-B", "-D", "-U", "-x", "-MF", "-MT", "-MQ", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang",
    "-specs", "--specs", "-target", "--param", "-isystem", "-iquote", "-idirafter", "-include", "-imacros",
];

/// How the options start that bear on compiling C for this program.
#[rustfmt::skip]
const FOR_COMPILING: &[&str] = &[
    "-m", "-B", "-I", "-D", "-U", "-qrtems", "-specs", "--specs", "--sysroot", "-target", "--target=",
    "-isystem", "-iquote", "-idirafter", "-fpic", "-fPIC", "-fpie", "-fPIE", "-fshort-", "-fno-short-", "-ffixed-",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Option,
    /// The value of the option before it.
    Value,
    File,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Object,
    Library,
}

/// What a linker's argument stands for, as far as its name tells.
fn kind_of(text: &[u8]) -> Option<Kind> {
    if text.starts_with(b"-") {
        let is_library = text.starts_with(b"-l") || text.starts_with(b"--library=");
        return (is_library || text == b"--library").then_some(Kind::Library);
    }
    match Path::new(OsStr::from_bytes(text)).extension()?.as_bytes() {
        b"o" | b"obj" => Some(Kind::Object),
        b"a" | b"rlib" | b"lib" | b"so" => Some(Kind::Library),
        _ => None,
    }
}

#[derive(Clone)]
struct Word {
    text: OsString,
    role: Role,
    /// The argument that it came from, which may be an `@file`.
    given: usize,
}

#[derive(Clone)]
pub struct Arguments {
    given: Vec<OsString>,
    /// Whether each given argument's words have changed.
    edited: Vec<bool>,
    words: Vec<Word>,
    /// Whether they are for a linker itself, and not for a compiler driver.
    pub is_direct: bool,
}

impl Arguments {
    pub fn parse(given: Vec<OsString>, linker: &Path) -> Result<Self> {
        let name = linker.file_name().unwrap_or_default().to_string_lossy();
        let is_linker = |part| matches!(part, "ld" | "lld" | "gold" | "mold");
        // No compiler takes `-flavor`, which is how rustc starts lld and what stands in for it.
        let is_direct = name.split(['-', '.']).any(is_linker)
            || given.first().is_some_and(|first| first == "-flavor");
        let for_driver = WITH_VALUE_FOR_DRIVER.iter().filter(|_| !is_direct);
        let takes_value = |word: &Word| {
            let mut names = WITH_VALUE.iter().chain(for_driver.clone());
            word.role == Role::Option && names.any(|name| word.text == *name)
        };
        let mut words: Vec<Word> = Vec::new();
        for (index, argument) in given.iter().enumerate() {
            for text in response_file::expand(argument)? {
                let role = match text.as_bytes() {
                    _ if words.last().is_some_and(takes_value) => Role::Value,
                    [b'-', _, ..] => Role::Option,
                    _ => Role::File,
                };
                words.push(Word {
                    text,
                    role,
                    given: index,
                });
            }
        }
        Ok(Self {
            edited: vec![false; given.len()],
            given,
            words,
            is_direct,
        })
    }

    /// Every argument, with each `@file` read.
    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        self.words.iter().map(|word| word.text.as_os_str())
    }

    /// Each option, with its value if that is the next argument.
    fn options(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        let options = self
            .words
            .iter()
            .enumerate()
            .filter(|(_, word)| word.role == Role::Option);
        options.map(|(index, word)| {
            let value = self
                .words
                .get(index + 1)
                .filter(|next| next.role == Role::Value);
            (
                word.text.as_os_str(),
                value.map(|value| value.text.as_os_str()),
            )
        })
    }

    /// What reaches the linker itself, with `-Wl,` and `-Xlinker` undone.
    pub fn linker_words(&self) -> Vec<&OsStr> {
        let mut words = Vec::new();
        for (option, value) in self.options() {
            match option.as_bytes().strip_prefix(b"-Wl,") {
                Some(list) => words.extend(list.split(|&byte| byte == b',').map(OsStr::from_bytes)),
                None if option == "-Xlinker" => words.extend(value),
                None if self.is_direct => words.extend([option].into_iter().chain(value)),
                None => {}
            }
        }
        words
    }

    /// An option for the linker itself, in the form that this command takes.
    pub fn for_linker(&self, option: &str) -> OsString {
        if self.is_direct {
            option.into()
        } else {
            format!("-Wl,{option}").into()
        }
    }

    pub fn output(&self) -> PathBuf {
        let outputs = self
            .options()
            .filter_map(|(option, value)| match option.as_bytes() {
                b"-o" | b"--output" => value,
                other => other
                    .strip_prefix(b"--output=")
                    .or(other.strip_prefix(b"-o"))
                    .map(OsStr::from_bytes),
            });
        let output = self.output_past_driver().or(outputs.last());
        output.unwrap_or("a.out".as_ref()).into()
    }

    /// What `-Wl,-o` names, which wins over the driver's own `-o`.
    fn output_past_driver(&self) -> Option<&OsStr> {
        let named = self.linker_values(&["-o", "--output"]).pop();
        named.filter(|_| !self.is_direct)
    }

    /// Whether the linker itself is given an option that is one of these, or one with `=VALUE`.
    pub fn tells_linker(&self, names: &[&str]) -> bool {
        self.linker_words().iter().any(|word| {
            let name = word.as_bytes().split(|&byte| byte == b'=').next();
            names.iter().any(|known| name == Some(known.as_bytes()))
        })
    }

    /// Whether it makes no program yet, as when `tld ... --` stands in for `CC` or `LD`.
    pub fn stops_early(&self) -> bool {
        let stops = |option: &OsStr| ["-c", "-S", "-E", "-r"].iter().any(|stop| option == *stop);
        !self.is_direct && self.options().any(|(option, _)| stops(option))
            || self.tells_linker(&["-r", "--relocatable", "-i", "-Ur"])
    }

    /// The options that C for this program must be compiled with too.
    pub fn compiler_flags(&self) -> Vec<OsString> {
        let matters = |option: &OsStr| {
            FOR_COMPILING
                .iter()
                .any(|start| option.as_bytes().starts_with(start.as_bytes()))
        };
        self.collect_options(|option| !self.is_direct && matters(option))
    }

    /// The options that the driver would compile a source file among the arguments with.
    pub fn source_flags(&self) -> Vec<OsString> {
        let is_for_link = |option: &OsStr| {
            [
                "-o",
                "-x",
                "-l",
                "-L",
                "-T",
                "-Wl,",
                "-Xlinker",
                "-fuse-ld=",
            ]
            .iter()
            .any(|start| option.as_bytes().starts_with(start.as_bytes()))
        };
        self.collect_options(|option| !is_for_link(option))
    }

    fn collect_options(&self, wanted: impl Fn(&OsStr) -> bool) -> Vec<OsString> {
        let options = self.options().filter(|(option, _)| wanted(option));
        options
            .flat_map(|(option, value)| [Some(option), value])
            .flatten()
            .map(OsStr::to_owned)
            .collect()
    }

    /// The values of an option for the linker itself, in any of its forms.
    fn linker_values(&self, names: &[&str]) -> Vec<&OsStr> {
        let words = self.linker_words();
        let value = |(index, word): (usize, &&'_ OsStr)| {
            names.iter().find_map(
                |name| match word.as_bytes().strip_prefix(name.as_bytes())? {
                    [] => Some((index + 1, 0)),
                    [b'=', ..] => Some((index, name.len() + 1)),
                    _ => (name.len() == 2).then_some((index, name.len())),
                },
            )
        };
        let places = words.iter().enumerate().filter_map(value);
        places
            .filter_map(|(index, start)| {
                Some(OsStr::from_bytes(&words.get(index)?.as_bytes()[start..]))
            })
            .collect()
    }

    /// Where the linker is to list its inputs, as CMake has it do.
    pub fn dependency_file(&self) -> Option<&Path> {
        self.linker_values(&["--dependency-file"])
            .pop()
            .map(Path::new)
    }

    /// Where the linker is to write its map.
    pub fn map_file(&self) -> Option<&Path> {
        self.linker_values(&["-Map", "--Map"]).pop().map(Path::new)
    }

    /// The symbols that already have a `--wrap`.
    pub fn wrapped(&self) -> BTreeSet<String> {
        let symbols = self.linker_values(&["--wrap", "-wrap"]).into_iter();
        symbols
            .map(|symbol| symbol.to_string_lossy().into())
            .collect()
    }

    /// For each value that `--defsym` gives, the symbols that get it.
    pub fn renamed(&self) -> BTreeMap<String, Vec<String>> {
        let mut renamed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for definition in self.linker_values(&["--defsym", "-defsym"]) {
            if let Some((name, value)) = definition.to_string_lossy().split_once('=') {
                renamed
                    .entry(value.trim().into())
                    .or_default()
                    .push(name.trim().into());
            }
        }
        renamed
    }

    /// The linker scripts that options name, and the other files that are not named as code is.
    pub fn scripts(&self) -> BTreeSet<PathBuf> {
        let implicit = (self.words.iter())
            .filter(|word| word.role == Role::File && kind_of(word.text.as_bytes()).is_none());
        let implicit = implicit.map(|word| PathBuf::from(&word.text));
        self.paths(["-T", "--script"]).chain(implicit).collect()
    }

    /// The folders in which the linker looks for scripts.
    pub fn search_path(&self) -> Vec<PathBuf> {
        self.paths(["-L", "--library-path"]).collect()
    }

    /// The values of an option that a driver takes in its short form, and a linker in both.
    fn paths(&self, names: [&'static str; 2]) -> impl Iterator<Item = PathBuf> {
        let for_driver = self.options().filter_map(move |(option, value)| {
            let attached = option.as_bytes().strip_prefix(names[0].as_bytes())?;
            Some(value.unwrap_or(OsStr::from_bytes(attached)))
        });
        for_driver
            .chain(self.linker_values(&names))
            .map(PathBuf::from)
    }
}
