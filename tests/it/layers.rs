//! Each module may use only those below it, which keeps the linking half and the reading half apart.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

const SHARED: &[&str] = &["error", "mangling", "schema", "select"];

/// A folder of `tld/src`, and what it may use besides itself and [`SHARED`].
const LAYERS: &[(&str, &[&str])] = &[
    ("config", &["query"]),
    ("abi", &[]),
    ("arch", &["abi", "patch"]),
    ("program", &["abi", "arch"]),
    ("users_c", &["abi", "config", "program"]),
    ("os", &["arch", "config", "program", "target"]),
    ("target", &["arch", "config", "program", "os"]),
    (
        "plan",
        &[
            "abi", "arch", "config", "program", "users_c", "target", "os", "query", "patch",
        ],
    ),
    (
        "generate",
        &[
            "abi", "arch", "config", "program", "users_c", "target", "os", "plan", "query", "patch",
        ],
    ),
    (
        "link",
        &[
            "arch", "config", "program", "users_c", "target", "os", "plan", "generate", "patch",
        ],
    ),
    ("cargo", &["arch", "config", "program", "target", "link"]),
    ("decode", &[]),
    ("analysis", &["decode"]),
    ("export", &["analysis", "decode"]),
    ("query/host", &["query", "decode", "export"]),
    ("query", &[]),
    ("capture", &["arch", "decode", "program", "target"]),
];

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn modules_use_only_the_layers_below_them() {
    let root = repository("tld/src");
    let mut checked = 0;
    for path in files(&root) {
        let Some((layer, below)) = LAYERS
            .iter()
            .find(|(layer, _)| path.starts_with(root.join(layer)))
        else {
            continue;
        };
        let text = fs::read_to_string(&path).unwrap();
        for rest in text.split("crate::").skip(1) {
            let module = rest
                .split(|letter: char| !letter.is_ascii_lowercase() && letter != '_')
                .next()
                .unwrap();
            let is_allowed =
                module == *layer || below.contains(&module) || SHARED.contains(&module);
            assert!(is_allowed, "{} uses `{module}`", path.display());
            checked += 1;
        }
    }
    assert!(checked > 100);
}

/// Fails if a line of `tld/src` outside `home` and outside tests has one of the `words`.
fn assert_named_only_in(home: &str, words: &[&str]) {
    let root = repository("tld/src");
    let names_one = |line: &str| {
        let line = line.to_ascii_lowercase();
        words.iter().any(|word| {
            let mut places = line.match_indices(word);
            let is_letter = |letter: char| letter.is_ascii_alphabetic();
            places.any(|(at, _)| {
                !line[..at].ends_with(is_letter) && !line[at + word.len()..].starts_with(is_letter)
            })
        })
    };
    let (mut at_home, mut elsewhere) = (0, Vec::new());
    for path in files(&root) {
        let name = path.strip_prefix(&root).unwrap();
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = (1..).zip(code.lines()).filter(|(_, line)| names_one(line));
        if name.starts_with(home) {
            at_home += lines.count();
        } else if !name.with_extension("").iter().any(|part| part == "tests") {
            elsewhere
                .extend(lines.map(|(number, line)| format!("{}:{number}: {line}", name.display())));
        }
    }
    assert!(at_home > 0);
    assert!(elsewhere.is_empty(), "{}", elsewhere.join("\n"));
}

#[test]
fn only_arch_names_a_cpu_and_nothing_names_a_board() {
    let cpus = [
        "arm", "cortex", "thumb", "riscv", "risc-v", "rv32", "rv64", "sparc", "leon", "x86",
        "aarch64", "powerpc", "mps2",
    ];
    assert_named_only_in("arch", &cpus);
}

#[test]
fn only_os_switches_on_the_system() {
    assert_named_only_in("os", &["system::linux", "system::bare", "system::rtems"]);
}
