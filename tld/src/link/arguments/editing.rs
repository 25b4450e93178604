//! Changes to the linker's arguments. Those that stay keep their spelling and their order.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::{Arguments, Kind, Role, Word, kind_of};
use crate::error::Result;
use crate::link::inputs::is_same_file;
use crate::link::response_file;
use crate::link::scratch::Scratch;

const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "i", "ii", "cc", "cpp", "cxx", "c++", "C", "s", "S", "sx",
];

/// More arguments of our own than this go in an `@file`.
const MAX_ADDED: usize = 200;

impl Arguments {
    /// The files that a driver compiles before it links, each with the `-x` that it needs. Those
    /// are taken off the line, as objects are to replace the files.
    pub fn take_sources(&mut self) -> Vec<(PathBuf, OsString)> {
        let (mut sources, mut language) = (Vec::new(), OsString::from("none"));
        for index in (0..self.words.len()).filter(|_| !self.is_direct) {
            let follows_option = index > 0 && self.words[index - 1].role == Role::Option;
            let is_language = follows_option && self.words[index - 1].text == "-x";
            let word = &mut self.words[index];
            match (word.role, word.text.as_bytes()) {
                (Role::Value, _) if is_language => {
                    language = std::mem::replace(&mut word.text, "none".into());
                    self.edited[word.given] = true;
                }
                (Role::Option, [b'-', b'x', name @ ..]) if !name.is_empty() => {
                    language = OsStr::from_bytes(name).into();
                    word.text = "-xnone".into();
                    self.edited[word.given] = true;
                }
                (Role::File, _) => {
                    let path = PathBuf::from(&word.text);
                    let extension = path.extension().and_then(OsStr::to_str);
                    if language != "none"
                        || extension.is_some_and(|found| SOURCE_EXTENSIONS.contains(&found))
                    {
                        sources.push((path, OsString::from_iter(["-x".as_ref(), &*language])));
                    }
                }
                _ => {}
            }
        }
        sources
    }

    /// Has the link write `path` in place of its output.
    pub fn write_to(&mut self, path: &Path) {
        let [option, past_driver] = ["-o", "-Xlinker"].map(OsString::from);
        let last = self
            .words
            .windows(2)
            .rposition(|pair| pair[0].text == option && pair[1].role == Role::Value);
        match (self.output_past_driver(), last) {
            (Some(_), _) => {
                self.append(vec![past_driver.clone(), option, past_driver, path.into()])
            }
            // A wrapper of the linker may read only the first `-o`.
            (None, Some(index)) if self.words[index + 1].text == self.output() => {
                self.words[index + 1].text = path.into();
                self.edited[self.words[index + 1].given] = true;
            }
            (None, _) => self.append(vec![option, path.into()]),
        }
    }

    pub fn names_file(&self, path: &Path) -> bool {
        (0..self.words.len()).any(|index| self.with_file_replaced(index, path, path).is_some())
    }

    /// Puts `new` wherever the file or script `old` is named.
    pub fn replace_file(&mut self, old: &Path, new: &Path) {
        for index in (0..self.words.len()).rev() {
            if let Some(words) = self.with_file_replaced(index, old, new) {
                self.edited[self.words[index].given] = true;
                self.words.splice(index..=index, words);
            }
        }
    }

    /// What takes the place of the word at `index`, if it names `old`.
    fn with_file_replaced(&self, index: usize, old: &Path, new: &Path) -> Option<Vec<Word>> {
        let replaced = |text: &[u8]| {
            let names_it = |start: &&str| {
                text.strip_prefix(start.as_bytes())
                    .is_some_and(|rest| is_same_file(OsStr::from_bytes(rest).as_ref(), old))
            };
            let start = ["", "-T", "--script="].into_iter().find(names_it)?;
            Some([start.as_bytes(), new.as_os_str().as_bytes()].concat())
        };
        let Word { text, role, given } = &self.words[index];
        let word = |role, text| Word {
            text: OsString::from_vec(text),
            role,
            given: *given,
        };
        let takes_file = || {
            ["-T", "--script", "-Xlinker"]
                .iter()
                .any(|name| index > 0 && self.words[index - 1].text == *name)
        };
        let parts = text.as_bytes().split(|&byte| byte == b',');
        Some(match role {
            Role::Value if !takes_file() => return None,
            Role::Option if text.as_bytes().starts_with(b"-Wl,") => {
                parts.clone().find_map(replaced)?;
                let parts = parts.map(|part| replaced(part).unwrap_or(part.into()));
                if new.as_os_str().as_bytes().contains(&b',') {
                    // The driver would split the path there.
                    let pass = |part| {
                        [
                            word(Role::Option, "-Xlinker".into()),
                            word(Role::Value, part),
                        ]
                    };
                    parts.skip(1).flat_map(pass).collect()
                } else {
                    vec![word(*role, parts.collect::<Vec<_>>().join(&b','))]
                }
            }
            _ => vec![word(*role, replaced(text.as_bytes())?)],
        })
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
        self.insert(position, objects.iter().map(OsString::from).collect());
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
