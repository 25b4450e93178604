//! A file system that we did not write, with every function traced.

use std::fs;
use std::process::Command;

use crate::support::{Running, Target, events, repository, tld};

#[test]
fn littlefs_runs_as_before_with_every_function_traced() {
    for target in Target::BOARDS {
        let build = tempfile::tempdir().unwrap();
        let make = |words: &[&str]| {
            let mut make = Command::new("make");
            make.current_dir(repository("examples/fileio"))
                .args(["--silent", "run"])
                .args(words);
            make.env("TLD", env!("CARGO_BIN_EXE_tld"))
                .env("BOARD", target.name());
            make.env("BUILD", build.path()).succeeds().stdout
        };
        let plain = make(&[]);

        let mut list = tld();
        list.args(["list", "--via", "patch"])
            .arg(build.path().join("fileio.elf"));
        let rows = list.succeeds().stdout;
        let own = rows.lines().filter(|row| row.contains(" fbt:lfs_"));
        let own = own.filter(|row| !row.contains("inlined wherever"));
        // What is seen partly has its entry and exit, but is also inlined or has an unknown value.
        let (whole, rest): (Vec<_>, Vec<_>) =
            own.partition(|row| row.starts_with("yes") || row.starts_with("partly"));
        assert!(
            whole.len() >= 50 && rest.is_empty(),
            "{target}: {} and {rest:#?}",
            whole.len()
        );

        let config = build.path().join("all.ini");
        fs::write(
            &config,
            "[tracer]\nname = All\ntraces = all\n[all]\ntrace = *\n",
        )
        .unwrap();
        assert_eq!(
            make(&[&format!("TRACE={}", config.display())]),
            plain,
            "{target}"
        );
        let events = events(&build.path().join("fileio.tld"));
        let is_static =
            |event: &&serde_json::Value| event["name"] == "lfs_bd_read" && event["kind"] == "exit";
        assert!(events.iter().filter(is_static).count() > 20, "{target}");
    }
}
