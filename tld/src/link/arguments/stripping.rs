//! The same link with its symbols and DWARF kept, which is what functions are found by.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Arguments, Role};

/// The linker's options that leave out symbols or DWARF, and nothing that is loaded.
const STRIPPING: [&str; 6] = [
    "-s",
    "--strip-all",
    "-S",
    "--strip-debug",
    "-x",
    "--discard-all",
];

fn strips(option: &[u8]) -> bool {
    STRIPPING.iter().any(|known| known.as_bytes() == option)
        || option.starts_with(b"--retain-symbols-file=")
}

impl Arguments {
    /// `None` if they strip nothing.
    pub fn unstripped(&self) -> Option<Self> {
        let mut kept = Self {
            words: Vec::new(),
            ..self.clone()
        };
        let mut has_changed = false;
        for word in &self.words {
            let (text, mut new) = (word.text.as_bytes(), Some(word.clone()));
            if kept
                .words
                .last()
                .is_some_and(|last| last.text == "-Xlinker")
                && strips(text)
            {
                kept.words.pop();
                new = None;
            } else if let (Role::Option, Some(list)) = (word.role, text.strip_prefix(b"-Wl,")) {
                let others: Vec<_> = list
                    .split(|&byte| byte == b',')
                    .filter(|option| !strips(option))
                    .collect();
                let text = [&b"-Wl"[..]]
                    .iter()
                    .chain(&others)
                    .copied()
                    .collect::<Vec<_>>()
                    .join(&b',');
                new = new.filter(|_| !others.is_empty());
                new.iter_mut()
                    .for_each(|new| new.text = OsStr::from_bytes(&text).into());
            } else if word.role == Role::Option
                && (text == b"-s" || (self.is_direct && strips(text)))
            {
                new = None;
            }
            if new.as_ref().is_none_or(|new| new.text != word.text) {
                (kept.edited[word.given], has_changed) = (true, true);
            }
            kept.words.extend(new);
        }
        has_changed.then_some(kept)
    }
}
