//! Keeps linker scripts pointing at the files that they name, once those are replaced by copies.

use std::path::{Component, Path, PathBuf};

use super::arguments::Arguments;
use super::scratch::{self, Scratch};
use crate::error::Result;
use crate::program::ObjectFile;

/// Replaces each script on the command line that names a copied file with one that names the copy.
/// `names` pairs each original's path with its copy's.
pub fn follow_copies(
    names: Vec<(&str, &str)>,
    arguments: &mut Arguments,
    scratch: &Scratch,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let scripts = Scripts {
        names,
        folders: arguments.search_path(),
        scratch,
    };
    for script in &arguments.scripts() {
        if let Some(copy) = scripts.adjusted(script, &[])? {
            arguments.replace_file(script, &copy);
        }
    }
    Ok(())
}

struct Scripts<'a> {
    names: Vec<(&'a str, &'a str)>,
    folders: Vec<PathBuf>,
    scratch: &'a Scratch,
}

impl Scripts<'_> {
    /// A copy of the script, if it or one that it includes has to change. `outer` include this one.
    fn adjusted(&self, name: &Path, outer: &[&Path]) -> Result<Option<PathBuf>> {
        let elsewhere = self.folders.iter().map(|folder| folder.join(name));
        let mut places = [name.to_owned()].into_iter().chain(elsewhere);
        let file = places.find_map(|path| ObjectFile::open(&path).ok());
        let Some(file) = file.filter(|file| !outer.contains(&name) && !file.bytes().contains(&0))
        else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(file.bytes());
        let mut words = text.split(ends_word).filter(|word| !word.is_empty());
        let mut included = Vec::new();
        while let Some(inner) = words
            .find(|&word| word == "INCLUDE")
            .and_then(|_| words.next())
        {
            let copy = self.adjusted(inner.as_ref(), &[outer, &[name]].concat())?;
            included.extend(copy.map(|copy| (inner, copy)));
        }
        let included = (included.iter()).filter_map(|(inner, copy)| Some((*inner, copy.to_str()?)));
        let changed = rename(
            &text,
            &Vec::from_iter(self.names.iter().copied().chain(included)),
        );
        if changed == text {
            return Ok(None);
        }
        let copy = self.scratch.unique(name.file_name().unwrap_or_default())?;
        scratch::write(&copy, changed).map(|()| Some(copy))
    }
}

fn ends_word(letter: char) -> bool {
    letter.is_whitespace() || "(){},:;\"".contains(letter)
}

/// `names` pairs each original's path with its copy's, which ends in the same way.
fn rename(script: &str, names: &[(&str, &str)]) -> String {
    let mut result = String::new();
    for piece in script.split_inclusive(ends_word) {
        let word = piece.strip_suffix(ends_word).unwrap_or(piece);
        let start = word.find(['*', '?', '[']).map(|wildcard| &word[..wildcard]);
        let matching = names.iter().find(|(original, _)| match start {
            Some(start) => start.contains(char::is_alphanumeric) && original.starts_with(start),
            None => parts(original).eq(parts(word)),
        });
        match (matching, start) {
            (None, _) => result += word,
            (Some(_), Some(_)) => result.extend(["*", word.trim_start_matches(['.', '/'])]),
            (Some((_, copy)), None) if result.ends_with('"') || !copy.contains(ends_word) => {
                result += copy
            }
            (Some((_, copy)), None) => result.extend(["\"", copy, "\""]),
        }
        result += &piece[word.len()..];
    }
    result
}

/// A linker may put `./` before a name that a script gave it.
fn parts(path: &str) -> impl Iterator<Item = Component<'_>> {
    Path::new(path)
        .components()
        .filter(|part| *part != Component::CurDir)
}

#[cfg(test)]
mod tests {
    use super::rename;

    #[test]
    fn only_names_that_would_miss_the_copy_change() {
        let names = [
            ("build/start.o", "/t/1/build/start.o"),
            ("libx.a", "/t/2/libx.a"),
            ("/lib/libc.a", "/t/3/lib/libc.a"),
        ];
        let script = "KEEP(build/start.o(.vectors)) build/*.o (.text*) *start.o(.a) libx.a:y.o(.b) other.o(*) /* c */";
        let expected = "KEEP(/t/1/build/start.o(.vectors)) *build/*.o (.text*) *start.o(.a) /t/2/libx.a:y.o(.b) other.o(*) /* c */";
        assert_eq!(rename(script, &names), expected);
    }
}
