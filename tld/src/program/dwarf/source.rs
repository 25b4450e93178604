//! Facts that DWARF lacks, looked up in the source file that it names if that is at hand.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use super::entries::Die;

/// No source file is larger, not even SQLite's.
const LARGEST: u64 = 64 << 20;

const NAKED: &[&str] = &["naked"];
const CONVENTIONS: &[&str] = &[
    "ms_abi",
    "pcs",
    "no_caller_saved_registers",
    "cmse_nonsecure_entry",
];

/// The files that have been read.
#[derive(Default)]
pub struct Sources(HashMap<PathBuf, Option<SourceFile>>);

#[derive(Default)]
pub struct Attributes {
    /// The most that a member is aligned to.
    pub pack: Option<u32>,
    pub align: Option<u32>,
}

struct SourceFile {
    /// Without comments, but with all its lines. Empty for C that says nothing of interest.
    code: String,
    /// The C declarations that are marked as naked or with a convention.
    marked: Vec<String>,
}

impl Sources {
    /// Whether a C function is declared `naked`.
    pub fn is_naked(&mut self, function: &Die<'_>) -> bool {
        self.is_marked(function, NAKED)
    }

    /// Whether it is declared with a calling convention, which GCC's DWARF does not show.
    pub fn has_own_convention(&mut self, function: &Die<'_>) -> bool {
        self.is_marked(function, CONVENTIONS)
    }

    fn is_marked(&mut self, function: &Die<'_>, marks: &[&str]) -> bool {
        let (Some(name), Some(file)) = (function.name(), self.file_of(function)) else {
            return false;
        };
        let declares_it = |declaration: &&String| words(declaration).any(|word| word == name);
        file.marked
            .iter()
            .filter(declares_it)
            .any(|declaration| has_mark(declaration, marks))
    }

    /// Whether a Rust function is declared with C's ABI. `None` if its declaration is not found.
    pub fn is_extern_c(&mut self, function: &Die<'_>) -> Option<bool> {
        let (before, after) = self
            .split_at(function)?
            .1
            .lines()
            .next()?
            .split_once("fn ")?;
        if words(after).next()? != function.name()? {
            return None;
        }
        let abi = before.rsplit_once("extern").map(|(_, abi)| abi.trim());
        Some(matches!(
            abi,
            Some("" | "\"C\"" | "\"C-unwind\"" | "\"system\"")
        ))
    }

    /// The attributes of a struct or union. Where they move no member nothing else shows them, yet
    /// they decide which registers it is passed in.
    pub fn attributes(&mut self, aggregate: &Die<'_>) -> Option<Attributes> {
        let (before, rest) = self.split_at(aggregate)?;
        let (mut depth, mut outside) = (0, String::new());
        for letter in rest.chars() {
            match letter {
                '{' => depth += 1,
                '}' => depth -= 1,
                ';' if depth <= 0 => break,
                _ if depth == 0 => outside.push(letter),
                _ => outside.push(' '),
            }
        }
        let is_packed = |word| {
            matches!(
                word,
                "__packed"
                    | "__packed__"
                    | "PACKED"
                    | "__PACKED"
                    | "__PACKED_STRUCT"
                    | "__PACKED_UNION"
            )
        };
        // One that follows a typedef's name belongs to that name only.
        let groups = outside
            .split("__attribute__")
            .skip(1)
            .filter_map(|rest| rest.split_once("))"));
        let lists: Vec<Vec<_>> = groups
            .filter(|(_, after)| {
                !after.trim_matches([')', ' ']).is_empty() || !outside.contains("typedef")
            })
            .map(|(list, _)| words(list).collect())
            .collect();
        let is_packed =
            words(&outside).any(is_packed) || lists.iter().any(|list| list.contains(&"packed"));
        let aligned = lists
            .iter()
            .flat_map(|list| list.windows(2))
            .find(|pair| pair[0].trim_matches('_') == "aligned");
        Some(Attributes {
            pack: if is_packed {
                Some(1)
            } else {
                pragma_pack(before)
            },
            align: aligned
                .and_then(|pair| pair[1].parse().ok())
                .filter(|align: &u32| align.is_power_of_two()),
        })
    }

