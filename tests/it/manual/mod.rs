//! The manual against the product, so that they cannot drift apart.

mod guides;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::cargo::path_with_tld;
use crate::support::{Running, repository, tld};

/// As `tld --help` lists them.
fn verbs() -> Vec<String> {
    let help = tld().arg("--help").succeeds().stdout;
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let verbs: Vec<_> = names
        .filter(|&name| name != "help")
        .map(str::to_owned)
        .collect();
    assert!(verbs.contains(&"report".into()), "{help}");
    verbs
}

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["docs", "docs/guides"].map(|name| fs::read_dir(repository(name)).unwrap());
    let docs = folders.into_iter().flatten();
    let docs = docs.map(|file| file.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    paths.chain([repository("README.md")]).map(read).collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(str::to_owned)
        .collect()
}

/// A reader's shell, in a folder with the repository's examples and targets. It lacks only its script.
struct Shell {
    command: Command,
    _folder: TempDir,
}

impl Shell {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut copy = Command::new("tar");
        copy.args(["--create", "--exclude=build", "--exclude=target", "--file"]);
        let archive = folder.path().join("copy.tar");
        copy.arg(&archive).args(["examples", "targets"]);
        copy.current_dir(repository("")).succeeds();
        let mut unpack = Command::new("tar");
        unpack
            .arg("-xf")
            .arg(archive)
            .current_dir(&folder)
            .succeeds();
        let mut command = Command::new("bash");
        command.current_dir(&folder).env("PATH", path_with_tld());
        command.arg("-euc");
        Self {
            command,
            _folder: folder,
        }
    }
}

fn run(block: &str) -> String {
    Shell::new().command.arg(block).succeeds().stdout
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    let calls = |text: &str| {
        let lines = text
            .lines()
            .filter_map(|line| Some(line[line.find("sum_")?..].to_owned()));
        lines.collect::<Vec<_>>()
    };
    let shown = calls(&blocks("README.md", "text")[0]);
    assert_eq!(shown.len(), 4);
    assert_eq!(calls(&run(&blocks("README.md", "sh")[0])), shown);
}

#[test]
fn the_commands_page_runs() {
    let outputs: Vec<_> = blocks("docs/commands.md", "sh")
        .iter()
        .map(|block| run(block))
        .collect();
    assert_eq!(outputs.len(), 2);
    assert!(
        outputs
            .iter()
            .all(|output| output.contains("< sum_add => (int) 00000007")),
        "{outputs:?}"
    );
    assert!(
        outputs[0]
            .lines()
            .any(|line| line.split_whitespace().eq(["added", "47"])),
        "{}",
        outputs[0]
    );
}

fn long_options(text: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !(letter.is_ascii_alphanumeric() || letter == '-'));
    let is_option = |word: &&str| {
        word.strip_prefix("--")
            .is_some_and(|name| name.starts_with(char::is_alphabetic))
    };
    words.filter(is_option).map(str::to_owned).collect()
}

#[test]
fn every_verb_has_an_example_and_every_option_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let mut known = BTreeSet::new();
    for verb in verbs().iter().map(Some).chain([None]) {
        let help = tld().args(verb).arg("--help").succeeds().stdout;
        assert!(help.contains("Example"), "{verb:?} has no example");
        known.extend(long_options(&help));
    }
    let mentioned = long_options(&manual);
    // The link's options are listed under their keys.
    let is_documented = |option: &&String| {
        mentioned.contains(*option) || manual.contains(&format!("`{}`", &option[2..]))
    };
    assert_eq!(known.iter().find(|option| !is_documented(option)), None);

    for line in manual.lines().filter(|line| line.starts_with("tld ")) {
        let ours = line.split(" -- ").next().unwrap();
        assert!(
            long_options(ours).is_subset(&known),
            "an unknown option in: {line}"
        );
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', '?', ',', '\'', '.'], "")
    };
    for (page, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(
                link.contains("://") || target.exists(),
                "{}: {link}",
                page.display()
            );
            if !wanted.is_empty() {
                let text = fs::read_to_string(&target).unwrap();
                let mut headings = text.lines().filter_map(|line| line.strip_prefix('#'));
                assert!(
                    headings.any(|line| anchor(line.trim_start_matches('#')) == wanted),
                    "{}: {link}",
                    page.display()
                );
            }
        }
    }
}
