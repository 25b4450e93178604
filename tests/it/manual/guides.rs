//! Each guide, followed as a reader would: its files are written, its commands run in one shell, and
//! what it shows must be printed.

use std::env;
use std::fs;

use super::Shell;
use crate::support::{Running, repository};

const END_OF_BLOCK: &str = "-- end of block --";

/// A line without what differs from run to run: its times, shares, addresses and records' numbers.
fn steady_words(line: &str) -> Vec<String> {
    let is_unit = |word: &str| ["ns", "us", "ms", "s"].contains(&word.trim_end_matches([',', '.']));
    let is_figure =
        |word: &str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let without_addresses = |word: &str| {
        let mut parts = word.split("0x");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| {
            text + "0x" + part.trim_start_matches(|c: char| c.is_ascii_hexdigit())
        })
    };
    let mut words: Vec<_> = line.split_whitespace().collect();
    words
        .dedup_by(|next, word| *word == "record" && next.starts_with(|c: char| c.is_ascii_digit()));
    let followers = words.iter().skip(1).chain(&[""]);
    (words.iter().zip(followers))
        .filter(|(word, next)| !is_unit(word) && !is_unit(next) && !is_figure(word))
        .map(|(word, _)| without_addresses(word))
        .collect()
}

/// A fence names its language, and then the file that it is, if any. Only `sh` is run.
fn follow(guide: &str, mut shell: Shell) {
    let text = fs::read_to_string(repository("docs/guides").join(guide)).unwrap();
    let (mut script, mut shown) = ("exec 2>&1; top=$PWD\n".to_owned(), Vec::new());
    for block in text.split("```").skip(1).step_by(2) {
        let (fence, body) = block.split_once('\n').unwrap();
        match fence.split_once(' ') {
            Some((_, file)) => {
                script +=
                    &format!("install -Dm644 /dev/stdin \"$top/{file}\" <<'FILE'\n{body}FILE\n")
            }
            None if fence == "sh" => {
                script += &format!("{body}echo '{END_OF_BLOCK}'\n");
                shown.push(Vec::new());
            }
            None if fence == "text" => shown.last_mut().unwrap().extend(body.lines()),
            None => {}
        }
    }
    assert!(shown.iter().any(|lines| !lines.is_empty()));
    let output = shell.command.arg(script).succeeds().stdout;
    for (printed, shown) in output.split(END_OF_BLOCK).zip(shown) {
        let mut lines = printed.lines().map(steady_words);
        for line in shown.iter().filter(|line| line.trim() != "...") {
            let wanted = steady_words(line);
            assert!(
                lines.any(|line| line == wanted),
                "{guide} shows\n{line}\nbut its commands print\n{printed}"
            );
        }
    }
}

#[test]
fn bare_metal_c() {
    follow("bare-metal.md", Shell::new());
}

#[test]
fn freertos() {
    follow("freertos.md", Shell::new());
}

#[test]
fn rust() {
    let mut shell = Shell::new();
    crate::cargo::share_builds(&mut shell.command);
    follow("rust.md", shell);
}

#[test]
#[ignore = "needs TLD_RTEMS_PREFIX"]
fn rtems() {
    let mut shell = Shell::new();
    let prefix = env::var_os("TLD_RTEMS_PREFIX").expect("TLD_RTEMS_PREFIX is not set");
    shell.command.env("RTEMS", prefix);
    follow("rtems.md", shell);
}