    /// The code before the line that declares `entry`, and from that line on.
    fn split_at(&mut self, entry: &Die<'_>) -> Option<(&str, &str)> {
        let line = entry.number(gimli::DW_AT_decl_line)?.checked_sub(1)?;
        let code = &self.file_of(entry)?.code;
        Some(
            code.split_at(
                code.split_inclusive('\n')
                    .take(line as usize)
                    .map(str::len)
                    .sum(),
            ),
        )
    }

    fn file_of(&mut self, entry: &Die<'_>) -> Option<&SourceFile> {
        let read = |path: &PathBuf| {
            fs::metadata(path)
                .ok()
                .filter(|file| file.is_file() && file.len() < LARGEST)?;
            let bytes = fs::read(path).ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let has_any = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
            let code = if path.extension().is_some_and(|extension| extension == "rs") {
                text.to_string()
            } else if has_any(&[
                "__attribute__",
                "naked",
                "NAKED",
                "packed",
                "PACKED",
                "pragma pack",
            ]) {
                without_comments(&text)
            } else {
                String::new()
            };
            Some(SourceFile {
                marked: marked_declarations(&code),
                code,
            })
        };
        self.0
            .entry(path_of(entry)?)
            .or_insert_with_key(read)
            .as_ref()
    }
}

fn path_of(entry: &Die<'_>) -> Option<PathBuf> {
    let header = entry.unit.line_program.as_ref()?.header();
    let file = header.file(entry.number(gimli::DW_AT_decl_file)?)?;
    let mut path = PathBuf::from(&*entry.unit.comp_dir?.to_string_lossy());
    for part in file.directory(header).into_iter().chain([file.path_name()]) {
        path.push(
            &*entry
                .debug
                .dwarf
                .attr_string(entry.unit, part)
                .ok()?
                .to_string_lossy(),
        );
    }
    Some(path)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

fn without_comments(mut text: &str) -> String {
    let mut code = String::new();
    while let Some(slash) = text.find('/') {
        let (before, rest) = text.split_at(slash);
        code += before;
        let length = match rest.as_bytes().get(1) {
            Some(b'*') => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            Some(b'/') => rest.find('\n').unwrap_or(rest.len()),
            _ => 1,
        };
        code.push(' ');
        code.extend(rest[..length].matches('\n'));
        text = &rest[length..];
    }
    code + text
}

/// A mark counts in an attribute, or as a macro in capitals.
fn has_mark(declaration: &str, marks: &[&str]) -> bool {
    let lists = declaration
        .split("__attribute__")
        .skip(1)
        .filter_map(|rest| rest.split("))").next());
    let is_macro = |word: &&str| word.starts_with("__") || !word.contains(char::is_lowercase);
    let mut candidates = lists
        .flat_map(words)
        .chain(words(declaration).filter(is_macro));
    candidates.any(|word| {
        marks
            .iter()
            .any(|mark| word.trim_matches('_').eq_ignore_ascii_case(mark))
    })
}

fn marked_declarations(code: &str) -> Vec<String> {
    let lines = code
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let code = lines.collect::<Vec<_>>().join("\n");
    let is_marked =
        |declaration: &&str| has_mark(declaration, NAKED) || has_mark(declaration, CONVENTIONS);
    code.split([';', '{', '}'])
        .filter(is_marked)
        .map(str::to_owned)
        .collect()
}

/// The `#pragma pack` that is in force after `code`.
fn pragma_pack(code: &str) -> Option<u32> {
    let (mut current, mut saved) = (None, Vec::new());
    for line in code
        .lines()
        .filter(|line| line.trim_start().starts_with('#'))
    {
        let words: Vec<_> = words(line).collect();
        match words[..] {
            ["pragma", "pack", "push", ref rest @ ..] => {
                saved.push(current);
                current = rest.last().and_then(|size| size.parse().ok()).or(current);
            }
            ["pragma", "pack", "pop", ..] => current = saved.pop().flatten(),
            ["pragma", "pack", ref rest @ ..] => {
                current = rest.first().and_then(|size| size.parse().ok())
            }
            _ => {}
        }
    }
    current.filter(|size: &u32| size.is_power_of_two())
}
