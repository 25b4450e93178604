//! The linker's arguments. They are understood only as far as needed, and passed on as they came.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::response_file;
use super::scratch::Scratch;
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

const SOURCE_EXTENSIONS: &[&str] = &["c", "i", "cc", "cpp", "cxx", "c++", "C", "s", "S"];
/// More arguments of our own than this go in an `@file`.
const MAX_ADDED: usize = 200;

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
        let is_direct = name
            .split(['-', '.'])
            .any(|part| matches!(part, "ld" | "lld" | "gold" | "mold"));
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

    /// The last arguments of a link that is to write `path` in place of its output.
    pub fn writing_to<'a>(&self, path: &'a Path) -> Vec<&'a OsStr> {
        let [option, past_driver] = ["-o", "-Xlinker"].map(OsStr::new);
        match self.output_past_driver() {
            Some(_) => vec![past_driver, option, past_driver, path.as_ref()],
            None => vec![option, path.as_ref()],
        }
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
            ["-o", "-l", "-L", "-T", "-Wl,", "-Xlinker", "-fuse-ld="]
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

    /// The C, C++ and assembly files, which a driver compiles before it links.
    pub fn sources(&self) -> Vec<PathBuf> {
        let files = self
            .words
            .iter()
            .filter(|word| word.role == Role::File && !self.is_direct);
        let is_source = |path: &PathBuf| {
            path.extension()
                .is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|known| found == *known))
        };
        files
            .map(|word| PathBuf::from(&word.text))
            .filter(is_source)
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
        let for_driver = self.options().filter_map(|(option, value)| {
            value
                .or(Some(OsStr::from_bytes(option.as_bytes().get(2..)?)))
                .filter(|_| option.as_bytes().starts_with(b"-T"))
        });
        let implicit = (self.words.iter())
            .filter(|word| word.role == Role::File && kind_of(word.text.as_bytes()).is_none());
        for_driver
            .chain(self.linker_values(&["-T", "--script"]))
            .chain(implicit.map(|word| word.text.as_os_str()))
            .map(PathBuf::from)
            .collect()
    }

    pub fn names_file(&self, path: &Path) -> bool {
        (0..self.words.len()).any(|index| self.with_file_replaced(index, path, path).is_some())
    }

    /// Puts `new` wherever the file or script `old` is named.
    pub fn replace_file(&mut self, old: &Path, new: &Path) {
        for index in 0..self.words.len() {
            if let Some(text) = self.with_file_replaced(index, old, new) {
                self.words[index].text = text;
                self.edited[self.words[index].given] = true;
            }
        }
    }

    fn with_file_replaced(&self, index: usize, old: &Path, new: &Path) -> Option<OsString> {
        let replaced = |text: &[u8]| {
            let names_it = |start: &&str| {
                text.strip_prefix(start.as_bytes())
                    .is_some_and(|rest| Path::new(OsStr::from_bytes(rest)) == old)
            };
            let start = ["", "-T", "--script="].into_iter().find(names_it)?;
            Some([start.as_bytes(), new.as_os_str().as_bytes()].concat())
        };
        let Word { text, role, .. } = &self.words[index];
        let takes_file = || {
            ["-T", "--script", "-Xlinker"]
                .iter()
                .any(|name| index > 0 && self.words[index - 1].text == *name)
        };
        let parts = text.as_bytes().split(|&byte| byte == b',');
        let text = match role {
            Role::Value if !takes_file() => return None,
            Role::Option if text.as_bytes().starts_with(b"-Wl,") => {
                parts.clone().find_map(replaced)?;
                parts
                    .map(|part| replaced(part).unwrap_or(part.into()))
                    .collect::<Vec<_>>()
                    .join(&b',')
            }
            _ => replaced(text.as_bytes())?,
        };
        Some(OsString::from_vec(text))
    }

    /// Puts `new` in the place of any `-lNAME` that stands for the archive `old`.
    pub fn replace_library(&mut self, old: &Path, new: &Path) {
        let name = old
            .file_stem()
            .and_then(|stem| stem.as_bytes().strip_prefix(b"lib"));
        for word in &mut self.words {
            if name.is_some() && word.text.as_bytes().strip_prefix(b"-l") == name {
                word.text = new.into();
                self.edited[word.given] = true;
            }
        }
    }

    /// Adds objects after the program's own, whose order a linker script may rely on, and before
    /// the archives that they need.
    pub fn add_objects(&mut self, objects: &[PathBuf]) {
        let mut after_object = None;
        let mut before_library = self.words.len();
        for (index, word) in self.words.iter().enumerate() {
            let text = word.text.as_bytes();
            let is_passed = index > 0 && self.words[index - 1].text == "-Xlinker";
            let kind = match (word.role, text.strip_prefix(b"-Wl,")) {
                (Role::Option, Some(list)) => list.split(|&byte| byte == b',').map(kind_of).max(),
                (Role::Value, _) if !is_passed => None,
                // A script can name archives. Before the objects, it may be an option's value.
                (Role::File, _) if after_object.is_some() => {
                    Some(kind_of(text).or(Some(Kind::Library)))
                }
                _ => Some(kind_of(text)),
            };
            match kind.flatten() {
                Some(Kind::Object) => after_object = Some(index + 1),
                Some(Kind::Library) => {
                    before_library = index - usize::from(is_passed);
                    break;
                }
                None => {}
            }
        }
        let position = after_object.unwrap_or(before_library);
        let sets_language = self
            .options()
            .any(|(option, _)| option.as_bytes().starts_with(b"-x"))
            && !self.is_direct;
        let reset = sets_language.then(|| "-xnone".into());
        self.insert(
            position,
            reset
                .into_iter()
                .chain(objects.iter().map(OsString::from))
                .collect(),
        );
    }

    /// Adds options before all others, except the one that `rust-lld` needs first.
    pub fn prepend(&mut self, options: Vec<OsString>) {
        let has_flavor = self
            .words
            .first()
            .is_some_and(|word| word.text == "-flavor");
        self.insert(
            if has_flavor {
                2.min(self.words.len())
            } else {
                0
            },
            options,
        );
    }

    pub fn append(&mut self, options: Vec<OsString>) {
        self.insert(self.words.len(), options);
    }

    fn insert(&mut self, position: usize, texts: Vec<OsString>) {
        let neighbours = position
            .checked_sub(1)
            .and_then(|before| self.words.get(before..=position));
        let given = match neighbours {
            Some([before, after]) if before.given == after.given => before.given,
            _ => {
                self.given.push(if texts.len() > MAX_ADDED {
                    "@".into()
                } else {
                    OsString::new()
                });
                self.edited.push(true);
                self.given.len() - 1
            }
        };
        self.edited[given] = true;
        let words = texts.into_iter().map(|text| Word {
            text,
            role: Role::Value,
            given,
        });
        self.words.splice(position..position, words);
    }

    /// What to run the linker with. An `@file` whose words have changed is replaced by a new one.
    pub fn command_line(&self, scratch: &Scratch) -> Result<Vec<OsString>> {
        let mut line = Vec::new();
        for group in self.words.chunk_by(|one, next| one.given == next.given) {
            let index = group[0].given;
            let texts: Vec<_> = group.iter().map(|word| word.text.clone()).collect();
            if !self.edited[index] {
                line.push(self.given[index].clone());
            } else if response_file::is_named_in(&self.given[index]) {
                line.push(response_file::write(&scratch.unique("arguments")?, &texts)?);
            } else {
                line.extend(texts);
            }
        }
        Ok(line)
    }
}
