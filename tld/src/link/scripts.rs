//! Keeps linker scripts pointing at the files that they name, once those are replaced by copies.

use std::path::{Component, Path};

use super::arguments::Arguments;
use super::redirect::Copy;
use super::scratch::{self, Scratch};
use crate::error::Result;
use crate::program::ObjectFile;

/// Replaces each script on the command line that names a copied file with one that names the copy.
pub fn follow_copies(copies: &[Copy], arguments: &mut Arguments, scratch: &Scratch) -> Result<()> {
    let names: Vec<_> = copies
        .iter()
        .filter_map(|copy| Some((copy.original.to_str()?, copy.path.to_str()?)))
        .collect();
    for script in arguments.scripts().iter().filter(|_| !names.is_empty()) {
        // One that is not found here is found along the search path, and so is a library's own.
        let file = ObjectFile::open(script).ok();
        let Some(file) = file.filter(|file| !file.bytes().contains(&0)) else {
            continue;
        };
        let text = String::from_utf8_lossy(file.bytes());
        let changed = rename(&text, &names);
        if changed != text {
            let copy = scratch.unique(script.file_name().unwrap_or_default())?;
            scratch::write(&copy, changed)?;
            arguments.replace_file(script, &copy);
        }
    }
    Ok(())
}

/// `names` pairs each original's path with its copy's, which ends in the same way.
fn rename(script: &str, names: &[(&str, &str)]) -> String {
    let ends_word = |letter: char| letter.is_whitespace() || "(){},:;\"".contains(letter);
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
