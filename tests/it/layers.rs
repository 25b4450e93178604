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
    ("target", &["arch", "config", "program"]),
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
    ("export", &["decode"]),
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
